//! Hiding memories, and bringing them back.

use meshnode_proto::IdPrefix;

use super::{Author, Changed, Withdrawal};
use crate::{
    Entry, Error, Field, Filter, Invalid, Reader, Result,
    model::rules::{Forget, Recover},
    trust::Gate,
};

impl Reader<'_> {
    /// What forgetting by `filter` would do, or recovering if `forgotten` is false. Returns the
    /// memories that would change, and then the protected ones that would be passed over.
    ///
    /// A filter that would take everything is refused.
    pub fn sweep(&self, filter: &Filter, forgotten: bool) -> Result<(Vec<Entry>, Vec<Entry>)> {
        let mut names = filter.keys.iter().map(|(_, key)| key).chain(&filter.about);
        if *filter == Filter::default() || names.any(|name| name.trim().is_empty()) {
            return Err(Invalid::EmptyFilter.into());
        }
        let mut chosen = self.newest(filter, !forgotten, usize::MAX)?;
        chosen.retain(|entry| self.lens.stacks.contains(&entry.memory.stack));
        let is_passed_over = |entry: &Entry| forgotten && entry.memory.has(Field::Protected);
        Ok(chosen.into_iter().partition(|entry| !is_passed_over(entry)))
    }
}

impl Author<'_, '_> {
    /// Forgets a memory and its twins, perhaps because someone asked.
    pub fn forget(&mut self, id: &IdPrefix, asked_by: Option<&str>) -> Result<Changed> {
        let entry = self.own(id)?;
        if entry.memory.has(Field::Forgotten) {
            // The owner's word still adds something to an agent's: no agent can undo it.
            let is_news =
                self.lens.is_owner() && !self.reader().is_set_by_owner(&entry, Field::Forgotten)?;
            if !is_news {
                return Ok(self.changed(entry.id, None));
            }
        } else if self.is_locked_out_of(&entry)? {
            return Err(Error::OwnerProtected(entry.id));
        } else if entry.memory.has(Field::Protected) {
            return Err(Error::Protected(entry.id));
        }
        self.reader().pass(Some(Gate::AskDeletion), asked_by, &entry.memory)?;
        self.hide(&entry)
    }

    /// Writes the events that forget `entry` and its twins.
    pub(super) fn hide(&mut self, entry: &Entry) -> Result<Changed> {
        let along: Vec<_> = self.twins(entry)?.iter().map(|twin| twin.id).collect();
        for &twin in &along {
            self.writer.commit(twin, &Forget {})?;
        }
        let event = self.writer.commit(entry.id, &Forget {})?;
        if self.lens.is_owner() {
            let texts: Vec<_> = entry.memory.prose().map(String::as_str).collect();
            let lost = texts.join("\n");
            for &id in along.iter().chain([&entry.id]) {
                self.withdrawals.push(Withdrawal { id, lost: lost.clone(), kept: None });
            }
        }
        Ok(Changed { along, ..self.changed(entry.id, Some(event)) })
    }

    /// Undoes [`Author::forget`].
    pub fn recover(&mut self, id: &IdPrefix) -> Result<Changed> {
        let entry = self.own(id)?;
        let mut event = None;
        let mut along = Vec::new();
        for id in self.twins(&entry)?.iter().chain([&entry]).map(|record| record.id) {
            if self.stored(id)?.has(Field::Forgotten) {
                event = Some(self.writer.commit(id, &Recover {})?);
                along.push(id);
            }
        }
        along.retain(|id| *id != entry.id);
        Ok(Changed { along, ..self.changed(entry.id, event) })
    }
}
