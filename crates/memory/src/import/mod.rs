//! Importing JSON Lines: the plain format, meshnode's own export, and the MCP memory server's
//! `memory.jsonl`.
//!
//! A record's id comes from its stack and its origin, so importing it again, here or on another
//! device, changes nothing.

mod fields;
mod lines;
mod mcp;
mod plain;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use fields::Fields;
use meshnode_proto::{Domain, EntityId, Time, cbor, fold::Condition};
use meshnode_store::{Entity, Store, View, Writer};
use serde::Serialize;

use crate::{
    Error, Note, Result,
    note::{Create, Difference},
};

/// Records are committed in batches of this many, or of this much text, so that other writers
/// get their turns.
const BATCH: (usize, usize) = (10_000, 8 << 20);
/// A file that starts with this many lines that are not JSON objects is not read on.
const MAX_OPENING_FAULTS: usize = 20;

/// What an import did, or would do.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    /// New memories.
    pub imported: u64,
    /// Exported records that were here, and brought some change.
    pub updated: u64,
    /// Records that were already here.
    pub unchanged: u64,
    /// Records that could not be taken.
    pub skipped: Vec<Skipped>,
    /// Names of fields that the format does not have. Their values were not kept.
    pub ignored_fields: BTreeSet<String>,
}

/// A record that could not be taken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// Its line, from 1.
    pub line: u32,
    /// Why.
    pub reason: String,
}

/// A record on its way in.
struct Draft {
    line: u32,
    note: Note,
    origin: EntityId,
    /// Whether the record gave no time, and so takes the import's.
    undated: bool,
    /// Whether it is from an export, and so may differ from a record of the same origin.
    exported: bool,
}

impl Draft {
    /// A record whose origin is `identity`: everything that tells it from another.
    fn new(note: Note, identity: &impl Serialize) -> Self {
        let origin = EntityId(Domain::new("import").short_hash(&[&cbor::encode(identity)]).0);
        Self { line: 0, note, origin, undated: true, exported: false }
    }
}

enum Placing {
    New(EntityId),
    Changed(EntityId, Difference),
    Here,
}

/// Turns objects into drafts, and keeps the tally.
#[derive(Default)]
struct Importer {
    report: Report,
    /// How often each line of a thread has occurred. "Yes" said twice is two records.
    repeats: BTreeMap<EntityId, u32>,
    /// What a dry run would have written by now.
    planned: BTreeSet<EntityId>,
    records: u32,
}

impl Importer {
    fn drafts(&mut self, object: serde_json::Value, stack: EntityId) -> Result<Vec<Draft>, String> {
        let mut fields = Fields::of(object)?;
        let blank = Note::new(stack, String::new(), Time::default());
        let mut drafts = if mcp::recognises(&fields) {
            mcp::drafts(&mut fields, &blank)?
        } else {
            vec![plain::draft(&mut fields, blank, &mut self.repeats)?]
        };
        for draft in &mut drafts {
            draft.note.check().map_err(|why| why.to_string())?;
            self.records += 1;
            if !draft.exported {
                draft.note.position = Some(self.records);
            }
        }
        let room = 32_usize.saturating_sub(self.report.ignored_fields.len());
        self.report
            .ignored_fields
            .extend(fields.unread().keys().take(room).map(|name| name.chars().take(64).collect()));
        Ok(drafts)
    }

