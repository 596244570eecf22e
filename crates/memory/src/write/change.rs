//! Turning an [`Edit`] into the event for one record, and doing what follows from that event.

use std::collections::BTreeSet;

use meshnode_proto::EntityId;

use super::{Author, Changed, Edit, Rewording, Sighting, Withdrawal, add::awaits_consent};
use crate::{
    Entry, Error, Field, Invalid, Memory, Result, Shape, Value, Written,
    index::{self, Term},
    model::rules::{Change, Contest},
    read::authorship,
    trust::Gate,
};

impl Edit {
    /// Every field that it sets, takes items from or clears.
    fn fields(&self) -> BTreeSet<Field> {
        self.values.keys().chain(self.remove.keys()).chain(&self.clear).copied().collect()
    }

    /// The items that it gives for `field`.
    fn given_items(&self, field: Field) -> &[String] {
        self.values.get(&field).map_or(&[], Value::texts)
    }

    /// Whether it takes `item` out of the list in `field`.
    fn removes(&self, field: Field, item: &str) -> bool {
        if self.clear.contains(&field) {
            return true;
        }
        let Some(unwanted) = self.remove.get(&field) else { return false };
        unwanted.texts().iter().any(|other| match field.shape() {
            // An id may be given by its first digits.
            Shape::Links => item.starts_with(other.as_str()),
            _ => index::plain(item) == index::plain(other),
        })
    }

    /// The value that it leaves in `field` of `memory`.
    fn new_value(&self, field: Field, memory: &Memory) -> Option<Value> {
        let kept = memory.items(field).iter().filter(|item| !self.removes(field, item));
        if field.shape().is_set() {
            return Some(field.list(kept.chain(self.given_items(field))));
        }
        match self.values.get(&field) {
            Some(given) => Some(given.clone()),
            None if field.shape().is_list() => Some(field.list(kept)),
            None => None,
        }
    }
}

/// Notes in `change` the items that the set in `field` gains and loses from `before` to `after`.
fn note_set_difference(
    change: &mut Change,
    field: Field,
    before: &Memory,
    after: &Memory,
) -> Result<()> {
    let old: BTreeSet<_> = before.items(field).iter().collect();
    let new: BTreeSet<_> = after.items(field).iter().collect();
    // A set that merging has taken over the limit may still be changed, so long as it does not grow.
    if new.len() > old.len().max(field.shape().max_written_items()) {
        return Err(Invalid::TooMany(field).into());
    }
    let added = &new - &old;
    if !added.is_empty() {
        change.add.insert(field, field.list(added));
    }
    let removed = &old - &new;
    if !removed.is_empty() {
        change.remove.insert(field, field.list(removed));
    }
    Ok(())
}

fn join_lines(texts: Vec<&String>) -> String {
    let lines: Vec<&str> = texts.into_iter().map(String::as_str).collect();
    lines.join("\n")
}

impl Author<'_, '_> {
    /// Like [`Author::edit`], once the values are prepared.
    pub(super) fn change_with_twins(&mut self, entry: Entry, edit: Edit) -> Result<Changed> {
        let twins = self.twins(&entry)?;
        let mut changed = self.change(entry, edit.clone())?;
        for twin in twins {
            let of_twin = self.change(twin, edit.clone())?;
            if of_twin.event.is_some() {
                changed.event = changed.event.or(of_twin.event);
                changed.along.push(of_twin.id);
            }
            changed.along.extend(of_twin.along);
        }
        Ok(changed)
    }

