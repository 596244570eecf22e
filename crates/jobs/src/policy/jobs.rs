//! Finding, adding, changing, approving and asking for jobs.

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_proto::{DeviceId, Digest, EntityId, IdPrefix};
use meshnode_store::{View, Writer};

use super::Actor;
use crate::{
    Approval, Definition, Edit, Error, Job, Page, Placement, Plan, Refusal, Script, Steer,
    Surroundings, Trigger,
};

const JOB: Noun = Noun::new("job").added_by("job add");

/// Why the owner cannot approve a job on this device.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// This privacy context, which the owner works in, hides the job's script from them.
    ScriptHiddenBy(String),
    /// The job is for this other device.
    PlacedOn(DeviceId),
    /// The job has changed since the owner read it.
    Changed,
}

impl Actor {
    /// The job that is called `name_or_id`, or else the one with that id, which may have been removed.
    pub fn find_job(&self, view: &View, name_or_id: &str) -> Result<Plan> {
        let mut visible = view.all::<Job>()?;
        visible.retain(|(_, job)| self.sees(&job.maker));

        let name = name_or_id.trim().to_lowercase();
        let mut found: Vec<_> =
            visible.iter().filter(|(_, job)| !job.removed && job.name == name).collect();
        if found.is_empty()
            && let Ok(prefix) = name_or_id.trim().parse::<IdPrefix>()
        {
            found = visible.iter().filter(|(id, _)| prefix.matches(id)).collect();
        }
        match found[..] {
            [only] => Ok(Plan::new(view, only.clone())?),
            [] => {
                let current = visible.into_iter().filter(|(_, job)| !job.removed);
                let known = current.map(|(_, job)| job.name).collect();
                Err(UnknownName { what: JOB, name: name_or_id.to_owned(), known }.into())
            }
            _ => {
                let ids = found.iter().map(|(id, _)| *id).collect();
                Err(Refusal::SameName { name, ids }.into())
            }
        }
    }

    /// Like [`Actor::find_job`], and fails unless the actor may change the job.
    pub fn find_job_to_change(&self, view: &View, name_or_id: &str) -> Result<Plan> {
        let plan = self.find_job(view, name_or_id)?;
        self.check_may_change(&plan.job.maker)?;
        if plan.job.removed {
            return Err(Refusal::Removed(plan.job.name).into());
        }
        Ok(plan)
    }

    /// Makes a job, and approves it here if the owner has written all that it runs. Gives its id.
    pub fn add_job(
        &self,
        writer: &mut Writer,
        name: &str,
        definition: Definition,
        paused: bool,
    ) -> Result<EntityId> {
        let name = name.trim().to_lowercase();
        if Job::all(writer)?.iter().any(|(_, job)| job.name == name) {
            return Err(Refusal::JobExists(name).into());
        }
        let id = writer.new_id();
        Job::create(writer, id, name, definition, self.as_maker(), paused)?;

        let plan = Plan::held(writer, id)?;
        self.check_runnable(writer, &plan)?;
        if self.approves_by_adding(writer, &plan)? {
            Approval::give(writer, &plan, Surroundings::here())?;
        }
        Ok(id)
    }

    fn approves_by_adding(&self, view: &View, plan: &Plan) -> Result<bool> {
        if !self.is_owner() || !plan.job.definition.placement.includes(view.device) {
            return Ok(false);
        }
        // The owner has typed the command, but may not have read a script that another wrote.
        let Some(script) = &plan.script else { return Ok(true) };
        if script.maker.agent.is_some() || script.device != view.device {
            return Ok(false);
        }
        let (script_id, _) = Script::id(view, &script.name)?;
        Ok(!view.is_second_hand(script_id)?)
    }

    /// Applies `edit` to a job that [`Actor::find_job_to_change`] gave. Any real change voids the
    /// job's approvals, since they are of its digest.
    pub fn edit_job(&self, writer: &mut Writer, plan: &Plan, edit: &Edit) -> Result<Plan> {
        let old = &plan.job.definition;
        let new = edit.clone().applied_to(old.clone());
        new.check()?;
        if new != *old {
            writer.commit(plan.id, edit)?;
        }
        let edited = Plan::held(writer, plan.id)?;
        self.check_runnable(writer, &edited)?;
        Ok(edited)
    }

