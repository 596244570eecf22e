//! Agents of other households: checking who one is, and pinning it.

use meshnode_error::{Error, Noun, Result};
use meshnode_identity::{
    Agent, Contact, Error as IdentityError, Pinning,
    card::Card,
    did::{self, Policy, Reach, Resolved, Tier},
    key::Keyring,
};
use meshnode_proto::HouseholdId;
use meshnode_session::{
    Authority, Checked, Effect, Operation, Session,
    names::{self},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{known::OWNER, mesh_document, outside_context};
use crate::Legacy;

/// One contact.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ContactEntry {
    /// What it is called here.
    pub name: String,
    /// The did:key of its pinned key.
    pub did: String,
    /// The did:web that it was added by.
    pub web: Option<String>,
    /// Its OpenPGP fingerprint, unless it came as a bare DID.
    pub fingerprint: Option<String>,
    /// The household whose root may change its key.
    pub household: Option<HouseholdId>,
}

impl ContactEntry {
    fn of(contact: Contact) -> Result<Self> {
        Ok(Self {
            name: contact.name,
            did: did::of_key(contact.key)?,
            web: contact.web,
            fingerprint: contact.pgp.map(|(fingerprint, _)| fingerprint),
            household: contact.home.map(|(household, _)| household),
        })
    }
}

/// The peer that a card's text or a DID stands for. A member finds its own mesh DIDs in the log.
fn resolve(session: &mut Session, peer: &str) -> Result<Resolved> {
    let peer = peer.trim_start_matches('\u{feff}').trim();
    if !peer.starts_with("did:") {
        return Ok(did::read_file(peer)?);
    }
    let slug = peer.rsplit(':').next().unwrap_or_default();
    let is_own = session.read(|view| {
        let agents = Agent::all(view)?
            .into_iter()
            .filter(|(id, agent)| Policy::slug(*id, &agent.name) == slug);
        let own = agents
            .filter_map(|(id, _)| Policy::of(view, id).ok()?.web_did(view, slug, Tier::Mesh).ok());
        Ok(Vec::from_iter(own).iter().any(|own| own == peer))
    })?;
    Ok(match session.caller().authority {
        _ if is_own => {
            did::read(peer, mesh_document(session, slug)?.document.to_string().as_bytes())
        }
        Authority::Owner => did::resolve(peer, Reach::Anywhere),
        Authority::Agent => did::resolve(peer, Reach::Public),
    }?)
}

/// Checks a card or a DID, and compares it with the pins. It changes nothing.
#[derive(Debug, clap::Args)]
pub struct VerifyPeer {
    /// A did:key, a did:web, or the text of an identity card
    pub peer: String,
    /// The contact that it must be
    #[arg(long, value_name = "NAME")]
    pub contact: Option<String>,
}

/// What checking a peer found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct PeerVerdict {
    /// Whether it is sound, and contradicts no pin. Only `contact` says that it is anyone known.
    pub ok: bool,
    /// Why not.
    pub problem: Option<String>,
    /// The contact that it is, or claims to be.
    pub contact: Option<String>,
    /// How its key compares with that contact's.
    pub pin: Pinning,
    /// What it calls itself.
    pub name: Option<String>,
    /// The did:key of its key.
    pub did: String,
    /// Its OpenPGP fingerprint.
    pub fingerprint: Option<String>,
    /// Its household, if a device or the root of that has signed for its key.
    pub household: Option<HouseholdId>,
}

