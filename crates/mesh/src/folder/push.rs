//! Keeping a device's own subfolder a whole, compact copy of its log.
//!
//! Each seed covers a range of the log in order of arrival. A push keeps the seeds that are
//! still valid, writes the ranges between them, and only then deletes the invalid seeds.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use meshnode_proto::{
    Cover, DeviceId, Membership, ShortDigest, SigningKey, Time,
    sync::{BATCH_BYTES, Inbound, Message, Replica},
};
use meshnode_store::{Error, Position, Progress, Result, Store, View};
use serde::{Deserialize, Serialize};

use super::{
    Folder, Trouble,
    audience::Audience,
    files::{Stamp, subfolder},
    name,
    pull::{Outcome, ReadRecords},
};
use crate::Peer;

/// A seed is closed once its events pass this size.
const SEED_BYTES: usize = 4 * BATCH_BYTES;
/// Small seeds at the end of the log are merged once there are this many.
const MERGE_AT: usize = 24;

/// The records of the seeds that this device wrote, by `subfolder/name`.
pub(super) type WrittenSeeds = BTreeMap<String, Written>;

/// What a push did.
#[derive(Debug, Default)]
pub struct Pushed {
    /// Events that this device had not put in the folder before.
    pub events: u64,
    /// Seeds written, replacements included.
    pub seeds: usize,
    /// This device's own seeds that were found damaged, and replaced.
    pub repaired: Vec<Trouble>,
}

/// The local record of a seed that this device wrote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Written {
    /// The seed holds the events that follow this position.
    after: Position,
    /// The position of its last event.
    pub last: Position,
    /// The size of its events.
    bytes: usize,
    stamp: Stamp,
    /// The store's body revision when the seed was written.
    body_revision: u64,
    /// How many certificates the seed holds.
    certificates: usize,
    /// The hash of who it is addressed to, and for a notice, of what it says.
    audience: ShortDigest,
    is_notice: bool,
}

impl Written {
    fn covers(&self, position: Position) -> bool {
        self.after < position && position <= self.last
    }

    fn is_small(&self) -> bool {
        !self.is_notice && self.bytes < SEED_BYTES / 2
    }
}

/// Whether a body of one of `seed`'s events has been erased or regained since it was written.
fn is_outdated(seed: &Written, view: &View) -> Result<bool> {
    view.bodies_changed(seed.body_revision, seed.after, seed.last)
}

/// For each other member, the position of the first event that it is not known to hold.
fn first_lacked_positions(view: &View) -> Result<Vec<Position>> {
    let mut positions = Vec::new();
    for member in view.membership.members().filter(|member| member.id != view.device) {
        let held = match Peer::of(view, member.id)? {
            Some(peer) => peer.cover(view)?,
            None => Cover::default(),
        };
        if let Some(position) = view.first_beyond(&held)? {
            positions.push(position);
        }
    }
    Ok(positions)
}

/// How many seeds at the end of `seeds`, which are in the log's order, are due to be merged.
fn count_to_merge(seeds: &[(String, Written)]) -> usize {
    let small = seeds.iter().rev().take_while(|(_, seed)| seed.is_small()).count();
    if small < MERGE_AT {
        return 0;
    }
    let mut count = 0;
    let mut merged_bytes = 0;
    for (_, seed) in seeds.iter().rev().take(small) {
        // A larger seed joins only a merge that doubles it, so an event is rewritten rarely.
        if count >= MERGE_AT / 2 && seed.bytes > merged_bytes {
            break;
        }
        count += 1;
        merged_bytes += seed.bytes;
    }
    count
}

/// One push under way.
struct Push<'a> {
    folder: &'a Folder,
    store: &'a mut Store,
    /// The membership when the push began.
    membership: &'a Membership,
    key: SigningKey,
    now: Time,
    /// The seeds that remain after the push: those that were kept, and those written so far.
    seeds: WrittenSeeds,
    pushed: Pushed,
}

