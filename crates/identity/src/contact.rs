//! Agents of other households, each pinned to one key.

use meshnode_proto::{EntityId, Header, HouseholdId, PublicKey, is_valid_name};
use meshnode_store::{AnyRule, Dice, Kind, Rule, View, Writer};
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pinning {
    /// It is no contact's.
    New,
    /// It is the pinned one.
    Same,
    /// The pinned one vouches for it.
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
        let texts = self.web.iter().chain(self.pgp.iter().flat_map(|(print, key)| [print, key]));
        let fits =
            texts.map(String::len).sum::<usize>() <= card::MAX_BYTES && is_valid_name(&self.name);
        (fits && !is_outranked).then_some(self)
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        let (name, key) =
            (dice.word().repeat(dice.roll(3) as usize), PublicKey([dice.roll(3) as u8; 32]));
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

    /// Its OpenPGP key, if it has one.
    fn pgp_key(&self) -> Option<PgpKey> {
        PgpKey::read(self.pgp.as_ref()?.1.as_bytes()).ok()
    }

    /// What checks its signatures.
    pub fn signer(&self) -> Signer {
        self.pgp_key().map_or(Signer::Bare(self.key), Signer::from)
    }

    /// How `peer` compares with its pin.
    pub fn judge(&self, peer: &Resolved) -> Pinning {
        let card = peer
            .card
            .as_ref()
            .filter(|card| self.home.is_none_or(|home| home == (card.household, card.agent)));
        match card {
            _ if peer.key == self.key && card.is_some() == peer.card.is_some() => Pinning::Same,
            // Only a household that was pinned with the key has a say.
            Some(card) if self.home.is_some() && card.serial() > self.serial => Pinning::RootWord,
            Some(card) if card.follows(self.key) => Pinning::Vouched,
            _ => Pinning::Mismatch,
        }
    }

    /// The contact that `peer` would be, if it were called `name`, and how it compares with that.
    pub fn compare(
        view: &View,
        peer: &Resolved,
        name: Option<&str>,
    ) -> Result<(Option<Self>, Pinning)> {
        let all = Self::all(view)?.into_iter().map(|(_, contact)| contact);
        let likeness = |contact: &Self| {
            let is_vouched = |card: &Card| {
                contact.home == Some((card.household, card.agent)) || card.follows(contact.key)
            };
            let is_same = contact.key == peer.key
                || contact.web.is_some() && contact.web == peer.web
                || peer.card.as_ref().is_some_and(is_vouched);
            (is_same, name.is_some_and(|name| name.to_lowercase() == contact.name.to_lowercase()))
        };
        let found = all.filter(|contact| likeness(contact) != (false, false)).max_by_key(likeness);
        let pinning = found.as_ref().map_or(Pinning::New, |contact| contact.judge(peer));
        Ok((found, pinning))
    }

    /// Adds `peer` as `name`, or moves the pin of the contact that it is, if that is vouched for.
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
        (new.key, new.web) = (peer.key, peer.web.clone().or(new.web));
        if let Some(card) = &peer.card {
            (new.home, new.serial) =
                (Some((card.household, card.agent)), new.serial.max(card.serial()));
            new.pgp = Some((card.fingerprint.clone(), card.pgp.clone()));
        }
        if old.as_ref() != Some(&new) {
            writer.commit(new.id(writer)?, &new)?;
        }
        Ok((new, pinning))
    }

    pub(crate) fn id(&self, view: &View) -> Result<EntityId> {
        Ok(view.named_id::<Self>(&self.name.to_lowercase())?.0)
    }

    /// Drops the contact `id`, and its pin.
    pub fn remove(writer: &mut Writer, id: EntityId) -> Result<()> {
        Ok(writer.commit(id, &Remove {}).map(drop)?)
    }
}
