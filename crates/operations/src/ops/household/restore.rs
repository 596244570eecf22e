//! Getting a household back from the recovery phrase and a backup.

use std::{fs, io, path::Path};

use meshnode_error::{Error, Result};
use meshnode_memory::{Reader, export, timestamp};
use meshnode_mesh::{Backend, Backup, Joining, Trouble, Use};
use meshnode_proto::{HouseholdId, Time, sync::Direction};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping, Stage, keep_keys,
    names::{self, Names},
};
use meshnode_store::{Ambient, Error as StoreError, Home, Phrase, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{ops::SyncBackend, registry};

/// Makes this home a new device of the phrase's household. It never replaces a live home.
pub struct Restore {
    /// A vault, a folder of seeds or vaults, or a git remote.
    pub from: String,
    /// Whether `from` is a git remote.
    pub git: bool,
    /// The recovery phrase.
    pub phrase: Phrase,
    /// This device's name, in place of the host name.
    pub device: Option<String>,
}

/// What a restore found. Anyone who can write to a backup can hold back its newest part, so the
/// owner should check this.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Restored {
    /// The household.
    pub household: HouseholdId,
    /// This device's name.
    pub device: String,
    /// The other members.
    pub members: Vec<String>,
    /// Events found.
    pub events: u64,
    /// The memories that they make.
    pub memories: u64,
    /// When the newest says that it was written.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub newest_event: Option<Time>,
    /// Files that could not be used.
    pub skipped: Vec<Trouble>,
    /// Seeds that are not whole, or that follow one that is missing.
    pub waiting: usize,
}

impl Operation for Restore {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Restored;

    fn run(self, session: &mut Checked<Self>) -> Result<Restored> {
        let (home, name) = (session.home.clone(), names::for_new_device(self.device.as_deref())?);
        if home.exists() {
            return Err(StoreError::HomeExists(home.path().to_owned()).into());
        }
        home.prepare()?;
        let _one_at_a_time = home.lock("restore")?;
        let git = self.git.then(|| Backend::git(&self.from, &home)).transpose()?;
        let backup =
            Backup::at(&git.as_ref().map_or(self.from.clone().into(), |git| git.directory(&home)))?;
        let backend = match git {
            _ if !backup.is_sync_folder() => None,
            None => Some(Backend::folder(self.from.as_ref(), &home)?),
            git => git,
        };

        // It is built apart and moved in whole, so that a failure leaves no half of a home.
        let staging = home.path().join(".restoring");
        let _ = fs::remove_dir_all(&staging);
        let ambient = session.ambient.fork();
        let mut progress = |done, total| (session.progress)(Stage::Receiving, done, total);
        let built = backup.restore(
            Home::new(&staging),
            registry(),
            ambient,
            &self.phrase,
            &name,
            &mut progress,
        );
        let moved = built.and_then(|(store, pulled)| Ok((store.move_to(home.clone())?, pulled)));
        let _ = fs::remove_dir_all(&staging);
        let (store, pulled) = moved?;
        session.use_store(store);
        Joining::pending(&home)?.map(|joining| joining.close(&home)).transpose()?;

        let restored = session.read(|view| describe(view, pulled.troubles, pulled.waiting))?;
        keep_keys(session, Some(self.phrase.recovery_key()))?;
        if let Some(backend) = backend {
            session.write(|writer| Ok(backend.add(writer, Use::Sync)?))?;
            // A backup that cannot be written to is still restored, and the next sync says why.
            session.call(SyncBackend(backend, Direction::Push))?;
        }
        Ok(restored)
    }
}

fn describe(view: &View, skipped: Vec<Trouble>, waiting: usize) -> Result<Restored> {
    let (names, mut newest_event) = (Names::of(view)?, None);
    for tip in view.chains.tips() {
        newest_event = newest_event.max(
            view.event(tip.id)?
                .map(|logged| logged.header())
                .transpose()?
                .map(|header| header.time),
        );
    }
    let mut members: Vec<_> = view
        .membership
        .members()
        .filter(|d| d.id != view.device)
        .map(|d| names.get(d.id))
        .collect();
    members.sort();
    Ok(Restored {
        household: view.membership.household(),
        device: names.get(view.device),
        members,
        events: view.event_count(),
        memories: meshnode_session::scope::count_all(view)?,
        newest_event,
        skipped,
        waiting,
    })
}

/// Gives every memory in a backup as a line of JSON. This needs no home, and so no [`Session`].
pub struct ExportBackup<'a> {
    /// A vault, or a folder of seeds or vaults.
    pub from: &'a Path,
    /// The recovery phrase.
    pub phrase: Phrase,
    /// Takes each line, without its line end.
    pub sink: &'a mut dyn FnMut(String) -> io::Result<()>,
}

impl ExportBackup<'_> {
    /// Does it, and returns the files that could not be used.
    pub fn run(self) -> Result<Vec<Trouble>> {
        let scratch = tempfile::Builder::new().prefix("meshnode-").tempdir()?;
        let home = Home::new(scratch.path());
        let (mut store, pulled) = Backup::at(self.from)?.restore(
            home,
            registry(),
            Ambient::system(),
            &self.phrase,
            "export",
            &mut |_, _| {},
        )?;
        store.read(|view| {
            let lens = meshnode_session::scope::everything(view)?;
            let reader = Reader::new(view, &lens, Time::default());
            let ties = meshnode_session::scope::ties(view)?;
            reader.each_record(|entry| {
                (self.sink)(export::line(&reader, &ties, &entry)?).map_err(Error::from)
            })?;
            Ok(pulled.troubles)
        })
    }
}
