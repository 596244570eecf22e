//! Building a damaged home's database anew.

use meshnode_proto::sync::Replica;
use meshnode_simulations::{Device, sync};
use meshnode_store::{Error, Removing, Store};

use crate::{DAY, household};

#[test]
fn a_new_database_keeps_times_of_arrival_local_records_and_what_was_sealed_or_destroyed() {
    let (household, [mut a, mut b]) = household();
    let ids = Vec::from_iter((0..2).map(|n| b.remember(&format!("by b {n}"))));
    let own = a.remember("xqzvkwyj");
    a.erase(own);
    sync(&mut a, &mut b);
    let before_the_erases = household.now();
    ids.iter().for_each(|id| b.erase(*id));
    sync(&mut a, &mut b);
    a.write(|writer| Ok(writer.put_local("test", "kept", &7)?));
    let facts = |device: &mut Device| {
        let read = device.read(|view| {
            let events = view.events_after(0, view.event_count(), usize::MAX)?.into_iter();
            let events = Vec::from_iter(
                events.map(|logged| (logged.raw.id(), logged.received, logged.raw.body)),
            );
            Ok((
                events,
                view.certificates_received()?,
                view.held_erases()?,
                view.local::<u8>("test", "kept")?,
            ))
        });
        (read, device.root())
    };
    let before = facts(&mut a);
    let numbering = a.read(|view| Ok(view.numbering()?));
    assert_eq!(before.0.2.len(), 2);

    household.wait(DAY);
    let salvage = a.store.salvage(&mut |_, _| {}).unwrap();
    assert!(salvage.finish(|_| Ok::<_, Error>(())).unwrap());
    assert!(matches!(a.store.write("test", |_| Ok(())), Err(Error::Replaced(_))));
    a.restart(meshnode::registry());
    assert_eq!(facts(&mut a), before);
    assert_ne!(a.read(|view| Ok(view.numbering()?)), numbering);
    assert!(!a.store.take_own_key().unwrap());
    a.assert_verifies();

    a.remove_with(b.id(), &Removing { since: Some(before_the_erases), ..Removing::default() });
    a.write(|writer| Ok(writer.restore_sealed(&household.phrase.recovery_key())?));
    assert_eq!(a.texts(), ["by b 0", "by b 1"]);
}

#[test]
fn what_is_written_during_a_salvage_or_through_an_older_handle_s_journal_is_kept() {
    let (_household, [mut a]) = household();
    let salvage = a.store.salvage(&mut |_, _| {}).unwrap();
    let older = a.store.reopen().unwrap();
    a.remember("meanwhile");
    assert!(salvage.finish(|_| Ok::<_, Error>(())).unwrap());
    a.restart(meshnode::registry());
    a.remember("afterwards");
    drop(older);
    let mut other =
        Store::open(a.store.home().clone(), meshnode::registry(), a.store.ambient.fork()).unwrap();
    assert_eq!(other.chains().unwrap(), a.store.chains().unwrap());
    assert_eq!(a.texts(), ["afterwards", "meanwhile"]);
}
