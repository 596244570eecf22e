//! Search by meaning.
//!
//! A memory's vector is stored as its annex: local data that is no event, and goes with its text.

use std::{collections::BTreeMap, path::Path};

use meshnode_embedding::{DIMENSIONS, Model};
use meshnode_proto::DeviceId;
use meshnode_store::{Row, Store, View};
use rustc_hash::FxHashMap;

use super::candidates::Candidates;
use crate::{Error, Memory, Reader, Result, index};

/// A search embeds up to this many of the newest memories that have no vector yet.
const MAX_EMBEDDED_PER_SEARCH: usize = 16;
/// How many vectors are written in one transaction.
const BATCH: usize = 256;
/// The most texts whose vectors one run keeps, since imports repeat themselves.
const MAX_CACHED_TEXTS: usize = 10_000;
/// The model reads no more of a memory than this.
const MAX_EMBEDDED_BYTES: usize = 2048;

/// A vector in a quarter of the room: each number as a byte, and their scale.
#[derive(Clone)]
struct Vector {
    numbers: [i8; DIMENSIONS],
    scale: f32,
}

impl Vector {
    fn quantise(exact: &[f32]) -> Self {
        let largest = exact.iter().fold(f32::MIN_POSITIVE, |most, x| most.max(x.abs()));
        let scale = largest / f32::from(i8::MAX);
        let numbers = std::array::from_fn(|index| (exact[index] / scale).round() as i8);
        Self { numbers, scale }
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.numbers.iter().map(|&x| x as u8).chain(self.scale.to_le_bytes()).collect()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (numbers, scale) = bytes.split_first_chunk()?;
        let scale = f32::from_le_bytes(scale.try_into().ok()?);
        Some(Self { numbers: numbers.map(|x| x as i8), scale })
    }

    /// A function that gives the cosine of this vector with another.
    fn cosine(&self) -> impl Fn(&Self) -> f32 + use<> {
        // Numbers of 16 bits suit the processor's instructions, so these are widened once.
        let numbers = self.numbers.map(i16::from);
        let scale = self.scale;
        move |other| {
            let pairs = numbers.iter().zip(&other.numbers);
            let products = pairs.map(|(&a, &b)| i32::from(a) * i32::from(b));
            products.fold(0, i32::wrapping_add) as f32 * scale * other.scale
        }
    }
}

/// Vectors by row, side by side in memory, since every search reads them all.
#[derive(Default)]
struct Vectors {
    all: Vec<(Row, Option<Vector>)>,
    /// The index of each row in `all`.
    places: FxHashMap<Row, usize>,
}

impl Vectors {
    fn put(&mut self, row: Row, vector: Option<Vector>) {
        match self.places.get(&row) {
            Some(&place) => self.all[place].1 = vector,
            None if vector.is_some() => {
                self.places.insert(row, self.all.len());
                self.all.push((row, vector));
            }
            None => {}
        }
    }
}

/// As much of what a memory says as the model reads.
fn text_to_embed(memory: &Memory) -> String {
    let mut joined = String::new();
    for text in memory.prose() {
        let room = MAX_EMBEDDED_BYTES.saturating_sub(joined.len());
        joined.push_str(&text[..text.floor_char_boundary(room)]);
        joined.push('\n');
    }
    joined
}

/// How far the stored vectors have been read.
struct Cursor {
    /// The numbering that the rows belong to. See [`View::numbering`].
    numbering: (DeviceId, u64),
    last_annex: u64,
}

/// The model, and the vectors that it has read from a home.
pub struct Meaning {
    model: Model,
    vectors: Vectors,
    cursor: Option<Cursor>,
    /// Whether the last search met memories that have no stored vector.
    pub is_behind: bool,
}

impl Meaning {
    /// Loads the model from its folder.
    pub fn load(folder: &Path) -> Result<Self> {
        Ok(Self {
            model: Model::load(folder)?,
            vectors: Vectors::default(),
            cursor: None,
            is_behind: false,
        })
    }

    /// Reads the vectors that were stored or dropped since the last search.
    fn catch_up(&mut self, reader: &Reader) -> Result<()> {
        let numbering = reader.numbering()?;
        let already_read = match &self.cursor {
            Some(cursor) if cursor.numbering == numbering => cursor.last_annex,
            // Under another numbering, a row stands for another memory.
            _ => 0,
        };
        if already_read == 0 {
            self.vectors = Vectors::default();
        }
        let last_annex = reader.annexes(already_read, |row, bytes| {
            self.vectors.put(row, bytes.and_then(Vector::from_bytes))
        })?;
        self.cursor = Some(Cursor { numbering, last_annex });
        Ok(())
    }

