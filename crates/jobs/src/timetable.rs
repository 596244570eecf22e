//! Which of a job's slots this device has dealt with. It holds through restarts and clock jumps.

use meshnode_proto::Time;
use serde::{Deserialize, Serialize};

use crate::Schedule;

/// Each gap, such as a night's sleep, starts a new stretch. The oldest beyond this many are
/// dropped.
const MAX_STRETCHES: usize = 256;
/// Missed slots are counted up to here.
pub(crate) const MAX_COUNTED: usize = 1000;
/// The search for the last of many missed slots starts with this span, and doubles it.
const FIRST_SPAN_MILLIS: i64 = meshnode_proto::millis::MINUTE;
const MAX_DOUBLINGS: u32 = 40;

/// One job's progress through its schedule on this device.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Timetable {
    /// The slots up to here are past. It follows the clock back.
    pub cursor: Time,
    /// The first and last slot of each stretch in which all were taken. Only these are never run
    /// again, so a clock that was once set to 2099 does not hold a job up until then.
    taken: Vec<(Time, Time)>,
}

/// Some slots that have come.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Due {
    pub first: Time,
    pub last: Time,
    /// How many there are, up to [`MAX_COUNTED`].
    pub count: usize,
}

impl Timetable {
    /// The first slot after `time` that was not taken.
    pub fn next(&self, schedule: &Schedule, mut time: Time) -> Option<Time> {
        loop {
            let slot = schedule.next(time)?;
            match self.taken.iter().find(|(first, last)| (*first..=*last).contains(&slot)) {
                Some(&(_, last)) => time = last,
                None => return Some(slot),
            }
        }
    }

    /// The slots after `after`, up to `until`, that were not taken.
    fn between(&self, schedule: &Schedule, after: Time, until: Time) -> impl Iterator<Item = Time> {
        let slots =
            std::iter::successors(self.next(schedule, after), |&slot| self.next(schedule, slot));
        slots.take_while(move |slot| *slot <= until)
    }

    /// Sums up the slots after `after`, up to `until`, that were not taken.
    pub fn due(&self, schedule: &Schedule, after: Time, until: Time) -> Option<Due> {
        let slots: Vec<Time> = self.between(schedule, after, until).take(MAX_COUNTED).collect();
        let first = *slots.first()?;
        let mut last = *slots.last()?;
        if slots.len() == MAX_COUNTED {
            last = self.last_between(schedule, last, until).unwrap_or(last);
        }
        Some(Due { first, last, count: slots.len() })
    }

    /// The last slot of [`Timetable::between`]. Looking ever further back from `until` finds it
    /// without going through all the earlier slots.
    fn last_between(&self, schedule: &Schedule, after: Time, until: Time) -> Option<Time> {
        (0..MAX_DOUBLINGS).find_map(|doublings| {
            let span = FIRST_SPAN_MILLIS << doublings;
            let start = until.plus(-span).max(after);
            self.between(schedule, start, until).last()
        })
    }

    /// Moves the cursor back with a clock that has gone back.
    pub fn follow(&mut self, now: Time) {
        self.cursor = self.cursor.min(now);
        // Once the clock has come forward again, the slots that were missed before the last one
        // taken must not be missed a second time.
        if let Some(&(_, last_taken)) = self.taken.last()
            && last_taken <= now
        {
            self.cursor = self.cursor.max(last_taken);
        }
    }

    /// Marks `slot` as taken.
    pub fn take(&mut self, schedule: &Schedule, slot: Time) {
        self.cursor = self.cursor.max(slot);
        match self.taken.last_mut() {
            Some((_, last)) if schedule.next(*last) == Some(slot) => *last = slot,
            _ => self.taken.push((slot, slot)),
        }
        let excess = self.taken.len().saturating_sub(MAX_STRETCHES);
        self.taken.drain(..excess);
    }
}