impl Push<'_> {
    /// Writes seeds for those of the first `total` events that no kept seed holds.
    fn fill_gaps(&mut self, total: Position, progress: Progress) -> Result<()> {
        let kept = self.seeds.values().filter(|seed| !seed.is_notice);
        let certificates = self.membership.certificates().len();
        let has_all_certificates = kept.clone().any(|seed| seed.certificates == certificates);
        let mut kept_ranges: Vec<_> = kept.map(|seed| (seed.after, seed.last)).collect();
        kept_ranges.sort_unstable();
        // An empty range at the end of the log closes the last gap.
        kept_ranges.push((total, total));

        let mut covered = 0;
        for (gap_end, range_end) in kept_ranges {
            while covered < gap_end {
                covered = self.write_events(covered, gap_end)?;
                progress(covered, total);
            }
            // Every seed holds all certificates. With no new event, an empty seed carries them.
            if covered == total && !has_all_certificates && self.pushed.seeds == 0 {
                covered = self.write_events(covered, gap_end)?;
                progress(covered, total);
            }
            covered = covered.max(range_end);
        }
        Ok(())
    }

    /// Writes one seed for the household, and returns the position that it reaches.
    fn write_events(&mut self, after: Position, last: Position) -> Result<Position> {
        let (name, seed) = self.store.read(|view| {
            // The audience comes from the same snapshot as the events, so that no event is
            // addressed to a device whose removal came before it.
            let audience = Audience::household(&view.membership);
            self.folder.write_seed(view, &self.key, self.now, &audience, after, last)
        })?;
        let reached = seed.last;
        self.seeds.insert(name, seed);
        self.pushed.seeds += 1;
        Ok(reached)
    }

    /// Writes a seed without events for each removed device that has no current notice yet.
    fn write_notices(&mut self) -> Result<()> {
        for notice in Audience::notices(self.membership) {
            if self.seeds.values().any(|seed| seed.audience == notice.digest()) {
                continue;
            }
            let (name, seed) = self
                .store
                .read(|view| self.folder.write_seed(view, &self.key, self.now, &notice, 0, 0))?;
            self.seeds.insert(name, seed);
        }
        Ok(())
    }

    /// Records the remaining seeds in place of `old`, and then deletes the files that they replace.
    fn replace(&mut self, own: DeviceId, old: &WrittenSeeds, read: &ReadRecords) -> Result<()> {
        let own_subfolder = subfolder(own);
        // A seed that was read before this push began is now covered by it. This device has
        // such seeds after a crash, or when its home was restored from a backup.
        let mut already_read = self.folder.list_in(&own_subfolder, name::SUFFIX);
        already_read.retain(|(name, stamp)| {
            read.get(name)
                .is_some_and(|record| record.stamp == *stamp && record.outcome == Outcome::Read)
        });

        if self.seeds != *old {
            let space = self.folder.written_space();
            self.store.write("sync", |writer| {
                writer.clear_locals(&space)?;
                self.seeds.iter().try_for_each(|(name, seed)| writer.put_local(&space, name, seed))
            })?;
        }

        for name in old.keys().chain(already_read.iter().map(|(name, _)| name)) {
            // A copied home's records also name the seeds of the device that it was copied from.
            if !self.seeds.contains_key(name) && name.starts_with(&own_subfolder) {
                self.folder.delete(name)?;
            }
        }
        Ok(())
    }
}

impl Folder {
    pub(super) fn written(&self, view: &View) -> Result<WrittenSeeds> {
        Ok(view.locals(&self.written_space())?.into_iter().collect())
    }

    /// When this device last wrote a seed here, and the position that its seeds reach.
    pub(crate) fn last_push(&self, view: &View) -> Result<Option<(Time, Position)>> {
        let written = self.written(view)?;
        let time = written.values().map(|seed| seed.stamp.modified_second()).max();
        let position = written.values().map(|seed| seed.last).max();
        Ok(time.zip(position))
    }

