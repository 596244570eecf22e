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
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::{EntityId, HouseholdId, Time, sync::Direction};
use meshnode_session::{Authority, Caller, Checked, Effect, Operation, Scoping, Session};
use meshnode_store::{DeviceKey, Phrase, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::VectorState;
use crate::ops::Sync;

/// Replaces every agent's key, and returns the agents' names.
pub(crate) fn rotate_all(
    writer: &mut Writer,
    mut openers: Vec<DeviceKey>,
    phrase: Option<&Phrase>,
) -> Result<Vec<String>> {
    openers.extend(phrase.map(Phrase::recovery_key));
    let root = phrase.map(Phrase::root);
    let mut names = Vec::new();
    for (id, agent) in Agent::all(writer)? {
        key::rotate(writer, id, &openers, root.as_ref())?;
        names.push(agent.name);
    }
    key::upkeep(writer, &openers)?;
    Ok(names)
}

/// This device's keys, which open the agents' secrets that were sealed to it.
pub(super) fn openers(session: &mut Session) -> Result<Vec<DeviceKey>> {
    // Opening the store comes first, since it explains a missing or locked home.
    session.store()?;
    Ok(session.home.keys()?)
}

/// Like [`openers`], after seeing to it that the agent has a key whose secret is here.
pub(super) fn ready_openers(session: &mut Session) -> Result<Vec<DeviceKey>> {
    session.call(ReadyKey { secret: true })?;
    Ok(session.home.keys()?)
}

/// Sees to it that the agent has a key that only members have.
///
/// It may make a key, or sync. That is upkeep which reading needs too, and the caller chooses
/// nothing of what is written, so it counts as reading.
pub struct ReadyKey {
    /// Whether this device needs its secret, which may take a sync.
    pub secret: bool,
}

impl Operation for ReadyKey {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        let openers = openers(session)?;
        let problem = session.read_as_agent(|view, lens| {
            Ok(Keyring::of(view, lens.agent)?.unlock(&openers).err())
        })?;
        match problem {
            Some(IdentityError::NoKey | IdentityError::KeyExposed) => {
                session.write_as_agent(|writer, lens| {
                    // Another process may have made a key meanwhile.
                    if Keyring::of(writer, lens.agent)?.current().is_err() {
                        key::rotate(writer, lens.agent, &openers, None)?;
                    }
                    Ok(())
                })
            }
            Some(IdentityError::NotSealed) if self.secret => fetch_secret(session),
            _ => Ok(()),
        }
    }
}

/// Syncs, to receive a secret key that another member has sealed to this device.
fn fetch_secret(session: &mut Session) -> Result<()> {
    let sync = Sync(Direction::Both);
    if session.caller().is_read_only {
        // Such a caller may not ask for a sync. This one is the device's own, and its report is dropped.
        let device = Caller { is_read_only: false, ..session.caller().clone() };
        session.acting_as(device, |session| session.call(sync))?;
    } else {
        session.call(sync)?;
    }
    Ok(())
}

/// Says who the agent is.
pub struct ShowIdentity;

/// One of an agent's keys.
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
    /// The user that the key names.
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

/// The name of the soul `id`, unless it was removed or is hidden from the context of `lens`.
fn soul_name(view: &View, lens: &Lens, id: Option<EntityId>) -> Result<Option<String>> {
    let Some(id) = id else { return Ok(None) };
    let Some(soul) = view.state::<Blueprint>(id)? else { return Ok(None) };
    let is_shown = !soul.removed && soul.content.is_shown_in(lens.context.as_deref());
    Ok(is_shown.then_some(soul.content.name))
}

impl Operation for ShowIdentity {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Identity;

    fn run(self, session: &mut Checked<Self>) -> Result<Identity> {
        session.read_as_agent(|view, lens| {
            let ring = Keyring::of(view, lens.agent)?;
            let persona = Persona::of(view, lens.agent)?;
            let vector = Vector::of(view, lens.agent)?.unwrap_or_default();
            let mut identity = Identity {
                agent: lens.agent_name.clone(),
                household: view.membership.household(),
                key: KeyEntry::of(ring.current()?)?,
                former: ring.former().iter().map(KeyEntry::of).collect::<Result<_>>()?,
                policy: Policy::of(view, lens.agent)?.tier,
                profile: Profile::default(),
                soul: soul_name(view, lens, persona.soul)?,
                bond: None,
                owner: None,
                vector: VectorState::from(vector).seen_through(lens),
            };
            if lens.context.is_none() {
                identity.profile = persona.profile;
                identity.bond = Some(Bond::state(view, lens.agent)?);
                identity.owner = Owner::key(view)?.map(OwnerKey::from);
            }
            Ok(identity)
        })
    }
}

/// Gives the agent's public OpenPGP key.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct ExportPgp {
    /// Add its former keys, each with its revocation
    #[arg(long)]
    #[serde(default)]
    pub former: bool,
}

/// A public key.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Exported {
    /// Its did:key.
    pub did: String,
    /// Its fingerprint.
    pub fingerprint: String,
    /// The key, armoured.
    pub key: String,
}

impl Operation for ExportPgp {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Exported;

    fn run(self, session: &mut Checked<Self>) -> Result<Exported> {
        let openers = openers(session)?;
        let now = session.ambient.now();
        session.read_as_agent(|view, lens| {
            let ring = Keyring::of(view, lens.agent)?;
            let current = ring.current()?;
            let mut key = String::new();
            if self.former {
                key += &ring.export_former(&openers, now)?;
            }
            key += &current.pgp()?.armoured()?;
            let KeyEntry { did, fingerprint, .. } = KeyEntry::of(current)?;
            Ok(Exported { did, fingerprint, key })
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
        let root = self.phrase.as_ref().map(Phrase::root);
        let mut openers = session.home.keys()?;
        openers.extend(self.phrase.as_ref().map(Phrase::recovery_key));
        session.write_as_agent(|writer, lens| {
            if root.as_ref().is_some_and(|root| root.household() != writer.membership.household()) {
                return Err(meshnode_store::ForeignPhrase.into());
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
        let Some(bytes) = self.0 else {
            session.write(|writer| Ok(Owner::attach(writer, None)?))?;
            return Ok(None);
        };
        let key = PgpKey::read(&bytes)?;
        key.check()?;
        session.write(|writer| {
            Owner::check_key(writer, &key)?;
            Ok(Owner::attach(writer, Some(&key))?)
        })?;
        Ok(Some(key.into()))
    }
}
