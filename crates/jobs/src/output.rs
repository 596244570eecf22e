//! A run's output on its way to the log and the closing event, in bounded memory.

use std::{
    io::{PipeReader, Read},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver},
    },
    thread,
    time::Duration,
};

use meshnode_proto::EntityId;
use meshnode_store::Home;

use crate::{logs, mask::Masker, run::TAIL_BYTES};

/// More is kept than an event takes, so that a credential at the cut can still be recognised.
const KEPT_BYTES: usize = 4 * TAIL_BYTES;
const READ_BYTES: usize = 64 << 10;
/// How long the pipe gets to close after a run. A process that left the group may keep it open.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Masks a run's output, writes it to the job's log, and keeps its end.
pub(crate) struct Output {
    home: Home,
    job: EntityId,
    masker: Masker,
    tail: Vec<u8>,
    total_bytes: u64,
}

/// What is recorded of a run's output.
#[derive(Default)]
pub(crate) struct Summary {
    /// The end of the output, with secrets masked.
    pub tail: String,
    pub total_bytes: u64,
}

impl Output {
    pub fn new(home: Home, job: EntityId, secrets: &[String]) -> Self {
        Self { home, job, masker: Masker::new(secrets), tail: Vec::new(), total_bytes: 0 }
    }

    /// Takes the next `bytes`. A log that cannot be written must not stop the job.
    fn push(&mut self, bytes: &[u8]) {
        let clean = self.masker.pass(bytes);
        let _ = logs::append(&self.home, self.job, &clean);
        self.total_bytes += bytes.len() as u64;
        self.tail.extend(&clean[clean.len().saturating_sub(KEPT_BYTES)..]);
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
    }

    fn finish(mut self) -> Summary {
        // An empty piece makes the masker release what it has held back.
        self.push(&[]);
        if self.tail.last().is_some_and(|last| *last != b'\n') {
            let _ = logs::append(&self.home, self.job, b"\n");
        }
        let tail = String::from_utf8_lossy(&self.tail).into_owned();
        Summary { tail, total_bytes: self.total_bytes }
    }
}

/// A thread that reads a pipe into an [`Output`].
pub(crate) struct Capture {
    /// Taking the output away makes the thread stop at its next read.
    output: Arc<Mutex<Option<Output>>>,
    /// Receives a message when the thread has read everything.
    drained: Receiver<()>,
}

impl Capture {
    pub fn start(mut pipe: PipeReader, output: Output) -> Self {
        let output = Arc::new(Mutex::new(Some(output)));
        let shared = output.clone();
        let (report_drained, drained) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = vec![0; READ_BYTES];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let mut output = shared.lock().unwrap_or_else(PoisonError::into_inner);
                let Some(output) = output.as_mut() else { break };
                output.push(&buffer[..length]);
            }
            let _ = report_drained.send(());
        });
        Self { output, drained }
    }

    /// Waits briefly for the rest of the output, and then stops taking any.
    pub fn finish(self) -> Summary {
        let _ = self.drained.recv_timeout(DRAIN_TIMEOUT);
        let output = self.output.lock().unwrap_or_else(PoisonError::into_inner).take();
        output.map(Output::finish).unwrap_or_default()
    }
}
