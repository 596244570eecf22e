//! Changing memories. Every change starts from an [`Author`], who can touch only what its lens
//! shows.

mod add;
mod assess;
mod change;
mod dating;
mod edit;
mod forget;
pub(crate) mod mask;
pub(crate) mod originals;
mod sight;
mod similar;

use std::collections::BTreeSet;

pub use edit::Edit;
use jiff::{civil, tz::TimeZone};
use meshnode_proto::{EntityId, EventId, IdPrefix, Time, millis::DAY};
use meshnode_store::Writer;
use originals::Masking;
use schemars::JsonSchema;
use serde::Serialize;
pub use sight::{Rewording, Sight, Sighting, Splice};
pub use similar::Similar;

use crate::{
    Entry, Error, Field, Invalid, Kind, Lens, Memory, Reader, Result, Shape, Value, Values,
    model::rules::Open, read::authorship, timestamp,
};

/// The result of a write.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Changed {
    /// The memory.
    pub id: EntityId,
    /// The event, or `None` if the memory was already as asked.
    pub event: Option<EventId>,
    /// Whether what was to be added was there already. It has gained any new fields.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub existed: bool,
    /// The kinds of credential that were masked before anything was signed.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub masked: BTreeSet<&'static str>,
    /// Whether some of that may be no credential, so that this device keeps the original for the owner.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub original_kept: bool,
    /// Other memories that say nearly the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub similar: Vec<Similar>,
    /// Whether it is granted to someone, but is not shared until its subjects agree.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_consent: bool,
    /// Who can read what was added, since the memory that it went into is granted to them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared_with: Vec<String>,
    /// Other memories that were changed along with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub along: Vec<EntityId>,
}

impl Changed {
    /// A change that has nothing else to report.
    pub fn new(id: EntityId, event: Option<EventId>) -> Self {
        Self {
            id,
            event,
            existed: false,
            masked: BTreeSet::new(),
            original_kept: false,
            similar: Vec::new(),
            awaits_consent: false,
            shared_with: Vec::new(),
            along: Vec::new(),
        }
    }
}

/// Words that the owner has forgotten, or taken out of a memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Withdrawal {
    /// The memory.
    pub id: EntityId,
    /// The texts that it had.
    pub lost: String,
    /// What it says now, unless it is forgotten.
    pub kept: Option<String>,
}

/// Writes memories, in one transaction.
pub struct Author<'a, 'w> {
    pub(crate) writer: &'a mut Writer<'w>,
    pub(crate) lens: &'a Lens,
    /// Whether credentials are masked. Only the owner may turn that off.
    pub masks: bool,
    /// The time to give new memories, in place of the present.
    pub time: Option<Time>,
    /// The time zone in which its dates were typed.
    pub zone: TimeZone,
    /// What the owner has withdrawn through it. Answers that repeat those words must be held back.
    pub withdrawals: Vec<Withdrawal>,
    /// The changes of words that it has made.
    pub rewordings: Vec<Rewording>,
    /// What was masked in the values that were last prepared.
    masking: Masking,
}

impl<'a, 'w> Author<'a, 'w> {
    /// Writes with `writer`, as whoever looks through `lens`.
    pub fn new(writer: &'a mut Writer<'w>, lens: &'a Lens) -> Self {
        if !lens.is_owner() && !authorship::is_by_agent(writer.trigger()) {
            writer.set_trigger(format!("{}{}", authorship::BY_AGENT, writer.trigger()));
        }
        Self {
            writer,
            lens,
            masks: true,
            time: None,
            zone: TimeZone::UTC,
            withdrawals: Vec::new(),
            rewordings: Vec::new(),
            masking: Masking::default(),
        }
    }

    /// The time that its changes claim.
    pub fn now(&self) -> Time {
        self.writer.now()
    }

