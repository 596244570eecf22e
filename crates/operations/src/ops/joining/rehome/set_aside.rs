//! Changes that wait in local records until the household's first agent has arrived.
//!
//! This is part of *rehoming*: moving a device's data into the household that the device joins.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_jobs::bundle::Bundle;
use meshnode_memory::{Lens, Stack, import};
use meshnode_proto::{DeviceId, EntityId};
use meshnode_session::Session;
use meshnode_store::{View, Writer};
use serde::{Deserialize, Serialize};

use super::luggage::Luggage;
use crate::ops::events::adoption;

/// The local records of what is still to be written again.
const CARRIED: &str = "carried";

/// A change that waits. Only the last variant is still made. The earlier variants are what the
/// first release left in a home that it had not finished moving to another household.
#[derive(Serialize, Deserialize)]
enum Carried {
    /// Another household's stacks, each with its projects, and some of their exported lines. No
    /// name means the default agent.
    Memories {
        agent: Option<String>,
        stacks: BTreeMap<String, BTreeSet<String>>,
        lines: Vec<String>,
    },
    /// Everything else that the former household's agents had.
    Agents(Box<Luggage>),
    /// This device's jobs, with the scripts and its secrets.
    Jobs(Bundle),
    /// The void events that this home wrote under its former key.
    VoidEventsOf(DeviceId),
}

/// Has this device's void events written again, once it is back in its household under a new key.
pub(super) fn void_events(writer: &mut Writer) -> Result<()> {
    let name = writer.new_id().to_string();
    Ok(writer.put_local(CARRIED, &name, &Carried::VoidEventsOf(writer.device))?)
}

/// A record of [`CARRIED`] that can be written now.
struct Ready {
    /// The record's name.
    name: String,
    carried: Carried,
    /// The household's first agent, which takes what the home's default agent had.
    first_agent: EntityId,
}

/// The next record to write, if this device is a member and the household's first agent is here.
fn next_ready(view: &View) -> Result<Option<Ready>> {
    let Some(&(first_agent, _)) = Agent::all(view)?.first() else { return Ok(None) };
    if !view.membership.is_member(view.device) {
        return Ok(None);
    }
    let record = view.first_locals::<Carried>(CARRIED, 1)?.pop();
    Ok(record.map(|(name, carried)| Ready { name, carried, first_agent }))
}

/// Writes what was set aside, if the household's first agent is here. Returns how many events.
pub(super) fn write(session: &mut Session) -> Result<u64> {
    let mut written = 0;
    while session.read(next_ready)?.is_some() {
        written += session.store()?.write("join", |writer| {
            // Another process may have written it since the read.
            let Some(ready) = next_ready(writer)? else { return Ok(0) };
            writer.delete_local(CARRIED, &ready.name)?;
            write_one(writer, ready.carried, ready.first_agent)
        })?;
    }
    Ok(written)
}

/// Writes the changes in `carried`, and returns how many there were.
fn write_one(writer: &mut Writer, carried: Carried, first_agent: EntityId) -> Result<u64> {
    let events_before = writer.event_count();
    match carried {
        Carried::VoidEventsOf(device) => {
            let adopted = adoption::adopt(writer, |_, header| header.author == device)?;
            Ok(adopted.len() as u64)
        }
        Carried::Agents(luggage) => {
            luggage.unpack(writer, first_agent)?;
            Ok(writer.event_count() - events_before)
        }
        Carried::Jobs(bundle) => {
            bundle.bring(writer)?;
            Ok(writer.event_count() - events_before)
        }
        Carried::Memories { agent, stacks, lines } => {
            let agent = match agent {
                Some(name) => Agent::ensure(writer, &name)?,
                None => first_agent,
            };
            for (name, projects) in stacks {
                let id = Stack::ensure(writer, agent, &name)?;
                let held =
                    writer.state::<Stack>(id)?.map(|stack| stack.projects).unwrap_or_default();
                Stack::tie(writer, id, &(&held | &projects))?;
            }
            let lens = Lens::owner(agent, Stack::id(writer, agent, Stack::FIRST));
            let report = import::carry(writer, &lens, &lines)?;
            Ok(report.imported + report.updated)
        }
    }
}
