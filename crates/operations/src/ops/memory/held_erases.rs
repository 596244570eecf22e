//! The week for which a device keeps what other devices have erased, so that it can be undone.

use meshnode_error::{Class, Explain, Result};
use meshnode_memory::timestamp;
use meshnode_proto::{EntityId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session, names::Names};
use meshnode_store::Phrase;
use schemars::JsonSchema;
use serde::Serialize;

use super::erase::{first_erase, spread_erases};
use crate::ops::Synced;

/// Lists other devices' erases whose content this device still holds, sealed to the recovery key.
pub struct HeldErases;

/// An erase that can still be undone here.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HeldEntry {
    /// The erased record.
    pub id: EntityId,
    /// The device that erased it.
    pub device: Option<String>,
    /// When its content goes, unless the erase is undone first.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub due: Time,
}

impl Operation for HeldErases {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<HeldEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<HeldEntry>> {
        session.read(|view| {
            let names = Names::of(view)?;
            let mut entries = Vec::new();
            for held in view.held_erases()? {
                let device = match first_erase(view, held.entity)? {
                    Some(erase) => Some(names.get(erase.header()?.author)),
                    None => None,
                };
                entries.push(HeldEntry { id: held.entity, device, due: held.due });
            }
            Ok(entries)
        })
    }
}

/// Ends the week for which this device keeps erased content, and says how many sealed records that
/// destroyed. While there are any it fails, unless it is given [the phrase](Self::with_phrase).
pub struct ConfirmErases;

struct ConfirmWithPhrase(Phrase);

impl ConfirmErases {
    /// Confirms the erases on the word of whoever has the recovery phrase.
    pub fn with_phrase(phrase: Phrase) -> impl Operation<Output = (usize, Synced)> {
        ConfirmWithPhrase(phrase)
    }
}

/// Destroys the sealed content. Gives how many records that was, and the sync that followed.
fn confirm(session: &mut Session, phrase: Option<Phrase>) -> Result<(usize, Synced)> {
    let count = session.write(|writer| {
        match phrase {
            Some(phrase) if phrase.root().household() != writer.membership.household() => {
                return Err(meshnode_store::ForeignPhrase.into());
            }
            None if !writer.held_erases()?.is_empty() => {
                return Err(NeedsPhrase.into());
            }
            _ => {}
        }
        Ok(writer.confirm_erases()?)
    })?;
    let synced = spread_erases(session)?;
    Ok((count, synced))
}

impl Operation for ConfirmErases {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = (usize, Synced);

    fn run(self, session: &mut Checked<Self>) -> Result<(usize, Synced)> {
        confirm(session, None)
    }
}

impl Operation for ConfirmWithPhrase {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = (usize, Synced);

    fn run(self, session: &mut Checked<Self>) -> Result<(usize, Synced)> {
        confirm(session, Some(self.0))
    }
}

/// Like [`ConfirmErases`], with a result that can be given as JSON.
pub(super) struct ConfirmAndCount;

/// What confirming the erases destroyed.
#[derive(Serialize, JsonSchema)]
pub(super) struct Confirmed {
    /// How many sealed records it destroyed.
    erased: usize,
}

impl Operation for ConfirmAndCount {
    const AUTHORITY: Authority = ConfirmErases::AUTHORITY;
    const EFFECT: Effect = ConfirmErases::EFFECT;
    type Output = Confirmed;

    fn run(self, session: &mut Checked<Self>) -> Result<Confirmed> {
        let (erased, _synced) = session.call(ConfirmErases)?;
        Ok(Confirmed { erased })
    }
}

/// Some content is sealed, and the recovery phrase was not given.
#[derive(Debug, thiserror::Error)]
#[error(
    "only the recovery phrase destroys sealed content early; \
     run `meshnode erase --confirm --phrase-file FILE`"
)]
struct NeedsPhrase;

impl Explain for NeedsPhrase {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}
