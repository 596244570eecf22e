//! The household's devices: listing, renaming and removing them.

use std::{collections::BTreeSet, sync::mpsc, thread, time::Duration};

use meshnode_identity::Device;
use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Peer, Use, net::Path};
use meshnode_proto::{DeviceId, Standing, Time, sync::Direction};
use meshnode_store::{Moment, Phrase, Removing, View};
use serde::Serialize;

use super::{Sync, Synced, identity::rotate_all};
use crate::{
    Authority, Error, Node, Operation, Result, When, daemon,
    names::{self, Names},
};

/// Lists every device that the household has had, oldest first.
pub struct Devices;

/// One device.
#[derive(Debug, Serialize)]
pub struct DeviceEntry {
    /// Its name.
    pub name: String,
    /// Its key.
    pub id: DeviceId,
    /// Whether it is the one answering.
    pub this_device: bool,
    /// `member`, `removed`, or `void` if its admission does not count.
    pub standing: &'static str,
    /// Who let it in, unless that was the root.
    pub invited_by: Option<String>,
    /// When.
    #[serde(serialize_with = "timestamp::rfc3339")]
    pub admitted: Time,
    /// Whether its daemon is in touch. Only a running daemon can tell of the others.
    pub online: Option<bool>,
    /// How it is reached: `direct ADDRESS`, `relayed by NAME` or `through NAME`.
    pub path: Option<String>,
    /// The version of its daemon.
    pub version: Option<String>,
    /// How many of this device's events it is not known to have.
    pub behind: Option<u64>,
    /// When it last spoke.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    pub last_heard: Option<Time>,
}

impl Operation for Devices {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = Vec<DeviceEntry>;

    fn run(self, node: &mut Node) -> Result<Vec<DeviceEntry>> {
        let running = daemon::status(&node.home)?;
        node.read(|view| {
            let (names, mut entries) = (Names::of(view)?, Vec::new());
            for device in view.membership.devices() {
                let (this_device, is_member) =
                    (device.id == view.device, device.standing == Standing::Member);
                let peer = Peer::of(view, device.id)?.filter(|_| !this_device);
                let behind = peer
                    .as_ref()
                    .map_or(Ok((view.event_count(), 0)), |peer| peer.difference(view))?
                    .0;
                let presence =
                    running.as_ref().and_then(|running| running.network.online.get(&device.id));
                let recorded = Device::of(view, device.id)?.daemon.map(|daemon| daemon.version);
                entries.push(DeviceEntry {
                    name: names.get(device.id),
                    id: device.id,
                    this_device,
                    standing: match device.standing {
                        Standing::Member => "member",
                        Standing::Removed(_) => "removed",
                        Standing::Void => "void",
                    },
                    invited_by: device.inviter.map(|inviter| names.get(inviter)),
                    admitted: device.admitted,
                    online: if this_device {
                        Some(running.is_some())
                    } else {
                        running.as_ref().map(|_| presence.is_some())
                    },
                    path: presence.map(|(path, _)| match path {
                        Path::Direct(address) => format!("direct {address}"),
                        Path::Relayed(relay) => format!("relayed by {}", names.get(*relay)),
                        Path::Through(member) => format!("through {}", names.get(*member)),
                    }),
                    version: presence.and_then(|(_, version)| version.clone()).or(recorded),
                    behind: is_member.then_some(if this_device { 0 } else { behind }),
                    last_heard: peer.map(|peer| peer.heard),
                });
            }
            entries.sort_by_key(|entry| entry.admitted);
            Ok(entries)
        })
    }
}

/// Gives a device a new name, on every device.
#[derive(Debug, clap::Args)]
pub struct RenameDevice {
    /// Its present name, or its id
    pub name: String,
    /// Its new name
    pub new_name: String,
}

impl Operation for RenameDevice {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = DeviceId;

    fn run(self, node: &mut Node) -> Result<DeviceId> {
        let new_name = names::checked(&self.new_name)?;
        node.write(|writer| {
            let names = Names::of(writer)?;
            let device = names.find(writer, &self.name)?;
            let is_taken = |other: DeviceId| {
                other != device && names.get(other).to_lowercase() == new_name.to_lowercase()
            };
            if writer.membership.members().any(|member| is_taken(member.id)) {
                return Err(Error::NameTaken(new_name));
            }
            Device::rename(writer, device, new_name)?;
            Ok(device)
        })
    }
}

/// The longest that a removal waits for its sync, which the target itself could drag out.
const PATIENCE: Duration = Duration::from_secs(60);

/// Takes in what there is before a removal, and says whether that ended in time. It only pulls,
/// since a push would hand the device that is on its way out all that is new.
fn catch_up(node: &mut Node) -> Result<bool> {
    node.claim_home()?;
    let (mut own, (done, ended)) = (node.sibling(), mpsc::channel());
    thread::spawn(move || done.send(Sync(Direction::Pull).run(&mut own).map(drop)));
    Ok(ended.recv_timeout(PATIENCE).ok().transpose()?.is_some())
}

/// Syncs, and lists the other devices whose standing depends on the one called this.
pub struct Reach(pub String);

/// A device that joined through another, or that the other removed.
#[derive(Debug, Serialize)]
pub struct Dependant {
    /// Its key.
    pub id: DeviceId,
    /// Its name.
    pub name: String,
    /// False if it was removed.
    pub is_member: bool,
}

impl Operation for Reach {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = Vec<Dependant>;

