//! Scripts, souls and skills that two devices replaced while apart. Only the owner is shown them.

use meshnode_error::Result;
use meshnode_identity::{Agent, blueprint::Blueprint};
use meshnode_jobs::Script;
use meshnode_memory::{Changed, Error as MemoryError, Field, Lens, Written};
use meshnode_proto::{EntityId, Kind};
use meshnode_session::names::Names;
use meshnode_store::{View, Writer};

use super::{ConflictEntry, Settle, VersionEntry};
use crate::ops::{identity::take_off, jobs::check_unused};

/// A kind whose changes replace all that it says.
trait Text: Kind {
    /// What it is, its name, and the agent whose it is.
    fn title(&self) -> (&'static str, &str, Option<EntityId>);
    /// Its text and what else it says, unless it is removed.
    fn said(self) -> Option<(String, Vec<String>)>;
}

impl Text for Script {
    fn title(&self) -> (&'static str, &str, Option<EntityId>) {
        (Self::NAME, &self.name, None)
    }

    fn said(self) -> Option<(String, Vec<String>)> {
        let agent = self.maker.agent.map(|name| format!("written by {name}"));
        let context = self.maker.context.map(|name| format!("in the context {name}"));
        let detail = agent.into_iter().chain(context).chain([self.description]);
        (!self.deleted).then(|| (self.text, detail.collect()))
    }
}

impl Text for Blueprint {
    fn title(&self) -> (&'static str, &str, Option<EntityId>) {
        (self.content.sort.name(), &self.content.name, Some(self.agent))
    }

    fn said(self) -> Option<(String, Vec<String>)> {
        let grants = self.content.grants.iter().map(|context| format!("granted to {context}"));
        (!self.removed).then(|| (self.content.text, grants.chain([self.content.summary]).collect()))
    }
}

/// The different things that devices made of `id`, from the one that holds.
fn versions<K: Text>(view: &View, id: EntityId) -> Result<Vec<VersionEntry>> {
    let mut versions = Vec::<VersionEntry>::new();
    for rival in view.rivals::<K>(id)? {
        let (text, detail) = rival.state.said().unzip();
        let value = Written(Field::Text, text.as_deref().map(Into::into), 0);
        let parts = detail.into_iter().flatten().filter(|part| !part.is_empty());
        let detail = parts.reduce(|all, part| format!("{all}; {part}"));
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

fn of<K: Text>(view: &View) -> Result<Vec<ConflictEntry>> {
    let mut conflicts = Vec::new();
    for (id, held) in view.all::<K>()? {
        let versions = versions::<K>(view, id)?;
        if versions.len() > 1 {
            let ((of, name, agent), field) = (held.title(), Field::Text.name());
            let agent =
                agent.map(|id| view.state::<Agent>(id)).transpose()?.flatten().map(|it| it.name);
            conflicts.push(ConflictEntry {
                id,
                of,
                name: Some(name.to_owned()),
                agent,
                field,
                versions,
            });
        }
    }
    Ok(conflicts)
}

/// Those that `lens` is shown.
pub(super) fn in_conflict(view: &View, lens: &Lens) -> Result<Vec<ConflictEntry>> {
    if !lens.sees_all() {
        return Ok(Vec::new());
    }
    Ok(of::<Script>(view)?.into_iter().chain(of::<Blueprint>(view)?).collect())
}

/// Whether the script `id` is in conflict.
pub(crate) fn is_disputed(view: &View, id: EntityId) -> Result<bool> {
    Ok(versions::<Script>(view, id)?.len() > 1)
}

/// Does as `input` asks, if it names one of those that `lens` is shown.
pub(super) fn settle(writer: &mut Writer, lens: &Lens, input: &Settle) -> Result<Option<Changed>> {
    let found = in_conflict(writer, lens)?.into_iter().find(|it| input.id.matches(&it.id));
    let Some(ConflictEntry { id, versions, .. }) = found else { return Ok(None) };
    // This fails if the digits start another id too.
    writer.find_entity(&input.id)?;
    let kept = versions.iter().find(|it| it.number == input.keep).and_then(|it| it.event);
    let event = writer.repeat(kept.ok_or(MemoryError::NoSuchVersion(versions.len()))?)?;
    if let Some(script) = writer.state::<Script>(id)?.filter(|it| it.deleted) {
        check_unused(writer, &script.name)?;
    }
    if let Some(soul) = writer.state::<Blueprint>(id)?.filter(|it| it.removed) {
        take_off(writer, soul.agent, id)?;
    }
    Ok(Some(Changed::new(id, Some(event))))
}
