//! Testing beliefs against the world.

use meshnode_error::Result;
use meshnode_memory::{Changed, Edit, Field, Seeds, Value, Verdict};
use meshnode_proto::IdPrefix;
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::JsonSchema;
use serde::Deserialize;

use super::parsing::{fraction, some_fraction};

/// Why a belief is to change.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Grounds {
    /// A memory that shows it; may be repeated
    #[arg(long, value_name = "ID")]
    #[serde(default)]
    pub evidence: Vec<IdPrefix>,
    /// Why, for its history
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// On whose word, if not your own; they must be trusted enough
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
}

impl From<Grounds> for Edit {
    fn from(Grounds { evidence, reason, source }: Grounds) -> Self {
        let values = [(Field::Evidence, Field::Evidence.links(&evidence))].into();
        Self { values, reason, asked_by: source, ..Self::default() }
    }
}

/// Records a verdict on a belief, or on any other memory.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Assess {
    /// The id of the belief, or of any other memory, or its first digits
    pub id: IdPrefix,
    /// What was found.
    #[arg(skip = default_verdict())]
    #[serde(skip, default = "default_verdict")]
    pub verdict: Verdict,
    /// Why it was found so.
    #[command(flatten)]
    #[serde(flatten)]
    pub grounds: Grounds,
}

fn default_verdict() -> Verdict {
    Verdict::Verified
}

impl Operation for Assess {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| author.assess(&self.id, self.verdict, self.grounds.into()))
    }
}

/// Replaces what a belief says. The old one stays in its history.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Revise {
    /// The belief's id, or its first digits
    pub id: IdPrefix,
    /// What is believed now; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// How sure that is, from 0 to 1 [default: 0.8]
    #[arg(long, value_name = "X", value_parser = fraction)]
    #[serde(default, deserialize_with = "some_fraction")]
    pub confidence: Option<f64>,
    /// A memory that it was made from; may be repeated
    #[arg(long = "from", value_name = "ID")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "from"))]
    pub derived_from: Vec<IdPrefix>,
    /// Why it is revised.
    #[command(flatten)]
    #[serde(flatten)]
    pub grounds: Grounds,
}

impl Operation for Revise {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        let mut edit = Edit::from(self.grounds);
        edit.values.insert(Field::Text, Value::Text(self.text));
        edit.values.insert(Field::DerivedFrom, Field::DerivedFrom.links(&self.derived_from));
        if let Some(confidence) = self.confidence {
            edit.values.insert(Field::Confidence, Value::fraction(confidence));
        }
        // Whoever's word it is now is its source.
        if let Some(source) = edit.asked_by.as_deref() {
            edit.values.insert(Field::Source, source.into());
        }
        edit.sight = session.sight_of(&self.id);
        session.author(|author| {
            let changed = author.revise(&self.id, edit)?;
            author.keep_originals(changed)
        })
    }
}

/// Plants the seed beliefs that the stack has never had.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Plant {
    /// All sixteen, not only the first three
    #[arg(long)]
    #[serde(default)]
    pub full: bool,
}

impl Operation for Plant {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Vec<Changed>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Changed>> {
        let seeds = if self.full { Seeds::All } else { Seeds::Few };
        session.author(|author| author.plant(seeds))
    }
}
