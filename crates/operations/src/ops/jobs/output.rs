//! What a job has printed: all of it where it ran, and each run's last part elsewhere.

use std::{collections::BTreeSet, io, thread, time::Duration};

use meshnode_error::Result;
use meshnode_jobs::{Actor, Page, logs};
use meshnode_memory::timestamp;
use meshnode_proto::{DeviceId, EntityId};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::summary::output_for;
use crate::tail::Tail;

const DEFAULT_LINES: usize = 50;
/// The most runs whose records are read at once.
const MAX_RUNS: usize = 1000;
/// The most new lines that are taken from those records at once, while a job is followed.
const MAX_NEW_LINES: usize = 1000;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

fn default_lines() -> usize {
    DEFAULT_LINES
}

/// Gives the end of a job's output. An agent is told only how each run ended.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct JobLogs {
    /// The job's name, or its id
    pub name: String,
    /// How many lines to give
    #[arg(long, short = 'n', alias = "limit", value_name = "N", default_value_t = DEFAULT_LINES)]
    #[serde(default = "default_lines")]
    pub lines: usize,
    /// Of this device's runs [default: this one's, if it has run here]
    #[arg(long, value_name = "DEVICE")]
    pub on: Option<String>,
}

/// Some of a job's output.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobLog {
    /// False if it has only the last 2 KiB of each run, which is what reaches other devices.
    pub whole: bool,
    /// The lines. One that starts with `---` heads each run.
    pub lines: Vec<String>,
}

/// Where a job's output is read from.
enum Source {
    /// This device's log, which has all of it.
    File(Tail),
    Records(RunRecords),
}

/// A reader of the records of a job's runs, which hold the end of each run's output.
struct RunRecords {
    actor: Actor,
    job: EntityId,
    /// The one device whose runs are read, unless all are.
    device: Option<DeviceId>,
    /// The runs that have been given out.
    given: BTreeSet<EntityId>,
}

impl RunRecords {
    /// The lines of the runs that have ended since the last read, oldest first.
    fn new_lines(&mut self, view: &View) -> Result<Vec<String>> {
        let names = Names::of(view)?;
        let mut lines = Vec::new();
        for run in Page::runs(view, self.job, MAX_RUNS)?.into_iter().rev() {
            let Some((_, ending)) = run.ended else { continue };
            let is_wanted = self.device.is_none_or(|device| device == run.device);
            if !is_wanted || !self.given.insert(run.id) {
                continue;
            }
            let time = timestamp::for_log(run.started);
            let device = names.get(run.device);
            let outcome = ending.outcome.name();
            lines.push(format!("--- {time:.0} run {} on {device}: {outcome}", run.id.short()));
            lines.extend(output_for(&self.actor, ending).lines().map(str::to_owned));
        }
        Ok(lines)
    }
}

impl JobLogs {
    fn source(&self, session: &mut Session) -> Result<Source> {
        let home = session.home.clone();
        super::read_job(session, &self.name, |view, actor, plan| {
            let files = logs::files(&home, plan.id);
            let device =
                self.on.as_ref().map(|name| Names::of(view)?.find(view, name)).transpose()?;
            let means_this_device = match device {
                Some(device) => device == view.device,
                None => {
                    let is_placed_here = plan.job.definition.placement.includes(view.device);
                    let has_run_here = files.iter().any(|file| file.exists());
                    // A job that has run nowhere yet may first run here.
                    is_placed_here && (has_run_here || Page::lately(view, plan.id)?.is_empty())
                }
            };
            if actor.is_owner() && means_this_device {
                return Ok(Source::File(Tail::new(files.into())));
            }
            let actor = actor.clone();
            Ok(Source::Records(RunRecords { actor, job: plan.id, device, given: BTreeSet::new() }))
        })
    }
}

impl Operation for JobLogs {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = JobLog;

    fn run(self, session: &mut Checked<Self>) -> Result<JobLog> {
        let source = self.source(session)?;
        let whole = matches!(source, Source::File(_));
        let all = match source {
            Source::File(mut tail) => tail.last(usize::MAX),
            Source::Records(mut records) => session.read(|view| records.new_lines(view))?,
        };
        Ok(JobLog { whole, lines: session.keep_last(self.lines, all) })
    }
}

/// Gives the sink the end of a job's output, and then each new line, for ever.
pub struct FollowJob<'a>(pub JobLogs, pub &'a mut dyn FnMut(&str) -> io::Result<()>);

impl Operation for FollowJob<'_> {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Context;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        let Self(logs, sink) = self;
        match logs.source(session)? {
            Source::File(tail) => follow_file(tail, logs.lines, sink),
            Source::Records(records) => follow_records(session, records, logs.lines, sink),
        }
    }
}

fn follow_file(
    mut tail: Tail,
    first_lines: usize,
    sink: &mut dyn FnMut(&str) -> io::Result<()>,
) -> Result<()> {
    for line in tail.last(first_lines) {
        sink(&line)?;
    }
    loop {
        thread::sleep(FOLLOW_INTERVAL);
        tail.more(&mut *sink)?;
    }
}

fn follow_records(
    session: &mut Session,
    mut records: RunRecords,
    first_lines: usize,
    sink: &mut dyn FnMut(&str) -> io::Result<()>,
) -> Result<()> {
    let mut limit = first_lines;
    let mut events_seen = None;
    loop {
        // Reading the records is costly, so it waits until the store has a new event.
        let events = session.read(|view| Ok(view.event_count()))?;
        if events_seen != Some(events) {
            events_seen = Some(events);
            let lines = session.read(|view| records.new_lines(view))?;
            for line in &lines[lines.len().saturating_sub(limit)..] {
                sink(line)?;
            }
        }
        limit = MAX_NEW_LINES;
        thread::sleep(FOLLOW_INTERVAL);
    }
}
