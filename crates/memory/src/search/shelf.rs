//! The memories that one search may find, with each thread's side by side. Nothing else counts
//! towards any score, so a hidden turn neither lends its words to a neighbour nor borrows any.

use std::ops::Range;

use meshnode_proto::Time;
use meshnode_store::Row;
use rustc_hash::FxHashMap;

use crate::{Filter, Reader, Result, index::Mark};

pub(super) struct Item {
    /// Its thread's number here. A memory in none has a number to itself.
    pub thread: u32,
    pub time: Time,
    /// See [`Card::age`](crate::index::Card::age).
    place: Time,
    position: u32,
    pub row: Row,
    pub length: f32,
    pub asks: bool,
    pub says_when: bool,
    pub is_in_thread: bool,
}

impl Item {
    pub fn age(&self) -> (Time, u32, Row) {
        (self.place, self.position, self.row)
    }
}

pub(super) struct Shelf {
    pub items: Vec<Item>,
    pub threads: usize,
    pub mean_length: f32,
    /// From the earliest to the latest.
    pub times: Range<Time>,
    /// For each row, one more than its item's index, or 0.
    places: Vec<u32>,
}

impl Shelf {
    pub fn of(reader: &Reader, filter: &Filter) -> Result<Self> {
        let (mut items, mut numbers, mut threads) = (Vec::new(), FxHashMap::default(), 0);
        let (mut last, mut lengths, mut times) = (None, 0, Time(i64::MAX)..Time(i64::MIN));
        reader.select(filter, |card| {
            if !card.is_current() {
                return;
            }
            let thread = match (card.thread(), last) {
                (Some(key), Some((same, number))) if key == same => number,
                (Some(key), _) => last.insert((key, *numbers.entry(key).or_insert(threads))).1,
                (None, _) => threads,
            };
            threads += u32::from(thread == threads);
            let (place, position, row) = card.age();
            let time = card.time();
            (lengths, times) =
                (lengths + card.length(), times.start.min(time)..times.end.max(time));
            items.push(Item {
                thread,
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
        let mut places = vec![0; items.last().map_or(0, |item| item.row as usize + 1)];
        if !items.is_sorted_by_key(|item| (item.thread, item.age())) {
            items.sort_by_key(|item| (item.thread, item.age()));
        }
        (1..).zip(&items).for_each(|(place, item)| places[item.row as usize] = place);
        let mean_length = lengths.max(1) as f32 / items.len().max(1) as f32;
        Ok(Self { items, threads: threads as usize, mean_length, times, places })
    }

    /// The index of the item at `row`, if it is here.
    pub fn index_of(&self, row: Row) -> Option<usize> {
        (*self.places.get(row as usize)? as usize).checked_sub(1)
    }

    /// The index of the turn that is `steps` after the one at `index`, in its thread.
    pub fn beside(&self, index: usize, steps: isize) -> Option<usize> {
        let other = index.checked_add_signed(steps)?;
        (self.items.get(other)?.thread == self.items[index].thread).then_some(other)
    }
}
