//! Everyone whose key the household knows: its agents, its owner and its contacts.

use meshnode_error::{Result, UnknownName};
use meshnode_identity::{
    Agent, Contact, Owner,
    key::{Exposure, Keyring},
    pgp::{PgpKey, Signer},
};
use meshnode_memory::Lens;
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

/// What the owner's key goes by.
pub(super) const OWNER: &str = "owner";

/// Whose a key is.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Signatory {
    /// Their name.
    pub name: String,
    /// `agent`, `owner`, `contact`, or `key` for one that was given.
    pub kind: &'static str,
    /// Its fingerprint, unless it came as a DID.
    pub fingerprint: Option<String>,
    /// False for an agent's former key.
    pub current: bool,
    /// Whether a device that was put out has its secret.
    #[serde(skip)]
    pub(super) is_compromised: bool,
}

/// Some keys, and whose each is.
#[derive(Default)]
pub(super) struct Known {
    pub who: Vec<Signatory>,
    pub signers: Vec<Signer>,
    is_in_context: bool,
}

impl Known {
    fn push(&mut self, name: &str, kind: &'static str, signer: Signer) -> &mut Signatory {
        let fingerprint =
            if let Signer::Pgp(key) = &signer { Some(key.fingerprint()) } else { None };
        self.signers.push(signer);
        self.who.push_mut(Signatory {
            name: name.to_owned(),
            kind,
            fingerprint,
            current: true,
            is_compromised: false,
        })
    }

    /// All that `lens` may know of. A privacy context knows only the agents.
    pub fn to(view: &View, lens: &Lens) -> Result<Self> {
        let mut known = Self { is_in_context: lens.context.is_some(), ..Self::default() };
        for (id, agent) in Agent::all(view)? {
            let ring = Keyring::of(view, id)?;
            for held in &ring.0 {
                let Ok(key) = held.pgp() else { continue };
                let who = known.push(&agent.name, "agent", key.into());
                who.current = ring.current().is_ok_and(|current| current.id == held.id);
                who.is_compromised = held.exposure == Exposure::Removed;
            }
        }
        if lens.context.is_none() {
            if let Some(key) = Owner::key(view)? {
                known.push(OWNER, "owner", key.into());
            }
            for (_, contact) in Contact::all(view)? {
                known.push(&contact.name, "contact", contact.signer());
            }
        }
        Ok(known)
    }

    /// Just the key in these bytes.
    pub fn given(&self, bytes: &[u8]) -> Result<Self> {
        let (mut known, key) = (Self::default(), PgpKey::read(bytes)?);
        let who = known.push(&key.user(), "key", key.into());
        who.is_compromised =
            self.who.iter().any(|it| it.is_compromised && it.fingerprint == who.fingerprint);
        Ok(known)
    }

    /// The keys of the one called `wish`, which may also be `KIND:NAME`.
    pub fn of(&self, wish: &str) -> Result<Self> {
        let typed = wish.trim().to_lowercase();
        let is_meant = |who: &Signatory| {
            [who.name.clone(), format!("{}:{}", who.kind, who.name)]
                .iter()
                .any(|it| it.to_lowercase() == typed)
        };
        let meant = self.who.iter().zip(&self.signers).filter(|(who, _)| is_meant(who));
        let (who, signers): (Vec<_>, _) =
            meant.map(|(who, signer)| (who.clone(), signer.clone())).unzip();
        match (who.first(), who.last()) {
            (Some(one), Some(other)) if one.kind != other.kind => Err(Legacy::BadInput(format!(
                "two are named {wish:?}; write {}:{typed} or {}:{typed}",
                one.kind, other.kind
            ))
            .into()),
            (Some(_), _) => Ok(Self { who, signers, ..*self }),
            _ if typed == OWNER && !self.is_in_context => {
                Err(meshnode_identity::Error::NoOwnerKey.into())
            }
            _ => {
                let known =
                    self.who.iter().filter(|who| who.current).map(|who| who.name.clone()).collect();
                Err(UnknownName {
                    what: meshnode_error::Noun::new("agent, contact or owner with a key"),
                    name: wish.to_owned(),
                    known,
                }
                .into())
            }
        }
    }

    /// The name and the present key of the one whose keys these are.
    pub fn recipient(&self) -> Result<(String, PgpKey)> {
        let name = self.who[0].name.clone();
        match self.who.iter().zip(&self.signers).find(|(who, _)| who.current) {
            Some((_, Signer::Pgp(key))) => Ok((name, PgpKey::clone(key))),
            _ => Err(meshnode_identity::Error::CannotEncrypt(name).into()),
        }
    }
}
