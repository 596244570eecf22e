//! A job's definition, as people and agents write it.

use std::path::{Path, PathBuf};

use meshnode_error::Result;
use meshnode_jobs::{Actor, Definition, Edit, Missed, Placement, Program, Trigger};
use meshnode_platform::process::own_program;
use meshnode_proto::Time;
use meshnode_session::{moment::span_millis, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::{JobInputError, credentials::refuse_credential};
use crate::entry::{InputError, at_most_one, parsed};

/// This program's name, by which a device finds it on its `PATH`.
const PROGRAM: &str = "meshnode";

/// What a job runs, when and where.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Terms {
    /// Run by this schedule, such as "30 2 * * mon-fri" or @daily
    #[arg(long, value_name = "EXPR", conflicts_with_all = ["once", "persistent"])]
    pub cron: Option<String>,
    /// Run once, at a time such as 09:00, "2027-03-01 09:00" or "in 2 hours"
    #[arg(long = "at", id = "once", value_name = "TIME", conflicts_with = "persistent")]
    #[serde(rename = "once")]
    #[schemars(extend("x-alias" = "at"))]
    pub at: Option<String>,
    /// Keep it running, until it exits with 0
    #[arg(long)]
    #[serde(default)]
    pub persistent: bool,
    /// The time zone, such as Europe/Berlin [default: this device's]
    #[arg(long, value_name = "ZONE", conflicts_with = "persistent")]
    pub tz: Option<String>,
    /// A device's name, or `every`, or `any` [default: this device]
    #[arg(long, value_name = "DEVICE")]
    pub on: Option<String>,
    /// Run this stored script, with the command as its arguments
    #[arg(long, value_name = "NAME")]
    pub script: Option<String>,
    /// Have the agent work on this, in the repository that is its folder, as `agent run` does
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["script", "command", "persistent"])]
    pub task: Option<String>,
    /// Where it starts [default: here for a job of this device, and else the user's home]
    #[arg(long, value_name = "DIR")]
    pub dir: Option<String>,
    /// A variable that it gets; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    #[serde(default, deserialize_with = "read_variables")]
    #[schemars(with = "Vec<String>")]
    pub env: Vec<(String, String)>,
    /// A secret of its device that it gets, as a variable; may be repeated
    #[arg(long = "secret", value_name = "NAME")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "secret"))]
    pub secrets: Vec<String>,
    /// Stop a run after this long, such as 10m, or `none` [default: 1h, and none if persistent]
    #[arg(long, value_name = "SPAN", value_parser = parse_timeout)]
    #[serde(default, deserialize_with = "read_timeout")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<i64>,
    /// For times that pass while the device is off: skip or catchup_once [default: skip, and
    /// catchup_once if it runs once]
    #[arg(long, value_name = "POLICY")]
    #[serde(default, deserialize_with = "read_missed")]
    #[schemars(with = "Option<String>")]
    pub missed: Option<Missed>,
    /// Let a run start while another is under way
    #[arg(long)]
    #[serde(default)]
    pub overlap: bool,
    /// Keep what looks like a credential in it, for every device to have
    #[arg(long)]
    #[serde(default)]
    pub unmasked: bool,
    /// The program and its arguments. No shell reads them
    #[serde(default, deserialize_with = "read_command")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub command: Vec<String>,
}

fn parse_variable(typed: &str) -> Result<(String, String), &'static str> {
    let (name, value) = typed.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// Reads a time-out as milliseconds. With 0 there is no limit.
fn parse_timeout(typed: &str) -> Result<i64, &'static str> {
    match typed.trim().to_lowercase().as_str() {
        "none" | "0" => Ok(0),
        _ => span_millis(typed),
    }
}

fn read_variables<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(String, String)>, D::Error> {
    let typed = Vec::<String>::deserialize(from)?;
    typed.iter().map(|variable| parse_variable(variable).map_err(de::Error::custom)).collect()
}

fn read_timeout<'de, D: Deserializer<'de>>(from: D) -> Result<Option<i64>, D::Error> {
    parsed(from, parse_timeout).map(Some)
}

fn read_missed<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Missed>, D::Error> {
    parsed(from, str::parse).map(Some)
}

/// An empty word among others is an argument. One alone is a model's way of giving no command.
fn read_command<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let words = Vec::<String>::deserialize(from)?;
    Ok(if words == [""] { Vec::new() } else { words })
}

/// The command that has the agent work on `task`, where this program is called `program`.
fn task_command(program: &str, task: &str) -> Vec<String> {
    [program, "--yes", "agent", "run", "--", task].map(str::to_owned).into()
}

/// The command that has this device's agent work on `task`.
pub(super) fn task_command_here(task: &str) -> Vec<String> {
    let program = own_program().unwrap_or(PROGRAM.into());
    task_command(&program.to_string_lossy(), task)
}

/// Who gives some terms, from where and when.
pub(super) struct Origin<'a> {
    pub actor: &'a Actor,
    pub directory: Option<&'a Path>,
    pub now: Time,
}

impl Terms {
    /// Fails if two of the terms exclude each other.
    pub(super) fn check(&self) -> Result<(), InputError> {
        let persistent = ("persistent", self.persistent);
        at_most_one(&[("cron", self.cron.is_some()), ("once", self.at.is_some()), persistent])?;
        at_most_one(&[("tz", self.tz.is_some()), persistent])?;

        let task = ("task", self.task.is_some());
        at_most_one(&[task, ("script", self.script.is_some())])?;
        at_most_one(&[task, ("command", !self.command.is_empty())])?;
        at_most_one(&[task, persistent])
    }

