//! Keeping an edit from destroying words that its caller has not seen.

use meshnode_proto::EntityId;
use xxhash_rust::xxh3::Xxh3;

use super::{Author, Edit};
use crate::{
    Entry, Error, Field, Memory, Result,
    quote::{MAX_CHARACTERS, quoted_within},
    read::authorship,
};

/// A refusal quotes a memory of up to this many bytes.
const MAX_QUOTED_BYTES: usize = 1200;
/// A new text that has this many of the old one's last characters was not made from a cut copy.
const ENDING_CHARACTERS: usize = 40;

/// The prose fields that an edit replaces whole. Sets merge, so they lose nothing.
fn replaceable() -> impl Iterator<Item = Field> {
    Field::ALL.iter().copied().filter(|field| field.is_prose() && !field.shape().is_set())
}

/// A version of a memory that a caller was shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sighting {
    /// A hash of the words that it had.
    words: u64,
    /// Whether the caller's last look at it took in the whole text.
    pub is_whole: bool,
}

impl Sighting {
    /// A whole look at `memory`.
    pub fn of(memory: &Memory) -> Self {
        let mut hasher = Xxh3::new();
        for field in replaceable() {
            for text in memory.items(field) {
                hasher.update(text.as_bytes());
                hasher.update(&[0xff, field as u8]);
            }
        }
        Self { words: hasher.digest(), is_whole: true }
    }

    /// Whether both are of the same words.
    pub fn is_of_version(self, other: Self) -> bool {
        self.words == other.words
    }
}

/// A change that an author has made to the words of a memory.
#[derive(Debug, Clone, Copy)]
pub struct Rewording {
    /// The memory.
    pub id: EntityId,
    /// The version that it changed.
    pub before: Sighting,
    /// The result.
    pub after: Sighting,
    /// Whether the author gave the whole text.
    pub is_whole_text: bool,
}

/// What is known of the version that an edit was made from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sight {
    /// The owner typed it, and means it for whatever is there.
    #[default]
    Present,
    /// The caller was shown this.
    Of(Sighting),
    /// A model made it, perhaps from an old brief. It can be told the present text, and try again.
    UnknownToModel,
    /// A program made it, and cannot be asked. What another has written is kept as a conflict.
    UnknownToProgram,
}

/// A change to part of a text, which leaves the rest as it is now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Splice {
    /// Puts `with` in place of the one occurrence of `part`.
    Replace {
        /// What is there.
        part: String,
        /// What is to be there.
        with: String,
    },
    /// Adds this at the end.
    Append(String),
}

impl Splice {
    /// The text that this makes of that of `entry`.
    pub(super) fn applied_to(&self, entry: &Entry) -> Result<String> {
        let text = entry.memory.text();
        match self {
            Self::Replace { part, with } => match text.matches(part.as_str()).count() {
                1 if !part.is_empty() => Ok(text.replacen(part, with, 1)),
                count => Err(Error::PartNotUnique(entry.id, count)),
            },
            Self::Append(more) => {
                let is_attached = text.ends_with(char::is_whitespace)
                    || more.starts_with(|c: char| c.is_whitespace() || ",.;:".contains(c));
                let separator = match (is_attached, text.contains('\n')) {
                    (true, _) => "",
                    (false, true) => "\n",
                    (false, false) => " ",
                };
                Ok(format!("{text}{separator}{more}"))
            }
        }
    }
}

/// The error for an edit of words that its caller has not seen. It quotes them if they are short.
fn unseen(entry: &Entry) -> Error {
    let memory = &entry.memory;
    let mut quotes = Vec::new();
    for field in replaceable() {
        if let Some(value) = memory.fields.get(&field) {
            let mut room = MAX_QUOTED_BYTES;
            quotes.push(format!("{field} {}", quoted_within(&field.spell(value), &mut room)));
        }
    }
    let quoted = quotes.join(", ");
    if quoted.len() > MAX_QUOTED_BYTES {
        return Error::Unseen(entry.id, None);
    }
    Error::Unseen(entry.id, Some((quoted, Sighting::of(memory))))
}

/// Whether replacing `old` with `new` could drop an end that a list or a brief had cut off.
fn drops_the_end(old: &str, new: &str) -> bool {
    let old = old.trim_end();
    let start_of_ending = old.char_indices().rev().nth(ENDING_CHARACTERS).map_or(0, |(at, _)| at);
    let is_nearly_as_long = 10 * new.len() >= 9 * old.len();
    let keeps_the_end = new.contains(&old[start_of_ending..]) && is_nearly_as_long;
    let may_have_been_cut = old.chars().nth(MAX_CHARACTERS).is_some();
    may_have_been_cut && !keeps_the_end
}

impl Author<'_, '_> {
    /// Fails if `edit` would replace words that its caller has not seen. Returns whether those are
    /// to be kept as a conflict instead.
    pub(super) fn check_sight(&self, entry: &Entry, edit: &Edit) -> Result<bool> {
        let memory = &entry.memory;
        let replaces_words = replaceable().any(|field| {
            let given = edit.values.get(&field);
            let is_changed = given.is_some() || edit.clear.contains(&field);
            is_changed && memory.has(field) && given != memory.fields.get(&field)
        });
        if !replaces_words {
            return Ok(false);
        }
        let was_edited = replaceable().any(|field| memory.stamps.contains_key(&field));
        let keeps_both = match edit.sight {
            Sight::Of(seen) if !seen.is_of_version(Sighting::of(memory)) => {
                return Err(unseen(entry));
            }
            Sight::UnknownToModel if was_edited => return Err(unseen(entry)),
            Sight::UnknownToProgram => was_edited && !self.made_the_last_edit(entry)?,
            _ => false,
        };
        if let Some(new) = edit.values.get(&Field::Text).map(|text| text.texts().concat()) {
            let has_seen_the_end = match edit.sight {
                Sight::Present => !new.trim_end().ends_with('…'),
                Sight::Of(seen) => seen.is_whole,
                _ => false,
            };
            if !has_seen_the_end && drops_the_end(memory.text(), &new) {
                return Err(Error::CutShort(entry.id, memory.text().len()));
            }
        }
        Ok(keeps_both)
    }

    /// Whether the memory's words were last edited by this author's front, on this device.
    fn made_the_last_edit(&self, entry: &Entry) -> Result<bool> {
        let mut is_own = false;
        self.reader().steps(entry.id, |step| {
            let edit = authorship::edit_in(&step);
            if edit.is_some_and(|edit| replaceable().any(|field| edit.set.contains_key(&field))) {
                is_own = step.header.author == self.writer.device
                    && step.body.is_some_and(|body| body.trigger == self.writer.trigger());
            }
        })?;
        Ok(is_own)
    }
}
