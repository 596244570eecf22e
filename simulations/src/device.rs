//! What a person does on one device.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
};

use meshnode_identity::Agent;
use meshnode_memory::{
    Error, Note, Stack,
    note::{self, Edit},
    search,
};
use meshnode_mesh::{Folder, Pulled, Pushed};
use meshnode_proto::{DeviceId, Digest, EntityId, IdPrefix, RawEvent, sync::Replica};
use meshnode_store::{Registry, Removing, Store, View, Writer};

/// One home.
pub struct Device {
    /// Its store.
    pub store: Store,
    /// The folder that it syncs through.
    pub folder: PathBuf,
    pub(crate) skew: Arc<AtomicI64>,
}

fn whole(id: EntityId) -> IdPrefix {
    id.to_string().parse().unwrap()
}

impl Device {
    /// Its key.
    pub fn id(&self) -> DeviceId {
        self.store.device()
    }

    /// Opens its home again, as a build that knows `registry`.
    pub fn restart(&mut self, registry: Arc<Registry>) {
        self.store =
            Store::open(self.store.home().clone(), registry, self.store.ambient.fork()).unwrap();
    }

    /// Sets its clock this far ahead of the true time.
    pub fn set_skew(&self, millis: i64) {
        self.skew.store(millis, Ordering::Relaxed);
    }

    /// Reads from it.
    pub fn read<T>(&mut self, read: impl FnOnce(&View) -> Result<T, Error>) -> T {
        self.store.read(read).unwrap()
    }

    /// Writes to it.
    pub fn write<T>(&mut self, write: impl FnOnce(&mut Writer) -> Result<T, Error>) -> T {
        self.store.write("test", write).unwrap()
    }

    /// The id of the first agent's first stack, whether or not that has arrived.
    pub fn stack(&mut self) -> EntityId {
        self.read(|view| {
            Ok(view.keyed_id::<Stack>(&(view.keyed_id::<Agent>(&"assistant"), Stack::FIRST)))
        })
    }

    /// Saves a note.
    pub fn remember(&mut self, text: &str) -> EntityId {
        let stack = self.stack();
        self.write(|writer| note::remember(writer, Note::new(stack, text.into(), writer.now()))).id
    }

    /// Changes a note, if it can be changed.
    pub fn try_edit(&mut self, id: EntityId, edit: Edit) -> Result<(), Error> {
        self.store.write("test", |writer| note::edit(writer, &whole(id), edit).map(drop))
    }

    /// Changes a note's text.
    pub fn edit(&mut self, id: EntityId, text: &str) {
        self.try_edit(id, Edit { text: Some(text.into()), ..Edit::default() }).unwrap();
    }

    /// Forgets or recovers a note.
    pub fn set_forgotten(&mut self, id: EntityId, forgotten: bool) -> Result<(), Error> {
        self.store
            .write("test", |writer| note::set_forgotten(writer, &whole(id), forgotten).map(drop))
    }

    /// Erases an entity.
    pub fn erase(&mut self, id: EntityId) {
        self.write(|writer| Ok(writer.erase(id)?));
    }

    /// Removes `target` and all below it.
    pub fn remove(&mut self, target: DeviceId) {
        self.remove_with(target, &Removing::default());
    }

    /// Removes `target` as `how` says.
    pub fn remove_with(&mut self, target: DeviceId, how: &Removing) {
        self.write(|writer| Ok(writer.remove(target, how)?));
    }

    /// Whether it takes `device` for a member.
    pub fn counts_as_member(&mut self, device: DeviceId) -> bool {
        self.store.membership().unwrap().is_member(device)
    }

    /// A note's state.
    pub fn note(&mut self, id: EntityId) -> Option<Note> {
        self.read(|view| Ok(view.state(id)?))
    }

    /// The texts of the notes that are not forgotten, sorted.
    pub fn texts(&mut self) -> Vec<String> {
        let stack = self.stack();
        let notes = self.read(|view| note::newest(view, stack, false, u32::MAX));
        let mut texts: Vec<_> = notes.into_iter().map(|memory| memory.note.text).collect();
        texts.sort();
        texts
    }

    /// The texts that a search finds, best first.
    pub fn search(&mut self, query: &str) -> Vec<String> {
        let stack = self.stack();
        self.read(|view| search::search(view, stack, query, 10))
            .into_iter()
            .map(|hit| hit.memory.note.text)
            .collect()
    }

    /// Its state root.
    pub fn root(&mut self) -> Digest {
        self.read(|view| Ok(view.state_root()?))
    }

    /// Every event that it holds, in order of arrival.
    pub fn events(&mut self) -> Vec<RawEvent> {
        let events = self.read(|view| Ok(view.events_after(0, view.event_count(), usize::MAX)?));
        events.into_iter().map(|logged| logged.raw).collect()
    }

    /// Whether any body that it holds, void or hidden, has these bytes.
    pub fn holds_text(&mut self, text: &str) -> bool {
        let has = |body: &[u8]| body.windows(text.len()).any(|window| window == text.as_bytes());
        self.events().iter().any(|event| event.body.as_ref().is_some_and(|body| has(body)))
    }

    /// Pulls from its folder.
    pub fn pull(&mut self) -> Pulled {
        Folder::new(&self.folder).pull(&mut self.store, &mut |_, _| {}).unwrap()
    }

    /// Pushes to its folder.
    pub fn push(&mut self) -> Pushed {
        Folder::new(&self.folder).push(&mut self.store, &mut |_, _| {}).unwrap()
    }

    /// Pulls, and then pushes.
    pub fn sync_folder(&mut self) -> Pulled {
        let pulled = self.pull();
        self.push();
        pulled
    }

    /// Panics unless the whole home verifies.
    pub fn assert_verifies(&mut self) {
        assert_eq!(self.store.verify(&mut |_, _| {}).unwrap().problem, None);
    }
}
