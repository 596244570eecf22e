//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;

use super::{
    Audit, Events, Replay, VerifyEvent, VerifyHome, audit::AuditInput, log::LogPage,
    verify::VerifyEventInput,
};
use crate::entry::{Entry, Nothing, in_set};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    let mut entries = in_set(ToolSet::Device, device());
    entries.extend(owner());
    entries
}

fn device() -> Vec<Entry> {
    vec![
        Entry::making(
            "verify",
            "Check every signature, link and state in this device's log.",
            |Nothing {}| VerifyHome,
        ),
        Entry::of::<Events>(
            "events",
            "List the events that have arrived since a position in this device's log.",
        ),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::of::<LogPage>("log", "List events and certificates, the last to arrive first."),
        Entry::making(
            "verify_event",
            "Check one event, or a memory's latest, and give its proof envelope.",
            |VerifyEventInput { id }| VerifyEvent { id, export: None, redact: false },
        ),
        Entry::of::<Replay>("replay", "Rebuild all state from the log, or fold it up to a moment."),
        Entry::making(
            "audit",
            "List what bears on security, newest first.",
            |AuditInput { audit, of_agent }| Audit { agent: of_agent, ..audit },
        ),
    ]
}
