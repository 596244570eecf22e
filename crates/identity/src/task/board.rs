//! Reading the board, and the checks that come before each change to it.

use std::fmt;

use meshnode_proto::{EntityId, EventId, IdPrefix};
use meshnode_store::{Error as StoreError, View, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Claim, Complete, MAX_TEXT_BYTES, Release, Task, Work, Worker};
use crate::{Error, Result, Subject};

/// Why a task cannot be changed in some way.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// The task is done.
    #[error("is done already")]
    Done,
    /// Another worker has the task.
    #[error("is held by {} on another device, or by another agent", .0.agent)]
    Held(Worker),
    /// The caller has no claim to end.
    #[error("is not claimed")]
    Unclaimed,
    /// The task depends on this other task, which is not done.
    #[error("waits for task {}", .0.short())]
    Blocked(EntityId),
}

impl Obstacle {
    /// The error for meeting this obstacle on the task `id`.
    fn on(self, id: EntityId) -> Error {
        Error::Task { id, obstacle: self }
    }
}

/// How far a task has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "TaskStatus")]
pub enum Status {
    /// Anyone may claim it.
    Open,
    /// It waits for another task.
    Blocked,
    /// A worker holds it.
    Claimed,
    /// It was completed.
    Done,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Open => "open",
            Self::Blocked => "blocked",
            Self::Claimed => "claimed",
            Self::Done => "done",
        })
    }
}

impl Worker {
    /// Whether its device is still a member. A removed one's claims count for nothing.
    pub fn is_in(&self, view: &View) -> bool {
        view.membership.is_member(self.device)
    }
}

impl Task {
    /// The tasks that are not done, or whose losers have not released them, most urgent first.
    pub fn live(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut live = view.select::<Self>("SELECT entity FROM live_tasks", [])?;
        live.sort_by_key(|(id, task)| (task.work.priority, task.work.created, *id));
        Ok(live)
    }

    /// The task whose id starts with `prefix`, among those that are shown in `context`.
    pub fn find(
        view: &View,
        prefix: &IdPrefix,
        context: Option<&str>,
    ) -> Result<Option<(EntityId, Self)>> {
        let mut found = Vec::new();
        for entity in view.entities_like(prefix)? {
            if let Some(task) = entity.state::<Self>()?
                && task.is_shown_in(context)
            {
                found.push((entity.id, task));
            }
        }
        if found.len() > 1 {
            return Err(StoreError::Ambiguous(prefix.to_string()).into());
        }
        Ok(found.pop())
    }

    /// Whether a caller in `context` sees the task. A context sees only those that were made in it.
    pub fn is_shown_in(&self, context: Option<&str>) -> bool {
        context.is_none() || self.work.context.as_deref() == context
    }

    /// Leaves out the claims of devices that are no longer members, to show the task.
    pub fn drop_claims_of_removed_devices(&mut self, view: &View) {
        self.holder.take_if(|holder| !holder.is_in(view));
        self.losers.retain(|loser| loser.is_in(view));
    }

    /// The task's status, given the dependencies that it still [waits for](Self::waits_for).
    pub fn status(&self, waits_for: &[EntityId]) -> Status {
        if self.ending.is_some() {
            Status::Done
        } else if self.holder.is_some() {
            Status::Claimed
        } else if waits_for.is_empty() {
            Status::Open
        } else {
            Status::Blocked
        }
    }

    /// The task's dependencies that are not done. One that was erased holds nothing up.
    pub fn waits_for(&self, view: &View) -> Result<Vec<EntityId>> {
        let mut open = Vec::new();
        for &id in &self.work.after {
            if view.state::<Self>(id)?.is_some_and(|task| task.ending.is_none()) {
                open.push(id);
            }
        }
        Ok(open)
    }

    /// Puts `work` on the board.
    pub fn create(writer: &mut Writer, work: &Work) -> Result<EntityId> {
        work.check()?;
        let id = writer.new_id();
        writer.commit(id, work)?;
        Ok(id)
    }

