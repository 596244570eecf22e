//! Jobs and runs in words.

use std::io;

use jiff::{SignedDuration, tz::TimeZone};
use meshnode_jobs::{JobState, JobType, Missed, Outcome, RunState};
use meshnode_memory::timestamp;
use meshnode_operations::ops::{JobDevice, JobEntry, JobShown, RunEntry};
use meshnode_proto::{Time, millis::SECOND};

use crate::cli::{Ui, help::as_called, text};

/// `Mon 2027-03-01 02:30 CET`, in `zone` or else the local one.
pub fn time(time: Time, zone: Option<&str>) -> String {
    let zone = zone.and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system);
    timestamp::instant(time).to_zoned_datetime(zone).strftime("%a %Y-%m-%d %H:%M %Z").to_string()
}

/// A length of time. From ten seconds on, it is in whole seconds.
fn span(millis: i64) -> String {
    let rounded = if millis < 10 * SECOND { millis } else { millis / SECOND * SECOND };
    format!("{:#}", SignedDuration::from_millis(rounded))
}

fn place(job: &JobEntry) -> String {
    match job.on.as_str() {
        JobEntry::ON_EVERY => "every device".to_owned(),
        JobEntry::ON_ANY => "any one device".to_owned(),
        name => name.to_owned(),
    }
}

fn when(job: &JobEntry) -> String {
    match (&job.described, &job.tz, job.at) {
        (Some(words), Some(zone), _) => format!("{words} ({zone})"),
        (.., Some(at)) => format!("Once, at {}", time(at, None)),
        _ => job.cron.clone().unwrap_or_else(|| "All the time, until it exits with 0".to_owned()),
    }
}

fn next(job: &JobEntry, now: Time) -> Option<String> {
    job.next.map(|next| format!("{}, {}", time(next, job.tz.as_deref()), text::hence(next, now)))
}

/// When `job` will run, and what it needs first.
pub fn outlook(job: &JobEntry, now: Time) -> Vec<String> {
    let name = &job.name;
    let mut lines = match job.state {
        JobState::Removed => return Vec::new(),
        JobState::Paused => vec![format!("It is paused until `meshnode job resume {name}`.")],
        _ => coming_runs(job, now),
    };
    let mut waiting = Vec::new();
    for device in job.devices.iter().filter(|device| !device.approved) {
        waiting.push(if device.here { "this device" } else { &device.device });
    }
    if !waiting.is_empty() {
        let devices = waiting.join(", ");
        lines.push(format!("It waits for `meshnode job approve {name}` on {devices}."));
    }
    lines.iter().map(|line| as_called(line)).collect()
}

fn coming_runs(job: &JobEntry, now: Time) -> Vec<String> {
    let mut lines = vec![format!("{}, on {}.", when(job), place(job))];
    if let Some(next) = next(job, now) {
        lines.push(format!("It is next due {next}."));
    }
    if job.at.is_some_and(|at| at < now) {
        let has_yet_to_run = matches!(job.state, JobState::Scheduled | JobState::Waiting);
        lines.push(if has_yet_to_run && job.missed == Missed::CatchupOnce {
            "That time has come, so it runs as soon as it can.".to_owned()
        } else {
            format!("That time has passed; `meshnode job run {}` runs it again.", job.name)
        });
    }
    lines
}

/// How `run` ended, such as `failed with 3 after 2s`.
pub fn ending(run: &RunEntry) -> String {
    let RunState::Ended(outcome) = run.outcome else { return "running".to_owned() };
    let how = match (run.code, run.signal) {
        (Some(code @ 1..), _) => format!(" with {code}"),
        (_, Some(signal)) if outcome == Outcome::Failed => format!(" by signal {signal}"),
        _ => String::new(),
    };
    if outcome == Outcome::CrashLoop {
        return format!("failed{how} once too often");
    }
    let had_process = run.code.is_some() || run.signal.is_some();
    let took = match run.ended {
        Some(ended) if had_process => format!(" after {}", span((ended.0 - run.started.0).max(0))),
        _ => String::new(),
    };
    format!("{}{how}{took}", outcome.name().replace('_', " "))
}

