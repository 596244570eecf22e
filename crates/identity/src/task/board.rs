//! Reading the board, and the checks that come before each change to it.

use meshnode_proto::{EntityId, EventId};
use meshnode_store::{View, Writer};

use super::{Claim, Complete, MAX_TEXT_BYTES, Release, Task, Work, Worker};
use crate::{Error, Result, error::within};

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
            return Err(Error::Task(id, Obstacle::Done));
        }
        if let Some(holder) = &self.holder
            && holder.is_in(view)
            && is_other(holder)
        {
            return Err(Error::Task(id, Obstacle::Held(holder.clone())));
        }
        if let Some(&dependency) = self.waits_for(view)?.first() {
            return Err(Error::Task(id, Obstacle::Blocked(dependency)));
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
            Some(holder) => return Err(Error::Task(id, Obstacle::Held(holder.clone()))),
            None => return Err(Error::Task(id, Obstacle::Unclaimed)),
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
        within("the note", &note, MAX_TEXT_BYTES)?;
        self.check_free(writer, id, |holder| {
            holder.agent != worker.agent || self.losers.contains(worker)
        })?;
        let complete = Complete { agent: worker.agent.clone(), note, holder: self.holder.clone() };
        Ok(writer.commit(id, &complete)?)
    }
}
