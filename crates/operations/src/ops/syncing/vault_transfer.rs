//! Backups: pushing vaults, and merging them back.

use std::{path::PathBuf, time::Duration};

use meshnode_error::{Error, Result};
use meshnode_mesh::{
    Backend, Backup, Folder, Pulled, PushedVault, Trouble, Use, VaultPlace, net::Transfer,
};
use meshnode_proto::{DeviceId, Time, sync::Replica};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping, Session, Stage, names::Names,
};
use meshnode_store::{Phrase, View};
use schemars::JsonSchema;
use serde::Serialize;

use super::{SyncError, VaultError, error::messages, sync::let_go_of_erased, vaults::location_of};
use crate::{live, ops::syncing::attempts::Attempts};

/// The lock on the temporary file through which a vault goes to or from a keeper.
const TRANSFER_LOCK: &str = "vault";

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
        let now = session.ambient.now();
        let interval = session.config.vault_every;
        let (places, names) = session.read(|view| {
            let places =
                if self.only_if_due { due_places(view, now, interval)? } else { all_places(view)? };
            Ok((places, Names::of(view)?))
        })?;
        let mut result = VaultsPushed::default();
        for place in places {
            let pushed = push(session, &place);
            Attempts::note(session, Use::Vaults, &place.to_string(), pushed.is_ok());
            match pushed {
                Ok(()) => result.pushed.push(location_of(&place, &names)),
                Err(error) => result.failures.push(error),
            }
        }
        // The daemon calls this at every rescan, whether or not a vault is due.
        if let Err(error) = let_go_of_erased(session) {
            result.failures.push(error);
        }
        Ok(result)
    }
}

/// All places for vaults. Fails if there is none.
fn all_places(view: &View) -> Result<Vec<VaultPlace>> {
    let places = VaultPlace::all(view)?;
    if places.is_empty() {
        return Err(VaultError::NoPlace.into());
    }
    Ok(places)
}

/// The places that have no vault, or whose last one is out of date and `interval` old.
fn due_places(view: &View, now: Time, interval: Duration) -> Result<Vec<VaultPlace>> {
    let revision = view.revision()?;
    let mut due = Vec::new();
    for place in VaultPlace::all(view)? {
        if place.last_vault(view)?.is_none_or(|last| last.is_due(revision, now, interval)) {
            due.push(place);
        }
    }
    Ok(due)
}

fn push(session: &mut Session, place: &VaultPlace) -> Result<()> {
    let time = session.ambient.now();
    let revision = session.read(|view| Ok(view.revision()?))?;
    match place {
        VaultPlace::Backend(backend) => push_to_backend(session, backend)?,
        VaultPlace::Keeper(keeper) => push_to_keeper(session, *keeper)?,
    }
    session.write(|writer| Ok(place.record_push(writer, &PushedVault { time, revision })?))
}

fn push_to_backend(session: &mut Session, backend: &Backend) -> Result<()> {
    let vaults_kept = session.config.vault_keep.get();
    let (store, mut progress) = session.store_reporting(Stage::Sending)?;
    backend.write(store, |folder, store| {
        let draft = folder.draft_vault(store, &mut progress)?;
        folder.shelve(store, draft, store.key().id(), vaults_kept)
    })?;
    Ok(())
}

fn push_to_keeper(session: &mut Session, keeper: DeviceId) -> Result<()> {
    let _lock = session.home.lock(TRANSFER_LOCK)?;
    let folder = Folder::kept_vaults(&session.home)?;
    let draft = {
        let (store, mut progress) = session.store_reporting(Stage::Sending)?;
        folder.draft_vault(store, &mut progress)?
    };
    transfer(session, keeper, Transfer::Put(draft.to_path_buf()))
}

/// Moves a vault to or from `keeper`.
fn transfer(session: &mut Session, keeper: DeviceId, transfer: Transfer) -> Result<()> {
    let has_moved = live::transfer(session, keeper, transfer)?;
    if has_moved { Ok(()) } else { Err(SyncError::Unreachable.into()) }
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
        let phrase = self.phrase.as_ref();
        let mut pulls = Vec::new();
        if let Some(path) = &self.from {
            let (store, mut progress) = session.store_reporting(Stage::Receiving)?;
            let pulled = Backup::at(path)?.merge(store, phrase, &mut progress)?;
            pulls.push(Ok(pulled));
        } else {
            for place in session.read(all_places)? {
                pulls.push(match place {
                    VaultPlace::Backend(backend) => pull_from_backend(session, &backend, phrase),
                    VaultPlace::Keeper(keeper) => pull_from_keeper(session, keeper, phrase),
                });
            }
        }
        let mut result = VaultsPulled::default();
        if let Err(error) = let_go_of_erased(session) {
            result.failures.push(error);
        }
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

fn pull_from_backend(
    session: &mut Session,
    backend: &Backend,
    phrase: Option<&Phrase>,
) -> Result<Pulled> {
    let home = session.home.clone();
    let (store, mut progress) = session.store_reporting(Stage::Receiving)?;
    let pulled = backend.read(&home, |folder| {
        if folder.vaults()?.is_empty() {
            return Err(meshnode_mesh::Error::NoVault(backend.to_string()));
        }
        Backup::at(&backend.directory(&home))?.merge(store, phrase, &mut progress)
    })?;
    Ok(pulled)
}

/// Takes in the newest vault that `keeper` has, and older ones for as long as a body is missing.
fn pull_from_keeper(
    session: &mut Session,
    keeper: DeviceId,
    phrase: Option<&Phrase>,
) -> Result<Pulled> {
    let _lock = session.home.lock(TRANSFER_LOCK)?;
    let this_device = session.store()?.key().id();
    let file = Folder::kept_vaults(&session.home)?.temporary(this_device)?;
    let mut pulled = Pulled::default();
    // An older vault may still have the bodies that a void erase destroyed.
    for age in 0.. {
        match transfer(session, keeper, Transfer::Get(file.to_path_buf(), age)) {
            // The keeper has no vault as old as that.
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