/// Prints a table of `jobs`.
pub fn list(ui: &mut Ui, jobs: &[JobEntry]) -> io::Result<()> {
    let row = |job: &JobEntry| {
        let next = job.next.filter(|_| job.state != JobState::Paused).map(text::local);
        let last =
            job.last.as_ref().map(|run| format!("{} {}", text::local(run.started), ending(run)));
        [
            job.name.clone(),
            job.state.to_string(),
            job.on.clone(),
            text::or_dash(next),
            text::or_dash(last),
        ]
    };
    ui.table(["NAME", "STATE", "ON", "NEXT", "LAST RUN"], jobs.iter().map(row))
}

/// Prints all that an approval covers, with nothing cut, and then the runs.
pub fn show(ui: &mut Ui, shown: &JobShown, now: Time) -> io::Result<()> {
    ui.fields(&fields(&shown.job, now))?;
    if let Some(script) = &shown.script_text {
        ui.line("")?;
        for line in script.split_terminator('\n') {
            ui.line(format!("  | {}", text::inert(&line.replace('\t', "    "))))?;
        }
    }
    if !shown.runs.is_empty() {
        ui.line("")?;
    }
    let row = |run: &RunEntry| {
        let last_line = run.output.lines().rfind(|line| !line.trim().is_empty());
        let last_line = last_line.unwrap_or_default().to_owned();
        [text::local(run.started), run.device.clone(), ending(run), last_line]
    };
    ui.table(["STARTED", "DEVICE", "OUTCOME", "LAST LINE"], shown.runs.iter().map(row))
}

/// The labelled lines that describe `job`. Those that are empty are not printed.
fn fields(job: &JobEntry, now: Time) -> Vec<(&'static str, String)> {
    let maker = job.agent.as_ref().map(|name| format!("the agent {name}"));
    let schedule = match &job.cron {
        Some(cron) => format!("{}: {cron}", when(job)),
        None => when(job),
    };
    let devices: Vec<_> = job.devices.iter().map(approval).collect();
    let command_label = if job.script.is_some() { "Arguments" } else { "Command" };
    let words: Vec<_> = job.command.iter().map(|word| quoted(word)).collect();
    let directory =
        if job.dir.starts_with('/') { job.dir.clone() } else { format!("~/{}", job.dir) };
    let secrets: Vec<_> = job.secrets.iter().map(String::as_str).collect();
    let timeout = match job.timeout {
        Some(seconds) => span((seconds * SECOND as f64) as i64),
        None => "none".to_owned(),
    };

    let mut fields = vec![
        ("Job", format!("{} ({})", job.name, job.id.short())),
        ("State", job.state.to_string()),
        ("Made by", maker.unwrap_or_default()),
        ("When", schedule),
        ("Next", next(job, now).unwrap_or_default()),
        ("On", place(job)),
        ("Devices", devices.join(", ")),
        ("Script", job.script.clone().unwrap_or_default()),
        (command_label, words.join(" ")),
        ("Directory", directory),
    ];
    for (name, value) in &job.env {
        fields.push(("Variable", format!("{name}={}", quoted(value))));
    }
    fields.push(("Secrets", secrets.join(", ")));
    fields.push(("Time-out", timeout));
    fields.push(("Missed", missed_times(job)));
    fields
}

fn approval(device: &JobDevice) -> String {
    let state = if device.approved { "approved" } else { "not approved" };
    format!("{} ({state})", device.device)
}

/// `word` as a shell would take it.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}

/// What becomes of the times that `job` misses, and whether its runs may overlap.
fn missed_times(job: &JobEntry) -> String {
    if job.sort == JobType::Persistent {
        return String::new();
    }
    let missed = match job.missed {
        Missed::Skip => "skipped",
        Missed::CatchupOnce => "made up for once",
    };
    let overlap = if job.overlap { "; runs may overlap" } else { "" };
    format!("{missed}{overlap}")
}
