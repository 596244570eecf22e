//! Approval: one device's record that its owner allowed exactly this to run there.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use meshnode_proto::{DeviceId, Digest, Domain, EntityId, Time, cbor, fold::Condition};
use meshnode_store::{View, Writer};
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use crate::{
    Edit, Error, Job, Page, Placement, Result, Schedule, Script, Trigger, job, secrets,
    timetable::Timetable,
};

const SPACE: &str = "approvals";
/// All of the approver's variables that a job gets.
const PASSED_ON: [&str; 5] = ["HOME", "LANG", "LOGNAME", "PATH", "USER"];
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A job, with its script.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The job's id.
    pub id: EntityId,
    /// Its state.
    pub job: Job,
    /// Its script, if it names one and that is there.
    pub script: Option<Script>,
    /// The hash of its id, name, definition and script.
    pub digest: Digest,
}

/// The few variables that a job starts from. They are those of whoever approved it, so that it finds
/// the programs that they did, and nothing of the daemon's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Surroundings(pub(crate) BTreeMap<String, String>);

impl Surroundings {
    /// This process's.
    pub fn here() -> Self {
        let own =
            PASSED_ON.into_iter().filter_map(|name| Some((name.to_owned(), env::var(name).ok()?)));
        let mut variables = BTreeMap::from_iter(own);
        let path = variables.entry("PATH".to_owned()).or_insert_with(|| DEFAULT_PATH.to_owned());
        *path = Vec::from_iter(path.split(':').filter(|folder| folder.starts_with('/'))).join(":");
        Self(variables)
    }
}

/// An approval, with how far this device has come with the job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// A copy of a home is another device, which has approved nothing.
    device: DeviceId,
    digest: Digest,
    pub(crate) surroundings: Surroundings,
    pub(crate) timetable: Timetable,
    /// How many of the requests to run it were dealt with.
    pub(crate) answered: u32,
    /// The job's `since` at which it completed or looped, if it is persistent.
    pub(crate) halted: Option<Time>,
}

impl Approval {
    fn held(view: &View, job: EntityId) -> Result<Option<Self>> {
        Ok(view.local(SPACE, &job.to_string())?)
    }

    /// This device's approval of `plan` as it now is.
    pub fn of(view: &View, plan: &Plan) -> Result<Option<Self>> {
        let is_here = !plan.job.removed && plan.job.definition.placement.includes(view.device);
        Ok(Self::held(view, plan.id)?
            .filter(|held| is_here && (held.device, held.digest) == (view.device, plan.digest)))
    }

    pub(crate) fn save(&self, writer: &Writer, job: EntityId) -> Result<()> {
        Ok(writer.put_local(SPACE, &job.to_string(), self)?)
    }

    /// Approves `plan`. Whatever was due or asked for before now is not run, but for a one-off job.
    pub fn give(writer: &mut Writer, plan: &Plan, surroundings: Surroundings) -> Result<()> {
        plan.check_here(writer, &surroundings)?;
        let mut timetable =
            Self::held(writer, plan.id)?.map(|held| held.timetable).unwrap_or_default();
        timetable.cursor = writer.now();
        let (device, digest) = (writer.device, plan.digest);
        let answered = plan.job.asked.get(&device).copied().unwrap_or(0);
        Self { device, digest, surroundings, timetable, answered, halted: None }
            .save(writer, plan.id)?;
        if plan.job.ready.get(&device) != Some(&digest) {
            writer.commit(plan.id, &job::Ready { digest })?;
        }
        Ok(job::restamp(writer.projections()?)?)
    }

    /// After a join, has the job `id` run on this device as it did while that was `former`'s: if it
    /// was placed and approved there, and is still the same job.
    pub fn carry(former: &View, writer: &mut Writer, id: EntityId) -> Result<()> {
        let before = Plan::held(former, id)?;
        let Some(job) = writer.state::<Job>(id)? else { return Ok(()) };
        // Another device of the former household has brought it.
        if job.definition.placement == Placement::Device(former.device) {
            let placement = Some(Placement::Device(writer.device));
            writer.commit(id, &Edit { placement, ..Edit::default() })?;
        }
        let Some(approval) = Self::of(former, &before)? else { return Ok(()) };
        let plan = Plan::held(writer, id)?;

        // The device has a new id, and the script may have a new name.
        let mut expected = before.job.definition.clone();
        expected.program.script.clone_from(&plan.job.definition.program.script);
        if let Placement::Device(device) = &mut expected.placement {
            *device = writer.device;
        }
        let script_of = |plan: &Plan| {
            plan.script.as_ref().map(|script| (script.interpreter(), script.text.clone()))
        };
        if expected != plan.job.definition || script_of(&before) != script_of(&plan) {
            return Ok(());
        }
        let answered = plan.job.asked.get(&writer.device).copied().unwrap_or(0);
        let waiting = before
            .job
            .asked
            .get(&former.device)
            .map_or(0, |asked| asked.saturating_sub(approval.answered));
        let answered = answered.saturating_sub(waiting);
        Self { device: writer.device, digest: plan.digest, answered, ..approval }
            .save(writer, id)?;
        writer.commit(id, &job::Ready { digest: plan.digest })?;
        Ok(job::restamp(writer.projections()?)?)
    }

