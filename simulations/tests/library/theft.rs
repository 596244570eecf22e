//! The cases that break simpler rules of membership.

use meshnode_proto::{Certificate, EventId, Removal, RemoveError, Statement, Time, sync::Replica};
use meshnode_simulations::{Household, assert_same_state, sync};
use meshnode_store::{Error, Removing};

use crate::{household, live_and_by_folder};

#[test]
fn case_1_a_thiefs_erases_reach_a_device_that_has_not_heard() {
    live_and_by_folder(|meet| {
        let (_household, [mut a, mut b, mut c]) = household();
        let ids: Vec<_> = (0..30).map(|n| a.remember(&format!("memory {n}"))).collect();
        meet(&mut a, &mut b);
        meet(&mut a, &mut c);
        a.remove(c.id());
        ids.iter().for_each(|&id| c.erase(id));
        meet(&mut c, &mut b);
        assert!(b.texts().is_empty() && !b.holds_text("memory 0"));

        meet(&mut a, &mut b);
        meet(&mut a, &mut b);
        assert_eq!(b.texts().len(), 30);
        assert_eq!(b.search("memory 0")[0], "memory 0");
        assert_same_state([&mut a, &mut b]);
    });
}

#[test]
fn case_2_a_write_after_an_erased_one_arrives() {
    live_and_by_folder(|meet| {
        let (_household, [mut a, mut b]) = household();
        let regretted = a.remember("regretted");
        a.erase(regretted);
        a.remember("kept");
        meet(&mut a, &mut b);
        assert_eq!(b.texts(), ["kept"]);
        assert_same_state([&mut a, &mut b]);
    });
}

#[test]
fn case_3_a_thiefs_puppet_reads_nothing_new() {
    live_and_by_folder(|meet| {
        for owner_has_seen_the_puppet in [false, true] {
            let (mut household, [mut a, mut c]) = household();
            let mut puppet = household.invite(&mut c, "puppet");
            if owner_has_seen_the_puppet {
                meet(&mut c, &mut a);
            }
            a.remove(c.id());
            a.remember("new secret");
            puppet.remember("planted");
            meet(&mut puppet, &mut a);
            meet(&mut c, &mut a);
            meet(&mut puppet, &mut c);
            assert!(!puppet.holds_text("new secret") && !c.holds_text("new secret"));
            assert!(!a.holds_text("planted") && !a.counts_as_member(puppet.id()));
        }
    });
}

#[test]
fn case_4_a_thief_stays_out_when_its_remover_is_retired() {
    live_and_by_folder(|meet| {
        let (mut household, [mut a, mut b, mut d]) = household();
        let mut c = household.invite(&mut b, "stolen");
        meet(&mut a, &mut b);
        b.remove(c.id());
        meet(&mut b, &mut d);
        a.remove(b.id());
        meet(&mut a, &mut d);
        c.remember("planted");
        meet(&mut c, &mut a);
        meet(&mut c, &mut d);
        assert!(!a.counts_as_member(c.id()) && !d.counts_as_member(c.id()));
        assert!(a.texts().is_empty());
        assert_same_state([&mut a, &mut d]);
    });
}

#[test]
fn case_5_a_write_after_a_removal_is_not_relayed_to_the_removed() {
    live_and_by_folder(|meet| {
        let (mut household, [mut a, mut b]) = household();
        let mut c = household.invite(&mut b, "stolen");
        meet(&mut a, &mut b);
        b.remove(c.id());
        b.remember("after the removal");
        meet(&mut b, &mut a);
        meet(&mut c, &mut a);
        assert!(a.holds_text("after the removal") && !c.holds_text("after the removal"));
    });
}

#[test]
fn case_5_holds_even_in_a_round_that_began_before_the_removal() {
    for steps in 0..8 {
        let (mut household, [mut a, mut b]) = household();
        let mut c = household.invite(&mut b, "stolen");
        sync(&mut a, &mut b);
        let mut link =
            meshnode_simulations::Link::new(&c, &a, meshnode_proto::sync::Direction::Both);
        for step in 0..steps {
            link.step(step % 2, if step % 2 == 0 { &mut c } else { &mut a });
        }
        b.remove(c.id());
        b.remember("after the removal");
        sync(&mut b, &mut a);
        link.finish(&mut c, &mut a);
        assert!(!c.holds_text("after the removal"), "after {steps} steps");
    }
}

