//! Becoming a member, and bringing along the memories that the home already had.
//!
//! They are set aside in the same transaction that changes the household, and written again once
//! the new household's own have arrived, so a crash in between loses none.

use meshnode_identity::Agent;
use meshnode_memory::{Stack, export, import, note};
use meshnode_mesh::Joining;
use meshnode_proto::{DeviceId, Membership, fold::Condition};
use meshnode_store::{Error as StoreError, Store, View, Writer};
use serde::{Deserialize, Serialize};

use crate::{Error, Node, Result, registry};

/// The local records of what is still to be written again.
const CARRIED: &str = "carried";
/// A record holds about this much text.
const RECORD_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
enum Carried {
    /// Exported memories from another household. No name means the default agent or stack.
    Memories { agent: Option<String>, stack: Option<String>, lines: Vec<String> },
    /// The void events that this home wrote under its former key.
    VoidEventsOf(DeviceId),
}

pub(super) fn check_can_carry(view: &View) -> Result<()> {
    if view.count_in(Condition::Unknown)? > 0 { Err(Error::CannotCarry) } else { Ok(()) }
}

/// Makes the home the device that `membership` has admitted.
pub(super) fn enter(node: &mut Node, joining: &Joining, membership: &Membership) -> Result<()> {
    let device = joining.device();
    if !node.home.exists() {
        let first = |writer: &mut Writer| joining.backend.add(writer);
        node.store = Some(Store::create(
            node.home.clone(),
            registry(),
            node.ambient.fork(),
            device,
            membership,
            first,
        )?);
        return Ok(());
    }
    node.write(|writer| {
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
        Ok(joining.backend.add(writer)?)
    })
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
        for (rank, (id, stack)) in Stack::of(writer, id)?.into_iter().enumerate() {
            let stack = (rank > 0).then_some(stack.name);
            let (mut lines, mut bytes) = (Vec::new(), 0);
            let mut flush = |lines: Vec<String>| {
                count += 1;
                let carried =
                    Carried::Memories { agent: agent.clone(), stack: stack.clone(), lines };
                writer.put_local(CARRIED, &format!("{batch} {count:010}"), &carried)
            };
            note::each(writer, id, |memory| {
                let line = export::line(memory);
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
    }
    Ok(())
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
            let Some((default, (name, carried))) = next(writer)? else { return Ok(0) };
            writer.delete_local(CARRIED, &name)?;
            let (agent, stack, lines) = match carried {
                Carried::VoidEventsOf(device) => return adopt_all(writer, device),
                Carried::Memories { agent, stack, lines } => (agent, stack, lines),
            };
            let agent = agent.map_or(Ok(default), |name| Agent::ensure(writer, &name))?;
            let first = Stack::of(writer, agent)?.into_iter().next().map(|(_, first)| first.name);
            let stack =
                Stack::ensure(writer, agent, stack.or(first).as_deref().unwrap_or(Stack::FIRST))?;
            Ok(import::import_lines(writer, stack, &lines)?.imported)
        })?;
    }
    Ok(written)
}

fn adopt_all(writer: &mut Writer, device: DeviceId) -> Result<u64> {
    let mut adopted = 0;
    for position in writer.void_events()? {
        let logged = writer.event_at(position)?;
        if logged.header()?.author != device || writer.is_adopted(&logged)? {
            continue;
        }
        match writer.adopt(&logged) {
            Ok(_) => adopted += 1,
            // It changes something that has since been erased, or that no longer stands.
            Err(StoreError::Invalid(_) | StoreError::ReadOnly(..)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(adopted)
}
