//! Keys that an agent had in a former household. They still decrypt, and are never current again,
//! since that household's devices and phrase have their secrets too.

use meshnode_proto::{Dice, EntityId, Header, Rule};
use meshnode_store::{DeviceKey, View, Writer};
use serde::{Deserialize, Serialize};

use super::{Exposure, Key, Keyring, PublicPart, Seal};
use crate::Result;

/// Makes a key that is retired from the start.
#[derive(Serialize, Deserialize)]
pub(super) struct Carry {
    public: PublicPart,
    /// Whether a device that was put out of the former household has its secret.
    was_exposed: bool,
}

impl Carry {
    pub(super) fn exposure(&self) -> Exposure {
        if self.was_exposed { Exposure::Removed } else { Exposure::Retired }
    }
}

impl Rule for Carry {
    type State = Key;
    const NAME: &'static str = "key.carry";

    fn apply(self, state: Option<Key>, header: &Header) -> Option<Key> {
        self.public.apply(state, header)
    }

    fn example(state: Option<&Key>, dice: &mut Dice) -> Self {
        Self { public: PublicPart::example(state, dice), was_exposed: dice.flip() }
    }
}

/// Gives `agent` the keys that `former_agent` had, with the secrets that `openers` open.
pub fn carry(
    former: &View,
    former_agent: EntityId,
    openers: &[DeviceKey],
    writer: &mut Writer,
    agent: EntityId,
) -> Result<()> {
    for held in Keyring::of(former, former_agent)?.0 {
        if writer.entity(held.id)?.is_some() {
            continue;
        }
        let carry = Carry {
            public: PublicPart { agent, word: None, ..held.key.public.clone() },
            was_exposed: held.exposure == Exposure::Removed,
        };
        writer.backdated(held.key.made, |writer| writer.commit(held.id, &carry))?;
        if let Some(secret) = held.secret(openers) {
            Seal::share(writer, held.id, &[], &secret)?;
        }
    }
    Ok(())
}