    /// The cosine of `text` with each candidate that has a vector.
    pub(super) fn similarities(
        &mut self,
        reader: &Reader,
        candidates: &Candidates,
        text: &str,
    ) -> Result<Vec<Option<f32>>> {
        self.catch_up(reader)?;
        let cosine = Vector::quantise(&self.model.embed(&[text])?[0]).cosine();
        let mut similarities = vec![None; candidates.items.len()];
        for (row, vector) in &self.vectors.all {
            if let Some(index) = candidates.index_of(*row) {
                similarities[index] = vector.as_ref().map(&cosine);
            }
        }

        let mut lacking = Vec::new();
        for (item, similarity) in candidates.items.iter().zip(&similarities) {
            if similarity.is_none() {
                lacking.push(item.row);
            }
        }
        lacking.sort_unstable();
        self.is_behind = !lacking.is_empty();

        // What was just written should be found at once, so the newest are embedded here.
        let newest = reader.all_at(lacking.into_iter().rev().take(MAX_EMBEDDED_PER_SEARCH))?;
        let texts: Vec<String> = newest.iter().map(|entry| text_to_embed(&entry.memory)).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        for (entry, exact) in newest.iter().zip(self.model.embed(&texts)?) {
            let vector = Vector::quantise(&exact);
            if let Some(index) = candidates.index_of(entry.row) {
                similarities[index] = Some(cosine(&vector));
            }
            self.vectors.put(entry.row, Some(vector));
        }
        Ok(similarities)
    }
}

/// The rows of all current memories that have no vector, oldest first.
fn backlog(view: &View) -> Result<Vec<Row>> {
    let embedded = view.annexed()?;
    let mut rows = Vec::new();
    index::cards(view, |card| {
        if card.is_current() && embedded.binary_search(&card.row).is_err() {
            rows.push(card.row);
        }
    })?;
    Ok(rows)
}

/// The text to embed for the memory at `row`, unless it has no state.
fn text_at(view: &View, row: Row) -> Result<Option<String>> {
    let memory = view.entity_at(row)?.state()?;
    Ok(memory.as_ref().map(text_to_embed))
}

/// Stores vectors for the memories at `rows`. `cache` has the vectors of earlier batches, by text.
fn embed_batch(
    store: &mut Store,
    model: &mut Model,
    rows: &[Row],
    cache: &mut BTreeMap<String, Vector>,
) -> Result<()> {
    let texts = store
        .read(|view| rows.iter().map(|&row| text_at(view, row)).collect::<Result<Vec<_>>>())?;
    if cache.len() > MAX_CACHED_TEXTS {
        cache.clear();
    }
    let mut uncached: Vec<&str> = texts.iter().flatten().map(String::as_str).collect();
    uncached.retain(|text| !cache.contains_key(*text));
    for (&text, exact) in uncached.iter().zip(model.embed(&uncached)?) {
        cache.insert(text.to_owned(), Vector::quantise(&exact));
    }
    store.write("embed", |writer| {
        for (&row, text) in rows.iter().zip(&texts) {
            let Some(text) = text else { continue };
            // The memory may have been edited or erased while the model ran.
            if text_at(writer, row)?.as_ref() == Some(text) {
                writer.put_annex(row, &cache[text].to_bytes())?;
            }
        }
        Ok::<_, Error>(())
    })?;
    Ok(())
}

/// Stores vectors for up to `most` of the memories that lack one, newest first, with the model in
/// `folder`. Returns how many it stored, and how many are left.
pub fn embed_backlog(
    store: &mut Store,
    folder: &Path,
    most: usize,
    progress: meshnode_store::Progress,
) -> Result<(usize, usize)> {
    let mut model = None;
    let mut cache = BTreeMap::new();
    let mut done = 0;
    loop {
        let mut rows = store.read(backlog)?;
        if rows.is_empty() || done >= most {
            return Ok((done, rows.len()));
        }
        // Loading is slow, so it waits until there is something to embed.
        let model = match &mut model {
            Some(model) => model,
            unloaded => unloaded.insert(Model::load(folder)?),
        };
        rows.reverse();
        rows.truncate(most - done);
        let total = done + rows.len();
        for batch in rows.chunks(BATCH) {
            embed_batch(store, model, batch, &mut cache)?;
            done += batch.len();
            progress(done as u64, total as u64);
        }
    }
}