    /// Counts `draft`, and says what it takes to bring it in.
    fn place(&mut self, view: &View, draft: &Draft) -> Result<Placing> {
        let id = view.keyed_id::<Note>(&(draft.note.stack, draft.origin));
        let is_held = |entity: &Entity| entity.fold.root_entry().is_some();
        let mut held = view.entity(id)?.filter(is_held);
        if held.is_none() && draft.exported {
            // It may have been written here in the first place.
            let in_stack = |e: &Entity| {
                e.state::<Note>().is_ok_and(|n| n.is_none_or(|n| n.stack == draft.note.stack))
            };
            held = view.entity(draft.origin)?.filter(is_held).filter(in_stack);
        }
        if held.is_none() && !self.planned.contains(&id) {
            self.report.imported += 1;
            return Ok(Placing::New(id));
        }
        if let Some(entity) =
            held.as_ref().filter(|entity| entity.fold.condition == Condition::Incomplete)
        {
            let reason = format!(
                "it is here as {}, but awaits its content from a sync or a vault",
                entity.id.short()
            );
            self.report.skipped.push(Skipped { line: draft.line, reason });
            return Ok(Placing::Here);
        }
        if let Some(entity) = held.filter(|_| draft.exported)
            && let Some(difference) = Difference::between(view, &entity, &draft.note)?
        {
            self.report.updated += 1;
            return Ok(Placing::Changed(entity.id, difference));
        }
        self.report.unchanged += 1;
        Ok(Placing::Here)
    }

    fn write(&mut self, writer: &mut Writer, drafts: Vec<Draft>) -> Result<()> {
        for draft in drafts {
            match self.place(writer, &draft)? {
                Placing::New(id) => {
                    let time = if draft.undated { writer.now() } else { draft.note.time };
                    writer.commit(
                        id,
                        &Create(Note { time, origin: Some(draft.origin), ..draft.note }),
                    )?;
                }
                Placing::Changed(id, difference) => difference.write(writer, id)?,
                Placing::Here => {}
            }
        }
        Ok(())
    }

    fn flush(&mut self, store: &mut Store, drafts: Vec<Draft>, dry_run: bool) -> Result<()> {
        if !dry_run {
            return store.write("import", |writer| self.write(writer, drafts));
        }
        store.read(|view| {
            drafts.iter().try_for_each(|draft| {
                if let Placing::New(id) = self.place(view, draft)? {
                    self.planned.insert(id);
                }
                Ok(())
            })
        })
    }
}

/// Imports `input` into `stack`. Good records are kept whatever happens to the others.
pub fn import(
    store: &mut Store,
    stack: EntityId,
    input: impl Read,
    dry_run: bool,
) -> Result<Report> {
    let (mut importer, mut lines) = (Importer::default(), lines::Lines::new(input));
    let (mut batch, mut bytes, mut has_objects) = (Vec::new(), 0, false);
    while let Some((line, objects)) = lines.next().map_err(Error::Read)? {
        for object in objects {
            has_objects |= object.as_ref().is_ok_and(serde_json::Value::is_object);
            match object.and_then(|object| importer.drafts(object, stack)) {
                Ok(drafts) => {
                    bytes += drafts.iter().map(|draft| draft.note.text.len()).sum::<usize>();
                    batch.extend(drafts.into_iter().map(|draft| Draft { line, ..draft }));
                }
                Err(reason) => importer.report.skipped.push(Skipped { line, reason }),
            }
        }
        if !has_objects && importer.report.skipped.len() >= MAX_OPENING_FAULTS {
            let Skipped { line, reason } = &importer.report.skipped[0];
            return Err(Error::NotJsonLines(format!("line {line}: {reason}")));
        }
        if batch.len() >= BATCH.0 || bytes >= BATCH.1 {
            importer.flush(store, std::mem::take(&mut batch), dry_run)?;
            bytes = 0;
        }
    }
    importer.flush(store, batch, dry_run)?;
    importer.report.skipped.sort_by_key(|skipped| skipped.line);
    Ok(importer.report)
}

/// Writes another household's `memories` into `stack`, as importing their export would.
pub fn carry(
    writer: &mut Writer,
    stack: EntityId,
    memories: Vec<(EntityId, Note)>,
) -> Result<Report> {
    let draft = |(id, note): (_, Note)| Draft {
        line: 0,
        origin: note.origin.unwrap_or(id),
        note: Note { stack, ..note },
        undated: false,
        exported: true,
    };
    let mut importer = Importer::default();
    importer.write(writer, memories.into_iter().map(draft).collect())?;
    Ok(importer.report)
}
