//! The devices of a run, and what each kind of step does to them.

use std::{collections::BTreeSet, fs, sync::Arc};

use meshnode_mesh::Folder;
use meshnode_proto::{
    EventId, RawEvent,
    sync::{Direction, Message, Replica},
};
use meshnode_store::{Error, Registry, Removing};
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};

use super::{
    carrier,
    story::{Act, Step},
    thief::Theft,
    workload::{self, newer_registry},
};
use crate::{Device, Household, Link};

const YEAR: i64 = 365 * 24 * 60 * 60 * 1000;
/// Only the first few devices use the folder, whose cost is quadratic in their number.
pub(super) const FOLDER_USERS: usize = 4;

/// SQLite's page limit on a disk that is full, and on one that is not.
const FULL_DISK_PAGES: i32 = 1;
const FREE_DISK_PAGES: i32 = 1 << 30;

/// One simulated machine.
pub(super) struct Host {
    pub device: Device,
    pub registry: Arc<Registry>,
    pub is_thiefs: bool,
    /// False for a copy that cannot tell that it is one, as a cloned disk cannot at first.
    pub notices_copying: bool,
    /// Which side of a partition it is on.
    side: bool,
    /// Whether its disk is full.
    is_full: bool,
    /// A copy of its home, and how long the ledger was when that was made.
    backup: Option<(Device, usize)>,
}

/// A write that was acknowledged on an honest device.
pub(super) struct Written {
    pub event: EventId,
    pub host: usize,
    /// It may have been only on a home that was then replaced by its backup.
    pub may_be_lost: bool,
    /// Its author knew that the thief was removed.
    pub is_secret: bool,
}

/// Everything in one run.
pub(super) struct World {
    pub household: Household,
    pub hosts: Vec<Host>,
    pub ledger: Vec<Written>,
    pub theft: Option<Theft>,
    /// The rules of a later version of the program.
    pub newer: Arc<Registry>,
    /// How many homes have been named.
    homes: usize,
}

impl World {
    pub fn new(seed: u64, devices: usize) -> Self {
        let mut household = Household::new(seed);
        let first = household.found("d0");
        let mut world = Self {
            household,
            hosts: Vec::new(),
            ledger: Vec::new(),
            theft: None,
            newer: newer_registry(),
            homes: 0,
        };
        world.add(first, false);
        let rng = &mut StdRng::seed_from_u64(seed);
        for count in 1..devices {
            world.invite(rng.random_range(0..count));
        }
        world
    }

    pub fn new_name(&mut self) -> String {
        self.homes += 1;
        format!("d{}", self.homes)
    }

    pub fn add(&mut self, mut device: Device, is_thiefs: bool) {
        device.folder = self.household.folder().join(self.hosts.len().to_string());
        fs::create_dir(&device.folder).unwrap();
        let registry = self.household.registry.clone();
        self.hosts.push(Host {
            device,
            registry,
            is_thiefs,
            notices_copying: !is_thiefs,
            side: false,
            is_full: false,
            backup: None,
        });
    }

    pub fn is_member(&mut self, host: usize) -> bool {
        let device = &mut self.hosts[host].device;
        device.counts_as_member(device.id())
    }

    pub fn invite(&mut self, inviter: usize) {
        if self.is_member(inviter) && !self.hosts[inviter].is_full {
            let name = self.new_name();
            let device = self.household.admit(&mut self.hosts[inviter].device, &name);
            self.add(device, self.hosts[inviter].is_thiefs);
        }
    }

    pub fn set_full(&mut self, host: usize, is_full: bool) {
        self.hosts[host].is_full = is_full;
        let pages = if is_full { FULL_DISK_PAGES } else { FREE_DISK_PAGES };
        self.hosts[host]
            .device
            .read(|view| Ok(view.projections()?.pragma_update(None, "max_page_count", pages)?));
    }

    /// Starts a new process on the host's home.
    pub fn restart(&mut self, host: usize, registry: Arc<Registry>) {
        let Host { device, registry: known, is_full, .. } = &mut self.hosts[host];
        device.restart(registry.clone());
        *known = registry;
        *is_full = false;
        device.root();
    }

    /// Any host, or an honest one, and a different one on its side of the partition.
    fn pick(&self, rng: &mut StdRng, honest: bool) -> (usize, usize) {
        let candidates: Vec<_> =
            (0..self.hosts.len()).filter(|&host| !honest || !self.hosts[host].is_thiefs).collect();
        let one = *candidates.choose(rng).unwrap();
        let others: Vec<_> = (0..self.hosts.len())
            .filter(|&other| other != one && self.hosts[other].side == self.hosts[one].side)
            .collect();
        (one, others.choose(rng).copied().unwrap_or(one))
    }

