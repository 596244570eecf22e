//! Beliefs about code.

use std::collections::BTreeSet;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use meshnode_error::Result;
use meshnode_memory::mask_all;
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_store::View;
use meshnode_world::{
    belief::{Belief, BeliefError, MAX_BYTES, Provenance, Shift},
    ledger::SURE,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Map, Whence};

/// One belief.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CodeBeliefEntry {
    /// Its id.
    pub id: EntityId,
    /// What it is about.
    pub symbol: String,
    /// What it says.
    pub text: String,
    /// Where it is from.
    pub provenance: Provenance,
    /// From 0 to 1.
    pub confidence: f64,
    /// Whether its confidence has fallen below 0.1.
    pub archived: bool,
}

impl From<(EntityId, Belief)> for CodeBeliefEntry {
    fn from((id, belief): (EntityId, Belief)) -> Self {
        Self {
            id,
            symbol: belief.symbol,
            text: belief.text,
            provenance: belief.provenance,
            confidence: f64::from(belief.confidence) / f64::from(SURE),
            archived: belief.archived.is_some(),
        }
    }
}

fn read_belief(view: &View, id: EntityId) -> Result<CodeBeliefEntry> {
    let belief = view.state::<Belief>(id)?.ok_or(BeliefError::NotABelief(id))?;
    Ok((id, belief).into())
}

/// How a caller says that it came to a belief.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KnownBy {
    /// From a tool that read the code.
    Static,
    /// By seeing the code run.
    Dynamic,
}

impl KnownBy {
    fn parser() -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new(["static", "dynamic"])
            .map(|name| if name == "static" { Self::Static } else { Self::Dynamic })
    }
}

/// The provenance that a caller's belief gets. A static one is certain, so no agent can claim it.
fn provenance(known_by: Option<KnownBy>, caller: Authority) -> Provenance {
    match (known_by, caller) {
        (Some(KnownBy::Dynamic), _) => Provenance::Dynamic,
        (Some(KnownBy::Static), Authority::Owner) => Provenance::Static,
        (None, Authority::Owner) => Provenance::User,
        (_, Authority::Agent) => Provenance::Model,
    }
}

/// Records a belief about a symbol. One that is there already is reinforced.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct BelieveOfCode {
    /// The end of its full name, a file, FILE:NAME or FILE:LINE
    pub symbol: String,
    /// What is believed
    pub text: String,
    /// How it is known: from a tool that read the code, or by seeing it run [default: on the caller's word]
    #[arg(long, value_parser = KnownBy::parser())]
    pub from: Option<KnownBy>,
}

impl Operation for BelieveOfCode {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = CodeBeliefEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<CodeBeliefEntry> {
        let map = Whence::default().load_map(session)?;
        let mut text = self.text.trim().to_owned();
        if !(1..=MAX_BYTES).contains(&text.len()) {
            return Err(BeliefError::BadLength.into());
        }
        mask_all([&mut text]);
        let symbol = map.graph.find(&self.symbol)?[0];
        let provenance = provenance(self.from, session.caller().authority);
        session.write(|writer| {
            let id = Belief::record(writer, &map, symbol, text, provenance)?;
            read_belief(writer, id)
        })
    }
}

/// Says that a belief about code was borne out, or was not.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct WeighCodeBelief {
    /// Its id, or its first digits
    pub id: IdPrefix,
    /// Whether it was borne out.
    #[arg(skip)]
    #[serde(skip)]
    pub holds: bool,
}

impl Operation for WeighCodeBelief {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = CodeBeliefEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<CodeBeliefEntry> {
        let shift = if self.holds { Shift::Reinforce } else { Shift::Contradict };
        session.write(|writer| {
            let entity = writer.find_entity(&self.id)?.ok_or(BeliefError::NoSuchId(self.id))?;
            let before = read_belief(writer, entity.id)?;
            writer.commit(before.id, &shift)?;
            read_belief(writer, before.id)
        })
    }
}

/// Lists the beliefs about a project's code.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct CodeBeliefs {
    /// Only those about this symbol, or what is in it
    pub symbol: Option<String>,
    /// The archived ones too
    #[arg(long)]
    #[serde(default)]
    pub all: bool,
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
}

impl Operation for CodeBeliefs {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Vec<CodeBeliefEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<CodeBeliefEntry>> {
        let Map { id, graph, .. } = self.whence.load_map(session)?;
        let mut beliefs =
            session.read_at(self.whence.at.as_ref(), None, |view| Ok(Belief::of(view, id)?))?;
        if let Some(query) = &self.symbol {
            let symbols = graph.with_members(&graph.find(query)?).into_iter();
            let keys: BTreeSet<_> = symbols.map(|symbol| graph.sources.key(symbol)).collect();
            beliefs.retain(|(_, belief)| keys.contains(&belief.key));
        }
        if !self.all {
            beliefs.retain(|(_, belief)| belief.archived.is_none());
        }
        Ok(beliefs.into_iter().map(CodeBeliefEntry::from).collect())
    }
}
