//! How far sources are believed.

use meshnode_error::Result;
use meshnode_memory::{
    Changed, Field, Value, Values,
    trust::{Chain, GENERAL, Trust},
};
use meshnode_proto::IdPrefix;
use meshnode_session::{Authority, Checked, Effect, Operation, names};

use crate::ops::memory::beliefs::fraction;

fn domain(name: &str) -> Result<String, String> {
    names::checked(name).map_err(|why| why.to_string())
}

/// Assesses a source, in one domain.
#[derive(Debug, clap::Args)]
pub struct SetTrust {
    /// The source, as memories name it
    pub name: String,
    /// From 0 to 1; it drifts back to 0.5 in a hundred days
    #[arg(value_parser = fraction, required_unless_present = "from_episodes", conflicts_with = "from_episodes")]
    pub score: Option<f64>,
    /// Take the score that its episodes give
    #[arg(long)]
    pub from_episodes: bool,
    /// In what; a memory's tags are its domains
    #[arg(long, value_name = "NAME", default_value = GENERAL, value_parser = domain)]
    pub domain: String,
    /// Why
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// A memory that shows it; may be repeated
    #[arg(long, value_name = "ID")]
    pub evidence: Vec<IdPrefix>,
    /// Keep its scores from drifting
    #[arg(long)]
    pub protect: bool,
}

impl Operation for SetTrust {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        let evidence = Field::Evidence.list(self.evidence.iter().map(IdPrefix::to_string));
        let mut values =
            Values::from([(Field::Text, self.name.trim().into()), (Field::Evidence, evidence)]);
        values.extend(self.reason.map(|reason| (Field::Description, Value::Text(reason))));
        values.extend(self.protect.then_some((Field::Protected, Value::SET)));
        session.author(|author| author.set_trust(values, &self.domain, self.score))
    }
}

/// Says how far a source is believed now, and what that lets it do.
#[derive(Debug, clap::Args)]
pub struct ShowTrust {
    /// The source
    pub name: String,
    /// In what
    #[arg(long, value_name = "NAME", default_value = GENERAL)]
    pub domain: String,
}

impl Operation for ShowTrust {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Trust;

    fn run(self, session: &mut Checked<Self>) -> Result<Trust> {
        session.recall(|reader| reader.trust(&self.name, &self.domain))
    }
}

/// Says how far to believe what was passed along by several sources.
#[derive(Debug, clap::Args)]
pub struct TrustChain {
    /// The sources, from the one who told you to the one who said it first
    #[arg(required = true, num_args = 1..=64)]
    pub names: Vec<String>,
    /// In what
    #[arg(long, value_name = "NAME", default_value = GENERAL)]
    pub domain: String,
}

impl Operation for TrustChain {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Chain;

    fn run(self, session: &mut Checked<Self>) -> Result<Chain> {
        session.recall(|reader| reader.trust_chain(&self.names, &self.domain))
    }
}
