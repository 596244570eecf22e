//! Running the sync state machine over one stream.

use std::{
    io::{self, Read},
    time::Duration,
};

use futures::{AsyncReadExt, AsyncWriteExt};
use libp2p::Stream;
use meshnode_proto::{
    cbor,
    sync::{MAX_MESSAGE_BYTES, Message, Replica, Session, SyncError},
};
use meshnode_store::Store;
use tokio::sync::mpsc;

use super::{frames, pool::Pool};
use crate::{Error, Result, seed::ZSTD_LEVEL};

/// The longest wait for one message to arrive or leave. A dead link is noticed sooner, by the
/// transport; this allows for a slow one, and for a peer whose store is busy.
const STALL: Duration = Duration::from_secs(300);

fn unpack(frame: &[u8]) -> io::Result<Message> {
    let mut bytes = Vec::new();
    zstd::Decoder::with_buffer(frame)?.take(MAX_MESSAGE_BYTES as u64).read_to_end(&mut bytes)?;
    cbor::decode_own(&bytes).map_err(io::Error::other)
}

fn handle(session: &mut Session, frame: &[u8], store: &mut Store) -> Result<()> {
    session.handle(unpack(frame)?, store).map_err(|error| match error {
        SyncError::Replica(error) => error.into(),
        other => Error::Network(other.to_string()),
    })
}

fn poll(session: &mut Session, store: &mut Store) -> Result<Option<Vec<u8>>> {
    let message = session.poll(store)?;
    Ok(message
        .map(|message| zstd::bulk::compress(&cbor::encode(&message), ZSTD_LEVEL))
        .transpose()?)
}

/// Runs `session` to its end. The peer closes its side only once all that it was sent is durable.
pub(super) async fn run(
    stream: Stream,
    mut session: Session,
    pool: Pool,
    progress: impl Fn(u64, u64),
) -> Result<Session> {
    // Reading goes on while a write waits, or two devices with much to send would block each other.
    let (mut input, mut output) = stream.split();
    let (arrive, mut arrived) = mpsc::channel(1);
    let (leave, mut leaving) = mpsc::channel::<Vec<u8>>(1);
    let read = async move {
        while let Some(frame) = frames::read(&mut input, 2 * MAX_MESSAGE_BYTES).await? {
            arrive
                .send(frame)
                .await
                .map_err(|_| io::Error::other("the other device spoke out of turn"))?;
        }
        Ok::<_, Error>(())
    };
    let write = async move {
        while let Some(frame) = leaving.recv().await {
            frames::write(&mut output, &frame).await?;
        }
        Ok::<_, Error>(output.close().await?)
    };
    let think = async move {
        let held = pool.run(|store| Ok(store.chains()?.event_count())).await?;
        let (mut may_speak, mut reported) = (true, 0);
        while !session.is_finished() {
            let frame;
            tokio::select! {
                room = leave.reserve(), if may_speak => {
                    (session, frame) = pool.run(|store| poll(&mut session, store).map(|frame| (session, frame))).await?;
                    may_speak = Option::zip(room.ok(), frame).map(|(room, frame)| room.send(frame)).is_some();
                }
                next = arrived.recv(), if !session.inbound.done || !may_speak => {
                    let frame = next.ok_or_else(|| io::Error::other("the other device hung up"))?;
                    session = pool.run(move |store| handle(&mut session, &frame, store).map(|()| session)).await?;
                    may_speak = true;
                }
                () = tokio::time::sleep(STALL) => return Err(io::Error::other("the other device stopped answering").into()),
            }
            if let Some(have) =
                session.inbound.have.as_ref().filter(|_| session.inbound.intake.added > reported)
            {
                reported = session.inbound.intake.added;
                let theirs = have.tips.iter().fold(0_u64, |sum, tip| sum.saturating_add(tip.seq));
                progress(reported, theirs.saturating_sub(held).max(reported));
            }
        }
        drop(leave);
        frames::within(STALL, async { Ok::<_, Error>(arrived.recv().await) }).await?;
        Ok(session)
    };
    tokio::try_join!(think, read, write).map(|(session, (), ())| session)
}
