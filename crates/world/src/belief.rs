//! What is believed about one symbol, and how surely.

use meshnode_error::{Class, Explain};
use meshnode_proto::{AnyRule, Dice, EntityId, Header, IdPrefix, Kind, Rule, Time, cbor};
use meshnode_store::{Result, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Map, Ref,
    ledger::{STABLE, SURE, reinforced},
};

/// The length of the longest text of a belief.
pub const MAX_BYTES: usize = 4000;
/// The size of the largest encoded belief, which also holds names and a path.
const MAX_ENCODED_BYTES: usize = 4 * MAX_BYTES;
/// A belief with less confidence than this is archived.
const ARCHIVE_BELOW: u32 = SURE / 10;

/// Why a belief cannot be recorded or weighed.
#[derive(Debug, thiserror::Error)]
pub enum BeliefError {
    /// Its text is empty, or too long.
    #[error("a belief about code has from 1 to {MAX_BYTES} bytes")]
    BadLength,
    /// Nothing has that id.
    #[error("no belief about code has the id {0}")]
    NoSuchId(IdPrefix),
    /// The id is that of something else.
    #[error("{} is not a belief about code", .0.short())]
    NotABelief(EntityId),
}

impl Explain for BeliefError {
    fn class(&self) -> Class {
        match self {
            Self::BadLength => Class::Invalid,
            Self::NoSuchId(_) => Class::NotFound,
            Self::NotABelief(_) => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        matches!(self, Self::NoSuchId(_)).then(|| "`meshnode world beliefs` shows them".to_owned())
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::BadLength)
    }
}

/// Where a belief is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

impl Provenance {
    fn initial_confidence(self) -> u32 {
        let percent = match self {
            Self::Static => 100,
            Self::User => 90,
            Self::Dynamic => 80,
            Self::Model => 50,
        };
        SURE * percent / 100
    }
}

/// A belief's state, and the payload that makes it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Belief {
    /// Its project.
    pub project: EntityId,
    /// The [key](crate::graph::Sources::key) of its symbol.
    pub key: u64,
    /// The full name of its symbol.
    pub symbol: String,
    /// The path of its symbol's file.
    pub file: String,
    /// What it says.
    pub text: String,
    /// Where it is from.
    pub provenance: Provenance,
    /// How surely it is believed, out of [`SURE`].
    pub confidence: u32,
    /// How often it was borne out.
    pub reinforcements: u32,
    /// When its confidence fell below 0.1, if it is still that low.
    pub archived: Option<Time>,
}

/// An event that changes a belief's confidence.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shift {
    /// The belief proved right.
    Reinforce,
    /// The belief proved wrong.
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
        if state.is_some() || cbor::encode(&self).len() > MAX_ENCODED_BYTES {
            return None;
        }
        let confidence = self.provenance.initial_confidence();
        Some(Self { confidence, reinforcements: 0, archived: None, ..self })
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        Self {
            project: EntityId::PLACEHOLDER,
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
        let mut belief = state?;
        match self {
            Self::Reinforce => {
                belief.confidence = reinforced(belief.confidence);
                belief.reinforcements = belief.reinforcements.saturating_add(1);
            }
            Self::Contradict => belief.confidence = belief.confidence * 7 / 10,
            Self::Decay if belief.reinforcements >= STABLE => return None,
            Self::Decay => belief.confidence = belief.confidence * 95 / 100,
            Self::Archive => belief.confidence = 0,
        }
        if belief.confidence < ARCHIVE_BELOW {
            belief.archived.get_or_insert(header.time);
        } else {
            belief.archived = None;
        }
        Some(belief)
    }

    fn example(_: Option<&Belief>, dice: &mut Dice) -> Self {
        [Self::Reinforce, Self::Contradict, Self::Decay, Self::Archive][dice.roll(4) as usize]
    }
}

impl Belief {
    /// The beliefs of `project`, oldest first.
    pub fn of(view: &View, project: EntityId) -> Result<Vec<(EntityId, Self)>> {
        let mut beliefs = view.all::<Self>()?;
        beliefs.retain(|(_, belief)| belief.project == project);
        Ok(beliefs)
    }

    /// Records `text` about `symbol`, or reinforces the belief that says it already. Gives its id.
    pub fn record(
        writer: &mut Writer,
        map: &Map,
        symbol: Ref,
        text: String,
        provenance: Provenance,
    ) -> Result<EntityId> {
        let key = map.graph.sources.key(symbol);
        for (id, held) in Self::of(writer, map.id)? {
            if held.key == key && held.text == text && held.archived.is_none() {
                writer.commit(id, &Shift::Reinforce)?;
                return Ok(id);
            }
        }
        let belief = Self {
            project: map.id,
            key,
            symbol: map.graph.name(symbol),
            file: map.graph.sources.path(symbol).to_owned(),
            text,
            provenance,
            // The rule sets the confidence, from the provenance.
            confidence: 0,
            reinforcements: 0,
            archived: None,
        };
        let id = writer.new_id();
        writer.commit(id, &belief)?;
        Ok(id)
    }
}
