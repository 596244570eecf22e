//! The pairing protocol, which any stranger can reach.
//!
//! Every caller starts here: a joiner with its sealed request, and a member with its admissions,
//! since the device that it calls may never have heard of it.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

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
use tokio::time::Instant;

use super::{DIAL_TIME, frames, pool::Pool};
use crate::Result;

/// Room for the admissions of a device 64 deep in the tree.
const MAX_CALL_BYTES: usize = 160 << 10;
/// The longest that a stranger's connection stays open.
pub(super) const STRANGER_TIME: Duration = Duration::from_secs(10);
/// From one address, a stranger gets this many connections at once, and then one a second.
const BURST: u32 = 20;
const MAX_ADDRESSES_TRACKED: usize = 4096;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Call {
    Join(ByteBuf),
    /// The caller's papers, and its [epoch](super::connections::Connection::epoch).
    Papers(Vec<Certificate>, Salt),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Reply {
    /// To a joiner: all certificates.
    Admitted(Vec<Certificate>),
    /// To a joiner: a sealed refusal.
    Refused(ByteBuf),
    /// To a member: the same of the answerer, and whether the caller must connect afresh.
    Welcome(Vec<Certificate>, Salt, bool),
    /// To a device that is out: what shows it so.
    Out(Vec<Certificate>),
    Unknown,
}

/// What the answerer knows of the connection that a call comes on.
pub(super) struct Visit {
    pub caller: DeviceId,
    pub is_open: bool,
    pub own_epoch: Salt,
    pub overlapped: Vec<Option<Salt>>,
}

/// What came of a call, for either side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Met {
    /// A member, with its epoch.
    Member(Salt),
    /// A member, but every connection to it must be closed and made again.
    Afresh,
    /// A joiner, who is now a member.
    Admitted,
    Nobody,
}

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
        _ = swarm.by_ref().count() => unreachable!("a swarm never ends"),
    };
    let _ = swarm.disconnect_peer_id(peer);
    let closed = swarm.filter(|event| {
        std::future::ready(matches!(event, SwarmEvent::ConnectionClosed { num_established: 0, .. }))
    });
    let _ = tokio::time::timeout(DIAL_TIME / 8, closed.into_future()).await;
    Ok(answer)
}

/// Shows this device's papers on a connection that it dialled.
pub(super) async fn greet(stream: Stream, visit: Visit, pool: Pool) -> Result<Met> {
    let papers = Call::Papers(pool.membership().papers_of(pool.device()), visit.own_epoch);
    let (certificates, met) = match frames::within(STRANGER_TIME, call(stream, &papers)).await? {
        Reply::Welcome(certificates, epoch, afresh) if afresh || visit.is_stale(epoch) => {
            (certificates, Met::Afresh)
        }
        Reply::Welcome(certificates, epoch, _) => (certificates, Met::Member(epoch)),
        Reply::Out(certificates) => (certificates, Met::Nobody),
        _ => return Ok(Met::Nobody),
    };
    pool.run(move |store| Ok(store.add_certificates(visit.caller, certificates)?)).await?;
    Ok(if pool.membership().is_member(visit.caller) { met } else { Met::Nobody })
}

impl Visit {
    fn is_stale(&self, epoch: Salt) -> bool {
        !self.is_open || self.overlapped.iter().any(|&other| other != Some(epoch))
    }

    fn consider(&self, call: Call, store: &mut Store) -> Result<(Reply, Met)> {
        Ok(match call {
            Call::Join(sealed) => {
                let answer = store.write("pairing", |writer| writer.answer(&sealed))?;
                let membership = store.membership()?;
                // The certificates hold the id key, so they go only to the key that was admitted.
                let all = || Reply::Admitted(membership.certificates().cloned().collect());
                match answer {
                    Some(Answer::Refuse(sealed)) => (Reply::Refused(sealed.into()), Met::Nobody),
                    Some(Answer::Admit(_)) if membership.is_member(self.caller) => {
                        (all(), Met::Admitted)
                    }
                    Some(_) if membership.is_member(self.caller) => (all(), Met::Nobody),
                    _ => (Reply::Unknown, Met::Nobody),
                }
            }
            Call::Papers(certificates, epoch) => {
                store.add_certificates(self.caller, certificates)?;
                let membership = store.membership()?;
                let (own, afresh) = (membership.papers_of(store.device()), self.is_stale(epoch));
                match membership.device(self.caller) {
                    Some(_) if membership.is_member(self.caller) => (
                        Reply::Welcome(own, self.own_epoch, afresh),
                        if afresh { Met::Afresh } else { Met::Member(epoch) },
                    ),
                    Some(_) => (Reply::Out(membership.notice_for(self.caller)), Met::Nobody),
                    None => (Reply::Unknown, Met::Nobody),
                }
            }
        })
    }

    /// Answers one call.
    pub async fn answer(self, mut stream: Stream, pool: Pool) -> Result<Met> {
        let call =
            frames::within(STRANGER_TIME, frames::receive(&mut stream, MAX_CALL_BYTES)).await?;
        let (reply, met) = pool
            .run(move |store| {
                let (reply, met) = self.consider(call, store)?;
                if matches!(reply, Reply::Refused(_) | Reply::Out(_) | Reply::Unknown) {
                    let known = store.membership()?.device(self.caller).map(|device| device.id);
                    store.tally(Incident::Refused(known))?;
                }
                Ok((reply, met))
            })
            .await?;
        frames::within(STRANGER_TIME, frames::send(&mut stream, &reply)).await?;
        // The caller may hang up as soon as it has the reply.
        let _ = frames::within(STRANGER_TIME, stream.close()).await;
        Ok(met)
    }
}

/// Rations strangers' connections by address.
#[derive(Default)]
pub(super) struct Ration(BTreeMap<Option<IpAddr>, Instant>);

impl Ration {
    /// Each connection puts its address a second further into debt, up to [`BURST`] seconds.
    pub fn allows(&mut self, from: Option<IpAddr>, now: Instant) -> bool {
        self.0.retain(|_, paid_off| *paid_off > now);
        if self.0.len() >= MAX_ADDRESSES_TRACKED {
            return false;
        }
        let paid_off = self.0.entry(from).or_insert(now);
        let allowed = *paid_off < now + Duration::from_secs(BURST.into());
        *paid_off += Duration::from_secs(allowed.into());
        allowed
    }
}

#[test]
fn a_flood_from_one_address_does_not_keep_out_another() {
    let (mut ration, now) = (Ration::default(), Instant::now());
    let [flooder, other] = ["192.0.2.1", "192.0.2.2"].map(|ip| ip.parse().ok());
    assert_eq!((0..100).filter(|_| ration.allows(flooder, now)).count(), BURST as usize);
    assert!(ration.allows(other, now) && ration.allows(flooder, now + Duration::from_secs(1)));
}
