//! Taking in the envelopes of a mailbox. A file is deleted only once it is in the log, and any
//! other stays where it is, since a device that shares the folder may be one that takes it.

use std::{collections::BTreeMap, fs, path::PathBuf};

use meshnode_error::Result;
use meshnode_session::Session;

use super::{Incoming, SenderVerifier, Taken};
use crate::message::{
    Lane, MAX_PENDING,
    envelope::{self, Stamp},
};

/// Why a file that has not changed is not read again.
#[derive(PartialEq)]
enum Left {
    /// It waits for the owner.
    Held,
    /// Its lane is full.
    Crowded(Lane),
    /// It is in the log, and could not be deleted.
    Taken,
}

/// A file whose sender has been checked.
struct Arrival {
    file: PathBuf,
    stamp: Stamp,
    incoming: Incoming,
}

/// The files that were left in the mailbox, and why.
#[derive(Default)]
pub struct Inbox {
    left: BTreeMap<PathBuf, (Stamp, Left)>,
    /// The terms on which the held files were judged.
    terms: Vec<u8>,
}

impl Inbox {
    /// Takes in whichever of `files` may be.
    pub fn take_all(&mut self, session: &mut Session, files: Vec<(PathBuf, Stamp)>) -> Result<()> {
        for arrival in self.read_fresh(session, files)? {
            self.take(session, arrival)?;
        }
        Ok(())
    }

    /// Forgets why files were left, where that may no longer hold. Says whether there were any such.
    pub fn reconsider(&mut self, session: &mut Session) -> Result<bool> {
        let count_before = self.left.len();
        if self.has_held_files() && SenderVerifier::of(session)?.terms() != self.terms {
            self.left.retain(|_, (_, why)| *why != Left::Held);
        }
        let mut pending = BTreeMap::new();
        for (_, why) in self.left.values() {
            if let Left::Crowded(lane) = why
                && !pending.contains_key(lane)
            {
                pending.insert(lane.clone(), session.read(|view| Ok(lane.pending(view)?))?);
            }
        }
        // Waiting until a lane is half empty spares its files being read again after every answer.
        self.left.retain(|_, (_, why)| match why {
            Left::Crowded(lane) => pending[lane] > MAX_PENDING / 2,
            Left::Held | Left::Taken => true,
        });
        Ok(self.left.len() < count_before)
    }

    fn has_held_files(&self) -> bool {
        self.left.values().any(|(_, why)| *why == Left::Held)
    }

    /// Gives those of `files` that are new or have changed, and forgets the files that are gone.
    fn sort_out_fresh(&mut self, files: Vec<(PathBuf, Stamp)>) -> Vec<(PathBuf, Stamp)> {
        let mut before = std::mem::take(&mut self.left);
        let mut fresh = Vec::new();
        for (file, stamp) in files {
            match before.remove(&file) {
                Some((old_stamp, why)) if old_stamp == stamp => {
                    self.left.insert(file, (stamp, why));
                }
                _ => fresh.push((file, stamp)),
            }
        }
        fresh
    }

    /// Reads the `files` that are new or have changed, and gives those that may be taken in, oldest first.
    fn read_fresh(
        &mut self,
        session: &mut Session,
        files: Vec<(PathBuf, Stamp)>,
    ) -> Result<Vec<Arrival>> {
        let fresh = self.sort_out_fresh(files);
        if fresh.is_empty() {
            return Ok(Vec::new());
        }
        let verifier = SenderVerifier::of(session)?;
        let had_held_files = self.has_held_files();
        let mut arrivals = Vec::new();
        for (file, stamp) in fresh {
            // One that cannot be read is tried again at the next scan.
            let Ok(bytes) = envelope::read(&file) else { continue };
            let verdict = verifier.verify(&bytes);
            // It was still being written, and its watcher will say when that is done.
            if envelope::stamp(&file) != Some(stamp) {
                continue;
            }
            if let Ok(incoming) = verdict {
                arrivals.push(Arrival { file, stamp, incoming });
            } else {
                self.left.insert(file, (stamp, Left::Held));
            }
        }
        // The terms must stay those of the file that has been held longest.
        if !had_held_files && self.has_held_files() {
            self.terms = verifier.terms();
        }
        arrivals.sort_by_cached_key(|Arrival { file, stamp, incoming }| {
            (incoming.envelope.made().unwrap_or(stamp.written), stamp.written, file.clone())
        });
        Ok(arrivals)
    }

    /// Puts an arrival in the log and deletes its file, unless its lane is full.
    fn take(&mut self, session: &mut Session, arrival: Arrival) -> Result<()> {
        let Arrival { file, stamp, incoming } = arrival;
        let crowded = Left::Crowded(incoming.lane.clone());
        // No newer file passes those that wait.
        let is_behind = self.left.values().any(|(_, why)| *why == crowded);
        let taken = if is_behind {
            Taken::NotYet
        } else {
            session.write(|writer| incoming.take(writer, Some(stamp)))?
        };
        if taken == Taken::NotYet {
            self.left.insert(file, (stamp, crowded));
            return Ok(());
        }
        let is_unchanged = envelope::stamp(&file) == Some(stamp);
        if is_unchanged && fs::remove_file(&file).is_err() {
            self.left.insert(file, (stamp, Left::Taken));
        }
        Ok(())
    }
}
