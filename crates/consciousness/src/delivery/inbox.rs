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
        let before = self.left.len();
        if self.left.values().any(|(_, why)| *why == Left::Held)
            && SenderVerifier::of(session)?.terms() != self.terms
        {
            self.left.retain(|_, (_, why)| *why != Left::Held);
        }
        let mut lanes = BTreeMap::new();
        for (_, why) in self.left.values() {
            if let Left::Crowded(lane) = why
                && !lanes.contains_key(lane)
            {
                lanes.insert(lane.clone(), session.read(|view| Ok(lane.pending(view)?))?);
            }
        }
        self.left.retain(
            |_, (_, why)| !matches!(why, Left::Crowded(lane) if lanes[lane] <= MAX_PENDING / 2),
        );
        Ok(self.left.len() < before)
    }

    /// Reads the `files` that are new or have changed, and gives those that may be taken in, oldest first.
    fn read_fresh(
        &mut self,
        session: &mut Session,
        files: Vec<(PathBuf, Stamp)>,
    ) -> Result<Vec<(PathBuf, Stamp, Incoming)>> {
        let (mut before, mut fresh, mut arrivals) =
            (std::mem::take(&mut self.left), Vec::new(), Vec::new());
        for (file, stamp) in files {
            match before.remove(&file).filter(|(old, _)| *old == stamp) {
                Some(known) => drop(self.left.insert(file, known)),
                None => fresh.push((file, stamp)),
            }
        }
        if fresh.is_empty() {
            return Ok(arrivals);
        }
        let (verifier, had_held) =
            (SenderVerifier::of(session)?, self.left.values().any(|(_, why)| *why == Left::Held));
        for (file, stamp) in fresh {
            // One that cannot be read is tried again at the next scan.
            match envelope::read(&file).map(|bytes| verifier.verify(&bytes)) {
                // It was still being written, and its watcher will say when that is done.
                _ if envelope::stamp(&file) != Some(stamp) => {}
                Ok(Ok(arrival)) => arrivals.push((file, stamp, arrival)),
                Ok(Err(_)) => drop(self.left.insert(file, (stamp, Left::Held))),
                Err(_) => {}
            }
        }
        if !had_held && self.left.values().any(|(_, why)| *why == Left::Held) {
            self.terms = verifier.terms();
        }
        arrivals.sort_by_cached_key(|(file, stamp, arrival)| {
            (arrival.envelope.made().unwrap_or(stamp.written), stamp.written, file.clone())
        });
        Ok(arrivals)
    }

    fn take(
        &mut self,
        session: &mut Session,
        (file, stamp, arrival): (PathBuf, Stamp, Incoming),
    ) -> Result<()> {
        let crowded = Left::Crowded(arrival.lane.clone());
        // No newer file passes those that wait.
        let is_behind = self.left.values().any(|(_, why)| *why == crowded);
        if is_behind || session.write(|writer| arrival.take(writer, Some(stamp)))? == Taken::NotYet
        {
            self.left.insert(file, (stamp, crowded));
        } else if envelope::stamp(&file) == Some(stamp) && fs::remove_file(&file).is_err() {
            self.left.insert(file, (stamp, Left::Taken));
        }
        Ok(())
    }
}
