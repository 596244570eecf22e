//! Opening a home for a caller, and reading and writing its store.

use std::{mem, sync::Arc};

use meshnode_error::{Class, Explain, Result};
use meshnode_inference::{Failure, Prompt};
use meshnode_memory::{Withdrawal, search::Meaning};
use meshnode_mesh::Joining;
use meshnode_proto::EntityId;
use meshnode_store::{Ambient, Home, Presence, Registry, Store, View, Writer};

use crate::{Caller, Config, When, dispatch::LeftOut, meaning::WhileUsed, sightings::Sightings};

/// Has the caller's own model answer a prompt, as an MCP client may.
pub type Sampler = Arc<dyn Fn(&Prompt) -> Result<String, Failure> + Send + Sync>;

/// Is told how much of a stage is done, and how much there is.
pub type Progress = Box<dyn FnMut(Stage, u64, u64) + Send>;

/// Long work whose progress a front may show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Reading a file to import.
    Importing,
    /// Taking in other devices' events.
    Receiving,
    /// Handing events to other devices.
    Sending,
    /// Folding the log.
    Replaying,
    /// Checking the home.
    Verifying,
    /// Getting the embedding model.
    Fetching,
    /// Making vectors of memories.
    Embedding,
}

/// What a session needs from the crates above this one.
#[derive(Clone, Copy)]
pub struct Domains {
    /// Gives every kind of entity that this build knows.
    pub registry: fn() -> Arc<Registry>,
    /// Holds back the answers and messages that repeat a text which the owner has withdrawn.
    pub hold_back_copies: fn(&mut Writer, &[Withdrawal]) -> Result<()>,
}

/// Why a home cannot be used yet.
#[derive(Debug, thiserror::Error)]
pub enum HomeNotReady {
    /// The device has only asked to join so far.
    #[error("this device has asked to join a household, and has not been admitted yet")]
    StillJoining,
    /// The household's first events have not arrived.
    #[error("the household's memory has not arrived on this device yet")]
    NotSyncedYet,
}

impl Explain for HomeNotReady {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::StillJoining => "run `meshnode sync` on the inviting device, and then here",
            Self::NotSyncedYet => {
                "run `meshnode sync`; if a removal has made it void, see `meshnode quarantine`"
            }
        };
        Some(hint.to_owned())
    }
}

/// One caller's handle on a home, which need not exist yet.
pub struct Session {
    /// The home.
    pub home: Home,
    /// The device's settings. Their agent, stacks and context are only the defaults that a front
    /// makes a caller from: take those from [`Session::caller`].
    pub config: Config,
    /// The clock and the random numbers.
    pub ambient: Ambient,
    /// Where long work reports its progress.
    pub progress: Progress,
    /// The caller's own model, for processing on a device that has none.
    pub sampler: Option<Sampler>,
    /// Whether some memories are known to have no vector.
    pub lacks_vectors: bool,
    caller: Caller,
    store: Option<Store>,
    pub(crate) domains: Domains,
    pub(crate) meaning: WhileUsed<Meaning>,
    pub(crate) sightings: Sightings,
    pub(crate) left_out: LeftOut,
}

impl AsMut<Session> for Session {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Session {
    /// A session for `caller`, on the system's clock. Nothing is opened until it is needed.
    pub fn new(home: Home, config: Config, caller: Caller, domains: Domains) -> Self {
        Self {
            home,
            config,
            ambient: Ambient::system(),
            progress: Box::new(|_, _, _| {}),
            sampler: None,
            lacks_vectors: false,
            caller,
            store: None,
            domains,
            meaning: WhileUsed::default(),
            sightings: Sightings::default(),
            left_out: LeftOut::default(),
        }
    }

    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Another session on the same home for the same caller, such as for another thread.
    pub fn sibling(&mut self) -> Self {
        self.sibling_for(self.caller.clone())
    }

