//! What two devices' concurrent changes to one note come to.

use meshnode_memory::note::{self, Edit, Value, clean_tags};
use meshnode_proto::Time;
use meshnode_simulations::{assert_same_state, sync};
use meshnode_store::Moment;

use crate::{household, live_and_by_folder};

const CENTURY: i64 = 100 * 365 * 24 * 60 * 60 * 1000;

#[test]
fn the_later_edit_wins_and_the_other_waits_to_be_settled() {
    let (_household, [mut a, mut b]) = household();
    let (id, stack) = (a.remember("Ines lives in Leeds"), a.stack());
    sync(&mut a, &mut b);
    a.edit(id, "Ines lives in York");
    b.edit(id, "Ines lives in Porto");
    sync(&mut a, &mut b);
    assert_eq!(a.texts(), ["Ines lives in Porto"]);
    let conflicts = a.read(|view| note::conflicts(view, stack));
    let sides: Vec<_> = conflicts[0]
        .versions
        .iter()
        .map(|v| (v.number, v.value.clone(), v.written.unwrap().1))
        .collect();
    let text = |city| Value::Text(format!("Ines lives in {city}"));
    assert_eq!(sides, [(1, text("Porto"), b.id()), (2, text("York"), a.id())]);

    b.write(|writer| note::settle(writer, &id.short().parse().unwrap(), 2));
    sync(&mut a, &mut b);
    assert_eq!(a.search("Ines"), ["Ines lives in York"]);
    assert_eq!(a.read(|view| note::conflicts(view, stack)), []);
    assert_same_state([&mut a, &mut b]);
}

#[test]
fn different_fields_equal_values_and_tags_merge_without_conflict() {
    let (_household, [mut a, mut b]) = household();
    let id = a.remember("old");
    sync(&mut a, &mut b);
    a.try_edit(id, Edit { text: Some("new".into()), tag: clean_tags(["home"]), ..Edit::default() })
        .unwrap();
    let importance = "0.9".parse().ok();
    b.try_edit(
        id,
        Edit { text: Some("new".into()), importance, tag: clean_tags(["car"]), ..Edit::default() },
    )
    .unwrap();
    sync(&mut a, &mut b);
    let note = a.note(id).unwrap();
    assert_eq!(
        (&*note.text, Some(note.importance), note.tags),
        ("new", importance, clean_tags(["car", "home"]))
    );
    assert_eq!(note.rivals, []);
}

#[test]
fn a_forgotten_memory_stays_forgotten_through_offline_edits() {
    live_and_by_folder(|meet| {
        let (_household, [mut a, mut b]) = household();
        let (forgotten, other) = (a.remember("to forget"), a.remember("other"));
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
    assert_eq!(b.note(id).unwrap().rivals, []);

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
    let before_all = a.store.read_past(&Moment::Time(Time(0)), None, &mut |_, _| {}, note::count);
    assert_eq!((before_all.unwrap().0, a.root()), (0, present));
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
        let note = a.note(id).unwrap();
        assert_eq!(
            (&*note.text, note.rivals.len(), &note.rivals[0].0),
            (by_b, 1, &Value::Text(by_a.into()))
        );
    }
}
