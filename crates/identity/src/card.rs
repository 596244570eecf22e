//! An identity card: what another household needs to know an agent, and to follow its key's changes.

use data_encoding::BASE64;
use meshnode_proto::{
    Digest, Domain, EntityId, HouseholdId, Proof, PublicKey, Rule, Signature, cbor, is_valid_name,
};
use meshnode_store::{DeviceKey, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Agent, Error, Result, Subject, did,
    key::{Held, Keyring, PublicPart, RootWord, Secret},
    pgp::PgpKey,
};

/// The largest card that is read.
pub const MAX_BYTES: usize = 256 << 10;
const FORMAT: u32 = 1;
/// A contact that has missed more changes of key than this needs the root's word.
const MAX_VOUCHES: usize = 64;
const CARD: Domain = Domain::new("card");
const VOUCH: Domain = Domain::new("vouch");
/// What stands in a card's `signature` while that signature is computed.
const NO_SIGNATURE: Signature = Signature([0; 64]);

/// A former key's signature, which says that the card's key is its successor.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct Vouch {
    key: PublicKey,
    signature: Signature,
}

/// An agent's identity card. One from outside means nothing until [`Card::check`] has passed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Card {
    /// The version of the card's format.
    meshnode_card: u32,
    /// What the agent calls itself.
    pub name: String,
    /// Its did:key.
    pub did: String,
    /// Its OpenPGP fingerprint.
    pub fingerprint: String,
    /// Its household.
    pub household: HouseholdId,
    /// The agent's id in that household.
    pub agent: EntityId,
    /// The Ed25519 key behind the DID and the fingerprint.
    pub key: PublicKey,
    /// Its armoured OpenPGP key.
    pub pgp: String,
    #[serde(default)]
    vouches: Vec<Vouch>,
    /// The root's latest word, which may be for a former key.
    pub root_word: Option<RootWord>,
    /// The proof of the event that made the key, in base64. It names the devices from the root down
    /// to the key's maker, so what is published on the web has none.
    pub proof: Option<String>,
    signature: Signature,
}

fn invalid(why: impl ToString) -> Error {
    Subject::Card.invalid(why)
}

/// The root's latest word among those for a key that is `unlocked`, and so can vouch for the card.
///
/// A contact that is not shown the latest word would give way to a thief who quotes it.
fn latest_root_word(ring: &Keyring, unlocked: &[(&Held, Secret)]) -> Option<RootWord> {
    let can_vouch =
        |word: &&RootWord| unlocked.iter().any(|(held, _)| held.key.public.key == word.key);
    let words = ring.0.iter().filter_map(|held| held.word.as_ref());
    words.filter(can_vouch).max_by_key(|word| word.serial).cloned()
}

impl Card {
    /// The digest that the card's own key signs.
    fn card_digest(&self) -> Digest {
        let unsigned = Self { signature: NO_SIGNATURE, ..self.clone() };
        CARD.hash(&[&cbor::encode(&unsigned)])
    }

    /// The digest that a former key signs to vouch for the card's key.
    fn vouch_digest(&self) -> Digest {
        VOUCH.hash(&[&self.household.0, &self.agent.0, &self.key.0])
    }

