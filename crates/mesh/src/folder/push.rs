//! Keeping a device's own subfolder a whole, compact copy of its log.
//!
//! Each seed covers a range of the log in order of arrival. A push keeps the seeds that are
//! still right, writes the ranges between them, and only then deletes the others.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use meshnode_proto::{
    DeviceId, ShortDigest, SigningKey, Time,
    sync::{BATCH_BYTES, Inbound, Message, Replica},
};
use meshnode_store::{Error, Position, Progress, Result, Store, View};
use serde::{Deserialize, Serialize};

use super::{
    Folder, Trouble,
    audience::Audience,
    files::{Stamp, subfolder},
    name,
    pull::{Outcome, Record},
};
use crate::Peer;

/// A seed is closed once its events pass this size.
const SEED_BYTES: usize = 4 * BATCH_BYTES;
/// Small seeds at the end of the log are merged once there are this many.
const MERGE_AT: usize = 24;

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

/// A seed that this device wrote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Written {
    after: Position,
    pub last: Position,
    /// The size of its events.
    bytes: usize,
    stamp: Stamp,
    body_revision: u64,
    certificates: usize,
    /// The hash of who it is addressed to, and for a notice, of what it says.
    audience: ShortDigest,
    is_notice: bool,
}

impl Folder {
    pub(super) fn written(&self, view: &View) -> Result<BTreeMap<String, Written>> {
        Ok(view.locals(&self.written_space())?.into_iter().collect())
    }

    /// When this device last wrote a seed here, and the position that its seeds reach.
    pub(crate) fn last_push(&self, view: &View) -> Result<Option<(Time, Position)>> {
        let written = self.written(view)?;
        let time = written.values().map(|seed| Time(seed.stamp.modified.0 * 1000)).max();
        Ok(time.zip(written.values().map(|seed| seed.last).max()))
    }

