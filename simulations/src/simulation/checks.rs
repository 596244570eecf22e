//! The end of a run: the faults stop, sync settles, and the guarantees are checked.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
};

use meshnode_mesh::seed::SeedReader;
use meshnode_proto::{
    Digest, EventId, Header, RawEvent, cbor,
    sync::{Message, Replica},
};
use rand::{SeedableRng, rngs::StdRng};

use super::{
    carrier::{contents, files_in, subfolder},
    model::{self, Model},
    world::{FOLDER_USERS, World},
};
use crate::{Device, sync};

/// Sync that has not gone quiet after this many rounds never will.
const MAX_ROUNDS: usize = 10;

/// How events may travel while sync settles.
#[derive(Clone, Copy)]
enum Route {
    FolderOnly,
    FolderAndLive,
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn header(event: &RawEvent) -> Header {
    cbor::decode(&event.header).unwrap()
}

/// The events in the seeds of `owner` that `reader`'s key opens.
fn in_seeds(owner: &Device, reader: &Device) -> Vec<RawEvent> {
    let keys = [reader.store.key().identity()];
    let mut events = Vec::new();
    for file in files_in(&subfolder(owner, owner)) {
        let Ok(mut seed) = SeedReader::open(File::open(file).unwrap(), &keys, u64::MAX) else {
            continue;
        };
        while let Some(message) = seed.read().ok().filter(|message| *message != Message::Done) {
            if let Message::Events(batch) = message {
                events.extend(batch);
            }
        }
    }
    events
}

impl World {
    /// Runs one round among `hosts`, and returns whether anything moved.
    fn round(&mut self, hosts: &[usize], route: Route) -> bool {
        let snapshot = |world: &mut Self| {
            let of = |&host: &usize| {
                let device = &mut world.hosts[host].device;
                (device.id(), device.read(|view| Ok(view.revision()?)), contents(&device.folder))
            };
            Vec::from_iter(hosts.iter().map(of))
        };
        let before = snapshot(self);
        let mut sent = 0;
        for (index, &host) in hosts.iter().enumerate() {
            self.claim(host).unwrap();
            if host < FOLDER_USERS {
                self.hosts[host].device.sync_folder();
                for &other in hosts {
                    if other != host && other < FOLDER_USERS {
                        self.carry(host, other, None);
                    }
                }
            }
            if matches!(route, Route::FolderOnly) {
                continue;
            }
            // In a small household every host meets every other. In a large one, each meets the first few.
            let partners = if hosts.len() > 12 { 4 } else { 12 };
            for &other in hosts[..index].iter().take(partners) {
                let [a, b] = self
                    .hosts
                    .get_disjoint_mut([host, other])
                    .unwrap()
                    .map(|host| &mut host.device);
                if a.id() != b.id() {
                    let link = if before.len() % 2 == index % 2 { sync(a, b) } else { sync(b, a) };
                    for session in &link.sessions {
                        sent += session.sent.saturating_sub(session.inbound.intake.ignored);
                    }
                }
            }
        }
        sent > 0 || snapshot(self) != before
    }

    /// Runs rounds until one moves nothing.
    fn settle(&mut self, hosts: &[usize], route: Route) -> Result<(), String> {
        for _ in 0..MAX_ROUNDS {
            if !self.round(hosts, route) {
                return Ok(());
            }
        }
        Err("sync does not go quiet".to_owned())
    }

    /// Stops the faults, lets sync settle, checks the guarantees, and returns the state root.
    pub fn settle_and_check(&mut self) -> Result<Digest, String> {
        let (honest, thieves): (Vec<_>, Vec<_>) =
            (0..self.hosts.len()).partition(|&host| !self.hosts[host].is_thiefs);
        for &host in &honest {
            self.hosts[host].notices_copying = true;
            self.restart(host, self.newer.clone());
        }
        self.make_sure_of_removal(&honest);
        // Where it can, the folder alone must bring its users together.
        self.settle(&honest, Route::FolderOnly)?;
        let mut remaining: Vec<_> =
            honest.iter().copied().filter(|&host| self.is_member(host)).collect();
        let in_touch: Vec<_> =
            remaining.iter().copied().filter(|&host| host < FOLDER_USERS).collect();
        self.check_folder(&in_touch)?;
        self.settle(&honest, Route::FolderAndLive)?;
        self.make_sure_of_removal(&honest);

        // The thief gets one more go at everyone, after some more secrets are written.
        if !thieves.is_empty() {
            self.settle(&honest, Route::FolderAndLive)?;
            for &host in honest.iter().take(2) {
                let _ = self.write(host, &mut StdRng::seed_from_u64(host as u64));
            }
            self.round(&[&honest[..], &thieves].concat(), Route::FolderAndLive);
            self.settle(&honest, Route::FolderAndLive)?;
        }
        let recovery = self.household.phrase.recovery_key();
        for &host in &honest {
            self.hosts[host].device.write(|writer| Ok(writer.restore_sealed(&recovery)?));
        }
        self.settle(&honest, Route::FolderAndLive)?;
        remaining = honest.into_iter().filter(|&host| self.is_member(host)).collect();
        self.check(&remaining, &thieves)
    }

