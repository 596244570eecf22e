//! When the embedding model is loaded, and who fills in the vectors.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_memory::search::Meaning;
use meshnode_store::Home;

use crate::Session;

/// The model is unloaded after one to two of these without a search.
const IDLE: Duration = Duration::from_secs(120);

/// The folder of `home` that holds the embedding model.
pub fn folder(home: &Home) -> PathBuf {
    home.path().join("model")
}

/// Whether the embedding model has been fetched into `home`.
pub fn has_model(home: &Home) -> bool {
    meshnode_embedding::is_fetched(&folder(home))
}

/// Something costly that is kept only while it is being used.
pub(crate) struct WhileUsed<T>(Arc<Mutex<Option<Loaded<T>>>>);

struct Loaded<T> {
    value: T,
    is_used_since_tick: bool,
}

impl<T> Default for WhileUsed<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for WhileUsed<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send + 'static> WhileUsed<T> {
    /// Runs `work` on the value, which is first made by `load` if it is not there.
    fn with<R>(
        &self,
        load: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = match &mut *held {
            Some(loaded) => loaded,
            empty => {
                let loaded = empty.insert(Loaded { value: load()?, is_used_since_tick: true });
                self.tick_in_background();
                loaded
            }
        };
        loaded.is_used_since_tick = true;
        work(&mut loaded.value)
    }

    /// Starts a thread that ticks until the value is dropped, or until nobody else holds this.
    fn tick_in_background(&self) {
        let weak = Arc::downgrade(&self.0);
        thread::spawn(move || {
            loop {
                thread::sleep(IDLE);
                let Some(shared) = weak.upgrade() else { break };
                if !Self(shared).tick() {
                    break;
                }
            }
        });
    }

    /// Drops the value if it has not been used since the last tick. Says whether it is still there.
    fn tick(&self) -> bool {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &mut *held {
            Some(loaded) if loaded.is_used_since_tick => loaded.is_used_since_tick = false,
            _ => *held = None,
        }
        held.is_some()
    }
}

impl Session {
    /// Runs `work` with the model, if it is `wanted` and the home has it.
    pub fn with_meaning<T>(
        &mut self,
        wanted: bool,
        work: impl FnOnce(&mut Self, Option<&mut Meaning>) -> Result<T>,
    ) -> Result<T> {
        if !wanted || !has_model(&self.home) {
            return work(self, None);
        }
        let folder = folder(&self.home);
        self.meaning.clone().with(
            || Ok(Meaning::load(&folder)?),
            |meaning| {
                let output = work(self, Some(meaning));
                self.lacks_vectors |= meaning.is_behind;
                output
            },
        )
    }
}

#[test]
fn what_is_idle_for_a_whole_tick_is_dropped_and_loaded_again() {
    let held = WhileUsed::default();
    let get = |fresh: u8| held.with(|| Ok(fresh), |thing| Ok(*thing)).unwrap();
    assert_eq!(get(1), 1);
    assert!(held.tick());
    assert_eq!(get(2), 1);
    assert!(held.tick());
    assert!(!held.tick());
    assert_eq!(get(3), 3);
}
