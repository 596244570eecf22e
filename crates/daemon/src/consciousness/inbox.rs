//! Watching for envelopes, and taking them in. A file is deleted only once it is in the log, and any
//! other stays where it is, since a device that shares the folder may be one that takes it.

use std::{collections::BTreeMap, fs, path::PathBuf, time::Duration};

use meshnode_consciousness::message::{
    Lane, MAX_PENDING,
    envelope::{self, Stamp},
};
use meshnode_error::Result;
use meshnode_operations::{
    Legacy,
    ops::{Incoming, Judge, Mailbox, Taken},
};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::{News, Pass};

const NAME: &str = "inbox";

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

#[derive(Default)]
pub(super) struct Inbox {
    pub has_news: bool,
    watching: Option<(Mailbox, notify::Result<RecommendedWatcher>)>,
    rescan_at: Duration,
    left: BTreeMap<PathBuf, (Stamp, Left)>,
    /// Those on which the held files were judged.
    terms: Vec<u8>,
}

fn watch(pass: &Pass, mailbox: &Mailbox) -> notify::Result<RecommendedWatcher> {
    let bell = pass.workers.bell.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if !event
            .is_ok_and(|event| matches!(event.kind, EventKind::Access(_) | EventKind::Remove(_)))
        {
            bell.ring(News::Files);
        }
    })?;
    let mut there = mailbox.folders().filter(|folder| folder.is_dir());
    there
        .try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive))
        .map(|()| watcher)
}

impl Inbox {
    /// Forgets why files were left, where that may no longer hold.
    fn reconsider(&mut self, pass: &mut Pass) -> Result<()> {
        let before = self.left.len();
        if self.left.values().any(|(_, why)| *why == Left::Held)
            && Judge::of(pass.session)?.terms() != self.terms
        {
            self.left.retain(|_, (_, why)| *why != Left::Held);
        }
        let mut lanes = BTreeMap::new();
        for (_, why) in self.left.values() {
            if let Left::Crowded(lane) = why
                && !lanes.contains_key(lane)
            {
                lanes.insert(lane.clone(), pass.session.read(|view| Ok(lane.pending(view)?))?);
            }
        }
        self.left.retain(
            |_, (_, why)| !matches!(why, Left::Crowded(lane) if lanes[lane] <= MAX_PENDING / 2),
        );
        self.has_news |= self.left.len() < before;
        Ok(())
    }

    /// Reads the `files` that are new or have changed, and gives those that may be taken in, oldest first.
    fn judge(
        &mut self,
        pass: &mut Pass,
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
        let (judge, had_held) =
            (Judge::of(pass.session)?, self.left.values().any(|(_, why)| *why == Left::Held));
        for (file, stamp) in fresh {
            // One that cannot be read is tried again at the next scan.
            match envelope::read(&file).map(|bytes| judge.hear(&bytes)) {
                // It was still being written, and its watcher will say when that is done.
                _ if envelope::stamp(&file) != Some(stamp) => {}
                Ok(Ok(arrival)) => arrivals.push((file, stamp, arrival)),
                Ok(Err(_)) => drop(self.left.insert(file, (stamp, Left::Held))),
                Err(_) => {}
            }
        }
        if !had_held && self.left.values().any(|(_, why)| *why == Left::Held) {
            self.terms = judge.terms();
        }
        arrivals.sort_by_cached_key(|(file, stamp, arrival)| {
            (arrival.envelope.made().unwrap_or(stamp.written), stamp.written, file.clone())
        });
        Ok(arrivals)
    }

    fn take(
        &mut self,
        pass: &mut Pass,
        (file, stamp, arrival): (PathBuf, Stamp, Incoming),
    ) -> Result<()> {
        let crowded = Left::Crowded(arrival.lane.clone());
        // No newer file passes those that wait.
        let is_behind = self.left.values().any(|(_, why)| *why == crowded);
        if is_behind
            || pass.session.write(|writer| arrival.take(writer, Some(stamp)))? == Taken::NotYet
        {
            self.left.insert(file, (stamp, crowded));
        } else if envelope::stamp(&file) == Some(stamp) && fs::remove_file(&file).is_err() {
            self.left.insert(file, (stamp, Left::Taken));
        }
        Ok(())
    }

    fn scan(&mut self, pass: &mut Pass, mailbox: &Mailbox) -> Result<()> {
        let (files, mut failures) = mailbox.files();
        for arrival in self.judge(pass, files)? {
            self.take(pass, arrival)?;
        }
        if let Some((_, Err(why))) = &self.watching {
            failures.push(
                Legacy::Daemon(format!("it cannot be watched, and is only rescanned: {why}"))
                    .into(),
            );
        }
        match failures.first() {
            Some(why) => pass.shared.failed(NAME, why.to_string()),
            None => pass.shared.recovered(NAME),
        }
        Ok(())
    }

    pub fn pass(&mut self, pass: &mut Pass, mailbox: &Mailbox) -> Result<()> {
        // A watcher does not survive its folder being made or mounted again.
        if pass.now >= self.rescan_at
            || self.watching.as_ref().is_none_or(|(watched, _)| watched != mailbox)
        {
            mailbox.prepare()?;
            self.watching = Some((mailbox.clone(), watch(pass, mailbox)));
            (self.has_news, self.rescan_at) = (true, pass.now + pass.session.config.rescan);
        }
        pass.wake_by(self.rescan_at);
        self.reconsider(pass)?;
        if self.has_news {
            self.scan(pass, mailbox)?;
            self.has_news = false;
        }
        Ok(())
    }
}