    /// Two users of the folder that know of each other and are not out hold the same events.
    fn check_folder(&mut self, hosts: &[usize]) -> Result<(), String> {
        for pair in hosts.windows(2) {
            let [a, b] = self
                .hosts
                .get_disjoint_mut([pair[0], pair[1]])
                .unwrap()
                .map(|host| &mut host.device);
            let are_acquainted = a.counts_as_member(b.id()) && b.counts_as_member(a.id());
            ensure(!are_acquainted || a.root() == b.root(), || {
                format!("the folder left {pair:?} with different state roots")
            })?;
        }
        Ok(())
    }

    /// Every remaining member agrees with the model, and holds no erased content.
    fn check(&mut self, remaining: &[usize], thieves: &[usize]) -> Result<Digest, String> {
        let mut model = Model {
            root: self.household.phrase.root().key.public(),
            certificates: Vec::new(),
            events: BTreeMap::new(),
        };
        let held: Vec<_> = remaining.iter().map(|&host| self.hosts[host].device.events()).collect();
        for (&host, events) in remaining.iter().zip(&held) {
            let membership = self.hosts[host].device.store.membership().unwrap();
            for certificate in membership.certificates() {
                if !model.certificates.contains(certificate) {
                    model.certificates.push(certificate.clone());
                }
            }
            for event in events {
                let (_, body) =
                    model.events.entry(event.id()).or_insert_with(|| (header(event), None));
                if body.is_none() {
                    *body = event.body.clone().map(|body| body.into_vec());
                }
            }
        }
        let entries = model.entries(self.newer.rules());
        let standing = model.standing();
        let root = model::state_root(&entries);
        let is_erased = |event: &RawEvent| {
            entries.get(&header(event).entity) == Some(&model::Marker::Erased.entry())
        };

        for (&host, events) in remaining.iter().zip(&held) {
            let device = &mut self.hosts[host].device;
            ensure(model.is_member(device.id()), || {
                format!("{host} does not know that it is out")
            })?;
            ensure(device.root() == root, || {
                format!("the state root of {host} is not the model's")
            })?;
            ensure(events.len() == model.events.len(), || {
                format!("{host} lacks events that another holds")
            })?;
            let kept = events
                .iter()
                .cloned()
                .chain(in_seeds(device, device))
                .any(|event| event.body.is_some() && is_erased(&event));
            ensure(!kept, || format!("{host} still has erased content"))?;
        }
        for &host in remaining.iter().take(3) {
            let problem = self.hosts[host].device.store.verify(&mut |_, _| {}).unwrap().problem;
            ensure(problem.is_none(), || format!("{host} does not verify: {problem:?}"))?;
        }
        self.check_ledger(remaining, &model)?;
        self.check_theft(remaining, thieves, &model, &standing)?;
        Ok(root)
    }

    /// Nothing forged is kept, nothing that the thief wrote after its removal stands, and the
    /// thief has read nothing that was written since.
    fn check_theft(
        &mut self,
        remaining: &[usize],
        thieves: &[usize],
        model: &Model,
        standing: &BTreeSet<EventId>,
    ) -> Result<(), String> {
        let Some(theft) = &self.theft else { return Ok(()) };
        let counts = |forged: &RawEvent| {
            model
                .events
                .get(&forged.id())
                .is_some_and(|(_, body)| body.as_deref() == forged.body.as_ref().map(|b| &b[..]))
        };
        ensure(!theft.forged.iter().any(counts), || "a forged event was kept".to_owned())?;
        let is_late = theft.too_late.iter().any(|event| standing.contains(event));
        ensure(!is_late || theft.may_be_forgotten, || {
            "what the thief wrote after its removal stands".to_owned()
        })?;
        let secrets: BTreeSet<_> = self
            .ledger
            .iter()
            .filter(|written| written.is_secret)
            .map(|written| written.event)
            .collect();
        for &thief in thieves {
            let mut seen = self.hosts[thief].device.events();
            seen.extend(
                remaining.iter().flat_map(|&host| {
                    in_seeds(&self.hosts[host].device, &self.hosts[thief].device)
                }),
            );
            ensure(!seen.iter().any(|event| secrets.contains(&event.id())), || {
                format!("thief {thief} read something new")
            })?;
        }
        Ok(())
    }

    /// Every acknowledged write of a member is held, and only an honest erase destroys its content.
    /// What a thief erased is back, or if that erase stands, still sealed where it was written.
    fn check_ledger(&mut self, remaining: &[usize], model: &Model) -> Result<(), String> {
        let mut honestly_erased = BTreeSet::new();
        for written in &self.ledger {
            if let Some((header, _)) = model.events.get(&written.event)
                && header.rule == "erase"
            {
                honestly_erased.insert(header.entity);
            }
        }
        for &host in remaining {
            let held = self.hosts[host].device.read(|view| Ok(view.held_erases()?));
            let sealed: BTreeSet<_> = held.iter().map(|held| held.entity).collect();
            let own = self.ledger.iter().filter(|written| written.host == host);
            for written in own.filter(|written| !written.may_be_lost) {
                let Some((header, body)) = model.events.get(&written.event) else {
                    return Err(format!("acknowledged write {:?} is lost", written.event));
                };
                let entity = &header.entity;
                ensure(
                    body.is_some() || honestly_erased.contains(entity) || sealed.contains(entity),
                    || format!("a thief destroyed the content of {:?}", written.event),
                )?;
            }
        }
        Ok(())
    }
}
