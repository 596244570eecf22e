//! Choosing what a new contact is called, so that it cannot pass for one of the household.

use meshnode_error::{Class, Explain, Result};
use meshnode_store::View;

use super::Contact;
use crate::{Agent, did::Resolved, directory::OWNER, key::Keyring};

/// Why a peer cannot be given a contact's name.
#[derive(Debug, thiserror::Error)]
pub enum NamingError {
    /// The peer's key belongs to this agent of the household.
    #[error("that is {0} of this household, which needs no contact")]
    OwnAgent(String),
    /// An agent or the owner goes by this name.
    #[error("{0:?} is taken in this household; choose another name")]
    Taken(String),
    /// No name was chosen, and the peer has no card to take one from.
    #[error("that DID gives no name; choose one with --name")]
    Nameless,
}

impl Explain for NamingError {
    fn class(&self) -> Class {
        Class::Refused
    }
}

/// Whether the owner or an agent goes by `name`.
fn is_taken(view: &View, name: &str) -> Result<bool> {
    Ok(name.eq_ignore_ascii_case(OWNER) || view.state::<Agent>(Agent::id(view, name))?.is_some())
}

/// Fails if `peer` has a key that one of the household's agents has or had.
fn check_is_outsider(view: &View, peer: &Resolved) -> Result<()> {
    for (id, agent) in Agent::all(view)? {
        if Keyring::of(view, id)?.0.iter().any(|held| held.key.public.key == peer.key) {
            return Err(NamingError::OwnAgent(agent.name).into());
        }
    }
    Ok(())
}

impl Contact {
    /// The name under which `peer` is to be pinned. That is the first of these that exists:
    ///
    /// 1. the `chosen` name;
    /// 2. the name of the contact that it is already;
    /// 3. the name on its card, followed by its household's id if the name is taken here.
    pub fn name_for(view: &View, peer: &Resolved, chosen: Option<String>) -> Result<String> {
        check_is_outsider(view, peer)?;
        if let Some(name) = chosen {
            if is_taken(view, name.trim())? {
                return Err(NamingError::Taken(name).into());
            }
            return Ok(name);
        }
        if let (Some(contact), _) = Self::compare(view, peer, None)? {
            return Ok(contact.name);
        }
        let card = peer.card.as_ref().ok_or(NamingError::Nameless)?;
        if is_taken(view, &card.name)? {
            return Ok(format!("{}@{}", card.name, card.household.short()));
        }
        Ok(card.name.clone())
    }
}
