//! An agent's key: showing, exporting and replacing it, and attaching the owner's.

use meshnode_error::Result;
use meshnode_identity::{
    Agent, Error as IdentityError, Owner,
    blueprint::Blueprint,
    bond::{Bond, BondState},
    did::{self, Policy, Tier},
    key::{self, Exposure, Held, Keyring},
    persona::{Persona, Profile},
    pgp::PgpKey,
    vector::Vector,
};
use meshnode_memory::timestamp;
use meshnode_proto::{HouseholdId, Time, sync::Direction};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_store::{DeviceKey, Phrase, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use super::VectorState;
use crate::{Legacy, ops::Sync};

/// Replaces every agent's key, and returns the agents' names.
pub(crate) fn rotate_all(
    writer: &mut Writer,
    mut openers: Vec<DeviceKey>,
    phrase: Option<&Phrase>,
) -> Result<Vec<String>> {
    openers.extend(phrase.map(Phrase::recovery_key));
    let (root, mut names) = (phrase.map(Phrase::root), Vec::new());
    for (id, agent) in Agent::all(writer)? {
        key::rotate(writer, id, &openers, root.as_ref())?;
        names.push(agent.name);
    }
    key::upkeep(writer, &openers)?;
    Ok(names)
}

/// Sees to it that the agent has a key that only members have.
pub struct ReadyKey {
    /// Whether this device needs its secret, which may take a sync.
    pub secret: bool,
}

impl Operation for ReadyKey {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        session.store()?;
        let openers = session.home.keys()?;
        match session
            .as_agent(|view, lens| Ok(Keyring::of(view, lens.agent)?.unlock(&openers).err()))?
        {
            Some(IdentityError::NoKey | IdentityError::KeyExposed) => {
                session.write_as_agent(|writer, lens| {
                    if Keyring::of(writer, lens.agent)?.current().is_err() {
                        key::rotate(writer, lens.agent, &openers, None)?;
                    }
                    Ok(())
                })
            }
            Some(IdentityError::NotSealed) if self.secret => {
                session.call(Sync(Direction::Both)).map(drop)
            }
            _ => Ok(()),
        }
    }
}

/// Says who the agent is.
pub struct ShowIdentity;

/// One key.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KeyEntry {
    /// Its did:key.
    pub did: String,
    /// Its OpenPGP fingerprint.
    pub fingerprint: String,
    /// When it was made.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub made: Time,
    /// Whether the household's root gave its word for this very key.
    pub root_word: bool,
    /// Whether a device that was put out has its secret.
    pub compromised: bool,
}

impl KeyEntry {
    fn of(held: &Held) -> Result<Self> {
        let public = &held.key.public;
        Ok(Self {
            did: did::of_key(public.key)?,
            fingerprint: public.fingerprint.clone(),
            made: held.key.made,
            root_word: held.word.as_ref().is_some_and(|word| word.key == public.key),
            compromised: held.exposure == Exposure::Removed,
        })
    }
}

/// The owner's attached key.
#[derive(Debug, Serialize, JsonSchema)]
pub struct OwnerKey {
    /// Its fingerprint.
    pub fingerprint: String,
    /// Whose it says that it is.
    pub user: String,
}

impl From<PgpKey> for OwnerKey {
    fn from(key: PgpKey) -> Self {
        Self { fingerprint: key.fingerprint(), user: key.user() }
    }
}

/// An agent at a glance. A privacy context is not shown its profile, bond or owner.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Identity {
    /// Its name.
    pub agent: String,
    /// Its household.
    pub household: HouseholdId,
    /// Its key.
    #[serde(flatten)]
    pub key: KeyEntry,
    /// Its earlier keys, latest first.
    pub former: Vec<KeyEntry>,
    /// How far its DID may be published.
    pub policy: Tier,
    /// Its role and model tier.
    #[serde(flatten)]
    pub profile: Profile,
    /// The soul that it wears.
    pub soul: Option<String>,
    /// The state of its bond.
    pub bond: Option<BondState>,
    /// The owner's key.
    pub owner: Option<OwnerKey>,
    /// Its identity vector.
    #[serde(flatten)]
    pub vector: VectorState,
}

impl Operation for ShowIdentity {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Identity;

