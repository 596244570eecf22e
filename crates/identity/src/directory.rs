//! Everyone whose key the household knows: its agents, its owner and its contacts.

use std::fmt;

use meshnode_error::{Class, Explain, Noun, UnknownName};
use meshnode_proto::Time;
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Agent, Contact, Error, Owner, Result,
    key::{Exposure, Keyring},
    pgp::{self, PgpKey, Signer},
};

/// The name that the owner's key goes by.
pub(crate) const OWNER: &str = "owner";

/// How the household knows a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SignatoryKind {
    /// The key belongs to one of its agents.
    Agent,
    /// The key is its owner's.
    Owner,
    /// The key is pinned to a contact.
    Contact,
    /// The key was given with the call.
    Key,
}

impl fmt::Display for SignatoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Agent => "agent",
            Self::Owner => "owner",
            Self::Contact => "contact",
            Self::Key => "key",
        })
    }
}

/// The holder of one key.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Signatory {
    /// The holder's name.
    pub name: String,
    /// How the household knows the key.
    pub kind: SignatoryKind,
    /// The key's fingerprint, unless it came as a DID.
    pub fingerprint: Option<String>,
    /// False for an agent's former key.
    pub current: bool,
    /// Whether a device that was put out has the key's secret.
    #[serde(skip)]
    is_compromised: bool,
}

impl Signatory {
    /// `KIND:NAME`, which tells an agent from a contact of the same name.
    pub(crate) fn qualified_name(&self) -> String {
        format!("{}:{}", self.kind, self.name)
    }

    fn goes_by(&self, lowercase_name: &str) -> bool {
        self.name.to_lowercase() == lowercase_name
            || self.qualified_name().to_lowercase() == lowercase_name
    }
}

/// Two holders of different kinds go by one name.
#[derive(Debug, thiserror::Error)]
#[error("two are named {given:?}; write {first}:{lowercase} or {second}:{lowercase}")]
pub struct AmbiguousName {
    given: String,
    lowercase: String,
    first: SignatoryKind,
    second: SignatoryKind,
}

impl Explain for AmbiguousName {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}

/// A signature that holds.
#[derive(Debug)]
pub struct Verified {
    /// Who made it.
    pub signer: Signatory,
    /// When they say that they made it.
    pub time: Time,
    /// What was signed, if the message held its own signature.
    pub content: Option<Vec<u8>>,
}

/// Some public keys, and the holder of each.
#[derive(Debug, Default)]
pub struct Directory {
    /// The holder of the key at the same index of `signers`.
    signatories: Vec<Signatory>,
    signers: Vec<Signer>,
    /// Whether the owner and the contacts were left out, for a privacy context.
    has_only_agents: bool,
}

impl Directory {
    /// Every key that a caller in `context` may know of. A privacy context knows only the agents'.
    pub fn of(view: &View, context: Option<&str>) -> Result<Self> {
        let mut directory = Self { has_only_agents: context.is_some(), ..Self::default() };
        for (id, agent) in Agent::all(view)? {
            let ring = Keyring::of(view, id)?;
            for held in &ring.0 {
                let Ok(key) = held.pgp() else { continue };
                let signatory = directory.add(&agent.name, SignatoryKind::Agent, key.into());
                signatory.current = ring.current().is_ok_and(|current| current.id == held.id);
                signatory.is_compromised = held.exposure == Exposure::Removed;
            }
        }
        if directory.has_only_agents {
            return Ok(directory);
        }
        if let Some(key) = Owner::key(view)? {
            directory.add(OWNER, SignatoryKind::Owner, key.into());
        }
        for (_, contact) in Contact::all(view)? {
            directory.add(&contact.name, SignatoryKind::Contact, contact.signer());
        }
        Ok(directory)
    }

    fn add(&mut self, name: &str, kind: SignatoryKind, signer: Signer) -> &mut Signatory {
        let fingerprint = match &signer {
            Signer::Pgp(key) => Some(key.fingerprint()),
            Signer::Bare(_) => None,
        };
        self.signers.push(signer);
        self.signatories.push_mut(Signatory {
            name: name.to_owned(),
            kind,
            fingerprint,
            current: true,
            is_compromised: false,
        })
    }

    fn entries(&self) -> impl Iterator<Item = (&Signatory, &Signer)> {
        self.signatories.iter().zip(&self.signers)
    }

    /// The keys.
    pub fn signers(&self) -> &[Signer] {
        &self.signers
    }

    /// The keys of just the holder called `name`, which may also be `KIND:NAME`.
    pub fn named(&self, name: &str) -> meshnode_error::Result<Holder> {
        let lowercase = name.trim().to_lowercase();
        let (signatories, signers): (Vec<_>, Vec<_>) = self
            .entries()
            .filter(|(signatory, _)| signatory.goes_by(&lowercase))
            .map(|(signatory, signer)| (signatory.clone(), signer.clone()))
            .unzip();
        let (Some(first), Some(last)) = (signatories.first(), signatories.last()) else {
            if lowercase == OWNER && !self.has_only_agents {
                return Err(Error::NoOwnerKey.into());
            }
            return Err(self.unknown(name).into());
        };
        if first.kind != last.kind {
            let given = name.to_owned();
            return Err(
                AmbiguousName { given, lowercase, first: first.kind, second: last.kind }.into()
            );
        }
        Ok(Holder(Self { signatories, signers, has_only_agents: self.has_only_agents }))
    }