    /// Another session on the same home, for `caller`. The two share one embedding model.
    pub fn sibling_for(&mut self, caller: Caller) -> Self {
        Self {
            home: self.home.clone(),
            config: self.config.clone(),
            ambient: self.ambient.fork(),
            progress: Box::new(|_, _, _| {}),
            sampler: None,
            lacks_vectors: false,
            caller,
            store: None,
            domains: self.domains,
            meaning: self.meaning.clone(),
            sightings: self.sightings.clone(),
            left_out: LeftOut::default(),
        }
    }

    /// Ends this session, and hands its open store to a new one for `caller`.
    pub fn into_session_for(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    /// Runs `work` in a session for `caller`, which borrows this one's open store meanwhile.
    pub fn acting_as<T>(&mut self, caller: Caller, work: impl FnOnce(&mut Self) -> T) -> T {
        let mut other = self.sibling_for(caller);
        other.sampler = self.sampler.clone();
        self.swap_resources(&mut other);
        let output = work(&mut other);
        self.swap_resources(&mut other);
        output
    }

    fn swap_resources(&mut self, other: &mut Self) {
        mem::swap(&mut self.store, &mut other.store);
        mem::swap(&mut self.progress, &mut other.progress);
        mem::swap(&mut self.lacks_vectors, &mut other.lacks_vectors);
        mem::swap(&mut self.left_out, &mut other.left_out);
    }

    /// Has the caller's agent count as running here, for as long as the result is kept.
    pub fn attend(&mut self) -> Option<Presence> {
        // What is wrong with a home is for the first real call to say.
        let agent = self.lens().ok()?.agent;
        self.home.attend(agent).ok()
    }

    /// The store, which is opened on first use.
    pub fn store(&mut self) -> Result<&mut Store> {
        let (store, _) = self.store_reporting(Stage::Replaying)?;
        Ok(store)
    }

    /// The store, and where to report the progress of `stage`.
    pub fn store_reporting(&mut self, stage: Stage) -> Result<(&mut Store, impl FnMut(u64, u64))> {
        let store = match self.store.take().filter(|store| !store.is_stale()) {
            Some(store) => store,
            None => self.open_store()?,
        };
        let progress = &mut self.progress;
        Ok((self.store.insert(store), move |done, total| progress(stage, done, total)))
    }

    fn open_store(&mut self) -> Result<Store> {
        if !self.home.exists() && Joining::pending(&self.home)?.is_some() {
            return Err(HomeNotReady::StillJoining.into());
        }
        let registry = (self.domains.registry)();
        Ok(Store::open(self.home.clone(), registry, self.ambient.fork())?)
    }

    /// The store, if it is open already.
    pub fn store_if_open(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    /// Uses `store` from now on. It must be this home's, as when the home has just been made.
    pub fn use_store(&mut self, store: Store) {
        self.store = Some(store);
    }

    /// Closes the store, which frees its caches. It is opened again when it is next needed.
    pub fn close_store(&mut self) {
        self.store = None;
    }

    /// Reads one snapshot of the store.
    pub fn read<T>(&mut self, read: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        self.store()?.read(read)
    }

    /// Writes in one transaction, whose events record the caller's front.
    pub fn write<T>(&mut self, write: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let front = self.caller.front.clone();
        self.claim_home()?;
        self.store()?.write(&front, |writer| {
            writer.drop_expired_temporaries()?;
            write(writer)
        })
    }

    /// Reads the whole log's present, or its past `at` a moment. `only` limits the past to one entity.
    pub fn read_at<T>(
        &mut self,
        at: Option<&When>,
        only: Option<EntityId>,
        read: impl FnOnce(&View) -> Result<T>,
    ) -> Result<T> {
        let Some(at) = at else { return self.read(read) };
        // What is private now may not have been then.
        self.caller.require_no_context()?;
        self.caller.require_owner()?;
        let now = self.ambient.now();
        let moment = self.read(|view| at.moment(view, now))?;
        let (store, mut progress) = self.store_reporting(Stage::Replaying)?;
        store.read_past(&moment, only, &mut progress, read)
    }
}
