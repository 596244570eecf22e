//! The operations on jobs, their scripts and their secrets.
//!
//! [`meshnode_jobs::Actor`] has the rules for who may see, change and approve them.

mod credentials;
mod defining;
pub(super) mod entries;
mod error;
mod importing;
mod listing;
mod output;
mod running;
mod scripts;
mod secrets;
mod summary;
mod terms;
mod timing;

pub use credentials::*;
pub use defining::*;
pub use error::*;
pub(crate) use importing::import_jobs;
pub(crate) use listing::waiting_here;
pub use listing::*;
use meshnode_error::Result;
use meshnode_jobs::{Actor, Plan};
use meshnode_session::Session;
use meshnode_store::{View, Writer};
pub use output::*;
pub use running::*;
pub use scripts::*;
pub use secrets::*;
pub use summary::*;
pub use terms::*;

/// The caller, as one who reads or changes jobs and scripts.
fn actor(session: &mut Session) -> Result<Actor> {
    let lens = session.lens()?;
    let is_agent = !session.caller().is_owner();
    Ok(Actor { agent: is_agent.then_some(lens.agent_name), context: lens.context })
}

/// Reads the job that the caller means by `name`.
fn read_job<T>(
    session: &mut Session,
    name: &str,
    read: impl FnOnce(&View, &Actor, Plan) -> Result<T>,
) -> Result<T> {
    let actor = actor(session)?;
    session.read(|view| read(view, &actor, actor.find_job(view, name)?))
}

/// Changes the job that the caller means by `name`, if it may.
fn change_job<T>(
    session: &mut Session,
    name: &str,
    change: impl FnOnce(&mut Writer, &Actor, Plan) -> Result<T>,
) -> Result<T> {
    let actor = actor(session)?;
    session.write(|writer| {
        let plan = actor.find_job_to_change(writer, name)?;
        change(writer, &actor, plan)
    })
}
