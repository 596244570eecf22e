//! Agents' keys. The event that makes one has no secret in it, so its proof can be handed to
//! anyone. The secret reaches each member in a [`Seal`].

mod former;
mod ring;
mod seal;

pub use former::carry;
use meshnode_proto::{
    AnyRule, DeviceId, Dice, Digest, Domain, EntityId, Header, HouseholdId, Kind, PublicKey, Root,
    Rule, Signature, Time, cbor,
};
pub use ring::{Exposure, Held, Keyring, are_awaited, is_upkeep_due, rotate, upkeep};
use schemars::JsonSchema;
pub use seal::Seal;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use crate::secret::Secret;

const MAX_BYTES: usize = 4096;
const WORD: Domain = Domain::new("root's word");

/// The root's statement that a key is an agent's. It outranks what any key vouches for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RootWord {
    /// The household's root key.
    pub root: PublicKey,
    /// The agent's key.
    pub key: PublicKey,
    /// Orders the root's words: a later one has a greater serial.
    pub serial: u64,
    signature: Signature,
}

impl RootWord {
    /// The digest that the root signs.
    fn digest(agent: EntityId, key: PublicKey, serial: u64) -> Digest {
        WORD.hash(&[&cbor::encode(&(agent, key, serial))])
    }

    fn sign(root: &Root, agent: EntityId, key: PublicKey, serial: u64) -> Self {
        let signature = root.key.sign(WORD, &Self::digest(agent, key, serial));
        Self { root: root.key.public(), key, serial, signature }
    }

    /// Whether the root of `household` signed this word for `agent`.
    pub fn holds(&self, household: HouseholdId, agent: EntityId) -> bool {
        HouseholdId::of_root(&self.root) == household
            && self.root.signed(WORD, &Self::digest(agent, self.key, self.serial), &self.signature)
    }
}

/// The public part of one key, and the payload that creates the key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicPart {
    /// The agent that the key belongs to.
    pub agent: EntityId,
    /// Its Ed25519 key.
    pub key: PublicKey,
    /// Its OpenPGP fingerprint.
    pub fingerprint: String,
    /// Its OpenPGP packets, with the certification of the key that it follows.
    pub pgp: ByteBuf,
    /// The key that it replaces.
    pub follows: Option<EntityId>,
    /// The root's word for it, if the recovery phrase was at hand.
    pub word: Option<RootWord>,
}

/// One key that an agent has or had.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    /// The key's public part.
    pub public: PublicPart,
    /// The device that made it, and so knows its secret.
    pub maker: DeviceId,
    /// When it was made.
    pub made: Time,
}

impl Kind for Key {
    const NAME: &'static str = "key";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<PublicPart>(), AnyRule::of::<Seal>(), AnyRule::of::<former::Carry>()]
    }
}

impl Rule for PublicPart {
    type State = Key;
    const NAME: &'static str = "key.create";

    fn apply(self, state: Option<Key>, header: &Header) -> Option<Key> {
        if state.is_some() || self.pgp.len() + self.fingerprint.len() > MAX_BYTES {
            return None;
        }
        Some(Key { public: self, maker: header.author, made: header.time })
    }

    fn example(_: Option<&Key>, dice: &mut Dice) -> Self {
        Self {
            agent: EntityId::PLACEHOLDER,
            key: PublicKey([dice.roll(256) as u8; 32]),
            fingerprint: dice.word(),
            pgp: vec![0; dice.roll(5000) as usize].into(),
            follows: None,
            word: None,
        }
    }
}
