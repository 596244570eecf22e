//! Vaults: seeds that hold everything, kept as backups.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use age::pq::Identity;
use meshnode_proto::{
    Certificate, DeviceId, EntityId, Header, HouseholdId, RawEvent, Time, cbor,
    sync::{BATCH_BYTES, Inbound, Intake, Message, Replica, SyncError},
};
use meshnode_store::{DeviceKey, Error as StoreError, Home, Progress, Store};
use tempfile::TempPath;

use super::{
    Folder,
    audience::Audience,
    files::{Stamp, subfolder},
    name,
    pull::identities,
};
use crate::{
    Error, Result,
    seed::{Head, SeedError, SeedReader},
};

const SUFFIX: &str = ".vault";
/// How many times its size a vault may expand to. This is far beyond what text compresses by, so
/// only a file that was built to exhaust its reader passes it.
const MAX_EXPANSION: u64 = 20_000;

/// A vault in a folder.
#[derive(Debug, Clone)]
pub struct Vault {
    /// Its path.
    pub file: PathBuf,
    /// Its size in bytes.
    pub size: u64,
    /// When it was put there.
    pub modified: Time,
}

fn open(file: &Path, keys: &[Identity]) -> Result<SeedReader<'static>, SeedError> {
    let file = File::open(file)?;
    let limit = file.metadata()?.len().saturating_mul(MAX_EXPANSION);
    SeedReader::open(file, keys, limit)
}

/// The number with which the vault `subfolder/NUMBER-...` is named.
fn number_of(name: &str) -> Option<u32> {
    name.split(['/', '-']).nth(1)?.parse().ok()
}

/// Reads a whole vault without keeping any of it, and returns its head.
pub(crate) fn check_vault(file: &Path, keys: &[Identity], household: HouseholdId) -> Result<Head> {
    let read = || {
        let mut vault = open(file, keys)?;
        if vault.head.household != household {
            return Err(SeedError::Foreign);
        }
        while vault.read()? != Message::Done {}
        Ok(vault.head)
    };
    read().map_err(|why| {
        Error::BadVault(file.to_owned(), name::diagnose(file, household).unwrap_or(why))
    })
}

/// The certificates in the seed or vault at `file`, if it opens and is of `household`.
pub(crate) fn certificates_in(
    file: &Path,
    keys: &[Identity],
    household: HouseholdId,
) -> Vec<Certificate> {
    match open(file, keys).and_then(|mut seed| seed.read()) {
        Ok(Message::Hello(hello)) if hello.household == household => hello.certificates,
        _ => Vec::new(),
    }
}

/// Whether `home`'s keys can read content of any of `entities` in the vault at `file`.
pub(crate) fn holds_content_of(
    file: &Path,
    home: &Home,
    entities: &BTreeSet<EntityId>,
) -> Result<bool> {
    let Ok(mut vault) = open(file, &identities(home, None)?) else { return Ok(false) };
    let has_content = |event: &RawEvent| {
        let header = cbor::decode_own::<Header>(&event.header);
        event.body.is_some() && header.is_ok_and(|header| entities.contains(&header.entity))
    };
    loop {
        match vault.read() {
            Ok(Message::Events(events)) if events.iter().any(has_content) => return Ok(true),
            Ok(Message::Done) | Err(_) => return Ok(false),
            Ok(_) => {}
        }
    }
}

/// Takes in whatever the vault at `file` holds that is missing here. Nothing is rolled back, and
/// nothing is taken from a vault that is not whole.
pub(crate) fn merge_vault(
    store: &mut Store,
    file: &Path,
    recovery: Option<&DeviceKey>,
    progress: Progress,
) -> Result<Intake> {
    let keys = identities(store.home(), recovery)?;
    let head = check_vault(file, &keys, store.membership()?.household())?;
    let bad = |why| Error::BadVault(file.to_owned(), why);
    let mut vault = open(file, &keys).map_err(bad)?;
    let mut inbound = Inbound::new(head.writer);
    let mut events_read = 0;
    while !inbound.done {
        let message = vault.read().map_err(bad)?;
        if let Message::Events(events) = &message {
            events_read += events.len() as u64;
        }
        inbound.handle(message, store).map_err(|error| match error {
            SyncError::Replica(error) => error.into(),
            _ => bad(SeedError::Damaged),
        })?;
        progress(events_read, head.held);
    }
    Ok(inbound.intake)
}

