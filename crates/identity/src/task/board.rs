//! Reading the board, and the checks that come before each change to it.

use meshnode_proto::{EntityId, EventId};
use meshnode_store::{View, Writer};

use super::{Claim, Complete, MAX_TEXT_BYTES, Release, Task, Work, Worker};
use crate::{Error, Result, error::within};

/// Why a task cannot be changed in some way.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// It is done.
    #[error("is done already")]
    Done,
    /// Another has it.
    #[error("is held by {} on another device, or by another agent", .0.agent)]
    Held(Worker),
    /// The caller has no claim to end.
    #[error("is not claimed")]
    Unclaimed,
    /// It depends on this one, which is not done.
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

    /// Its dependencies that are not done. One that was erased holds nothing up.
    pub fn waits_for(&self, view: &View) -> Result<Vec<EntityId>> {
        let mut open = Vec::new();
        for &id in &self.work.after {
            open.extend(view.state::<Self>(id)?.filter(|task| task.ending.is_none()).map(|_| id));
        }
        Ok(open)
    }

    /// Puts `work` on the board.
    pub fn create(writer: &mut Writer, work: &Work) -> Result<EntityId> {
        work.check()?;
        let id = writer.new_id();
        Ok(writer.commit(id, work).map(|_| id)?)
    }

    /// Fails unless it is ready, and nobody has it that `is_other`.
    fn check_free(
        &self,
        view: &View,
        id: EntityId,
        is_other: impl Fn(&Worker) -> bool,
    ) -> Result<()> {
        let done = self.ending.as_ref().map(|_| Obstacle::Done);
        let held =
            self.holder.clone().filter(|it| it.is_in(view) && is_other(it)).map(Obstacle::Held);
        let blocked = self.waits_for(view)?.first().copied().map(Obstacle::Blocked);
        done.or(held).or(blocked).map_or(Ok(()), |obstacle| Err(Error::Task(id, obstacle)))
    }

    /// Claims this task, which is `id`. There is no event if `worker` has it already.
    pub fn claim(
        &self,
        writer: &mut Writer,
        id: EntityId,
        worker: &Worker,
    ) -> Result<Option<EventId>> {
        self.check_free(writer, id, |holder| holder != worker)?;
        let claim = Claim { agent: worker.agent.clone() };
        match &self.holder {
            Some(holder) if holder == worker && worker.is_in(writer) => return Ok(None),
            Some(gone) => drop(writer.commit(id, &Release(gone.clone()))?),
            None => {}
        }
        Ok(Some(writer.commit(id, &claim)?))
    }

    /// Ends `worker`'s claim, lost or not, or else its agent's on another device. With `force`, it
    /// ends anybody's.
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

    /// Marks it done. Its holder's agent may do that from any device but one whose claim lost.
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
        Ok(writer.commit(
            id,
            &Complete { agent: worker.agent.clone(), note, holder: self.holder.clone() },
        )?)
    }
}
