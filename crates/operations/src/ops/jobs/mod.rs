//! The operations on jobs, their scripts and their secrets.
//!
//! A privacy context sees only what was made in it, and an agent changes only what it made.

mod defining;
pub(super) mod entries;
mod importing;
mod listing;
mod output;
mod running;
mod scripts;
mod secrets;
mod terms;

pub use defining::{AddJob, ApproveJob, EditJob};
pub(crate) use importing::import_jobs;
pub(crate) use listing::waiting_here;
pub use listing::{JobDevice, JobEntry, JobShown, JobTimes, Jobs, NextTime, RunEntry, ShowJob};
use meshnode_error::{Noun, Result, UnknownName};
use meshnode_jobs::{Ending, Job, Maker, Plan};
use meshnode_proto::IdPrefix;
use meshnode_session::{AccessError, Authority, Session};
use meshnode_store::{View, Writer};
pub use output::{FollowJob, JobLog, JobLogs};
pub use running::{AskJob, Asked, RunJobHere, SteerJob};
pub(crate) use scripts::check_unused;
pub use scripts::{RemoveScript, ScriptEntry, ScriptWritten, Scripts, ShowScript, WriteScript};
pub use secrets::{RemoveSecret, SecretEntry, Secrets, SetSecret, secrets_of};
pub use terms::Terms;

use crate::{Legacy, ops::mask};

/// The caller, as the maker of a job or a script.
struct Hand(Maker);

fn hand(session: &mut Session) -> Result<Hand> {
    let (lens, is_agent) = (session.lens()?, !session.caller().is_owner());
    Ok(Hand(Maker { agent: is_agent.then_some(lens.agent_name), context: lens.context }))
}

/// Reads the job that the caller means by `name`.
fn read_job<T>(
    session: &mut Session,
    name: &str,
    read: impl FnOnce(&View, Plan) -> Result<T>,
) -> Result<T> {
    let hand = hand(session)?;
    session.read(|view| read(view, hand.find(view, name)?))
}

/// Changes the job that the caller means by `name`, if it may.
fn change_job<T>(
    session: &mut Session,
    name: &str,
    change: impl FnOnce(&mut Writer, Plan) -> Result<T>,
) -> Result<T> {
    let hand = hand(session)?;
    session.write(|writer| {
        let plan = hand.find(writer, name)?;
        hand.may_change(&plan.job.maker)?;
        if plan.job.removed {
            return Err(Legacy::Cannot(format!("the job {} was removed", plan.job.name)).into());
        }
        change(writer, plan)
    })
}

impl Hand {
    fn authority(&self) -> Authority {
        if self.0.agent.is_some() { Authority::Agent } else { Authority::Owner }
    }

    fn sees(&self, maker: &Maker) -> bool {
        self.0.context.is_none() || self.0.context == maker.context
    }

    fn may_change(&self, maker: &Maker) -> Result<()> {
        let is_allowed = self.0.agent.is_none() || self.0.agent == maker.agent;
        if is_allowed && self.sees(maker) { Ok(()) } else { Err(Legacy::NotItsOwn.into()) }
    }

    /// Fails if the caller is an agent and has asked for what only the owner may.
    fn may_unmask(&self, unmasked: bool) -> Result<()> {
        if unmasked && self.0.agent.is_some() { Err(AccessError::OwnerOnly.into()) } else { Ok(()) }
    }

    /// The job called `wish`, or else the one with that id, which may have been removed.
    fn find(&self, view: &View, wish: &str) -> Result<Plan> {
        let mut all = view.all::<Job>()?;
        all.retain(|(_, job)| self.sees(&job.maker));
        let (name, id) = (wish.trim().to_lowercase(), wish.trim().parse::<IdPrefix>().ok());
        let mut found =
            Vec::from_iter(all.iter().filter(|(_, job)| !job.removed && job.name == name));
        if found.is_empty() {
            found.extend(
                all.iter().filter(|(own, _)| id.as_ref().is_some_and(|id| id.matches(own))),
            );
        }
        match found[..] {
            [only] => Ok(Plan::new(view, only.clone())?),
            [] => {
                let known =
                    all.into_iter().filter(|(_, job)| !job.removed).map(|(_, job)| job.name);
                Err(UnknownName {
                    what: Noun::new("job").added_by("job add"),
                    name: wish.to_owned(),
                    known: known.collect(),
                }
                .into())
            }
            _ => Err(Legacy::SameJobName(name, found.iter().map(|(id, _)| *id).collect()).into()),
        }
    }
}

fn holds_credential(text: &str) -> bool {
    mask([&mut text.to_owned()])
}

/// Fails if `text`, which is part of `what`, would give every device a credential. An agent is not
/// told of this device's secrets, since it could then guess at them.
fn refuse_credential(view: &View, what: &'static str, text: &str, is_owner: bool) -> Result<()> {
    match holds_credential(text) || is_owner && meshnode_jobs::secrets::any_in(view, text)? {
        true => Err(Legacy::Credential(what).into()),
        false => Ok(()),
    }
}

/// `ending`, fit to reach every device.
pub fn masked(mut ending: Ending) -> Ending {
    mask([&mut ending.tail]);
    ending
}