#[test]
fn case_6_devices_sync_without_the_inviter() {
    live_and_by_folder(|meet| {
        let (mut household, [mut a, mut b]) = household();
        let mut c = household.admit(&mut a, "c");
        b.remember("from b");
        c.remember("from c");
        meet(&mut c, &mut b);
        assert_eq!(c.texts(), ["from b", "from c"]);
        assert_same_state([&mut b, &mut c]);
    });
}

#[test]
fn two_members_that_have_never_heard_of_each_other_sync() {
    let (mut household, [mut a, mut b]) = household();
    let mut c = household.invite(&mut a, "c");
    let mut d = household.invite(&mut b, "d");
    c.remember("from c");
    d.remember("from d");
    sync(&mut c, &mut d);
    assert_eq!(c.texts().len(), 2);
    assert_same_state([&mut c, &mut d]);
}

#[test]
fn case_7_writes_on_top_of_a_thiefs_still_travel() {
    live_and_by_folder(|meet| {
        let (_household, [mut a, mut b, mut c]) = household();
        let id = a.remember("original");
        meet(&mut a, &mut c);
        a.remove(c.id());
        c.edit(id, "forged once");
        c.edit(id, "forged twice");
        meet(&mut c, &mut b);
        b.edit(id, "honest edit");
        b.remember("later write");
        meet(&mut b, &mut a);
        assert_eq!(a.texts(), ["honest edit", "later write"]);
        assert_eq!(a.read(|view| Ok(view.void_count())), 2);
        assert_same_state([&mut a, &mut b]);
    });
}

#[test]
fn case_8_two_root_removals_leave_what_both_accept() {
    live_and_by_folder(|meet| {
        let (household, [mut a, mut b, mut c]) = household();
        c.remember("both saw this");
        meet(&mut c, &mut a);
        c.remember("only b saw this");
        meet(&mut c, &mut b);
        let by_root = || Removing { root: Some(household.phrase.root()), ..Removing::default() };
        a.remove_with(c.id(), &by_root());
        b.remove_with(c.id(), &by_root());
        meet(&mut a, &mut b);
        assert_eq!(b.texts(), ["both saw this"]);
        assert_same_state([&mut a, &mut b]);
    });
}

#[test]
fn a_removal_with_the_phrase_revives_nothing_that_an_unheard_removal_voided() {
    live_and_by_folder(|meet| {
        let (household, [mut a, mut b, mut stolen]) = household();
        stolen.remember("before the theft");
        meet(&mut stolen, &mut a);
        meet(&mut a, &mut b);
        a.remove(stolen.id());
        stolen.remember("planted");
        sync(&mut stolen, &mut b);
        let by_root = Removing { root: Some(household.phrase.root()), ..Removing::default() };
        b.remove_with(stolen.id(), &by_root);
        meet(&mut a, &mut b);
        assert_eq!(b.texts(), ["before the theft"]);
        assert_same_state([&mut a, &mut b]);
    });
}

/// The story that the simulator found.
#[test]
fn a_puppet_that_is_removed_twice_keeps_only_what_both_removals_accept() {
    let (mut household, [mut a, mut b, mut stolen]) = household();
    let mut puppet = household.invite(&mut stolen, "puppet");
    sync(&mut stolen, &mut a);
    sync(&mut a, &mut b);
    let by_root = Removing { root: Some(household.phrase.root()), ..Removing::default() };
    a.remove(stolen.id());
    // The puppet is out already, so this names only the stolen device.
    a.remove_with(stolen.id(), &by_root);
    puppet.remember("planted");
    sync(&mut puppet, &mut b);
    assert_eq!(b.texts(), ["planted"]);
    b.remove_with(stolen.id(), &by_root);
    sync(&mut a, &mut b);
    assert!(b.texts().is_empty());
    assert_same_state([&mut a, &mut b]);
}

