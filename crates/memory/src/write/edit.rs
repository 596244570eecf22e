//! Changing the fields of a memory.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, IdPrefix};

use super::{Author, Changed, Rewording, Sight, Sighting, Splice, Withdrawal, add::awaits_consent};
use crate::{
    Entry, Error, Field, Invalid, Kind, Memory, Result, Shape, Value, Values, Verdict, Written,
    index::{self, Term},
    model::rules::{Assess, Change, Contest, Use},
    read::authorship,
    trust::Gate,
};

/// What to change.
#[derive(Debug, Clone, Default)]
pub struct Edit {
    /// New values, and for sets, items to add.
    pub values: Values,
    /// Items to take out of sets. An id may be given by its first digits.
    pub remove: Values,
    /// Fields to empty.
    pub clear: Vec<Field>,
    /// Why, for the history.
    pub reason: Option<String>,
    /// On whose word, if not the agent's or the owner's. Their trust must pass the gate.
    pub asked_by: Option<String>,
    /// Whether it is another statement now. See [`Author::revise`].
    pub revises: bool,
    /// A change to part of its text, in place of a whole new one.
    pub splice: Option<Splice>,
    /// The version that its caller made it from.
    pub sight: Sight,
    /// Whether the values that it replaces stay as a conflict.
    pub keeps_both: bool,
}

impl Edit {
    /// Sets one field.
    pub fn setting(field: Field, value: Value) -> Self {
        Self { values: [(field, value)].into(), ..Self::default() }
    }
}

impl Author<'_, '_> {
    /// Changes a memory and its twins. Setting a field also settles its conflict, if it has one.
    pub fn edit(&mut self, id: &IdPrefix, mut edit: Edit) -> Result<Changed> {
        let entry = self.own(id)?;
        if self.is_locked_out_of(&entry)? {
            return Err(Error::OwnerProtected(entry.id));
        }
        edit.keeps_both |= self.check_sight(&entry, &edit)?;
        if let Some(splice) = &edit.splice {
            edit.values.insert(Field::Text, Value::Text(splice.applied_to(&entry)?));
        }
        self.prepare(entry.memory.kind, &mut edit.values)?;
        if let Some(Value::Text(text)) = edit.values.get(&Field::Text)
            && text != entry.memory.text()
        {
            self.refuse_forgotten(text)?;
        }
        let mut kept = entry.memory.fields.clone();
        kept.retain(|field, _| !edit.clear.contains(field));
        self.check_span(&edit.values, &kept)?;
        if edit.clear.contains(&Field::Text) {
            return Err(Invalid::Blank(Field::Text).into());
        }
        let emptied = edit.clear.iter().chain(edit.remove.keys());
        let is_derived = |field: &&Field| {
            field.flag().is_none()
                && ![
                    Field::Expires,
                    Field::Scores,
                    Field::ContradictedBy,
                    Field::Contradictions,
                    Field::Details,
                ]
                .contains(field)
        };
        if let Some(&field) = emptied.into_iter().find(is_derived) {
            return Err(Invalid::Derived(field).into());
        }
        self.change_with_twins(entry, edit)
    }

    /// What the history is to say of why a change was made, and on whose word.
    fn reason(&mut self, reason: Option<String>, asked_by: Option<&str>) -> Result<Option<String>> {
        let parts =
            reason.into_iter().chain(asked_by.map(|source| format!("on the word of {source}")));
        let mut reason =
            parts.filter(|part| !part.trim().is_empty()).reduce(|why, who| format!("{why}; {who}"));
        if let Some(reason) = &mut reason {
            Field::Reason.check(&reason.as_str().into())?;
            self.mask(reason);
        }
        Ok(reason)
    }

