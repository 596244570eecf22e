//! Reading the seeds that are new in a folder.

use std::{collections::BTreeMap, fs::File, path::PathBuf};

use age::pq::Identity;
use meshnode_proto::{
    DeviceId, Domain, ShortDigest, cbor,
    sync::{Inbound, Intake, Replica, SyncError},
};
use meshnode_store::{DeviceKey, Error, Home, Incident, Progress, Result, Store, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Folder, files::Stamp, name, push::WrittenSeeds};
use crate::{
    Peer,
    seed::{SeedError, SeedReader},
};

/// The most that a seed in a folder may expand to. Writers stay under half of this.
const MAX_SEED_BYTES: u64 = 64 << 20;

/// The records of the files that this device has read, by `subfolder/name`.
pub(super) type ReadRecords = BTreeMap<String, ReadRecord>;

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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Trouble {
    /// The file.
    pub file: PathBuf,
    /// What is wrong with it.
    pub problem: String,
}

/// How the reading of one seed ended.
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
    /// It could not be read to its end.
    Failed(SeedError),
}

impl Outcome {
    /// Whether the seed is not whole yet, or its events wait for earlier ones.
    fn is_waiting(&self) -> bool {
        matches!(self, Self::Early | Self::Failed(SeedError::Truncated))
    }
}

/// The local record of a seed that this device has read, or tried to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ReadRecord {
    pub stamp: Stamp,
    pub outcome: Outcome,
    /// The [`ReadContext`] that the file was read in.
    context: ShortDigest,
}

impl ReadRecord {
    /// Whether the file is whole, as far as can be told, but addressed to others.
    pub fn is_for_others(&self) -> bool {
        self.outcome == Outcome::Failed(SeedError::NotAddressed)
    }
}

/// What could make another reading of an unchanged file turn out differently.
struct ReadContext {
    digest: ShortDigest,
    wants_bodies: bool,
}

impl ReadContext {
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

    /// Whether the unchanged file that `record` describes should be read again.
    fn needs_rereading(&self, record: &ReadRecord) -> bool {
        match &record.outcome {
            // Syncthing and rsync give a mended copy the size and the time of the damaged one.
            Outcome::Early | Outcome::Failed(SeedError::Unreadable(_) | SeedError::Damaged) => true,
            Outcome::Read if !self.wants_bodies => false,
            _ => record.context != self.digest,
        }
    }
}

/// The keys with which to open seeds: the home's, newest first, and then the `recovery` key.
pub(super) fn identities(home: &Home, recovery: Option<&DeviceKey>) -> Result<Vec<Identity>> {
    Ok(home.keys()?.iter().rev().chain(recovery).map(DeviceKey::identity).collect())
}

/// Why reading one seed stopped.
enum ReadError {
    Seed(SeedError),
    Store(Error),
}

impl From<SyncError<Error>> for ReadError {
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
    /// The seeds in the folder, sorted by name.
    files: Vec<(String, Stamp)>,
    /// What came of each of those that has been read, in this pull or an earlier one.
    records: ReadRecords,
    /// The seeds that this device wrote itself.
    written: WrittenSeeds,
    intake: Intake,
    /// What each seed's writer said that it held.
    heard: Vec<(DeviceId, Peer)>,
}

