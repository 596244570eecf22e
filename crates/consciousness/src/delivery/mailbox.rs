//! The folders that envelopes come from and go to on this device.

use std::path::{Path, PathBuf};

use meshnode_error::{Error, Result};
use meshnode_identity::{Agent, key::Keyring};
use meshnode_session::Session;
use meshnode_store::Error as StoreError;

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

impl Mailbox {
    /// Finds the folders, by the settings and the contacts as they are now.
    pub fn of(session: &mut Session) -> Result<Self> {
        let set = session.config.inbox.as_deref().map(|typed| {
            match typed.strip_prefix("~").ok().zip(std::env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => typed.to_owned(),
            }
        });
        let (is_private, inbox) =
            (set.is_none(), session.home.path().join(set.unwrap_or("inbox".into())));
        session.read(|view| {
            let folder = |it: Correspondent| match it.way {
                Some(Destination::Folder(folder))
                    if it.peer.sort == Sort::Contact && folder != inbox =>
                {
                    Some(folder)
                }
                _ => None,
            };
            let mut shared =
                Vec::from_iter(Correspondent::all(view)?.into_iter().filter_map(folder));
            shared.sort();
            shared.dedup();
            let mut fingerprints = Vec::new();
            for (agent, _) in Agent::all(view)?.into_iter().filter(|_| !shared.is_empty()) {
                fingerprints.extend(
                    Keyring::of(view, agent)?
                        .0
                        .iter()
                        .map(|it| it.key.public.fingerprint.to_lowercase()),
                );
            }
            Ok(Self { inbox: inbox.clone(), is_private, shared, fingerprints })
        })
    }

    /// Makes the home's own inbox. Any other may be on a disk that is not mounted.
    pub fn prepare(&self) -> Result<()> {
        match self.is_private.then(|| std::fs::create_dir(&self.inbox)) {
            Some(Err(why)) if !self.inbox.is_dir() => Err(StoreError::at(&self.inbox)(why).into()),
            _ => Ok(()),
        }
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
        let (mut files, mut failures) = (Vec::new(), Vec::new());
        for folder in self.folders() {
            let is_ours = |name: &str| {
                folder == self.inbox || self.fingerprints.iter().any(|it| name.starts_with(it))
            };
            match envelope::files_in(folder, is_ours) {
                Ok(found) => files.extend(found),
                Err(_) if self.is_private && folder == self.inbox && !folder.exists() => {}
                Err(why) => failures.push(StoreError::at(folder)(why).into()),
            }
        }
        (files, failures)
    }
}
