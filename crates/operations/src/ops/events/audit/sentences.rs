//! Certificates and security events, each as a sentence.

use std::collections::BTreeMap;

use meshnode_error::Result;
use meshnode_identity::{
    Agent, Connection, Contact, blueprint::Blueprint, bond::Bond, persona::Persona,
};
use meshnode_jobs::Job;
use meshnode_proto::{Digest, EntityId, Header, Statement, erasure, fold::Condition};
use meshnode_session::names::Names;
use meshnode_store::{Entity, View};
use serde_json::Value as Json;

use super::AuditEntry;
use crate::ops::events::envelope::payload_json;

/// The rules that bear on security, by the starts of their names.
const RULES: [&str; 17] = [
    erasure::RULE,
    "agent.",
    "key.carry",
    "key.create",
    "owner.",
    "policy.",
    "contact.",
    "connection.",
    "device.",
    "blueprint.",
    "persona.switch",
    "persona.anchor",
    "bond.entangle",
    "job.create",
    "job.edit",
    "job.ready",
    "script.write",
];

/// An entry for each admission and removal.
pub(super) fn certificates(view: &View, names: &Names) -> Result<Vec<AuditEntry>> {
    let mut entries = Vec::new();
    for (certificate, received) in view.certificates_received()? {
        let (kind, verb, subject) = match certificate.statement() {
            Statement::Charter(_) => continue,
            Statement::Admission(admission) => ("admission", "admitted", admission.device),
            Statement::Removal(removal) => ("removal", "removed", removal.device),
        };
        let text = format!("{verb} the device {}", names.get(subject));
        let entry = AuditEntry::new(names, certificate.time(), certificate.issuer(), kind, text);
        entries.push(AuditEntry {
            device: if certificate.is_by_root() { "root".to_owned() } else { entry.device },
            event: Some(Digest(certificate.id().0)),
            void: !view.membership.counts(&certificate),
            received,
            devices: vec![certificate.issuer(), subject],
            ..entry
        });
    }
    Ok(entries)
}

/// An entry for each event whose rule bears on security.
pub(super) fn events(
    view: &View,
    names: &Names,
    agents: &[(EntityId, Agent)],
) -> Result<Vec<AuditEntry>> {
    let mut agent_by_entity = BTreeMap::new();
    for (id, agent) in agents {
        for entity in [*id, Persona::id(view, *id), Bond::id(view, *id)] {
            agent_by_entity.insert(entity, agent.name.clone());
        }
    }
    let mut entries = Vec::new();
    for position in view.events_ruled_by(&RULES)? {
        let logged = view.event_at(position)?;
        let header = logged.header()?;
        let entity = view.entity_at(logged.entity)?;
        let body = logged.body().filter(|_| entity.fold.condition != Condition::Erased);
        let payload = body.map_or(Json::Null, |body| payload_json(&body.payload));
        let agent = agent_concerned(&header, &entity, &payload, &agent_by_entity)?;
        let text = sentence(view, &header, &payload, agent.as_deref().unwrap_or("an agent"))?;
        entries.push(AuditEntry {
            agent,
            event: Some(Digest(logged.raw.id().0)),
            void: view.is_void(&logged),
            received: logged.received,
            ..AuditEntry::new(names, header.time, header.author, &header.rule, text)
        });
    }
    Ok(entries)
}

/// The name of the agent that an event concerns, if any.
fn agent_concerned(
    header: &Header,
    entity: &Entity,
    payload: &Json,
    agent_by_entity: &BTreeMap<EntityId, String>,
) -> Result<Option<String>> {
    // Most rules name their agent by its id, or change an entity that is the agent's own.
    let in_payload = payload["agent"].as_str();
    let named_id = in_payload.and_then(|id| id.parse().ok());
    let blueprint_agent = entity.state::<Blueprint>()?.map(|blueprint| blueprint.agent);
    let id = named_id.or(blueprint_agent).unwrap_or(header.entity);
    if let Some(name) = agent_by_entity.get(&id) {
        return Ok(Some(name.clone()));
    }
    // A connection has its agent by name, and so has the maker of a job or a script.
    if let Some(connection) = entity.state::<Connection>()? {
        return Ok(Some(in_payload.map_or(connection.access.agent, str::to_owned)));
    }
    Ok(payload["maker"]["agent"].as_str().map(str::to_owned))
}