    fn run(self, session: &mut Checked<Self>) -> Result<Identity> {
        session.as_agent(|view, lens| {
            let (ring, persona) = (Keyring::of(view, lens.agent)?, Persona::of(view, lens.agent)?);
            let soul =
                persona.soul.map(|soul| view.state::<Blueprint>(soul)).transpose()?.flatten();
            let soul = soul
                .filter(|soul| !soul.removed && soul.content.is_shown_in(lens.context.as_deref()));
            let is_open = lens.context.is_none();
            Ok(Identity {
                agent: lens.agent_name.clone(),
                household: view.membership.household(),
                key: KeyEntry::of(ring.current()?)?,
                former: ring.0[1..].iter().map(KeyEntry::of).collect::<Result<_>>()?,
                policy: Policy::of(view, lens.agent)?.tier,
                profile: if is_open { persona.profile } else { Profile::default() },
                soul: soul.map(|soul| soul.content.name),
                bond: is_open.then(|| Bond::state(view, lens.agent)).transpose()?,
                owner: Owner::key(view)?.filter(|_| is_open).map(OwnerKey::from),
                vector: VectorState::from(Vector::of(view, lens.agent)?.unwrap_or_default())
                    .through(lens),
            })
        })
    }
}

/// Gives the agent's public OpenPGP key.
#[derive(Debug, Default, clap::Args)]
pub struct ExportPgp {
    /// Add its former keys, each with its revocation
    #[arg(long)]
    pub former: bool,
}

/// A public key.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Exported {
    /// Its did:key.
    pub did: String,
    /// Its fingerprint.
    pub fingerprint: String,
    /// It, armoured.
    pub key: String,
}

impl Operation for ExportPgp {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Exported;

    fn run(self, session: &mut Checked<Self>) -> Result<Exported> {
        session.store()?;
        let (openers, now) = (session.home.keys()?, session.ambient.now());
        session.as_agent(|view, lens| {
            let ring = Keyring::of(view, lens.agent)?;
            let (current, mut key) = (ring.current()?, String::new());
            for held in ring.0[1..].iter().rev().filter(|_| self.former) {
                let secret = match held.secret(&openers) {
                    None if held.is_void() => continue,
                    secret => secret.ok_or(IdentityError::NotSealed)?,
                };
                key += &held
                    .pgp()?
                    .revoked(&secret, held.exposure == Exposure::Removed, now)?
                    .armoured()?;
            }
            let KeyEntry { did, fingerprint, .. } = KeyEntry::of(current)?;
            Ok(Exported { did, fingerprint, key: key + &current.pgp()?.armoured()? })
        })
    }
}

/// Replaces the agent's key. The old one vouches for the new.
pub struct RotateKey {
    /// Adds the root's word, which outranks whatever the old key has vouched for.
    pub phrase: Option<Phrase>,
}

impl Operation for RotateKey {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Identity;

    fn run(self, session: &mut Checked<Self>) -> Result<Identity> {
        session.claim_home()?;
        let (mut openers, root) = (session.home.keys()?, self.phrase.as_ref().map(Phrase::root));
        openers.extend(self.phrase.as_ref().map(Phrase::recovery_key));
        session.write_as_agent(|writer, lens| {
            if root.as_ref().is_some_and(|root| root.household() != writer.membership.household()) {
                return Err(Legacy::ForeignPhrase.into());
            }
            key::rotate(writer, lens.agent, &openers, root.as_ref())?;
            Ok(key::upkeep(writer, &openers)?)
        })?;
        session.call(ShowIdentity)
    }
}

/// Attaches the owner's public OpenPGP key in place of any other, or with `None` detaches it.
pub struct AttachOwner(pub Option<Vec<u8>>);

impl Operation for AttachOwner {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Option<OwnerKey>;

    fn run(self, session: &mut Checked<Self>) -> Result<Option<OwnerKey>> {
        let key = self.0.map(|bytes| PgpKey::read(&bytes)).transpose()?;
        key.as_ref().map(PgpKey::check).transpose()?;
        session.write(|writer| {
            // Any agent could otherwise sign for the owner.
            let keys = writer.all::<key::Key>()?;
            if key.as_ref().is_some_and(|key| {
                keys.iter().any(|(_, own)| own.public.fingerprint == key.fingerprint())
            }) {
                return Err(Legacy::Cannot(
                    "that is an agent's key, and the owner's must be another".into(),
                )
                .into());
            }
            Ok(Owner::attach(writer, key.as_ref())?)
        })?;
        Ok(key.map(OwnerKey::from))
    }
}
