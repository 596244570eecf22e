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

/// Decompresses and decodes one frame.
fn unpack(frame: &[u8]) -> io::Result<Message> {
    let mut bytes = Vec::new();
    zstd::Decoder::with_buffer(frame)?.take(MAX_MESSAGE_BYTES as u64).read_to_end(&mut bytes)?;
    cbor::decode_own(&bytes).map_err(io::Error::other)
}

/// Gives `session` a frame that has arrived.
fn handle(session: &mut Session, frame: &[u8], store: &mut Store) -> Result<()> {
    session.handle(unpack(frame)?, store).map_err(|error| match error {
        SyncError::Replica(error) => error.into(),
        other => Error::Network(other.to_string()),
    })
}

/// The next frame that `session` has to send, if it has one now.
fn poll(session: &mut Session, store: &mut Store) -> Result<Option<Vec<u8>>> {
    let Some(message) = session.poll(store)? else { return Ok(None) };
    let frame = zstd::bulk::compress(&cbor::encode(&message), ZSTD_LEVEL)?;
    Ok(Some(frame))
}

/// Runs `session` to its end. The peer closes its side only once all that it was sent is durable.
pub(super) async fn run(
    stream: Stream,
    session: Session,
    pool: Pool,
    progress: impl Fn(u64, u64),
) -> Result<Session> {
    // Reading goes on while a write waits, or two devices with much to send would block each other.
    let (mut input, mut output) = stream.split();
    let (incoming_sender, incoming) = mpsc::channel(1);
    let (outgoing, mut outgoing_receiver) = mpsc::channel::<Vec<u8>>(1);
    let read = async move {
        while let Some(frame) = frames::read(&mut input, 2 * MAX_MESSAGE_BYTES).await? {
            let passed = incoming_sender.send(frame).await;
            passed.map_err(|_| io::Error::other("the other device spoke out of turn"))?;
        }
        Ok::<_, Error>(())
    };
    let write = async move {
        while let Some(frame) = outgoing_receiver.recv().await {
            frames::write(&mut output, &frame).await?;
        }
        Ok::<_, Error>(output.close().await?)
    };
    let drive = drive(session, incoming, outgoing, pool, progress);
    let (session, (), ()) = tokio::try_join!(drive, read, write)?;
    Ok(session)
}

/// Feeds `session` the `incoming` frames, and queues its own as `outgoing`, until it has finished.
async fn drive(
    mut session: Session,
    mut incoming: mpsc::Receiver<Vec<u8>>,
    outgoing: mpsc::Sender<Vec<u8>>,
    pool: Pool,
    progress: impl Fn(u64, u64),
) -> Result<Session> {
    let held = pool.run(|store| Ok(store.chains()?.event_count())).await?;
    // Once the session has had nothing to send, only an incoming frame can change that.
    let mut may_send = true;
    let mut reported = 0;
    while !session.is_finished() {
        tokio::select! {
            permit = outgoing.reserve(), if may_send => {
                // The session moves to the pool's thread, and comes back with the result.
                let polling = pool.run(|store| {
                    let frame = poll(&mut session, store)?;
                    Ok((session, frame))
                });
                let (returned, frame) = polling.await?;
                session = returned;
                if let Ok(permit) = permit
                    && let Some(frame) = frame
                {
                    permit.send(frame);
                } else {
                    may_send = false;
                }
            }
            next = incoming.recv(), if !session.inbound.done || !may_send => {
                let frame = next.ok_or_else(|| io::Error::other("the other device hung up"))?;
                let handling = pool.run(move |store| {
                    handle(&mut session, &frame, store)?;
                    Ok(session)
                });
                session = handling.await?;
                may_send = true;
            }
            () = tokio::time::sleep(STALL) => {
                return Err(io::Error::other("the other device stopped answering").into());
            }
        }
        if let Some(have) = &session.inbound.have
            && session.inbound.intake.added > reported
        {
            reported = session.inbound.intake.added;
            // The total is an estimate: how many more events the peer holds than this device did.
            let theirs = have.tips.iter().fold(0_u64, |sum, tip| sum.saturating_add(tip.seq));
            progress(reported, theirs.saturating_sub(held).max(reported));
        }
    }
    // This closes our side of the stream. The round ends when the peer has closed its side too.
    drop(outgoing);
    frames::within(STALL, async { Ok::<_, Error>(incoming.recv().await) }).await?;
    Ok(session)
}
