//! What is believed about one symbol, and how surely.

use meshnode_proto::{EntityId, Header, Time, cbor};
use meshnode_store::{AnyRule, Dice, Kind, Result, Rule, View};
use serde::{Deserialize, Serialize};

use crate::ledger::{STABLE, SURE, reinforced};

/// The longest.
pub const MAX_BYTES: usize = 4000;

/// Where a belief is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provenance {
    /// A tool that read the code.
    Static,
    /// The owner.
    User,
    /// Watching it run.
    Dynamic,
    /// A model.
    Model,
}

/// A belief's state, and the payload that makes it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Belief {
    /// Its project.
    pub project: EntityId,
    /// The [key](crate::graph::Sources::key) of its symbol.
    pub key: u64,
    /// That one's name.
    pub symbol: String,
    /// And its file.
    pub file: String,
    /// What it says.
    pub text: String,
    /// Where it is from.
    pub provenance: Provenance,
    /// Out of [`SURE`].
    pub confidence: u32,
    /// How often it was borne out.
    pub reinforcements: u32,
    /// When it fell below 0.1.
    pub archived: Option<Time>,
}

/// What moves one.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shift {
    /// It was borne out.
    Reinforce,
    /// It was not.
    Contradict,
    /// Code nearby has changed.
    Decay,
    /// Its symbol has gone.
    Archive,
}

impl Kind for Belief {
    const NAME: &'static str = "code_belief";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>(), AnyRule::of::<Shift>()]
    }
}

impl Rule for Belief {
    type State = Self;
    const NAME: &'static str = "code_belief.state";

    fn apply(self, state: Option<Self>, _: &Header) -> Option<Self> {
        let confidence = [10, 9, 8, 5][self.provenance as usize] * SURE / 10;
        (state.is_none() && cbor::encode(&self).len() <= 4 * MAX_BYTES).then_some(Self {
            confidence,
            reinforcements: 0,
            archived: None,
            ..self
        })
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        Self {
            project: EntityId([0; 16]),
            key: 0,
            symbol: dice.word(),
            file: dice.word(),
            text: dice.word(),
            provenance: [Provenance::User, Provenance::Model][dice.roll(2) as usize],
            confidence: 0,
            reinforcements: 0,
            archived: None,
        }
    }
}

impl Rule for Shift {
    type State = Belief;
    const NAME: &'static str = "code_belief.shift";

    fn apply(self, state: Option<Belief>, header: &Header) -> Option<Belief> {
        let mut it = state?;
        match self {
            Self::Reinforce => {
                (it.confidence, it.reinforcements) =
                    (reinforced(it.confidence), it.reinforcements.saturating_add(1))
            }
            Self::Contradict => it.confidence = it.confidence * 7 / 10,
            Self::Decay if it.reinforcements >= STABLE => return None,
            Self::Decay => it.confidence = it.confidence * 95 / 100,
            Self::Archive => it.confidence = 0,
        }
        Some(Belief {
            archived: (it.confidence < SURE / 10).then(|| it.archived.unwrap_or(header.time)),
            ..it
        })
    }

    fn example(_: Option<&Belief>, dice: &mut Dice) -> Self {
        [Self::Reinforce, Self::Contradict, Self::Decay, Self::Archive][dice.roll(4) as usize]
    }
}

impl Belief {
    /// Those of `project`, oldest first.
    pub fn of(view: &View, project: EntityId) -> Result<Vec<(EntityId, Self)>> {
        Ok(view.all::<Self>()?.into_iter().filter(|(_, it)| it.project == project).collect())
    }
}
