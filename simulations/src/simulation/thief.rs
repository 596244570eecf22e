//! A stolen device, which forks, back-dates, erases, invites, removes and forges.

use std::collections::BTreeSet;

use meshnode_proto::{
    Body, DeviceId, Event, EventId, Header, Membership, RawEvent, Time, cbor, sync::Replica,
};
use meshnode_store::{Error, Removing};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};

use super::{workload, world::World};

pub(super) struct Theft {
    pub device: DeviceId,
    time: Time,
    /// Events in honest devices' names, which the thief sends along with its own.
    pub forged: Vec<RawEvent>,
    /// Whether the owner has removed it.
    pub is_removed: bool,
    /// A backup was restored, which may have undone that.
    pub may_be_forgotten: bool,
    /// What it wrote after its removal.
    pub too_late: Vec<EventId>,
}

impl Theft {
    /// Whether the root's removal of the thief is among these certificates.
    pub fn is_known_to(&self, membership: &Membership) -> bool {
        membership.certificates().any(|certificate| {
            certificate.is_by_root()
                && certificate.removal().is_some_and(|removal| removal.device == self.device)
        })
    }

    pub fn wrote(&mut self, events: Vec<EventId>) {
        if self.is_removed {
            self.too_late.extend(events);
        }
    }
}

impl World {
    pub fn steal(&mut self, host: usize) -> String {
        let device = self.hosts[host].device.id();
        let has_one_key = self.hosts[host].device.store.home().keys().unwrap().len() == 1;
        if self.theft.is_some()
            || !has_one_key
            || self.hosts.iter().filter(|host| host.device.id() == device).count() > 1
        {
            return "it is not stolen".to_owned();
        }
        self.set_full(host, false);
        self.hosts[host].is_thiefs = true;
        self.hosts[host].notices_copying = false;
        let time = self.household.now();
        self.theft = Some(Theft {
            device,
            time,
            forged: Vec::new(),
            is_removed: false,
            may_be_forgotten: false,
            too_late: Vec::new(),
        });
        "stolen".to_owned()
    }

    /// Has one of the thief's devices do something at random, and sets `host` to that device.
    pub fn thieve(&mut self, host: &mut usize, rng: &mut StdRng) -> Result<String, Error> {
        let thieves: Vec<_> =
            (0..self.hosts.len()).filter(|&host| self.hosts[host].is_thiefs).collect();
        let Some(&thief) = thieves.choose(rng) else { return Ok("there is no thief".to_owned()) };
        let other = rng.random_range(0..self.hosts.len());
        *host = thief;
        Ok(match rng.random_range(0..16) {
            0 if thieves.len() < 4 => {
                let name = self.new_name();
                let fork = self.household.copy(&self.hosts[thief].device, &name);
                self.add(fork, true);
                "forks".to_owned()
            }
            1 | 2 if thieves.len() < 4 => {
                self.invite(thief);
                "invites".to_owned()
            }
            3 => {
                self.hosts[thief].device.set_skew(-rng.random_range(0..1 << 36));
                "back-dates".to_owned()
            }
            4 | 5 => {
                let entities: Vec<_> = (0..rng.random_range(1..40))
                    .map(|_| workload::some_entity(workload::some_rule(&self.newer, rng), rng))
                    .collect();
                let erases = self.hosts[thief].device.write(|writer| {
                    Ok(Vec::from_iter(entities.into_iter().flat_map(|entity| writer.erase(entity))))
                });
                self.acknowledge(thief, erases);
                "erases".to_owned()
            }
            6 | 7 => {
                let target = self.hosts[other].device.id();
                let since = rng.random_bool(0.7).then_some(Time(i64::MIN));
                let keep = thieves
                    .iter()
                    .map(|&thief| self.hosts[thief].device.id())
                    .filter(|_| rng.random())
                    .collect();
                let removed = self.hosts[thief].device.store.write("test", |writer| {
                    writer.remove(target, &Removing { since, keep, ..Removing::default() })
                })?;
                format!("removes {removed:?}")
            }
            8 => {
                self.forge(thief, rng);
                "forges".to_owned()
            }
            9..=11 => self.write(thief, rng)?,
            _ => self.meet(thief, other, rng)?,
        })
    }

    /// Makes a sequel to an honest event in its author's name, and a twin with another body.
    fn forge(&mut self, thief: usize, rng: &mut StdRng) {
        let own = self.hosts[thief].device.id();
        let events = self.hosts[thief].device.events();
        let Some(real) = events.choose(rng) else { return };
        let header: Header = cbor::decode(&real.header).unwrap();
        let body = real.body.clone().unwrap_or_default().into_vec();
        let sequel = Header {
            seq: header.seq + 1,
            previous: Some(real.id()),
            parents: vec![real.id()],
            body: Body::hash(&body),
            ..header
        };
        let Some(theft) = &mut self.theft else { return };
        if sequel.author != own {
            let key = self.hosts[thief].device.store.key().signing();
            let signed = Event::sign(sequel, body, &key).unwrap();
            theft.forged.push(signed.raw().clone());
        }
        let twin = RawEvent { body: Some(b"forged".to_vec().into()), ..real.clone() };
        theft.forged.push(twin);
    }

    /// The owner uses the phrase, and keeps every device of their own.
    pub fn remove_thief(&mut self, host: usize, knows_when: bool) -> Result<String, Error> {
        let Some(theft) = &mut self.theft else { return Ok("there is no thief".to_owned()) };
        let keep: BTreeSet<_> =
            self.hosts.iter().filter(|host| !host.is_thiefs).map(|host| host.device.id()).collect();
        let how = Removing {
            keep,
            since: knows_when.then_some(theft.time),
            root: Some(self.household.phrase.root()),
            undo_from: None,
        };
        let removed = self.hosts[host]
            .device
            .store
            .write("test", |writer| writer.remove(theft.device, &how))?;
        theft.is_removed = true;
        Ok(format!("{removed:?}"))
    }

    /// Has the owner remove the thief on a device that knows of it, unless one already has.
    pub fn make_sure_of_removal(&mut self, honest: &[usize]) {
        let Some(theft) = &mut self.theft else { return };
        let memberships: Vec<_> = honest
            .iter()
            .map(|&host| self.hosts[host].device.store.membership().unwrap())
            .collect();
        if !memberships.iter().any(|membership| theft.is_known_to(membership)) {
            theft.too_late.clear();
            for &host in honest {
                if self.remove_thief(host, true).is_ok() {
                    break;
                }
            }
        }
    }
}