    /// What it sees, its own changes included.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self.writer, self.lens, self.now())
    }

    /// Finds a memory, and fails unless this author may change it.
    fn own(&self, id: &IdPrefix) -> Result<Entry> {
        let entry = self.reader().find(id)?;
        if self.may_change(&entry.memory) { Ok(entry) } else { Err(Error::OnlyShared(entry.id)) }
    }

    /// The twins of `entry` that it can see.
    fn twins(&self, entry: &Entry) -> Result<Vec<Entry>> {
        self.reader().all_at(entry.twins.iter().map(|twin| twin.row))
    }

    /// A memory's own state, without the marks that it has through others.
    fn stored(&self, id: EntityId) -> Result<Memory> {
        self.writer.state(id)?.ok_or_else(|| Error::NotFound(id.into()))
    }

    /// Whether this is an agent, and the owner has protected `entry`.
    fn is_locked_out_of(&self, entry: &Entry) -> Result<bool> {
        Ok(!self.lens.is_owner() && self.reader().is_set_by_owner(entry, Field::Protected)?)
    }

    /// Fails if this is an agent, and the owner has forgotten a memory with this `text`.
    fn refuse_forgotten(&self, text: &str) -> Result<()> {
        if !self.lens.is_owner() && self.reader().has_owner_forgotten(text)? {
            return Err(Error::OwnerForgot);
        }
        Ok(())
    }

    fn may_change(&self, memory: &Memory) -> bool {
        self.lens.reaches_all || self.lens.stacks.contains(&memory.stack)
    }

    /// The result of a write, with the kinds of credential that were masked for it.
    pub(crate) fn changed(&mut self, id: EntityId, event: Option<EventId>) -> Changed {
        Changed { masked: self.masking.kinds.clone(), ..Changed::new(id, event) }
    }

    fn mask(&mut self, text: &mut String) {
        if self.masks {
            mask::mask(text, &mut self.masking.kinds);
        }
    }

    /// Checks a caller's `values` for a memory of `kind`, masks them, and completes their ids.
    fn prepare(&mut self, kind: Kind, values: &mut Values) -> Result<()> {
        // A blank value counts as not given, but a blank text stays so that it is refused.
        values.retain(|&field, value| match value {
            Value::Text(text) => field == Field::Text || !text.trim_ascii().is_empty(),
            _ => *value != Value::List(Vec::new()),
        });
        for (&field, value) in values.iter_mut() {
            if !field.is_common() && !kind.fields().contains(&field) {
                return Err(Invalid::NoSuchField(kind, field).into());
            }
            if field.shape() == Shape::Links {
                *value = self.resolve_links(field, value)?;
            }
            field.check(value)?;
            if let (Field::Type, Value::Text(sort)) = (field, &mut *value) {
                *sort = sort.to_lowercase();
                if !kind.types().is_empty() && !kind.types().contains(&sort.as_str()) {
                    return Err(Invalid::NotAmong("type", kind.types().to_vec()).into());
                }
            }
        }
        if self.masks {
            self.masking = Masking::of(values);
        }
        Ok(())
    }

    /// The links in `value`, each completed from its first digits to a whole id.
    fn resolve_links(&self, field: Field, value: &Value) -> Result<Value> {
        let mut ids = Vec::new();
        for typed in value.texts() {
            let prefix = typed.parse().map_err(|_| Invalid::Shape(field))?;
            ids.push(self.reader().find(&prefix)?.id.to_string());
        }
        Ok(field.list(ids))
    }

    /// Refuses an end before the start, if `given` has either. The other may be among the `held`.
    fn check_span(&self, given: &Values, held: &Values) -> Result<()> {
        if !given.contains_key(&Field::Start) && !given.contains_key(&Field::End) {
            return Ok(());
        }
        let value_of = |field| given.get(&field).or(held.get(&field));
        let Some(&Value::Number(start)) = value_of(Field::Start) else { return Ok(()) };
        let Some(&Value::Number(end)) = value_of(Field::End) else { return Ok(()) };
        // An end with no time of day is held as that day's start, and means all of it.
        let is_a_day =
            self.zone.to_datetime(timestamp::instant(Time(end))).time() == civil::Time::MIN;
        let last_moment = if is_a_day { end.saturating_add(DAY - 1) } else { end };
        if last_moment < start {
            return Err(Invalid::Backwards.into());
        }
        Ok(())
    }

    /// Counts a reading of a memory, towards its tier and strength.
    pub fn open(&mut self, id: EntityId) -> Result<()> {
        if self.reader().get(id)?.is_some() {
            self.writer.commit(id, &Open {})?;
        }
        Ok(())
    }
}
