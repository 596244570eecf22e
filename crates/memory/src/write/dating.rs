//! When a memory is from, even if the clock is wrong or it was said before.

use meshnode_proto::{
    EventId, Time,
    millis::{DAY, HOUR},
};

use super::Author;
use crate::{
    Entry, Field, Kind, Memory, Result, Stack, Value, index::card::stack_key, model::rules::Restate,
};

const YEAR: i64 = 365 * DAY;
/// The start of 2026. No meshnode ran before it, so a clock that says so is wrong.
const EARLIEST_CLOCK: Time = Time(1_767_225_600_000);

impl Author<'_, '_> {
    /// The time of what is written now. Under a clock that cannot be right, that is just after all
    /// that is known.
    pub(super) fn time_of_writing(&self) -> Result<Time> {
        if let Some(given) = self.time {
            return Ok(given);
        }
        if self.now() >= EARLIEST_CLOCK {
            return Ok(self.now());
        }
        let stack = self.writer.state::<Stack>(self.lens.stacks[0])?;
        let mut latest = stack.map_or(self.now(), |stack| stack.created);
        self.reader().cards(|card| latest = latest.max(card.time()))?;
        Ok(latest.plus(1))
    }

    /// Has a new checkpoint sort after those of its stack that are known here, if by their times it
    /// would not. One that is over a year ahead needs no such care, since no query believes it.
    pub(super) fn place_after_known_checkpoints(&self, new: &mut Memory) -> Result<()> {
        let stack = stack_key(new.stack);
        let mut latest = new.time;
        let mut would_lose_a_tie = false;
        self.reader().cards(|card| {
            let is_rival = card.kind() == Kind::Checkpoint && card.stack() == stack;
            if is_rival && card.claimed_place() < new.time.plus(YEAR) {
                latest = latest.max(card.claimed_place());
                // At one place, a checkpoint that was given its position sorts last.
                let was_placed = card.claimed_place() > card.time();
                would_lose_a_tie |= was_placed && card.claimed_place() == new.time;
            }
        })?;
        if latest > new.time || would_lose_a_tie {
            // A checkpoint's position is its place in seconds. See `Card::claimed_place`.
            let seconds = (latest.0 / 1000 + 1).min(u32::MAX.into());
            new.put(Field::Position, Some(Value::Number(seconds)));
        }
        Ok(())
    }

    /// Records that `entry` was said again, unless that is no news: it was said at that very time,
    /// or within the hour and with nothing else in its stack since.
    pub(super) fn restate(&mut self, entry: &Entry) -> Result<Option<EventId>> {
        let time = self.time_of_writing()?;
        let memory = &entry.memory;
        if memory.times_said().contains(&time) {
            return Ok(None);
        }
        let last = memory.last_said();
        let is_within_the_hour = last <= time && time < last.plus(HOUR);
        if self.time.is_none() && is_within_the_hour {
            let stack = stack_key(memory.stack);
            let mut newest = None;
            self.reader().cards(|card| {
                if card.stack() == stack {
                    newest = newest.max(Some(card.age()));
                }
            })?;
            if newest.is_some_and(|(.., row)| row == entry.row) {
                return Ok(None);
            }
        }
        Ok(Some(self.writer.commit(entry.id, &Restate { time })?))
    }
}
