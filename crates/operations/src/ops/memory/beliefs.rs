//! Testing beliefs against the world.

use meshnode_error::Result;
use meshnode_memory::{Changed, Edit, Field, Seeds, Value, Verdict};
use meshnode_proto::IdPrefix;
use meshnode_session::{Authority, Checked, Effect, Operation};

/// Why a belief is to change.
#[derive(Debug, Default, clap::Args)]
pub struct Grounds {
    /// A memory that shows it; may be repeated
    #[arg(long, value_name = "ID")]
    pub evidence: Vec<IdPrefix>,
    /// Why, for its history
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// On whose word, if not your own; they must be trusted enough
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
}

fn links(field: Field, ids: &[IdPrefix]) -> (Field, Value) {
    (field, field.list(ids.iter().map(IdPrefix::to_string)))
}

impl From<Grounds> for Edit {
    fn from(Grounds { evidence, reason, source }: Grounds) -> Self {
        Self {
            values: [links(Field::Evidence, &evidence)].into(),
            reason,
            asked_by: source,
            ..Self::default()
        }
    }
}

/// Records a verdict on a belief, or on any other memory.
#[derive(Debug, clap::Args)]
pub struct Assess {
    /// The id of the belief, or of any other memory, or its first digits
    pub id: IdPrefix,
    /// What was found.
    #[arg(skip = Verdict::Verified)]
    pub verdict: Verdict,
    /// See [`Grounds`].
    #[command(flatten)]
    pub grounds: Grounds,
}

impl Operation for Assess {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| author.assess(&self.id, self.verdict, self.grounds.into()))
    }
}

pub(crate) fn fraction(typed: &str) -> Result<f64, &'static str> {
    let fraction = typed.trim().replace(',', ".").parse().ok();
    fraction.filter(|fraction| (0.0..=1.0).contains(fraction)).ok_or("write a number from 0 to 1")
}

/// Replaces what a belief says. The old one stays in its history.
#[derive(Debug, clap::Args)]
pub struct Revise {
    /// The belief's id, or its first digits
    pub id: IdPrefix,
    /// What is believed now; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// How sure that is, from 0 to 1 [default: 0.8]
    #[arg(long, value_name = "X", value_parser = fraction)]
    pub confidence: Option<f64>,
    /// A memory that it was made from; may be repeated
    #[arg(long = "from", value_name = "ID")]
    pub derived_from: Vec<IdPrefix>,
    /// See [`Grounds`].
    #[command(flatten)]
    pub grounds: Grounds,
}

impl Operation for Revise {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        let mut edit = Edit::from(self.grounds);
        edit.values.extend([
            (Field::Text, Value::Text(self.text)),
            links(Field::DerivedFrom, &self.derived_from),
        ]);
        edit.values.extend(
            self.confidence.map(|confidence| (Field::Confidence, Value::fraction(confidence))),
        );
        // Whoever's word it is now is its source.
        edit.values.extend(edit.asked_by.as_deref().map(|source| (Field::Source, source.into())));
        edit.sight = session.sight_of(&self.id);
        session.author(|author| {
            let changed = author.revise(&self.id, edit)?;
            author.keep_originals(changed)
        })
    }
}

/// Plants the seed beliefs that the stack has never had.
#[derive(Debug, clap::Args)]
pub struct Plant {
    /// All sixteen, not only the first three
    #[arg(long)]
    pub full: bool,
}

impl Operation for Plant {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Vec<Changed>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Changed>> {
        session.author(|author| author.plant(if self.full { Seeds::All } else { Seeds::Few }))
    }
}
