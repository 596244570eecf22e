//! Erasing is final, and rationed when it comes from another device.

use meshnode_memory::{Edit, Field};
use meshnode_proto::{Time, erasure::WEEK};
use meshnode_simulations::{assert_same_state, sync};
use meshnode_store::Moment;

use crate::{count_at, household, live_and_by_folder};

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
    let (id, other) = (a.remember("secret"), a.remember("other"));
    sync(&mut a, &mut b);
    for device in [&mut a, &mut b] {
        device.write(|it| {
            Ok([id, other].iter().try_for_each(|&id| it.note_trouble(id, "secret?"))?)
        });
    }
    a.erase(id);
    sync(&mut a, &mut b);
    a.write(|it| Ok(it.note_trouble(id, "secret, too late")?));
    for device in [&mut a, &mut b] {
        let troubles = [id, other].map(|id| device.store.read(|view| view.trouble(id)).unwrap());
        assert_eq!(troubles, [None, Some("secret?".to_owned())]);
    }
}

#[test]
fn a_burst_of_erases_is_hidden_at_once_but_destroyed_only_on_confirmation_or_after_a_week() {
    let (household, [mut a, mut b, mut c]) = household();
    let ids: Vec<_> = (10..35).map(|n| a.remember(&format!("memory {n}"))).collect();
    sync(&mut a, &mut b);
    sync(&mut a, &mut c);
    let before = Moment::Time(household.now());
    ids.iter().for_each(|&id| a.erase(id));
    assert!(!a.holds_text("memory"), "a device's own erases are not rationed");
    for other in [&mut b, &mut c] {
        sync(&mut a, other);
        assert!(
            other.texts().is_empty()
                && !other.holds_text("memory 29")
                && other.holds_text("memory 30")
        );
        let held = other.read(|view| Ok(view.held_erases()?));
        assert_eq!(held.iter().map(|erase| erase.entity).collect::<Vec<_>>(), ids[20..]);
        assert!(held[0].due > Time(household.now().0 + WEEK - 1000));
        let then = count_at(other, &before);
        assert_eq!(then, 0);
    }
    assert_eq!(b.write(|writer| Ok(writer.confirm_erases()?)), 5);
    household.wait(WEEK);
    c.write(|_| Ok(()));
    assert!(!b.holds_text("memory") && !c.holds_text("memory"));
    assert_same_state([&mut a, &mut b, &mut c]);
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