    /// Plays one step, and describes it with the state that it left its device in.
    pub fn play(&mut self, step: &Step) -> String {
        let rng = &mut StdRng::seed_from_u64(step.seed);
        let only_honest = !matches!(step.act, Act::Meet | Act::SyncFolder | Act::Carry);
        let (mut host, other) = self.pick(rng, only_honest);
        self.household.wait(rng.random_range(0..5000));
        let played = self.claim(host).and_then(|()| self.act(step.act, &mut host, other, rng));
        let said = match played {
            Ok(said) => said,
            Err(Error::DiskFull) if self.hosts.iter().any(|host| host.is_full) => {
                "the disk is full".to_owned()
            }
            Err(error @ (Error::Removed | Error::Remove(_) | Error::ReadOnly(..))) => {
                error.to_string()
            }
            Err(error) => panic!("{:?} failed: {error}", step.act),
        };
        let device = &mut self.hosts[host].device;
        let id = device.id();
        let events = device.read(|view| Ok(view.event_count()));
        format!(
            "{:?} on {host} ({id:?}): {said} [{events} events, root {:?}]",
            step.act,
            device.root()
        )
    }

    /// What every command does before it writes or syncs.
    pub fn claim(&mut self, host: usize) -> Result<(), Error> {
        let Host { device, notices_copying, .. } = &mut self.hosts[host];
        if *notices_copying && device.store.take_own_key()? {
            // A copy that is stolen while it still has the original's key is not protected.
            device.store.home().drop_keys_before(device.id())?;
        }
        Ok(())
    }

    /// Does `act` on `host`, and describes the result. A thief's act changes `host` to the thief.
    fn act(
        &mut self,
        act: Act,
        host: &mut usize,
        other: usize,
        rng: &mut StdRng,
    ) -> Result<String, Error> {
        let one = *host;
        match act {
            Act::Write => return self.write(one, rng),
            Act::Erase => {
                let entity = workload::some_entity(workload::some_rule(&self.newer, rng), rng);
                let event =
                    self.hosts[one].device.store.write("test", |writer| writer.erase(entity))?;
                self.acknowledge(one, vec![event]);
                return Ok(format!("{entity:?}"));
            }
            Act::Invite => self.invite(one),
            Act::Remove => return self.remove(one, other, rng),
            Act::Meet => return self.meet(one, other, rng),
            Act::SyncFolder if one < FOLDER_USERS => {
                let Device { store, folder, .. } = &mut self.hosts[one].device;
                if rng.random_ratio(4, 5) {
                    Folder::new(folder).pull(store, &mut |_, _| {})?;
                }
                Folder::new(folder).push(store, &mut |_, _| {})?;
            }
            Act::Carry if one.max(other) < FOLDER_USERS => {
                let faults = rng.random_bool(0.5).then(|| rng.random());
                self.carry(one, other, faults);
                return Ok(format!("to {other}"));
            }
            Act::SpoilFolder => {
                carrier::spoil(&self.hosts[one].device.folder, rng.random(), self.household.now())
            }
            Act::Partition => {
                let is_split = rng.random_bool(0.6);
                for host in &mut self.hosts {
                    host.side = is_split && rng.random();
                }
            }
            Act::CrashMidCommit => self.crash_mid_commit(one, rng),
            Act::FillOrFreeDisk => self.set_full(one, !self.hosts[one].is_full),
            Act::SetClock => {
                let skew = *[0, 0, 3000, -3000, 70 * YEAR, -50 * YEAR].choose(rng).unwrap();
                self.hosts[one].device.set_skew(skew);
            }
            Act::CopyHome => {
                let name = self.new_name();
                let copy = self.household.copy(&self.hosts[one].device, &name);
                self.add(copy, false);
                self.hosts.last_mut().unwrap().notices_copying = rng.random();
            }
            Act::Backup => {
                let name = self.new_name();
                let copy = self.household.copy(&self.hosts[one].device, &name);
                self.hosts[one].backup = Some((copy, self.ledger.len()));
            }
            Act::RestoreBackup => return Ok(self.restore_backup(one, rng)),
            Act::ChangeVersion => {
                let registry =
                    if rng.random_bool(0.7) { &self.newer } else { &self.household.registry };
                self.restart(one, registry.clone());
            }
            Act::Steal => return Ok(self.steal(one)),
            Act::Thieve => return self.thieve(host, rng),
            Act::RemoveThief => return self.remove_thief(one, rng.random()),
            Act::SyncFolder | Act::Carry => return Ok("it has no folder".to_owned()),
        }
        Ok("done".to_owned())
    }

    /// Fails a commit halfway, restarts the host, and checks that none of the commit is left.
    fn crash_mid_commit(&mut self, host: usize, rng: &mut StdRng) {
        let Host { device, registry, .. } = &mut self.hosts[host];
        let before = device.root();
        let registry = registry.clone();
        let crashed: Result<(), Error> = device.store.write("test", |writer| {
            workload::write(writer, &registry, 5, rng)?;
            Err(Error::DiskFull)
        });
        self.restart(host, registry);
        assert!(
            crashed.is_err() && self.hosts[host].device.root() == before,
            "half a commit was kept"
        );
    }

