//! Reading the seeds that are new in a folder.

use std::{collections::BTreeMap, fs::File, path::PathBuf};

use age::pq::Identity;
use meshnode_proto::{
    DeviceId, Domain, ShortDigest, cbor,
    sync::{Inbound, Intake, Replica, SyncError},
};
use meshnode_store::{DeviceKey, Error, Home, Incident, Progress, Result, Store, View};
use serde::{Deserialize, Serialize};

use super::{Folder, files::Stamp, name};
use crate::{
    Peer,
    seed::{SeedError, SeedReader},
};

/// The most that a seed in a folder may expand to. Writers stay under half of this.
const MAX_SEED_BYTES: u64 = 64 << 20;

/// What a pull brought.
#[derive(Debug, Default)]
pub struct Pulled {
    /// The events.
    pub intake: Intake,
    /// The devices whose requests to join were granted.
    pub admitted: Vec<DeviceId>,
    /// Files that could not be used, and were not reported before.
    pub troubles: Vec<Trouble>,
    /// Seeds that are not whole yet, or whose events wait for earlier ones.
    pub waiting: usize,
}

/// A file that was skipped. It is tried again when it changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Trouble {
    /// The file.
    pub file: PathBuf,
    /// What is wrong with it.
    pub problem: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Outcome {
    /// All of its events are held.
    Read,
    /// Some of its events wait for earlier ones.
    Early,
    /// Its writer is not a member, so only its certificates were taken.
    Outsider,
    /// Its writer signed it, but it holds events that are not genuine.
    Tainted(String),
    Failed(SeedError),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Record {
    pub stamp: Stamp,
    pub outcome: Outcome,
    /// The [`Context`] that the file was read in.
    context: ShortDigest,
}

impl Record {
    /// Whether the file is whole, as far as can be told, but addressed to others.
    pub fn is_closed(&self) -> bool {
        self.outcome == Outcome::Failed(SeedError::NotAddressed)
    }
}

/// What could make another reading of an unchanged file turn out differently.
struct Context {
    digest: ShortDigest,
    wants_bodies: bool,
}

impl Context {
    fn of(store: &mut Store) -> Result<Self> {
        let wanted = store.wanted()?;
        let facts = (
            store.membership()?.certificates().len(),
            store.device(),
            &wanted,
            meshnode_proto::VERSION,
        );
        let digest = Domain::new("pull").short_hash(&[&cbor::encode(&facts)]);
        Ok(Self { digest, wants_bodies: !wanted.is_empty() })
    }

    fn calls_for(&self, record: &Record) -> bool {
        match &record.outcome {
            // Syncthing and rsync give a mended copy the size and the time of the damaged one.
            Outcome::Early | Outcome::Failed(SeedError::Unreadable(_) | SeedError::Damaged) => true,
            Outcome::Read if !self.wants_bodies => false,
            _ => record.context != self.digest,
        }
    }
}

pub(super) fn identities(home: &Home, recovery: Option<&DeviceKey>) -> Result<Vec<Identity>> {
    Ok(home.keys()?.iter().rev().chain(recovery).map(DeviceKey::identity).collect())
}

/// Why reading one seed stopped.
enum Stop {
    Seed(SeedError),
    Store(Error),
}

impl From<SyncError<Error>> for Stop {
    fn from(error: SyncError<Error>) -> Self {
        match error {
            SyncError::Replica(error) => Self::Store(error),
            SyncError::Foreign => Self::Seed(SeedError::Foreign),
            SyncError::Unexpected => Self::Seed(SeedError::Damaged),
        }
    }
}

/// One pull under way.
struct Pull<'a> {
    folder: &'a Folder,
    store: &'a mut Store,
    keys: Vec<Identity>,
    intake: Intake,
    heard: Vec<(DeviceId, Peer)>,
}

