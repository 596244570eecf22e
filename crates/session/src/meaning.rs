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

pub fn folder(home: &Home) -> PathBuf {
    home.path().join("model")
}

pub fn has_model(home: &Home) -> bool {
    meshnode_embedding::is_fetched(&folder(home))
}

/// Something costly that is kept only while it is being used.
pub(crate) struct WhileUsed<T>(Arc<Mutex<Option<(T, bool)>>>);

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
    fn with<R>(
        &self,
        load: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (thing, is_used) = match &mut *held {
            Some(held) => held,
            none => {
                let (loaded, weak) = (none.insert((load()?, true)), Arc::downgrade(&self.0));
                let tick = move || weak.upgrade().is_some_and(|held| Self(held).tick());
                thread::spawn(move || while (thread::sleep(IDLE), tick()).1 {});
                loaded
            }
        };
        *is_used = true;
        work(thing)
    }

    /// Drops it if it has not been used since the last tick. Says whether it is still there.
    fn tick(&self) -> bool {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.take_if(|(_, is_used)| !std::mem::take(is_used));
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
    assert_eq!((get(1), held.tick(), get(2), held.tick()), (1, true, 1, true));
    assert_eq!((held.tick(), get(3)), (false, 3));
}
