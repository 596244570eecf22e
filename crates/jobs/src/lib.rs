//! Jobs: what runs where and when, whether it was approved, and how each run went.
//!
//! Receiving an event never runs anything. A process starts only from a [`Launch`], and a launch
//! needs an [`Approval`], which each device keeps for itself and never syncs.
//!
//! A run passes through these types, in order:
//! 1. A [`Job`] and its [`Script`] make a [`Plan`], which the owner approves on a device.
//! 2. The [`Scheduler`] sees that the job is due, and opens a [`Launch`].
//! 3. A [`Process`] runs it, and gives an [`Ending`].
//! 4. The launch's [`Ticket`] is closed, which records the ending on a [`Page`] of runs.
//!
//! [`Actor`] has the rules for who may see, change and approve a job or a script.
//!
//! This crate never touches the terminal or the network.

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
mod plan;
mod policy;
mod process;
mod refusal;
mod run;
mod schedule;
mod scheduler;
mod script;
pub mod secrets;
mod status;
mod timetable;

pub use approval::Approval;
pub use definition::{Definition, Edit, JobType, Missed, Placement, Program, Trigger};
pub use error::{Error, Result};
pub use job::{Job, Maker, Steer};
pub use launch::{Launch, Ticket};
pub use meshnode_platform::process::find_program;
use meshnode_store::Registry;
pub use orphans::recover;
pub use plan::{Plan, Surroundings};
pub use policy::{Actor, Obstacle};
pub use process::{Process, Stopper, scripts_folder};
pub use refusal::Refusal;
pub use run::{Cause, Ending, Lately, Outcome, Page, Run};
pub use schedule::Schedule;
pub use scheduler::{Elsewhere, Order, Scheduler};
pub use script::Script;
pub use status::{DeviceStatus, JobState, RunState, Status};

/// Adds this crate's kinds of entity to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry.with_projected::<Job>().with_projected::<Script>().with_projected::<Page>()
}
