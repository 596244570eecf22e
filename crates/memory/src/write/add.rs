//! Saving something new, unless it is there already.

use meshnode_proto::{EntityId, IdPrefix};

use super::{Author, Changed, Edit};
use crate::{
    Entry, Error, Field, Invalid, Kind, Memory, Reader, Result, Value, Values, index,
    model::rules::{Create, Declare},
    trust::Gate,
};

/// The source types that claim that a memory was made from others.
const DERIVED: [&str; 3] = ["inference", "consolidation", "processing"];

/// Checks the limits that hold for a new memory, but not for one that has merged with others.
fn check_new(new: &Memory) -> Result<()> {
    for (&field, value) in &new.fields {
        if value.texts().len() > field.shape().max_written_items() {
            return Err(Invalid::TooMany(field).into());
        }
    }
    if let Some(source_type) = new.word(Field::SourceType)
        && DERIVED.contains(&source_type)
        && !new.has(Field::DerivedFrom)
    {
        return Err(Invalid::NoSources(source_type.to_owned()).into());
    }
    Ok(())
}

/// The tests of [`Author::twin_of`], for a `new` memory and an `other` with its text or name.
impl Reader<'_> {
    /// Whether both are in one stack, or in stacks that share their names.
    fn shares_scope(&self, new: &Memory, other: &Memory) -> Result<bool> {
        if other.stack == new.stack {
            return Ok(true);
        }
        // A name means one thing in all stacks that are in view everywhere.
        Ok(new.kind.is_named()
            && new.kind != Kind::Narrative
            && !self.is_project(new.stack)?
            && !self.is_project(other.stack)?)
    }

    /// Whether nothing besides the text tells the two apart.
    fn is_same_statement(&self, new: &Memory, other: &Memory) -> bool {
        let agree_on =
            |field| !new.has(field) || !other.has(field) || other.items(field) == new.items(field);
        if other.has(Field::Thread)
            || ![Field::Subjects, Field::Name, Field::Source].into_iter().all(agree_on)
        {
            return false;
        }
        // What has no source must not go into a record whose source is distrusted.
        let is_trusted = new.has(Field::Source)
            || self.pass(Some(Gate::Suggest), other.word(Field::Source), other).is_ok();
        is_trusted && !index::card::of(other, |card| card.is(index::Mark::Closed))
    }

    /// Whether adding `new` to `other` shows nothing to a privacy context that it was not written in.
    fn is_as_private(&self, new: &Memory, other: &Memory) -> bool {
        match self.lens.context.as_deref() {
            None => !other.has(Field::WrittenIn),
            Some(context) => {
                other.audience().all(|name| name == context) || new.gist() == other.gist()
            }
        }
    }
}

impl Author<'_, '_> {
    /// Saves a memory in the lens's first stack. If that stack has one that says the same, or
    /// has the same name, that one gains the fields instead.
    pub fn add(&mut self, kind: Kind, mut values: Values) -> Result<Changed> {
        self.prepare(kind, &mut values)?;
        self.check_span(&values, &Values::new())?;
        let mut new = Memory::new(self.stack_for(kind)?, kind, self.time_of_writing()?, values);
        new.check()?;
        if let Some(context) = &self.lens.context {
            new.mark_written_in(context);
        }
        check_new(&new)?;
        if let Some(same) = self.twin_of(&new)? {
            return self.add_to(same, new.fields);
        }
        // meshnode's own notes, and a checkpoint, may well say again what was once forgotten.
        if ![Kind::Checkpoint, Kind::Diagnostic].contains(&kind) && new.message().is_none() {
            self.refuse_forgotten(new.text())?;
        }
        if kind == Kind::Checkpoint && self.time.is_none() {
            self.place_after_known_checkpoints(&mut new)?;
        }
        self.reader().pass(Gate::of_adding(kind), new.word(Field::Source), &new)?;
        let sources: Vec<_> = new.links(Field::DerivedFrom).collect();
        let is_local_only = self.derive(kind, &sources)?;
        if is_local_only {
            new.put(Field::LocalOnly, Some(Value::SET));
        }
        if !new.has(Field::SourceType) && !sources.is_empty() {
            let how = if Kind::CONCLUSIONS.contains(&kind) { "inference" } else { "processing" };
            new.put(Field::SourceType, Some(how.into()));
        }
        let similar = self.reader().similar_to(&new)?;
        let awaits_consent = awaits_consent(&new);
        let (id, event) = if kind.is_named() {
            let id = self.id_for_name(&new)?;
            (id, self.writer.commit(id, &Declare(new))?)
        } else {
            let id = self.writer.new_id();
            (id, self.writer.commit(id, &Create(new))?)
        };
        Ok(Changed { similar, awaits_consent, ..self.changed(id, Some(event)) })
    }

    /// The stack that takes a new memory. Trust in a source holds in every project.
    pub(crate) fn stack_for(&self, kind: Kind) -> Result<EntityId> {
        if kind == Kind::Trust {
            for &stack in &self.lens.stacks {
                if !self.reader().is_project(stack)? {
                    return Ok(stack);
                }
            }
        }
        Ok(self.lens.stacks[0])
    }