    /// Whether one of this device's seeds here was written before an erase of some of its events.
    pub(crate) fn has_outdated_seeds(&self, view: &View) -> Result<bool> {
        for seed in self.written(view)?.values() {
            if is_outdated(seed, view)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes this device's seeds hold all that it holds, addressed to every current member.
    pub fn push(&self, store: &mut Store, progress: Progress) -> Result<Pushed> {
        let membership = store.membership()?;
        let own = store.device();
        if !membership.is_member(own) && !membership.has_retired(own) {
            return Ok(Pushed::default());
        }
        self.delete_temporaries(own);

        let mut pushed = Pushed::default();
        let (old, read) =
            store.read(|view| Ok::<_, Error>((self.written(view)?, self.read_records(view)?)))?;
        let (kept, total) = store.read(|view| {
            let kept = self.seeds_to_keep(view, &old, &mut pushed.repaired)?;
            Ok::<_, Error>((kept, view.event_count()))
        })?;
        let pushed_before = old.values().map(|seed| seed.last).max().unwrap_or(0);
        pushed.events = total - pushed_before;

        let key = store.key().signing();
        let now = store.ambient.now();
        let mut push =
            Push { folder: self, store, membership: &membership, key, now, seeds: kept, pushed };
        push.fill_gaps(total, progress)?;
        push.write_notices()?;
        push.replace(own, &old, &read)?;
        self.delete_seeds_of_removed(push.store, own, &read)?;
        Ok(push.pushed)
    }

    /// Does the work of [`Backend::mark_rotten_seeds`](crate::Backend::mark_rotten_seeds).
    pub(crate) fn mark_rotten(&self, store: &mut Store, only: Option<usize>) -> Result<usize> {
        let household = store.membership()?.household();
        let mut seeds: Vec<_> = store.read(|view| self.written(view))?.into_iter().collect();
        if let Some(index) = only.and_then(|number| number.checked_rem(seeds.len())) {
            seeds = vec![seeds.swap_remove(index)];
        }
        seeds.retain(|(name, _)| name::diagnose(&self.path(name), household).is_some());
        for (name, seed) in &mut seeds {
            // The stamp no longer matches the file, so the next push examines the file.
            seed.stamp.size = 0;
            store.write("doctor", |writer| writer.put_local(&self.written_space(), name, seed))?;
        }
        Ok(seeds.len())
    }

    /// The seeds in `old` that need no rewriting and are not due to be merged. Those that are
    /// found damaged are added to `damaged`.
    fn seeds_to_keep(
        &self,
        view: &View,
        old: &WrittenSeeds,
        damaged: &mut Vec<Trouble>,
    ) -> Result<WrittenSeeds> {
        let mut audiences: BTreeSet<_> =
            Audience::notices(&view.membership).map(|notice| notice.digest()).collect();
        audiences.insert(Audience::household(&view.membership).digest());
        let first_lacked = first_lacked_positions(view)?;
        let own_subfolder = subfolder(view.device);

        let mut kept = Vec::new();
        for (name, seed) in old.iter().filter(|(name, _)| name.starts_with(&own_subfolder)) {
            let file = self.path(name);
            let Some(stamp) = Stamp::of(&file) else { continue };
            // Bit rot leaves a file's stamp as it was, but shows as a member that gets no further.
            let blocks_a_member = first_lacked.iter().any(|&position| seed.covers(position));
            let is_suspect = stamp != seed.stamp || blocks_a_member;
            if is_suspect && let Some(problem) = name::diagnose(&file, view.membership.household())
            {
                damaged.push(Trouble { file, problem: problem.to_string() });
            } else if audiences.contains(&seed.audience) && !is_outdated(seed, view)? {
                kept.push((name.clone(), Written { stamp, ..seed.clone() }));
            }
        }
        // Notices come first, so that the list ends as the log does.
        kept.sort_by_key(|(_, seed)| (!seed.is_notice, seed.after, seed.last));
        // Seeds are merged by leaving them out, since the push then writes their range as one gap.
        kept.truncate(kept.len() - count_to_merge(&kept));
        Ok(kept.into_iter().collect())
    }

    /// Writes one seed of the events that follow `after`, up to `last` if they fit.
    fn write_seed(
        &self,
        view: &View,
        key: &SigningKey,
        time: Time,
        audience: &Audience,
        after: Position,
        last: Position,
    ) -> Result<(String, Written)> {
        let mut batches = Vec::new();
        let mut ends = BTreeMap::new();
        let mut reached = after;
        let mut bytes = 0;
        while reached < last && bytes < SEED_BYTES {
            let batch = view.events_after(reached, last, BATCH_BYTES)?;
            reached = batch.last().map_or(last, |logged| logged.position);
            bytes += batch.iter().map(|logged| logged.raw.size()).sum::<usize>();
            // An id costs a hash, so it is computed only for the last event of each branch.
            let last_of_each: BTreeMap<_, _> =
                batch.iter().map(|logged| (logged.place.branch, logged)).collect();
            for (branch, logged) in last_of_each {
                ends.insert(branch, logged.raw.id());
            }
            batches.push(Message::Events(batch.into_iter().map(|logged| logged.raw).collect()));
        }

        let seal = || {
            let ends = ends.into_values().collect();
            let mut seed = audience.start_seed(Vec::new(), view, key, time, ends)?;
            for batch in &batches {
                seed.write(batch)?;
            }
            seed.finish()
        };
        let sealed = seal().map_err(Error::at(&self.root))?;
        let household = view.membership.household();
        let stem = name::stem(after, sealed.len() as u64, blake3::hash(&sealed), household);
        let name = self.publish(view.device, &(stem + name::SUFFIX), &sealed)?;

        let gone = || Error::at(&self.root)(std::io::ErrorKind::NotFound.into());
        let seed = Written {
            after,
            last: reached,
            bytes,
            stamp: Stamp::of(&self.path(&name)).ok_or_else(gone)?,
            body_revision: view.body_revision()?,
            certificates: audience.certificates.len(),
            audience: audience.digest(),
            is_notice: audience.is_notice,
        };
        Ok((name, seed))
    }

    /// Deletes the seeds of removed devices, once nothing more would be taken from them.
    fn delete_seeds_of_removed(
        &self,
        store: &mut Store,
        own: DeviceId,
        read: &ReadRecords,
    ) -> Result<()> {
        let membership = store.membership()?;
        if !membership.is_member(own) {
            return Ok(());
        }
        for device in membership.devices() {
            if Inbound::new(device.id).takes_events(store)? {
                continue;
            }
            let directory = subfolder(device.id);
            for (name, _) in self.list_in(&directory, name::SUFFIX) {
                // A seed that was not opened may be the only copy of events that are valid.
                let was_opened = read.get(&name).is_some_and(|record| !record.is_for_others());
                if was_opened {
                    self.delete(&name)?;
                }
            }
            // This fails, as it should, while any file remains.
            let _ = fs::remove_dir(self.path(&directory));
        }
        Ok(())
    }
}