    /// Changes one record.
    fn change(&mut self, entry: Entry, mut edit: Edit) -> Result<Changed> {
        let id = entry.id;
        let stored = self.stored(id)?;
        let mut before = self.state_to_edit(&entry, &stored)?;
        let has_overflow = before.rivals.len() > stored.rivals.len();
        if edit.revises {
            before.clear_assessments();
        }
        self.link_to_sources(&entry, &mut edit)?;

        let mut change = Change {
            reason: self.reason_for_history(edit.reason.take(), edit.asked_by.as_deref())?,
            revises: edit.revises,
            stamp: self.writer.random_stamp(),
            ..Change::default()
        };
        let after = self.note_differences(&mut change, &entry, &before, &edit)?;
        if change.is_empty() {
            return Ok(self.changed(id, None));
        }
        self.check_permission(&entry, &edit, &before, &after)?;

        let event = self.writer.commit(id, &change)?;
        if has_overflow {
            self.list_overflowed_rivals(&entry)?;
        }
        let is_whole_text = change.set.contains_key(&Field::Text) && edit.splice.is_none();
        self.note_change_of_words(id, &stored, is_whole_text)?;
        let turns_local = after.has(Field::LocalOnly) && !before.has(Field::LocalOnly);
        let along = if turns_local { self.mark_descendants_local(id)? } else { Vec::new() };
        Ok(Changed {
            awaits_consent: awaits_consent(&after),
            along,
            ..self.changed(id, Some(event))
        })
    }

    /// The state that an edit of `entry` is compared with. It has all of the memory's rivals, and
    /// only the flags that are `stored`, not those that it has through twins or sources.
    fn state_to_edit(&self, entry: &Entry, stored: &Memory) -> Result<Memory> {
        let mut memory = entry.memory.clone();
        for flag in [Field::Forgotten, Field::Protected, Field::LocalOnly] {
            memory.put(flag, stored.fields.get(&flag).cloned());
        }
        if !memory.rivals.is_empty() {
            memory.rivals.extend(self.reader().overflowed_rivals(entry)?);
        }
        Ok(memory)
    }

    /// Checks the sources and evidence that `edit` adds. If a source is local-only, it has the edit
    /// set that mark too.
    fn link_to_sources(&mut self, entry: &Entry, edit: &mut Edit) -> Result<()> {
        let sources: Vec<EntityId> =
            edit.given_items(Field::DerivedFrom).iter().flat_map(|id| id.parse()).collect();
        let is_own_evidence = edit.given_items(Field::Evidence).contains(&entry.id.to_string());
        if is_own_evidence || self.reader().is_beneath(entry.id, sources.clone())? {
            return Err(Invalid::Cycle.into());
        }
        let is_local_only = self.derive(entry.memory.kind, &sources)?;
        if is_local_only {
            edit.values.insert(Field::LocalOnly, Value::SET);
        }
        Ok(())
    }

    /// Notes in `change` what `edit` does to the state `before`, and returns the state after it.
    fn note_differences(
        &self,
        change: &mut Change,
        entry: &Entry,
        before: &Memory,
        edit: &Edit,
    ) -> Result<Memory> {
        let mut after = before.clone();
        for field in edit.fields() {
            after.put(field, edit.new_value(field, before));
            if field.shape().is_set() {
                note_set_difference(change, field, before, &after)?;
                continue;
            }
            let present = before.present(field);
            let value = after.fields.get(&field);
            let rivals = || before.rivals.iter().filter(|rival| rival.field() == field);
            let is_in_conflict = rivals().next().is_some();
            let needs_write = present.value() != value
                || is_in_conflict
                || self.must_restate_flag(entry, edit, field)?;
            if !needs_write {
                continue;
            }
            change.set.insert(field, value.cloned());
            // A write that the event does not name as replaced stays as a rival.
            let keeps_old_words = edit.keeps_both && field.is_prose();
            if !keeps_old_words {
                change.replaces.extend(rivals().chain([&present]).map(Written::fingerprint));
            }
        }
        Ok(after)
    }

    /// Whether `edit` needs an event for `field`, though the stored value stays as it is.
    fn must_restate_flag(&self, entry: &Entry, edit: &Edit, field: Field) -> Result<bool> {
        let is_cleared = edit.clear.contains(&field);
        Ok(match field {
            // The owner releases it from the mark of its sources.
            Field::LocalOnly => is_cleared && entry.memory.has(field),
            // The owner's protection binds agents, where an agent's own does not.
            Field::Protected if self.lens.is_owner() && !is_cleared => {
                !self.reader().is_set_by_owner(entry, field)?
            }
            _ => false,
        })
    }

