//! Copying a former home's entities, keys and local records into the new household, in one
//! transaction.
//!
//! This is part of *rehoming*: moving a device's data into the household that the device joins.

use meshnode_error::Result;
use meshnode_identity::{
    Access, Agent, Connection, key,
    persona::{Anchor, Persona, Profile, Switch},
};
use meshnode_jobs::{Approval, Job};
use meshnode_proto::EntityId;
use meshnode_store::{DeviceKey, View, Writer};

use super::{events, plan::Plan, records, translation::Named};

/// Writes the contents of the `former` home, whose device keys are `keys`, into the new household.
/// Returns the entities whose states came out differently.
pub fn carry(former: &View, keys: &[DeviceKey], writer: &mut Writer) -> Result<Vec<EntityId>> {
    let mut personas = Vec::new();
    for (agent, _) in Agent::all(writer)? {
        personas.push((agent, Persona::of(writer, agent)?));
    }

    let mut plan = Plan::new(former, writer)?;
    for (agent, _) in Agent::all(former)? {
        key::carry(former, agent, keys, writer, plan.translation.entity(agent))?;
    }
    let mut differing = Vec::new();
    former.each_entity(|entity| {
        if !events::carry(former, &entity, &mut plan, writer)? {
            differing.push(entity.id);
        }
        Ok::<_, meshnode_error::Error>(())
    })?;
    records::translate(writer, &plan.translation)?;

    for (agent, persona) in personas {
        restore_persona(writer, agent, persona)?;
    }
    for (job, _) in Job::all(former)? {
        Approval::carry(former, writer, job)?;
    }
    for access in Connection::open_on(writer, writer.device)? {
        if let Some(agent) = plan.translation.name(Named::Agent, &access.agent) {
            Connection::open(writer, Access { agent: agent.clone(), ..access })?;
        }
    }
    writer.record_former_household(former, plan.owners)?;
    Ok(differing)
}

/// Restores what the household had set in its own agent's persona. The joining device's persona
/// only fills the gaps.
fn restore_persona(writer: &mut Writer, agent: EntityId, before: Persona) -> Result<()> {
    let merged = Persona::of(writer, agent)?;
    let retired = before.profile.retired.or(merged.profile.retired.map(|_| false));
    Persona::describe(writer, agent, Profile { retired, ..before.profile })?;
    if before.anchor != Anchor::default() && before.anchor != merged.anchor {
        Persona::set_anchor(writer, agent, &before.anchor)?;
    }
    if before.soul.is_some() && before.soul != merged.soul {
        let reason = "kept when a device joined".to_owned();
        Persona::switch(writer, agent, &Switch { soul: before.soul, reason, time: writer.now() })?;
    }
    Ok(())
}
