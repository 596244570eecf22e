//! Opening and closing a run. Its start is durable before its process exists, so a crash can lose
//! a run, but never repeat one.

use std::{collections::BTreeMap, path::PathBuf};

use meshnode_proto::{EntityId, Time};
use meshnode_store::{Error as StoreError, Home, Presence, View, Writer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Approval, Cause, Ending, Error, Plan, Result, Trigger, logs,
    run::{End, MAX_OPEN, Start, TAIL_BYTES},
    secrets,
};

/// The local records of the runs that have not been closed.
const OPEN: &str = "open runs";
/// The variable that marks every process of a run.
pub(crate) const MARK: &str = "MESHNODE_RUN";

/// Names a run that is open on this device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The run.
    pub run: EntityId,
    /// Its job.
    pub job: EntityId,
    page: EntityId,
    /// The birthmark of the home that opened it. A copy of that has no part in the run.
    pub(crate) home: (u64, Option<u128>),
}

/// All that it takes to start a run's process.
pub struct Launch {
    /// See [`Ticket`].
    pub ticket: Ticket,
    pub(crate) home: Home,
    pub(crate) plan: Plan,
    /// Its directory, program and first arguments, unless something that it needs has gone.
    pub(crate) located: Result<(PathBuf, PathBuf, Vec<String>)>,
    pub(crate) environment: BTreeMap<String, String>,
    /// Every secret of this device. A job can come by one that it was not given.
    pub(crate) secrets: Vec<String>,
    /// For its standard input.
    pub(crate) context: String,
    /// What heads its part of the log.
    pub(crate) heading: String,
    /// While these last, the run is known to have an owner, and other devices see a persistent job run.
    _presence: Vec<Presence>,
}

impl Ticket {
    pub(crate) fn all(view: &View) -> Result<Vec<Self>> {
        Ok(view.locals(OPEN)?.into_iter().map(|(_, ticket)| ticket).collect())
    }

    /// Whether the job of `plan` may not start another run now.
    pub(crate) fn is_busy(view: &View, plan: &Plan) -> Result<bool> {
        let definition = &plan.job.definition;
        let most = if definition.overlap && definition.trigger != Trigger::Persistent {
            MAX_OPEN
        } else {
            1
        };
        Ok(Self::all(view)?.iter().filter(|ticket| ticket.job == plan.id).count() >= most)
    }

    /// Drops it, and records nothing.
    pub(crate) fn discard(self, writer: &Writer) -> Result<bool> {
        Ok(writer.delete_local(OPEN, &self.run.to_string())?)
    }

    /// Records the run's end, unless that was done.
    pub fn close(self, writer: &mut Writer, mut ending: Ending) -> Result<()> {
        ending
            .tail
            .drain(..ending.tail.ceil_char_boundary(ending.tail.len().saturating_sub(TAIL_BYTES)));
        if self.discard(writer)? {
            match writer.commit(self.page, &End { run: self.run, ending }) {
                // Its page was erased or made void meanwhile, or this device was removed.
                Ok(_)
                | Err(StoreError::ReadOnly(..) | StoreError::Invalid(_) | StoreError::Removed) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl Launch {
    /// Whether its job is.
    pub fn is_persistent(&self) -> bool {
        self.plan.job.definition.trigger == Trigger::Persistent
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
        let (run, job, definition) = (writer.new_id(), plan.id, &plan.job.definition);
        let attended = [run].into_iter().chain((cause == Cause::Persistent).then_some(job));
        let _presence = attended.map(|id| home.attend(id)).collect::<Result<_, _>>()?;
        let ticket = Ticket {
            run,
            job,
            page: Start { job, run, cause, slot, skipped: None }.commit(writer)?,
            home: home.birthmark()?,
        };
        writer.put_local(OPEN, &run.to_string(), &ticket)?;

        let all = secrets::all(writer)?;
        let mut environment = approval.surroundings.0.clone();
        environment.insert("MESHNODE_HOME".to_owned(), home.path().display().to_string());
        let mut own = definition.environment.clone();
        own.extend(all.iter().filter(|(name, _)| definition.secrets.contains(name)).cloned());
        environment.extend(own.clone());
        environment.extend([
            ("MESHNODE_JOB".to_owned(), plan.job.name.clone()),
            (MARK.to_owned(), run.to_string()),
        ]);
        let located =
            approval.check(writer, plan).and_then(|()| plan.locate(&approval.surroundings));
        let spelt = |time: Time| {
            format!("{:.0}", jiff::Timestamp::from_millisecond(time.0).unwrap_or_default())
        };
        let context = json!({
            "job_name": plan.job.name,
            "job_type": definition.trigger.name(),
            "env_vars": own,
            "project_root": located.as_ref().ok().filter(|_| !definition.directory.is_empty()).map(|it| it.0.to_string_lossy()),
            "timestamp": spelt(writer.now()),
            "run_id": run,
            "cause": cause,
            "slot": slot.map(spelt),
        });
        Ok(Self {
            ticket,
            home: home.clone(),
            plan: plan.clone(),
            located,
            environment,
            secrets: all.into_iter().map(|(_, value)| value).collect(),
            context: format!("{context}\n"),
            heading: logs::heading(writer.now(), run),
            _presence,
        })
    }
}
