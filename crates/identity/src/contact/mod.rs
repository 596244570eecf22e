//! Agents of other households, each pinned to one key.

mod naming;

use meshnode_proto::{
    AnyRule, Dice, EntityId, Header, HouseholdId, Kind, PublicKey, Rule, is_valid_name,
};
use meshnode_store::{View, Writer};
pub use naming::NamingError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    card::{self, Card},
    did::Resolved,
    pgp::{PgpKey, Signer},
};

/// A contact's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    /// What this household calls it.
    pub name: String,
    /// The pinned key.
    pub key: PublicKey,
    /// The did:web that it was added by.
    pub web: Option<String>,
    /// Its household and its id there, if it came with a card.
    pub home: Option<(HouseholdId, EntityId)>,
    /// Its OpenPGP fingerprint and armoured key, if it came with a card.
    pub pgp: Option<(String, String)>,
    /// The serial of the latest word of its household's root that was seen.
    pub serial: u64,
    /// Whether it is no longer a contact.
    pub removed: bool,
}

/// How a key compares with the pins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pinning {
    /// The key belongs to no contact.
    New,
    /// The key is the pinned one.
    Same,
    /// The pinned key vouches for it.
    Vouched,
    /// The root of the contact's household has spoken for it since.
    RootWord,
    /// It claims to be a contact's, and nothing vouches for that.
    Mismatch,
}

impl Kind for Contact {
    const NAME: &'static str = "contact";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>(), AnyRule::of::<Remove>()]
    }
}

impl Rule for Contact {
    type State = Self;
    const NAME: &'static str = "contact.pin";

    /// A device that had not seen the root's later word does not undo it.
    fn apply(self, state: Option<Self>, _: &Header) -> Option<Self> {
        let is_outranked = state
            .is_some_and(|old| !old.removed && old.home == self.home && old.serial > self.serial);
        let pgp_bytes =
            self.pgp.as_ref().map_or(0, |(fingerprint, key)| fingerprint.len() + key.len());
        let web_bytes = self.web.as_ref().map_or(0, String::len);
        let fits = pgp_bytes + web_bytes <= card::MAX_BYTES && is_valid_name(&self.name);
        (fits && !is_outranked).then_some(self)
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        let name = dice.word().repeat(dice.roll(3) as usize);
        let key = PublicKey([dice.roll(3) as u8; 32]);
        Self {
            name,
            key,
            web: None,
            home: None,
            pgp: None,
            serial: dice.roll(3).into(),
            removed: false,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Remove {}

impl Rule for Remove {
    type State = Contact;
    const NAME: &'static str = "contact.remove";

    fn apply(self, state: Option<Contact>, _: &Header) -> Option<Contact> {
        Some(Contact { removed: true, ..state? })
    }

    fn example(_: Option<&Contact>, _: &mut Dice) -> Self {
        Self {}
    }
}

impl Contact {
    /// The household's contacts, in order of name.
    pub fn all(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut all = view.all::<Self>()?;
        all.retain(|(_, contact)| !contact.removed);
        all.sort_by_key(|(_, contact)| contact.name.to_lowercase());
        Ok(all)
    }

    /// The contact's OpenPGP key, if it has one.
    fn pgp_key(&self) -> Option<PgpKey> {
        let (_, armoured) = self.pgp.as_ref()?;
        PgpKey::read(armoured.as_bytes()).ok()
    }

    /// The key with which the contact's signatures are checked.
    pub fn signer(&self) -> Signer {
        self.pgp_key().map_or(Signer::Bare(self.key), Signer::from)
    }

    /// How `peer`'s key compares with this contact's pin.
    pub fn judge(&self, peer: &Resolved) -> Pinning {
        let has_same_key = peer.key == self.key;
        let Some(card) = &peer.card else {
            return if has_same_key { Pinning::Same } else { Pinning::Mismatch };
        };
        let is_another_agent = self.home.is_some_and(|home| home != (card.household, card.agent));
        // Only a household that was pinned with the key has a say.
        let root_has_a_say = self.home.is_some();
        if is_another_agent {
            Pinning::Mismatch
        } else if has_same_key {
            Pinning::Same
        } else if root_has_a_say && card.serial() > self.serial {
            Pinning::RootWord
        } else if card.follows(self.key) {
            Pinning::Vouched
        } else {
            Pinning::Mismatch
        }
    }

    /// Whether `peer` claims to be this contact: by its key, its did:web, its household or a vouch.
    fn is_claimed_by(&self, peer: &Resolved) -> bool {
        let is_its_card =
            |card: &Card| self.home == Some((card.household, card.agent)) || card.follows(self.key);
        self.key == peer.key
            || (self.web.is_some() && self.web == peer.web)
            || peer.card.as_ref().is_some_and(is_its_card)
    }

    /// Finds the contact that `peer` would be if it were called `name`, and compares it with that pin.
    pub fn compare(
        view: &View,
        peer: &Resolved,
        name: Option<&str>,
    ) -> Result<(Option<Self>, Pinning)> {
        let name = name.map(str::to_lowercase);
        let has_name = |contact: &Self| name.as_ref() == Some(&contact.name.to_lowercase());
        // A match of identity outranks a match of name.
        let found = Self::all(view)?
            .into_iter()
            .map(|(_, contact)| contact)
            .filter(|contact| contact.is_claimed_by(peer) || has_name(contact))
            .max_by_key(|contact| (contact.is_claimed_by(peer), has_name(contact)));
        let pinning = found.as_ref().map_or(Pinning::New, |contact| contact.judge(peer));
        Ok((found, pinning))
    }

    /// Adds `peer` as the contact `name`. If it is a contact already, moves the pin to its new key,
    /// provided that something vouches for that key.
    pub fn pin(writer: &mut Writer, peer: &Resolved, name: &str) -> Result<(Self, Pinning)> {
        let (old, pinning) = Self::compare(writer, peer, Some(name))?;
        let blank = Self {
            name: name.to_owned(),
            key: peer.key,
            web: None,
            home: None,
            pgp: None,
            serial: 0,
            removed: false,
        };
        let mut new = old.clone().unwrap_or(blank);
        if pinning == Pinning::Mismatch {
            return Err(Error::Pinned(new.name));
        }
        new.key = peer.key;
        new.web = peer.web.clone().or(new.web);
        if let Some(card) = &peer.card {
            new.home = Some((card.household, card.agent));
            new.serial = new.serial.max(card.serial());
            new.pgp = Some((card.fingerprint.clone(), card.pgp.clone()));
        }
        if old.as_ref() != Some(&new) {
            writer.commit(new.id(writer)?, &new)?;
        }
        Ok((new, pinning))
    }

    pub(crate) fn id(&self, view: &View) -> Result<EntityId> {
        let (id, _was_erased) = view.named_id::<Self>(&self.name.to_lowercase())?;
        Ok(id)
    }

    /// Drops the contact `id`, and its pin.
    pub fn remove(writer: &mut Writer, id: EntityId) -> Result<()> {
        writer.commit(id, &Remove {})?;
        Ok(())
    }
}
