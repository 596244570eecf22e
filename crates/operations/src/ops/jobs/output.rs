//! What a job has printed: all of it where it ran, and each run's last part elsewhere.

use std::{collections::BTreeSet, io, thread, time::Duration};

use meshnode_error::Result;
use meshnode_jobs::{Page, Run, logs};
use meshnode_memory::timestamp;
use meshnode_proto::{DeviceId, EntityId};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session, names::Names};
use schemars::JsonSchema;
use serde::Serialize;

use super::listing::tail_for;
use crate::tail::Tail;

/// Gives the end of a job's output. An agent is told only how each run ended.
#[derive(Debug, clap::Args)]
pub struct JobLogs {
    /// The job's name, or its id
    pub name: String,
    /// How many lines to give
    #[arg(long, short = 'n', alias = "limit", value_name = "N", default_value_t = 50)]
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

enum Source {
    File(Tail),
    /// The job's runs, on one device or any, less those that were given.
    Events(EntityId, Option<DeviceId>, BTreeSet<EntityId>),
}

impl JobLogs {
    fn source(&self, session: &mut Session) -> Result<Source> {
        let home = session.home.clone();
        let is_owner = session.caller().is_owner();
        super::read_job(session, &self.name, |view, plan| {
            let only =
                self.on.as_ref().map(|name| Names::of(view)?.find(view, name)).transpose()?;
            let (files, lately) = (logs::files(&home, plan.id), Page::lately(view, plan.id)?);
            let is_here = plan.job.definition.placement.includes(view.device)
                && (files.iter().any(|file| file.exists()) || lately.is_empty());
            Ok(match is_owner && only.map_or(is_here, |only| only == view.device) {
                true => Source::File(Tail::new(files.into())),
                false => Source::Events(plan.id, only, BTreeSet::new()),
            })
        })
    }
}

impl Source {
    /// The last `count` of the lines that were not given yet.
    fn read(&mut self, session: &mut Session, count: usize) -> Result<Vec<String>> {
        let caller = session.caller().authority;
        let mut lines = Vec::new();
        match self {
            Self::File(tail) => lines = tail.last(count),
            Self::Events(job, only, given) => session.read(|view| {
                let (names, runs) = (Names::of(view)?, Page::runs(view, *job, count.min(1000))?);
                for Run { id, device, started, ended, .. } in runs.into_iter().rev() {
                    let Some((_, ending)) = ended.filter(|_| only.is_none_or(|it| it == device))
                    else {
                        continue;
                    };
                    if given.insert(id) {
                        let (time, device) = (timestamp::for_log(started), names.get(device));
                        lines.push(format!(
                            "--- {time:.0} run {} on {device}: {}",
                            id.short(),
                            ending.outcome.name()
                        ));
                        lines.extend(tail_for(caller, ending).lines().map(str::to_owned));
                    }
                }
                lines.drain(..lines.len().saturating_sub(count));
                Ok(())
            })?,
        }
        Ok(lines)
    }
}

impl Operation for JobLogs {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = JobLog;

    fn run(self, session: &mut Checked<Self>) -> Result<JobLog> {
        let mut source = self.source(session)?;
        let mut lines = source.read(session, usize::MAX)?;
        let left_out = lines.len().saturating_sub(self.lines);
        lines.drain(..left_out);
        session.leave_out(left_out);
        Ok(JobLog { whole: matches!(source, Source::File(_)), lines })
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
        let (Self(logs, sink), mut seen) = (self, None);
        let mut source = logs.source(session)?;
        let mut count = logs.lines;
        loop {
            match &mut source {
                Source::File(tail) if seen.is_some() => tail.more(&mut *sink)?,
                source => {
                    let events = Some(session.read(|view| Ok(view.event_count()))?);
                    if std::mem::replace(&mut seen, events) != events {
                        let lines = source.read(session, count.max(1000))?;
                        lines[lines.len().saturating_sub(count)..]
                            .iter()
                            .try_for_each(|line| sink(line))?;
                    }
                }
            }
            count = 1000;
            thread::sleep(Duration::from_millis(200));
        }
    }
}
