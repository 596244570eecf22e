//! The registry of projects, and what their owner has thought of their goals.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{EntityId, Header, Time, cbor};
use meshnode_store::{AnyRule, Dice, Kind, Result, Rule, View};
use serde::{Deserialize, Serialize};

/// How many signals count, of each sort of goal in each file.
pub(crate) const SIGNALS: usize = 20;

/// What became of a goal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The owner wants it done.
    Accepted,
    /// The owner does not.
    Dismissed,
    /// A run has made a branch for it.
    Done,
    /// A run has failed at it.
    Failed,
}

/// A project's state.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Project {
    /// What it is called.
    pub name: String,
    /// What it is known by: `git:ADDRESS`, `commit:ROOT` or `folder:DEVICE:PATH`.
    pub marks: BTreeSet<String>,
    /// When each branch was last found changed.
    pub branches: BTreeMap<String, Time>,
    /// What became of its goals.
    pub decisions: BTreeMap<EntityId, Decision>,
    /// For each sort of goal in each file, whether the latest were welcome.
    pub signals: BTreeMap<String, Vec<bool>>,
    /// Whether it is out of the registry.
    pub is_removed: bool,
}

/// A change to one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// A branch was scanned, in a checkout with this name and these marks.
    Scanned(String, String, BTreeSet<String>),
    /// A goal, whose signals have this name, was decided on.
    Decided(EntityId, String, Decision),
    /// It was taken out.
    Removed,
}

impl Kind for Project {
    const NAME: &'static str = "project";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Change>()]
    }
}

impl Rule for Change {
    type State = Project;
    const NAME: &'static str = "project.change";

    fn apply(self, state: Option<Project>, header: &Header) -> Option<Project> {
        match (cbor::encode(&self).len() <= 16 << 10).then_some(self)? {
            Self::Scanned(branch, name, marks) => {
                let mut it = state.unwrap_or(Project { name, ..Project::default() });
                it.marks.extend(marks);
                it.branches.insert(branch, header.time);
                Some(Project { is_removed: false, ..it })
            }
            Self::Decided(goal, topic, decision) => {
                let mut it = state?;
                let (old, signals) =
                    (it.decisions.insert(goal, decision), it.signals.entry(topic).or_default());
                // A run that went well says nothing of whether it was wanted.
                signals.extend(
                    (old != Some(decision) && decision != Decision::Done)
                        .then_some(decision == Decision::Accepted),
                );
                signals.drain(..signals.len().saturating_sub(SIGNALS));
                Some(it)
            }
            Self::Removed => Some(Project { is_removed: true, ..state? }),
        }
    }

    fn example(_: Option<&Project>, dice: &mut Dice) -> Self {
        match dice.roll(5) {
            0 | 1 => Self::Scanned(dice.word(), dice.word(), [dice.word()].into()),
            2 | 3 => Self::Decided(
                EntityId([dice.roll(2) as u8; 16]),
                dice.word(),
                [Decision::Accepted, Decision::Dismissed, Decision::Done][dice.roll(3) as usize],
            ),
            _ => Self::Removed,
        }
    }
}

impl Project {
    /// The household's, in order of name.
    pub fn all(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut all = view.all::<Self>()?;
        all.retain(|(_, it)| !it.is_removed);
        all.sort_by_key(|(_, it)| it.name.to_lowercase());
        Ok(all)
    }
}
