//! Checking who an envelope is from, and taking it into the log. Only what a pinned contact has
//! signed gets there, or what is unsigned and from a sender whom the owner has allowed here.

use meshnode_error::Result;
use meshnode_identity::{Agent, Contact, Error as IdentityError, key::Keyring, pgp};
use meshnode_proto::{EntityId, Time};
use meshnode_session::Session;
use meshnode_store::{DeviceKey, View, Writer};

use crate::message::{
    Correspondent, Lane, MAX_PENDING, Message, Part, Peer, Post, Response, Sort, Stop,
    envelope::{Envelope, Payload, Stamp},
    kept_text,
    rules::Progress,
    trouble,
};

/// An envelope whose sender has been checked.
pub struct Incoming {
    /// Its agent and its sender.
    pub lane: Lane,
    /// The envelope, with only what any signature covers.
    pub envelope: Envelope,
    /// What tells it from another with the same text. It is covered by any signature.
    mark: Option<String>,
}

/// What became of an [`Incoming`].
#[derive(PartialEq)]
pub enum Taken {
    /// It is in the log, now or from before, or has nothing to keep.
    Yes,
    /// Too many of its sender's are unanswered.
    NotYet,
}

/// All that decides who is let in.
pub struct SenderVerifier {
    agents: Vec<(EntityId, String, Keyring)>,
    contacts: Vec<Contact>,
    allowed: Vec<Correspondent>,
    openers: Vec<DeviceKey>,
}

impl SenderVerifier {
    /// Reads the agents, contacts and allowed senders as they are now.
    pub fn of(session: &mut Session) -> Result<Self> {
        let openers = session.home.keys()?;
        session.read(|view| {
            let agents = Agent::all(view)?
                .into_iter()
                .map(|(id, it)| Ok((id, it.name, Keyring::of(view, id)?)));
            let contacts = Contact::all(view)?.into_iter().map(|(_, contact)| contact).collect();
            Ok(Self {
                agents: agents.collect::<Result<_>>()?,
                contacts,
                allowed: Correspondent::all(view)?,
                openers,
            })
        })
    }

    /// Differs whenever a verdict might.
    pub fn terms(&self) -> Vec<u8> {
        let agents = self
            .agents
            .iter()
            .map(|(_, name, ring)| (name, ring.0.len(), ring.unlock_all(&self.openers).count()));
        meshnode_proto::cbor::encode(&(Vec::from_iter(agents), &self.contacts, &self.allowed))
    }

    fn recipient(&self, envelope: &Envelope) -> Result<(EntityId, &Keyring), String> {
        let wish = envelope.recipient.as_deref().unwrap_or_default().trim().to_lowercase();
        let is_meant = |(_, name, ring): &&(_, String, Keyring)| {
            wish.is_empty()
                || name.to_lowercase() == wish
                || ring.0.iter().any(|it| it.key.public.fingerprint.eq_ignore_ascii_case(&wish))
        };
        let found = self.agents.iter().find(is_meant).map(|(id, _, ring)| (*id, ring));
        found.ok_or_else(|| format!("it is for {wish:?}, and no agent here has that name or key"))
    }

    /// The envelope inside a sealed one, and who signed that.
    fn unseal(
        &self,
        ring: &Keyring,
        signers: &[pgp::Signer],
        outer: Envelope,
    ) -> Result<(Envelope, pgp::Signed), String> {
        let own = Vec::from_iter(
            ring.unlock_all(&self.openers)
                .filter_map(|(held, secret)| Some((held.pgp().ok()?, secret))),
        );
        let opened = pgp::decrypt(&own, signers, outer.payload.content.as_bytes())
            .map_err(|why| why.to_string())?;
        let signed = opened.signed.ok_or(
            "no contact has signed it; `meshnode contact add` takes its sender's latest card",
        )?;
        match Envelope::parse(&opened.data) {
            // A contact's envelope for someone else, which that one has passed on, is not for this agent.
            Ok(inner)
                if inner.recipient.is_none() || !std::ptr::eq(self.recipient(&inner)?.1, ring) =>
            {
                Err("it was written for another agent".into())
            }
            Ok(inner) => Ok((inner, signed)),
            Err(_) => {
                let content =
                    String::from_utf8(opened.data).map_err(|_| "its content is not text")?;
                Ok((
                    Envelope {
                        payload: Payload { content, ..Payload::default() },
                        ..Envelope::default()
                    },
                    signed,
                ))
            }
        }
    }

