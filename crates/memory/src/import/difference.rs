//! What a copy of a memory, on its way in, changes about the one that is here.
//!
//! A field that was changed here is never overwritten: if the copy has changed it too, that is a
//! conflict. And since a copy may be an old one, it can take access away but not give it back.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, Time, fold::Condition};
use meshnode_store::{Entity, Step, View, Writer};

use super::importer::Lifetime;
use crate::{
    Field, Memory, Result, Value, Written,
    model::rules::{Change, Forget, Restate},
};

/// Follows one field through the history of the memory here, to learn what is new in the copy.
struct FieldHistory<'a> {
    field: Field,
    /// The copy's value.
    incoming: Option<&'a Value>,
    /// The value that earlier imports from the same program left.
    imported: Option<Value>,
    /// Whether the memory has had the copy's value before.
    is_known: bool,
    /// For a set, the items that the memory has had before.
    known_items: BTreeSet<String>,
}

fn gives_access(field: Field) -> bool {
    matches!(field, Field::Grants | Field::Consents)
}

fn items(value: Option<&Value>) -> &[String] {
    value.map_or(&[], Value::texts)
}

fn item_set(value: Option<&Value>) -> BTreeSet<&String> {
    items(value).iter().collect()
}

impl<'a> FieldHistory<'a> {
    fn new(field: Field, incoming: Option<&'a Value>) -> Self {
        // Every field starts out unset, so an unset one is no news.
        let is_known = incoming.is_none();
        Self { field, incoming, imported: None, is_known, known_items: BTreeSet::new() }
    }

    /// Follows an event that an earlier import from the same program wrote.
    fn follow_import(&mut self, before: Option<&Memory>, after: &Memory, lifetime: Lifetime) {
        let field = self.field;
        let old = before.and_then(|memory| memory.fields.get(&field));
        let new = after.fields.get(&field);
        if old == new {
            return;
        }
        // If the copy is the source's latest state, a value that the source has gone back to is
        // news again.
        let is_latest = lifetime == Lifetime::Foreign;
        if field.shape().is_set() {
            let old = item_set(old);
            let new = item_set(new);
            let removed = &old - &new;
            let added = &new - &old;
            if is_latest && !gives_access(field) {
                self.known_items.retain(|item| !removed.contains(item));
            }
            let kept = &item_set(self.imported.as_ref()) - &removed;
            self.imported = Some(field.list(&kept | &added));
        } else {
            self.imported = new.cloned();
            if is_latest {
                self.is_known = false;
            }
        }
    }

    /// Notes the values that the memory has `after` an event, whoever wrote it.
    fn note_known(&mut self, before: Option<&Memory>, after: &Memory) {
        let field = self.field;
        let old = before.and_then(|memory| memory.fields.get(&field));
        let new = after.fields.get(&field);
        let is_incoming = |Written(rival_field, value, _): &Written| {
            *rival_field == field && value.as_ref() == self.incoming
        };
        if new == self.incoming || after.rivals.iter().any(is_incoming) {
            self.is_known = true;
        }
        if old != new && field.shape().is_set() {
            self.known_items.extend(after.items(field).iter().cloned());
        }
    }

    /// Whether the copy gives access again that was given before, and since taken away.
    fn is_shared_again(&self, current: &Memory, copy: &Memory) -> bool {
        let was_withdrawn = |item: &String| {
            self.known_items.contains(item)
                && !items(self.imported.as_ref()).contains(item)
                && !current.items(self.field).contains(item)
        };
        gives_access(self.field) && copy.items(self.field).iter().any(was_withdrawn)
    }

    /// The change that brings the copy's news about this field into the `current` memory.
    fn change(&self, current: &Memory, lifetime: Lifetime) -> Option<Change> {
        let change = if self.field.shape().is_set() {
            self.change_to_set(current, lifetime)
        } else if self.field.is_tally() {
            self.change_to_tally(current, lifetime)
        } else {
            self.change_to_value(current, lifetime)
        };
        (!change.is_empty()).then_some(change)
    }

    /// Adds the items that are new, and removes those that the source gave and has since dropped.
    fn change_to_set(&self, current: &Memory, lifetime: Lifetime) -> Change {
        let field = self.field;
        let incoming = items(self.incoming);
        let mut change = Change::default();

        let added = field.list(incoming.iter().filter(|item| !self.known_items.contains(*item)));
        if !added.texts().is_empty() {
            change.add.insert(field, added);
        }

        let may_remove = match lifetime {
            Lifetime::Foreign => field != Field::Subjects,
            Lifetime::Exported => gives_access(field),
            Lifetime::Fixed | Lifetime::Partial | Lifetime::Deleted => false,
        };
        if may_remove {
            let is_dropped = |item: &&String| {
                incoming.binary_search(item).is_err()
                    && current.items(field).binary_search(item).is_ok()
            };
            let removed = field.list(items(self.imported.as_ref()).iter().filter(is_dropped));
            if !removed.texts().is_empty() {
                change.remove.insert(field, removed);
            }
        }
        change
    }

