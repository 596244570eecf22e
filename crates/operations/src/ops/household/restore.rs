//! Getting a household back from the recovery phrase and a backup.

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_error::{Error, Result};
use meshnode_memory::{Reader, export, timestamp};
use meshnode_mesh::{Backend, Backup, Joining, Trouble, Use};
use meshnode_proto::{HouseholdId, Time, sync::Direction};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping, Stage, keep_keys,
    names::{self, Names},
    scope,
};
use meshnode_store::{Ambient, Error as StoreError, Home, Phrase, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{ops::syncing::SyncBackend, registry};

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
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Restored;

    fn run(self, session: &mut Checked<Self>) -> Result<Restored> {
        let home = session.home.clone();
        let name = names::for_new_device(self.device.as_deref())?;
        if home.exists() {
            return Err(StoreError::HomeExists(home.path().to_owned()).into());
        }
        home.prepare()?;
        let _one_at_a_time = home.lock("restore")?;
        let (backup, backend) = self.open_backup(&home)?;

        let ambient = session.ambient.fork();
        let mut progress = |done, total| (session.progress)(Stage::Receiving, done, total);
        let (store, pulled) = backup.restore_atomically(
            home.clone(),
            registry(),
            ambient,
            &self.phrase,
            &name,
            &mut progress,
        )?;
        session.use_store(store);
        Joining::cancel(&home)?;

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

impl Restore {
    /// The backup, and the backend to go on with if it is a place that devices sync through.
    fn open_backup(&self, home: &Home) -> Result<(Backup, Option<Backend>)> {
        let remote = if self.git { Some(Backend::git(&self.from, home)?) } else { None };
        let path = match &remote {
            Some(remote) => remote.directory(home),
            None => PathBuf::from(&self.from),
        };
        let backup = Backup::at(&path)?;
        if !backup.is_sync_folder() {
            return Ok((backup, None));
        }
        let backend = match remote {
            Some(remote) => remote,
            None => Backend::folder(&path, home)?,
        };
        Ok((backup, Some(backend)))
    }
}

fn describe(view: &View, skipped: Vec<Trouble>, waiting: usize) -> Result<Restored> {
    let names = Names::of(view)?;
    let mut newest_event = None;
    for tip in view.chains.tips() {
        if let Some(logged) = view.event(tip.id)? {
            newest_event = newest_event.max(Some(logged.header()?.time));
        }
    }
    let others = view.membership.members().filter(|member| member.id != view.device);
    let mut members: Vec<_> = others.map(|member| names.get(member.id)).collect();
    members.sort();
    Ok(Restored {
        household: view.membership.household(),
        device: names.get(view.device),
        members,
        events: view.event_count(),
        memories: scope::count_all(view)?,
        newest_event,
        skipped,
        waiting,
    })
}

/// Gives every memory in a backup as a line of JSON. This needs no home, and so no session.
pub struct ExportBackup<'a> {
    /// A vault, or a folder of seeds or vaults.
    pub from: &'a Path,
    /// The recovery phrase.
    pub phrase: Phrase,
    /// Takes each line, without its line end.
    pub sink: &'a mut dyn FnMut(String) -> io::Result<()>,
}

impl ExportBackup<'_> {
    /// Exports the memories, and returns the files that could not be used.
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
            let lens = scope::everything(view)?;
            let reader = Reader::new(view, &lens, Time::default());
            let ties = scope::ties(view)?;
            reader.each_record(|entry| {
                (self.sink)(export::line(&reader, &ties, &entry)?).map_err(Error::from)
            })?;
            Ok(pulled.troubles)
        })
    }
}
