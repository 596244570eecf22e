//! Changing the fields of a memory.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, IdPrefix};

use super::{Author, Changed, add::awaits_consent};
use crate::{
    Entry, Error, Field, Invalid, Kind, Result, Shape, Value, Values, Verdict, Written,
    index::{self, Term},
    model::rules::{Assess, Change, Use},
    trust::Gate,
};

/// What to change.
#[derive(Debug, Default)]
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
}

impl Edit {
    /// Sets one field.
    pub fn setting(field: Field, value: Value) -> Self {
        Self { values: [(field, value)].into(), ..Self::default() }
    }
}

impl Author<'_, '_> {
    /// Changes a memory. Setting a field also settles its conflict, if it has one.
    pub fn edit(&mut self, id: &IdPrefix, mut edit: Edit) -> Result<Changed> {
        let entry = self.own(id)?;
        self.prepare(entry.memory.kind, &mut edit.values)?;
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
        self.change(entry, edit)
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
    pub(super) fn change(
        &mut self,
        Entry { id, mut memory, .. }: Entry,
        mut edit: Edit,
    ) -> Result<Changed> {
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
        let reason = self.reason(edit.reason, edit.asked_by.as_deref())?;
        let asked_by = edit
            .asked_by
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
            if present.1 != value || rivals.clone().next().is_some() {
                change.replaces.extend(rivals.chain([&present]).map(Written::fingerprint));
                change.set.insert(field, value);
            }
        }
        if change.is_empty() {
            return Ok(self.changed(id, None));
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
        let turns_local = after.has(Field::LocalOnly) && !memory.has(Field::LocalOnly);
        let along = if turns_local { self.keep_local(id)? } else { Vec::new() };
        Ok(Changed {
            awaits_consent: awaits_consent(&after),
            along,
            ..self.changed(id, Some(event))
        })
    }

    /// Marks all that was made from a memory as local-only, and returns those that were not.
    fn keep_local(&mut self, id: EntityId) -> Result<Vec<EntityId>> {
        let (mut waiting, mut marked) = (vec![id], Vec::new());
        while let Some(source) = waiting.pop() {
            let rows =
                self.reader().rows_with(Term::of_key(Field::DerivedFrom, &source.to_string()))?;
            for Entry { id, memory, .. } in self.reader().all_at(rows)? {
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
            Some(Written(field, Some(value), _)) => Edit::setting(field, value),
            Some(Written(field, None, _)) => Edit { clear: vec![field], ..Edit::default() },
            None if count == 0 => return Err(Error::NoConflict(entry.id)),
            None => return Err(Error::NoSuchVersion(count)),
        };
        self.change(entry, edit)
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
        let Entry { id, memory, .. } = self.own(id)?;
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
        let assess = Assess {
            verdict,
            revisions: memory.number(Field::Revisions).unwrap_or(0),
            evidence,
            reason: self.reason(grounds.reason, grounds.asked_by.as_deref())?,
        };
        let event = self.writer.commit(id, &assess)?;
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
