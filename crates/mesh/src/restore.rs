//! Making a new device from the recovery phrase and a backup.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use meshnode_proto::{Membership, sync::Replica};
use meshnode_store::{
    Ambient, DeviceKey, Error as StoreError, Home, Phrase, Progress, Registry, Store,
};

use crate::{
    Error, Folder, Pulled, Result, Trouble,
    folder::{certificates_in, check_vault, merge_vault},
};

/// The folder inside a home in which a restore builds its store.
const STAGING: &str = ".restoring";

/// A vault, or a folder of seeds or vaults.
pub struct Backup(PathBuf);

impl Backup {
    /// The file or folder at `path`.
    pub fn at(path: &Path) -> Result<Self> {
        Ok(Self(path.canonicalize().map_err(StoreError::at(path))?))
    }

    /// Whether the backup is a folder that devices sync through.
    pub fn is_sync_folder(&self) -> bool {
        Folder::new(&self.0).seeds().is_ok_and(|seeds| !seeds.is_empty())
    }

    /// Makes a home in the empty `home`, admitted by the root as `name`, with all that the backup
    /// holds. Whatever is not of the phrase's household is ignored.
    pub fn restore(
        &self,
        home: Home,
        registry: Arc<Registry>,
        ambient: Ambient,
        phrase: &Phrase,
        name: &str,
        progress: Progress,
    ) -> Result<(Store, Pulled)> {
        let found = self.find_membership(phrase)?;
        if found.charter().is_none() {
            return Err(Error::NothingToRestore(self.0.display().to_string()));
        }
        let name = found.unused_name(name);
        let mut store =
            Store::found(home, registry, ambient, phrase, name, |_| Ok::<_, Error>(()))?;
        store.add_certificates(store.device(), found.certificates().cloned().collect())?;
        let pulled = self.merge(&mut store, Some(phrase), progress)?;
        if pulled.intake.added > 0 {
            return Ok((store, pulled));
        }
        let place = self.0.display();
        Err(Error::NothingToRestore(match pulled.troubles.first() {
            Some(Trouble { file, problem }) => format!("{place} ({}: {problem})", file.display()),
            None => place.to_string(),
        }))
    }

    /// Like [`Backup::restore`], but a failure leaves no half of a home: the store is built apart,
    /// and moved in whole. The caller makes sure that no other restore runs on `home`.
    pub fn restore_atomically(
        &self,
        home: Home,
        registry: Arc<Registry>,
        ambient: Ambient,
        phrase: &Phrase,
        name: &str,
        progress: Progress,
    ) -> Result<(Store, Pulled)> {
        let staging = home.path().join(STAGING);
        // A restore that was killed has left its folder behind.
        let _ = fs::remove_dir_all(&staging);
        let built = self.restore(Home::new(&staging), registry, ambient, phrase, name, progress);
        let moved = built.and_then(|(store, pulled)| Ok((store.move_to(home)?, pulled)));
        let _ = fs::remove_dir_all(&staging);
        moved
    }

    /// The membership of the phrase's household, as far as the backup's certificates show it.
    fn find_membership(&self, phrase: &Phrase) -> Result<Membership> {
        let household = phrase.root().household();
        let keys = [phrase.recovery_key().identity()];
        let files = if self.0.is_dir() {
            let folder = Folder::new(&self.0);
            let mut files = folder.seeds()?;
            files.extend(folder.vaults()?.into_iter().map(|vault| vault.file));
            files
        } else {
            check_vault(&self.0, &keys, household)?;
            vec![self.0.clone()]
        };
        // Nobody is trusted yet, so only the certificates that count are taken.
        let mut found = Membership::new(household, []);
        for file in files {
            let offered = certificates_in(&file, &keys, household);
            let new = found.select(phrase.root().key.public(), offered);
            found = Membership::new(household, found.certificates().cloned().chain(new));
        }
        Ok(found)
    }

    /// Takes in what the backup holds: a vault, or a folder's seeds and each device's newest
    /// vault that is whole. `phrase` opens what is not addressed to this device.
    pub fn merge(
        &self,
        store: &mut Store,
        phrase: Option<&Phrase>,
        progress: Progress,
    ) -> Result<Pulled> {
        let recovery = phrase.map(Phrase::recovery_key);
        if !self.0.is_dir() {
            let intake = merge_vault(store, &self.0, recovery.as_ref(), progress)?;
            return Ok(Pulled { intake, ..Pulled::default() });
        }
        let folder = Folder::new(&self.0);
        let mut pulled = folder.pull_with(store, recovery.as_ref(), progress)?;

        let former = store.read(Folder::former_subfolders)?;
        let mut by_subfolder: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for vault in folder.vaults()? {
            if former.iter().any(|subfolder| vault.file.starts_with(self.0.join(subfolder))) {
                continue;
            }
            let subfolder = vault.file.parent().map(Path::to_owned);
            by_subfolder.entry(subfolder).or_default().push(vault.file);
        }
        for vaults in by_subfolder.into_values() {
            merge_newest_vault(store, &vaults, recovery.as_ref(), &mut pulled, progress)?;
        }
        Ok(pulled)
    }
}

/// Takes in the newest whole one of a device's `vaults`, which are listed oldest first, and adds
/// the result to `pulled`.
fn merge_newest_vault(
    store: &mut Store,
    vaults: &[PathBuf],
    recovery: Option<&DeviceKey>,
    pulled: &mut Pulled,
    progress: Progress,
) -> Result<()> {
    for file in vaults.iter().rev() {
        match merge_vault(store, file, recovery, progress) {
            Ok(intake) => {
                pulled.intake += intake;
                // An older vault may still have the bodies that a void erase destroyed.
                if store.wanted()?.is_empty() {
                    break;
                }
            }
            Err(Error::BadVault(file, why)) => {
                pulled.troubles.push(Trouble { file, problem: why.to_string() })
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