#[test]
fn the_phrase_overrules_a_removal_that_it_knows_of() {
    let (mut household, [mut a, mut b, mut c]) = household();
    let mut phone = household.invite(&mut c, "phone");
    phone.remember("on the phone");
    sync(&mut phone, &mut b);
    // A has not heard of the phone, so its list leaves out the phone's admission.
    a.remove(c.id());
    sync(&mut a, &mut b);
    assert!(!b.counts_as_member(phone.id()) && b.texts().is_empty());

    let root = Some(household.phrase.root());
    b.remove_with(c.id(), &Removing { root, keep: [phone.id()].into(), ..Removing::default() });
    sync(&mut a, &mut b);
    assert!(a.counts_as_member(phone.id()));
    assert_eq!(a.texts(), ["on the phone"]);
    assert_same_state([&mut a, &mut b]);
}

#[test]
fn a_thief_that_cuts_a_retired_device_short_is_undone_by_its_own_removal() {
    let (household, [mut stolen, mut b, mut retired]) = household();
    retired.remember("by the retired device");
    sync(&mut retired, &mut stolen);
    sync(&mut stolen, &mut b);
    let by_root =
        |since| Removing { root: Some(household.phrase.root()), since, ..Removing::default() };
    b.remove_with(retired.id(), &by_root(None));
    let theft = household.now();
    household.wait(1000);
    stolen.remove_with(retired.id(), &Removing { since: Some(Time(0)), ..Removing::default() });
    sync(&mut stolen, &mut b);
    assert!(b.texts().is_empty());
    b.remove_with(stolen.id(), &by_root(Some(theft)));
    assert_eq!(b.texts(), ["by the retired device"]);
}

/// Joining again with its memories is the node's work, and is tested through the binary.
#[test]
fn case_9_a_device_invited_by_a_removed_one_learns_that_it_is_out() {
    live_and_by_folder(|meet| {
        let (mut household, [mut a, mut b]) = household();
        a.remove(b.id());
        let mut c = household.invite(&mut b, "c");
        c.remember("written in good faith");
        meet(&mut c, &mut a);
        assert!(!c.counts_as_member(c.id()));
        assert!(matches!(
            c.store.write("test", |writer| writer.invite(1, Vec::new())),
            Err(Error::Removed)
        ));

        // It joins again under a new key, and writes its void events again.
        let again = household.admit(&mut a, "c again");
        c.store.home().clone().add_key(again.store.key(), &mut c.store.ambient.rng).unwrap();
        let membership = a.store.membership().unwrap();
        c.write(|writer| {
            writer.become_member(again.id(), &membership)?;
            let void = writer.event_at(writer.void_events()?[0])?;
            Ok(writer.adopt(&void)?)
        });
        meet(&mut c, &mut a);
        assert_eq!(a.texts(), ["written in good faith"]);
        assert_same_state([&mut a, &mut c]);
    });
}

#[test]
fn case_10_an_outsiders_household_in_the_folder_is_ignored() {
    let (household, [mut a]) = household();
    a.remember("genuine");
    a.push();
    // The outsider addresses its own household's seeds to the victim's keys.
    let mut outsiders = Household::new(2);
    let mut outsider = outsiders.found("outsider");
    outsider.remember("planted");
    let recipients = [household.phrase.recovery_key().recipient(), a.store.key().recipient()];
    crate::folder::write_seed(&mut outsider, &household.folder(), &recipients, None);

    // A restored device knows only the phrase, and reads with the recovery key.
    let mut household = household;
    let mut restored = household.found("restored");
    restored
        .store
        .home()
        .clone()
        .add_key(&household.phrase.recovery_key(), &mut restored.store.ambient.rng)
        .unwrap();
    for device in [&mut restored, &mut a] {
        assert_eq!(device.pull().troubles[0].problem, "it belongs to another household");
        assert_eq!(device.texts(), ["genuine"]);
        assert!(!device.counts_as_member(outsider.id()));
    }
}

#[test]
fn authority_flows_only_down() {
    let (_household, [a, mut b, c]) = household();
    for target in [a.id(), c.id()] {
        let removed = b.store.write("test", |writer| writer.remove(target, &Removing::default()));
        assert!(matches!(removed, Err(Error::Remove(RemoveError::NoAuthority))));
    }
}

