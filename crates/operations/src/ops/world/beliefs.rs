//! Beliefs about code.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_store::Writer;
use meshnode_world::{
    belief::{Belief, MAX_BYTES, Provenance, Shift},
    ledger::SURE,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::Whence;
use crate::{Legacy, ops::mask};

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
    /// Whether that has fallen below 0.1.
    pub archived: bool,
}

impl From<(EntityId, Belief)> for CodeBeliefEntry {
    fn from((id, it): (EntityId, Belief)) -> Self {
        let confidence = f64::from(it.confidence) / f64::from(SURE);
        Self {
            id,
            symbol: it.symbol,
            text: it.text,
            provenance: it.provenance,
            confidence,
            archived: it.archived.is_some(),
        }
    }
}

fn entry(writer: &Writer, id: EntityId) -> Result<CodeBeliefEntry> {
    Ok((
        id,
        writer
            .state::<Belief>(id)?
            .ok_or_else(|| Legacy::Cannot(format!("{} is not a belief about code", id.short())))?,
    )
        .into())
}

/// Records a belief about a symbol. One that is there already is reinforced.
#[derive(Debug, clap::Args)]
pub struct BelieveOfCode {
    /// The end of its full name, a file, FILE:NAME or FILE:LINE
    pub symbol: String,
    /// What is believed
    pub text: String,
    /// How it is known: from a tool that read the code, or by seeing it run [default: on the caller's word]
    #[arg(long, value_parser = ["static", "dynamic"])]
    pub from: Option<String>,
}

impl Operation for BelieveOfCode {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = CodeBeliefEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<CodeBeliefEntry> {
        let (map, mut text) = (Whence::default().map(session)?, self.text.trim().to_owned());
        let provenance = match (self.from.as_deref(), session.caller().authority) {
            (Some("dynamic"), _) => Provenance::Dynamic,
            (Some(_), Authority::Owner) => Provenance::Static,
            (None, Authority::Owner) => Provenance::User,
            (_, Authority::Agent) => Provenance::Model,
        };
        if !(1..=MAX_BYTES).contains(&text.len()) {
            return Err(Legacy::BadInput(format!(
                "a belief about code has from 1 to {MAX_BYTES} bytes"
            ))
            .into());
        }
        mask([&mut text]);
        let it = map.graph.find(&self.symbol)?[0];
        let (project, key, symbol, file) = (
            map.id,
            map.graph.sources.key(it),
            map.graph.name(it),
            map.graph.sources.path(it).to_owned(),
        );
        session.write(|writer| {
            let same = Belief::of(writer, project)?
                .into_iter()
                .find(|(_, it)| (it.key, &it.text) == (key, &text) && it.archived.is_none());
            let id = same.as_ref().map_or_else(|| writer.new_id(), |(id, _)| *id);
            match same {
                Some(_) => writer.commit(id, &Shift::Reinforce),
                None => writer.commit(
                    id,
                    &Belief {
                        project,
                        key,
                        symbol,
                        file,
                        text,
                        provenance,
                        confidence: 0,
                        reinforcements: 0,
                        archived: None,
                    },
                ),
            }?;
            entry(writer, id)
        })
    }
}

/// Says that a belief about code was borne out, or was not.
#[derive(Debug, clap::Args)]
pub struct WeighCodeBelief {
    /// Its id, or its first digits
    pub id: IdPrefix,
    /// Whether it was.
    #[arg(skip)]
    pub holds: bool,
}

impl Operation for WeighCodeBelief {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = CodeBeliefEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<CodeBeliefEntry> {
        session.write(|writer| {
            let found = writer.find_entity(&self.id)?.ok_or_else(|| {
                Legacy::NoSuchId("belief about code", self.id.clone(), "world beliefs")
            })?;
            let id = entry(writer, found.id)?.id;
            writer.commit(id, if self.holds { &Shift::Reinforce } else { &Shift::Contradict })?;
            entry(writer, id)
        })
    }
}

/// Lists the beliefs about a project's code.
#[derive(Debug, clap::Args)]
pub struct CodeBeliefs {
    /// Only those about this symbol, or what is in it
    pub symbol: Option<String>,
    /// The archived ones too
    #[arg(long)]
    pub all: bool,
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
}

impl Operation for CodeBeliefs {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Vec<CodeBeliefEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<CodeBeliefEntry>> {
        let super::Map { id, graph, .. } = self.whence.map(session)?;
        let found = self.symbol.map(|wish| graph.find(&wish)).transpose()?;
        let keys = found.map(|found| {
            BTreeSet::from_iter(
                graph.with_members(&found).into_iter().map(|it| graph.sources.key(it)),
            )
        });
        let mut all =
            session.read_at(self.whence.at.as_ref(), None, |view| Ok(Belief::of(view, id)?))?;
        all.retain(|(_, it)| {
            (self.all || it.archived.is_none())
                && keys.as_ref().is_none_or(|keys| keys.contains(&it.key))
        });
        Ok(all.into_iter().map(Into::into).collect())
    }
}
