//! What calls for the owner's attention.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_proto::{Cover, Digest, EntityId, erasure};
use meshnode_session::names::Names;
use meshnode_store::{Incident, Tally, View};

use super::AuditEntry;

/// A burst is this many erases by one device, each within this many milliseconds of the last.
const BURST: (usize, i64) = (10, 10 * 60 * 1000);

fn alert(entry: AuditEntry) -> AuditEntry {
    AuditEntry { alert: true, ..entry }
}

pub(super) fn forks(view: &View, names: &Names) -> Result<Vec<AuditEntry>> {
    let (mut authors, mut entries) = (BTreeSet::new(), Vec::new());
    for (index, branch) in
        view.chains.branches.iter().enumerate().filter(|(_, it)| !authors.insert(it.tip.author))
    {
        let mut others = Cover(view.chains.branches.iter().map(|other| other.tip.seq).collect());
        others.0[index] = 0;
        let Some(first) =
            view.first_beyond(&others)?.map(|position| view.event_at(position)).transpose()?
        else {
            continue;
        };
        let text = format!(
            "signed two events as its number {}, so its home was copied or restored. If not by you, remove it",
            branch.first
        );
        let entry = AuditEntry::new(names, (first.received, branch.tip.author), "fork", text);
        entries.push(alert(AuditEntry {
            event: Some(Digest(first.raw.id().0)),
            void: view.is_void(&first),
            ..entry
        }));
    }
    Ok(entries)
}

/// The bursts among the erases in `entries`, and among those whose content is still sealed here.
pub(super) fn erasure_bursts(
    view: &View,
    names: &Names,
    entries: &[AuditEntry],
) -> Result<Vec<AuditEntry>> {
    let mut erases = Vec::from_iter(entries.iter().filter(|entry| entry.kind == erasure::RULE));
    erases.sort_by_key(|erase| (erase.devices[0], erase.time));
    let runs = erases.chunk_by(|a, b| a.devices == b.devices && b.time <= a.time.plus(BURST.1));
    let burst = |run: &[&AuditEntry]| {
        let (last, text) = (run[run.len() - 1], format!("erased {} records in a burst", run.len()));
        let entry = AuditEntry::new(names, (last.time, last.devices[0]), "erasure_burst", text);
        alert(AuditEntry {
            received: last.received,
            void: run.iter().all(|erase| erase.void),
            ..entry
        })
    };
    let mut bursts = Vec::from_iter(runs.filter(|run| run.len() >= BURST.0).map(burst));
    // This also catches erases whose claimed times are spread out.
    let held = view.held_erases()?;
    bursts.extend(held.last().filter(|_| held.len() >= BURST.0).map(|last| {
        let text = format!(
            "carried out {} erases of other devices within a week. See `meshnode erase --held`",
            held.len()
        );
        alert(AuditEntry::new(
            names,
            (last.due.plus(-erasure::WEEK), view.device),
            "erasure_burst",
            text,
        ))
    }));
    Ok(bursts)
}

pub(super) fn incidents(
    view: &View,
    names: &Names,
    agents: &[(EntityId, Agent)],
) -> Result<Vec<AuditEntry>> {
    let name = |id| {
        agents
            .iter()
            .find(|(own, _)| *own == id)
            .map_or(id.short(), |(_, agent)| agent.name.clone())
    };
    let entry = |Tally { incident, last, count }| {
        let (kind, text, agent) = match incident {
            Incident::Refused(None) => ("refused_peer", "turned away a stranger".to_owned(), None),
            Incident::Refused(Some(device)) => {
                ("refused_peer", format!("turned away {}, which is out", names.get(device)), None)
            }
            Incident::Forged => (
                "bad_signature",
                "was sent an event or a seed that is not genuine".to_owned(),
                None,
            ),
            Incident::Signed(id) => ("signing", format!("signed as {}", name(id)), Some(id)),
            Incident::Checked(id, true) => {
                ("checking", format!("verified a signature for {}", name(id)), Some(id))
            }
            Incident::Checked(id, false) => {
                ("bad_signature", format!("refused a signature for {}", name(id)), Some(id))
            }
        };
        let text =
            if count > 1 { format!("{text}, at least {count} times that day") } else { text };
        let mut entry = AuditEntry::new(names, (last, view.device), kind, text);
        if let Incident::Refused(Some(device)) = incident {
            entry.devices.push(device);
        }
        AuditEntry {
            alert: !["signing", "checking"].contains(&kind),
            agent: agent.map(name),
            ..entry
        }
    };
    Ok(view.incidents()?.into_iter().map(entry).collect())
}