    /// Fails for all that this device can tell to be wrong with `plan`.
    fn check_runnable(&self, view: &View, plan: &Plan) -> Result<(), Error> {
        let definition = &plan.job.definition;
        let sees_script = plan.script.as_ref().is_some_and(|script| self.sees(&script.maker));
        if let Some(name) = &definition.program.script
            && !sees_script
        {
            return Err(Error::NoScript(name.clone()));
        }
        if !definition.placement.includes(view.device) {
            return Ok(());
        }
        match plan.check_here(view, &Surroundings::here()) {
            // The owner may set that secret before they approve the job.
            Err(Error::NoSecret(_)) if !self.is_owner() => Ok(()),
            checked => checked,
        }
    }

    /// What keeps the owner from approving `plan` on `device`. They read it with the digest `shown`.
    pub fn obstacle_to_approval(
        &self,
        plan: &Plan,
        device: DeviceId,
        shown: Digest,
    ) -> Option<Obstacle> {
        if let Some(context) = &self.context
            && plan.script.as_ref().is_some_and(|script| !self.sees(&script.maker))
        {
            return Some(Obstacle::ScriptHiddenBy(context.clone()));
        }
        if let Placement::Device(other) = plan.job.definition.placement
            && other != device
        {
            return Some(Obstacle::PlacedOn(other));
        }
        (plan.digest != shown).then_some(Obstacle::Changed)
    }
}

impl Plan {
    /// Whether the job would run on this device, but for an approval.
    pub fn awaits_approval_here(&self, view: &View) -> Result<bool> {
        let placement = self.job.definition.placement;
        if self.job.paused || !placement.includes(view.device) {
            return Ok(false);
        }
        // A job that another device runs for all does not need this one.
        if placement == Placement::Any && !self.approved_devices(view)?.is_empty() {
            return Ok(false);
        }
        Ok(Approval::of(view, self)?.is_none())
    }

    fn approved_devices(&self, view: &View) -> Result<Vec<DeviceId>> {
        let approved = self.devices(view)?.into_iter().filter(|(_, is_approved)| *is_approved);
        Ok(approved.map(|(device, _)| device).collect())
    }

    /// Pauses, resumes, cancels or removes the job.
    pub fn steer(&self, writer: &mut Writer, how: Steer) -> Result<()> {
        let is_scheduled = matches!(self.job.definition.trigger, Trigger::Cron(..));
        if how == Steer::Cancel && !is_scheduled {
            // The job would otherwise just start again, or still be to come.
            writer.commit(self.id, &Steer::Pause)?;
        }
        writer.commit(self.id, &how)?;
        Ok(())
    }

    /// Fails if the job is of a type that cannot be run once, on request.
    pub fn check_runs_on_request(&self) -> Result<(), Refusal> {
        if self.job.is_persistent() { Err(Refusal::Persistent) } else { Ok(()) }
    }

    /// Asks the devices that have approved the job, or `only` one, to run it once. Gives those asked.
    pub fn ask_to_run(&self, writer: &mut Writer, only: Option<DeviceId>) -> Result<Vec<DeviceId>> {
        let mut devices = self.approved_devices(writer)?;
        devices.retain(|&device| only.is_none_or(|only| only == device));
        if self.job.definition.placement == Placement::Any {
            // One is enough: this device, or else the one that took the latest slot.
            let lately = Page::lately(writer, self.id)?;
            let last_slot = |device| lately.get(&device).and_then(|lately| lately.slot);
            let rank = |&device: &DeviceId| (device == writer.device, last_slot(device));
            devices = devices.into_iter().max_by_key(rank).into_iter().collect();
        }
        if devices.is_empty() {
            return Err(Refusal::NotApproved(self.job.name.clone()).into());
        }
        for &device in &devices {
            writer.commit(self.id, &Steer::Ask(device))?;
        }
        Ok(devices)
    }
}
