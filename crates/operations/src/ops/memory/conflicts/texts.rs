//! Scripts, souls and skills that two devices replaced while apart. Only the owner is shown them.

use meshnode_error::Result;
use meshnode_identity::{
    Agent,
    blueprint::{Blueprint, Sort},
};
use meshnode_jobs::Script;
use meshnode_memory::{Changed, Error as MemoryError, Field, Lens, Value, Written};
use meshnode_proto::{EntityId, Kind};
use meshnode_session::names::Names;
use meshnode_store::{View, Writer};

use super::{ConflictEntry, ConflictSubject, Settle, VersionEntry};
use crate::ops::identity::take_off;

/// A kind whose changes replace all that it says.
trait Text: Kind {
    fn subject(&self) -> ConflictSubject;
    fn name(&self) -> &str;
    /// The agent that it belongs to, if it is one agent's.
    fn agent(&self) -> Option<EntityId>;
    /// What it says, unless it is removed.
    fn into_content(self) -> Option<Content>;
}

/// What one version of a script, soul or skill says.
struct Content {
    text: String,
    /// What goes with the text, such as its writer and its description. Some may be empty.
    details: Vec<String>,
}

impl Content {
    /// Its details on one line, if it has any.
    fn detail(&self) -> Option<String> {
        let parts: Vec<_> =
            self.details.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
        if parts.is_empty() { None } else { Some(parts.join("; ")) }
    }
}

impl Text for Script {
    fn subject(&self) -> ConflictSubject {
        ConflictSubject::Script
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn agent(&self) -> Option<EntityId> {
        None
    }

    fn into_content(self) -> Option<Content> {
        if self.deleted {
            return None;
        }
        let mut details = Vec::new();
        if let Some(agent) = self.maker.agent {
            details.push(format!("written by {agent}"));
        }
        if let Some(context) = self.maker.context {
            details.push(format!("in the context {context}"));
        }
        details.push(self.description);
        Some(Content { text: self.text, details })
    }
}

impl Text for Blueprint {
    fn subject(&self) -> ConflictSubject {
        match self.content.sort {
            Sort::Soul => ConflictSubject::Soul,
            Sort::Skill => ConflictSubject::Skill,
        }
    }

    fn name(&self) -> &str {
        &self.content.name
    }

    fn agent(&self) -> Option<EntityId> {
        Some(self.agent)
    }

    fn into_content(self) -> Option<Content> {
        if self.removed {
            return None;
        }
        let grants = self.content.grants.iter();
        let mut details: Vec<_> = grants.map(|context| format!("granted to {context}")).collect();
        details.push(self.content.summary);
        Some(Content { text: self.content.text, details })
    }
}

/// The different things that devices made of `id`, starting with the one that holds.
fn versions<K: Text>(view: &View, id: EntityId) -> Result<Vec<VersionEntry>> {
    let mut versions = Vec::<VersionEntry>::new();
    for rival in view.rivals::<K>(id)? {
        let content = rival.state.into_content();
        let detail = content.as_ref().and_then(Content::detail);
        let value = Written(Field::Text, content.map(|content| Value::Text(content.text)), 0);
        if !versions.iter().any(|other| other.value == value && other.detail == detail) {
            versions.push(VersionEntry {
                number: versions.len() + 1,
                value,
                detail,
                event: Some(rival.event),
                device: Some(Names::of(view)?.get(rival.author)),
                time: Some(rival.time),
            });
        }
    }
    Ok(versions)
}

fn conflicts_of_kind<K: Text>(view: &View) -> Result<Vec<ConflictEntry>> {
    let mut conflicts = Vec::new();
    for (id, current) in view.all::<K>()? {
        let versions = versions::<K>(view, id)?;
        if versions.len() <= 1 {
            continue;
        }
        let agent = match current.agent() {
            Some(agent) => view.state::<Agent>(agent)?,
            None => None,
        };
        conflicts.push(ConflictEntry {
            id,
            of: current.subject(),
            name: Some(current.name().to_owned()),
            agent: agent.map(|agent| agent.name),
            field: Field::Text.name(),
            versions,
        });
    }
    Ok(conflicts)
}

/// The conflicts of scripts, souls and skills that `lens` is shown.
pub(super) fn in_conflict(view: &View, lens: &Lens) -> Result<Vec<ConflictEntry>> {
    if !lens.sees_all() {
        return Ok(Vec::new());
    }
    let mut conflicts = conflicts_of_kind::<Script>(view)?;
    conflicts.extend(conflicts_of_kind::<Blueprint>(view)?);
    Ok(conflicts)
}

/// Settles the conflict that `input` names, if it is one of a text and `lens` is shown it.
pub(super) fn settle(writer: &mut Writer, lens: &Lens, input: &Settle) -> Result<Option<Changed>> {
    let conflicts = in_conflict(writer, lens)?;
    let found = conflicts.into_iter().find(|conflict| input.id.matches(&conflict.id));
    let Some(ConflictEntry { id, versions, .. }) = found else { return Ok(None) };
    // This fails if the digits start another id too.
    writer.find_entity(&input.id)?;
    let kept = versions.iter().find(|version| version.number == input.keep);
    let Some(kept_event) = kept.and_then(|version| version.event) else {
        return Err(MemoryError::NoSuchVersion(versions.len()).into());
    };
    let event = writer.repeat(kept_event)?;

    // Keeping a removal has the same conditions and effects as the removal had.
    if let Some(script) = writer.state::<Script>(id)?
        && script.deleted
    {
        Script::check_unused(writer, &script.name)?;
    }
    if let Some(blueprint) = writer.state::<Blueprint>(id)?
        && blueprint.removed
    {
        take_off(writer, blueprint.agent, id)?;
    }
    Ok(Some(Changed::new(id, Some(event))))
}
