//! Backups: pushing vaults, and merging them back.

use std::path::PathBuf;

use meshnode_error::{Error, Result};
use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Backup, Folder, Pulled, Trouble, Use, net::Transfer};
use meshnode_proto::{DeviceId, Time, sync::Replica};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping, Session, Stage, names::Names,
};
use meshnode_store::{Phrase, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Legacy, live,
    ops::{
        AddBackend, BackendKind, RemoveBackend,
        doctor::Attempts,
        syncing::sync::{let_go_of_erased, messages},
    },
};

/// The local records of the members that keep this device's vaults.
const KEEPERS: &str = "vault keepers";
/// The local records of the last vault pushed to each place.
const PUSHED: &str = "vaults pushed";

enum Place {
    Backend(Backend),
    Device(DeviceId, String),
}

#[derive(Serialize, Deserialize)]
struct Last {
    time: Time,
    revision: (u64, usize, u64),
}

impl Place {
    fn all(view: &View) -> Result<Vec<Self>> {
        let names = Names::of(view)?;
        let keepers = view.locals::<DeviceId>(KEEPERS)?.into_iter().map(|(_, device)| device);
        let keepers = keepers
            .filter(|&device| view.membership.is_member(device))
            .map(|device| Self::Device(device, names.get(device)));
        Ok(Backend::all(view, Use::Vaults)?.into_iter().map(Self::Backend).chain(keepers).collect())
    }

    fn key(&self) -> String {
        match self {
            Self::Backend(backend) => backend.to_string(),
            Self::Device(device, _) => device.to_string(),
        }
    }

    fn shown(&self) -> String {
        if let Self::Device(_, name) = self { name.clone() } else { self.key() }
    }

    /// The last vault pushed there, unless it is seen to be gone.
    fn last(&self, view: &View) -> Result<Option<Last>> {
        if let Self::Backend(backend @ Backend::Folder { path, .. }) = self
            && backend.check().is_ok()
            && Folder::new(path).vaults()?.is_empty()
        {
            return Ok(None);
        }
        Ok(view.local(PUSHED, &self.key())?)
    }

    fn push(&self, session: &mut Session) -> Result<()> {
        let (keep, last) = (
            session.config.vault_keep.get(),
            Last {
                time: session.ambient.now(),
                revision: session.read(|view| Ok(view.revision()?))?,
            },
        );
        match self {
            Self::Backend(backend) => {
                let (store, mut progress) = session.store_reporting(Stage::Sending)?;
                backend.write(store, |folder, store| {
                    let draft = folder.draft_vault(store, &mut progress)?;
                    folder.shelve(store, draft, store.key().id(), keep)
                })?;
            }
            Self::Device(device, _) => {
                let (_one_draft_at_a_time, shelf) =
                    (session.home.lock("vault")?, Folder::kept_vaults(&session.home)?);
                let draft =
                    session.store_reporting(Stage::Sending).and_then(|(store, mut progress)| {
                        Ok(shelf.draft_vault(store, &mut progress)?)
                    })?;
                live::transfer(session, *device, Transfer::Put(draft.to_path_buf()))?;
            }
        }
        session.write(|writer| Ok(writer.put_local(PUSHED, &self.key(), &last)?))
    }

    fn pull(&self, session: &mut Session, phrase: Option<&Phrase>) -> Result<Pulled> {
        let home = session.home.clone();
        match self {
            Self::Backend(backend) => {
                let (store, mut progress) = session.store_reporting(Stage::Receiving)?;
                Ok(backend.read(&home, |folder| {
                    if folder.vaults()?.is_empty() {
                        return Err(meshnode_mesh::Error::NoVault(backend.to_string()));
                    }
                    Backup::at(&backend.directory(&home))?.merge(store, phrase, &mut progress)
                })?)
            }
            Self::Device(device, _) => {
                let (_one_draft_at_a_time, own) =
                    (home.lock("vault")?, session.store()?.key().id());
                let file = Folder::kept_vaults(&home)?.temporary(own)?;
                let mut pulled = Pulled::default();
                // An older vault may still have the bodies that a void erase destroyed.
                for age in 0.. {
                    match live::transfer(session, *device, Transfer::Get(file.to_path_buf(), age)) {
                        Err(_) if age > 0 => break,
                        fetched => fetched?,
                    }
                    let (store, mut progress) = session.store_reporting(Stage::Receiving)?;
                    pulled.intake += Backup::at(&file)?.merge(store, phrase, &mut progress)?.intake;
                    if store.wanted()?.is_empty() {
                        break;
                    }
                }
                Ok(pulled)
            }
        }
    }
}

