//! Which version of each memory a caller was last shown, so that its edits can be checked against that.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use meshnode_memory::{Record, Rewording, Sight, Sighting};
use meshnode_proto::{EntityId, IdPrefix};

use crate::{Authority, Session};

/// A caller's sightings are dropped once it has this many. Its next edits are then checked as if
/// it had just started.
const MAX_SIGHTINGS: usize = 1 << 16;

/// The most of one text that a model is given in a list. `show` gives more.
pub const LISTED_BYTES: usize = 1000;
/// The most of a text that `show` gives a model at once.
pub const SHOWN_BYTES: usize = 24_000;

type ByMemory = BTreeMap<EntityId, Sighting>;

/// The sightings of each front and client that this process serves.
#[derive(Clone, Default)]
pub(crate) struct Sightings(Arc<Mutex<BTreeMap<String, ByMemory>>>);

impl Sightings {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, ByMemory>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session {
    /// Runs `work` on the sightings of this session's caller.
    fn with_sightings<T>(&self, work: impl FnOnce(&mut ByMemory) -> T) -> T {
        let mut all = self.sightings.lock();
        let own = all.entry(self.caller().front.clone()).or_default();
        if own.len() >= MAX_SIGHTINGS {
            own.clear();
        }
        work(own)
    }

    /// Notes that the caller is given `records`. A model gets up to `model_bytes` of each text.
    pub fn note_shown<'a>(
        &self,
        records: impl IntoIterator<Item = &'a Record>,
        model_bytes: usize,
    ) {
        let most = if self.caller().is_model { model_bytes } else { usize::MAX };
        self.with_sightings(|seen| {
            for Record { entry, .. } in records.into_iter().take(MAX_SIGHTINGS) {
                let mut sighting = Sighting::of(&entry.memory);
                sighting.is_whole = entry.memory.text().len() <= most;
                seen.insert(entry.id, sighting);
            }
        });
    }

    /// Notes that the caller is given a brief with these memories, which cuts their texts.
    pub fn note_briefed(&self, ids: impl IntoIterator<Item = EntityId>) {
        self.with_sightings(|seen| {
            for id in ids {
                seen.entry(id).and_modify(|sighting| sighting.is_whole = false);
            }
        });
    }

    /// Notes that a refusal has quoted the memory `id` to the caller.
    pub fn note_quoted(&self, id: EntityId, sighting: Sighting) {
        self.with_sightings(|seen| seen.insert(id, sighting));
    }

    /// Notes the caller's own changes. It knows their result if it knew what they were made to.
    pub fn note_reworded(&self, rewordings: Vec<Rewording>) {
        self.with_sightings(|seen| {
            for Rewording { id, before, mut after, is_whole_text } in rewordings {
                let knew = seen.get(&id).is_some_and(|sighting| sighting.is_of_version(before));
                if knew || is_whole_text {
                    after.is_whole = false;
                    seen.insert(id, after);
                }
            }
        });
    }

    /// What is known of the version of the memory `id` that the caller has.
    pub fn sight_of(&self, id: &IdPrefix) -> Sight {
        let seen = self.with_sightings(|seen| {
            seen.iter().find(|(whole, _)| id.matches(whole)).map(|(_, sighting)| *sighting)
        });
        match (seen, self.caller().authority) {
            (Some(sighting), Authority::Agent) => Sight::Of(sighting),
            (Some(mut sighting), Authority::Owner) => {
                sighting.is_whole = true;
                Sight::Of(sighting)
            }
            (None, Authority::Owner) => Sight::Present,
            (None, Authority::Agent) if self.caller().is_model => Sight::UnknownToModel,
            (None, Authority::Agent) => Sight::UnknownToProgram,
        }
    }
}
