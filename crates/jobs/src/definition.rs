//! What a job runs, when and where. An approval covers all of it.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::{Noun, UnknownName};
use meshnode_proto::{DeviceId, Dice, Time, cbor, millis::HOUR};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    launch::{JOB_VARIABLE, RUN_VARIABLE},
};

/// The size of the largest definition, in CBOR.
const MAX_BYTES: usize = 32 << 10;
const MAX_NAME_BYTES: usize = 64;
const MAX_VARIABLE_NAME_BYTES: usize = 128;

/// Fails unless `name` is safe as a file's name and in a command. The error calls it `what`.
pub(crate) fn check_name(what: &'static str, name: &str) -> Result<()> {
    let is_safe =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte);
    let is_valid = (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(is_safe)
        && !name.starts_with(['.', '-']);
    if !is_valid {
        return Error::invalid(
            what,
            "write 1 to 64 of a-z, 0-9, _, - and ., and start with none of the last two",
        );
    }
    Ok(())
}

/// Fails unless a job may be given a variable called `name`.
pub(crate) fn check_variable(name: &str) -> Result<()> {
    let is_well_formed = (1..=MAX_VARIABLE_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !name.starts_with(|first: char| first.is_ascii_digit());
    let is_reserved = [JOB_VARIABLE, RUN_VARIABLE].contains(&name);
    if !is_well_formed || is_reserved {
        return Error::invalid(
            "the variable's name",
            format!("{name:?} should be like API_TOKEN, and not one that meshnode sets"),
        );
    }
    Ok(())
}

/// When a job runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    /// By a cron expression (the first string), in a named time zone (the second).
    Cron(String, String),
    /// At one time.
    Once(Time),
    /// Always, until it exits with 0.
    Persistent,
}

/// A job's type, which is the kind of its trigger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobType {
    /// It runs by a cron expression.
    Scheduled,
    /// It runs at one time.
    Once,
    /// It is kept running.
    Persistent,
}

impl Trigger {
    /// The type of a job with this trigger.
    pub fn job_type(&self) -> JobType {
        match self {
            Self::Cron(..) => JobType::Scheduled,
            Self::Once(_) => JobType::Once,
            Self::Persistent => JobType::Persistent,
        }
    }

    /// The default time-out, in milliseconds, and policy for missed slots.
    pub fn defaults(&self) -> (i64, Missed) {
        match self {
            Self::Cron(..) => (HOUR, Missed::Skip),
            Self::Once(_) => (HOUR, Missed::CatchupOnce),
            Self::Persistent => (0, Missed::Skip),
        }
    }
}

/// What a job runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// The name of a [`Script`](crate::Script).
    pub script: Option<String>,
    /// The script's arguments or, if there is no script, a program and its arguments. No shell
    /// reads them.
    pub words: Vec<String>,
}

/// Where a job runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    /// On this device only.
    Device(DeviceId),
    /// On every device that has approved the job.
    Every,
    /// On any one of the devices that have approved the job.
    Any,
}

impl Placement {
    /// Whether the job may run on `device`.
    pub fn includes(self, device: DeviceId) -> bool {
        match self {
            Self::Device(only) => only == device,
            Self::Every | Self::Any => true,
        }
    }
}

/// What becomes of the times that pass while a device is off or asleep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    /// One skip is recorded for all of them.
    Skip,
    /// The job runs once for all of them.
    CatchupOnce,
}

impl std::str::FromStr for Missed {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match &*name.trim().to_lowercase().replace('-', "_") {
            "skip" => Ok(Self::Skip),
            "catchup_once" => Ok(Self::CatchupOnce),
            _ => Err("write skip or catchup_once"),
        }
    }
}

/// A job's definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// When the job runs.
    pub trigger: Trigger,
    /// What the job runs.
    pub program: Program,
    /// Where the job runs.
    pub placement: Placement,
    /// What becomes of the slots that a device misses.
    pub missed: Missed,
    /// Whether a run may start while another is under way.
    pub overlap: bool,
    /// How long a run may take, in milliseconds. With 0 there is no limit.
    pub timeout: i64,
    /// The working directory: an absolute path, or one relative to the user's home directory.
    pub directory: String,
    /// The environment variables that the job is given.
    pub environment: BTreeMap<String, String>,
    /// The names of the secrets that the job is given, each as a variable of that name.
    pub secrets: BTreeSet<String>,
}