#[test]
fn the_root_overrules_a_thief_who_removed_everyone() {
    live_and_by_folder(|meet| {
        let (household, [mut a, mut b, mut c]) = household();
        a.remember("by a, before the theft");
        b.remember("by b");
        meet(&mut a, &mut b);
        meet(&mut a, &mut c);
        let theft = household.now();
        a.set_skew(-1_000_000);
        a.remember("back-dated");
        meet(&mut a, &mut b);
        let nothing_stands = Removing { since: Some(Time(0)), ..Removing::default() };
        a.remove_with(b.id(), &nothing_stands);
        meet(&mut a, &mut b);
        meet(&mut a, &mut c);
        assert!(!b.counts_as_member(b.id()));

        let how = Removing {
            root: Some(household.phrase.root()),
            since: Some(theft),
            keep: [c.id()].into(),
            undo_from: None,
        };
        b.remove_with(a.id(), &how);
        meet(&mut b, &mut c);
        assert_eq!(c.texts(), ["by a, before the theft", "by b"]);
        assert_same_state([&mut b, &mut c]);
    });
}

#[test]
fn a_device_that_retires_loses_none_of_its_last_writes() {
    let (_household, [mut a, mut b]) = household();
    b.remember("last words");
    b.remove(b.id());
    b.push();
    a.sync_folder();
    assert_eq!(a.texts(), ["last words"]);
    assert!(!a.counts_as_member(b.id()));
}

#[test]
fn a_device_that_is_out_cannot_pile_up_certificates_or_shorten_its_list() {
    let (mut household, [mut a, mut b]) = household();
    b.remember("stands");
    sync(&mut a, &mut b);
    let mut thief = household.copy(&b, "thief");
    b.remove(b.id());
    sync(&mut b, &mut a);
    let before = a.store.membership().unwrap().certificates().len();

    let id = a.store.membership().unwrap().household();
    let key = b.store.key().signing();
    let removal = |device, events| {
        Certificate::issue(
            id,
            &key,
            Time(0),
            Statement::Removal(Removal { device, events, certificates: vec![] }),
        )
    };
    for certificate in [
        removal(b.id(), vec![]),
        removal(a.id(), vec![]),
        removal(b.id(), vec![EventId([0; 32]); 2000]),
    ] {
        a.store.add_certificates(b.id(), vec![certificate]).unwrap();
    }
    for n in 0..40 {
        household.admit(&mut thief, &format!("puppet {n}"));
    }
    sync(&mut thief, &mut a);
    assert_eq!(
        (a.texts(), a.store.membership().unwrap().certificates().len()),
        (vec!["stands".to_owned()], before + 32)
    );
}

#[test]
fn a_puppet_that_the_thief_hid_by_removing_itself_does_not_come_back() {
    let (mut household, [mut a, mut c]) = household();
    let puppet = household.invite(&mut c, "puppet");
    let nothing_stands = Removal { device: c.id(), events: vec![], certificates: vec![] };
    sync(&mut c, &mut a);
    let id = a.store.membership().unwrap().household();
    let removal = Certificate::issue(
        id,
        &c.store.key().signing(),
        Time(0),
        Statement::Removal(nothing_stands),
    );
    a.store.add_certificates(c.id(), vec![removal]).unwrap();
    assert!(!a.counts_as_member(puppet.id()));
    a.remove(c.id());
    assert!(!a.counts_as_member(puppet.id()));
}

#[test]
fn a_removal_that_a_flood_of_certificates_crowds_out_fails_and_the_roots_does_not() {
    let (mut household, [mut a, mut c]) = household();
    let puppet = household.admit(&mut c, "puppet");
    sync(&mut c, &mut a);
    let id = a.store.membership().unwrap().household();
    let key = c.store.key().signing();
    // Large ones fill most of the room, and small ones the rest.
    for (listed, times) in [(1024, 0..200), (0, 200..400)] {
        let flood = times.map(|time| {
            let removal = Removal {
                device: puppet.id(),
                events: vec![EventId([0; 32]); listed],
                certificates: vec![],
            };
            Certificate::issue(id, &key, Time(time), Statement::Removal(removal))
        });
        a.store.add_certificates(c.id(), flood.collect()).unwrap();
    }
    let refused = a.store.write("test", |writer| writer.remove(c.id(), &Removing::default()));
    assert!(matches!(refused, Err(Error::Remove(RemoveError::NoRoom))), "{refused:?}");
    a.remove_with(c.id(), &Removing { root: Some(household.phrase.root()), ..Removing::default() });
    assert!(!a.counts_as_member(c.id()));
}