    /// The arrival in `bytes`, or why that must wait for the owner.
    pub fn verify(&self, bytes: &[u8]) -> Result<Incoming, String> {
        let outer = Envelope::parse(bytes)?;
        let (agent, ring) = self.recipient(&outer)?;
        let signers = || Vec::from_iter(self.contacts.iter().map(Contact::signer));
        let (envelope, signed) =
            match outer.payload.signature.as_deref().filter(|it| !it.trim().is_empty()) {
                _ if outer.payload.encrypted => self
                    .unseal(ring, &signers(), outer)
                    .map(|(inner, signed)| (inner, Some(signed)))?,
                Some(signature) => {
                    let signed = pgp::verify(
                        &signers(),
                        outer.payload.content.as_bytes(),
                        signature.as_bytes(),
                    );
                    let signed = signed.map_err(|why| why.to_string())?;
                    // Only the content is signed, so the rest may do no more than keep it local.
                    let mut bare = Envelope {
                        payload: Payload { content_type: None, ..outer.payload },
                        ..Envelope::default()
                    };
                    bare.metadata.local_only = outer.metadata.local_only;
                    (bare, Some(signed))
                }
                None => (outer, None),
            };
        envelope.check()?;
        let peer = match signed.map(|signed| &self.contacts[signed.by]) {
            Some(contact) if contact.pgp.is_none() => {
                return Err(IdentityError::CannotEncrypt(contact.name.clone()).to_string());
            }
            Some(contact) => Peer::new(Sort::Contact, &contact.name),
            None => Peer::new(Sort::File, &envelope.sender),
        };
        if signed.is_none() && self.allowed.iter().all(|it| it.peer != peer) {
            return Err(format!(
                "it is unsigned, and its sender {:?} is not allowed on this device",
                peer.name
            ));
        }
        let mark = envelope.envelope_id.clone().or(signed.map(|signed| signed.time.0.to_string()));
        Ok(Incoming { lane: Lane { agent, peer }, envelope, mark })
    }
}

/// Records `post` as `id`, unless that is there, or was erased.
pub(super) fn record(
    writer: &mut Writer,
    id: EntityId,
    post: impl FnOnce(&View, Time) -> Result<Post>,
) -> Result<Taken> {
    if writer.entity(id)?.is_none() {
        let post = post(writer, writer.now())?;
        if post.stop.is_none() && post.lane().pending(writer)? >= MAX_PENDING {
            return Ok(Taken::NotYet);
        }
        writer.commit(id, &post)?;
    }
    Ok(Taken::Yes)
}

impl Incoming {
    /// The agent's own message that it names, if that went to its sender.
    fn follows(&self, view: &View) -> Result<Option<(EntityId, Message)>> {
        let Some(id) = self.envelope.metadata.in_reply_to.as_ref().and_then(|id| id.parse().ok())
        else {
            return Ok(None);
        };
        Ok(view
            .state::<Message>(id)?
            .filter(|it| it.post.is_outgoing && it.post.lane() == self.lane)
            .map(|it| (id, it)))
    }

    /// Takes it in. One that has no id is told from its like by its `file`'s time.
    pub fn take(self, writer: &mut Writer, file: Option<Stamp>) -> Result<Taken> {
        let (sort, metadata) = (self.envelope.sort(), &self.envelope.metadata);
        let (text, is_local_only) =
            (kept_text(self.envelope.payload.content.clone()), metadata.local_only);
        match (&*sort, metadata.automatic, self.follows(writer)?) {
            ("heartbeat", ..) => {}
            ("ack", _, first) => {
                if let Some((id, _)) = first.filter(|(_, it)| !it.is_acknowledged) {
                    writer.commit(id, &Progress::Acknowledged(None))?;
                }
            }
            (_, Some(Part::Answer), Some((id, first))) => {
                let answer = Response { text, is_local_only, ..Response::default() };
                if first.answers.iter().all(|(.., other)| *other != answer) {
                    writer.commit(id, &answer)?;
                }
            }
            (_, Some(_), Some((id, first))) => {
                let notice = Some(trouble(&text));
                if first.trouble != notice && first.answers.is_empty() {
                    writer.commit(id, &Progress::Acknowledged(notice))?;
                }
            }
            (_, automatic, _) => {
                let mark = self.mark.clone().or(file.map(|it| it.written.to_string()));
                let id =
                    writer.keyed_id::<Message>(&(self.lane.agent, &self.lane.peer, mark, &text));
                return record(writer, id, |view, now| {
                    let post = self.lane.post(
                        view,
                        text,
                        metadata.in_reply_to.is_some(),
                        file.map_or(now, |it| it.came),
                    )?;
                    let (foreign_id, thread) =
                        (self.envelope.envelope_id.clone(), metadata.thread_id.clone());
                    Ok(Post {
                        foreign_id,
                        thread,
                        is_local_only: is_local_only || post.is_local_only,
                        stop: automatic.map(|_| Stop::Automatic).or(post.stop),
                        ..post
                    })
                });
            }
        }
        Ok(Taken::Yes)
    }
}

/// Takes in an envelope from the network, if it is sealed and a contact's. Its sender keeps any other.
pub fn take_letter(session: &mut Session, bytes: &[u8]) -> Result<bool> {
    let verifier = SenderVerifier::of(session)?;
    if verifier.contacts.is_empty() || !Envelope::parse(bytes).is_ok_and(|it| it.payload.encrypted)
    {
        return Ok(false);
    }
    let Ok(arrival) = verifier.verify(bytes) else { return Ok(false) };
    Ok(session.write(|writer| arrival.take(writer, None))? == Taken::Yes)
}