    /// Fails if the task is done, has a holder that `is_other`, or waits for another task.
    fn check_free(
        &self,
        view: &View,
        id: EntityId,
        is_other: impl Fn(&Worker) -> bool,
    ) -> Result<()> {
        if self.ending.is_some() {
            return Err(Obstacle::Done.on(id));
        }
        if let Some(holder) = &self.holder
            && holder.is_in(view)
            && is_other(holder)
        {
            return Err(Obstacle::Held(holder.clone()).on(id));
        }
        if let Some(&dependency) = self.waits_for(view)?.first() {
            return Err(Obstacle::Blocked(dependency).on(id));
        }
        Ok(())
    }

    /// Claims this task, which is `id`. There is no event if `worker` has it already.
    pub fn claim(
        &self,
        writer: &mut Writer,
        id: EntityId,
        worker: &Worker,
    ) -> Result<Option<EventId>> {
        self.check_free(writer, id, |holder| holder != worker)?;
        if let Some(holder) = &self.holder {
            if holder == worker && worker.is_in(writer) {
                return Ok(None);
            }
            // The task is free, so this holder's device has left the household.
            writer.commit(id, &Release(holder.clone()))?;
        }
        let event = writer.commit(id, &Claim { agent: worker.agent.clone() })?;
        Ok(Some(event))
    }

    /// Ends a claim on this task, which is `id`. That is the first of these that exists:
    ///
    /// 1. with `force`, the holder's claim, whoever that is;
    /// 2. `worker`'s lost claim;
    /// 3. the claim of `worker`'s agent, from any device.
    pub fn release(
        &self,
        writer: &mut Writer,
        id: EntityId,
        worker: &Worker,
        force: bool,
    ) -> Result<EventId> {
        let whose = match &self.holder {
            Some(holder) if force => holder,
            _ if self.losers.contains(worker) => worker,
            Some(holder) if holder.agent == worker.agent => holder,
            Some(holder) => return Err(Obstacle::Held(holder.clone()).on(id)),
            None => return Err(Obstacle::Unclaimed.on(id)),
        };
        Ok(writer.commit(id, &Release(whose.clone()))?)
    }

    /// Marks the task done. The holder's agent may do that from any device but one whose claim lost.
    pub fn complete(
        &self,
        writer: &mut Writer,
        id: EntityId,
        worker: &Worker,
        note: String,
    ) -> Result<EventId> {
        Subject::Note.check_size(&note, MAX_TEXT_BYTES)?;
        self.check_free(writer, id, |holder| {
            holder.agent != worker.agent || self.losers.contains(worker)
        })?;
        let complete = Complete { agent: worker.agent.clone(), note, holder: self.holder.clone() };
        Ok(writer.commit(id, &complete)?)
    }
}

#[cfg(test)]
mod tests {
    use meshnode_proto::{PublicKey, Time};

    use super::*;
    use crate::task::Ending;

    fn task(context: Option<&str>) -> Task {
        let work = Work { context: context.map(str::to_owned), ..Work::default() };
        Task { work, holder: None, losers: Vec::new(), ending: None }
    }

    #[test]
    fn a_context_sees_only_its_own_tasks() {
        assert!(task(Some("work")).is_shown_in(None));
        assert!(task(Some("work")).is_shown_in(Some("work")));
        assert!(!task(Some("work")).is_shown_in(Some("home")));
        assert!(!task(None).is_shown_in(Some("work")));
    }

    #[test]
    fn an_ending_outranks_a_claim_which_outranks_a_dependency() {
        let dependencies = [EntityId([1; 16])];
        let worker = Worker { agent: "wren".to_owned(), device: PublicKey([0; 32]) };
        let mut task = task(None);
        assert_eq!(task.status(&[]), Status::Open);
        assert_eq!(task.status(&dependencies), Status::Blocked);
        task.holder = Some(worker.clone());
        assert_eq!(task.status(&dependencies), Status::Claimed);
        task.ending = Some(Ending { by: worker, time: Time(0), note: String::new() });
        assert_eq!(task.status(&dependencies), Status::Done);
    }
}
