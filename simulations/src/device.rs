//! One simulated device, with shortcuts for what a person does on it. Most panic on failure.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
};

use meshnode_identity::Agent;
use meshnode_memory::{
    Author, Edit, Error, Field, Filter, Kind, Lens, Memory, Reader, Stack, Values,
    search::{self, Query},
};
use meshnode_mesh::{Folder, Pulled, Pushed};
use meshnode_proto::{DeviceId, Digest, EntityId, RawEvent, sync::Replica};
use meshnode_store::{Registry, Removing, Store, View, Writer};

/// One device of a simulated household.
pub struct Device {
    /// The device's store.
    pub store: Store,
    /// The folder that the device syncs through.
    pub folder: PathBuf,
    /// How many milliseconds the device's clock is ahead of the true time.
    pub(crate) skew: Arc<AtomicI64>,
}

/// Builds a memory's fields from `text`, unless that is empty, and from values as they are typed.
/// A list field may be given more than once.
pub fn fields(text: &str, typed: &[(Field, &str)]) -> Values {
    let mut values = Values::new();
    if !text.is_empty() {
        values.insert(Field::Text, text.into());
    }
    for &(field, typed) in typed {
        let mut value = field.parse(typed, &jiff::tz::TimeZone::UTC).unwrap();
        if let Some(earlier) = values.get(&field) {
            value = field.list(earlier.texts().iter().chain(value.texts()));
        }
        values.insert(field, value);
    }
    values
}

impl Device {
    /// The device's id.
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

    /// Runs `read` on a view of the store.
    pub fn read<T>(&mut self, read: impl FnOnce(&View) -> Result<T, Error>) -> T {
        self.store.read(read).unwrap()
    }

    /// Runs `write` in one transaction.
    pub fn write<T>(&mut self, write: impl FnOnce(&mut Writer) -> Result<T, Error>) -> T {
        self.store.write("test", write).unwrap()
    }

    /// The owner's lens on the first agent's first stack, whether or not that has arrived.
    pub fn lens(&mut self) -> Lens {
        self.read(|view| {
            let agent = view.keyed_id::<Agent>(&"assistant");
            Ok(Lens::owner(agent, Stack::id(view, agent, Stack::FIRST)))
        })
    }

    /// Reads its memories through `lens`.
    pub fn recall_as<T>(
        &mut self,
        lens: &Lens,
        read: impl FnOnce(&Reader) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let now = self.store.ambient.now();
        self.store.read(|view| read(&Reader::new(view, lens, now)))
    }

    /// Reads its memories as the owner.
    pub fn recall<T>(&mut self, read: impl FnOnce(&Reader) -> Result<T, Error>) -> T {
        let lens = self.lens();
        self.recall_as(&lens, read).unwrap()
    }

    /// Changes its memories through `lens`.
    pub fn author_as<T>(
        &mut self,
        lens: &Lens,
        write: impl FnOnce(&mut Author) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.store.write("test", |writer| write(&mut Author::new(writer, lens)))
    }

    /// Changes its memories as the owner.
    pub fn author<T>(
        &mut self,
        write: impl FnOnce(&mut Author) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let lens = self.lens();
        self.author_as(&lens, write)
    }

    /// Saves a memory, with fields as they would be typed.
    pub fn add(&mut self, kind: Kind, text: &str, typed: &[(Field, &str)]) -> EntityId {
        self.author(|author| author.add(kind, fields(text, typed))).unwrap().id
    }

    /// Saves a note.
    pub fn remember(&mut self, text: &str) -> EntityId {
        self.add(Kind::Note, text, &[])
    }

    /// Changes a memory, if it can be changed.
    pub fn try_edit(&mut self, id: EntityId, edit: Edit) -> Result<(), Error> {
        self.author(|author| author.edit(&id.into(), edit))?;
        Ok(())
    }

    /// Changes a memory's text.
    pub fn edit(&mut self, id: EntityId, text: &str) {
        self.try_edit(id, Edit::setting(Field::Text, text.into())).unwrap();
    }

    /// Forgets or recovers a memory.
    pub fn set_forgotten(&mut self, id: EntityId, forgotten: bool) -> Result<(), Error> {
        self.author(|author| {
            if forgotten { author.forget(&id.into(), None) } else { author.recover(&id.into()) }
        })?;
        Ok(())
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

    /// Whether `device` is a member, as far as this device knows.
    pub fn counts_as_member(&mut self, device: DeviceId) -> bool {
        self.store.membership().unwrap().is_member(device)
    }

    /// A memory's state.
    pub fn memory(&mut self, id: EntityId) -> Option<Memory> {
        self.read(|view| Ok(view.state(id)?))
    }

    /// The texts of the memories that are not forgotten, sorted.
    pub fn texts(&mut self) -> Vec<String> {
        let entries = self.recall(|reader| reader.newest(&Filter::default(), false, usize::MAX));
        let mut texts: Vec<_> =
            entries.iter().map(|entry| entry.memory.text().to_owned()).collect();
        texts.sort();
        texts
    }

    /// The texts that a search finds, best first.
    pub fn search(&mut self, query: &str) -> Vec<String> {
        let hits = self.recall(|reader| search::search(reader, &Query::new(query, 10), None));
        hits.iter().map(|hit| hit.record.entry.memory.text().to_owned()).collect()
    }

    /// The state root, which is equal on devices that agree.
    pub fn root(&mut self) -> Digest {
        self.read(|view| Ok(view.state_root()?))
    }

    /// Every event that it holds, in order of arrival.
    pub fn events(&mut self) -> Vec<RawEvent> {
        let events = self.read(|view| Ok(view.events_after(0, view.event_count(), usize::MAX)?));
        events.into_iter().map(|logged| logged.raw).collect()
    }

    /// Whether `text` is in the body of any event here, even a void or hidden one.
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
