//! Jobs and runs in words.

use std::io;

use jiff::{SignedDuration, tz::TimeZone};
use meshnode_jobs::Missed;
use meshnode_memory::timestamp;
use meshnode_operations::ops::{JobEntry, JobShown, RunEntry};
use meshnode_proto::Time;

use crate::cli::{Ui, help::as_called, text};

/// `Mon 2027-03-01 02:30 CET`, in `zone` or else the local one.
pub fn time(time: Time, zone: Option<&str>) -> String {
    let zone = zone.and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system);
    timestamp::instant(time).to_zoned_datetime(zone).strftime("%a %Y-%m-%d %H:%M %Z").to_string()
}

fn span(millis: i64) -> String {
    format!(
        "{:#}",
        SignedDuration::from_millis(if millis < 10_000 { millis } else { millis / 1000 * 1000 })
    )
}

fn place(job: &JobEntry) -> String {
    match &*job.on {
        "every" => "every device".to_owned(),
        "any" => "any one device".to_owned(),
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
    let (name, mut lines) = (&job.name, Vec::new());
    match job.state {
        "removed" => return lines,
        "paused" => lines.push(format!("It is paused until `meshnode job resume {name}`.")),
        _ => {
            lines.push(format!("{}, on {}.", when(job), place(job)));
            lines.extend(next(job, now).map(|next| format!("It is next due {next}.")));
            if job.at.is_some_and(|at| at < now) {
                lines.push(match job.state {
                    "scheduled" | "waiting" if job.missed == Missed::CatchupOnce => {
                        "That time has come, so it runs as soon as it can.".to_owned()
                    }
                    _ => format!("That time has passed; `meshnode job run {name}` runs it again."),
                });
            }
        }
    }
    let waiting = job.devices.iter().filter(|it| !it.approved);
    let waiting =
        Vec::from_iter(waiting.map(|it| if it.here { "this device" } else { &it.device }));
    if !waiting.is_empty() {
        lines
            .push(format!("It waits for `meshnode job approve {name}` on {}.", waiting.join(", ")));
    }
    Vec::from_iter(lines.iter().map(|line| as_called(line)))
}

/// `failed with 3 after 2s`.
pub fn ending(run: &RunEntry) -> String {
    let how = match (run.code, run.signal) {
        (Some(code @ 1..), _) => format!(" with {code}"),
        (_, Some(signal)) if run.outcome == "failed" => format!(" by signal {signal}"),
        _ => String::new(),
    };
    let has_process = run.code.is_some() || run.signal.is_some();
    let took = run
        .ended
        .filter(|_| has_process)
        .map(|ended| format!(" after {}", span((ended.0 - run.started.0).max(0))));
    match run.outcome {
        "crash_loop" => format!("failed{how} once too often"),
        outcome => format!("{}{how}{}", outcome.replace('_', " "), took.unwrap_or_default()),
    }
}

pub fn list(ui: &mut Ui, jobs: &[JobEntry]) -> io::Result<()> {
    let row = |job: &JobEntry| {
        let last =
            job.last.as_ref().map(|run| format!("{} {}", text::local(run.started), ending(run)));
        let next = job.next.filter(|_| job.state != "paused").map(text::local);
        let [next, last] = [next, last].map(text::or_dash);
        [job.name.clone(), job.state.to_owned(), job.on.clone(), next, last]
    };
    ui.table(["NAME", "STATE", "ON", "NEXT", "LAST RUN"], jobs.iter().map(row))
}

/// All that an approval covers, with nothing cut, and then the runs.
pub fn show(
    ui: &mut Ui,
    JobShown { job, script_text, runs }: &JobShown,
    now: Time,
) -> io::Result<()> {
    let quoted =
        |word: &String| shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into);
    let devices = job.devices.iter().map(|it| {
        format!("{} ({})", it.device, if it.approved { "approved" } else { "not approved" })
    });
    let overlap = if job.overlap { "; runs may overlap" } else { "" };
    let missed = if job.missed == Missed::Skip { "skipped" } else { "made up for once" };
    let mut fields = vec![
        ("Job", format!("{} ({})", job.name, job.id.short())),
        ("State", job.state.to_owned()),
        ("Made by", job.agent.as_ref().map(|name| format!("the agent {name}")).unwrap_or_default()),
        ("When", job.cron.iter().fold(when(job), |words, cron| format!("{words}: {cron}"))),
        ("Next", next(job, now).unwrap_or_default()),
        ("On", place(job)),
        ("Devices", Vec::from_iter(devices).join(", ")),
        ("Script", job.script.clone().unwrap_or_default()),
        (
            if job.script.is_some() { "Arguments" } else { "Command" },
            Vec::from_iter(job.command.iter().map(quoted)).join(" "),
        ),
        (
            "Directory",
            if job.dir.starts_with('/') { job.dir.clone() } else { format!("~/{}", job.dir) },
        ),
    ];
    fields.extend(
        job.env.iter().map(|(name, value)| ("Variable", format!("{name}={}", quoted(value)))),
    );
    fields.extend([
        ("Secrets", Vec::from_iter(job.secrets.iter().cloned()).join(", ")),
        (
            "Time-out",
            job.timeout.map_or("none".to_owned(), |seconds| span((seconds * 1000.0) as i64)),
        ),
        (
            "Missed",
            if job.sort == "persistent" { String::new() } else { format!("{missed}{overlap}") },
        ),
    ]);
    ui.fields(&fields)?;
    if let Some(script) = script_text {
        ui.line("")?;
        script.split_terminator('\n').try_for_each(|line| {
            ui.line(format!("  | {}", text::inert(&line.replace('\t', "    "))))
        })?;
    }
    let row = |run: &RunEntry| {
        let said = run.output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        [text::local(run.started), run.device.clone(), ending(run), said.to_owned()]
    };
    if !runs.is_empty() {
        ui.line("")?;
    }
    ui.table(["STARTED", "DEVICE", "OUTCOME", "LAST LINE"], runs.iter().map(row))
}
