//! Erasing is final, but for a week the recovery phrase can undo another device's.

use meshnode_memory::{Edit, Field};
use meshnode_proto::{Time, erasure::WEEK, sync::Direction};
use meshnode_simulations::{Device, Household, Link, assert_same_state, sync};
use meshnode_store::{Moment, Removing};

use crate::{DAY, count_at, household, live_and_by_folder};

#[test]
fn an_erase_takes_concurrent_edits_and_the_past_with_it() {
    live_and_by_folder(|meet| {
        let (household, [mut a, mut b]) = household();
        let id = a.remember("secret one");
        meet(&mut a, &mut b);
        let before = Moment::Time(household.now());
        a.erase(id);
        b.edit(id, "secret two");
        meet(&mut b, &mut a);
        for device in [&mut a, &mut b] {
            assert!(!device.holds_text("secret") && device.search("secret").is_empty());
            assert!(device.try_edit(id, Edit::setting(Field::Text, "again".into())).is_err());
            let then =
                device.store.read_past(&before, None, &mut |_, _| {}, |view| view.entity(id));
            assert_eq!(then.unwrap().unwrap().fold.state, None);
        }
        assert_same_state([&mut a, &mut b]);
    });
}

#[test]
fn an_erase_takes_each_device_s_account_of_a_trouble_with_it() {
    let (_household, [mut a, mut b]) = household();
    let id = a.remember("secret");
    let other = a.remember("other");
    sync(&mut a, &mut b);
    for device in [&mut a, &mut b] {
        device.write(|writer| {
            Ok([id, other].iter().try_for_each(|&id| writer.note_trouble(id, "secret?"))?)
        });
    }
    a.erase(id);
    sync(&mut a, &mut b);
    a.write(|writer| Ok(writer.note_trouble(id, "secret, too late")?));
    for device in [&mut a, &mut b] {
        let troubles = [id, other].map(|id| device.store.read(|view| view.trouble(id)).unwrap());
        assert_eq!(troubles, [None, Some("secret?".to_owned())]);
    }
}

/// The stolen device erases one memory, which the owner's device then carries out. Returns the
/// time of the theft.
fn steal_and_erase(household: &Household, owner: &mut Device, stolen: &mut Device) -> Time {
    let id = owner.remember("precious");
    sync(owner, stolen);
    let theft = household.now();
    stolen.erase(id);
    sync(owner, stolen);
    theft
}

fn remove_since(owner: &mut Device, stolen: &Device, theft: Time) {
    owner.remove_with(stolen.id(), &Removing { since: Some(theft), ..Removing::default() });
}

fn restore(household: &Household, device: &mut Device) -> usize {
    device.write(|writer| Ok(writer.restore_sealed(&household.phrase.recovery_key())?))
}

/// How many erases `device` can still undo, after a write has looked at its clock.
fn held(device: &mut Device) -> usize {
    device.write(|_| Ok(()));
    device.read(|view| Ok(view.held_erases()?.len()))
}

fn awaiting_phrase(device: &mut Device) -> usize {
    device.read(|view| Ok(view.awaiting_phrase()?.len()))
}

#[test]
fn another_device_s_erases_are_sealed_for_a_week_and_one_s_own_are_not() {
    let (household, [mut a, mut b, mut c]) = household();
    let ids: Vec<_> = (10..35).map(|n| a.remember(&format!("memory {n}"))).collect();
    sync(&mut a, &mut b);
    sync(&mut a, &mut c);
    let before = Moment::Time(household.now());
    ids.iter().for_each(|&id| a.erase(id));
    assert_eq!(held(&mut a), 0);

    // The week runs from when each device carries the erase out.
    household.wait(3 * DAY);
    for other in [&mut b, &mut c] {
        sync(&mut a, other);
        assert!(other.texts().is_empty() && !other.holds_text("memory"));
        assert_eq!(count_at(other, &before), 0);
        assert_eq!(restore(&household, other), 0, "the erases stand");
    }
    assert_eq!(b.write(|writer| Ok(writer.confirm_erases()?)), 25);
    assert_eq!(held(&mut b), 0);
    household.wait(WEEK - 60_000);
    assert_eq!(held(&mut c), 25);
    household.wait(60_000);
    assert_eq!(held(&mut c), 0);
    assert_same_state([&mut a, &mut b, &mut c]);
}