    /// Fails if the owner's protection, distrust of whoever asks, or the privacy context forbids
    /// the change from `before` to `after`.
    fn check_permission(
        &self,
        entry: &Entry,
        edit: &Edit,
        before: &Memory,
        after: &Memory,
    ) -> Result<()> {
        if self.is_locked_out_of(entry)? {
            return Err(Error::OwnerProtected(entry.id));
        }
        let new_source = edit.values.get(&Field::Source).map(|source| source.texts().concat());
        let asked_by = edit.asked_by.as_deref().or(new_source.as_deref());
        // Anyone may add to the record of what they said themselves.
        let is_own_record =
            Gate::of_adding(before.kind).is_none() && asked_by == before.word(Field::Source);
        if !is_own_record {
            self.reader().pass(Gate::of_changing(before), asked_by, before)?;
        }
        // From inside a context, a memory cannot be shared with anyone new.
        if let Some(context) = &self.lens.context {
            let old_audience: BTreeSet<_> = before.audience().collect();
            if after.audience().any(|name| name != *context && !old_audience.contains(&name)) {
                return Err(Error::Widens(entry.id));
            }
        }
        Ok(())
    }

    /// What the history is to say of why a change was made, and on whose word.
    pub(super) fn reason_for_history(
        &mut self,
        reason: Option<String>,
        asked_by: Option<&str>,
    ) -> Result<Option<String>> {
        let mut parts = Vec::new();
        if let Some(reason) = reason
            && !reason.trim().is_empty()
        {
            parts.push(reason);
        }
        if let Some(source) = asked_by {
            parts.push(format!("on the word of {source}"));
        }
        if parts.is_empty() {
            return Ok(None);
        }
        let mut reason = parts.join("; ");
        Field::Reason.check(&reason.as_str().into())?;
        self.mask(&mut reason);
        Ok(Some(reason))
    }

    /// Puts the rivals that a memory's state had no room for back into it, as far as they now fit.
    fn list_overflowed_rivals(&mut self, entry: &Entry) -> Result<()> {
        let rivals = self.reader().overflowed_rivals(entry)?;
        if !rivals.is_empty() {
            self.writer.commit(entry.id, &Contest { rivals })?;
        }
        Ok(())
    }

    /// Notes how the words of the memory `id` differ from what they were `before`.
    fn note_change_of_words(
        &mut self,
        id: EntityId,
        before: &Memory,
        is_whole_text: bool,
    ) -> Result<()> {
        let after = self.stored(id)?;
        self.rewordings.push(Rewording {
            id,
            before: Sighting::of(before),
            after: Sighting::of(&after),
            is_whole_text,
        });
        let lost = join_lines(authorship::texts_lost(before, &after));
        if self.lens.is_owner() && !lost.is_empty() {
            let kept = join_lines(authorship::texts_of(&after));
            self.withdrawals.push(Withdrawal { id, lost, kept: Some(kept) });
        }
        Ok(())
    }

    /// Gives all that was made from a memory a local-only mark of its own, which an export or a later
    /// change of its sources does not lose. Returns the ids of those that had none.
    fn mark_descendants_local(&mut self, id: EntityId) -> Result<Vec<EntityId>> {
        let mut waiting = vec![id];
        let mut marked = Vec::new();
        while let Some(source) = waiting.pop() {
            let made_from_source = Term::of_key(Field::DerivedFrom, &source.to_string());
            let rows = self.reader().rows_with(made_from_source)?;
            for Entry { id, .. } in self.reader().all_at(rows)? {
                let memory = self.stored(id)?;
                if memory.has(Field::LocalOnly) || !self.may_change(&memory) {
                    continue;
                }
                let change = Change {
                    set: [(Field::LocalOnly, Some(Value::SET))].into(),
                    replaces: [memory.present(Field::LocalOnly).fingerprint()].into(),
                    stamp: self.writer.random_stamp(),
                    ..Change::default()
                };
                self.writer.commit(id, &change)?;
                waiting.push(id);
                marked.push(id);
            }
        }
        Ok(marked)
    }
}
