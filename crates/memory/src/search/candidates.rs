//! The memories that one search may find, with the turns of each thread side by side.
//!
//! No other memory counts towards any score, so a hidden turn neither lends its words to a
//! neighbour nor borrows any.

use std::ops::Range;

use meshnode_proto::Time;
use meshnode_store::Row;
use rustc_hash::FxHashMap;

use crate::{Filter, Reader, Result, index::Mark};

/// What ranking needs to know of one memory.
pub(super) struct Candidate {
    /// The number of its thread in this search. A memory in no thread has a number to itself.
    pub thread: u32,
    pub time: Time,
    /// The time by which the memory sorts from old to new: the first part of
    /// [`Card::age`](crate::index::Card::age).
    place: Time,
    position: u32,
    pub row: Row,
    /// Its number of tokens.
    pub length: f32,
    /// Whether it ends with a question.
    pub asks: bool,
    /// Whether it has a word such as "yesterday".
    pub says_when: bool,
    pub is_in_thread: bool,
}

impl Candidate {
    /// The key that sorts candidates from old to new.
    pub fn age(&self) -> (Time, u32, Row) {
        (self.place, self.position, self.row)
    }
}

/// Numbers threads from 0, in the order in which they are met.
#[derive(Default)]
struct ThreadNumbers {
    count: u32,
    by_key: FxHashMap<i64, u32>,
    /// The last key and its number. Turns of one thread mostly come together, so this spares look-ups.
    last: Option<(i64, u32)>,
}

impl ThreadNumbers {
    /// The number of the thread with this key, or a new number for a memory in no thread.
    fn number_of(&mut self, key: Option<i64>) -> u32 {
        let unused = self.count;
        let number = match (key, self.last) {
            (Some(key), Some((last_key, number))) if key == last_key => number,
            (Some(key), _) => {
                let number = *self.by_key.entry(key).or_insert(unused);
                self.last = Some((key, number));
                number
            }
            (None, _) => unused,
        };
        if number == unused {
            self.count += 1;
        }
        number
    }
}

/// All candidates of one search. Scores are kept in lists that share the indexes of `items`.
pub(super) struct Candidates {
    /// Sorted by thread, and then from old to new.
    pub items: Vec<Candidate>,
    pub thread_count: usize,
    pub mean_length: f32,
    /// From the time of the earliest candidate to that of the latest.
    pub times: Range<Time>,
    /// For each row, one more than its candidate's index, or 0 if it is no candidate.
    index_by_row: Vec<u32>,
}

impl Candidates {
    /// The current memories that `filter` chooses.
    pub fn select(reader: &Reader, filter: &Filter) -> Result<Self> {
        let mut items = Vec::new();
        let mut threads = ThreadNumbers::default();
        let mut total_length = 0;
        let mut times = Time(i64::MAX)..Time(i64::MIN);
        reader.select(filter, |card| {
            if !card.is_current() {
                return;
            }
            let (place, position, row) = card.age();
            let time = card.time();
            total_length += card.length();
            times = times.start.min(time)..times.end.max(time);
            items.push(Candidate {
                thread: threads.number_of(card.thread()),
                time,
                place,
                position: position as u32,
                row,
                length: card.length() as f32,
                asks: card.is(Mark::Asks),
                says_when: card.is(Mark::SaysWhen),
                is_in_thread: card.thread().is_some(),
            });
        })?;
        // The items are still in order of row, so the last has the highest.
        let row_count = items.last().map_or(0, |item| item.row as usize + 1);
        if !items.is_sorted_by_key(|item| (item.thread, item.age())) {
            items.sort_by_key(|item| (item.thread, item.age()));
        }
        let mut index_by_row = vec![0; row_count];
        for (index, item) in items.iter().enumerate() {
            index_by_row[item.row as usize] = index as u32 + 1;
        }
        let mean_length = total_length.max(1) as f32 / items.len().max(1) as f32;
        Ok(Self { items, thread_count: threads.count as usize, mean_length, times, index_by_row })
    }

    /// The index of the memory at `row`, if it is a candidate.
    pub fn index_of(&self, row: Row) -> Option<usize> {
        let entry = *self.index_by_row.get(row as usize)?;
        (entry as usize).checked_sub(1)
    }

    /// The index of the turn that is `steps` after the one at `index`, in the same thread.
    pub fn neighbour(&self, index: usize, steps: isize) -> Option<usize> {
        let other = index.checked_add_signed(steps)?;
        let is_same_thread = self.items.get(other)?.thread == self.items[index].thread;
        is_same_thread.then_some(other)
    }
}
