//! A job together with its script, and what it takes to run them on this device.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use meshnode_platform::process::{DEFAULT_PATH, find_program, without_relative_folders};
use meshnode_proto::{DeviceId, Digest, Domain, EntityId, cbor, fold::Condition};
use meshnode_store::View;
use serde::{Deserialize, Serialize};

use crate::{Approval, Error, Job, Result, Schedule, Script, secrets};

/// The only variables of the approver's that a job gets.
const PASSED_ON: [&str; 5] = ["HOME", "LANG", "LOGNAME", "PATH", "USER"];

/// A job, with its script. This is what an [`Approval`] covers.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The job's id.
    pub id: EntityId,
    /// The job's state.
    pub job: Job,
    /// The job's script, if it names one and that exists.
    pub script: Option<Script>,
    /// The hash of the job's id, name, definition and script.
    pub digest: Digest,
}

/// The few variables that a job starts from. They are those of whoever approved the job, so that it
/// finds the programs that they did, and inherits nothing from the daemon.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Surroundings(pub(crate) BTreeMap<String, String>);

impl Surroundings {
    /// Takes the variables from this process.
    pub fn here() -> Self {
        let mut variables = BTreeMap::new();
        for name in PASSED_ON {
            if let Ok(value) = env::var(name) {
                variables.insert(name.to_owned(), value);
            }
        }
        // A relative folder would mean another place once the job runs in its own directory.
        let path = variables.get("PATH").map_or(DEFAULT_PATH, String::as_str);
        let absolute_path = without_relative_folders(path);
        variables.insert("PATH".to_owned(), absolute_path);
        Self(variables)
    }
}

/// How a job's process is started on this device.
pub(crate) struct Invocation {
    pub directory: PathBuf,
    pub program: PathBuf,
    /// The arguments from a script's `#!` line, which come before the script's path.
    pub leading_arguments: Vec<String>,
}

impl Plan {
    /// The plan of `job`, whose id is `id`.
    pub fn new(view: &View, (id, job): (EntityId, Job)) -> Result<Self> {
        let script = match &job.definition.program.script {
            Some(name) => Script::named(view, name)?,
            None => None,
        };
        let script_text = script.as_ref().map(|script| &script.text);
        let terms = cbor::encode(&(id, &job.name, &job.definition, script_text));
        let digest = Domain::new("job").hash(&[&terms]);
        Ok(Self { id, job, script, digest })
    }

    /// The plan of the job `id`, which this transaction has already seen to exist.
    pub fn held(view: &View, id: EntityId) -> Result<Self> {
        let erased = meshnode_store::Error::ReadOnly(id, Condition::Erased);
        let job = view.state(id)?.ok_or(erased)?;
        Self::new(view, (id, job))
    }

    /// The plans of the jobs that are not removed, in order of name.
    pub fn all(view: &View) -> Result<Vec<Self>> {
        Job::all(view)?.into_iter().map(|job| Self::new(view, job)).collect()
    }

    /// The members that the job is placed on, each with whether it has approved the job as it is.
    pub fn devices(&self, view: &View) -> Result<Vec<(DeviceId, bool)>> {
        let is_approved_here = Approval::of(view, self)?.is_some();
        let has_approved = |device| {
            if device == view.device {
                is_approved_here
            } else {
                self.job.ready.get(&device) == Some(&self.digest)
            }
        };
        let members = view.membership.members().map(|member| member.id);
        let placed = members.filter(|&member| self.job.definition.placement.includes(member));
        Ok(placed.map(|device| (device, has_approved(device))).collect())
    }

    /// Finds the job's directory and program on this device.
    pub(crate) fn invocation(&self, surroundings: &Surroundings) -> Result<Invocation> {
        let definition = &self.job.definition;
        let variable = |name: &str| {
            let value = definition.environment.get(name).or(surroundings.0.get(name));
            value.map_or("/", String::as_str)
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
        let program =
            find_program(&name, variable("PATH"), &directory).ok_or(Error::NoProgram(name))?;
        Ok(Invocation { directory, program, leading_arguments: words })
    }

    /// Fails unless this device has the job's time zone, secrets, directory, script and program.
    pub fn check_here(&self, view: &View, surroundings: &Surroundings) -> Result<()> {
        Schedule::of(&self.job.definition.trigger)?;
        for name in &self.job.definition.secrets {
            if secrets::get(view, name)?.is_none() {
                return Err(Error::NoSecret(name.clone()));
            }
        }
        self.invocation(surroundings)?;
        Ok(())
    }
}
