//! How a key's secret reaches each member: encrypted with age, inside an event.

use age::pq::Recipient;
use meshnode_proto::{DeviceId, Dice, EntityId, Header, Rule};
use meshnode_store::{DeviceKey, View, Writer};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use zeroize::Zeroizing;

use super::{Held, Key, Secret};
use crate::Result;

/// A post-quantum age file of 32 bytes takes about 1,700.
const MAX_BYTES: usize = 4096;

/// Who can open a seal: a device, or with `None` the recovery phrase.
type Reader = Option<DeviceId>;

/// A key's secret, for one reader. It is an event of the key that leaves its state as it is, so that
/// adding or restoring a device does not move the state root.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    pub(super) to: Reader,
    sealed: ByteBuf,
}

impl Rule for Seal {
    type State = Key;
    const NAME: &'static str = "key.seal";

    fn apply(self, _: Option<Key>, _: &Header) -> Option<Key> {
        None
    }

    fn example(_: Option<&Key>, dice: &mut Dice) -> Self {
        Self { to: None, sealed: dice.word().into_bytes().into() }
    }
}

impl Seal {
    /// The rule of the events whose content is never shown.
    pub const RULE: &str = <Self as Rule>::NAME;

    /// The readers that should have a key's secret, and that none of its `seals` is for.
    pub(super) fn missing_readers(view: &View, seals: &[Self]) -> Vec<(Reader, Recipient)> {
        let members = view.membership.members().map(|device| (Some(device.id), &device.recipient));
        let recovery = view.membership.charter().map(|charter| (None, &charter.recovery));
        let missing = members
            .chain(recovery)
            .filter(|(reader, _)| seals.iter().all(|seal| seal.to != *reader));
        // A member could be admitted with a recipient that is no key. That costs only itself.
        missing.filter_map(|(reader, recipient)| Some((reader, recipient.parse().ok()?))).collect()
    }

    /// Decrypts the seal, if `opener` is its reader.
    fn open(&self, opener: &DeviceKey) -> Option<Secret> {
        if self.sealed.len() > MAX_BYTES {
            return None;
        }
        let opened = Zeroizing::new(age::decrypt(&opener.identity(), &self.sealed).ok()?);
        Some(Secret(<[u8; 32]>::try_from(opened.as_slice()).ok()?.into()))
    }

    /// Seals the `secret` of `key` to every reader that its `seals` leave out.
    pub(super) fn share(
        writer: &mut Writer,
        key: EntityId,
        seals: &[Self],
        secret: &Secret,
    ) -> Result<()> {
        for (to, recipient) in Self::missing_readers(writer, seals) {
            if let Ok(sealed) = age::encrypt(&recipient, &*secret.0) {
                writer.commit(key, &Self { to, sealed: sealed.into() })?;
            }
        }
        Ok(())
    }
}

impl Held {
    /// The key's secret, if one of `openers` opens a seal of it.
    pub fn secret(&self, openers: &[DeviceKey]) -> Option<Secret> {
        // Each opener is tried as a device, and then as the key of the recovery phrase.
        let as_devices = openers.iter().map(|opener| (Some(opener.id()), opener));
        let as_recovery = openers.iter().map(|opener| (None, opener));
        for (reader, opener) in as_devices.chain(as_recovery) {
            for seal in self.record.seals.iter().chain(&self.record.void_seals) {
                // Any member can write a seal, so what is in it is checked against the public key.
                if seal.to == reader
                    && let Some(secret) = seal.open(opener)
                    && secret.signing().public() == self.key.public.key
                {
                    return Some(secret);
                }
            }
        }
        None
    }
}
