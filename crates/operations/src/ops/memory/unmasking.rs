//! Getting back what was masked by mistake.

use meshnode_error::{Class, Explain, Result};
use meshnode_memory::{Changed, ORIGINAL_DAYS, timestamp};
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Gives what a memory said before a likely credential in it was masked on this device.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Unmask {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// Put it back into the memory, which syncs it and shows it to agents
    #[arg(long)]
    #[serde(default)]
    pub save: bool,
}

/// What this device still has of a memory's masked texts.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Unmasked {
    /// The memory.
    pub id: EntityId,
    /// The texts, newest first.
    pub originals: Vec<OriginalEntry>,
    /// The change that put them back, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved: Option<Changed>,
}

/// One text as it was written.
#[derive(Debug, Serialize, JsonSchema)]
pub struct OriginalEntry {
    /// The field that has it.
    pub field: &'static str,
    /// The text. What is certainly a credential stays masked.
    pub text: String,
    /// When this device deletes it.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub expires: Time,
}

impl Operation for Unmask {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = Unmasked;

    fn run(self, session: &mut Checked<Self>) -> Result<Unmasked> {
        let id = session.recall(|reader| Ok(reader.find(&self.id)?.id))?;
        let originals = session.recall(|reader| reader.originals(id))?;
        if originals.is_empty() {
            return Err(UnmaskError::NoOriginal(id).into());
        }
        let mut saved = None;
        if self.save {
            let changed = session.author(|author| author.unmask(&self.id))?;
            saved = Some(changed.ok_or(UnmaskError::ChangedSince(id))?);
        }
        let originals = originals.into_iter().map(|original| OriginalEntry {
            field: original.field.name(),
            text: original.text,
            expires: original.expires,
        });
        Ok(Unmasked { id, originals: originals.collect(), saved })
    }
}

/// Why a memory cannot be unmasked.
#[derive(Debug, thiserror::Error)]
enum UnmaskError {
    /// This device keeps no original of the memory.
    #[error(
        "this device has no original of {}; one is kept only on the device that masked it, \
         for {ORIGINAL_DAYS} days, and never of a key, token or phrase that is known by its form",
        .0.short()
    )]
    NoOriginal(EntityId),
    /// Putting the original back would undo a later change to the memory.
    #[error(
        "{} has changed since it was masked; take what you need from `unmask` without \
         --save, and give it to `edit` with --unmasked",
        .0.short()
    )]
    ChangedSince(EntityId),
}

impl Explain for UnmaskError {
    fn class(&self) -> Class {
        Class::Refused
    }
}
