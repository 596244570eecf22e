//! The pairing protocol, which any stranger can reach.
//!
//! Every caller starts here: a joiner with its sealed request, and a member with its admissions,
//! since the device that it calls may never have heard of it.

use std::time::Duration;

use futures::{AsyncWriteExt, StreamExt};
use libp2p::{
    PeerId, Stream, Swarm,
    swarm::{NetworkBehaviour, SwarmEvent},
};
use meshnode_proto::{
    Certificate, DeviceId, Salt,
    pairing::Answer,
    sync::{MAX_MESSAGE_BYTES, Replica},
};
use meshnode_store::{Incident, Store};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{CLOSE_TIME, frames, pool::Pool};
use crate::Result;

/// Room for the admissions of a device 64 deep in the tree.
const MAX_CALL_BYTES: usize = 160 << 10;
/// The longest that a stranger's connection stays open.
pub(super) const STRANGER_TIME: Duration = Duration::from_secs(10);

/// The one request that a caller sends.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Call {
    /// A joiner's sealed request.
    Join(ByteBuf),
    /// The certificates that admit the caller, and its
    /// [epoch](super::connections::Connection::epoch).
    Papers(Vec<Certificate>, Salt),
}

/// The answer to a [`Call`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Reply {
    /// To a joiner: all certificates.
    Admitted(Vec<Certificate>),
    /// To a joiner: a sealed refusal.
    Refused(ByteBuf),
    /// To a member: the answerer's own admissions and epoch, and whether the caller must reconnect.
    Welcome(Vec<Certificate>, Salt, bool),
    /// To a removed device: the certificates that prove its removal.
    Out(Vec<Certificate>),
    /// To anyone else.
    Unknown,
}

/// What one side knows of the connection on which a call is made.
pub(super) struct CallContext {
    /// The device at the other end.
    pub peer: DeviceId,
    /// This and the fields below are those of the [connection](super::connections::Connection).
    pub is_open: bool,
    pub own_epoch: Salt,
    pub overlapped: Vec<Option<Salt>>,
}

/// What came of a call, for either side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CallOutcome {
    /// A member, with its epoch.
    Member(Salt),
    /// A member, but every connection to it must be closed and made again.
    MustReconnect,
    /// A joiner, who is now a member.
    Admitted,
    /// Not a member, or not one that was greeted.
    Nobody,
}

/// Sends `call`, and waits for the reply.
pub(super) async fn call(mut stream: Stream, call: &Call) -> Result<Reply> {
    frames::send(&mut stream, call).await?;
    Ok(frames::receive(&mut stream, MAX_MESSAGE_BYTES).await?)
}

/// Runs `swarm` until its one `call` to `peer` is answered, and then says goodbye, so that `peer`
/// need not wait for a time-out.
pub(super) async fn call_and_hang_up<T>(
    mut swarm: Swarm<impl NetworkBehaviour>,
    peer: PeerId,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let answer = tokio::select! {
        answer = frames::within(STRANGER_TIME, call) => answer?,
        // The call makes progress only while the swarm is polled.
        _ = swarm.by_ref().count() => unreachable!("a swarm never ends"),
    };
    let _ = swarm.disconnect_peer_id(peer);
    let closed = swarm.filter(|event| {
        std::future::ready(matches!(event, SwarmEvent::ConnectionClosed { num_established: 0, .. }))
    });
    let _ = tokio::time::timeout(CLOSE_TIME, closed.into_future()).await;
    Ok(answer)
}

