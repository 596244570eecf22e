//! Changing the fields of a memory.

use meshnode_proto::{EntityId, IdPrefix};

use super::{Author, Changed, Sight, Splice};
use crate::{
    Entry, Error, Field, Invalid, Kind, Result, Value, Values, Written, model::rules::Change,
};

/// The derived fields that a caller may clear or take items from, though it cannot set them.
const CLEARABLE: [Field; 5] =
    [Field::Expires, Field::Scores, Field::ContradictedBy, Field::Contradictions, Field::Details];
/// The confidence of a revised belief, unless one is given.
const NEW_CONFIDENCE: f64 = 0.8;

/// The changes that a caller asks for in one memory.
#[derive(Debug, Clone, Default)]
pub struct Edit {
    /// New values, and for sets, items to add.
    pub values: Values,
    /// Items to take out of sets. An id may be given by its first digits.
    pub remove: Values,
    /// Fields to empty.
    pub clear: Vec<Field>,
    /// The reason to record in the history.
    pub reason: Option<String>,
    /// Who asked for it, if not the agent or the owner. Their trust must pass the gate.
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
        for &field in edit.clear.iter().chain(edit.remove.keys()) {
            if field.flag().is_none() && !CLEARABLE.contains(&field) {
                return Err(Invalid::Derived(field).into());
            }
        }
        self.change_with_twins(entry, edit)
    }

    /// Records that the memory `id` repeats `sources`, of whatever kind, so that their marks reach it.
    pub fn cite(&mut self, id: EntityId, sources: &[EntityId]) -> Result<()> {
        let links = Field::DerivedFrom.list(sources.iter().map(EntityId::to_string));
        let change = Change {
            add: [(Field::DerivedFrom, links)].into(),
            stamp: self.writer.random_stamp(),
            ..Change::default()
        };
        self.writer.commit(id, &change)?;
        Ok(())
    }

    /// Settles one conflict of a memory by keeping a [version](crate::Version), given by its number.
    pub fn settle(&mut self, id: &IdPrefix, keep: usize) -> Result<Changed> {
        let entry = self.own(id)?;
        let conflicts = self.reader().conflicts_of(&entry)?;
        let versions: Vec<_> =
            conflicts.into_iter().flat_map(|conflict| conflict.versions).collect();
        let count = versions.len();
        if count == 0 {
            return Err(Error::NoConflict(entry.id));
        }
        let Some(kept) = versions.into_iter().find(|version| version.number == keep) else {
            return Err(Error::NoSuchVersion(count));
        };
        let edit = match kept.value {
            Written(Field::Forgotten, None, _) => return self.recover(id),
            Written(Field::Forgotten, Some(_), _) => {
                if self.is_locked_out_of(&entry)? {
                    return Err(Error::OwnerProtected(entry.id));
                }
                return self.hide(&entry);
            }
            Written(field, Some(value), _) => Edit::setting(field, value),
            Written(field, None, _) => Edit { clear: vec![field], ..Edit::default() },
        };
        self.change_with_twins(entry, edit)
    }

    /// Replaces what a belief says. The evidence for and against the old text goes with it into
    /// the history, and the confidence is that of a new statement unless one is given.
    pub fn revise(&mut self, id: &IdPrefix, mut edit: Edit) -> Result<Changed> {
        let Entry { id: found, memory: old, .. } = self.own(id)?;
        if old.kind != Kind::Belief {
            return Err(Error::OtherKind(found, old.kind, Kind::Belief));
        }
        let has_new_text =
            edit.values.get(&Field::Text).is_some_and(|text| *text != old.text().into());
        if has_new_text {
            edit.revises = true;
            edit.values.entry(Field::Confidence).or_insert(Value::fraction(NEW_CONFIDENCE));
            // With a new text, it is no longer the belief that was seeded.
            if old.word(Field::SourceType) == Some("seed") {
                edit.clear.push(Field::SourceType);
            }
        }
        self.edit(id, edit)
    }
}
