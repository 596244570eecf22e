//! Taking an envelope into the log, once its sender has been checked.

use meshnode_error::Result;
use meshnode_proto::{EntityId, Time};
use meshnode_session::Session;
use meshnode_store::{View, Writer};

use super::SenderVerifier;
use crate::message::{
    Lane, MAX_PENDING, Message, Part, Post, Response, Stop,
    envelope::{Envelope, Stamp},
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
    pub(super) mark: Option<String>,
}

/// What became of an [`Incoming`].
#[derive(PartialEq)]
pub enum Taken {
    /// It is in the log, now or from before, or has nothing to keep.
    Yes,
    /// Too many of its sender's are unanswered.
    NotYet,
}

/// Records `post` as `id`, unless that is there or was erased, or its lane is full.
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
    /// The agent's own message that this replies to, if that went to this sender.
    fn replies_to(&self, view: &View) -> Result<Option<(EntityId, Message)>> {
        let Some(id) = self.envelope.metadata.in_reply_to.as_ref().and_then(|id| id.parse().ok())
        else {
            return Ok(None);
        };
        let message = view.state::<Message>(id)?;
        let own =
            message.filter(|message| message.post.is_outgoing && message.post.lane() == self.lane);
        Ok(own.map(|message| (id, message)))
    }

    /// Takes the envelope in: as news of one of the agent's own messages, or else as a new message.
    ///
    /// `file` is the stamp of its file, if it came as one.
    pub fn take(self, writer: &mut Writer, file: Option<Stamp>) -> Result<Taken> {
        let metadata = &self.envelope.metadata;
        let text = kept_text(self.envelope.payload.content.clone());
        match (self.envelope.sort().as_str(), metadata.automatic, self.replies_to(writer)?) {
            ("heartbeat", ..) | ("ack", _, None) => {}
            ("ack", _, Some((id, own))) => {
                if !own.is_acknowledged {
                    writer.commit(id, &Progress::Acknowledged(None))?;
                }
            }
            (_, Some(Part::Answer), Some((id, own))) => {
                let answer =
                    Response { text, is_local_only: metadata.local_only, ..Response::default() };
                if own.answers.iter().all(|(.., other)| *other != answer) {
                    writer.commit(id, &answer)?;
                }
            }
            // Any other automatic reply is a notice, such as of a delay.
            (_, Some(_), Some((id, own))) => {
                let notice = Some(trouble(&text));
                if own.trouble != notice && own.answers.is_empty() {
                    writer.commit(id, &Progress::Acknowledged(notice))?;
                }
            }
            _ => return self.record_as_new(writer, text, file),
        }
        Ok(Taken::Yes)
    }

    fn record_as_new(
        &self,
        writer: &mut Writer,
        text: String,
        file: Option<Stamp>,
    ) -> Result<Taken> {
        let metadata = &self.envelope.metadata;
        // Its id is derived from it, so that a copy is not taken in again. One with no mark is told
        // from another with the same text by its file's time.
        let mark = self.mark.clone().or(file.map(|stamp| stamp.written.to_string()));
        let id = writer.keyed_id::<Message>(&(self.lane.agent, &self.lane.peer, mark, &text));
        record(writer, id, |view, now| {
            let came = file.map_or(now, |stamp| stamp.came);
            let mut post = self.lane.post(view, text, metadata.in_reply_to.is_some(), came)?;
            post.foreign_id = self.envelope.envelope_id.clone();
            post.thread = metadata.thread_id.clone();
            post.is_local_only |= metadata.local_only;
            // Two programs must not answer each other's answers.
            if metadata.automatic.is_some() {
                post.stop = Some(Stop::Automatic);
            }
            Ok(post)
        })
    }
}

/// Takes in an envelope from the network, if it is sealed and a contact's. Its sender keeps any other.
pub fn take_letter(session: &mut Session, bytes: &[u8]) -> Result<bool> {
    let verifier = SenderVerifier::of(session)?;
    let is_sealed = || Envelope::parse(bytes).is_ok_and(|envelope| envelope.payload.encrypted);
    if !verifier.has_contacts() || !is_sealed() {
        return Ok(false);
    }
    let Ok(incoming) = verifier.verify(bytes) else { return Ok(false) };
    Ok(session.write(|writer| incoming.take(writer, None))? == Taken::Yes)
}
