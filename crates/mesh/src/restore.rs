//! Making a new device from the recovery phrase and a backup.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use meshnode_proto::{Membership, sync::Replica};
use meshnode_store::{Ambient, Error as StoreError, Home, Phrase, Progress, Registry, Store};

use crate::{
    Error, Folder, Pulled, Result, Trouble,
    folder::{certificates_in, check_vault, merge_vault},
};

/// A vault, or a folder of seeds or vaults.
pub struct Backup(PathBuf);

impl Backup {
    /// The file or folder at `path`.
    pub fn at(path: &Path) -> Result<Self> {
        Ok(Self(path.canonicalize().map_err(StoreError::at(path))?))
    }

    /// Whether it is a folder that devices sync through.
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
        let (household, keys) = (phrase.root().household(), [phrase.recovery_key().identity()]);
        let files = if self.0.is_dir() {
            let folder = Folder::new(&self.0);
            folder
                .seeds()?
                .into_iter()
                .chain(folder.vaults()?.into_iter().map(|vault| vault.file))
                .collect()
        } else {
            check_vault(&self.0, &keys, household)?;
            vec![self.0.clone()]
        };
        // Nobody is trusted yet, so only the certificates that count are taken.
        let mut found = Membership::new(household, []);
        for file in files {
            let new =
                found.select(phrase.root().key.public(), certificates_in(&file, &keys, household));
            found = Membership::new(household, found.certificates().cloned().chain(new));
        }
        let nothing = || Error::NothingToRestore(self.0.display().to_string());
        found.charter().ok_or_else(nothing)?;
        let mut store =
            Store::found(home, registry, ambient, phrase, found.unused_name(name), |_| {
                Ok::<_, Error>(())
            })?;
        store.add_certificates(store.device(), found.certificates().cloned().collect())?;
        let pulled = self.merge(&mut store, Some(phrase), progress)?;
        match pulled.troubles.first() {
            _ if pulled.intake.added > 0 => Ok((store, pulled)),
            Some(Trouble { file, problem }) => Err(Error::NothingToRestore(format!(
                "{} ({}: {problem})",
                self.0.display(),
                file.display()
            ))),
            None => Err(nothing()),
        }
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
            return Ok(Pulled {
                intake: merge_vault(store, &self.0, recovery.as_ref(), progress)?,
                ..Pulled::default()
            });
        }
        let folder = Folder::new(&self.0);
        let mut pulled = folder.pull_with(store, recovery.as_ref(), progress)?;
        let mut by_device: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let former = store.read(Folder::former_subfolders)?;
        for vault in folder.vaults()? {
            if former.iter().any(|subfolder| vault.file.starts_with(self.0.join(subfolder))) {
                continue;
            }
            by_device.entry(vault.file.parent().map(Path::to_owned)).or_default().push(vault.file);
        }
        for vaults in by_device.into_values() {
            for file in vaults.into_iter().rev() {
                match merge_vault(store, &file, recovery.as_ref(), progress) {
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
        }
        Ok(pulled)
    }
}
