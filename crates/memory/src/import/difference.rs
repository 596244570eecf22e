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

/// One field through the history of the memory here.
struct Track<'a> {
    field: Field,
    /// The copy's value.
    theirs: Option<&'a Value>,
    /// What earlier imports from the same program left it at.
    said: Option<Value>,
    /// Whether the copy's value is no news, and for a set, which of its items are not.
    is_known: bool,
    known: BTreeSet<String>,
}

fn gives_access(field: Field) -> bool {
    matches!(field, Field::Grants | Field::Consents)
}

impl Track<'_> {
    /// Follows one event. With `is_latest`, the copy is taken for the source's latest word, so
    /// that a value which the source has had before is news again.
    fn follow(&mut self, before: Option<&Memory>, after: &Memory, is_said: bool, is_latest: bool) {
        let field = self.field;
        let [old, new] = [before, Some(after)].map(|state| state?.fields.get(&field));
        if is_said && old != new && field.shape().is_set() {
            let [old, new, said] = [old, new, self.said.as_ref()]
                .map(|value| BTreeSet::from_iter(value.map_or(&[][..], Value::texts)));
            let removed = &old - &new;
            if is_latest && !gives_access(field) {
                self.known.retain(|item| !removed.contains(item));
            }
            self.said = Some(field.list(&(&said - &removed) | &(&new - &old)));
        } else if is_said && old != new {
            self.said = new.cloned();
            self.is_known &= !is_latest;
        }
        let is_rival = |rival: &Written| (rival.0, rival.1.as_ref()) == (field, self.theirs);
        self.is_known |= new == self.theirs || after.rivals.iter().any(is_rival);
        if old != new && field.shape().is_set() {
            self.known.extend(after.items(field).iter().cloned());
        }
    }

    fn change(self, now: &Memory, lifetime: Lifetime) -> Option<Change> {
        let (field, mut change) = (self.field, Change::default());
        if field.shape().is_set() {
            let [theirs, said] =
                [self.theirs, self.said.as_ref()].map(|value| value.map_or(&[][..], Value::texts));
            let may_lose = match lifetime {
                Lifetime::Foreign => field != Field::Subjects,
                _ => lifetime == Lifetime::Exported && gives_access(field),
            };
            let has = |items: &[String], item: &String| items.binary_search(item).is_ok();
            let is_lost =
                |item: &&String| may_lose && !has(theirs, item) && has(now.items(field), item);
            for (values, items) in [
                (
                    &mut change.add,
                    field.list(theirs.iter().filter(|item| !self.known.contains(*item))),
                ),
                (&mut change.remove, field.list(said.iter().filter(is_lost))),
            ] {
                values.extend((!items.texts().is_empty()).then_some((field, items)));
            }
        } else if field.is_tally() {
            // Each household counts and dates for itself.
            let Some(&Value::Number(theirs)) = self.theirs else { return None };
            if lifetime != Lifetime::Exported && Some(theirs) > now.number(field) {
                change.set.insert(field, Some(Value::Number(theirs)));
            }
        } else if !self.is_known {
            let present = now.present(field);
            let is_untouched = matches!(present, Written(_, None, 0))
                || lifetime != Lifetime::Exported && present.1 == self.said;
            change.replaces.extend(is_untouched.then(|| present.fingerprint()));
            change.set.insert(field, self.theirs.cloned());
        }
        Some(change).filter(|change| !change.is_empty())
    }
}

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
    /// Events with this `trigger` are those of earlier imports from the same program.
    pub fn between(
        view: &View,
        here: &Entity,
        copy: &Memory,
        (lifetime, trigger): (Lifetime, &str),
    ) -> Result<Self> {
        if lifetime == Lifetime::Fixed || here.fold.condition != Condition::Whole {
            return Ok(Self::default());
        }
        let Some(now) = here.state::<Memory>()? else { return Ok(Self::default()) };
        let is_compared = |field: &Field| match field {
            _ if lifetime == Lifetime::Deleted => false,
            Field::Forgotten | Field::Position => false,
            // A poorer export of one record must not undo what a fuller one said.
            Field::SourceType => copy.word(*field) != Some("imported"),
            Field::Details => lifetime == Lifetime::Foreign || !now.has(*field),
            _ => true,
        };
        let fields = BTreeSet::from_iter(copy.fields.keys().chain(now.fields.keys()).copied());
        let values = fields.into_iter().map(|field| (field, copy.fields.get(&field)));
        let rivals = copy.rivals.iter().map(|rival| (rival.0, rival.1.as_ref()));
        let track = |(field, theirs): (Field, Option<_>)| {
            let is_known = theirs.is_none();
            Track { field, theirs, said: None, is_known, known: BTreeSet::new() }
        };
        let mut tracks =
            Vec::from_iter(rivals.chain(values).filter(|(field, _)| is_compared(field)).map(track));

        let (mut before, mut was_forgotten, mut was_said_forgotten) =
            (None::<Memory>, false, false);
        view.history(here, |step: Step<Memory>| {
            let Some(after) = step.state else { return };
            let is_said = step.body.is_some_and(|body| body.trigger == trigger);
            for track in &mut tracks {
                track.follow(before.as_ref(), &after, is_said, lifetime == Lifetime::Foreign);
            }
            was_said_forgotten |= is_said && after.has(Field::Forgotten) && !was_forgotten;
            was_forgotten |= after.has(Field::Forgotten);
            before = Some(after);
        })?;

        let is_forgotten = copy.has(Field::Forgotten) || lifetime == Lifetime::Deleted;
        let is_shared_again = |track: &Track| {
            let said = track.said.as_ref().map_or(&[][..], Value::texts);
            let is_refused = |item: &String| {
                track.known.contains(item)
                    && !said.contains(item)
                    && !now.items(track.field).contains(item)
            };
            gives_access(track.field) && copy.items(track.field).iter().any(is_refused)
        };
        let is_recovered = was_said_forgotten && now.has(Field::Forgotten) && !is_forgotten;
        Ok(Self {
            is_reopened: lifetime == Lifetime::Foreign
                && (is_recovered || tracks.iter().any(is_shared_again)),
            changes: tracks.into_iter().filter_map(|track| track.change(&now, lifetime)).collect(),
            restated: copy.restated.difference(&now.times_said()).copied().collect(),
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
        self.forgets.then(|| writer.commit(id, &Forget {})).transpose()?;
        Ok(())
    }
}