impl Folder {
    /// Where `home` keeps the vaults that other members send it.
    pub fn kept_vaults(home: &Home) -> Result<Self> {
        let root = home.path().join("vaults");
        fs::create_dir_all(&root).map_err(StoreError::at(&root))?;
        Ok(Self { root })
    }

    /// Every device's vaults here. Each device's are in the order in which it made them.
    pub fn vaults(&self) -> Result<Vec<Vault>> {
        let vault = |(name, stamp): (String, Stamp)| Vault {
            file: self.path(&name),
            size: stamp.size,
            modified: stamp.modified_time(),
        };
        Ok(self.list(SUFFIX)?.into_iter().map(vault).collect())
    }

    /// The seeds here, which a restore reads too.
    pub(crate) fn seeds(&self) -> Result<Vec<PathBuf>> {
        Ok(self.list(name::SUFFIX)?.into_iter().map(|(name, _)| self.path(&name)).collect())
    }

    /// Writes all that `store` holds to a temporary file in its subfolder.
    pub fn draft_vault(&self, store: &mut Store, progress: Progress) -> Result<TempPath> {
        // Reading the membership brings the store's key up to date.
        store.membership()?;
        self.delete_temporaries(store.device());
        let file = self.temporary(store.device())?;
        let key = store.key().signing();
        let now = store.ambient.now();
        let failed = |error: io::Error| StoreError::at(&self.root)(error);
        store.read(|view| {
            if !view.membership.is_member(view.device) {
                return Err(StoreError::Removed);
            }
            let ends = view.chains.tips().iter().map(|tip| tip.id).collect();
            let out = BufWriter::new(File::create(&file).map_err(failed)?);
            let mut vault = Audience::household(&view.membership)
                .start_seed(out, view, &key, now, ends)
                .map_err(failed)?;
            let total = view.event_count();
            let mut position = 0;
            while position < total {
                let batch = view.events_after(position, total, BATCH_BYTES)?;
                position = batch.last().map_or(total, |logged| logged.position);
                let events = batch.into_iter().map(|logged| logged.raw).collect();
                vault.write(&Message::Events(events)).map_err(failed)?;
                progress(position, total);
            }
            let out = vault.finish().map_err(failed)?;
            // This writes what is still buffered.
            out.into_inner().map_err(|error| failed(error.into()))?;
            Ok(())
        })?;
        Ok(file)
    }

    /// Names `file` as `device`'s newest vault once it has been read back whole, and only then
    /// deletes all but that device's newest `keep`.
    pub fn shelve(
        &self,
        store: &mut Store,
        file: TempPath,
        device: DeviceId,
        keep: usize,
    ) -> Result<PathBuf> {
        let household = store.membership()?.household();
        check_vault(&file, &identities(store.home(), None)?, household)?;
        let older = self.list_in(&subfolder(device), SUFFIX);
        // Numbered and not dated, so that a wrong clock cannot make the newest look old.
        let last_number = older.iter().filter_map(|(name, _)| number_of(name)).max();
        let number = last_number.map_or(1, |last| u64::from(last) + 1);
        let (hash, size) =
            File::open(&file).and_then(name::hash_and_size).map_err(StoreError::at(&file))?;
        let stem = name::stem(number, size, hash, household);
        let name = self.finish(file, device, &(stem + SUFFIX))?;
        // The new vault is one of the `keep`.
        for (old_name, _) in older.iter().rev().skip(keep.saturating_sub(1)) {
            self.delete(old_name)?;
        }
        Ok(self.path(&name))
    }
}