    /// The memory that `new` would duplicate, and that can take its fields instead.
    ///
    /// That must not show what `new` adds to a project or a context that it was not written for, or
    /// pass off what is external as the agent's own.
    pub(crate) fn twin_of(&self, new: &Memory) -> Result<Option<Entry>> {
        // In a conversation, "yes" said twice is two turns.
        let is_a_turn = new.has(Field::Thread) && !new.kind.is_named();
        if !new.kind.is_timeless() || is_a_turn {
            return Ok(None);
        }
        let reader = self.reader();
        for entry in reader.same_as(new)? {
            let other = &entry.memory;
            if reader.shares_scope(new, other)?
                && (new.kind.is_named() || reader.is_same_statement(new, other))
                && reader.is_as_private(new, other)
                && other.is_external() == new.is_external()
            {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// Gives the memory `same` the `values` of a new one that would have duplicated it.
    fn add_to(&mut self, same: Entry, mut values: Values) -> Result<Changed> {
        if same.memory.kind != Kind::Narrative {
            values.remove(&Field::Text);
        }
        // If either of the two has no expiry, the memory is there for good.
        let mut clear = Vec::new();
        if !same.memory.has(Field::Expires) {
            values.remove(&Field::Expires);
        } else if !values.contains_key(&Field::Expires) {
            clear.push(Field::Expires);
        }
        // Whoever said it first stays its source.
        let asked_by = values.remove(&Field::Source).map(|source| source.texts().concat());
        values.retain(|field, _| ![Field::SourceType, Field::WrittenIn].contains(field));
        let mut recovery = None;
        if same.memory.has(Field::Forgotten) {
            let gate = Gate::of_changing(&same.memory);
            self.reader().pass(gate, asked_by.as_deref(), &same.memory)?;
            recovery = self.recover(&same.id.into())?.event;
        }
        let is_named = same.memory.kind.is_named();
        // Saying again what the owner has protected is harmless, so long as it changes nothing.
        if !is_named && self.is_locked_out_of(&same)? {
            values.clear();
            clear.clear();
        }
        let restatement = if is_named { None } else { self.restate(&same)? };
        let audience = same.memory.audience().collect();
        let edit = Edit { values, clear, asked_by, ..Edit::default() };
        let changed = self.change_with_twins(same, edit)?;
        // A writer inside a privacy context is not told who else can read the memory.
        let reports_audience = changed.event.is_some() && self.lens.context.is_none();
        let shared_with = if reports_audience { audience } else { Vec::new() };
        Ok(Changed {
            existed: true,
            event: changed.event.or(recovery).or(restatement),
            shared_with,
            ..changed
        })
    }

    /// The id that every device gives to a named memory. A name that was erased, or that a
    /// hidden memory has, gets a new one.
    fn id_for_name(&self, new: &Memory) -> Result<EntityId> {
        let name = index::Term::name_of(new);
        for generation in 0_u32.. {
            let key = (new.stack, new.kind, &name, &self.lens.context, generation);
            let id = self.writer.keyed_id::<Memory>(&key);
            if self.writer.entity(id)?.is_none() {
                return Ok(id);
            }
        }
        unreachable!("a log holds fewer entities")
    }

    /// Checks that a memory of `kind` can be made from `sources`, and marks the raw captures
    /// among them as dealt with. Returns whether any is local-only, as the memory must then be.
    pub(super) fn derive(&mut self, kind: Kind, sources: &[EntityId]) -> Result<bool> {
        let mut is_local_only = false;
        for &id in sources {
            let source =
                self.reader().get(id)?.ok_or_else(|| Error::NotFound(IdPrefix::from(id)))?;
            let from = source.memory.kind;
            if from != kind && !kind.parents().is_empty() && !kind.parents().contains(&from) {
                return Err(Invalid::Lineage(kind, from).into());
            }
            is_local_only |= source.memory.has(Field::LocalOnly);
            if from == Kind::Raw
                && self.may_change(&source.memory)
                && !self.is_locked_out_of(&source)?
            {
                self.change_with_twins(source, Edit::setting(Field::Processed, Value::SET))?;
            }
        }
        Ok(is_local_only)
    }

    /// Ends the open epochs, with a summary if one is given, and returns the newest of them.
    pub fn close_epoch(&mut self, summary: Option<&str>) -> Result<Option<Changed>> {
        let mut closed = None;
        for epoch in self.reader().current(Kind::Epoch, usize::MAX)?.into_iter().rev() {
            if !epoch.memory.has(Field::End) && epoch.memory.stack == self.lens.stacks[0] {
                let mut edit = Edit::setting(Field::End, self.now().into());
                if let Some(summary) = summary {
                    edit.values.insert(Field::Description, summary.into());
                }
                closed = Some(self.edit(&epoch.id.into(), edit)?);
            }
        }
        Ok(closed)
    }
}

/// Whether some grant of `memory` has no effect until its subjects agree.
pub(super) fn awaits_consent(memory: &Memory) -> bool {
    memory.audience().count() < memory.items(Field::Grants).len()
}