pub(crate) fn any_pushed(view: &View) -> Result<bool> {
    Place::all(view)?.iter().try_fold(false, |any, place| Ok(any || place.last(view)?.is_some()))
}

/// A place whose last vault lacks some events.
pub(crate) struct Behind {
    /// Its path, URL or name.
    pub location: String,
    /// When the first event that it lacks arrived.
    pub since: Time,
    /// How the pushes to it have gone.
    pub attempts: Attempts,
}

/// The places that lack events, going by this device's records alone.
pub(crate) fn places_behind(view: &View) -> Result<Vec<Behind>> {
    let mut behind = Vec::new();
    for place in Place::all(view)? {
        let last: Option<Last> = view.local(PUSHED, &place.key())?;
        let covered = last.map_or(0, |last| last.revision.0);
        if covered < view.event_count() {
            behind.push(Behind {
                location: place.shown(),
                since: view.event_at(covered + 1)?.received,
                attempts: Attempts::of(view, Use::Vaults, &place.key())?,
            });
        }
    }
    Ok(behind)
}

/// The sorts of place for vaults.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum VaultKind {
    /// A directory, best on another disk
    Folder,
    /// Any git remote that you can push to
    Git,
    /// Another member, whose daemon keeps them
    #[value(alias = "peer", alias = "member")]
    Device,
}

/// Adds a place for vaults.
#[derive(Debug, clap::Args)]
pub struct AddVaultBackend {
    /// The sort of place
    #[arg(ignore_case = true)]
    pub kind: VaultKind,
    /// Its path, URL or name
    #[arg(value_name = "WHERE")]
    pub location: String,
}

impl Operation for AddVaultBackend {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = String;

    fn run(self, session: &mut Checked<Self>) -> Result<String> {
        let kind = match self.kind {
            VaultKind::Folder => BackendKind::Folder,
            VaultKind::Git => BackendKind::Git,
            VaultKind::Device => {
                return session.write(|writer| {
                    let names = Names::of(writer)?;
                    let device = names.find(writer, &self.location)?;
                    if device == writer.device || !writer.membership.is_member(device) {
                        return Err(Legacy::NotAKeeper.into());
                    }
                    writer.put_local(KEEPERS, &device.to_string(), &device)?;
                    Ok(names.get(device))
                });
            }
        };
        AddBackend { kind, location: self.location }.add(session, Use::Vaults)
    }
}

/// Stops using a place for vaults. Those that are there stay.
pub struct RemoveVaultBackend(pub RemoveBackend);

impl Operation for RemoveVaultBackend {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = String;

    fn run(self, session: &mut Checked<Self>) -> Result<String> {
        let was_keeper =
            session.write(|writer| match Names::of(writer)?.find(writer, &self.0.location) {
                Ok(device) => Ok(writer.delete_local(KEEPERS, &device.to_string())?),
                Err(_) => Ok(false),
            })?;
        if was_keeper { Ok(self.0.location) } else { self.0.remove(session, Use::Vaults) }
    }
}

/// Pushes a vault to every place.
pub struct PushVault {
    /// Only where the last one is out of date, and older than the schedule allows.
    pub only_if_due: bool,
}

/// What a push of vaults did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct VaultsPushed {
    /// The places that got one.
    pub pushed: Vec<String>,
    /// What failed.
    #[serde(serialize_with = "messages")]
    #[schemars(with = "Vec<String>")]
    pub failures: Vec<Error>,
}

impl Operation for PushVault {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = VaultsPushed;

