//! A run's output on its way to the log and the closing event, in bounded memory.

use meshnode_proto::EntityId;
use meshnode_store::Home;

use crate::{logs, mask::Masker, run::TAIL_BYTES};

/// More is kept than an event takes, so that a credential at the cut can still be recognised.
const KEPT_BYTES: usize = 4 * TAIL_BYTES;

pub(crate) struct Output {
    home: Home,
    job: EntityId,
    masker: Masker,
    tail: Vec<u8>,
    bytes: u64,
}

impl Output {
    pub fn new(home: Home, job: EntityId, secrets: &[String]) -> Self {
        Self { home, job, masker: Masker::new(secrets), tail: Vec::new(), bytes: 0 }
    }

    /// Takes the next `bytes`. A log that cannot be written must not stop the job.
    pub fn push(&mut self, bytes: &[u8]) {
        let clean = self.masker.pass(bytes);
        let _ = logs::append(&self.home, self.job, &clean);
        self.bytes += bytes.len() as u64;
        self.tail.extend(&clean[clean.len().saturating_sub(KEPT_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
    }

    /// The end of it, and how much there was.
    pub fn finish(mut self) -> (String, u64) {
        self.push(&[]);
        if self.tail.last().is_some_and(|last| *last != b'\n') {
            let _ = logs::append(&self.home, self.job, b"\n");
        }
        (String::from_utf8_lossy(&self.tail).into_owned(), self.bytes)
    }
}