    fn unknown(&self, name: &str) -> UnknownName {
        let current = self.signatories.iter().filter(|signatory| signatory.current);
        UnknownName {
            what: Noun::new("agent, contact or owner with a key"),
            name: name.to_owned(),
            known: current.map(|signatory| signatory.name.clone()).collect(),
        }
    }

    /// Just the public key in `bytes`. It is compromised if this directory knows it to be.
    pub fn given_key(&self, bytes: &[u8]) -> Result<Holder> {
        let key = PgpKey::read(bytes)?;
        let mut only = Self::default();
        let given = only.add(&key.user(), SignatoryKind::Key, key.into());
        given.is_compromised = self
            .signatories
            .iter()
            .any(|known| known.is_compromised && known.fingerprint == given.fingerprint);
        Ok(Holder(only))
    }

    /// Who made a signature that holds for [`Self::signers`]. Fails if a thief could have made it.
    pub fn signatory_of(&self, signed: pgp::Signed) -> Result<Signatory> {
        let signatory = &self.signatories[signed.by];
        if signatory.is_compromised {
            return Err(Error::BadSignature(format!(
                "it was made with a former key of {}, which a removed device has too",
                signatory.name
            )));
        }
        Ok(signatory.clone())
    }

    /// Checks the `detached` signature of `data`, or else the signature that `data` holds.
    pub fn verify(&self, data: &[u8], detached: Option<&[u8]>) -> Result<Verified> {
        let (signed, content) = match detached {
            Some(signature) => (pgp::verify(&self.signers, data, signature)?, None),
            None => {
                let (signed, content) = pgp::verify_inline(&self.signers, data)?;
                (signed, Some(content))
            }
        };
        Ok(Verified { signer: self.signatory_of(signed)?, time: signed.time, content })
    }
}

/// The present and former keys of one holder. There is at least one.
#[derive(Debug)]
pub struct Holder(Directory);

impl Holder {
    /// Who the holder is.
    pub fn signatory(&self) -> &Signatory {
        &self.0.signatories[0]
    }

    /// A directory of just the holder's keys.
    pub fn into_directory(self) -> Directory {
        self.0
    }

    /// The holder's name and present key, to encrypt to.
    pub fn recipient(&self) -> Result<(String, PgpKey)> {
        let name = self.signatory().name.clone();
        match self.0.entries().find(|(signatory, _)| signatory.current) {
            Some((_, Signer::Pgp(key))) => Ok((name, PgpKey::clone(key))),
            _ => Err(Error::CannotEncrypt(name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use meshnode_proto::PublicKey;

    use super::*;

    /// The agent Wren, the contact wren, and the contact heron.
    fn directory() -> Directory {
        let mut directory = Directory::default();
        directory.add("Wren", SignatoryKind::Agent, Signer::Bare(PublicKey([1; 32])));
        directory.add("wren", SignatoryKind::Contact, Signer::Bare(PublicKey([2; 32])));
        directory.add("heron", SignatoryKind::Contact, Signer::Bare(PublicKey([3; 32])));
        directory
    }

    #[test]
    fn a_shared_name_needs_its_kind() {
        let directory = directory();
        assert_eq!(directory.named(" Heron ").unwrap().signatory().name, "heron");
        assert_eq!(directory.named("agent:wren").unwrap().signatory().name, "Wren");
        let message = directory.named("WREN").unwrap_err().to_string();
        assert_eq!(message, "two are named \"WREN\"; write agent:wren or contact:wren");
    }

    #[test]
    fn a_context_is_not_told_whether_the_owner_has_a_key() {
        let error = directory().named(OWNER).unwrap_err();
        assert!(matches!(error.find(), Some(Error::NoOwnerKey)));
        let in_context = Directory { has_only_agents: true, ..Directory::default() };
        assert!(in_context.named(OWNER).unwrap_err().find::<UnknownName>().is_some());
    }

    #[test]
    fn a_compromised_key_proves_nothing() {
        let mut directory = directory();
        let signed = pgp::Signed { by: 0, time: Time(0) };
        assert_eq!(directory.signatory_of(signed).unwrap().name, "Wren");
        directory.signatories[0].is_compromised = true;
        assert!(matches!(directory.signatory_of(signed), Err(Error::BadSignature(_))));
    }

    #[test]
    fn a_bare_did_cannot_be_encrypted_to() {
        let recipient = directory().named("heron").unwrap().recipient();
        assert!(matches!(recipient, Err(Error::CannotEncrypt(name)) if name == "heron"));
    }
}