impl Pull<'_> {
    /// Opens a seed, and takes in its first message, which holds its writer's certificates.
    fn read_hello(&mut self, name: &str) -> Result<(SeedReader<'static>, Inbound), ReadError> {
        let mut seed = self.folder.open(name, &self.keys).map_err(ReadError::Seed)?;
        let mut inbound = Inbound::new(seed.head.writer);
        let hello = seed.read().map_err(ReadError::Seed)?;
        inbound.handle(hello, self.store)?;
        Ok((seed, inbound))
    }

    /// Whether the store holds every event of `seed`.
    fn holds_all(&mut self, seed: &SeedReader) -> Result<bool, ReadError> {
        for &id in &seed.head.ends {
            if self.store.locate(id).map_err(ReadError::Store)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes in one seed.
    fn read(&mut self, name: &str, context: &ReadContext) -> Result<Outcome, ReadError> {
        let (mut seed, mut inbound) = self.read_hello(name)?;
        let is_outsider = !inbound.takes_events(self.store).map_err(ReadError::Store)?;
        if is_outsider && !context.wants_bodies {
            return Ok(Outcome::Outsider);
        }
        let skips_events = !context.wants_bodies && self.holds_all(&seed)?;
        let mut first_refused = None;
        while !inbound.done {
            // The writer's tips come before its events, and are read in any case.
            if skips_events && inbound.have.is_some() {
                break;
            }
            let message = seed.read().map_err(ReadError::Seed)?;
            inbound.handle(message, self.store)?;
            first_refused = first_refused.or(inbound.intake.first_refused.clone());
            self.intake += std::mem::take(&mut inbound.intake);
        }
        if is_outsider {
            return Ok(Outcome::Outsider);
        }
        let now = self.store.ambient.now();
        if let Some(have) = inbound.have {
            let head = &seed.head;
            let peer = Peer { heard: head.time.min(now), held: head.held, tips: have.tips };
            self.heard.push((head.writer, peer));
        }
        Ok(match first_refused {
            Some((id, why)) => {
                Outcome::Tainted(format!("it holds a bad event, {}: {why}", id.short()))
            }
            None if self.holds_all(&seed)? => Outcome::Read,
            None => Outcome::Early,
        })
    }

    /// Like [`Pull::read`], but a bad seed is an outcome, and only the store's failure is an error.
    fn try_read(&mut self, name: &str, context: &ReadContext) -> Result<Outcome> {
        let error = match self.read(name, context) {
            Ok(outcome) => return Ok(outcome),
            Err(ReadError::Store(error)) => return Err(error),
            Err(ReadError::Seed(error)) => error,
        };
        // These three can be mistaken for each other, and the file's name tells them apart.
        if matches!(error, SeedError::NotAddressed | SeedError::Truncated | SeedError::Damaged) {
            let household = self.store.membership()?.household();
            if let Some(diagnosis) = name::diagnose(&self.folder.path(name), household) {
                return Ok(Outcome::Failed(diagnosis));
            }
        }
        Ok(Outcome::Failed(error))
    }

    /// Takes in the certificates of every new seed. All certificates come before any event, so
    /// that a removal in one seed keeps out the removed device's events in another.
    fn read_certificates(&mut self) -> Result<()> {
        let is_new =
            |name: &String| !self.records.contains_key(name) && !self.written.contains_key(name);
        let new: Vec<_> = self.files.iter().filter(|(name, _)| is_new(name)).cloned().collect();
        for (name, _) in new {
            // A bad seed is reported when its events are read.
            if let Err(ReadError::Store(error)) = self.read_hello(&name) {
                return Err(error);
            }
        }
        Ok(())
    }

    fn is_due(&self, name: &str, context: &ReadContext) -> bool {
        match self.records.get(name) {
            Some(record) => context.needs_rereading(record),
            // This device's own seeds can still give back bodies that a void erase destroyed.
            None => context.wants_bodies || !self.written.contains_key(name),
        }
    }

    /// Reads, once each, the seeds that are new or may now turn out differently.
    fn read_due_seeds(&mut self, progress: Progress) -> Result<()> {
        let context = ReadContext::of(self.store)?;
        let due: Vec<_> =
            self.files.iter().filter(|(name, _)| self.is_due(name, &context)).cloned().collect();
        let total_bytes = due.iter().map(|(_, stamp)| stamp.size).sum();
        let mut done_bytes = 0;
        for (name, stamp) in due {
            let outcome = self.try_read(&name, &context)?;
            if Stamp::of(&self.folder.path(&name)).is_some() {
                self.records.insert(name, ReadRecord { stamp, outcome, context: context.digest });
            } else {
                // A file that its writer has just replaced is no trouble.
                self.files.retain(|(other, _)| *other != name);
            }
            done_bytes += stamp.size;
            progress(done_bytes, total_bytes);
        }
        Ok(())
    }

    /// Stores the records that differ from the `stored` ones, and what the writers said.
    fn save(&mut self, stored: &ReadRecords) -> Result<()> {
        if self.records == *stored && self.heard.is_empty() {
            return Ok(());
        }
        let space = self.folder.read_space();
        self.store.write("sync", |writer| {
            for name in stored.keys() {
                if !self.records.contains_key(name) {
                    writer.delete_local(&space, name)?;
                }
            }
            for (name, record) in &self.records {
                if stored.get(name) != Some(record) {
                    writer.put_local(&space, name, record)?;
                }
            }
            for (device, peer) in &self.heard {
                peer.record(writer, *device)?;
            }
            Ok(())
        })
    }

    /// The troubles that the `stored` records did not have. A new forgery counts as an incident.
    fn report_new_troubles(&mut self, stored: &ReadRecords) -> Result<Vec<Trouble>> {
        let mut troubles = Vec::new();
        let mut found_forgery = false;
        for (name, record) in &self.records {
            if stored.get(name).is_some_and(|old| old.outcome == record.outcome) {
                continue;
            }
            found_forgery |= record.outcome == Outcome::Failed(SeedError::Forged);
            if let Some(trouble) = self.folder.trouble(name, &record.outcome) {
                troubles.push(trouble);
            }
        }
        if found_forgery {
            self.store.tally(Incident::Forged)?;
        }
        Ok(troubles)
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

    pub(super) fn read_records(&self, view: &View) -> Result<ReadRecords> {
        Ok(view.locals(&self.read_space())?.into_iter().collect())
    }

    /// What to tell the user about the file `name`, if its `outcome` is a problem.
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
        let (stored, written) =
            store.read(|view| Ok::<_, Error>((self.read_records(view)?, self.written(view)?)))?;
        let mut files = self.list(name::SUFFIX)?;
        let former = store.read(Self::former_subfolders)?;
        files.retain(|(name, _)| !former.iter().any(|subfolder| name.starts_with(subfolder)));

        // A record is good only for as long as its file is there and unchanged.
        let mut records = stored.clone();
        records.retain(|name, record| stamp_in(&files, name) == Some(record.stamp));
        if recovery.is_some() {
            // The recovery key may open what this device's keys did not.
            records.retain(|_, record| !record.is_for_others());
        }

        let keys = identities(store.home(), recovery)?;
        let mut pull = Pull {
            folder: self,
            store,
            keys,
            files,
            records,
            written,
            intake: Intake::default(),
            heard: Vec::new(),
        };
        pull.read_certificates()?;
        // One seed may hold what another waits for, so reading goes on until it brings nothing.
        loop {
            let before = pull.intake.clone();
            pull.read_due_seeds(progress)?;
            if pull.intake.added == before.added && pull.intake.bodies == before.bodies {
                break;
            }
        }
        pull.save(&stored)?;

        let troubles = pull.report_new_troubles(&stored)?;
        let waiting = pull.records.values().filter(|record| record.outcome.is_waiting()).count();
        let admitted = self.answer_requests(pull.store)?;
        Ok(Pulled { intake: pull.intake, admitted, troubles, waiting })
    }
}

/// The stamp of the file `name` among `files`, which are sorted by name.
fn stamp_in(files: &[(String, Stamp)], name: &str) -> Option<Stamp> {
    let index = files.binary_search_by(|(other, _)| other.as_str().cmp(name)).ok()?;
    let (_, stamp) = files[index];
    Some(stamp)
}