    fn run(self, node: &mut Node) -> Result<Vec<Dependant>> {
        catch_up(node)?;
        node.read(|view| {
            let (names, membership) = (Names::of(view)?, &view.membership);
            let target = names.find(view, &self.0)?;
            let is_below = |id| {
                membership.is_member(id) && membership.line(id).any(|above| above.id == target)
            };
            let was_ousted =
                |id| membership.notice_for(id).iter().any(|removal| removal.issuer() == target);
            let others = membership
                .devices()
                .map(|device| device.id)
                .filter(|&id| id != target && id != view.device);
            let dependant =
                |id| Dependant { id, name: names.get(id), is_member: membership.is_member(id) };
            Ok(others.filter(|&id| is_below(id) || was_ousted(id)).map(dependant).collect())
        })
    }
}

/// Removes a device, and those that joined through it.
pub struct RemoveDevice {
    /// Its name or id.
    pub name: String,
    /// Devices below it that stay, or that it removed and that come back.
    pub keep: Vec<String>,
    /// Only what this device had received from it by then stands.
    pub since: Option<When>,
    /// Lends the root's authority.
    pub phrase: Option<Phrase>,
}

/// What a removal did.
#[derive(Debug, Serialize)]
pub struct Removed {
    /// The devices that are now out.
    pub removed: Vec<String>,
    /// How many events this made void.
    pub voided: u64,
    /// The agents whose keys were replaced.
    pub rotated: Vec<String>,
    /// Whether this device is newer than `since`, so that the cut trusted the target's own times.
    pub went_by_claims: bool,
    /// The sync that told the others.
    pub synced: Synced,
}

/// Whether this device has signed a removal of `target` itself, and not only of one above it.
fn has_removed(view: &View, target: DeviceId) -> bool {
    let mut own =
        view.membership.notice_for(target).into_iter().filter(|it| it.issuer() == view.device);
    own.any(|it| it.removal().is_some_and(|removal| removal.device == target))
}

impl RemoveDevice {
    fn resolve(&self, view: &View, now: Time) -> Result<(DeviceId, Removing)> {
        let (names, root) = (Names::of(view)?, self.phrase.as_ref().map(Phrase::root));
        if root.as_ref().is_some_and(|root| root.household() != view.membership.household()) {
            return Err(Error::ForeignPhrase);
        }
        let keep =
            self.keep.iter().map(|name| names.find(view, name)).collect::<Result<BTreeSet<_>>>()?;
        let since =
            self.since.as_ref().map(|when| when.moment(view, now)).transpose()?.map(|moment| {
                match moment {
                    Moment::Time(time) => time,
                    Moment::Event(logged) => logged.received,
                }
            });
        Ok((names.find(view, &self.name)?, Removing { keep, since, root }))
    }
}

impl Operation for RemoveDevice {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = Removed;

    fn run(self, node: &mut Node) -> Result<Removed> {
        let has_caught_up = catch_up(node)?;
        let now = node.ambient.now();
        let (target, how) = node.read(|view| self.resolve(view, now))?;
        if let Some(recovery) =
            self.phrase.as_ref().map(Phrase::recovery_key).filter(|_| has_caught_up)
        {
            // A device that is gone never addresses its last seeds to this one.
            let (home, backends) =
                (node.home.clone(), node.read(|view| Ok(Backend::all(view, Use::Sync)?))?);
            let store = node.store()?;
            for backend in backends {
                let _ = backend.read(&home, |folder| {
                    Ok(folder.pull_with(store, Some(&recovery), &mut |_, _| {})?)
                });
            }
        }
        let went_by_claims = node.read(|view| Ok(view.is_younger_than(how.since)?))?;
        let is_self = target == node.store()?.key().id();
        let (members, was_done) = node.read(|view| {
            let members = view.membership.members().count();
            Ok((members, !view.membership.is_member(target) && has_removed(view, target)))
        })?;
        // A repeat only tells those who have not heard.
        let is_repeat =
            was_done && how.keep.is_empty() && how.since.is_none() && how.root.is_none();
        if is_self && members == 1 && !was_done {
            return Err(Error::LastDevice);
        }
        if is_self {
            // Nobody takes a removed device's events, so they must be handed over first.
            let mut handed = Sync(Direction::Push).run(node)?;
            if handed.backends == 0 && handed.reached.is_empty() {
                return Err(handed.failures.pop().unwrap_or(Error::Unreachable));
            }
        }
        let openers = node.home.keys()?;
        let (removed, voided, rotated) = node.write(|writer| {
            if is_repeat {
                return Ok(Default::default());
            }
            let (names, void) = (Names::of(writer)?, writer.void_count());
            let removed = writer
                .remove(target, &how)?
                .into_iter()
                .rev()
                .map(|device| names.get(device))
                .collect();
            if writer.membership.members().next().is_none() {
                return Err(Error::LastDevice);
            }
            // A device that leaves would know the new keys, so those who stay make them.
            let stays = writer.membership.is_member(writer.device);
            let rotated =
                stays.then(|| rotate_all(writer, openers, self.phrase.as_ref())).transpose()?;
            Ok((removed, writer.void_count().saturating_sub(void), rotated.unwrap_or_default()))
        })?;
        let mut synced = Sync(Direction::Both).run(node)?;
        synced.failures.retain(|failure| !is_self && !matches!(failure, Error::NoBackend));
        Ok(Removed { removed, voided, rotated, went_by_claims, synced })
    }
}
