//! Scripts, souls and skills that two devices replaced while apart. Only the owner is shown them.

use meshnode_identity::blueprint::Blueprint;
use meshnode_jobs::Script;
use meshnode_memory::{Field, Lens, Written};
use meshnode_store::{Kind, View};

use super::{ConflictEntry, VersionEntry};
use crate::{Result, names::Names};

/// A kind whose changes replace all that it says.
trait Text: Kind {
    /// What it is, and its name.
    fn title(&self) -> (&'static str, &str);
    /// Its text and what else it says, unless it is removed.
    fn said(self) -> Option<(String, String)>;
}

impl Text for Script {
    fn title(&self) -> (&'static str, &str) {
        (Self::NAME, &self.name)
    }

    fn said(self) -> Option<(String, String)> {
        (!self.deleted).then_some((self.text, self.description))
    }
}

impl Text for Blueprint {
    fn title(&self) -> (&'static str, &str) {
        (self.content.sort.name(), &self.content.name)
    }

    fn said(self) -> Option<(String, String)> {
        let grants = self.content.grants.iter().map(|context| format!("granted to {context}"));
        let detail = [self.content.summary].into_iter().filter(|it| !it.is_empty()).chain(grants);
        (!self.removed).then(|| (self.content.text, Vec::from_iter(detail).join("; ")))
    }
}

fn of<K: Text>(view: &View) -> Result<Vec<ConflictEntry>> {
    let mut conflicts = Vec::new();
    for (id, held) in view.all::<K>()? {
        let mut versions = Vec::<VersionEntry>::new();
        for rival in view.rivals::<K>(id)? {
            let (text, detail) = rival.state.said().unzip();
            let value = Written(Field::Text, text.as_deref().map(Into::into), 0);
            let detail = detail.filter(|detail| !detail.is_empty());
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
        if versions.len() > 1 {
            let ((of, name), field) = (held.title(), Field::Text.name());
            conflicts.push(ConflictEntry { id, of, name: Some(name.to_owned()), field, versions });
        }
    }
    Ok(conflicts)
}

/// Those that `lens` is shown.
pub(in crate::ops) fn in_conflict(view: &View, lens: &Lens) -> Result<Vec<ConflictEntry>> {
    if !lens.sees_all() {
        return Ok(Vec::new());
    }
    Ok(of::<Script>(view)?.into_iter().chain(of::<Blueprint>(view)?).collect())
}
