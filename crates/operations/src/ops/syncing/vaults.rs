//! Choosing and describing the places for vaults.

use std::path::PathBuf;

use meshnode_error::Result;
use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Folder, Use, VaultPlace};
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, names::Names};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::IntoDeserializer};

use super::{AddBackend, BackendKind, RemoveBackend, VaultError, backends::AbsoluteFolderOnly};
use crate::ops::syncing::attempts::Attempts;

/// The sorts of place for vaults.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum VaultKind {
    /// A directory, best on another disk
    Folder,
    /// Any git remote that you can push to
    Git,
    /// Another member, whose daemon keeps them
    #[value(alias = "peer", alias = "member")]
    #[serde(alias = "peer", alias = "member")]
    Device,
}

/// Adds a place for vaults.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct AddVaultBackend {
    /// The sort of place
    #[arg(ignore_case = true)]
    #[serde(deserialize_with = "kind_in_any_case")]
    pub kind: VaultKind,
    /// Its path, URL or name
    #[arg(value_name = "WHERE")]
    pub location: String,
}

/// Reads a kind. The schema does not list the aliases, so nothing else ignores their letter case.
fn kind_in_any_case<'de, D: Deserializer<'de>>(from: D) -> Result<VaultKind, D::Error> {
    let lowercase = String::deserialize(from)?.to_lowercase();
    VaultKind::deserialize(lowercase.into_deserializer())
}

impl AddVaultBackend {
    /// The same operation, for a caller whose working folder is not this process's.
    pub(super) fn refusing_relative_folder(self) -> AbsoluteFolderOnly<Self> {
        let folder = (self.kind == VaultKind::Folder).then(|| self.location.clone());
        AbsoluteFolderOnly { folder, operation: self }
    }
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
            VaultKind::Device => return session.write(|writer| add_keeper(writer, &self.location)),
        };
        AddBackend { kind, location: self.location }.add(session, Use::Vaults)
    }
}

/// Has the member with this name or id keep this device's vaults, and returns its name.
fn add_keeper(writer: &Writer, name: &str) -> Result<String> {
    let names = Names::of(writer)?;
    let device = names.find(writer, name)?;
    if device == writer.device || !writer.membership.is_member(device) {
        return Err(VaultError::NotAKeeper.into());
    }
    VaultPlace::add_keeper(writer, device)?;
    Ok(names.get(device))
}

/// Stops using a place for vaults. Those that are there stay.
pub struct RemoveVaultBackend(pub RemoveBackend);

impl Operation for RemoveVaultBackend {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = String;

    fn run(self, session: &mut Checked<Self>) -> Result<String> {
        let Self(removal) = self;
        let was_keeper = session.write(|writer| {
            let Ok(device) = Names::of(writer)?.find(writer, &removal.location) else {
                return Ok(false);
            };
            Ok(VaultPlace::remove_keeper(writer, device)?)
        })?;
        if was_keeper { Ok(removal.location) } else { removal.remove(session, Use::Vaults) }
    }
}

/// Describes each place for vaults.
pub struct VaultStatus;

/// One place for vaults.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VaultState {
    /// Its sort.
    pub kind: VaultKind,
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
            let names = Names::of(view)?;
            let places = VaultPlace::all(view)?;
            places.iter().map(|place| VaultState::of(view, place, &names)).collect()
        })
    }
}

impl VaultState {
    fn of(view: &View, place: &VaultPlace, names: &Names) -> Result<Self> {
        let last = place.last_vault(view)?;
        let kind = match place {
            VaultPlace::Backend(Backend::Folder { .. }) => VaultKind::Folder,
            VaultPlace::Backend(Backend::Git { .. }) => VaultKind::Git,
            VaultPlace::Keeper(_) => VaultKind::Device,
        };
        let problem = match place {
            VaultPlace::Backend(backend) => backend.check().err(),
            VaultPlace::Keeper(_) => None,
        };
        let vaults = match place {
            VaultPlace::Backend(Backend::Folder { path, .. }) => {
                Folder::new(path).vaults().unwrap_or_default()
            }
            _ => Vec::new(),
        };
        Ok(Self {
            kind,
            location: location_of(place, names),
            problem: problem.map(|error| error.to_string()),
            last_pushed: last.map(|last| last.time),
            events_since: view.event_count().saturating_sub(last.map_or(0, |last| last.events())),
            files: vaults.into_iter().map(|vault| vault.file).collect(),
        })
    }
}

/// What the owner calls `place`: its path, its URL or its device's name.
pub(super) fn location_of(place: &VaultPlace, names: &Names) -> String {
    match place {
        VaultPlace::Backend(backend) => backend.to_string(),
        VaultPlace::Keeper(device) => names.get(*device),
    }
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
    let names = Names::of(view)?;
    let mut behind = Vec::new();
    for place in VaultPlace::all(view)? {
        let covered = place.recorded_vault(view)?.map_or(0, |vault| vault.events());
        if covered < view.event_count() {
            behind.push(Behind {
                location: location_of(&place, &names),
                since: view.event_at(covered + 1)?.received,
                attempts: Attempts::of(view, Use::Vaults, &place.to_string())?,
            });
        }
    }
    Ok(behind)
}