    /// Raises a count or a date to the copy's. Each household keeps its own, so an export does not.
    fn change_to_tally(&self, current: &Memory, lifetime: Lifetime) -> Change {
        let mut change = Change::default();
        if let Some(&Value::Number(incoming)) = self.incoming
            && lifetime != Lifetime::Exported
            && Some(incoming) > current.number(self.field)
        {
            change.set.insert(self.field, Some(Value::Number(incoming)));
        }
        change
    }

    /// Sets a value that is new. If the field was changed here too, the two are left in conflict.
    fn change_to_value(&self, current: &Memory, lifetime: Lifetime) -> Change {
        let mut change = Change::default();
        if self.is_known {
            return change;
        }
        let present = current.present(self.field);
        let was_never_set = matches!(present, Written(_, None, 0));
        let is_as_imported = lifetime != Lifetime::Exported && present.1 == self.imported;
        if was_never_set || is_as_imported {
            change.replaces.insert(present.fingerprint());
        }
        change.set.insert(self.field, self.incoming.cloned());
        change
    }
}

/// An empty history for each value of `copy` that is compared: its rival values, then its fields.
fn fields_to_compare<'a>(
    current: &Memory,
    copy: &'a Memory,
    lifetime: Lifetime,
) -> Vec<FieldHistory<'a>> {
    if lifetime == Lifetime::Deleted {
        return Vec::new();
    }
    let is_compared = |field: Field| match field {
        Field::Forgotten | Field::Position => false,
        // A poorer export of one record must not undo what a fuller one said.
        Field::SourceType => copy.word(field) != Some("imported"),
        Field::Details => lifetime == Lifetime::Foreign || !current.has(field),
        _ => true,
    };
    let fields: BTreeSet<Field> =
        copy.fields.keys().chain(current.fields.keys()).copied().collect();
    let values = fields.into_iter().map(|field| FieldHistory::new(field, copy.fields.get(&field)));
    let rivals = copy
        .rivals
        .iter()
        .map(|Written(field, value, _)| FieldHistory::new(*field, value.as_ref()));
    rivals.chain(values).filter(|history| is_compared(history.field)).collect()
}

/// The events that bring a copy's news into the memory that is here.
#[derive(Default)]
pub(super) struct Difference {
    changes: Vec<Change>,
    forgets: bool,
    /// The further times at which the copy was said.
    restated: Vec<Time>,
    /// Whether the source has recovered the memory, or shared it again, which is not followed.
    pub is_reopened: bool,
}

impl Difference {
    /// Compares `copy` with the memory `here`. Events with this `trigger` are taken for those of
    /// earlier imports from the same program.
    pub fn between(
        view: &View,
        here: &Entity,
        copy: &Memory,
        lifetime: Lifetime,
        trigger: &str,
    ) -> Result<Self> {
        if lifetime == Lifetime::Fixed || here.fold.condition != Condition::Whole {
            return Ok(Self::default());
        }
        let Some(current) = here.state::<Memory>()? else { return Ok(Self::default()) };
        let mut histories = fields_to_compare(&current, copy, lifetime);

        let mut before: Option<Memory> = None;
        let mut was_forgotten = false;
        let mut was_forgotten_by_import = false;
        view.history(here, |step: Step<Memory>| {
            let Some(after) = step.state else { return };
            let is_import = step.body.is_some_and(|body| body.trigger == trigger);
            for history in &mut histories {
                if is_import {
                    history.follow_import(before.as_ref(), &after, lifetime);
                }
                history.note_known(before.as_ref(), &after);
            }
            if after.has(Field::Forgotten) && !was_forgotten {
                was_forgotten = true;
                was_forgotten_by_import = is_import;
            }
            before = Some(after);
        })?;

        let is_forgotten = copy.has(Field::Forgotten) || lifetime == Lifetime::Deleted;
        let is_recovered =
            was_forgotten_by_import && current.has(Field::Forgotten) && !is_forgotten;
        let is_shared_again =
            histories.iter().any(|history| history.is_shared_again(&current, copy));
        Ok(Self {
            is_reopened: lifetime == Lifetime::Foreign && (is_recovered || is_shared_again),
            changes: histories
                .iter()
                .filter_map(|history| history.change(&current, lifetime))
                .collect(),
            restated: copy.restated.difference(&current.times_said()).copied().collect(),
            forgets: is_forgotten && !was_forgotten,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.restated.is_empty() && !self.forgets
    }

    pub fn write(self, writer: &mut Writer, id: EntityId) -> Result<()> {
        for change in self.changes {
            let stamp = writer.random_stamp();
            writer.commit(id, &Change { stamp, ..change })?;
        }
        for time in self.restated {
            writer.commit(id, &Restate { time })?;
        }
        if self.forgets {
            writer.commit(id, &Forget {})?;
        }
        Ok(())
    }
}
