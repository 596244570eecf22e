//! Signing and checking many events with a second core.

use std::{
    sync::mpsc,
    thread::{self, JoinHandle},
};

use meshnode_proto::{Event, EventId, Signature, SigningKey, verify_signatures};
use rand::{SeedableRng, rngs::StdRng};
use rusqlite::Connection;

use crate::{Position, Result};

/// With fewer signatures than this, a thread costs more than it saves.
pub(crate) const WORTH_A_THREAD: usize = 256;

/// The indexes of the events whose signatures are bad.
pub(crate) fn forged(events: &[Event], rng: &mut StdRng) -> Vec<usize> {
    if events.len() < 2 * WORTH_A_THREAD {
        return verify_signatures(events, rng);
    }
    let (front, back) = events.split_at(events.len() / 2);
    let mut other_rng = StdRng::from_rng(rng);
    thread::scope(|scope| {
        let other = scope.spawn(|| verify_signatures(back, &mut other_rng));
        let mut bad = verify_signatures(front, rng);
        let bad_in_back = other.join().expect("checking does not panic");
        bad.extend(bad_in_back.iter().map(|index| front.len() + index));
        bad
    })
}

/// Signs a long transaction's events while it goes on. An event's id does not depend on its
/// signature, so its row is written at once and completed before the commit.
pub(crate) struct Signer {
    chunk: Vec<(Position, EventId)>,
    chunks: mpsc::Sender<Vec<(Position, EventId)>>,
    thread: JoinHandle<Vec<(Position, Signature)>>,
}

impl Signer {
    pub fn new(key: SigningKey) -> Self {
        let (chunks, received) = mpsc::channel::<Vec<(Position, EventId)>>();
        let thread = thread::spawn(move || {
            received.iter().flatten().map(|(position, id)| (position, id.sign(&key))).collect()
        });
        Self { chunk: Vec::new(), chunks, thread }
    }

    /// Queues the event `id`, which is at `position`, to be signed.
    pub fn sign(&mut self, position: Position, id: EventId) {
        self.chunk.push((position, id));
        if self.chunk.len() == WORTH_A_THREAD {
            let _ = self.chunks.send(std::mem::take(&mut self.chunk));
        }
    }

    /// Waits for all signatures, and writes each into its row.
    pub fn finish(self, db: &Connection) -> Result<()> {
        let _ = self.chunks.send(self.chunk);
        drop(self.chunks);
        let mut update = db.prepare_cached("UPDATE events SET signature = ? WHERE n = ?")?;
        for (position, signature) in self.thread.join().expect("signing does not panic") {
            update.execute((signature.0, position))?;
        }
        Ok(())
    }
}
