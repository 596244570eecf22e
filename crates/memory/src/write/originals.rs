//! What a text said before an uncertain match in it was masked.
//!
//! A wrong guess must not destroy anything, so the device that masked a text keeps the original for
//! a while. It is no event, so it is never synced, and only the owner can read it.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, IdPrefix, Time, millis::DAY};
use meshnode_store::Writer;
use serde::{Deserialize, Serialize};

use super::{Author, Changed, Edit, mask::mask_reversibly};
use crate::{Field, Result, Shape, Value, Values};

/// How many days an original is kept.
pub const ORIGINAL_DAYS: i64 = 14;

/// One text of a memory, before and after it was masked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Original {
    /// The field that has the text.
    pub field: Field,
    /// The text as it was written. What is certainly a credential is masked here too.
    pub text: String,
    /// The text as it was saved.
    pub masked: String,
    /// When this record is deleted.
    pub expires: Time,
}

/// What masking did to one record.
#[derive(Default)]
pub(crate) struct Masking {
    /// The kinds of credential that were masked.
    pub kinds: BTreeSet<&'static str>,
    /// The texts with an uncertain match. Their expiry is set when they are kept.
    originals: Vec<Original>,
}

impl Masking {
    /// Masks every text among `values`.
    pub fn of(values: &mut Values) -> Self {
        let mut masking = Self::default();
        for (&field, value) in values.iter_mut().filter(|(field, _)| field.shape() != Shape::Links)
        {
            match value {
                Value::Text(text) => masking.mask(field, text),
                Value::List(items) => {
                    for item in items.iter_mut() {
                        masking.mask(field, item);
                    }
                    *value = field.list(&*items);
                }
                Value::Number(_) => {}
            }
        }
        masking
    }

    fn mask(&mut self, field: Field, text: &mut String) {
        if let Some(original) = mask_reversibly(text, &mut self.kinds) {
            let masked = text.clone();
            self.originals.push(Original { field, text: original, masked, expires: Time(0) });
        }
    }

    pub fn has_originals(&self) -> bool {
        !self.originals.is_empty()
    }

    /// Keeps the originals as those of the memory `id`.
    pub fn keep(&self, writer: &Writer, id: EntityId) -> Result<()> {
        let expires = writer.now().plus(ORIGINAL_DAYS * DAY);
        for original in &self.originals {
            writer.add_temporary(id, expires, &Original { expires, ..original.clone() })?;
        }
        Ok(())
    }
}

impl Author<'_, '_> {
    /// Keeps the originals of what the latest write masked, and notes that in its result.
    pub fn keep_originals(&mut self, changed: Changed) -> Result<Changed> {
        let masking = std::mem::take(&mut self.masking);
        masking.keep(self.writer, changed.id)?;
        Ok(Changed { original_kept: masking.has_originals(), ..changed })
    }

    /// Puts the newest original in the place of each text that is still as it was masked. Returns
    /// `None` if there is no such text.
    pub fn unmask(&mut self, id: &IdPrefix) -> Result<Option<Changed>> {
        let entry = self.own(id)?;
        let originals = self.reader().originals(entry.id)?;
        let mut edit = Edit::default();
        for (&field, value) in &entry.memory.fields {
            let restored = |text: &String| {
                let original = originals
                    .iter()
                    .find(|original| original.field == field && original.masked == *text);
                original.map_or(text, |original| &original.text).clone()
            };
            let unmasked = match value {
                Value::Text(text) => Value::Text(restored(text)),
                Value::List(items) => field.list(items.iter().map(restored)),
                Value::Number(_) => continue,
            };
            if unmasked != *value {
                // A set would otherwise keep its masked items too.
                if field.shape().is_set() {
                    edit.clear.push(field);
                }
                edit.values.insert(field, unmasked);
            }
        }
        if edit.values.is_empty() {
            return Ok(None);
        }
        self.change_with_twins(entry, edit).map(Some)
    }
}