    /// Replaces the host's home with its backup, if it has one.
    fn restore_backup(&mut self, index: usize, rng: &mut StdRng) -> String {
        let host = &mut self.hosts[index];
        let Some((mut restored, ledger_length)) = host.backup.take() else {
            return "there is none".to_owned();
        };
        restored.folder.clone_from(&host.device.folder);
        host.device = restored;
        host.registry = self.household.registry.clone();
        host.is_full = false;
        host.notices_copying = rng.random();
        for written in &mut self.ledger[ledger_length..] {
            if written.host == index {
                written.may_be_lost = true;
            }
        }
        if let Some(theft) = &mut self.theft {
            theft.may_be_forgotten = true;
        }
        "done".to_owned()
    }

    pub fn write(&mut self, host: usize, rng: &mut StdRng) -> Result<String, Error> {
        let Host { device, registry, .. } = &mut self.hosts[host];
        let count = if rng.random_ratio(1, 150) { 1500 } else { rng.random_range(1..5) };
        let events =
            device.store.write("test", |writer| workload::write(writer, registry, count, rng))?;
        let said = format!("{} changes", events.len());
        self.acknowledge(host, events);
        Ok(said)
    }

    /// Notes that `host` has written `events`, for the checks at the end.
    pub fn acknowledge(&mut self, host: usize, events: Vec<EventId>) {
        let membership = self.hosts[host].device.store.membership().unwrap();
        let is_secret = self.theft.as_ref().is_some_and(|theft| theft.is_known_to(&membership));
        match &mut self.theft {
            Some(theft) if self.hosts[host].is_thiefs => theft.wrote(events),
            _ => self.ledger.extend(events.into_iter().map(|event| Written {
                event,
                host,
                may_be_lost: false,
                is_secret,
            })),
        }
    }

    /// An owner retires a device, and keeps all of their others.
    fn remove(&mut self, host: usize, other: usize, rng: &mut StdRng) -> Result<String, Error> {
        let target = self.hosts[if rng.random_ratio(1, 3) { host } else { other }].device.id();
        let keep: BTreeSet<_> =
            self.hosts.iter().filter(|host| !host.is_thiefs).map(|host| host.device.id()).collect();
        let how = Removing { keep, ..Removing::default() };
        let removed =
            self.hosts[host].device.store.write("test", |writer| writer.remove(target, &how))?;
        Ok(format!("{removed:?}"))
    }

    pub fn carry(&mut self, from: usize, to: usize, faults: Option<u64>) {
        let now = self.household.now();
        carrier::carry(&self.hosts[from].device, &self.hosts[to].device, faults, now);
        self.household.wait(1);
    }

    /// Runs a live round between two hosts, which may be faulty or cut short.
    pub fn meet(&mut self, one: usize, other: usize, rng: &mut StdRng) -> Result<String, Error> {
        self.claim(other)?;
        let Ok([a, b]) = self.hosts.get_disjoint_mut([one, other]) else {
            return Ok("it is alone".to_owned());
        };
        if a.device.id() == b.device.id() {
            return Ok("they have one key".to_owned());
        }
        let direction = *[Direction::Both, Direction::Both, Direction::Pull, Direction::Push]
            .choose(rng)
            .unwrap();
        let mut link = Link::new(&a.device, &b.device, direction);
        let is_faulty = rng.random_ratio(1, 3);
        let forged = self.theft.as_ref().map(|theft| theft.forged.clone()).unwrap_or_default();
        let turns = if rng.random_ratio(1, 5) { rng.random_range(0..8) } else { usize::MAX };
        for _ in 0..turns {
            let mut acted = false;
            for (side, host) in [&mut *a, &mut *b].into_iter().enumerate() {
                let extra = if host.is_thiefs { &forged[..] } else { &[] };
                acted |= link.step_through(side, &mut host.device, |message| match message {
                    Message::Events(events) => mangle([&events, extra].concat(), is_faulty, rng),
                    message => vec![message],
                })?;
            }
            if !acted {
                break;
            }
        }
        Ok(format!(
            "with {other}, {direction:?}, sent {:?}",
            link.sessions.each_ref().map(|session| session.sent)
        ))
    }
}

/// Loses, doubles and reorders events. A connection is a stream, and keeps other messages in order.
fn mangle(mut events: Vec<RawEvent>, is_faulty: bool, rng: &mut StdRng) -> Vec<Message> {
    if !is_faulty {
        return vec![Message::Events(events)];
    }
    events.extend_from_within(..rng.random_range(0..=events.len()));
    events.retain(|_| rng.random_ratio(9, 10));
    events.shuffle(rng);
    events.chunks(events.len() / 3 + 1).map(|chunk| Message::Events(chunk.to_vec())).collect()
}
