//! A project's goals, together with what the owner has decided about them.

use meshnode_error::{Class, Explain, Result};
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Autonomy, Detectors, Goal};
use crate::{
    Map,
    belief::Belief,
    project::{Change, Decision, Project},
    work::Work,
};

/// How many of the agent's latest runs are searched for an error that recurs.
const LATEST_RUNS: u32 = 5;

/// No goal of the project has an id that starts with these digits.
#[derive(Debug, thiserror::Error)]
#[error("no goal has the id {0}")]
pub struct NoSuchGoal(pub IdPrefix);

impl Explain for NoSuchGoal {
    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<String> {
        Some("`meshnode world goals --all` shows them".to_owned())
    }
}

/// One goal.
#[derive(Debug, Serialize, JsonSchema)]
pub struct GoalEntry {
    /// Its id, which is the same on every device for as long as its cause lasts.
    pub id: EntityId,
    /// What is to be done, and why.
    #[serde(flatten)]
    pub goal: Goal,
    /// What became of it.
    pub decision: Option<Decision>,
    /// What the owner's earlier decisions on its like come to.
    pub autonomy: Autonomy,
}

impl GoalEntry {
    /// Every goal of `map`, highest priority first.
    pub fn all(view: &View, map: &Map, now: Time) -> Result<Vec<Self>> {
        let beliefs = Belief::of(view, map.id)?.into_iter();
        let beliefs: Vec<_> = beliefs.map(|(_, belief)| belief).collect();
        let latest = Work::latest(view, map.id, LATEST_RUNS)?.into_iter();
        // A goal quotes its runs' errors, and any agent may read it.
        let runs: Vec<_> = latest.map(|(_, run)| run).filter(|run| !run.is_local_only).collect();
        let Map { graph, tree, ledger, .. } = map;
        let detectors = Detectors { graph, tree, ledger, beliefs: &beliefs, runs: &runs, now };
        Ok(detectors.goals().into_iter().map(|goal| Self::of(view, map, goal)).collect())
    }

    fn of(view: &View, map: &Map, goal: Goal) -> Self {
        let name_in = |project: EntityId| (project, goal.kind, &goal.target);
        let id = view.keyed_id::<Project>(&name_in(map.id));
        // It may have been decided before this home joined its household.
        let former_ids = view.former_ids::<Project, _>(map.id, name_in).unwrap_or_default();
        let mut ids = [id].into_iter().chain(former_ids);
        let decision = ids.find_map(|id| map.project.decisions.get(&id)).copied();
        let signals = map.project.signals.get(&goal.topic());
        let autonomy = Autonomy::of(signals.map_or(&[], Vec::as_slice));
        Self { id, goal, decision, autonomy }
    }

    /// The one of `goals` whose id starts with `prefix`.
    pub fn find(goals: Vec<Self>, prefix: &IdPrefix) -> Result<Self> {
        let mut matching = goals.into_iter().filter(|entry| prefix.matches(&entry.id));
        let found = matching.next().ok_or_else(|| NoSuchGoal(prefix.clone()))?;
        if matching.next().is_some() {
            return Err(meshnode_store::Error::Ambiguous(prefix.to_string()).into());
        }
        Ok(found)
    }

    /// Whether the goal is still worth proposing.
    pub fn is_open(&self) -> bool {
        match self.decision {
            None => self.autonomy != Autonomy::Suppressed,
            Some(Decision::Accepted | Decision::Failed) => true,
            Some(Decision::Dismissed | Decision::Done) => false,
        }
    }

    /// Whether the goal may run unasked, on a device where that is switched on.
    pub fn has_earned_a_run(&self) -> bool {
        self.autonomy == Autonomy::Earned && self.decision.is_none()
    }

    /// Records `decision` on this goal of `project`.
    pub fn decide(
        &mut self,
        writer: &mut Writer,
        project: EntityId,
        decision: Decision,
    ) -> Result<()> {
        writer.commit(project, &Change::Decided(self.id, self.goal.topic(), decision))?;
        self.decision = Some(decision);
        Ok(())
    }
}
