//! Certificates and security events, each as a sentence.

use std::collections::BTreeMap;

use meshnode_error::Result;
use meshnode_identity::{
    Agent, Connection, Contact, blueprint::Blueprint, bond::Bond, persona::Persona,
};
use meshnode_jobs::Job;
use meshnode_proto::{Digest, EntityId, Header, Statement, erasure};
use meshnode_session::names::Names;
use meshnode_store::View;
use serde_json::Value as Json;

use super::AuditEntry;
use crate::ops::events::envelope::payload_json;

/// How the rules that bear on security start.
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

pub(super) fn certificates(view: &View, names: &Names) -> Result<Vec<AuditEntry>> {
    let mut entries = Vec::new();
    for (certificate, received) in view.certificates_received()? {
        let (kind, verb, subject) = match certificate.statement() {
            Statement::Charter(_) => continue,
            Statement::Admission(admission) => ("admission", "admitted", admission.device),
            Statement::Removal(removal) => ("removal", "removed", removal.device),
        };
        let text = format!("{verb} the device {}", names.get(subject));
        let entry = AuditEntry::new(names, (certificate.time(), certificate.issuer()), kind, text);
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

/// What an event did to `agent`, if it concerns one. `payload` is null once it is erased.
fn sentence(view: &View, header: &Header, payload: &Json, agent: &str) -> Result<String> {
    let (text, id) = (|name: &str| payload[name].as_str().unwrap_or_default(), header.entity);
    let blueprint = |id: EntityId| {
        let content = view
            .state::<Blueprint>(id)?
            .map(|it| format!("the {} {}", it.content.sort, it.content.name));
        Ok::<_, meshnode_error::Error>(
            content.unwrap_or_else(|| format!("the blueprint {}", id.short())),
        )
    };
    Ok(match &*header.rule {
        erasure::RULE => format!("erased {}", id.short()),
        rule if payload.is_null() => format!("wrote {rule}, whose content is not here"),
        "agent.create" | "agent.add" => format!("created the agent {}", text("name")),
        "key.carry" => {
            let fingerprint = payload["public"]["fingerprint"].as_str().unwrap_or_default();
            format!("brought the retired key {fingerprint} from a former household")
        }
        "key.create" => {
            let verb = if payload["follows"].is_null() { "gave" } else { "replaced the key of" };
            let word = if payload["word"].is_null() { "" } else { ", with the root's word" };
            let with = if payload["follows"].is_null() { "the key" } else { "by" };
            format!("{verb} {agent} {with} {}{word}", text("fingerprint"))
        }
        "owner.attach" if payload["fingerprint"].is_null() => "detached the owner's key".to_owned(),
        "owner.attach" => format!("attached {} as the owner's key", text("fingerprint")),
        "policy.set" | "policy.narrow" => {
            let parts = ["tier", "mesh_host", "domain"]
                .map(text)
                .into_iter()
                .filter(|part| !part.is_empty());
            format!("set the DID policy of {agent}: {}", Vec::from_iter(parts).join(", "))
        }
        "contact.pin" => format!(
            "pinned the contact {} to {}",
            text("name"),
            payload["pgp"][0].as_str().unwrap_or("a DID's key")
        ),
        "contact.remove" => format!(
            "removed the contact {}",
            view.state::<Contact>(id)?.map_or(id.short(), |it| it.name)
        ),
        "connection.open" => {
            format!("let {} act as {agent}, with {} authority", text("client"), text("authority"))
        }
        "connection.close" => format!(
            "shut out {}",
            view.state::<Connection>(id)?.map_or(id.short(), |it| it.access.client)
        ),
        "device.rename" => format!("renamed a device to {}", text("name")),
        "device.start" => "started its daemon".to_owned(),
        "device.stop" => "stopped its daemon".to_owned(),
        "blueprint.install" => format!("installed {} for {agent}", blueprint(id)?),
        "blueprint.remove" => format!("removed {} from {agent}", blueprint(id)?),
        "persona.switch" => format!(
            "had {agent} wear {}",
            text("soul").parse().map_or(Ok("no soul".to_owned()), blueprint)?
        ),
        "persona.anchor" => format!("changed the anchor of {agent}"),
        "job.create" => format!("created the job {}", text("name")),
        rule @ ("job.edit" | "job.ready") => {
            let verb = if rule == "job.edit" { "changed" } else { "approved" };
            format!("{verb} the job {}", view.state::<Job>(id)?.map_or(id.short(), |job| job.name))
        }
        "script.write" => format!("wrote the script {}", text("name")),
        "bond.entangle" => format!("added the owner's signature to the bond with {agent}"),
        rule => format!("wrote {rule}"),
    })
}

pub(super) fn events(
    view: &View,
    names: &Names,
    agents: &[(EntityId, Agent)],
) -> Result<Vec<AuditEntry>> {
    // Each agent's name, by the ids of the entities that are its own.
    let mut owners = BTreeMap::new();
    for (id, agent) in agents {
        owners.extend(
            [*id, Persona::id(view, *id), Bond::id(view, *id)].map(|own| (own, agent.name.clone())),
        );
    }
    let mut entries = Vec::new();
    for position in view.events_ruled_by(&RULES)? {
        let logged = view.event_at(position)?;
        let header = logged.header()?;
        let entity = view.entity_at(logged.entity)?;
        let body = logged
            .body()
            .filter(|_| entity.fold.condition != meshnode_proto::fold::Condition::Erased);
        let payload = body.map_or(Json::Null, |body| payload_json(&body.payload));
        let named = payload["agent"]
            .as_str()
            .and_then(|id| id.parse().ok())
            .or(entity.state::<Blueprint>()?.map(|it| it.agent));
        let agent = owners.get(&named.unwrap_or(header.entity)).cloned();
        let agent = agent.or(entity
            .state::<Connection>()?
            .map(|it| payload["agent"].as_str().map_or(it.access.agent, str::to_owned)));
        let agent = agent.or(payload["maker"]["agent"].as_str().map(str::to_owned));
        let text = sentence(view, &header, &payload, agent.as_deref().unwrap_or("an agent"))?;
        entries.push(AuditEntry {
            agent,
            event: Some(Digest(logged.raw.id().0)),
            void: view.is_void(&logged),
            received: logged.received,
            ..AuditEntry::new(names, (header.time, header.author), &header.rule, text)
        });
    }
    Ok(entries)
}
