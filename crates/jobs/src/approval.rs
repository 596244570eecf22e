//! Approval: one device's record that its owner allowed exactly this to run there.

use meshnode_proto::{DeviceId, Digest, EntityId, Time};
use meshnode_store::{View, Writer};
use serde::{Deserialize, Serialize};

use crate::{
    Edit, Job, Page, Placement, Plan, Result, Schedule, Surroundings, Trigger, job,
    timetable::Timetable,
};

/// The local records that hold the approvals, by job.
const SPACE: &str = "approvals";

/// This device's approval of a job, and its progress through the job's schedule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// A copy of a home is another device, which has approved nothing.
    device: DeviceId,
    digest: Digest,
    pub(crate) surroundings: Surroundings,
    pub(crate) timetable: Timetable,
    /// How many of the requests to run the job have been dealt with.
    pub(crate) answered: u32,
    /// The job's `since` when it completed or fell into a crash loop, if it is persistent. It is
    /// not started again until `since` changes.
    pub(crate) halted: Option<Time>,
}

impl Approval {
    /// The stored approval of `job`, which may be of an earlier version of it.
    fn stored(view: &View, job: EntityId) -> Result<Option<Self>> {
        Ok(view.local(SPACE, &job.to_string())?)
    }

    /// This device's approval of `plan` as it now is.
    pub fn of(view: &View, plan: &Plan) -> Result<Option<Self>> {
        let Some(stored) = Self::stored(view, plan.id)? else { return Ok(None) };
        let runs_here = !plan.job.removed && plan.job.definition.placement.includes(view.device);
        let is_current = stored.device == view.device && stored.digest == plan.digest;
        Ok((runs_here && is_current).then_some(stored))
    }

    pub(crate) fn save(&self, writer: &Writer, job: EntityId) -> Result<()> {
        Ok(writer.put_local(SPACE, &job.to_string(), self)?)
    }

    /// Approves `plan`. What was due or asked for before now is not run, unless the job is a
    /// one-off.
    pub fn give(writer: &mut Writer, plan: &Plan, surroundings: Surroundings) -> Result<()> {
        plan.check_here(writer, &surroundings)?;
        // An earlier approval's timetable is kept, so that no slot is run twice.
        let earlier = Self::stored(writer, plan.id)?;
        let mut timetable = earlier.map(|earlier| earlier.timetable).unwrap_or_default();
        timetable.cursor = writer.now();

        let device = writer.device;
        let digest = plan.digest;
        let answered = plan.job.requests_to(device);
        let approval = Self { device, digest, surroundings, timetable, answered, halted: None };
        approval.save(writer, plan.id)?;
        if plan.job.ready.get(&device) != Some(&digest) {
            writer.commit(plan.id, &job::Ready { digest })?;
        }
        Ok(job::restamp(writer.projections()?)?)
    }

    /// Keeps the job `id` running on this device after it has joined another household. `former` is
    /// the household that it left. The approval is kept only if the job is still the same.
    pub fn carry(former: &View, writer: &mut Writer, id: EntityId) -> Result<()> {
        let old_plan = Plan::held(former, id)?;
        let Some(job) = writer.state::<Job>(id)? else { return Ok(()) };
        // If another device of the former household brought the job, it names this one's old id.
        if job.definition.placement == Placement::Device(former.device) {
            let placement = Some(Placement::Device(writer.device));
            writer.commit(id, &Edit { placement, ..Edit::default() })?;
        }
        let Some(old_approval) = Self::of(former, &old_plan)? else { return Ok(()) };
        let plan = Plan::held(writer, id)?;
        if !is_same_after_join(&old_plan, &plan, writer.device) {
            return Ok(());
        }

        // The requests that were waiting before the join are still waiting after it.
        let waiting = old_plan.job.requests_to(former.device).saturating_sub(old_approval.answered);
        let answered = plan.job.requests_to(writer.device).saturating_sub(waiting);
        let approval =
            Self { device: writer.device, digest: plan.digest, answered, ..old_approval };
        approval.save(writer, id)?;
        writer.commit(id, &job::Ready { digest: plan.digest })?;
        Ok(job::restamp(writer.projections()?)?)
    }

    /// Whether the job will run here again without being asked.
    pub fn has_more_to_do(&self, view: &View, plan: &Plan) -> Result<bool> {
        let mut by_device = Page::lately(view, plan.id)?;
        // Another device's run counts only for a job that any one device may run.
        if plan.job.definition.placement != Placement::Any {
            by_device.clear();
        }
        Ok(match plan.job.definition.trigger {
            Trigger::Cron(..) => true,
            Trigger::Once(time) => {
                let is_open = self.timetable.next(&Schedule::Once(time), time.plus(-1)).is_some();
                is_open && by_device.values().all(|lately| lately.slot != Some(time))
            }
            Trigger::Persistent => {
                let is_halted = self.halted == Some(plan.job.since);
                !is_halted && !by_device.values().any(|lately| lately.has_completed(&plan.job))
            }
        })
    }

    /// Fails if the job could not start now.
    pub fn check(&self, view: &View, plan: &Plan) -> Result<()> {
        plan.check_here(view, &self.surroundings)
    }
}

/// Whether `new` runs just what `old` did. A join gives the device a new id, and may give the
/// script a new name, so neither counts as a difference.
fn is_same_after_join(old: &Plan, new: &Plan, new_device: DeviceId) -> bool {
    let mut expected = old.job.definition.clone();
    expected.program.script.clone_from(&new.job.definition.program.script);
    if let Placement::Device(device) = &mut expected.placement {
        *device = new_device;
    }
    let script_of = |plan: &Plan| {
        plan.script.as_ref().map(|script| (script.interpreter(), script.text.clone()))
    };
    expected == new.job.definition && script_of(old) == script_of(new)
}
