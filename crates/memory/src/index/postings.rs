//! Which memories hold each term, and how often.
//!
//! The rows are cut into blocks of 8,192, and a block's terms into 1,024 buckets, each a blob. So
//! one write changes one small blob for each of its words, and nothing of a deleted word remains.
//! A blob lists its terms in order: the term's eight bytes, a count, and that many postings. A
//! posting is 13 bits for the row within the block, and 3 for how often it holds the term.

use meshnode_store::{Error, Result, Row};
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use super::Term;

const BLOCK_BITS: u32 = 13;
const BUCKET_BITS: u32 = 10;
/// The low bits of a posting, which index [`LEVELS`].
const LEVEL_BITS: u32 = 3;
/// The counts that a posting can stand for, in half occurrences.
const LEVELS: [u16; 1 << LEVEL_BITS] = [1, 2, 4, 6, 10, 16, 32, 80];
/// What an occurrence in prose counts for, in halves.
pub(super) const FULL_WEIGHT: u16 = 2;
/// What an occurrence in a label, such as a tag, counts for.
pub(super) const HALF_WEIGHT: u16 = 1;

/// A posting as it is stored: 16 bits, little-endian.
type PostingBytes = [u8; 2];

fn pack_posting(row_in_block: u16, halves: u16) -> u16 {
    let level = LEVELS.iter().rposition(|&level| level <= halves).unwrap_or(0);
    (row_in_block << LEVEL_BITS) | level as u16
}

fn row_in_block(posting: u16) -> u16 {
    posting >> LEVEL_BITS
}

fn occurrences(posting: u16) -> f32 {
    let level = posting & ((1 << LEVEL_BITS) - 1);
    f32::from(LEVELS[usize::from(level)]) / f32::from(FULL_WEIGHT)
}

/// The bucket of a term. Its top bits come from its stem, so all spellings share one bucket.
fn bucket(term: Term) -> i64 {
    (term.0 >> (u64::BITS - BUCKET_BITS)) as i64
}

fn blob_id(block: i64, term: Term) -> i64 {
    (block << BUCKET_BITS) | bucket(term)
}

/// Takes the first term and its postings off `blob`. Gives `None` if they are cut short.
fn take_entry<'a>(blob: &mut &'a [u8]) -> Option<(Term, &'a [PostingBytes])> {
    // This leaves a damaged blob empty, so that reading ends after the error.
    let bytes = std::mem::take(blob);
    let (term, rest) = bytes.split_first_chunk()?;
    let (count, rest) = rest.split_first_chunk()?;
    let count = usize::from(u16::from_le_bytes(*count));
    let (postings, rest) = rest.split_at_checked(count * size_of::<PostingBytes>())?;
    *blob = rest;
    Some((Term(u64::from_le_bytes(*term)), postings.as_chunks().0))
}

/// The terms of a blob, each with its postings.
fn entries(mut blob: &[u8]) -> impl Iterator<Item = Result<(Term, &[PostingBytes])>> {
    std::iter::from_fn(move || {
        if blob.is_empty() {
            return None;
        }
        let entry = take_entry(&mut blob);
        Some(entry.ok_or_else(|| Error::Damaged("the search index cannot be read".into())))
    })
}

/// Appends the start of an entry, which `count` postings must follow.
fn start_entry(blob: &mut Vec<u8>, term: Term, count: usize) {
    blob.extend(term.0.to_le_bytes());
    blob.extend((count as u16).to_le_bytes());
}

/// One memory that holds a term.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Posting {
    pub row: Row,
    /// About how many times it holds the term. A tag or source counts half.
    pub count: f32,
    /// Whether it has the very spelling that was asked for, and not only its stem.
    pub is_exact: bool,
}

/// Shows `visit` the memories that hold `term` in any spelling. A row comes once for each spelling.
pub(crate) fn each(db: &Connection, term: Term, mut visit: impl FnMut(Posting)) -> Result<()> {
    let mut last = db.prepare_cached("SELECT coalesce(max(id), -1) FROM memory_terms")?;
    let mut select = db.prepare_cached("SELECT terms FROM memory_terms WHERE id = ?")?;
    let last_blob: i64 = last.query_row([], |row| row.get(0))?;
    let last_block = last_blob >> BUCKET_BITS;
    for block in 0..=last_block {
        let mut rows = select.query([blob_id(block, term)])?;
        let Some(row) = rows.next()? else { continue };
        let blob = row.get_ref(0)?.as_blob().map_err(rusqlite::Error::from)?;
        for entry in entries(blob) {
            let (held, postings) = entry?;
            if held.stem() != term.stem() {
                continue;
            }
            for &posting in postings {
                let posting = u16::from_le_bytes(posting);
                visit(Posting {
                    row: (block << BLOCK_BITS) | i64::from(row_in_block(posting)),
                    count: occurrences(posting),
                    is_exact: held == term,
                });
            }
        }
    }
    Ok(())
}

/// Whether a memory's terms are going out of the index or into it.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Old,
    New,
}

/// What is to change for one term in one block. Rows are in ascending order.
struct Edit {
    term: Term,
    removed: Vec<u16>,
    /// Each row, and its half occurrences.
    added: Vec<(u16, u16)>,
}

