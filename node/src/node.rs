//! Running operations on a home.

use std::{
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use meshnode_identity::Connection;
use meshnode_memory::{Author, Memory, Reader, Stack, local_only::Hold, search::Meaning};
use meshnode_mesh::{Backend, Joining, Use};
use meshnode_proto::EntityId;
use meshnode_store::{Ambient, Home, Presence, Registry, Store, View, Writer};

use crate::{
    Config, Error, Result, When, copies, meaning::WhileUsed, scope::Wish, sightings::Sightings,
};

/// Every kind of entity that this build knows.
pub fn registry() -> Arc<Registry> {
    static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(|| {
        let registry = meshnode_identity::register(Registry::default());
        let registry = meshnode_world::register(meshnode_consciousness::register(registry));
        meshnode_jobs::register(registry).with::<Stack>().with::<Memory>().with::<Hold>().into()
    });
    REGISTRY.clone()
}

/// Who may call an operation, or who is calling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    /// An agent, or the owner.
    Agent,
    /// Only the household's owner.
    Owner,
}

/// One thing that meshnode can do. The value is its input.
pub trait Operation {
    /// The least authority that may call it.
    const AUTHORITY: Authority;
    /// Whether it looks at the whole log, which no privacy context can filter.
    const IS_UNFILTERED: bool = false;
    /// Its result.
    type Output;

    /// Does it. Call this through [`Node::call`], which checks the authority.
    fn run(self, node: &mut Node) -> Result<Self::Output>;
}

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

/// A caller's handle on a home, which need not exist yet.
pub struct Node {
    /// The home.
    pub home: Home,
    /// Its settings, with the caller's overrides.
    pub config: Config,
    /// Who is calling.
    pub caller: Authority,
    /// Which front and client are calling. Events record it as their trigger.
    pub front: String,
    /// Where the caller works, which may be in a project that has a stack.
    pub directory: Option<PathBuf>,
    /// Whether other projects' stacks are in view too.
    pub all_stacks: bool,
    /// Told how much of a stage is done, and how much there is.
    pub progress: Box<dyn FnMut(Stage, u64, u64) + Send>,
    /// The caller's own model, for processing on a device that has none.
    pub sampler: Option<crate::ops::Sampler>,
    pub(crate) ambient: Ambient,
    pub(crate) store: Option<Store>,
    pub(crate) meaning: WhileUsed<Meaning>,
    /// Whether some memories are known to have no vector.
    pub(crate) lacks_vectors: bool,
    pub(crate) sightings: Sightings,
    /// How many items the operation under way has left out of its list.
    pub(crate) leaving_out: usize,
    /// The same, of the latest operation that has ended.
    pub(crate) left_out: usize,
}

impl Node {
    /// The owner's handle on `home`, on the system's clock.
    pub fn new(home: Home) -> Result<Self> {
        Config::load(&home).map(|config| Self::with(home, config))
    }

    /// Like [`Node::new`], with these settings in place of the home's own.
    pub fn with(home: Home, config: Config) -> Self {
        let progress = Box::new(|_, _, _| {});
        Self {
            home,
            config,
            caller: Authority::Owner,
            front: "library".to_owned(),
            progress,
            ambient: Ambient::system(),
            sampler: None,
            store: None,
            directory: None,
            all_stacks: false,
            meaning: WhileUsed::default(),
            lacks_vectors: false,
            sightings: Sightings::default(),
            leaving_out: 0,
            left_out: 0,
        }
    }

    /// Runs `operation`, if the caller may.
    pub fn call<O: Operation>(&mut self, operation: O) -> Result<O::Output> {
        match &self.config.context {
            _ if self.caller < O::AUTHORITY => Err(Error::OwnerOnly),
            Some(context) if O::IS_UNFILTERED => Err(Error::InContext(context.clone())),
            _ => {
                // An operation may call others, whose lists are not its own.
                let outer = std::mem::take(&mut self.leaving_out);
                let output = operation.run(self);
                self.left_out = std::mem::replace(&mut self.leaving_out, outer);
                output
            }
        }
    }

    /// How many items the latest call left out of its list, because of its limit. It says so once.
    pub fn take_left_out(&mut self) -> usize {
        std::mem::take(&mut self.left_out)
    }

    /// Notes that the operation under way leaves `count` items out of its list.
    pub(crate) fn leave_out(&mut self, count: usize) {
        self.leaving_out = count;
    }

    /// The first `limit` of `all`. The others are noted as left out.
    pub(crate) fn first<T>(&mut self, limit: usize, mut all: Vec<T>) -> Vec<T> {
        self.leave_out(all.len().saturating_sub(limit));
        all.truncate(limit);
        all
    }

    /// The last `limit` of `all`. The others are noted as left out.
    pub(crate) fn last<T>(&mut self, limit: usize, mut all: Vec<T>) -> Vec<T> {
        let earlier = all.len().saturating_sub(limit);
        self.leave_out(earlier);
        all.split_off(earlier)
    }

    /// Another handle on the same home, for another thread.
    pub(crate) fn sibling(&mut self) -> Self {
        let (caller, front, ambient) = (self.caller, self.front.clone(), self.ambient.fork());
        let meaning = self.meaning.clone();
        Self {
            caller,
            front,
            ambient,
            meaning,
            sightings: self.sightings.clone(),
            ..Self::with(self.home.clone(), self.config.clone())
        }
    }

