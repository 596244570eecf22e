//! What calls for the owner's attention.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_proto::{Cover, Digest, EntityId, erasure, millis::MINUTE};
use meshnode_session::names::Names;
use meshnode_store::{Incident, Tally, View};

use super::AuditEntry;

/// A burst is at least this many erases by one device.
const BURST_SIZE: usize = 10;
/// Each erase of a burst comes within this long of the one before.
const BURST_GAP: i64 = 10 * MINUTE;

/// An alert for each time that a device's key signed two events with the same number.
pub(super) fn forks(view: &View, names: &Names) -> Result<Vec<AuditEntry>> {
    let branches = &view.chains.branches;
    let mut authors = BTreeSet::new();
    let mut entries = Vec::new();
    for (index, branch) in branches.iter().enumerate() {
        // An author's first branch is its chain. Each further one is a fork.
        if authors.insert(branch.tip.author) {
            continue;
        }
        // The fork's first event is the first that the other branches do not cover.
        let mut others = Cover(branches.iter().map(|other| other.tip.seq).collect());
        others.0[index] = 0;
        let Some(position) = view.first_beyond(&others)? else { continue };
        let first = view.event_at(position)?;
        let text = format!(
            "signed two events as its number {}, so its home was copied or restored. If not by you, remove it",
            branch.first
        );
        entries.push(AuditEntry {
            alert: true,
            event: Some(Digest(first.raw.id().0)),
            void: view.is_void(&first),
            ..AuditEntry::new(names, first.received, branch.tip.author, "fork", text)
        });
    }
    Ok(entries)
}

/// The bursts among the erases in `entries`, and among those whose content is still sealed here.
pub(super) fn erasure_bursts(
    view: &View,
    names: &Names,
    entries: &[AuditEntry],
) -> Result<Vec<AuditEntry>> {
    let alert = |time, device, text| AuditEntry {
        alert: true,
        ..AuditEntry::new(names, time, device, "erasure_burst", text)
    };
    let mut bursts = Vec::new();

    // An event's entry has one device, which is its author.
    let mut erases: Vec<_> = entries.iter().filter(|entry| entry.kind == erasure::RULE).collect();
    erases.sort_by_key(|erase| (erase.devices[0], erase.time));
    let runs = erases.chunk_by(|earlier, later| {
        earlier.devices == later.devices && later.time <= earlier.time.plus(BURST_GAP)
    });
    for run in runs.filter(|run| run.len() >= BURST_SIZE) {
        let last = run[run.len() - 1];
        let text = format!("erased {} records in a burst", run.len());
        bursts.push(AuditEntry {
            received: last.received,
            void: run.iter().all(|erase| erase.void),
            ..alert(last.time, last.devices[0], text)
        });
    }

    // This also catches erases whose claimed times are spread out.
    let held = view.held_erases()?;
    if held.len() >= BURST_SIZE
        && let Some(last) = held.last()
    {
        let text = format!(
            "carried out {} erases of other devices within a week. See `meshnode erase --held`",
            held.len()
        );
        bursts.push(alert(last.due.plus(-erasure::WEEK), view.device, text));
    }
    Ok(bursts)
}

/// An entry for each day's tally of what only this device saw.
pub(super) fn incidents(
    view: &View,
    names: &Names,
    agents: &[(EntityId, Agent)],
) -> Result<Vec<AuditEntry>> {
    let agent_name = |id: EntityId| match agents.iter().find(|(agent_id, _)| *agent_id == id) {
        Some((_, agent)) => agent.name.clone(),
        None => id.short(),
    };
    let mut entries = Vec::new();
    for Tally { incident, last, count } in view.incidents()? {
        let (kind, mut text) = describe(incident, names, agent_name);
        if count > 1 {
            text = format!("{text}, at least {count} times that day");
        }
        let mut entry = AuditEntry::new(names, last, view.device, kind, text);
        let is_routine = matches!(incident, Incident::Signed(_) | Incident::Checked(_, true));
        entry.alert = !is_routine;
        match incident {
            Incident::Refused(Some(device)) => entry.devices.push(device),
            Incident::Signed(id) | Incident::Checked(id, _) => entry.agent = Some(agent_name(id)),
            Incident::Refused(None) | Incident::Forged => {}
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// The kind and the text of an incident's entry.
fn describe(
    incident: Incident,
    names: &Names,
    agent_name: impl Fn(EntityId) -> String,
) -> (&'static str, String) {
    match incident {
        Incident::Refused(None) => ("refused_peer", "turned away a stranger".to_owned()),
        Incident::Refused(Some(device)) => {
            ("refused_peer", format!("turned away {}, which is out", names.get(device)))
        }
        Incident::Forged => {
            ("bad_signature", "was sent an event or a seed that is not genuine".to_owned())
        }
        Incident::Signed(id) => ("signing", format!("signed as {}", agent_name(id))),
        Incident::Checked(id, true) => {
            ("checking", format!("verified a signature for {}", agent_name(id)))
        }
        Incident::Checked(id, false) => {
            ("bad_signature", format!("refused a signature for {}", agent_name(id)))
        }
    }
}
