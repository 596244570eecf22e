//! The [`Importer`], to which the reader of each format hands its records as [`Draft`]s.

use std::collections::BTreeMap;

use meshnode_proto::{Domain, EntityId, Time, cbor};
use meshnode_store::Store;
use serde::Serialize;

use super::{Options, Place, Report, Skipped, placer::Placer};
use crate::{
    Field, Kind, Lens, Memory, Reader, Result, Value, Values,
    export::{Owner, Ties},
    write::originals::Masking,
};

/// A batch is committed once it has this many records, so that other writers get their turns.
const BATCH_RECORDS: usize = 10_000;
/// A batch is also committed once it has this much text.
const BATCH_BYTES: usize = 8 << 20;

/// A record's origin: the hash of an `identity` that tells it from every other record.
pub(crate) fn origin(identity: &impl Serialize) -> EntityId {
    EntityId(Domain::new("import").short_hash(&[&cbor::encode(identity)]).0)
}

/// How a record relates to a memory of the same origin that is here already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    /// The two are equal, since the origin is a hash of all that the record holds.
    Fixed,
    /// The record is from a meshnode export, and may be older or newer than the memory.
    Exported,
    /// The record is another program's latest state, and the memory is an earlier import of it.
    Foreign,
    /// The record is from another program's export, which may lack fields or be out of date.
    Partial,
    /// The other program has deleted the record. The memory is forgotten, and none is created.
    Deleted,
}

/// A link to another record of the source, whose id here is not known yet.
pub(super) struct SourceLink {
    pub field: Field,
    /// The stack that the source has the linked record in.
    pub stack: Option<String>,
    pub origin: EntityId,
}

/// A record that has been read, but not yet placed.
pub(super) struct Draft {
    pub place: Place,
    /// The memory to write. Its stack and the ids of `links` are filled in when it is placed.
    pub memory: Memory,
    pub origin: EntityId,
    pub lifetime: Lifetime,
    /// Whether the record gave no time, and so takes the time of the import.
    pub undated: bool,
    /// The stack that the source has the record in.
    pub stack: Option<String>,
    pub links: Vec<SourceLink>,
    /// What an export says of the record's stack.
    pub ties: Ties,
    /// The agents of the linked records, by the origins of those records.
    pub linked_owners: BTreeMap<EntityId, Owner>,
    /// The credentials that were masked in the record.
    pub masking: Masking,
    /// The origin that the record has if an earlier import took it unmasked, where that differs.
    pub unmasked_origin: Option<EntityId>,
}

impl Draft {
    pub fn new(kind: Kind, fields: Values, time: Option<Time>, origin: EntityId) -> Self {
        Self {
            place: Place::Line(0),
            memory: Memory::new(EntityId::PLACEHOLDER, kind, time.unwrap_or_default(), fields),
            origin,
            lifetime: Lifetime::Fixed,
            undated: time.is_none(),
            stack: None,
            links: Vec::new(),
            ties: Ties::default(),
            linked_owners: BTreeMap::new(),
            masking: Masking::default(),
            unmasked_origin: None,
        }
    }
}

/// Takes a source's drafts, and commits them in batches.
pub(super) struct Importer<'a> {
    store: &'a mut Store,
    placer: Placer<'a>,
    batch: Vec<Draft>,
    batch_bytes: usize,
}

impl<'a> Importer<'a> {
    pub fn new(store: &'a mut Store, lens: &'a Lens, options: Options) -> Self {
        Self { store, placer: Placer::new(lens, options), batch: Vec::new(), batch_bytes: 0 }
    }

    pub fn report(&mut self) -> &mut Report {
        &mut self.placer.report
    }

    /// Names the program that the records are from, so that a later import knows its own changes.
    pub fn set_trigger(&mut self, trigger: &'static str) {
        self.placer.trigger = trigger;
    }

    /// Forgets each of `drafts` whose text came from the same file before, and was forgotten.
    pub fn keep_forgotten(&mut self, drafts: &mut [Draft]) -> Result<()> {
        self.store.read(|view| {
            let reader = Reader::new(view, self.placer.lens, Time::default());
            for Draft { memory, .. } in drafts {
                let mut same = reader.same_as(memory)?.into_iter().map(|entry| entry.memory);
                let earlier = same.find(|same| same.word(Field::Ref) == memory.word(Field::Ref));
                if earlier.is_some_and(|earlier| earlier.has(Field::Forgotten)) {
                    memory.put(Field::Forgotten, Some(Value::SET));
                }
            }
            Ok(())
        })
    }

    pub fn skip(&mut self, place: Place, reason: impl ToString) {
        self.report().skipped.push(Skipped { place, reason: reason.to_string() });
    }

    /// Masks a record's credentials. This comes before its origin is worked out from them.
    pub fn mask(&mut self, values: &mut Values) -> Masking {
        if self.placer.options.unmasked {
            return Masking::default();
        }
        let masking = Masking::of(values);
        if !masking.kinds.is_empty() {
            self.report().masked += 1;
        }
        masking
    }

    /// Masks `values` and drafts a note of them. `origin_of` works out a note's origin.
    pub fn masked_note(
        &mut self,
        mut values: Values,
        time: Option<Time>,
        origin_of: impl Fn(&Memory) -> EntityId,
    ) -> Draft {
        let unmasked = Draft::new(Kind::Note, values.clone(), time, EntityId::PLACEHOLDER);
        let masking = self.mask(&mut values);
        let draft = Draft::new(Kind::Note, values, time, EntityId::PLACEHOLDER);
        let unmasked_origin = (!masking.kinds.is_empty()).then(|| origin_of(&unmasked.memory));
        Draft { origin: origin_of(&draft.memory), unmasked_origin, masking, ..draft }
    }

    /// Adds `draft` to the batch, and commits the batch if it is full.
    pub fn add(&mut self, draft: Draft) -> Result<()> {
        self.batch_bytes += draft.memory.text().len();
        self.batch.push(draft);
        if self.batch.len() >= BATCH_RECORDS || self.batch_bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.batch_bytes = 0;
        let mut drafts = self.batch.drain(..);
        let placer = &mut self.placer;
        if placer.options.dry_run {
            self.store.read(|view| drafts.try_for_each(|draft| placer.plan(view, draft)))
        } else {
            self.store.write(placer.trigger, |writer| {
                drafts.try_for_each(|draft| placer.write(writer, draft))
            })
        }
    }

    /// Commits the last batch, and returns the report.
    pub fn finish(mut self) -> Result<Report> {
        self.flush()?;
        self.placer.report.skipped.sort_by(|a, b| a.place.cmp(&b.place));
        Ok(self.placer.report)
    }
}