    /// The definition of a new job with these terms.
    pub(super) fn into_definition(self, view: &View, origin: &Origin) -> Result<Definition> {
        // A new job's terms always give a trigger, which replaces this one.
        let trigger = Trigger::Persistent;
        let program = Program { script: None, words: Vec::new() };
        let blank = Definition::new(trigger, program, Placement::Device(view.device));
        Ok(self.into_edit(view, None, origin)?.applied_to(blank))
    }

    /// What these terms change of `old`, or with none, of a job that has only defaults.
    pub(super) fn into_edit(
        self,
        view: &View,
        old: Option<&Definition>,
        origin: &Origin,
    ) -> Result<Edit> {
        let trigger = self.trigger(old.map(|old| &old.trigger), origin.now)?;
        let placement = self.placement(view)?;
        let final_placement = placement.or(old.map(|old| old.placement));
        let is_here = final_placement.is_none_or(|on| on == Placement::Device(view.device));

        // The caller's folder means nothing on another device, where a path starts from the home.
        let base = origin.directory.filter(|_| is_here).unwrap_or(Path::new(""));
        let directory = match &self.dir {
            Some(typed) => Some(directory_from(base, Path::new(typed))),
            None if old.is_none() => Some(spelt(base)),
            None => None,
        };

        let script = self.script.map(|name| name.trim().to_lowercase());
        let words = match self.task {
            Some(task) if is_here => task_command_here(&task),
            Some(task) => task_command(PROGRAM, &task),
            None => self.command,
        };
        let has_program = script.is_some() || !words.is_empty();

        // A job that changes its type takes that type's defaults.
        let old_type = old.map(|old| old.trigger.job_type());
        let retyped = trigger.as_ref().filter(|new| Some(new.job_type()) != old_type);
        let (default_timeout, default_missed) = retyped.map(Trigger::defaults).unzip();

        let edit = Edit {
            trigger,
            program: has_program.then_some(Program { script, words }),
            placement,
            missed: self.missed.or(default_missed),
            overlap: self.overlap.then_some(true),
            timeout: self.timeout.or(default_timeout),
            directory,
            environment: self.env.into_iter().map(|(name, value)| (name, Some(value))).collect(),
            secrets: self.secrets.into_iter().map(|name| (name.trim().to_owned(), true)).collect(),
        };
        if !self.unmasked {
            refuse_credentials(view, origin.actor, &edit)?;
        }
        Ok(edit)
    }

    fn placement(&self, view: &View) -> Result<Option<Placement>> {
        let Some(name) = &self.on else { return Ok(None) };
        let placement = match name.trim().to_lowercase().as_str() {
            "every" | "all" => Placement::Every,
            "any" => Placement::Any,
            _ => {
                let device = Names::of(view)?.find(view, name)?;
                if !view.membership.is_member(device) {
                    return Err(JobInputError::RemovedDevice(name.clone()).into());
                }
                Placement::Device(device)
            }
        };
        Ok(Some(placement))
    }
}

/// The directory that was `typed` in the folder `base`. A relative result is from the user's home.
fn directory_from(base: &Path, typed: &Path) -> String {
    match typed.strip_prefix("~") {
        Ok(from_home) => spelt(from_home),
        Err(_) => spelt(&base.join(typed)),
    }
}

/// `path` as text, without doubled or trailing separators.
fn spelt(path: &Path) -> String {
    path.components().collect::<PathBuf>().display().to_string()
}

/// Fails if a variable or the command that `edit` sets holds a credential.
fn refuse_credentials(view: &View, actor: &Actor, edit: &Edit) -> Result<()> {
    for (name, value) in &edit.environment {
        if let Some(value) = value {
            refuse_credential(view, actor, "the job", &format!("{name}={value}"))?;
        }
    }
    if let Some(program) = &edit.program {
        refuse_credential(view, actor, "the job", &program.words.join(" "))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn terms(given: Json) -> Terms {
        serde_json::from_value(given).unwrap()
    }

    #[test]
    fn a_command_keeps_its_empty_words_unless_it_has_no_other() {
        assert_eq!(terms(json!({ "command": ["--yes", ""] })).command, ["--yes", ""]);
        assert!(terms(json!({ "command": [""] })).command.is_empty());
    }

    #[test]
    fn values_are_read_as_their_flags_are() {
        let read = terms(json!({ "env": ["A=b=c"], "timeout": "2m", "missed": "Catchup-Once" }));
        assert_eq!(read.env, [("A".to_owned(), "b=c".to_owned())]);
        assert_eq!(read.timeout, Some(120_000));
        assert_eq!(read.missed, Some(Missed::CatchupOnce));
    }

    #[test]
    fn terms_that_exclude_each_other_are_refused() {
        assert!(terms(json!({ "cron": "@daily", "once": "now" })).check().is_err());
        assert!(terms(json!({ "task": "tidy", "command": ["ls"] })).check().is_err());
        assert!(terms(json!({ "script": "a.sh", "command": ["-v"] })).check().is_ok());
    }
}
