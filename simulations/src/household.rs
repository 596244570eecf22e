//! Making devices, and the folder that they share.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
};

use meshnode_identity::Agent;
use meshnode_memory::Stack;
use meshnode_proto::{
    Time,
    pairing::{Answer, Joiner},
    sync::Replica,
};
use meshnode_store::{Ambient, DeviceKey, Error, Home, Phrase, Registry, Store};
use tempfile::TempDir;

use crate::Device;

/// 2027-01-01T00:00:00Z.
const START: i64 = 1_798_761_600_000;

/// A scratch directory of homes, with one clock.
pub struct Household {
    /// The recovery phrase.
    pub phrase: Phrase,
    /// The kinds that the next device made will know.
    pub registry: Arc<Registry>,
    directory: TempDir,
    clock: Arc<AtomicI64>,
    seed: u64,
}

impl Household {
    /// A household with no device yet. The same `seed` gives the same keys and ids.
    pub fn new(seed: u64) -> Self {
        // Nothing here outlives a real crash, so memory serves, and is faster to sync.
        let directory = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        fs::create_dir(directory.path().join("folder")).unwrap();
        let phrase = Phrase::generate(&mut Ambient::simulated(Time::default, seed).rng);
        Self {
            phrase,
            registry: meshnode::registry(),
            directory,
            clock: Arc::new(START.into()),
            seed: seed << 20,
        }
    }

    /// The folder that the devices sync through.
    pub fn folder(&self) -> PathBuf {
        self.directory.path().join("folder")
    }

    /// Every file in the folder's subfolders, sorted.
    pub fn files(&self) -> Vec<PathBuf> {
        let entries = |directory: &Path| {
            fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path())
        };
        let mut files: Vec<_> =
            entries(&self.folder()).flat_map(|subfolder| entries(&subfolder)).collect();
        files.sort();
        files
    }

    /// The true time. Each look at a clock takes a millisecond.
    pub fn now(&self) -> Time {
        Time(self.clock.load(Ordering::Relaxed))
    }

    /// Lets time pass.
    pub fn wait(&self, millis: i64) {
        self.clock.fetch_add(millis, Ordering::Relaxed);
    }

    /// Makes a device with its own skew of the clock.
    fn device(&mut self, name: &str, open: impl FnOnce(&Self, Home, Ambient) -> Store) -> Device {
        self.seed += 1;
        let skew = Arc::new(AtomicI64::new(0));
        let clock = self.clock.clone();
        let own_skew = skew.clone();
        let now =
            move || Time(clock.fetch_add(1, Ordering::Relaxed) + own_skew.load(Ordering::Relaxed));
        let home = Home::new(self.directory.path().join(name));
        Device {
            store: open(self, home, Ambient::simulated(now, self.seed)),
            folder: self.folder(),
            skew,
        }
    }

    /// A device that the root admits. It writes the first agent and stack.
    pub fn found(&mut self, name: &str) -> Device {
        self.device(name, |household, home, ambient| {
            let store = Store::found(
                home,
                household.registry.clone(),
                ambient,
                &household.phrase,
                name.into(),
                |writer| {
                    let agent = Agent::ensure(writer, "assistant")?;
                    Stack::ensure(writer, agent, Stack::FIRST)?;
                    Ok::<_, Error>(())
                },
            );
            store.unwrap()
        })
    }

    /// A device that `inviter` has admitted. It holds the certificates, and no event yet.
    pub fn admit(&mut self, inviter: &mut Device, name: &str) -> Device {
        self.device(name, |household, home, mut ambient| {
            let key = DeviceKey::generate(&mut ambient.rng);
            home.prepare().and_then(|()| home.add_key(&key, &mut ambient.rng)).unwrap();
            let ticket =
                inviter.store.write("test", |writer| writer.invite(60_000, Vec::new())).unwrap();
            let joiner = Joiner::new(ticket, &key.signing(), key.recipient(), name.into());
            let request = joiner.sealed_request(&mut ambient.rng);
            let answer = inviter.store.write("test", |writer| writer.answer(&request)).unwrap();
            assert!(matches!(answer, Some(Answer::Admit(_))), "{answer:?}");
            let certificates =
                inviter.store.membership().unwrap().certificates().cloned().collect();
            let membership = joiner.handle_certificates(certificates).unwrap();
            Store::create(home, household.registry.clone(), ambient, key.id(), &membership, |_| {
                Ok::<_, Error>(())
            })
            .unwrap()
        })
    }

    /// A device that `inviter` has admitted and synced with.
    pub fn invite(&mut self, inviter: &mut Device, name: &str) -> Device {
        let mut device = self.admit(inviter, name);
        crate::sync(&mut device, inviter);
        device
    }

    /// A copy of `original`'s home, keys and all, as a backup or a thief would make.
    pub fn copy(&mut self, original: &Device, name: &str) -> Device {
        self.device(name, |household, home, ambient| {
            fs::create_dir(home.path()).unwrap();
            for file in fs::read_dir(original.store.home().path()).unwrap().map(Result::unwrap) {
                fs::copy(file.path(), home.path().join(file.file_name())).unwrap();
            }
            Store::open(home, household.registry.clone(), ambient).unwrap()
        })
    }
}