/// What an event did, as a sentence without its subject. `payload` is null if it is erased or absent.
fn sentence(view: &View, header: &Header, payload: &Json, agent: &str) -> Result<String> {
    let id = header.entity;
    let field = |name: &str| payload[name].as_str().unwrap_or_default();
    Ok(match header.rule.as_str() {
        erasure::RULE => format!("erased {}", id.short()),
        rule if payload.is_null() => format!("wrote {rule}, whose content is not here"),
        "agent.create" | "agent.add" => format!("created the agent {}", field("name")),
        "key.carry" => {
            let fingerprint = payload["public"]["fingerprint"].as_str().unwrap_or_default();
            format!("brought the retired key {fingerprint} from a former household")
        }
        "key.create" => {
            let key = field("fingerprint");
            let word = if payload["word"].is_null() { "" } else { ", with the root's word" };
            if payload["follows"].is_null() {
                format!("gave {agent} the key {key}{word}")
            } else {
                format!("replaced the key of {agent} by {key}{word}")
            }
        }
        "owner.attach" if payload["fingerprint"].is_null() => "detached the owner's key".to_owned(),
        "owner.attach" => format!("attached {} as the owner's key", field("fingerprint")),
        "policy.set" | "policy.narrow" => {
            let mut parts = vec![field("tier"), field("mesh_host"), field("domain")];
            parts.retain(|part| !part.is_empty());
            format!("set the DID policy of {agent}: {}", parts.join(", "))
        }
        "contact.pin" => {
            let key = payload["pgp"][0].as_str().unwrap_or("a DID's key");
            format!("pinned the contact {} to {key}", field("name"))
        }
        "contact.remove" => {
            let name = view.state::<Contact>(id)?.map_or(id.short(), |contact| contact.name);
            format!("removed the contact {name}")
        }
        "connection.open" => {
            format!("let {} act as {agent}, with {} authority", field("client"), field("authority"))
        }
        "connection.close" => {
            let connection = view.state::<Connection>(id)?;
            let client = connection.map_or(id.short(), |connection| connection.access.client);
            format!("shut out {client}")
        }
        "device.rename" => format!("renamed a device to {}", field("name")),
        "device.start" => "started its daemon".to_owned(),
        "device.stop" => "stopped its daemon".to_owned(),
        "blueprint.install" => format!("installed {} for {agent}", blueprint_name(view, id)?),
        "blueprint.remove" => format!("removed {} from {agent}", blueprint_name(view, id)?),
        "persona.switch" => match field("soul").parse() {
            Ok(soul) => format!("had {agent} wear {}", blueprint_name(view, soul)?),
            Err(_) => format!("had {agent} wear no soul"),
        },
        "persona.anchor" => format!("changed the anchor of {agent}"),
        "job.create" => format!("created the job {}", field("name")),
        "job.edit" => format!("changed the job {}", job_name(view, id)?),
        "job.ready" => format!("approved the job {}", job_name(view, id)?),
        "script.write" => format!("wrote the script {}", field("name")),
        "bond.entangle" => format!("added the owner's signature to the bond with {agent}"),
        rule => format!("wrote {rule}"),
    })
}

/// A blueprint's sort and name, after "the".
fn blueprint_name(view: &View, id: EntityId) -> Result<String> {
    Ok(match view.state::<Blueprint>(id)? {
        Some(Blueprint { content, .. }) => format!("the {} {}", content.sort, content.name),
        None => format!("the blueprint {}", id.short()),
    })
}

fn job_name(view: &View, id: EntityId) -> Result<String> {
    Ok(view.state::<Job>(id)?.map_or(id.short(), |job| job.name))
}
