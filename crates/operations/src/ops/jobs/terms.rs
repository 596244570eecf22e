//! A job's definition, as people and agents write it.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use meshnode_error::Result;
use meshnode_jobs::{Definition, Edit, Missed, Placement, Program, Schedule, Trigger};
use meshnode_memory::timestamp;
use meshnode_proto::Time;
use meshnode_session::{
    moment::{ahead, span_millis},
    names::Names,
};
use meshnode_store::View;

use super::refuse_credential;
use crate::Legacy;

/// What a job runs, when and where.
#[derive(Debug, Default, clap::Args)]
pub struct Terms {
    /// Run by this schedule, such as "30 2 * * mon-fri" or @daily
    #[arg(long, value_name = "EXPR", conflicts_with_all = ["once", "persistent"])]
    pub cron: Option<String>,
    /// Run once, at a time such as 09:00, "2027-03-01 09:00" or "in 2 hours"
    #[arg(long = "at", id = "once", value_name = "TIME", conflicts_with = "persistent")]
    pub at: Option<String>,
    /// Keep it running, until it exits with 0
    #[arg(long)]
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
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    pub env: Vec<(String, String)>,
    /// A secret of its device that it gets, as a variable; may be repeated
    #[arg(long = "secret", value_name = "NAME")]
    pub secrets: Vec<String>,
    /// Stop a run after this long, such as 10m, or `none` [default: 1h, and none if persistent]
    #[arg(long, value_name = "SPAN", value_parser = timeout)]
    pub timeout: Option<i64>,
    /// For times that pass while the device is off: skip or catchup_once [default: skip, and
    /// catchup_once if it runs once]
    #[arg(long, value_name = "POLICY")]
    pub missed: Option<Missed>,
    /// Let a run start while another is under way
    #[arg(long)]
    pub overlap: bool,
    /// Keep what looks like a credential in it, for every device to have
    #[arg(long)]
    pub unmasked: bool,
    /// The program and its arguments. No shell reads them
    pub command: Vec<String>,
}

fn setting(typed: &str) -> Result<(String, String), &'static str> {
    let (name, value) = typed.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn timeout(typed: &str) -> Result<i64, &'static str> {
    let is_none = ["none", "0"].contains(&&*typed.trim().to_lowercase());
    if is_none { Ok(0) } else { span_millis(typed) }
}

/// The name of this device's time zone.
pub(super) fn own_zone() -> Result<String> {
    let zone = TimeZone::system();
    let name = if zone.is_unknown() { Some("UTC") } else { zone.iana_name() };
    let nameless = "this device's time zone has no name; set TZ to one such as Europe/Berlin";
    Ok(name.map(str::to_owned).ok_or_else(|| Legacy::Cannot(nameless.into()))?)
}

/// The command that has the agent work on `task`. Another device finds the program by its `PATH`.
pub(super) fn working_on(task: &str, is_here: bool) -> Vec<String> {
    let program =
        meshnode_store::own_program().ok().filter(|_| is_here).unwrap_or("meshnode".into());
    [&*program.to_string_lossy(), "--yes", "agent", "run", "--", task].map(str::to_owned).into()
}

fn next_time_of_day(typed: &str, zone: &TimeZone, now: Time) -> Option<Time> {
    let time = jiff::civil::Time::strptime("%H:%M", typed).ok()?;
    let cron = Trigger::Cron(
        format!("{} {} * * *", time.minute(), time.hour()),
        zone.iana_name()?.to_owned(),
    );
    Schedule::of(&cron).ok()?.next(now)
}

fn once(typed: &str, zone: &TimeZone, now: Time) -> Result<Time> {
    let time = ahead(typed, zone, now)
        .or_else(|| timestamp::parse(typed, zone).ok())
        .or_else(|| next_time_of_day(typed.trim(), zone, now));
    match time {
        Some(time) if time >= now => Ok(time),
        Some(_) => Err(Legacy::BadInput(format!("the time {typed:?} has passed")).into()),
        None => Err(Legacy::BadInput(format!(
            "{typed:?} is not a time; write one like \"2027-03-01 09:00\" or \"in 2 hours\""
        ))
        .into()),
    }
}