    pub(crate) fn halted_at(self, since: Time) -> Self {
        Self { halted: Some(since), ..self }
    }

    /// Whether the job is still to run here.
    pub fn has_more_to_do(&self, view: &View, plan: &Plan) -> Result<bool> {
        let mut all = Page::lately(view, plan.id)?;
        all.retain(|_, _| plan.job.definition.placement == Placement::Any);
        Ok(match plan.job.definition.trigger {
            Trigger::Cron(..) => true,
            Trigger::Once(time) => {
                self.timetable.next(&Schedule::Once(time), time.plus(-1)).is_some()
                    && all.values().all(|it| it.slot != Some(time))
            }
            Trigger::Persistent => {
                self.halted != Some(plan.job.since)
                    && !all.values().any(|it| it.has_completed(&plan.job))
            }
        })
    }

    /// Fails if the job could not start now.
    pub fn check(&self, view: &View, plan: &Plan) -> Result<()> {
        plan.check_here(view, &self.surroundings)
    }
}

impl Plan {
    /// The plan of `job`, which is `id`.
    pub fn new(view: &View, (id, job): (EntityId, Job)) -> Result<Self> {
        let script = job
            .definition
            .program
            .script
            .as_ref()
            .map(|name| Script::named(view, name))
            .transpose()?
            .flatten();
        let terms = (id, &job.name, &job.definition, script.as_ref().map(|script| &script.text));
        Ok(Self { digest: Domain::new("job").hash(&[&cbor::encode(&terms)]), id, job, script })
    }

    /// The plan of the job `id`, which this transaction has seen to be there.
    pub fn held(view: &View, id: EntityId) -> Result<Self> {
        let gone = meshnode_store::Error::ReadOnly(id, Condition::Erased);
        Self::new(view, (id, view.state(id)?.ok_or(gone)?))
    }

    /// The plans of the jobs that are not removed, in order of name.
    pub fn all(view: &View) -> Result<Vec<Self>> {
        Job::all(view)?.into_iter().map(|job| Self::new(view, job)).collect()
    }

    /// The members that it is placed on, each with whether it has approved the job as it is.
    pub fn devices(&self, view: &View) -> Result<Vec<(DeviceId, bool)>> {
        let here = Approval::of(view, self)?.is_some();
        let members = view.membership.members().map(|member| member.id);
        let placed = members.filter(|&member| self.job.definition.placement.includes(member));
        let is_ready = |device| match device == view.device {
            true => here,
            false => self.job.ready.get(&device) == Some(&self.digest),
        };
        Ok(placed.map(|device| (device, is_ready(device))).collect())
    }

    /// Where it starts, and the program and arguments that come before its script or own words.
    pub(crate) fn locate(
        &self,
        surroundings: &Surroundings,
    ) -> Result<(PathBuf, PathBuf, Vec<String>)> {
        let definition = &self.job.definition;
        let variable = |name: &str| {
            definition.environment.get(name).or(surroundings.0.get(name)).map_or("/", |value| value)
        };
        let directory = Path::new(variable("HOME")).join(&definition.directory);
        if !directory.is_dir() {
            return Err(Error::NoDirectory(directory.display().to_string()));
        }
        let mut words = match (&definition.program.script, &self.script) {
            (Some(name), None) => return Err(Error::NoScript(name.clone())),
            (_, Some(script)) => script.interpreter(),
            (None, None) => definition.program.words[..1].to_vec(),
        };
        let name = words.remove(0);
        let program = find_program(&name, variable("PATH"), &directory);
        Ok((directory, program.ok_or(Error::NoProgram(name))?, words))
    }

    /// Fails unless this device has all that it needs.
    pub fn check_here(&self, view: &View, surroundings: &Surroundings) -> Result<()> {
        Schedule::of(&self.job.definition.trigger)?;
        for name in &self.job.definition.secrets {
            secrets::get(view, name)?.ok_or_else(|| Error::NoSecret(name.clone()))?;
        }
        self.locate(surroundings).map(drop)
    }
}

/// The file that a process in `directory` would run for `name`, with `path` as its `PATH`.
pub fn find_program(name: &str, path: &str, directory: &Path) -> Option<PathBuf> {
    let folders = if name.contains('/') { "." } else { path };
    let mut files = folders.split(':').map(|folder| directory.join(folder).join(name));
    files.find(|file| file.is_file() && access(file, Access::EXEC_OK).is_ok())
}