    /// Makes and signs the card of `agent`.
    pub fn of(
        view: &View,
        agent: EntityId,
        openers: &[DeviceKey],
        with_proof: bool,
    ) -> Result<Self> {
        let ring = Keyring::of(view, agent)?;
        let (current, secret) = ring.unlock(openers)?;
        let unlocked: Vec<_> = ring.unlock_all(openers).collect();
        let creation_id = current.record.event.ok_or(Error::NoKey)?;
        let creation = view.event(creation_id)?.ok_or(Error::NoKey)?.event()?;
        let proof =
            with_proof.then(|| BASE64.encode(&Proof::new(&creation, &view.membership).to_bytes()));
        let mut card = Self {
            meshnode_card: FORMAT,
            name: view.state::<Agent>(agent)?.map(|agent| agent.name).unwrap_or_default(),
            did: did::of_key(current.key.public.key)?,
            fingerprint: current.key.public.fingerprint.clone(),
            household: view.membership.household(),
            agent,
            key: current.key.public.key,
            pgp: current.pgp()?.armoured()?,
            vouches: Vec::new(),
            root_word: latest_root_word(&ring, &unlocked),
            proof,
            signature: NO_SIGNATURE,
        };
        // Each former key vouches directly, since a contact may have pinned any of them. The first
        // key of the list is the current one.
        for (rank, (former, former_secret)) in unlocked.iter().enumerate().skip(1) {
            let key = former.key.public.key;
            let has_root_word = card.root_word.as_ref().is_some_and(|word| word.key == key);
            if rank < MAX_VOUCHES || has_root_word {
                let signature = former_secret.signing().sign(VOUCH, &card.vouch_digest());
                card.vouches.push(Vouch { key, signature });
            }
        }
        card.signature = secret.signing().sign(CARD, &card.card_digest());
        Ok(card)
    }

    /// Reads and checks a card's file.
    pub fn read(text: &str) -> Result<Self> {
        Subject::Card.check_size(text, MAX_BYTES)?;
        if !text.starts_with('{') {
            return Err(invalid("it is neither a card nor a DID document, which are JSON"));
        }
        let card: Self = serde_json::from_str(text).map_err(invalid)?;
        card.check()?;
        if card.proof.is_none() {
            return Err(invalid("it has no proof of its household"));
        }
        Ok(card)
    }

    /// Fails unless the card's key signed it, and all of its parts belong to that key.
    pub fn check(&self) -> Result<()> {
        if self.meshnode_card != FORMAT {
            return Err(invalid("it needs a newer meshnode"));
        }
        if !self.key.is_strong() || !self.key.signed(CARD, &self.card_digest(), &self.signature) {
            return Err(invalid("it was altered after its key signed it"));
        }
        let pgp = PgpKey::read(self.pgp.as_bytes())?;
        pgp.check()?;
        if pgp.ed25519() != Some(self.key)
            || pgp.fingerprint() != self.fingerprint
            || did::of_key(self.key)? != self.did
        {
            return Err(invalid("its DID, fingerprint and OpenPGP key are not all of one key"));
        }
        if !is_valid_name(&self.name) {
            return Err(invalid("its name is not one that an agent can have"));
        }
        if let Some(word) = &self.root_word
            && !word.holds(self.household, self.agent)
        {
            return Err(invalid("its household's root did not give the word that it quotes"));
        }
        if let Some(proof) = &self.proof {
            self.check_proof(proof)?;
        }
        Ok(())
    }

    /// Fails unless `proof` shows that a device of the household made this key for this agent.
    fn check_proof(&self, proof: &str) -> Result<()> {
        let bytes = BASE64.decode(proof.as_bytes()).map_err(invalid)?;
        let proof = Proof::from_bytes(&bytes).map_err(invalid)?;
        let proven = proof.verify(self.household).map_err(invalid)?;
        if proven.event.header().rule == PublicPart::NAME
            && let Some(body) = proven.body
            && let Ok(created) = cbor::decode::<PublicPart>(&body.payload)
            && created.agent == self.agent
            && created.key == self.key
        {
            return Ok(());
        }
        Err(invalid("its proof is of something else than its key"))
    }

    /// The card's household, if a device or the root of it has signed for the key or a former one.
    pub fn proven_household(&self) -> Option<HouseholdId> {
        (self.proof.is_some() || self.serial() > 0).then_some(self.household)
    }

    /// Whether `key` is the card's key, or vouches for it.
    pub(crate) fn follows(&self, key: PublicKey) -> bool {
        if key == self.key {
            return true;
        }
        let vouch = self.vouches.iter().find(|vouch| vouch.key == key);
        vouch.is_some_and(|vouch| key.signed(VOUCH, &self.vouch_digest(), &vouch.signature))
    }

    /// The serial of the root's word if that word leads to the card's key, and otherwise 0.
    pub(crate) fn serial(&self) -> u64 {
        match &self.root_word {
            Some(word) if self.follows(word.key) => word.serial,
            _ => 0,
        }
    }
}