impl Pull<'_> {
    fn greet(&mut self, name: &str) -> Result<(SeedReader<'static>, Inbound), Stop> {
        let mut seed = self.folder.open(name, &self.keys).map_err(Stop::Seed)?;
        let mut inbound = Inbound::new(seed.head.writer);
        inbound.handle(seed.read().map_err(Stop::Seed)?, self.store)?;
        Ok((seed, inbound))
    }

    fn holds_all(&mut self, seed: &SeedReader) -> Result<bool, Stop> {
        for &id in &seed.head.ends {
            if self.store.locate(id).map_err(Stop::Store)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read(&mut self, name: &str, context: &Context) -> Result<Outcome, Stop> {
        let (mut seed, mut inbound) = self.greet(name)?;
        let is_outsider = !inbound.takes_events(self.store).map_err(Stop::Store)?;
        if is_outsider && !context.wants_bodies {
            return Ok(Outcome::Outsider);
        }
        let skips_events = !context.wants_bodies && self.holds_all(&seed)?;
        let mut first_refused = None;
        while !(inbound.done || skips_events && inbound.have.is_some()) {
            inbound.handle(seed.read().map_err(Stop::Seed)?, self.store)?;
            first_refused = first_refused.or(inbound.intake.first_refused.clone());
            self.intake += std::mem::take(&mut inbound.intake);
        }
        if is_outsider {
            return Ok(Outcome::Outsider);
        }
        let (head, now) = (&seed.head, self.store.ambient.now());
        let peer = inbound.have.map(|have| Peer {
            heard: head.time.min(now),
            held: head.held,
            tips: have.tips,
        });
        self.heard.extend(peer.map(|peer| (head.writer, peer)));
        Ok(match first_refused {
            Some((id, why)) => {
                Outcome::Tainted(format!("it holds a bad event, {}: {why}", id.short()))
            }
            None if self.holds_all(&seed)? => Outcome::Read,
            None => Outcome::Early,
        })
    }

    fn outcome(&mut self, name: &str, context: &Context) -> Result<Outcome> {
        match self.read(name, context) {
            Ok(outcome) => Ok(outcome),
            Err(Stop::Store(error)) => Err(error),
            Err(Stop::Seed(
                error @ (SeedError::NotAddressed | SeedError::Truncated | SeedError::Damaged),
            )) => {
                let household = self.store.membership()?.household();
                Ok(Outcome::Failed(
                    name::diagnose(&self.folder.path(name), household).unwrap_or(error),
                ))
            }
            Err(Stop::Seed(error)) => Ok(Outcome::Failed(error)),
        }
    }
}

impl Folder {
    pub(super) fn open(
        &self,
        name: &str,
        keys: &[Identity],
    ) -> Result<SeedReader<'static>, SeedError> {
        SeedReader::open(File::open(self.path(name))?, keys, MAX_SEED_BYTES)
    }

    pub(super) fn records(&self, view: &View) -> Result<BTreeMap<String, Record>> {
        Ok(view.locals(&self.read_space())?.into_iter().collect())
    }

    pub(super) fn trouble(&self, name: &str, outcome: &Outcome) -> Option<Trouble> {
        let problem = match outcome {
            // Its writer addresses its seeds anew once it hears of this device.
            Outcome::Failed(SeedError::NotAddressed) => return None,
            Outcome::Failed(error) => error.to_string(),
            Outcome::Tainted(why) => why.clone(),
            Outcome::Read | Outcome::Early | Outcome::Outsider => return None,
        };
        Some(Trouble { file: self.path(name), problem })
    }

    /// Takes in all that is new, and answers requests to join.
    pub fn pull(&self, store: &mut Store, progress: Progress) -> Result<Pulled> {
        self.pull_with(store, None, progress)
    }

    /// Like [`Folder::pull`], also opening the seeds that only the `recovery` key can.
    pub fn pull_with(
        &self,
        store: &mut Store,
        recovery: Option<&DeviceKey>,
        progress: Progress,
    ) -> Result<Pulled> {
        let (known, written) =
            store.read(|view| Ok::<_, Error>((self.records(view)?, self.written(view)?)))?;
        let mut files = self.list(name::SUFFIX)?;
        let former = store.read(Self::former_subfolders)?;
        files.retain(|(name, _)| !former.iter().any(|subfolder| name.starts_with(subfolder)));
        let mut records = known.clone();
        records.retain(|name, record| {
            files.binary_search_by(|(n, _)| n.cmp(name)).is_ok_and(|i| files[i].1 == record.stamp)
        });
        records.retain(|_, record| recovery.is_none() || !record.is_closed());
        let keys = identities(store.home(), recovery)?;
        let mut pull =
            Pull { folder: self, store, keys, intake: Intake::default(), heard: Vec::new() };

        // All certificates come before any event, so that a removal in one seed keeps out the
        // removed device's events in another.
        let is_new = |name: &String| !records.contains_key(name) && !written.contains_key(name);
        for (name, _) in files.iter().filter(|(name, _)| is_new(name)) {
            if let Err(Stop::Store(error)) = pull.greet(name) {
                return Err(error);
            }
        }
        loop {
            let (context, before) = (Context::of(pull.store)?, pull.intake.clone());
            // This device's own seeds can still give back bodies that a void erase destroyed.
            let is_due = |name: &String| match records.get(name) {
                Some(record) => context.calls_for(record),
                None => context.wants_bodies || !written.contains_key(name),
            };
            let due: Vec<_> = files.iter().filter(|(name, _)| is_due(name)).cloned().collect();
            let (mut done, total) = (0, due.iter().map(|(_, stamp)| stamp.size).sum());
            for (name, stamp) in due {
                let outcome = pull.outcome(&name, &context)?;
                // A file that its writer has just replaced is no trouble.
                if Stamp::of(&self.path(&name)).is_some() {
                    records.insert(name, Record { stamp, outcome, context: context.digest });
                } else {
                    files.retain(|(other, _)| *other != name);
                }
                done += stamp.size;
                progress(done, total);
            }
            if (pull.intake.added, pull.intake.bodies) == (before.added, before.bodies) {
                break;
            }
        }

        let Pull { intake, heard, .. } = pull;
        let changed = || records.iter().filter(|&(name, record)| known.get(name) != Some(record));
        if records != known || !heard.is_empty() {
            store.write("sync", |writer| {
                for name in known.keys().filter(|name| !records.contains_key(*name)) {
                    writer.delete_local(&self.read_space(), name)?;
                }
                changed().try_for_each(|(name, record)| {
                    writer.put_local(&self.read_space(), name, record)
                })?;
                heard.iter().try_for_each(|(device, peer)| peer.record(writer, *device))
            })?;
        }
        let unreported = changed()
            .filter(|&(name, new)| known.get(name).is_none_or(|old| old.outcome != new.outcome));
        if unreported
            .clone()
            .any(|(_, record)| record.outcome == Outcome::Failed(SeedError::Forged))
        {
            store.tally(Incident::Forged)?;
        }
        let troubles =
            unreported.filter_map(|(name, record)| self.trouble(name, &record.outcome)).collect();
        let waiting = records
            .values()
            .filter(|r| matches!(r.outcome, Outcome::Early | Outcome::Failed(SeedError::Truncated)))
            .count();
        Ok(Pulled { intake, troubles, waiting, admitted: self.answer_requests(store)? })
    }
}
