//! The operations on the map of code.

mod beliefs;
mod calls;
mod drawing;
pub(super) mod entries;
mod goals;
mod impact;
mod projects;
mod reports;
mod risks;
mod scanning;
mod whence;

pub use beliefs::*;
pub use calls::*;
pub use drawing::*;
pub(crate) use goals::goals_of;
pub use goals::*;
pub use impact::*;
pub(crate) use meshnode_world::{Map, Terms as ProjectTerms};
pub use meshnode_world::{
    drawing::Notation,
    goal::GoalEntry,
    graph::Spot,
    impact::{Impacted, Misfit, Touched},
    risks::GapKind,
};
pub use projects::*;
pub use reports::*;
pub use risks::*;
pub use scanning::*;
pub use whence::*;