impl Definition {
    /// A definition with the defaults that suit `trigger`.
    pub fn new(trigger: Trigger, program: Program, placement: Placement) -> Self {
        let (timeout, missed) = trigger.defaults();
        Self {
            trigger,
            program,
            placement,
            missed,
            overlap: false,
            timeout,
            directory: String::new(),
            environment: BTreeMap::new(),
            secrets: BTreeSet::new(),
        }
    }

    /// Checks everything that does not depend on the device.
    pub fn check(&self) -> Result<()> {
        for name in self.environment.keys().chain(&self.secrets) {
            check_variable(name)?;
        }
        if let Some(name) = &self.program.script {
            check_name("the script's name", name)?;
        }
        let has_command = self.program.words.first().is_some_and(|word| !word.is_empty());
        let mut texts =
            self.program.words.iter().chain(self.environment.values()).chain([&self.directory]);
        let fault = if self.program.script.is_none() && !has_command {
            "it has no command or script"
        } else if texts.any(|text| text.contains('\0')) || self.timeout < 0 {
            "it holds a NUL, or a time-out below 0"
        } else if self.secrets.iter().any(|name| self.environment.contains_key(name)) {
            "a secret and a variable have the same name"
        } else if cbor::encode(self).len() > MAX_BYTES {
            "it takes more than 32 KiB"
        } else {
            return Ok(());
        };
        Error::invalid("the job", fault)
    }

    pub(crate) fn example(dice: &mut Dice) -> Self {
        let words = vec![dice.word(); dice.roll(4) as usize];
        Self::new(
            Trigger::Once(Time(dice.roll(9).into())),
            Program { script: None, words },
            Placement::Any,
        )
    }
}

/// A change to a [`Definition`]. Whatever is `None`, or is not named, stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are those of `Definition`")]
pub struct Edit {
    pub trigger: Option<Trigger>,
    pub program: Option<Program>,
    pub placement: Option<Placement>,
    pub missed: Option<Missed>,
    pub overlap: Option<bool>,
    pub timeout: Option<i64>,
    pub directory: Option<String>,
    /// The variables to set, or with `None` to remove.
    pub environment: BTreeMap<String, Option<String>>,
    /// The secrets to give to the job (`true`) or to take from it (`false`).
    pub secrets: BTreeMap<String, bool>,
}

impl Edit {
    /// Takes the variable or secret called `name` from the job that `old` defines, unless this edit
    /// also sets it.
    pub fn unset(&mut self, old: &Definition, name: String) -> Result<(), UnknownName> {
        if !old.environment.contains_key(&name) && !old.secrets.contains(&name) {
            let known = old.environment.keys().chain(&old.secrets).cloned().collect();
            let what = Noun::new("variable or secret of the job");
            return Err(UnknownName { what, name, known });
        }
        self.environment.entry(name.clone()).or_insert(None);
        self.secrets.entry(name).or_insert(false);
        Ok(())
    }

    /// The definition that this edit makes of `old`.
    pub fn applied_to(self, mut old: Definition) -> Definition {
        for (name, value) in self.environment {
            match value {
                Some(value) => old.environment.insert(name, value),
                None => old.environment.remove(&name),
            };
        }
        for (name, is_given) in self.secrets {
            if is_given {
                old.secrets.insert(name);
            } else {
                old.secrets.remove(&name);
            }
        }
        Definition {
            trigger: self.trigger.unwrap_or(old.trigger),
            program: self.program.unwrap_or(old.program),
            placement: self.placement.unwrap_or(old.placement),
            missed: self.missed.unwrap_or(old.missed),
            overlap: self.overlap.unwrap_or(old.overlap),
            timeout: self.timeout.unwrap_or(old.timeout),
            directory: self.directory.unwrap_or(old.directory),
            ..old
        }
    }
}