impl Edit {
    /// Appends the term's entry to `blob`, given the postings that it had.
    fn apply(&self, held: &[PostingBytes], blob: &mut Vec<u8>) {
        let mut postings: Vec<_> =
            held.iter().map(|&posting| u16::from_le_bytes(posting)).collect();
        postings.retain(|&posting| self.removed.binary_search(&row_in_block(posting)).is_err());
        postings.extend(self.added.iter().map(|&(row, halves)| pack_posting(row, halves)));
        postings.sort();
        if !postings.is_empty() {
            start_entry(blob, self.term, postings.len());
            blob.extend(postings.into_iter().flat_map(u16::to_le_bytes));
        }
    }

    fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }
}

/// The blob that `stored` becomes under `edits`. Both are in order of term.
fn merge(stored: &[u8], edits: &[&mut Edit]) -> Result<Vec<u8>> {
    const ROOM_TO_GROW: usize = 256;
    let mut blob = Vec::with_capacity(stored.len() + ROOM_TO_GROW);
    let mut edits = edits.iter().peekable();
    for entry in entries(stored) {
        let (term, held) = entry?;
        while let Some(new_term) = edits.next_if(|edit| edit.term < term) {
            new_term.apply(&[], &mut blob);
        }
        if let Some(edit) = edits.next_if(|edit| edit.term == term) {
            edit.apply(held, &mut blob);
        } else {
            start_entry(&mut blob, term, held.len());
            blob.extend_from_slice(held.as_flattened());
        }
    }
    for new_term in edits {
        new_term.apply(&[], &mut blob);
    }
    Ok(blob)
}

/// Gathers the changes of many memories, in ascending order of row, and writes each blob once.
pub(super) struct Edits<'a> {
    db: &'a Connection,
    block: i64,
    /// The row of the present memory, within the block.
    row: u16,
    edits: Vec<Edit>,
    /// The index of each term in `edits`.
    by_term: FxHashMap<Term, usize>,
    /// The same by word, which spares stemming a word each time that it occurs.
    by_word: FxHashMap<Box<str>, usize>,
}

impl<'a> Edits<'a> {
    pub fn new(db: &'a Connection) -> Self {
        Self {
            db,
            block: 0,
            row: 0,
            edits: Vec::new(),
            by_term: FxHashMap::default(),
            by_word: FxHashMap::default(),
        }
    }

    /// Starts on the memory at `row`. If that is in another block, the last block is written first.
    pub fn start_row(&mut self, row: Row) -> Result<()> {
        let block = row >> BLOCK_BITS;
        if block != self.block {
            self.write()?;
        }
        self.block = block;
        self.row = (row % (1 << BLOCK_BITS)) as u16;
        Ok(())
    }

    /// The index of the edit for `term`, which is added if there is none yet.
    fn slot(&mut self, term: Term) -> usize {
        *self.by_term.entry(term).or_insert_with(|| {
            self.edits.push(Edit { term, removed: Vec::new(), added: Vec::new() });
            self.edits.len() - 1
        })
    }

    fn note(&mut self, side: Side, slot: usize, halves: u16) {
        let Edit { removed, added, .. } = &mut self.edits[slot];
        match (side, added.last_mut()) {
            (Side::Old, _) => {
                if removed.last() != Some(&self.row) {
                    removed.push(self.row);
                }
            }
            (Side::New, Some((row, sum))) if *row == self.row => *sum = sum.saturating_add(halves),
            (Side::New, _) => added.push((self.row, halves)),
        }
    }

    /// Notes that the memory holds a term.
    pub fn term(&mut self, side: Side, term: Term) {
        let slot = self.slot(term);
        self.note(side, slot, FULL_WEIGHT);
    }

    /// Notes an occurrence of a token, which counts as so many `halves`.
    pub fn word(&mut self, side: Side, word: &str, halves: u16) {
        let slot = self.by_word.get(word).copied().unwrap_or_else(|| {
            let slot = self.slot(Term::of_word(word));
            self.by_word.insert(word.into(), slot);
            slot
        });
        self.note(side, slot, halves);
    }

    /// Writes what has been gathered.
    pub fn write(&mut self) -> Result<()> {
        let mut edits: Vec<_> = self.edits.iter_mut().filter(|edit| !edit.is_empty()).collect();
        edits.sort_unstable_by_key(|edit| edit.term);
        let mut select = self.db.prepare_cached("SELECT terms FROM memory_terms WHERE id = ?")?;
        let mut replace = self.db.prepare_cached("REPLACE INTO memory_terms VALUES (?, ?)")?;
        for edits in edits.chunk_by(|a, b| bucket(a.term) == bucket(b.term)) {
            let id = blob_id(self.block, edits[0].term);
            let stored: Vec<u8> =
                select.query_row([id], |row| row.get(0)).optional()?.unwrap_or_default();
            let blob = merge(&stored, edits)?;
            if blob.is_empty() {
                self.db.prepare_cached("DELETE FROM memory_terms WHERE id = ?")?.execute([id])?;
            } else if blob != stored {
                replace.execute((id, blob))?;
            }
        }
        for edit in edits {
            edit.removed.clear();
            edit.added.clear();
        }
        Ok(())
    }
}
