//! What two devices' concurrent changes to one note come to.

use meshnode_memory::{Edit, Field, Value};
use meshnode_proto::Time;
use meshnode_simulations::{assert_same_state, fields, sync};
use meshnode_store::Moment;

use crate::{count_at, household, live_and_by_folder};

const CENTURY: i64 = 100 * 365 * 24 * 60 * 60 * 1000;

#[test]
fn the_later_edit_wins_and_the_other_waits_to_be_settled() {
    let (_household, [mut a, mut b]) = household();
    let id = a.remember("Ines lives in Leeds");
    sync(&mut a, &mut b);
    a.edit(id, "Ines lives in York");
    b.edit(id, "Ines lives in Porto");
    sync(&mut a, &mut b);
    assert_eq!(a.texts(), ["Ines lives in Porto"]);
    let conflicts = a.recall(|reader| reader.conflicts());
    let sides: Vec<_> = conflicts[0]
        .versions
        .iter()
        .map(|v| (v.number, v.value.1.clone().unwrap(), v.written.unwrap().1))
        .collect();
    let text = |city| Value::Text(format!("Ines lives in {city}"));
    assert_eq!(sides, [(1, text("Porto"), b.id()), (2, text("York"), a.id())]);

    b.author(|author| author.settle(&id.into(), 2)).unwrap();
    sync(&mut a, &mut b);
    assert_eq!(a.search("Ines"), ["Ines lives in York"]);
    assert_eq!(a.recall(|reader| reader.conflicts()), []);
    assert_same_state([&mut a, &mut b]);
}

#[test]
fn different_fields_equal_values_and_tags_merge_without_conflict() {
    let (_household, [mut a, mut b]) = household();
    let id = a.remember("old");
    sync(&mut a, &mut b);
    let edit = |typed| Edit { values: fields("new", typed), ..Edit::default() };
    a.try_edit(id, edit(&[(Field::Tags, "home")])).unwrap();
    b.try_edit(id, edit(&[(Field::Tags, "car"), (Field::Importance, "0.9")])).unwrap();
    sync(&mut a, &mut b);
    let note = a.memory(id).unwrap();
    assert_eq!(
        note.fields,
        fields("new", &[(Field::Tags, "car"), (Field::Tags, "home"), (Field::Importance, "0.9")])
    );
    assert_eq!(note.rivals, []);
}

#[test]
fn a_forgotten_memory_stays_forgotten_through_offline_edits() {
    live_and_by_folder(|meet| {
        let (_household, [mut a, mut b]) = household();
        let forgotten = a.remember("to forget");
        let other = a.remember("other");
        meet(&mut a, &mut b);
        a.set_forgotten(forgotten, true).unwrap();
        b.edit(other, "other, edited");
        b.edit(forgotten, "to forget, edited");
        meet(&mut a, &mut b);
        assert_eq!(b.search("edited"), ["other, edited"]);
        assert_same_state([&mut a, &mut b]);
    });
}

#[test]
fn a_clock_a_century_ahead_poisons_nothing_later() {
    let (household, [mut a, mut b]) = household();
    b.set_skew(CENTURY);
    let id = b.remember("from the future");
    sync(&mut a, &mut b);
    a.edit(id, "corrected today");
    sync(&mut a, &mut b);
    assert_eq!(b.texts(), ["corrected today"]);
    assert_eq!(b.memory(id).unwrap().rivals, []);

    // The edit shows that the note was there before it, whatever time the note claims.
    let now = Moment::Time(household.now());
    assert_eq!(
        a.store.read_past(&now, None, &mut |_, _| {}, |view| view.state_root()).unwrap(),
        a.root()
    );
}

#[test]
fn the_past_has_the_roots_that_the_present_had() {
    let (household, [mut a]) = household();
    let id = a.remember("first");
    let mut seen = Vec::new();
    for text in ["second", "third"] {
        let last = a.read(|view| Ok(view.event_at(view.event_count())?));
        seen.extend([(Moment::Event(last), a.root()), (Moment::Time(household.now()), a.root())]);
        household.wait(1000);
        a.edit(id, text);
    }
    let present = a.root();
    for (moment, root) in seen {
        assert_eq!(
            a.store.read_past(&moment, None, &mut |_, _| {}, |view| view.state_root()).unwrap(),
            root
        );
    }
    assert_eq!((count_at(&mut a, &Moment::Time(Time(0))), a.root()), (0, present));
}

#[test]
fn settling_one_conflict_two_ways_is_a_conflict() {
    let (_household, [mut a, mut b]) = household();
    let id = a.remember("start");
    for (by_a, by_b) in [("York", "Porto"), ("Porto", "York")] {
        sync(&mut a, &mut b);
        a.edit(id, by_a);
        b.edit(id, by_b);
        sync(&mut a, &mut b);
        let note = a.memory(id).unwrap();
        assert_eq!(
            (note.text(), note.rivals.len(), &note.rivals[0].1),
            (by_b, 1, &Some(by_a.into()))
        );
    }
}
