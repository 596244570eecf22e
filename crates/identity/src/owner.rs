//! The public half of the owner's own OpenPGP key.

use meshnode_error::{Class, Explain};
use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule};
use meshnode_store::{View, Writer};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{
    Result,
    key::Key,
    pgp::{MAX_KEY_BYTES, PgpKey},
};

/// The key that was given as the owner's belongs to one of the household's agents.
#[derive(Debug, thiserror::Error)]
#[error("that is an agent's key, and the owner's must be another")]
pub struct OwnerKeyIsAnAgents;

impl Explain for OwnerKeyIsAnAgents {
    fn class(&self) -> Class {
        Class::Refused
    }
}

/// The household's owner.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    fingerprint: Option<String>,
    pgp: ByteBuf,
}

impl Kind for Owner {
    const NAME: &'static str = "owner";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>()]
    }
}

impl Rule for Owner {
    type State = Self;
    const NAME: &'static str = "owner.attach";

    fn apply(self, _: Option<Self>, _: &Header) -> Option<Self> {
        let size = self.pgp.len() + self.fingerprint.as_ref().map_or(0, String::len);
        (size <= 2 * MAX_KEY_BYTES).then_some(self)
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        Self { fingerprint: dice.flip().then(|| dice.word()), pgp: dice.word().into_bytes().into() }
    }
}

impl Owner {
    fn id(view: &View) -> EntityId {
        view.keyed_id::<Self>(&())
    }

    /// The attached key.
    pub fn key(view: &View) -> Result<Option<PgpKey>> {
        let owner = view.state::<Self>(Self::id(view))?;
        Ok(owner.and_then(|owner| PgpKey::read(&owner.pgp).ok()))
    }

    /// Fails if `key` is an agent's, since that agent could then sign for the owner.
    pub fn check_key(view: &View, key: &PgpKey) -> meshnode_error::Result<()> {
        let fingerprint = key.fingerprint();
        if view.all::<Key>()?.iter().any(|(_, own)| own.public.fingerprint == fingerprint) {
            return Err(OwnerKeyIsAnAgents.into());
        }
        Ok(())
    }

    /// Attaches `key` in place of any other. `None` detaches the owner's key.
    pub fn attach(writer: &mut Writer, key: Option<&PgpKey>) -> Result<()> {
        let owner = match key {
            Some(key) => Self { fingerprint: Some(key.fingerprint()), pgp: key.to_bytes()?.into() },
            None => Self { fingerprint: None, pgp: ByteBuf::new() },
        };
        writer.commit(Self::id(writer), &owner)?;
        Ok(())
    }
}
