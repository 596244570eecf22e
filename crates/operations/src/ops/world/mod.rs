//! The operations on the map of code.

mod beliefs;
mod calls;
mod drawing;
pub(super) mod entries;
mod goal_runs;
mod goals;
mod impact;
mod projects;
mod reports;
mod risks;
mod scanning;
mod whence;

pub use beliefs::{BelieveOfCode, CodeBeliefEntry, CodeBeliefs, KnownBy, WeighCodeBelief};
pub use calls::{CallEntry, Calls};
pub use drawing::{Draw, Drawing};
pub use goal_runs::RunGoal;
pub use goals::{CodeGoals, DecideGoal};
pub use impact::{Impact, Misfits};
pub(crate) use meshnode_world::{Map, Terms as ProjectTerms};
pub use meshnode_world::{
    drawing::Notation,
    goal::GoalEntry,
    graph::Spot,
    impact::{Impacted, Misfit, Touched},
    risks::GapKind,
};
pub use projects::{ProjectEntry, Projects, RemoveProject, SetProject};
pub use reports::{ReadReport, ReportRead};
pub use risks::{Cycle, CycleKind, Cycles, Gap, Gaps, HotSpot, HotSpots};
pub use scanning::{ScanWorld, Scanned};
pub use whence::Whence;
