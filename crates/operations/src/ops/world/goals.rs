//! Proposing goals for a project's code, deciding on them and running them.

use meshnode_error::Result;
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session};
use meshnode_world::{
    belief::Belief,
    goal::{Autonomy, Detectors, Goal},
    project::{Change, Decision, Project},
    work::Work,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Map, ProjectTerms, Whence};
use crate::{
    Legacy,
    ops::{Bounds, RunTask, WorkEntry},
};

/// One goal.
#[derive(Debug, Serialize, JsonSchema)]
pub struct GoalEntry {
    /// Its id, which is the same on every device for as long as its cause lasts.
    pub id: EntityId,
    /// It.
    #[serde(flatten)]
    pub goal: Goal,
    /// What became of it.
    pub decision: Option<Decision>,
    /// What the owner's earlier decisions on its like come to.
    pub autonomy: Autonomy,
}

fn goals(session: &mut Session, whence: &Whence) -> Result<(Map, Vec<GoalEntry>)> {
    let (map, now) = (whence.map(session)?, session.ambient.now());
    let all = session.read_at(whence.at.as_ref(), None, |view| {
        let beliefs = Vec::from_iter(Belief::of(view, map.id)?.into_iter().map(|(_, it)| it));
        let runs = Vec::from_iter(
            Work::latest(view, map.id, 5)?
                .into_iter()
                .map(|(_, it)| it)
                .filter(|it| !it.is_local_only),
        );
        let entry = |goal: Goal| {
            let id = view.keyed_id::<Project>(&(map.id, goal.kind, &goal.target));
            let autonomy =
                Autonomy::of(map.project.signals.get(&goal.topic()).map_or(&[], |it| it));
            // It may have been decided before this home joined its household.
            let former_ids =
                view.former_ids::<Project, _>(map.id, |project| (project, goal.kind, &goal.target));
            let mut ids = [id].into_iter().chain(former_ids.unwrap_or_default());
            let decision = ids.find_map(|id| map.project.decisions.get(&id)).copied();
            GoalEntry { id, goal, decision, autonomy }
        };
        let detectors = Detectors {
            graph: &map.graph,
            tree: &map.tree,
            ledger: &map.ledger,
            beliefs: &beliefs,
            runs: &runs,
            now,
        };
        Ok(detectors.goals().into_iter().map(entry).collect())
    })?;
    Ok((map, all))
}

fn one(all: Vec<GoalEntry>, id: &IdPrefix) -> Result<GoalEntry> {
    let mut meant = all.into_iter().filter(|it| id.matches(&it.id));
    let none = || Legacy::NoSuchId("goal", id.clone(), "world goals --all");
    let first = meant.next().ok_or_else(none)?;
    meant.next().map_or(Ok(first), |_| Err(meshnode_store::Error::Ambiguous(id.to_string()).into()))
}

fn decide(
    session: &mut Session,
    project: EntityId,
    it: &mut GoalEntry,
    decision: Decision,
) -> Result<()> {
    it.decision = Some(decision);
    session.write(|writer| {
        Ok(writer.commit(project, &Change::Decided(it.id, it.goal.topic(), decision)).map(drop)?)
    })
}

/// Gives a project's goals, highest priority first.
#[derive(Debug, clap::Args)]
pub struct CodeGoals {
    /// Also those that were dismissed or done, or whose like mostly were dismissed
    #[arg(long)]
    pub all: bool,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: usize,
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
}

impl Operation for CodeGoals {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Vec<GoalEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<GoalEntry>> {
        let is_open = |it: &GoalEntry| match it.decision {
            None => it.autonomy != Autonomy::Suppressed,
            Some(decision) => matches!(decision, Decision::Accepted | Decision::Failed),
        };
        let (_, mut goals) = goals(session, &self.whence)?;
        goals.retain(|goal| self.all || is_open(goal));
        Ok(session.first(self.limit, goals))
    }
}

/// Accepts or dismisses a goal, which teaches what to propose.
#[derive(Debug, clap::Args)]
pub struct DecideGoal {
    /// Its id, or its first digits
    pub id: IdPrefix,
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
    /// Whether it is accepted.
    #[arg(skip)]
    pub accepts: bool,
}

impl Operation for DecideGoal {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = GoalEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<GoalEntry> {
        let (map, all) = goals(session, &self.whence)?;
        let mut it = one(all, &self.id)?;
        decide(
            session,
            map.id,
            &mut it,
            if self.accepts { Decision::Accepted } else { Decision::Dismissed },
        )
        .map(|()| it)
    }
}

/// Has the agent work on a goal of the project at hand.
#[derive(Debug, clap::Args)]
pub struct RunGoal {
    /// Its id, or its first digits
    #[arg(required_unless_present = "earned")]
    pub id: Option<IdPrefix>,
    /// Run the first new goal that has earned autonomy, if that is switched on here
    #[arg(long, conflicts_with = "id")]
    pub earned: bool,
    /// See [`Bounds`].
    #[command(flatten)]
    pub bounds: Bounds,
}

impl Operation for RunGoal {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Option<WorkEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Option<WorkEntry>> {
        let (map, all) = goals(session, &Whence::default())?;
        let is_on = session.read(|view| ProjectTerms::of(view, map.id))?.is_autonomous;
        let chosen = match &self.id {
            Some(id) => Some(one(all, id)?),
            None => all
                .into_iter()
                .find(|it| is_on && it.autonomy == Autonomy::Earned && it.decision.is_none()),
        };
        let Some(mut it) = chosen else { return Ok(None) };
        let task = format!("{}.\n\n{}", it.goal.task, it.goal.evidence.join("\n"));
        let run = session.call(RunTask { task, plan: None, bounds: self.bounds })?;
        self.id.map(|_| decide(session, map.id, &mut it, Decision::Accepted)).transpose()?;
        decide(
            session,
            map.id,
            &mut it,
            if run.branch.is_some() { Decision::Done } else { Decision::Failed },
        )
        .map(|()| Some(run))
    }
}
