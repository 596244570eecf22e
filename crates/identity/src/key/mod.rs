//! Agents' keys. The event that makes one has no secret in it, so its proof can be handed to
//! anyone. The secret reaches each member in a [`Seal`].

mod former;
mod ring;
mod seal;

pub use former::carry;
use meshnode_proto::{
    DeviceId, Digest, Domain, EntityId, Header, HouseholdId, PublicKey, Root, Signature, Time, cbor,
};
use meshnode_store::{AnyRule, Dice, Kind, Rule};
pub use ring::{Exposure, Held, Keyring, are_awaited, is_upkeep_due, rotate, upkeep};
pub use seal::{Seal, Secret};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

const MAX_BYTES: usize = 4096;
const WORD: Domain = Domain::new("root's word");

/// The root's statement that a key is an agent's. It outranks what any key vouches for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RootWord {
    /// The household's root key.
    pub root: PublicKey,
    /// The agent's key.
    pub key: PublicKey,
    /// A later word has a greater one.
    pub serial: u64,
    signature: Signature,
}

impl RootWord {
    fn terms(agent: EntityId, key: PublicKey, serial: u64) -> Digest {
        WORD.hash(&[&cbor::encode(&(agent, key, serial))])
    }

    fn give(root: &Root, agent: EntityId, key: PublicKey, serial: u64) -> Self {
        let signature = root.key.sign(WORD, &Self::terms(agent, key, serial));
        Self { root: root.key.public(), key, serial, signature }
    }

    /// Whether the root of `household` said it of `agent`.
    pub fn holds(&self, household: HouseholdId, agent: EntityId) -> bool {
        HouseholdId::of_root(&self.root) == household
            && self.root.signed(WORD, &Self::terms(agent, self.key, self.serial), &self.signature)
    }
}

/// What is public of one key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicPart {
    /// Whose it is.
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
    /// See [`PublicPart`].
    pub public: PublicPart,
    /// The device that made it, and so knows its secret.
    pub maker: DeviceId,
    /// When.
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
        (state.is_none() && self.pgp.len() + self.fingerprint.len() <= MAX_BYTES).then_some(Key {
            public: self,
            maker: header.author,
            made: header.time,
        })
    }

    fn example(_: Option<&Key>, dice: &mut Dice) -> Self {
        Self {
            agent: EntityId([0; 16]),
            key: PublicKey([dice.roll(256) as u8; 32]),
            fingerprint: dice.word(),
            pgp: vec![0; dice.roll(5000) as usize].into(),
            follows: None,
            word: None,
        }
    }
}
