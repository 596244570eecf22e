//! Changes that wait in local records until the household's own have arrived.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::{Error, Result};
use meshnode_identity::Agent;
use meshnode_jobs::bundle::Bundle;
use meshnode_memory::{Lens, Stack, import};
use meshnode_proto::DeviceId;
use meshnode_session::Session;
use meshnode_store::{View, Writer};
use serde::{Deserialize, Serialize};

use crate::ops::{household::quarantine, identity::moving::Luggage};

/// The local records of what is still to be written again.
const CARRIED: &str = "carried";

/// Only the last of these is still made. The others are what the first release left in a home that
/// it had not finished moving to another household.
#[derive(Serialize, Deserialize)]
enum Carried {
    /// Another household's stacks, each with its projects, and some of their exported lines. No
    /// name means the default agent.
    Memories {
        agent: Option<String>,
        stacks: BTreeMap<String, BTreeSet<String>>,
        lines: Vec<String>,
    },
    /// All else that its agents had.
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

/// Writes what was set aside, if the household's first agent is here. Returns how many events.
pub(super) fn write(session: &mut Session) -> Result<u64> {
    let next = |view: &View| {
        let default = Agent::all(view)?
            .first()
            .map(|(id, _)| *id)
            .filter(|_| view.membership.is_member(view.device));
        Ok(Option::zip(default, view.first_locals::<Carried>(CARRIED, 1)?.pop()))
    };
    let mut written = 0;
    while session.read(next)?.is_some() {
        written += session.store()?.write("join", |writer| {
            let Some((default, (name, carried))) = next(writer)? else { return Ok::<_, Error>(0) };
            writer.delete_local(CARRIED, &name)?;
            let (agent, stacks, lines) = match carried {
                Carried::VoidEventsOf(device) => {
                    return Ok(
                        quarantine::adopt(writer, |_, header| header.author == device)?.len()
                            as u64,
                    );
                }
                Carried::Agents(luggage) => {
                    let before = writer.event_count();
                    return luggage.unpack(writer, default).map(|()| writer.event_count() - before);
                }
                Carried::Jobs(bundle) => {
                    let before = writer.event_count();
                    return Ok(bundle.bring(writer).map(|()| writer.event_count() - before)?);
                }
                Carried::Memories { agent, stacks, lines } => (agent, stacks, lines),
            };
            let agent = agent.map_or(Ok(default), |name| Agent::ensure(writer, &name))?;
            for (name, projects) in stacks {
                let id = Stack::ensure(writer, agent, &name)?;
                let held =
                    writer.state::<Stack>(id)?.map(|stack| stack.projects).unwrap_or_default();
                Stack::tie(writer, id, &(&held | &projects))?;
            }
            let lens = Lens::owner(agent, Stack::id(writer, agent, Stack::FIRST));
            let report = import::carry(writer, &lens, &lines)?;
            Ok(report.imported + report.updated)
        })?;
    }
    Ok(written)
}
