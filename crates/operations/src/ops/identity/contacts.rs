//! Agents of other households: checking who one is, and pinning it.

use meshnode_error::{Noun, Result};
use meshnode_identity::{
    Contact, Error as IdentityError, Pinning,
    card::Card,
    did::{self, Policy, Resolved},
};
use meshnode_proto::{EntityId, HouseholdId};
use meshnode_session::{Authority, Checked, Effect, Operation, Reach, Session, names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{mesh_document, require_no_context};

const CONTACT: Noun = Noun::new("contact").added_by("contact add");
const BYTE_ORDER_MARK: char = '\u{feff}';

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

fn find_contact(view: &View, name: &str) -> Result<(EntityId, Contact)> {
    Ok(CONTACT.find(name, Contact::all(view)?, |(_, contact)| &contact.name)?)
}

/// The peer that a card's text or a DID stands for.
fn resolve(session: &mut Session, peer: &str) -> Result<Resolved> {
    let peer = peer.trim_start_matches(BYTE_ORDER_MARK).trim();
    if !peer.starts_with("did:") {
        return Ok(did::read_file(peer)?);
    }
    // The household's own mesh DIDs are in the log, and need no fetch.
    if let Some(slug) = session.read(|view| Ok(Policy::own_slug_in(view, peer)?))? {
        let document = mesh_document(session, slug)?.document.to_string();
        return Ok(did::read(peer, document.as_bytes())?);
    }
    let reach = match session.caller().authority {
        Authority::Owner => did::Reach::Anywhere,
        Authority::Agent => did::Reach::Public,
    };
    Ok(did::resolve(peer, reach)?)
}

/// Checks a card or a DID, and compares it with the pins. It changes nothing.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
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
    /// Whether the peer is sound, and contradicts no pin. Only `contact` says that it is anyone known.
    pub ok: bool,
    /// What is wrong, if it is not `ok`.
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
    const REACH: Reach = Reach::Outside;
    type Output = PeerVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<PeerVerdict> {
        session.read_as_agent(|_, lens| require_no_context(lens, "the contacts"))?;
        let peer = resolve(session, &self.peer)?;
        let (contact, pin) = session.read(|view| match &self.contact {
            None => Ok(Contact::compare(view, &peer, None)?),
            Some(name) => {
                let (_, contact) = find_contact(view, name)?;
                let pin = contact.judge(&peer);
                Ok((Some(contact), pin))
            }
        })?;
        let contact = contact.map(|contact| contact.name);
        let problem = match (&contact, pin) {
            (Some(name), Pinning::Mismatch) => {
                Some(IdentityError::Pinned(name.clone()).to_string())
            }
            _ => None,
        };
        let card = peer.card.as_ref();
        Ok(PeerVerdict {
            ok: problem.is_none(),
            problem,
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
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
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
    const REACH: Reach = Reach::Outside;
    type Output = Pinned;

    fn run(self, session: &mut Checked<Self>) -> Result<Pinned> {
        let peer = resolve(session, &self.peer)?;
        session.write(|writer| {
            let name = Contact::name_for(writer, &peer, self.name)?;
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
        session.read_as_agent(|view, lens| {
            require_no_context(lens, "the contacts")?;
            Contact::all(view)?.into_iter().map(|(_, contact)| ContactEntry::of(contact)).collect()
        })
    }
}

/// Drops a contact, and its pin.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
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
            let (id, contact) = find_contact(writer, &self.name)?;
            Contact::remove(writer, id)?;
            ContactEntry::of(contact)
        })
    }
}
