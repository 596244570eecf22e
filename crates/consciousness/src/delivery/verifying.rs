//! Checking who an envelope is from.
//!
//! Two sorts are let in: what a pinned contact has signed, and what is unsigned and from a sender
//! whom the owner has allowed on this device.

use meshnode_error::Result;
use meshnode_identity::{Agent, Contact, Error as IdentityError, key::Keyring, pgp};
use meshnode_proto::{EntityId, cbor};
use meshnode_session::Session;
use meshnode_store::DeviceKey;

use super::Incoming;
use crate::message::{
    Correspondent, Lane, Peer, Sort,
    envelope::{Envelope, Payload},
};

/// One of the household's agents, which an envelope may be for.
struct Recipient {
    id: EntityId,
    name: String,
    keys: Keyring,
}

impl Recipient {
    /// Whether `lowercase` is its name, or the fingerprint of one of its keys.
    fn is_called(&self, lowercase: &str) -> bool {
        self.name.to_lowercase() == lowercase
            || self
                .keys
                .0
                .iter()
                .any(|held| held.key.public.fingerprint.eq_ignore_ascii_case(lowercase))
    }
}

/// All that decides who is let in.
pub struct SenderVerifier {
    agents: Vec<Recipient>,
    contacts: Vec<Contact>,
    allowed: Vec<Correspondent>,
    /// This device's keys, which unlock those of the agents.
    device_keys: Vec<DeviceKey>,
}

impl SenderVerifier {
    /// Reads the agents, contacts and allowed senders as they are now.
    pub fn of(session: &mut Session) -> Result<Self> {
        let device_keys = session.home.keys()?;
        session.read(|view| {
            let mut agents = Vec::new();
            for (id, agent) in Agent::all(view)? {
                agents.push(Recipient { id, name: agent.name, keys: Keyring::of(view, id)? });
            }
            let contacts = Contact::all(view)?.into_iter().map(|(_, contact)| contact).collect();
            Ok(Self { agents, contacts, allowed: Correspondent::all(view)?, device_keys })
        })
    }

    pub(super) fn has_contacts(&self) -> bool {
        !self.contacts.is_empty()
    }

    /// Bytes that differ whenever the verdict on some envelope might.
    pub fn terms(&self) -> Vec<u8> {
        let mut agents = Vec::new();
        for Recipient { name, keys, .. } in &self.agents {
            agents.push((name, keys.0.len(), keys.unlock_all(&self.device_keys).count()));
        }
        cbor::encode(&(agents, &self.contacts, &self.allowed))
    }

    /// The envelope in `bytes` with its sender, or why it must wait for the owner.
    pub fn verify(&self, bytes: &[u8]) -> Result<Incoming, String> {
        let outer = Envelope::parse(bytes)?;
        let recipient = self.recipient(&outer)?;
        let (envelope, signed) = if outer.payload.encrypted {
            let (inner, signed) = self.unseal(recipient, &outer)?;
            (inner, Some(signed))
        } else if let Some(signed) = self.check_signature(&outer.payload)? {
            (signed_part_of(outer), Some(signed))
        } else {
            (outer, None)
        };
        envelope.check()?;
        let peer = match signed {
            Some(signed) => self.contact_who_made(signed)?,
            None => self.allowed_sender(&envelope.sender)?,
        };
        let mark = envelope.envelope_id.clone().or(signed.map(|signed| signed.time.0.to_string()));
        Ok(Incoming { lane: Lane { agent: recipient.id, peer }, envelope, mark })
    }

    /// The agent that `envelope` is for. One that names none is for the first.
    fn recipient(&self, envelope: &Envelope) -> Result<&Recipient, String> {
        let named = envelope.recipient.as_deref().unwrap_or_default().trim().to_lowercase();
        let found = self.agents.iter().find(|agent| named.is_empty() || agent.is_called(&named));
        found.ok_or_else(|| format!("it is for {named:?}, and no agent here has that name or key"))
    }

    /// The contacts' keys, in the order of the contacts.
    fn signers(&self) -> Vec<pgp::Signer> {
        self.contacts.iter().map(Contact::signer).collect()
    }

    /// The envelope inside a sealed one, and who signed that.
    fn unseal(
        &self,
        recipient: &Recipient,
        outer: &Envelope,
    ) -> Result<(Envelope, pgp::Signed), String> {
        let unlocked = recipient.keys.unlock_all(&self.device_keys);
        let own_keys: Vec<_> =
            unlocked.filter_map(|(held, secret)| Some((held.pgp().ok()?, secret))).collect();
        let opened = pgp::decrypt(&own_keys, &self.signers(), outer.payload.content.as_bytes())
            .map_err(|why| why.to_string())?;
        let signed = opened.signed.ok_or(
            "no contact has signed it; `meshnode contact add` takes its sender's latest card",
        )?;
        let Ok(inner) = Envelope::parse(&opened.data) else {
            // Another program may seal plain text.
            let content = String::from_utf8(opened.data).map_err(|_| "its content is not text")?;
            let payload = Payload { content, ..Payload::default() };
            return Ok((Envelope { payload, ..Envelope::default() }, signed));
        };
        // A contact's envelope for someone else, which that one has passed on, is not for this agent.
        if inner.recipient.is_none() || self.recipient(&inner)?.id != recipient.id {
            return Err("it was written for another agent".into());
        }
        Ok((inner, signed))
    }

    /// Who signed the content of `payload`, if it has a signature. A bad one is an error.
    fn check_signature(&self, payload: &Payload) -> Result<Option<pgp::Signed>, String> {
        let Some(signature) = payload.signature.as_deref().filter(|text| !text.trim().is_empty())
        else {
            return Ok(None);
        };
        let signed = pgp::verify(&self.signers(), payload.content.as_bytes(), signature.as_bytes());
        signed.map(Some).map_err(|why| why.to_string())
    }

    fn contact_who_made(&self, signed: pgp::Signed) -> Result<Peer, String> {
        let contact = &self.contacts[signed.by];
        // Its answer could not be sealed.
        if contact.pgp.is_none() {
            return Err(IdentityError::CannotEncrypt(contact.name.clone()).to_string());
        }
        Ok(Peer::new(Sort::Contact, &contact.name))
    }

    fn allowed_sender(&self, name: &str) -> Result<Peer, String> {
        let peer = Peer::new(Sort::File, name);
        if self.allowed.iter().all(|allowed| allowed.peer != peer) {
            return Err(format!(
                "it is unsigned, and its sender {:?} is not allowed on this device",
                peer.name
            ));
        }
        Ok(peer)
    }
}

/// A signed envelope without what its signature does not cover.
///
/// Only the content is signed, so the rest may do no more than keep it local.
fn signed_part_of(outer: Envelope) -> Envelope {
    let payload = Payload { content_type: None, ..outer.payload };
    let mut bare = Envelope { payload, ..Envelope::default() };
    bare.metadata.local_only = outer.metadata.local_only;
    bare
}