    /// Gives a copied or restored home a key of its own. All that writes or syncs starts here.
    pub(crate) fn claim_home(&mut self) -> Result<()> {
        let store = self.store()?;
        let former_device = store.key().id();
        if !store.take_own_key()? {
            return Ok(());
        }
        // The clients that used the home are still bound to their stacks and contexts.
        store.write("copy", |writer| {
            for access in Connection::open_on(writer, former_device)? {
                Connection::open(writer, access)?;
            }
            Ok::<_, Error>(())
        })?;
        // The old key is kept only to read the seeds that were addressed to it.
        if store.read(|view| Backend::all(view, Use::Sync))?.is_empty() {
            return self.drop_former_keys();
        }
        Ok(())
    }

    /// Drops the keys that this home had before its own, once nothing is sealed to them alone.
    pub(crate) fn drop_former_keys(&mut self) -> Result<()> {
        crate::ops::keep_keys(self, None)?;
        let device = self.store()?.key().id();
        Ok(self.home.drop_keys_before(device)?)
    }

    /// Has the caller's agent count as running here, for as long as the result is kept.
    pub(crate) fn attend(&mut self) -> Option<Presence> {
        // What is wrong with a home is for the first real call to say.
        let agent = self.lens().ok()?.agent;
        self.home.attend(agent).ok()
    }

    /// The store, which is opened on first use.
    pub(crate) fn store(&mut self) -> Result<&mut Store> {
        Ok(self.store_reporting(Stage::Replaying)?.0)
    }

    /// The store, and where to report the progress of `stage`.
    pub(crate) fn store_reporting(
        &mut self,
        stage: Stage,
    ) -> Result<(&mut Store, impl FnMut(u64, u64))> {
        let store = match self.store.take().filter(|store| !store.is_stale()) {
            Some(store) => store,
            None if !self.home.exists() && Joining::pending(&self.home)?.is_some() => {
                return Err(Error::StillJoining);
            }
            None => Store::open(self.home.clone(), registry(), self.ambient.fork())?,
        };
        let progress = &mut self.progress;
        Ok((self.store.insert(store), move |done, total| progress(stage, done, total)))
    }

    pub(crate) fn read<T>(&mut self, read: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        self.store()?.read(read)
    }

    pub(crate) fn write<T>(&mut self, write: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let front = self.front.clone();
        self.claim_home()?;
        self.store()?.write(&front, |writer| {
            writer.drop_expired_temporaries()?;
            write(writer)
        })
    }

    /// Reads the whole log's present, or its past `at` a moment. `only` limits the past to one entity.
    pub(crate) fn read_at<T>(
        &mut self,
        at: Option<&When>,
        only: Option<EntityId>,
        read: impl FnOnce(&View) -> Result<T>,
    ) -> Result<T> {
        let Some(at) = at else { return self.read(read) };
        // What is private now may not have been then.
        if let Some(context) = &self.config.context {
            return Err(Error::InContext(context.clone()));
        } else if self.caller < Authority::Owner {
            return Err(Error::OwnerOnly);
        }
        let now = self.ambient.now();
        let moment = self.read(|view| at.moment(view, now))?;
        let (store, mut progress) = self.store_reporting(Stage::Replaying)?;
        store.read_past(&moment, only, &mut progress, read)
    }

    /// Reads the memories that `wish` brings into view, as [`Node::read_at`] does.
    pub(crate) fn recall_at<T>(
        &mut self,
        wish: Wish,
        at: Option<&When>,
        only: Option<EntityId>,
        read: impl FnOnce(&Reader) -> Result<T>,
    ) -> Result<T> {
        let (lens, now) = (self.read(|view| wish.scope(view))?.lens, self.ambient.now());
        self.read_at(at, only, |view| read(&Reader::new(view, &lens, now)))
    }

    /// Reads the memories that the caller has in view.
    pub(crate) fn recall<T>(
        &mut self,
        read: impl FnOnce(&Reader) -> meshnode_memory::Result<T>,
    ) -> Result<T> {
        self.recall_at(self.wish(), None, None, |reader| Ok(read(reader)?))
    }

    /// Changes the memories that `wish` brings into view.
    pub(crate) fn author_as<T>(
        &mut self,
        wish: Wish,
        write: impl FnOnce(&mut Author) -> meshnode_memory::Result<T>,
    ) -> Result<T> {
        let written = self.write(|writer| {
            let lens = wish.scope(writer)?.lens;
            let mut author = Author::new(writer, &lens);
            let output = write(&mut author)?;
            let Author { withdrawals, rewordings, .. } = author;
            copies::hold_back(writer, &withdrawals)?;
            Ok((output, rewordings))
        });
        if let Err(Error::Memory(meshnode_memory::Error::Unseen(id, Some((_, quoted))))) = &written
        {
            self.note_quoted(*id, *quoted);
        }
        let (output, rewordings) = written?;
        self.note_reworded(rewordings);
        Ok(output)
    }

    /// Changes the memories that the caller has in view.
    pub(crate) fn author<T>(
        &mut self,
        write: impl FnOnce(&mut Author) -> meshnode_memory::Result<T>,
    ) -> Result<T> {
        self.author_as(self.wish(), write)
    }
}

#[test]
fn an_agent_cannot_call_what_only_the_owner_may() {
    use crate::ops::{Erase, Init, Remember};
    let directory = tempfile::TempDir::new().unwrap();
    let mut node = Node::new(Home::new(directory.path())).unwrap();
    node.call(Init::default()).unwrap();
    node.caller = Authority::Agent;
    let id = node.call(Remember { text: "mine".into(), ..Remember::default() }).unwrap().id;
    assert!(matches!(node.call(Erase(id.short().parse().unwrap())), Err(Error::OwnerOnly)));
}