impl Operation for VerifyPeer {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const REACH: meshnode_session::Reach = meshnode_session::Reach::Outside;
    type Output = PeerVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<PeerVerdict> {
        session.as_agent(|_, lens| outside_context(lens, "the contacts"))?;
        let peer = resolve(session, &self.peer)?;
        let (contact, pin) = session.read(|view| match &self.contact {
            None => Ok(Contact::compare(view, &peer, None)?),
            Some(name) => {
                let (_, contact) = Noun::new("contact").added_by("contact add").find(
                    name,
                    Contact::all(view)?,
                    |(_, contact)| &contact.name,
                )?;
                let pin = contact.judge(&peer);
                Ok((Some(contact), pin))
            }
        })?;
        let (contact, card) = (contact.map(|contact| contact.name), peer.card.as_ref());
        let problem =
            contact.clone().filter(|_| pin == Pinning::Mismatch).map(IdentityError::Pinned);
        Ok(PeerVerdict {
            ok: problem.is_none(),
            problem: problem.map(|problem| problem.to_string()),
            contact,
            pin,
            name: card.map(|card| card.name.clone()),
            did: did::of_key(peer.key)?,
            fingerprint: card.map(|card| card.fingerprint.clone()),
            household: card.and_then(Card::proven_household),
        })
    }
}

/// Adds a contact and pins its key, or moves its pin to a key that is vouched for.
#[derive(Debug, clap::Args)]
pub struct AddContact {
    /// A did:key, a did:web, or an identity card
    pub peer: String,
    /// What to call it [default: what it calls itself]
    #[arg(long)]
    pub name: Option<String>,
}

/// A contact, and what became of its pin.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Pinned {
    /// The contact.
    #[serde(flatten)]
    pub contact: ContactEntry,
    /// How its key compares with the one before.
    pub pin: Pinning,
}

impl Operation for AddContact {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    type Output = Pinned;

    fn run(self, session: &mut Checked<Self>) -> Result<Pinned> {
        let peer = resolve(session, &self.peer)?;
        session.write(|writer| {
            for (id, agent) in Agent::all(writer)? {
                if Keyring::of(writer, id)?.0.iter().any(|held| held.key.public.key == peer.key) {
                    let name = agent.name;
                    return Err(Legacy::Cannot(format!(
                        "that is {name} of this household, which needs no contact"
                    ))
                    .into());
                }
            }
            let is_ours = |name: &str| {
                Ok::<_, Error>(
                    name.eq_ignore_ascii_case(OWNER)
                        || writer.state::<Agent>(Agent::id(writer, name))?.is_some(),
                )
            };
            let name = match (self.name, Contact::compare(writer, &peer, None)?.0, &peer.card) {
                (Some(name), ..) if is_ours(name.trim())? => {
                    return Err(Legacy::Cannot(format!(
                        "{name:?} is taken in this household; choose another name"
                    ))
                    .into());
                }
                (Some(name), ..) => name,
                (None, Some(contact), _) => contact.name,
                (None, None, Some(card)) if is_ours(&card.name)? => {
                    format!("{}@{}", card.name, card.household.short())
                }
                (None, None, Some(card)) => card.name.clone(),
                _ => {
                    return Err(Legacy::Cannot(
                        "that DID gives no name; choose one with --name".into(),
                    )
                    .into());
                }
            };
            let (contact, pin) = Contact::pin(writer, &peer, &names::checked(&name)?)?;
            Ok(Pinned { contact: ContactEntry::of(contact)?, pin })
        })
    }
}

/// Lists the contacts.
pub struct Contacts;

impl Operation for Contacts {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ContactEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ContactEntry>> {
        session.as_agent(|view, lens| {
            outside_context(lens, "the contacts")?;
            Contact::all(view)?.into_iter().map(|(_, contact)| ContactEntry::of(contact)).collect()
        })
    }
}

/// Drops a contact, and its pin.
#[derive(Debug, clap::Args)]
pub struct RemoveContact {
    /// Its name
    pub name: String,
}

impl Operation for RemoveContact {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = ContactEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ContactEntry> {
        session.write(|writer| {
            let (id, contact) = Noun::new("contact").added_by("contact add").find(
                &self.name,
                Contact::all(writer)?,
                |(_, contact)| &contact.name,
            )?;
            Contact::remove(writer, id)?;
            ContactEntry::of(contact)
        })
    }
}