    fn run(self, session: &mut Checked<Self>) -> Result<VaultsPushed> {
        session.claim_home()?;
        let (now, every) = (session.ambient.now(), session.config.vault_every.as_millis() as u64);
        let places = session.read(|view| {
            let (all, revision, mut due) = (Place::all(view)?, view.revision()?, Vec::new());
            if all.is_empty() && !self.only_if_due {
                return Err(Legacy::NoVaultBackend.into());
            }
            for place in all {
                let is_due = place.last(view)?.is_none_or(|last| {
                    last.revision != revision && now.0.abs_diff(last.time.0) >= every
                });
                due.extend((is_due || !self.only_if_due).then_some(place));
            }
            Ok(due)
        })?;
        let mut result = VaultsPushed::default();
        for place in places {
            let pushed = place.push(session);
            Attempts::note(session, Use::Vaults, &place.key(), pushed.is_ok());
            match pushed {
                Ok(()) => result.pushed.push(place.shown()),
                Err(error) => result.failures.push(error),
            }
        }
        // The daemon calls this at every rescan, whether or not a vault is due.
        result.failures.extend(let_go_of_erased(session).err());
        Ok(result)
    }
}

/// Takes in whatever vaults hold that is missing here. Nothing is rolled back.
pub struct PullVault {
    /// A vault, or a folder of them or of seeds, in place of this device's places.
    pub from: Option<PathBuf>,
    /// Opens those that are not addressed to this device.
    pub phrase: Option<Phrase>,
}

/// What a pull of vaults did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct VaultsPulled {
    /// Events that are new here.
    pub received: u64,
    /// Contents that were missing here.
    pub regained: u64,
    /// Events not taken, since the device that wrote their vault is no longer a member.
    pub ignored: u64,
    /// Vaults that could not be used.
    pub skipped: Vec<Trouble>,
    /// Places that failed.
    #[serde(serialize_with = "messages")]
    #[schemars(with = "Vec<String>")]
    pub failures: Vec<Error>,
}

impl Operation for PullVault {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = VaultsPulled;

    fn run(self, session: &mut Checked<Self>) -> Result<VaultsPulled> {
        session.claim_home()?;
        let pulls = match self.from {
            Some(path) => {
                let (store, mut progress) = session.store_reporting(Stage::Receiving)?;
                vec![Ok(Backup::at(&path)?.merge(store, self.phrase.as_ref(), &mut progress)?)]
            }
            None => session
                .read(Place::all)?
                .iter()
                .map(|place| place.pull(session, self.phrase.as_ref()))
                .collect(),
        };
        if pulls.is_empty() {
            return Err(Legacy::NoVaultBackend.into());
        }
        let mut result = VaultsPulled::default();
        result.failures.extend(let_go_of_erased(session).err());
        for pull in pulls {
            match pull {
                Ok(Pulled { intake, troubles, .. }) => {
                    result.received += intake.added;
                    result.regained += intake.bodies;
                    result.ignored += intake.ignored;
                    result.skipped.extend(troubles);
                }
                Err(error) => result.failures.push(error),
            }
        }
        Ok(result)
    }
}

/// Describes each place for vaults.
pub struct VaultStatus;

/// One place for vaults.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VaultState {
    /// `folder`, `git` or `device`.
    pub kind: &'static str,
    /// Where it is.
    pub location: String,
    /// Why it cannot be used now.
    pub problem: Option<String>,
    /// When this device last pushed a vault there.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub last_pushed: Option<Time>,
    /// Events that have come since.
    pub events_since: u64,
    /// The vaults there, if it is a folder.
    pub files: Vec<PathBuf>,
}

impl Operation for VaultStatus {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Vec<VaultState>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<VaultState>> {
        session.read(|view| {
            let state = |place: Place| {
                let last = place.last(view)?;
                let mut state = VaultState {
                    kind: "device",
                    location: place.shown(),
                    problem: None,
                    last_pushed: last.as_ref().map(|last| last.time),
                    events_since: view
                        .event_count()
                        .saturating_sub(last.map_or(0, |last| last.revision.0)),
                    files: Vec::new(),
                };
                if let Place::Backend(backend) = &place {
                    (state.kind, state.problem) =
                        (backend.kind(), backend.check().err().map(|error| error.to_string()));
                }
                if let Place::Backend(Backend::Folder { path, .. }) = &place {
                    state.files.extend(
                        Folder::new(path).vaults().into_iter().flatten().map(|vault| vault.file),
                    );
                }
                Ok(state)
            };
            Place::all(view)?.into_iter().map(state).collect()
        })
    }
}