/// Who calls, from where and when.
pub(super) struct Whereabouts {
    pub directory: Option<PathBuf>,
    pub now: Time,
    pub is_owner: bool,
}

impl Terms {
    fn trigger(&self, old: Option<&Trigger>, now: Time) -> Result<Option<Trigger>> {
        let (old_cron, old_zone) = match old {
            Some(Trigger::Cron(cron, zone)) => (Some(cron), Some(zone)),
            _ => (None, None),
        };
        let cron = self.cron.as_ref().or(old_cron.filter(|_| self.tz.is_some()));
        Ok(Some(match (&self.at, cron) {
            _ if self.persistent => Trigger::Persistent,
            (Some(at), _) => {
                let zone = self.tz.as_deref().map_or(Ok(TimeZone::system()), Schedule::zone)?;
                Trigger::Once(once(at, &zone, now)?)
            }
            (None, Some(cron)) => {
                let zone = self.tz.as_ref().or(old_zone).cloned().map_or_else(own_zone, Ok)?;
                Schedule::cron(cron, &zone, now)?
            }
            (None, None) if old.is_some() && self.tz.is_none() => return Ok(None),
            _ => {
                return Err(Legacy::BadInput(
                    "say when it runs, with --cron, --at or --persistent".into(),
                )
                .into());
            }
        }))
    }

    fn placement(&self, view: &View) -> Result<Option<Placement>> {
        let Some(wish) = &self.on else { return Ok(None) };
        Ok(Some(match &*wish.trim().to_lowercase() {
            "every" | "all" => Placement::Every,
            "any" => Placement::Any,
            _ => match Names::of(view)?.find(view, wish)? {
                device if view.membership.is_member(device) => Placement::Device(device),
                _ => return Err(Legacy::Cannot(format!("the device {wish} was removed")).into()),
            },
        }))
    }

    /// What these terms change of `old`, or with none, of a job that has only defaults.
    pub(super) fn edit(
        self,
        view: &View,
        old: Option<&Definition>,
        caller: &Whereabouts,
    ) -> Result<Edit> {
        let own = Placement::Device(view.device);
        let (trigger, placement) =
            (self.trigger(old.map(|old| &old.trigger), caller.now)?, self.placement(view)?);
        let is_here = placement.or(old.map(|old| old.placement)).is_none_or(|it| it == own);
        let base = caller.directory.as_deref().filter(|_| is_here).unwrap_or(Path::new(""));
        let directory = match self.dir.as_deref().map(Path::new) {
            Some(typed) => {
                Some(typed.strip_prefix("~").map_or_else(|_| base.join(typed), Path::to_owned))
            }
            None => old.is_none().then(|| base.to_owned()),
        };
        let spelt = |path: PathBuf| PathBuf::from_iter(path.components()).display().to_string();
        let script = self.script.map(|name| name.trim().to_lowercase());
        let words = self.task.map_or(self.command, |task| working_on(&task, is_here));
        let is_new_program = script.is_some() || !words.is_empty();
        // A job that changes its type takes that type's defaults.
        let is_retyped = |new: &&Trigger| old.is_none_or(|old| old.trigger.name() != new.name());
        let (timeout, missed) = trigger.as_ref().filter(is_retyped).map(Trigger::defaults).unzip();
        let edit = Edit {
            trigger,
            program: is_new_program.then_some(Program { script, words }),
            placement,
            missed: self.missed.or(missed),
            overlap: self.overlap.then_some(true),
            timeout: self.timeout.or(timeout),
            directory: directory.map(spelt),
            environment: self.env.into_iter().map(|(name, value)| (name, Some(value))).collect(),
            secrets: self.secrets.into_iter().map(|name| (name.trim().to_owned(), true)).collect(),
        };
        let settings = edit
            .environment
            .iter()
            .filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?)));
        let mut texts = settings.chain(edit.program.iter().map(|program| program.words.join(" ")));
        texts.try_for_each(|text| match self.unmasked {
            true => Ok(()),
            false => refuse_credential(view, "the job", &text, caller.is_owner),
        })?;
        Ok(edit)
    }
}