    /// Like [`Author::edit`], once the values are prepared.
    pub(super) fn change_with_twins(&mut self, entry: Entry, edit: Edit) -> Result<Changed> {
        let twins = self.twins(&entry)?;
        let mut changed = self.change(entry, edit.clone())?;
        for twin in twins {
            let of_twin = self.change(twin, edit.clone())?;
            changed.event = changed.event.or(of_twin.event);
            changed.along.extend(of_twin.event.map(|_| of_twin.id));
            changed.along.extend(of_twin.along);
        }
        Ok(changed)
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

    /// Has the state of a memory list the conflicts that it had no room for, as far as it has now.
    fn list_overflowed_rivals(&mut self, entry: &Entry) -> Result<()> {
        let rivals = self.reader().overflowed_rivals(entry)?;
        if !rivals.is_empty() {
            self.writer.commit(entry.id, &Contest { rivals })?;
        }
        Ok(())
    }

    /// Changes one record.
    fn change(&mut self, entry: Entry, mut edit: Edit) -> Result<Changed> {
        let id = entry.id;
        let mut memory = entry.memory.clone();
        let stored = self.stored(id)?;
        for flag in [Field::Forgotten, Field::Protected, Field::LocalOnly] {
            memory.put(flag, stored.fields.get(&flag).cloned());
        }
        if !memory.rivals.is_empty() {
            memory.rivals.extend(self.reader().overflowed_rivals(&entry)?);
        }
        let has_overflow = memory.rivals.len() > stored.rivals.len();
        if edit.revises {
            memory.start_anew();
        }
        let sources = edit.values.get(&Field::DerivedFrom).map_or(&[][..], Value::texts);
        let sources: Vec<_> = sources.iter().flat_map(|id| id.parse()).collect();
        let evidence = edit.values.get(&Field::Evidence).map_or(&[][..], Value::texts);
        if evidence.contains(&id.to_string()) || self.reader().is_beneath(id, sources.clone())? {
            return Err(Invalid::Cycle.into());
        }
        if self.derive(memory.kind, &sources)? {
            edit.values.insert(Field::LocalOnly, Value::SET);
        }
        let reason = self.reason(edit.reason.take(), edit.asked_by.as_deref())?;
        let asked_by = edit
            .asked_by
            .take()
            .or_else(|| edit.values.get(&Field::Source).map(|source| source.texts().concat()));
        let (revises, stamp) = (edit.revises, self.writer.random_stamp());
        let mut change = Change { reason, revises, stamp, ..Change::default() };
        let mut after = memory.clone();
        let fields = BTreeSet::from_iter(
            edit.values.keys().chain(edit.remove.keys()).chain(&edit.clear).copied(),
        );
        for field in fields {
            let (given, is_cleared) = (edit.values.remove(&field), edit.clear.contains(&field));
            let unwanted = edit.remove.get(&field).map_or(&[][..], Value::texts);
            let stays = |item: &&String| {
                let names = |other: &String| match field.shape() {
                    Shape::Links => item.starts_with(other.as_str()),
                    _ => index::plain(item) == index::plain(other),
                };
                !is_cleared && !unwanted.iter().any(names)
            };
            let kept = memory.items(field).iter().filter(stays);
            let value = match given {
                _ if field.shape().is_set() => {
                    Some(field.list(kept.chain(given.iter().flat_map(Value::texts))))
                }
                None if field.shape().is_list() => Some(field.list(kept)),
                given => given,
            };
            after.put(field, value);
            if field.shape().is_set() {
                let [old, new] =
                    [&memory, &after].map(|memory| BTreeSet::from_iter(memory.items(field)));
                if new.len() > old.len().max(field.shape().max_items().0) {
                    return Err(Invalid::TooMany(field).into());
                }
                for (values, items) in
                    [(&mut change.add, &new - &old), (&mut change.remove, &old - &new)]
                {
                    values.extend((!items.is_empty()).then(|| (field, field.list(items))));
                }
                continue;
            }
            let (present, value) = (memory.present(field), after.fields.get(&field).cloned());
            let rivals = memory.rivals.iter().filter(|rival| rival.0 == field);
            let is_in_conflict = rivals.clone().next().is_some();
            if present.1 != value
                || is_in_conflict
                || self.must_restate_flag(&entry, &edit, field)?
            {
                if !(edit.keeps_both && field.is_prose()) {
                    change.replaces.extend(rivals.chain([&present]).map(Written::fingerprint));
                }
                change.set.insert(field, value);
            }
        }
        if change.is_empty() {
            return Ok(self.changed(id, None));
        }
        if self.is_locked_out_of(&entry)? {
            return Err(Error::OwnerProtected(id));
        }
        // Anyone may add to the record of what they said themselves.
        if Gate::of_adding(memory.kind).is_some()
            || asked_by.as_deref() != memory.word(Field::Source)
        {
            self.reader().pass(Gate::of_changing(&memory), asked_by.as_deref(), &memory)?;
        }
        let before = BTreeSet::from_iter(memory.audience());
        let gains = |context: &String| {
            after.audience().any(|name| name != *context && !before.contains(&name))
        };
        if self.lens.context.as_ref().is_some_and(gains) {
            return Err(Error::Widens(id));
        }
        let event = self.writer.commit(id, &change)?;
        if has_overflow {
            self.list_overflowed_rivals(&entry)?;
        }
        let is_whole_text = change.set.contains_key(&Field::Text) && edit.splice.is_none();
        self.note_change_of_words(id, &stored, is_whole_text)?;
        let turns_local = after.has(Field::LocalOnly) && !memory.has(Field::LocalOnly);
        let along = if turns_local { self.keep_local(id)? } else { Vec::new() };
        Ok(Changed {
            awaits_consent: awaits_consent(&after),
            along,
            ..self.changed(id, Some(event))
        })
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
        let join =
            |texts: Vec<&String>| Vec::from_iter(texts.into_iter().map(String::as_str)).join("\n");
        let lost = join(authorship::texts_lost(before, &after));
        if self.lens.is_owner() && !lost.is_empty() {
            self.withdrawals.push(Withdrawal {
                id,
                lost,
                kept: Some(join(authorship::texts_of(&after))),
            });
        }
        Ok(())
    }

    /// Records that the memory `id` repeats `sources`, of whatever kind, so that their marks reach it.
    pub fn cite(&mut self, id: EntityId, sources: &[EntityId]) -> Result<()> {
        let links = Field::DerivedFrom.list(sources.iter().map(EntityId::to_string));
        let stamp = self.writer.random_stamp();
        self.writer.commit(
            id,
            &Change { add: [(Field::DerivedFrom, links)].into(), stamp, ..Change::default() },
        )?;
        Ok(())
    }

    /// Gives all that was made from a memory a local-only mark of its own, which an export or a later
    /// change of its sources does not lose. Returns those that had none.
    fn keep_local(&mut self, id: EntityId) -> Result<Vec<EntityId>> {
        let (mut waiting, mut marked) = (vec![id], Vec::new());
        while let Some(source) = waiting.pop() {
            let rows =
                self.reader().rows_with(Term::of_key(Field::DerivedFrom, &source.to_string()))?;
            for Entry { id, .. } in self.reader().all_at(rows)? {
                let memory = self.stored(id)?;
                if !memory.has(Field::LocalOnly) && self.may_change(&memory) {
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
        }
        Ok(marked)
    }

    /// Settles one conflict of a memory by keeping a [version](crate::Version), given by its number.
    pub fn settle(&mut self, id: &IdPrefix, keep: usize) -> Result<Changed> {
        let entry = self.own(id)?;
        let versions = Vec::from_iter(
            self.reader().conflicts_of(&entry)?.into_iter().flat_map(|c| c.versions),
        );
        let count = versions.len();
        let edit = match versions
            .into_iter()
            .find(|version| version.number == keep)
            .map(|kept| kept.value)
        {
            Some(Written(Field::Forgotten, None, _)) => return self.recover(id),
            Some(Written(Field::Forgotten, ..)) if self.is_locked_out_of(&entry)? => {
                return Err(Error::OwnerProtected(entry.id));
            }
            Some(Written(Field::Forgotten, ..)) => return self.hide(&entry),
            Some(Written(field, Some(value), _)) => Edit::setting(field, value),
            Some(Written(field, None, _)) => Edit { clear: vec![field], ..Edit::default() },
            None if count == 0 => return Err(Error::NoConflict(entry.id)),
            None => return Err(Error::NoSuchVersion(count)),
        };
        self.change_with_twins(entry, edit)
    }

    /// Replaces what a memory says. The evidence for and against the old text goes with it into
    /// the history, and the confidence is that of a new statement unless one is given.
    pub fn revise(&mut self, id: &IdPrefix, mut edit: Edit) -> Result<Changed> {
        let Entry { id: found, memory: old, .. } = self.own(id)?;
        if old.kind != Kind::Belief {
            return Err(Error::OtherKind(found, old.kind, Kind::Belief));
        }
        if edit.values.get(&Field::Text).is_some_and(|text| *text != old.text().into()) {
            edit.revises = true;
            edit.values.entry(Field::Confidence).or_insert(Value::fraction(0.8));
            edit.clear
                .extend((old.word(Field::SourceType) == Some("seed")).then_some(Field::SourceType));
        }
        self.edit(id, edit)
    }

    /// Records a verdict on a memory. Of the `grounds`, the evidence, reason and source count.
    pub fn assess(
        &mut self,
        id: &IdPrefix,
        verdict: Verdict,
        mut grounds: Edit,
    ) -> Result<Changed> {
        let entry = self.own(id)?;
        let twins = self.twins(&entry)?;
        let Entry { id, memory, .. } = entry;
        self.prepare(memory.kind, &mut grounds.values)?;
        let evidence = grounds.values.remove(&Field::Evidence).unwrap_or(Value::List(Vec::new()));
        if evidence.texts().contains(&id.to_string()) {
            return Err(Invalid::Cycle.into());
        }
        let gate = if verdict == Verdict::Contradicted {
            Gate::of_changing(&memory)
        } else {
            Gate::of_adding(memory.kind)
        };
        self.reader().pass(gate, grounds.asked_by.as_deref(), &memory)?;
        let mut assess = Assess {
            verdict,
            revisions: memory.number(Field::Revisions).unwrap_or(0),
            evidence,
            reason: self.reason(grounds.reason, grounds.asked_by.as_deref())?,
        };
        let event = self.writer.commit(id, &assess)?;
        for twin in twins {
            assess.revisions = twin.memory.number(Field::Revisions).unwrap_or(0);
            self.writer.commit(twin.id, &assess)?;
        }
        Ok(self.changed(id, Some(event)))
    }

    /// Counts a use of the playbook, or a dealing in the relationship, with this name or id.
    pub fn count_use(&mut self, kind: Kind, name: &str, succeeded: bool) -> Result<Changed> {
        let by_id = || {
            self.reader().find(&name.parse().ok()?).ok().filter(|entry| entry.memory.kind == kind)
        };
        let found = self.reader().named(kind, name)?.or_else(by_id);
        let id =
            self.own(&found.ok_or_else(|| Error::NotNamed(kind, name.to_owned()))?.id.into())?.id;
        let event = self.writer.commit(id, &Use { succeeded })?;
        Ok(self.changed(id, Some(event)))
    }
}
