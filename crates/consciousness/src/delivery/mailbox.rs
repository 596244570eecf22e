//! The folders that envelopes come from and go to on this device.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use meshnode_error::{Error, Result};
use meshnode_identity::{Agent, key::Keyring};
use meshnode_session::Session;
use meshnode_store::{Error as StoreError, View};

use crate::message::{
    Correspondent, Destination, Sort,
    envelope::{self, Stamp},
};

/// The folders that this device reads envelopes from, and answers into.
#[derive(Clone, PartialEq)]
pub struct Mailbox {
    /// The folder that anyone may leave an envelope in.
    pub inbox: PathBuf,
    /// Whether that is the home's own, which no other device sees.
    pub is_private: bool,
    /// The folders that are shared with contacts. Only what is named for one of `fingerprints` is read there.
    pub shared: Vec<PathBuf>,
    fingerprints: Vec<String>,
}

/// `path`, with a leading `~` replaced by the user's home folder.
fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// The folders by which contacts are reached, other than the `inbox`.
fn shared_folders(view: &View, inbox: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for Correspondent { peer, way } in Correspondent::all(view)? {
        if let Some(Destination::Folder(folder)) = way
            && peer.sort == Sort::Contact
            && folder != inbox
        {
            folders.push(folder);
        }
    }
    folders.sort();
    folders.dedup();
    Ok(folders)
}

/// The fingerprints of all keys of the household's agents, in lower case.
fn fingerprints(view: &View) -> Result<Vec<String>> {
    let mut fingerprints = Vec::new();
    for (agent, _) in Agent::all(view)? {
        let keys = Keyring::of(view, agent)?;
        fingerprints.extend(keys.0.iter().map(|held| held.key.public.fingerprint.to_lowercase()));
    }
    Ok(fingerprints)
}

impl Mailbox {
    /// Finds the folders, by the settings and the contacts as they are now.
    pub fn of(session: &mut Session) -> Result<Self> {
        let configured = session.config.inbox.as_deref().map(expand_tilde);
        let is_private = configured.is_none();
        let inbox = session.home.path().join(configured.unwrap_or("inbox".into()));
        session.read(|view| {
            let shared = shared_folders(view, &inbox)?;
            let fingerprints = if shared.is_empty() { Vec::new() } else { fingerprints(view)? };
            Ok(Self { inbox, is_private, shared, fingerprints })
        })
    }

    /// Makes the home's own inbox. Any other may be on a disk that is not mounted.
    pub fn prepare(&self) -> Result<()> {
        if self.is_private
            && let Err(why) = fs::create_dir(&self.inbox)
            && !self.inbox.is_dir()
        {
            return Err(StoreError::at(&self.inbox)(why).into());
        }
        Ok(())
    }

    /// Where answers to unsigned files go, unless their sender has a folder.
    pub fn outbox(&self) -> PathBuf {
        self.inbox.with_file_name("outbox")
    }

    /// The inbox, and then the shared folders.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        [&self.inbox].into_iter().chain(&self.shared).map(PathBuf::as_path)
    }

    /// The envelopes that are for this household, and why any folder could not be read.
    pub fn files(&self) -> (Vec<(PathBuf, Stamp)>, Vec<Error>) {
        let mut files = Vec::new();
        let mut failures = Vec::new();
        for folder in self.folders() {
            let is_ours = |name: &str| {
                folder == self.inbox
                    || self.fingerprints.iter().any(|fingerprint| name.starts_with(fingerprint))
            };
            match envelope::files_in(folder, is_ours) {
                Ok(found) => files.extend(found),
                // The private inbox is made only when it is first needed.
                Err(_) if self.is_private && folder == self.inbox && !folder.exists() => {}
                Err(why) => failures.push(StoreError::at(folder)(why).into()),
            }
        }
        (files, failures)
    }
}
