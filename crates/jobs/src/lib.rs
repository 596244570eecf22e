//! Jobs: what runs where and when, whether it was approved, and how each run went.
//!
//! No rule runs anything. Only a [`Launch`] does, and only an [`Approval`], which is one device's own
//! record, gives one. This crate never touches the terminal or the network.

mod approval;
pub mod bundle;
mod definition;
mod error;
pub mod import;
mod job;
mod launch;
pub mod logs;
mod mask;
mod orphans;
mod output;
mod process;
mod run;
mod schedule;
mod scheduler;
mod script;
pub mod secrets;
mod timetable;

pub use approval::{Approval, Plan, Surroundings, find_program};
pub use definition::{Definition, Edit, Missed, Placement, Program, Trigger};
pub use error::{Error, Result};
pub use job::{Job, Maker, Steer};
pub use launch::{Launch, Ticket};
use meshnode_store::Registry;
pub use orphans::recover;
pub use process::{Process, Stopper, scripts_folder};
pub use run::{Cause, Ending, Lately, Outcome, Page, Run};
pub use schedule::Schedule;
pub use scheduler::{Elsewhere, Order, Scheduler};
pub use script::Script;

/// Adds this crate's kinds of entity to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry.with::<Job>().with::<Script>().with::<Page>()
}
