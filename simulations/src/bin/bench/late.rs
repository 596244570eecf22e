//! An event that arrives a day late, for an entity that has been changed every minute for ten weeks.

use meshnode_memory::{Edit, Field, Value};
use meshnode_proto::{millis::MINUTE, sync::Replica};
use meshnode_simulations::{Household, sync};

use crate::{
    measure::{Cost, in_process},
    table,
};

const EVENTS: usize = 100_000;
const EVENTS_A_DAY: usize = 24 * 60;

pub fn report() {
    let mut household = Household::new(1);
    let mut a = household.found("a");
    let mut others = ["b", "c", "d"].map(|name| household.invite(&mut a, name));
    let id = a.remember("reading 0");
    // The early changes are written together, since only their number matters.
    let edit = |n| Edit::setting(Field::Text, Value::Text(format!("reading {n}")));
    a.author(|author| {
        for n in 1..EVENTS - EVENTS_A_DAY {
            author.edit(&id.into(), edit(n))?;
        }
        Ok(())
    })
    .unwrap();
    let late = others.each_mut().map(|other| {
        sync(other, &mut a);
        other.edit(id, "a correction");
        other.read(|view| Ok(view.event_at(view.event_count())?.raw))
    });
    for n in EVENTS - EVENTS_A_DAY..EVENTS {
        household.wait(MINUTE);
        a.edit(id, &format!("reading {n}"));
    }
    let take = |event| in_process(|| assert_eq!(a.store.add_events(vec![event]).unwrap().added, 1));
    table::heading("on an entity with 100,000 events, one a minute");
    table::row("taking in one that is a day late", Cost::median(late.into_iter().map(take)), "");
}
