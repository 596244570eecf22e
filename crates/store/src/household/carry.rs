//! Reading one household's log out, and writing its events again in another's.

use std::collections::BTreeSet;

use meshnode_proto::{Digest, EventId, Header, Time};

use crate::{Entity, Position, Result, View, Writer, refold, repeat::ADOPT};

impl View<'_> {
    /// Shows `visit` every entity, in the order in which they arrived.
    pub fn each_entity<E: From<crate::Error>>(
        &self,
        mut visit: impl FnMut(Entity) -> Result<(), E>,
    ) -> Result<(), E> {
        let rows = || -> Result<Vec<_>> {
            let mut select = self.states.prepare("SELECT n FROM states ORDER BY n")?;
            Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        };
        for row in rows()? {
            visit(self.entity_at(row)?)?;
        }
        Ok(())
    }

    /// The spaces that hold local records, but for the store's own.
    pub fn local_spaces(&self) -> Result<Vec<String>> {
        let mut select = self.log.prepare("SELECT DISTINCT space FROM local WHERE space != ?")?;
        Ok(select.query_map([crate::local::OWN], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

impl Writer<'_> {
    /// Runs `write` with `time` as the time that its events claim.
    pub fn backdated<T, E: From<crate::Error>>(
        &mut self,
        time: Time,
        write: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let before: Position = self.last;
        let now = std::mem::replace(&mut self.now, time);
        let written = write(self);
        self.now = now;
        // The events claim `time`, but they arrived now.
        let record_arrival = || -> Result<usize> {
            let mut update =
                self.log.prepare_cached("UPDATE events SET received = ? WHERE n > ?")?;
            Ok(update.execute((now.0, before))?)
        };
        record_arrival()?;
        written
    }

    /// The trigger by which a copy of `event` [is second-hand](View::is_second_hand).
    pub fn second_hand_trigger(event: EventId) -> String {
        format!("{ADOPT}{event}")
    }

    /// Signs an event with the entity, parents, rule, time and commitment of `model`. The parents
    /// need not be the entity's heads, so this can write changes that are concurrent.
    ///
    /// The entity is left as that event saw it, until [`Writer::merge_branches`].
    pub fn commit_like(
        &mut self,
        model: &Header,
        payload: Vec<u8>,
        trigger: String,
    ) -> Result<EventId> {
        let entity = self.entity(model.entity)?;
        let row = entity.as_ref().map(|entity| entity.row);
        if let Some(entity) = entity.filter(|entity| entity.heads != model.parents) {
            self.rewind(entity, &model.parents)?;
        }
        let commitment = model.commitment.as_ref().and_then(|bytes| bytes[..].try_into().ok());
        let event = self.backdated(model.time, |writer| {
            writer.sign(model.entity, &model.rule, payload, trigger, commitment.map(Digest))
        });
        // A checkpoint must cover all of an entity's events, and one saved now would not.
        if let Some(row) = row.filter(|row| self.late.contains(row)) {
            refold::drop_checkpoints(self.states, row, 0)?;
        }
        event
    }

    /// Gives the entities that [`Writer::commit_like`] has changed the fold of all their events.
    pub fn merge_branches(&mut self) -> Result<()> {
        if self.late.is_empty() { Ok(()) } else { self.settle() }
    }

    /// Stores `entity` as the fold of `parents` and their ancestors alone.
    fn rewind(&mut self, entity: Entity, parents: &[EventId]) -> Result<()> {
        let mut events = refold::load(self, entity.row, 0)?;
        let mut ancestors: BTreeSet<_> = parents.iter().copied().collect();
        for event in events.iter().rev() {
            if ancestors.contains(&event.id) {
                ancestors.extend(&event.header.parents);
            }
        }
        events.retain(|event| ancestors.contains(&event.id));

        refold::drop_checkpoints(self.states, entity.row, 0)?;
        let mut earlier = Entity::empty(entity.row, entity.id);
        refold::fold_onto(self, &mut earlier, &events)?;
        self.late.insert(entity.row);
        self.update(entity.fold.state, earlier)
    }
}
