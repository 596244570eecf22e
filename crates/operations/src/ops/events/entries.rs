//! The names and descriptions under which this folder's operations are in the table.

use clap::Args;
use meshnode_clients::ToolSet;
use meshnode_error::Result;
use meshnode_proto::IdPrefix;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};

use crate::{
    entry::{Entry, Nothing, in_set},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Device, device()), owner()].into_iter().flatten().collect()
}

#[derive(Args)]
struct Id {
    /// The memory's id, or its first digits
    id: IdPrefix,
}

#[derive(Args)]
struct Auditing {
    #[command(flatten)]
    input: Audit,
    /// Only what concerns this agent
    #[arg(long, value_name = "NAME")]
    of_agent: Option<String>,
}

#[derive(Args)]
struct Limited {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

#[derive(Args)]
struct Page {
    /// How many of the latest to leave out
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
    #[command(flatten)]
    most: Limited,
}

impl Operation for Page {
    const AUTHORITY: Authority = Log::AUTHORITY;
    const EFFECT: Effect = Log::EFFECT;
    const SCOPING: Scoping = Log::SCOPING;
    type Output = Vec<LogEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Self::Output> {
        let mut entries = Vec::new();
        let sink = &mut |entry| {
            entries.push(entry);
            Ok(())
        };
        session.call(Log { skip: self.skip, limit: Some(self.most.limit), sink })?;
        let left_out = session.take_left_out();
        session.leave_out(left_out);
        Ok(entries)
    }
}

fn device() -> Vec<Entry> {
    vec![
        Entry::flags_making(
            "verify",
            "Check every signature, link and state in this device's log.",
            |Nothing {}| VerifyHome,
        ),
        Entry::flags_of::<Events>(
            "events",
            "List the events that have arrived since a position in this device's log.",
        ),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_of::<Page>("log", "List events and certificates, the last to arrive first."),
        Entry::flags_making(
            "verify_event",
            "Check one event, or a memory's latest, and give its proof envelope.",
            |Id { id }| VerifyEvent { id, export: None, redact: false },
        ),
        Entry::flags_of::<Replay>(
            "replay",
            "Rebuild all state from the log, or fold it up to a moment.",
        ),
        Entry::flags_making(
            "audit",
            "List what bears on security, newest first.",
            |Auditing { input, of_agent }| Audit { agent: of_agent, ..input },
        ),
    ]
}