/// Presents this device's admissions on a connection that it dialled.
pub(super) async fn greet(stream: Stream, context: CallContext, pool: Pool) -> Result<CallOutcome> {
    let papers = Call::Papers(pool.membership().papers_of(pool.device()), context.own_epoch);
    let reply = frames::within(STRANGER_TIME, call(stream, &papers)).await?;
    let (certificates, outcome) = match reply {
        Reply::Welcome(certificates, epoch, must_reconnect) => {
            let is_stale = must_reconnect || context.is_stale(epoch);
            let outcome =
                if is_stale { CallOutcome::MustReconnect } else { CallOutcome::Member(epoch) };
            (certificates, outcome)
        }
        Reply::Out(certificates) => (certificates, CallOutcome::Nobody),
        _ => return Ok(CallOutcome::Nobody),
    };
    pool.run(move |store| Ok(store.add_certificates(context.peer, certificates)?)).await?;
    Ok(if pool.membership().is_member(context.peer) { outcome } else { CallOutcome::Nobody })
}

impl CallContext {
    /// Whether the connection must be made again: it opened before the peer was known as a member,
    /// or an older connection to the peer is not of this `epoch`.
    fn is_stale(&self, epoch: Salt) -> bool {
        !self.is_open || self.overlapped.iter().any(|&other| other != Some(epoch))
    }

    fn answer_joiner(&self, request: &[u8], store: &mut Store) -> Result<(Reply, CallOutcome)> {
        let answer = store.write("pairing", |writer| writer.answer(request))?;
        let membership = store.membership()?;
        let outcome = match answer {
            Some(Answer::Admit(_)) => CallOutcome::Admitted,
            Some(Answer::Repeated) => CallOutcome::Nobody,
            Some(Answer::Refuse(sealed)) => {
                return Ok((Reply::Refused(sealed.into()), CallOutcome::Nobody));
            }
            None => return Ok((Reply::Unknown, CallOutcome::Nobody)),
        };
        // The certificates hold the id key, so they go only to the key that was admitted.
        if !membership.is_member(self.peer) {
            return Ok((Reply::Unknown, CallOutcome::Nobody));
        }
        let certificates = membership.certificates().cloned().collect();
        Ok((Reply::Admitted(certificates), outcome))
    }

    fn answer_greeting(
        &self,
        certificates: Vec<Certificate>,
        epoch: Salt,
        store: &mut Store,
    ) -> Result<(Reply, CallOutcome)> {
        store.add_certificates(self.peer, certificates)?;
        let membership = store.membership()?;
        if membership.device(self.peer).is_none() {
            return Ok((Reply::Unknown, CallOutcome::Nobody));
        }
        if !membership.is_member(self.peer) {
            return Ok((Reply::Out(membership.notice_for(self.peer)), CallOutcome::Nobody));
        }
        let admissions = membership.papers_of(store.device());
        let must_reconnect = self.is_stale(epoch);
        let outcome =
            if must_reconnect { CallOutcome::MustReconnect } else { CallOutcome::Member(epoch) };
        Ok((Reply::Welcome(admissions, self.own_epoch, must_reconnect), outcome))
    }

    /// Decides on the reply to `call`, and counts a refusal as an incident.
    fn decide(&self, call: Call, store: &mut Store) -> Result<(Reply, CallOutcome)> {
        let (reply, outcome) = match call {
            Call::Join(request) => self.answer_joiner(&request, store)?,
            Call::Papers(certificates, epoch) => {
                self.answer_greeting(certificates, epoch, store)?
            }
        };
        if matches!(reply, Reply::Refused(_) | Reply::Out(_) | Reply::Unknown) {
            let known = store.membership()?.device(self.peer).map(|device| device.id);
            store.tally(Incident::Refused(known))?;
        }
        Ok((reply, outcome))
    }

    /// Answers one call.
    pub async fn answer(self, mut stream: Stream, pool: Pool) -> Result<CallOutcome> {
        let call =
            frames::within(STRANGER_TIME, frames::receive(&mut stream, MAX_CALL_BYTES)).await?;
        let (reply, outcome) = pool.run(move |store| self.decide(call, store)).await?;
        frames::within(STRANGER_TIME, frames::send(&mut stream, &reply)).await?;
        // The caller may hang up as soon as it has the reply.
        let _ = frames::within(STRANGER_TIME, stream.close()).await;
        Ok(outcome)
    }
}
