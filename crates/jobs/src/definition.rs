//! What a job runs, when and where. An approval covers all of it.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{DeviceId, Time, cbor};
use meshnode_store::Dice;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const MAX_BYTES: usize = 32 << 10;

/// Fails unless `name`, which is `what`, is safe as a file's name and in a command.
pub(crate) fn check_name(what: &'static str, name: &str) -> Result<()> {
    let is_safe = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b"._-".contains(&b);
    match (1..=64).contains(&name.len())
        && name.bytes().all(is_safe)
        && !name.starts_with(['.', '-'])
    {
        true => Ok(()),
        false => Error::invalid(
            what,
            "write 1 to 64 of a-z, 0-9, _, - and ., and start with none of the last two",
        ),
    }
}

/// Fails unless `name` can be that of a variable that a job is given.
pub(crate) fn check_variable(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        && !name.starts_with(|c: char| c.is_ascii_digit());
    match is_plain
        && (1..=128).contains(&name.len())
        && !["MESHNODE_JOB", "MESHNODE_RUN"].contains(&name)
    {
        true => Ok(()),
        false => Error::invalid(
            "the variable's name",
            format!("{name:?} should be like API_TOKEN, and not one that meshnode sets"),
        ),
    }
}

/// When a job runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    /// By a cron expression, in a zone.
    Cron(String, String),
    /// At one time.
    Once(Time),
    /// Always, until it exits with 0.
    Persistent,
}

impl Trigger {
    /// The name of a job of this type.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Cron(..) => "scheduled",
            Self::Once(_) => "once",
            Self::Persistent => "persistent",
        }
    }

    /// The time-out, in milliseconds, and the policy that suit it.
    pub fn defaults(&self) -> (i64, Missed) {
        const HOUR: i64 = 60 * 60 * 1000;
        match self {
            Self::Cron(..) => (HOUR, Missed::Skip),
            Self::Once(_) => (HOUR, Missed::CatchupOnce),
            Self::Persistent => (0, Missed::Skip),
        }
    }
}

/// What it runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// The name of a [`Script`](crate::Script).
    pub script: Option<String>,
    /// The script's arguments, or else a program and its own. No shell reads them.
    pub words: Vec<String>,
}

/// Where it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    /// On this one.
    Device(DeviceId),
    /// On each that has approved it.
    Every,
    /// On one of those.
    Any,
}

impl Placement {
    /// Whether it may run on `device`.
    pub fn includes(self, device: DeviceId) -> bool {
        !matches!(self, Self::Device(only) if only != device)
    }
}

/// What becomes of the times that pass while a device is off or asleep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    /// One skip is recorded for all of them.
    Skip,
    /// It runs once for all of them.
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
    /// See [`Trigger`].
    pub trigger: Trigger,
    /// See [`Program`].
    pub program: Program,
    /// See [`Placement`].
    pub placement: Placement,
    /// See [`Missed`].
    pub missed: Missed,
    /// Whether a run may start while another is under way.
    pub overlap: bool,
    /// In milliseconds. With 0 there is none.
    pub timeout: i64,
    /// Where it starts: an absolute path, or one from the user's home directory.
    pub directory: String,
    /// The variables that it is given.
    pub environment: BTreeMap<String, String>,
    /// The secrets that it is given, as variables of their names.
    pub secrets: BTreeSet<String>,
}

impl Definition {
    /// One with the defaults that suit `trigger`.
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

    /// Checks all that is the same on every device.
    pub fn check(&self) -> Result<()> {
        self.environment.keys().chain(&self.secrets).try_for_each(|name| check_variable(name))?;
        self.program.script.iter().try_for_each(|name| check_name("the script's name", name))?;
        let mut texts =
            self.program.words.iter().chain(self.environment.values()).chain([&self.directory]);
        let fault = if self.program.script.is_none()
            && self.program.words.first().is_none_or(String::is_empty)
        {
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

/// A change of a definition. What is `None`, or not named, stays.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are a definition's")]
pub struct Edit {
    pub trigger: Option<Trigger>,
    pub program: Option<Program>,
    pub placement: Option<Placement>,
    pub missed: Option<Missed>,
    pub overlap: Option<bool>,
    pub timeout: Option<i64>,
    pub directory: Option<String>,
    /// Each is set, or with `None` dropped.
    pub environment: BTreeMap<String, Option<String>>,
    /// Each is given, or not.
    pub secrets: BTreeMap<String, bool>,
}

impl Edit {
    /// What it makes of `old`.
    pub fn applied_to(self, mut old: Definition) -> Definition {
        old.environment.retain(|name, _| !self.environment.contains_key(name));
        old.environment
            .extend(self.environment.into_iter().filter_map(|(name, value)| Some((name, value?))));
        old.secrets.retain(|name| !self.secrets.contains_key(name));
        old.secrets.extend(
            self.secrets.into_iter().filter_map(|(name, is_given)| is_given.then_some(name)),
        );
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
