//! Saving something new, unless it is there already.

use meshnode_proto::{EntityId, IdPrefix};

use super::{Author, Changed, Edit};
use crate::{
    Entry, Error, Field, Invalid, Kind, Memory, Result, Value, Values, index,
    model::rules::{Create, Declare},
    trust::Gate,
};

/// The source types that claim that a memory was made from others.
const DERIVED: [&str; 3] = ["inference", "consolidation", "processing"];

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
        if let Some((&field, _)) = new
            .fields
            .iter()
            .find(|(field, value)| value.texts().len() > field.shape().max_items().0)
        {
            return Err(Invalid::TooMany(field).into());
        }
        if let Some(how) = new
            .word(Field::SourceType)
            .filter(|how| DERIVED.contains(how) && !new.has(Field::DerivedFrom))
        {
            return Err(Invalid::NoSources(how.to_owned()).into());
        }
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
        if self.derive(kind, &sources)? {
            new.put(Field::LocalOnly, Some(Value::SET));
        }
        if !new.has(Field::SourceType) && !sources.is_empty() {
            let how = if Kind::CONCLUSIONS.contains(&kind) { "inference" } else { "processing" };
            new.put(Field::SourceType, Some(how.into()));
        }
        let (similar, awaits_consent) = (self.reader().similar_to(&new)?, awaits_consent(&new));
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
        for &stack in self.lens.stacks.iter().filter(|_| kind == Kind::Trust) {
            if !self.reader().is_project(stack)? {
                return Ok(stack);
            }
        }
        Ok(self.lens.stacks[0])
    }

    /// The memory that `new` would double. It would not show what `new` adds to a project or a context
    /// that it was not written for, or pass off what is external as the agent's own.
    pub(crate) fn twin_of(&self, new: &Memory) -> Result<Option<Entry>> {
        // In a conversation, "yes" said twice is two turns.
        if !new.kind.is_timeless() || new.has(Field::Thread) && !new.kind.is_named() {
            return Ok(None);
        }
        let reader = self.reader();
        for entry in reader.same_as(new)? {
            let other = &entry.memory;
            let agree_on = |field| {
                !new.has(field) || !other.has(field) || other.items(field) == new.items(field)
            };
            // A name means one thing in all stacks that are in view everywhere.
            let is_near = other.stack == new.stack
                || new.kind.is_named()
                    && new.kind != Kind::Narrative
                    && !reader.is_project(new.stack)?
                    && !reader.is_project(other.stack)?;
            let is_alike = new.kind.is_named()
                || !other.has(Field::Thread)
                    && agree_on(Field::Subjects)
                    && agree_on(Field::Name)
                    && agree_on(Field::Source)
                    && (new.has(Field::Source)
                        || reader
                            .pass(Some(Gate::Suggest), other.word(Field::Source), other)
                            .is_ok())
                    && !index::card::of(other, |card| card.is(index::Mark::Closed));
            let is_as_private = match self.lens.context.as_deref() {
                None => !other.has(Field::WrittenIn),
                Some(context) => {
                    other.audience().all(|name| name == context) || new.gist() == other.gist()
                }
            };
            if is_near && is_alike && is_as_private && other.is_external() == new.is_external() {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    fn add_to(&mut self, same: Entry, mut values: Values) -> Result<Changed> {
        let (mut clear, mut recovery) = (Vec::new(), None);
        if same.memory.kind != Kind::Narrative {
            values.remove(&Field::Text);
        }
        // Said once for good, it is there for good.
        match (same.memory.has(Field::Expires), values.contains_key(&Field::Expires)) {
            (false, true) => drop(values.remove(&Field::Expires)),
            (true, false) => clear.push(Field::Expires),
            _ => {}
        }
        // Whoever said it first stays its source.
        let asked_by = values.remove(&Field::Source).map(|source| source.texts().concat());
        values.retain(|field, _| ![Field::SourceType, Field::WrittenIn].contains(field));
        if same.memory.has(Field::Forgotten) {
            self.reader().pass(
                Gate::of_changing(&same.memory),
                asked_by.as_deref(),
                &same.memory,
            )?;
            recovery = self.recover(&same.id.into())?.event;
        }
        let is_named = same.memory.kind.is_named();
        // Saying again what the owner has protected is harmless, so long as it changes nothing.
        if !is_named && self.is_locked_out_of(&same)? {
            values.clear();
            clear.clear();
        }
        let restatement = if is_named { None } else { self.restate(&same)? };
        let shared_with = Vec::from_iter(same.memory.audience());
        let changed =
            self.change_with_twins(same, Edit { values, clear, asked_by, ..Edit::default() })?;
        let is_told = changed.event.is_some() && self.lens.context.is_none();
        let shared_with = if is_told { shared_with } else { Vec::new() };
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
            let id = self.writer.keyed_id::<Memory>(&(
                new.stack,
                new.kind,
                &name,
                &self.lens.context,
                generation,
            ));
            if self.writer.entity(id)?.is_none() {
                return Ok(id);
            }
        }
        unreachable!("a log holds fewer entities")
    }

    /// Checks that a memory of `kind` can be made from `sources`, and marks the raw captures
    /// among them as dealt with. Says whether any is local-only, which it then must be too.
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
                edit.values.extend(summary.map(|summary| (Field::Description, summary.into())));
                closed = Some(self.edit(&epoch.id.into(), edit)?);
            }
        }
        Ok(closed)
    }
}

pub(super) fn awaits_consent(memory: &Memory) -> bool {
    memory.audience().count() < memory.items(Field::Grants).len()
}
