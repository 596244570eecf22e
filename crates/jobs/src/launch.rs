//! Opening and closing a run. Its start is durable before its process exists, so a crash can lose
//! a run, but never repeat one.

use std::collections::BTreeMap;

use meshnode_proto::{EntityId, Time};
use meshnode_store::{Error as StoreError, Home, Presence, View, Writer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Approval, Cause, Ending, Error, Plan, Result, logs,
    plan::Invocation,
    run::{End, MAX_OPEN, Start, TAIL_BYTES},
    secrets,
};

/// The local records of the runs that have not been closed.
const SPACE: &str = "open runs";
/// The variable that holds the job's name.
pub(crate) const JOB_VARIABLE: &str = "MESHNODE_JOB";
/// The variable that holds the run's id, and so marks every process of the run.
pub(crate) const RUN_VARIABLE: &str = "MESHNODE_RUN";

/// Names a run that is open on this device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The run's id.
    pub run: EntityId,
    /// The job's id.
    pub job: EntityId,
    page: EntityId,
    /// The birthmark of the home that opened the run. A copy of that home has no part in it.
    pub(crate) home: (u64, Option<u128>),
}

/// All that it takes to start a run's process.
pub struct Launch {
    /// The ticket to close when the run has ended.
    pub ticket: Ticket,
    pub(crate) home: Home,
    pub(crate) plan: Plan,
    /// How to start the process, or what it needs that has gone since it was approved.
    pub(crate) invocation: Result<Invocation>,
    pub(crate) environment: BTreeMap<String, String>,
    /// The values to mask. They are all of this device's secrets, since a job may find one that it
    /// was not given.
    pub(crate) secrets: Vec<String>,
    /// The line of JSON that describes the run, for the process's standard input.
    pub(crate) input: String,
    /// The line that starts this run's part of the log.
    pub(crate) heading: String,
    /// While these are held, the run is known to have an owner, and other devices can see that a
    /// persistent job is running.
    _presence: Vec<Presence>,
}

impl Ticket {
    pub(crate) fn all(view: &View) -> Result<Vec<Self>> {
        Ok(view.locals(SPACE)?.into_iter().map(|(_, ticket)| ticket).collect())
    }

    /// Whether the job of `plan` may not start another run now.
    pub(crate) fn is_busy(view: &View, plan: &Plan) -> Result<bool> {
        let definition = &plan.job.definition;
        let may_overlap = definition.overlap && !plan.job.is_persistent();
        let limit = if may_overlap { MAX_OPEN } else { 1 };
        let open_runs = Self::all(view)?.iter().filter(|ticket| ticket.job == plan.id).count();
        Ok(open_runs >= limit)
    }

    /// Deletes the ticket without recording an end. Returns whether it was there.
    pub(crate) fn discard(self, writer: &Writer) -> Result<bool> {
        Ok(writer.delete_local(SPACE, &self.run.to_string())?)
    }

    /// Records the run's end, unless that has been done already.
    pub fn close(self, writer: &mut Writer, mut ending: Ending) -> Result<()> {
        let excess = ending.tail.len().saturating_sub(TAIL_BYTES);
        let cut = ending.tail.ceil_char_boundary(excess);
        ending.tail.drain(..cut);

        let was_open = self.discard(writer)?;
        if !was_open {
            return Ok(());
        }
        match writer.commit(self.page, &End { run: self.run, ending }) {
            Ok(_) => Ok(()),
            // The page was erased or made void meanwhile, or this device was removed.
            Err(StoreError::ReadOnly(..) | StoreError::Invalid(_) | StoreError::Removed) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

impl Launch {
    /// Whether the job is persistent.
    pub fn is_persistent(&self) -> bool {
        self.plan.job.is_persistent()
    }

    /// Records the start of a run of `plan`.
    pub fn open(
        writer: &mut Writer,
        home: &Home,
        (plan, approval): (&Plan, &Approval),
        cause: Cause,
        slot: Option<Time>,
    ) -> Result<Self> {
        if Ticket::is_busy(writer, plan)? {
            return Err(Error::Running(plan.job.name.clone()));
        }
        let run = writer.new_id();
        let job = plan.id;
        let definition = &plan.job.definition;

        let mut presence = vec![home.attend(run)?];
        if cause == Cause::Persistent {
            presence.push(home.attend(job)?);
        }
        let page = Start { job, run, cause, slot, skipped: None }.commit(writer)?;
        let ticket = Ticket { run, job, page, home: home.birthmark()? };
        writer.put_local(SPACE, &run.to_string(), &ticket)?;

        let all_secrets = secrets::all(writer)?;
        let mut job_variables = definition.environment.clone();
        for (name, value) in &all_secrets {
            if definition.secrets.contains(name) {
                job_variables.insert(name.clone(), value.clone());
            }
        }
        // A later value replaces an earlier one, so a job can set its own MESHNODE_HOME.
        let mut environment = approval.surroundings.0.clone();
        environment.insert("MESHNODE_HOME".to_owned(), home.path().display().to_string());
        environment.extend(job_variables.clone());
        environment.insert(JOB_VARIABLE.to_owned(), plan.job.name.clone());
        environment.insert(RUN_VARIABLE.to_owned(), run.to_string());

        // If something has gone since the approval, the run still opens, and then fails with why.
        let invocation =
            approval.check(writer, plan).and_then(|()| plan.invocation(&approval.surroundings));
        let project_root = match &invocation {
            Ok(found) if !definition.directory.is_empty() => {
                Some(found.directory.to_string_lossy())
            }
            _ => None,
        };
        let input = json!({
            "job_name": plan.job.name,
            "job_type": definition.trigger.job_type(),
            "env_vars": job_variables,
            "project_root": project_root,
            "timestamp": format_utc(writer.now()),
            "run_id": run,
            "cause": cause,
            "slot": slot.map(format_utc),
        });
        Ok(Self {
            ticket,
            home: home.clone(),
            plan: plan.clone(),
            invocation,
            environment,
            secrets: all_secrets.into_iter().map(|(_, value)| value).collect(),
            input: format!("{input}\n"),
            heading: logs::heading(writer.now(), run),
            _presence: presence,
        })
    }
}

/// `time` in RFC 3339, in whole seconds.
fn format_utc(time: Time) -> String {
    let timestamp = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    format!("{timestamp:.0}")
}
