//! Cleanup erased content out of the home's git mirrors and of the vaults that it keeps.
//!
//! This device's key opens both. They keep an erased entity until the week after its erase is
//! over, since until then they can help to undo what a thief did.

use std::{collections::BTreeSet, fs, io, path::PathBuf};

use meshnode_proto::{Domain, EntityId, ShortDigest, cbor, sync::Replica};
use meshnode_store::{Error as StoreError, Store};
use serde::{Deserialize, Serialize};

use crate::{
    Backend, Error, Folder, Result, Use,
    folder::{holds_content_of, merge_vault},
    git::Mirror,
};

/// The key space of the local records that hold each place's [`Checkpoint`].
const CHECKPOINTS: &str = "erased copies";
/// The key of the kept vaults' checkpoint. A mirror's key is its backend's URL.
const KEPT_VAULTS: &str = "vaults";

/// What was noted of a place when it was last cleared.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// The hash of the entities that it was cleared of.
    erased: ShortDigest,
    /// Among vaults, the files that were found clean. Among seeds, those that were there then.
    files: BTreeSet<String>,
}

/// One pass over a home's copies.
struct Cleanup<'a> {
    store: &'a mut Store,
    erased: BTreeSet<EntityId>,
    /// The hash of `erased`.
    digest: ShortDigest,
}

/// Removes from the home's git mirrors and kept vaults the entities erased over a week ago.
pub fn drop_erased_copies(store: &mut Store) -> Result<()> {
    let erased = store.read(|view| view.erased_for_good())?;
    if erased.is_empty() {
        return Ok(());
    }
    let digest = Domain::new("erased copies").short_hash(&[&cbor::encode(&erased)]);
    let for_sync = store.read(|view| Backend::all(view, Use::Sync))?;
    let for_vaults = store.read(|view| Backend::all(view, Use::Vaults))?;
    let home = store.home().clone();
    let mut cleanup = Cleanup { store, erased, digest };
    let backends: BTreeSet<_> = for_sync.iter().chain(&for_vaults).collect();
    for backend in backends {
        let Backend::Git { url } = backend else { continue };
        let mirror = Mirror::new(url, &home);
        if !mirror.files().exists() {
            continue;
        }
        let _lock = backend.lock(&home)?;
        if for_sync.contains(backend) {
            cleanup.clear_seed_mirror(backend, &mirror)?;
        } else {
            cleanup.clear_vault_mirror(backend, &mirror)?;
        }
    }
    cleanup.clear_kept_vaults()
}

fn file_names(files: &[PathBuf]) -> BTreeSet<String> {
    let names = files.iter().filter_map(|file| file.file_name());
    names.map(|name| name.to_string_lossy().into_owned()).collect()
}

fn vaults_in(folder: &Folder) -> Result<Vec<PathBuf>> {
    Ok(folder.vaults()?.into_iter().map(|vault| vault.file).collect())
}

impl Cleanup<'_> {
    /// The files in the checkpoint of `place`, unless more has been erased for good since.
    fn checkpoint_files(&mut self, place: &str) -> Result<Option<BTreeSet<String>>> {
        let checkpoint: Option<Checkpoint> =
            self.store.read(|view| view.local(CHECKPOINTS, place))?;
        Ok(checkpoint
            .filter(|checkpoint| checkpoint.erased == self.digest)
            .map(|checkpoint| checkpoint.files))
    }

    fn save_checkpoint(&mut self, place: &str, files: BTreeSet<String>) -> Result<()> {
        let checkpoint = Checkpoint { erased: self.digest, files };
        Ok(self.store.write("erase", |writer| writer.put_local(CHECKPOINTS, place, &checkpoint))?)
    }

    /// The files among `vaults` that hold erased content. The ones in `clean` are not read again.
    fn with_erased_content(
        &self,
        vaults: &[PathBuf],
        clean: Option<&BTreeSet<String>>,
    ) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for vault in vaults {
            let name = vault.file_name().unwrap_or_default().to_string_lossy();
            let is_clean = clean.is_some_and(|clean| clean.contains(&*name));
            if !is_clean && holds_content_of(vault, self.store.home(), &self.erased)? {
                found.push(vault.clone());
            }
        }
        Ok(found)
    }

    /// Drops the mirror's history. A device that has not heard of the erase replaces its seeds
    /// later, so this is done again whenever one of the files that were there has gone.
    fn clear_seed_mirror(&mut self, backend: &Backend, mirror: &Mirror) -> Result<()> {
        let place = backend.to_string();
        let folder = Folder::new(&mirror.files());
        let present = file_names(&[folder.seeds()?, vaults_in(&folder)?].concat());
        let remaining = match self.checkpoint_files(&place)? {
            Some(earlier) if earlier.is_subset(&present) => return Ok(()),
            Some(earlier) => earlier.intersection(&present).cloned().collect(),
            None => present,
        };
        if self.store.read(|view| folder.has_outdated_seeds(view))? {
            // The remote has been out of reach, so even the newest files hold erased content.
            mirror.discard();
            return Ok(());
        }
        mirror.drop_history()?;
        self.save_checkpoint(&place, remaining)
    }

    /// The remote's old vaults are the owner's backups, and stay. So while one of them holds
    /// erased content, the mirror is deleted after each use.
    fn clear_vault_mirror(&mut self, backend: &Backend, mirror: &Mirror) -> Result<()> {
        let place = backend.to_string();
        let vaults = vaults_in(&Folder::new(&mirror.files()))?;
        let clean = self.checkpoint_files(&place)?;
        if clean == Some(file_names(&vaults)) {
            return Ok(());
        }
        if !self.with_erased_content(&vaults, clean.as_ref())?.is_empty() {
            mirror.discard();
            return Ok(());
        }
        mirror.drop_history()?;
        self.save_checkpoint(&place, file_names(&vaults))
    }

    /// Replaces the vaults that hold erased content with one of this device's own, which has all
    /// else that they had.
    fn clear_kept_vaults(&mut self) -> Result<()> {
        let home = self.store.home().clone();
        let kept = Folder::kept_vaults(&home)?;
        let vaults = vaults_in(&kept)?;
        let clean = self.checkpoint_files(KEPT_VAULTS)?;
        if vaults.is_empty() || clean == Some(file_names(&vaults)) {
            return Ok(());
        }
        let _draft_lock = home.lock("vault")?;
        let outdated = self.with_erased_content(&vaults, clean.as_ref())?;
        for vault in &outdated {
            match merge_vault(self.store, vault, None, &mut |_, _| {}) {
                // Nothing can be saved from a damaged vault, which is deleted like the others.
                Ok(_) | Err(Error::BadVault(..)) => {}
                Err(error) => return Err(error),
            }
        }
        let own = self.store.device();
        if !outdated.is_empty() && self.store.membership()?.is_member(own) {
            let draft = kept.draft_vault(self.store, &mut |_, _| {})?;
            kept.shelve(self.store, draft, own, 1)?;
        }
        for vault in &outdated {
            match fs::remove_file(vault) {
                // Shelving the new one deletes this device's earlier one.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                deleted => deleted.map_err(StoreError::at(vault))?,
            }
        }
        let remaining = file_names(&vaults).difference(&file_names(&outdated)).cloned().collect();
        self.save_checkpoint(KEPT_VAULTS, remaining)
    }
}
