//! The registry of projects, and what their owner has thought of their goals.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule, Time, cbor};
use meshnode_store::{Result, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many of the latest signals are kept for each sort of goal in each file.
/// A signal is one decision on a goal: `true` if it was accepted.
pub(crate) const SIGNALS: usize = 20;
const MAX_CHANGE_BYTES: usize = 16 << 10;

/// What became of a goal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The owner wants it done.
    Accepted,
    /// The owner does not want it done.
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
    /// What a checkout of it is recognised by: `git:ADDRESS`, `commit:ROOT` or `folder:DEVICE:PATH`.
    pub marks: BTreeSet<String>,
    /// When each branch was last found changed.
    pub branches: BTreeMap<String, Time>,
    /// What became of its goals.
    pub decisions: BTreeMap<EntityId, Decision>,
    /// For each [topic](crate::goal::Goal::topic), whether each of the latest goals was accepted.
    pub signals: BTreeMap<String, Vec<bool>>,
    /// Whether it is out of the registry.
    pub is_removed: bool,
}

/// A change to a project.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// A branch was scanned. The fields are the branch, the checkout's name, and its marks.
    Scanned(String, String, BTreeSet<String>),
    /// A goal was decided on. The fields are the goal, its topic, and the decision.
    Decided(EntityId, String, Decision),
    /// The project was taken out of the registry.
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
        if cbor::encode(&self).len() > MAX_CHANGE_BYTES {
            return None;
        }
        match self {
            Self::Scanned(branch, name, marks) => {
                let mut project = state.unwrap_or(Project { name, ..Project::default() });
                project.marks.extend(marks);
                project.branches.insert(branch, header.time);
                project.is_removed = false;
                Some(project)
            }
            Self::Decided(goal, topic, decision) => {
                let mut project = state?;
                let previous = project.decisions.insert(goal, decision);
                let signals = project.signals.entry(topic).or_default();
                // A run that went well says nothing of whether it was wanted.
                if previous != Some(decision) && decision != Decision::Done {
                    signals.push(decision == Decision::Accepted);
                }
                let excess = signals.len().saturating_sub(SIGNALS);
                signals.drain(..excess);
                Some(project)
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
    /// The household's projects, in order of name.
    pub fn all(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut all = view.all::<Self>()?;
        all.retain(|(_, project)| !project.is_removed);
        all.sort_by_key(|(_, project)| project.name.to_lowercase());
        Ok(all)
    }
}