    /// Whether one of this device's seeds here was written before an erase of some of its events.
    pub(crate) fn has_outdated_seeds(&self, view: &View) -> Result<bool> {
        for seed in self.written(view)?.values() {
            if view.bodies_changed(seed.body_revision, seed.after, seed.last)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes this device's seeds hold all that it holds, addressed to every current member.
    pub fn push(&self, store: &mut Store, progress: Progress) -> Result<Pushed> {
        let (membership, own) = (store.membership()?, store.device());
        if !membership.is_member(own) && !membership.has_retired(own) {
            return Ok(Pushed::default());
        }
        self.sweep(own);
        let mut pushed = Pushed::default();
        let (old, read) =
            store.read(|view| Ok::<_, Error>((self.written(view)?, self.records(view)?)))?;
        let (mut kept, total) = store.read(|view| {
            Ok::<_, Error>((self.still_right(view, &old, &mut pushed)?, view.event_count()))
        })?;
        pushed.events = total - old.values().map(|seed| seed.last).max().unwrap_or(0);

        let (key, now) = (store.key().signing(), store.ambient.now());
        let mut ranges: Vec<_> =
            kept.values().filter(|s| !s.is_notice).map(|s| (s.after, s.last)).collect();
        ranges.sort_unstable();
        let told = kept
            .values()
            .any(|s| !s.is_notice && s.certificates == membership.certificates().len());
        let mut covered = 0;
        for (next, last) in ranges.into_iter().chain([(total, total)]) {
            while covered < next || covered == total && !told && pushed.seeds == 0 {
                // The audience comes from the same snapshot as the events, so that no event is
                // addressed to a device whose removal came before it.
                let (name, seed) = store.read(|view| {
                    self.write_seed(
                        view,
                        &key,
                        now,
                        &Audience::household(&view.membership),
                        covered,
                        next,
                    )
                })?;
                covered = seed.last;
                kept.insert(name, seed);
                pushed.seeds += 1;
                progress(covered, total);
            }
            covered = covered.max(last);
        }
        for notice in Audience::notices(&membership) {
            if !kept.values().any(|seed| seed.audience == notice.digest()) {
                kept.extend([store.read(|view| self.write_seed(view, &key, now, &notice, 0, 0))?]);
            }
        }

        // A seed that was read before this push began is now covered by it. This device has
        // such seeds after a crash, or when its home was restored from a backup.
        let own_files = self.list_in(&subfolder(own), name::SUFFIX);
        let was_read = |(name, stamp): &&(String, Stamp)| {
            read.get(name).is_some_and(|r| r.stamp == *stamp && r.outcome == Outcome::Read)
        };
        let replaced = old.keys().chain(own_files.iter().filter(was_read).map(|(name, _)| name));
        if kept != old {
            store.write("sync", |writer| {
                writer.clear_locals(&self.written_space())?;
                kept.iter().try_for_each(|(name, seed)| {
                    writer.put_local(&self.written_space(), name, seed)
                })
            })?;
        }
        // A copied home's records also name the seeds of the device that it was copied from.
        replaced
            .filter(|name| !kept.contains_key(*name) && name.starts_with(&subfolder(own)))
            .try_for_each(|name| self.delete(name))?;
        self.clear_out_removed(store, own, &read)?;
        Ok(pushed)
    }

    pub(crate) fn mark_rotten(&self, store: &mut Store, only: Option<usize>) -> Result<usize> {
        let household = store.membership()?.household();
        let mut seeds = Vec::from_iter(store.read(|view| self.written(view))?);
        if let Some(index) = only.and_then(|number| number.checked_rem(seeds.len())) {
            seeds = vec![seeds.swap_remove(index)];
        }
        seeds.retain(|(name, _)| name::diagnose(&self.path(name), household).is_some());
        for (name, seed) in &mut seeds {
            seed.stamp.size = 0;
            store.write("doctor", |writer| writer.put_local(&self.written_space(), name, seed))?;
        }
        Ok(seeds.len())
    }

    /// Those of `old` that need no rewriting and are not due to be merged.
    fn still_right(
        &self,
        view: &View,
        old: &BTreeMap<String, Written>,
        pushed: &mut Pushed,
    ) -> Result<BTreeMap<String, Written>> {
        let audiences =
            Audience::notices(&view.membership).chain([Audience::household(&view.membership)]);
        let audiences: BTreeSet<_> = audiences.map(|audience| audience.digest()).collect();
        let (mut kept, mut first_lacked) = (Vec::new(), Vec::new());
        for member in view.membership.members().filter(|member| member.id != view.device) {
            let held = Peer::of(view, member.id)?.map(|peer| peer.cover(view)).transpose()?;
            first_lacked.extend(view.first_beyond(&held.unwrap_or_default())?);
        }
        for (name, seed) in old.iter().filter(|(name, _)| name.starts_with(&subfolder(view.device)))
        {
            let file = self.path(name);
            let Some(stamp) = Stamp::of(&file) else { continue };
            // Rot leaves a file's stamp as it was, but shows as a member that gets no further.
            let holds_someone_up =
                first_lacked.iter().any(|&first| seed.after < first && first <= seed.last);
            if (stamp != seed.stamp || holds_someone_up)
                && let Some(problem) = name::diagnose(&file, view.membership.household())
            {
                pushed.repaired.push(Trouble { file, problem: problem.to_string() });
            } else if audiences.contains(&seed.audience)
                && !view.bodies_changed(seed.body_revision, seed.after, seed.last)?
            {
                kept.push((name.clone(), Written { stamp, ..seed.clone() }));
            }
        }
        kept.sort_by_key(|(_, seed)| (!seed.is_notice, seed.after, seed.last));
        let small =
            kept.iter().rev().take_while(|(_, s)| !s.is_notice && s.bytes < SEED_BYTES / 2).count();
        if small >= MERGE_AT {
            // A larger seed joins only a merge that doubles it, so an event is rewritten rarely.
            let mut merged = 0;
            let joins =
                kept.iter().rev().take(small).enumerate().take_while(|(index, (_, seed))| {
                    let joins = *index < MERGE_AT / 2 || seed.bytes <= merged;
                    merged += seed.bytes;
                    joins
                });
            let stay = kept.len() - joins.count();
            kept.truncate(stay);
        }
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
        let (mut batches, mut ends) = (Vec::new(), BTreeMap::new());
        let (mut reached, mut bytes) = (after, 0);
        while reached < last && bytes < SEED_BYTES {
            let batch = view.events_after(reached, last, BATCH_BYTES)?;
            reached = batch.last().map_or(last, |logged| logged.position);
            bytes += batch.iter().map(|logged| logged.raw.size()).sum::<usize>();
            let last_of_each: BTreeMap<_, _> =
                batch.iter().map(|logged| (logged.place.branch, logged)).collect();
            ends.extend(last_of_each.into_iter().map(|(branch, logged)| (branch, logged.raw.id())));
            batches.push(Message::Events(batch.into_iter().map(|logged| logged.raw).collect()));
        }
        let seal = || {
            let mut seed =
                audience.start_seed(Vec::new(), view, key, time, ends.into_values().collect())?;
            batches.iter().try_for_each(|batch| seed.write(batch))?;
            seed.finish()
        };
        let sealed = seal().map_err(Error::at(&self.root))?;
        let stem = name::stem(
            after,
            sealed.len() as u64,
            blake3::hash(&sealed),
            view.membership.household(),
        );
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

    /// Deletes the seeds of devices that are out, once nothing more would be taken from them.
    fn clear_out_removed(
        &self,
        store: &mut Store,
        own: DeviceId,
        read: &BTreeMap<String, Record>,
    ) -> Result<()> {
        let membership = store.membership()?;
        for device in membership.devices().filter(|_| membership.is_member(own)) {
            if !Inbound::new(device.id).takes_events(store)? {
                let directory = subfolder(device.id);
                // One that was not opened may be the only copy of events that stand.
                let was_opened =
                    |name: &String| read.get(name).is_some_and(|record| !record.is_closed());
                let seeds =
                    self.list_in(&directory, name::SUFFIX).into_iter().map(|(name, _)| name);
                seeds.filter(was_opened).try_for_each(|name| self.delete(&name))?;
                let _ = fs::remove_dir(self.path(&directory));
            }
        }
        Ok(())
    }
}
