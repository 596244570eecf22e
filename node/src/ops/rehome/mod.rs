//! Becoming a member, and bringing along the memories that the home already had.
//!
//! They are set aside in the same transaction that changes the household, and written again once
//! the new household's own have arrived, so a crash in between loses none.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_identity::Agent;
use meshnode_jobs::bundle::Bundle;
use meshnode_memory::{Filter, Lens, Reader, Stack, export, import};
use meshnode_mesh::{Joining, Peer, Use, net::Multiaddr};
use meshnode_proto::{DeviceId, Membership, fold::Condition};
use meshnode_store::{Store, View, Writer};
use serde::{Deserialize, Serialize};

use super::{identity::moving::Luggage, quarantine};
use crate::{Error, Node, Result, registry};

/// The local records of what is still to be written again.
const CARRIED: &str = "carried";
/// A record holds about this much text.
const RECORD_BYTES: usize = 1 << 20;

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

pub(super) fn check_can_carry(view: &View) -> Result<()> {
    if view.count_in(Condition::Unknown)? > 0 { Err(Error::CannotCarry) } else { Ok(()) }
}

/// Makes the home the device that `membership` has admitted.
pub(super) fn enter(
    node: &mut Node,
    joining: &Joining,
    membership: &Membership,
    address: Option<Multiaddr>,
) -> Result<()> {
    let device = joining.device();
    let settle_in = |writer: &mut Writer| {
        let addresses =
            address.into_iter().chain(joining.addresses()).map(|address| address.to_string());
        Peer::remember_addresses(writer, joining.joiner.ticket.inviter, addresses.collect())?;
        joining.backend.iter().try_for_each(|backend| backend.add(writer, Use::Sync))
    };
    if node.home.exists() {
        node.store()?.write("join", |writer| {
            if writer.device == device {
                return Ok(());
            }
            if writer.membership.household() == membership.household() {
                set_aside(writer, &Carried::VoidEventsOf(writer.device))?;
            } else {
                check_can_carry(writer)?;
                set_aside_memories(writer)?;
            }
            writer.become_member(device, membership, CARRIED)?;
            settle_in(writer).map_err(Error::from)
        })?;
    } else {
        node.store = Some(Store::create(
            node.home.clone(),
            registry(),
            node.ambient.fork(),
            device,
            membership,
            settle_in,
        )?);
    }
    Ok(node.home.drop_keys_before(device)?)
}

fn set_aside(writer: &mut Writer, carried: &Carried) -> Result<()> {
    let name = writer.new_id().to_string();
    Ok(writer.put_local(CARRIED, &name, carried)?)
}

fn set_aside_memories(writer: &mut Writer) -> Result<()> {
    // A removed device's own later writes are void, but they are its memories all the same.
    writer.fold_void_events_of(writer.device)?;
    let batch = writer.new_id();
    let mut count = 0;
    for (rank, (id, agent)) in Agent::all(writer)?.into_iter().enumerate() {
        let agent = (rank > 0).then_some(agent.name);
        let own = Stack::of(writer, id)?;
        let lens = Lens { stacks: own.iter().map(|(id, _)| *id).collect(), ..Lens::owner(id, id) };
        let stacks =
            BTreeMap::from_iter(own.into_iter().map(|(_, stack)| (stack.name, stack.projects)));
        let (reader, mut lines, mut bytes) =
            (Reader::new(writer, &lens, writer.now()), Vec::new(), 0);
        let mut flush = |lines| {
            count += 1;
            let carried = Carried::Memories { agent: agent.clone(), stacks: stacks.clone(), lines };
            writer.put_local(CARRIED, &format!("{batch} {count:010}"), &carried)
        };
        reader.each(&Filter::default(), |entry| {
            let line = export::line(&reader, &entry)?;
            bytes += line.len();
            lines.push(line);
            if bytes >= RECORD_BYTES {
                flush(std::mem::take(&mut lines))?;
                bytes = 0;
            }
            Ok::<_, Error>(())
        })?;
        flush(lines)?;
    }
    let luggage = Carried::Agents(Luggage::pack(writer)?.into());
    writer.put_local(CARRIED, &format!("{batch} {:010}", count + 1), &luggage)?;
    Ok(writer.put_local(
        CARRIED,
        &format!("{batch} {:010}", count + 2),
        &Carried::Jobs(Bundle::of(writer)?),
    )?)
}

/// Writes what was set aside, if the household's first agent is here. Returns how many events.
pub(super) fn write_carried(node: &mut Node) -> Result<u64> {
    let next = |view: &View| {
        let default = Agent::all(view)?
            .first()
            .map(|(id, _)| *id)
            .filter(|_| view.membership.is_member(view.device));
        Ok(Option::zip(default, view.first_locals::<Carried>(CARRIED, 1)?.pop()))
    };
    let mut written = 0;
    while node.read(next)?.is_some() {
        written += node.store()?.write("join", |writer| {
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