#[test]
fn what_a_void_erase_took_waits_for_the_phrase_for_ever_and_then_reaches_the_others() {
    live_and_by_folder(|meet| {
        let (household, [mut a, mut b, mut stolen]) = household();
        let theft = steal_and_erase(&household, &mut a, &mut stolen);
        sync(&mut a, &mut b);
        remove_since(&mut a, &stolen, theft);
        for _ in 0..4 {
            household.wait(WEEK);
            a.write(|writer| Ok(writer.confirm_erases()?));
        }
        meet(&mut a, &mut b);
        assert!(a.texts().is_empty());
        assert_eq!(awaiting_phrase(&mut a), 1);

        let own_key = a.store.key().clone();
        assert!(a.store.write("test", |writer| writer.restore_sealed(&own_key)).is_err());
        assert_eq!(restore(&household, &mut a), 1);
        meet(&mut a, &mut b);
        assert_eq!(b.texts(), ["precious"]);
        assert_eq!(awaiting_phrase(&mut a), 0);
        assert_same_state([&mut a, &mut b]);
    });
}

#[test]
fn after_the_week_the_phrase_brings_nothing_back() {
    let (household, [mut a, mut stolen]) = household();
    let theft = steal_and_erase(&household, &mut a, &mut stolen);
    household.wait(WEEK);
    assert_eq!(held(&mut a), 0);
    remove_since(&mut a, &stolen, theft);
    assert_eq!(restore(&household, &mut a), 0);
}

#[test]
fn an_edit_that_arrives_after_the_erase_is_sealed_too() {
    let (household, [mut a, mut b, mut stolen]) = household();
    let id = a.remember("first");
    sync(&mut a, &mut b);
    sync(&mut a, &mut stolen);
    let theft = household.now();
    stolen.erase(id);
    sync(&mut a, &mut stolen);
    b.edit(id, "second");
    Link::new(&a, &b, Direction::Pull).finish(&mut a, &mut b);
    remove_since(&mut a, &stolen, theft);
    restore(&household, &mut a);
    assert_eq!(a.texts(), ["second"]);
}

#[test]
fn a_body_that_a_member_gives_back_needs_no_phrase_and_leaves_no_seal() {
    let (household, [mut a, mut b, mut stolen]) = household();
    let id = a.remember("precious");
    sync(&mut a, &mut b);
    sync(&mut a, &mut stolen);
    let theft = household.now();
    stolen.erase(id);
    sync(&mut a, &mut stolen);
    remove_since(&mut a, &stolen, theft);
    sync(&mut a, &mut b);
    assert_eq!(a.texts(), ["precious"]);
    a.erase(id);
    assert_eq!(held(&mut a), 0);
}

#[test]
fn a_clock_that_leaps_does_not_end_the_week() {
    const YEAR: i64 = 365 * DAY;
    for skew in [15 * DAY, YEAR, 70 * YEAR, -50 * YEAR] {
        for is_wrong_at_first in [false, true] {
            let (household, [mut a, mut stolen]) = household();
            a.set_skew(if is_wrong_at_first { skew } else { 0 });
            steal_and_erase(&household, &mut a, &mut stolen);
            for skew in [skew, 0, skew, 0] {
                a.set_skew(skew);
                assert_eq!(held(&mut a), 1, "with the clock {skew} ms ahead");
            }
            household.wait(WEEK);
            assert_eq!(held(&mut a), 0);
        }
    }
}

#[test]
fn a_device_that_is_used_once_a_month_still_ends_the_week() {
    let (household, [mut a, mut stolen]) = household();
    steal_and_erase(&household, &mut a, &mut stolen);
    household.wait(30 * DAY);
    assert_eq!(held(&mut a), 1);
    household.wait(30 * DAY);
    assert_eq!(held(&mut a), 0);
}

#[test]
fn a_header_without_its_body_makes_the_entity_read_only_until_sync_brings_it() {
    live_and_by_folder(|meet| {
        let (_household, [mut a, mut b]) = household();
        let id = a.remember("first");
        a.edit(id, "second");
        let mut events = a.events();
        events.last_mut().unwrap().body = None;
        meshnode_proto::sync::Replica::add_events(&mut b.store, events).unwrap();
        let refused = b.try_edit(id, Edit::setting(Field::Text, "third".into())).unwrap_err();
        assert!(refused.to_string().contains("has not arrived"), "{refused}");
        assert_ne!(a.root(), b.root());
        meet(&mut b, &mut a);
        assert_eq!(b.texts(), ["second"]);
        assert_same_state([&mut a, &mut b]);
    });
}
