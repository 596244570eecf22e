//! Void events: what removed devices wrote that does not stand.

use meshnode_error::{Class, Explain, Result};
use meshnode_memory::timestamp;
use meshnode_proto::{EntityId, EventId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::Error as StoreError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    entry::{self, InputError},
    ops::events::{
        adoption::{Adopted, adopt, adoptable_event},
        envelope::{payload_json, summary},
    },
};

/// Lists the void events that nobody has adopted.
pub struct Quarantine;

/// A void event.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VoidEntry {
    /// Its hash.
    pub event: EventId,
    /// What it would change.
    pub id: EntityId,
    /// Its author's name.
    pub device: String,
    /// When its author says that it was written.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// Its rule.
    pub rule: String,
    /// Its payload, if that is here. An event without one cannot be adopted.
    pub change: Option<serde_json::Value>,
    /// The change in a few words.
    pub summary: String,
}

impl Operation for Quarantine {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<VoidEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<VoidEntry>> {
        session.read(|view| {
            let names = Names::of(view)?;
            let mut entries = Vec::new();
            for position in view.void_events()? {
                let Some((logged, header)) = adoptable_event(view, position)? else { continue };
                let body = logged.body();
                entries.push(VoidEntry {
                    event: logged.raw.id(),
                    id: header.entity,
                    device: names.get(header.author),
                    time: header.time,
                    summary: summary(
                        &header.rule,
                        body.as_ref().map(|body| body.payload.as_slice()),
                    ),
                    rule: header.rule,
                    change: body.map(|body| payload_json(&body.payload)),
                });
            }
            Ok(entries)
        })
    }
}

/// Writes void changes again, as this device's own.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Adopt {
    /// Events, or memories for all of their void events
    #[arg(value_name = "ID", group = "which")]
    #[serde(default)]
    #[schemars(extend("x-keeps-empty" = true))]
    pub ids: Vec<IdPrefix>,
    /// Adopt everything that this device wrote
    #[arg(long, value_name = "NAME", group = "which")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub device: Option<String>,
}

/// Nothing in quarantine that can be adopted has this id.
#[derive(Debug, thiserror::Error)]
#[error("nothing in quarantine that can be adopted has the id {0}")]
pub struct NotInQuarantine(pub IdPrefix);

impl Explain for NotInQuarantine {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        Some("`meshnode quarantine` lists what is there".to_owned())
    }
}

/// Fails unless `id` stands for adopted events of exactly one record.
fn check_one_record(id: &IdPrefix, adopted: &[Adopted]) -> Result<()> {
    let mut named =
        adopted.iter().filter(|adopted| id.matches(&adopted.event) || id.matches(&adopted.entity));
    let first = named.next().ok_or_else(|| NotInQuarantine(id.clone()))?;
    if named.any(|other| other.entity != first.entity) {
        return Err(StoreError::Ambiguous(id.to_string()).into());
    }
    Ok(())
}

impl Operation for Adopt {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Vec<EventId>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<EventId>> {
        if self.ids.is_empty() && self.device.is_none() {
            return Err(InputError::MissingAll(&["ids", "device"]).into());
        }
        entry::at_most_one(&[("ids", !self.ids.is_empty()), ("device", self.device.is_some())])?;
        session.write(|writer| {
            let author = match &self.device {
                Some(name) => Some(Names::of(writer)?.find(writer, name)?),
                None => None,
            };
            let adopted = adopt(writer, |event, header| {
                author == Some(header.author)
                    || self.ids.iter().any(|id| id.matches(&event) || id.matches(&header.entity))
            })?;
            // A failure here rolls the adoptions back.
            for id in &self.ids {
                check_one_record(id, &adopted)?;
            }
            Ok(adopted.into_iter().map(|adopted| adopted.event).collect())
        })
    }
}
