//! Tests that every kind in the registry, and every local record, reaches the new household.
//!
//! This is part of *rehoming*: moving a device's data into the household that the device joins.

use std::collections::BTreeSet;

use meshnode_memory::Stack;
use meshnode_proto::{Dice, EntityId, sync::Replica};
use meshnode_store::{DeviceKey, Error as StoreError, Phrase, Protection};
use tempfile::TempDir;

use super::{plan::STAY_BEHIND, *};
use crate::ops::{Init, Remember};

/// A home of its own household, with an example of every rule, and their entities and kinds.
fn home_with_every_rule(folder: &TempDir, seed: u64) -> (Session, Vec<(EntityId, String)>) {
    let mut session = owner_of(Home::new(folder.path()));
    session.call(Init::default()).unwrap();
    let registry = registry();
    let mut dice = Dice::new(seed);
    let mut entities = Vec::new();
    let kinds =
        BTreeSet::from_iter(registry.rules().keys().filter_map(|rule| rule.split('.').next()));
    let mut write_examples = |writer: &mut Writer| {
        // Agents and keys have to be real ones, which `init` has made.
        for kind in kinds.iter().filter(|kind| !plan::MADE_ANEW.contains(kind)) {
            let prefix = format!("{kind}.");
            let id = writer.new_id();
            for _ in 0..12 {
                for rule in registry.rules().keys().filter(|rule| rule.starts_with(&prefix)) {
                    match writer.commit_example(id, rule, &mut dice) {
                        Ok(_) | Err(StoreError::Invalid(_)) => {}
                        Err(error) => panic!("{rule}: {error}"),
                    }
                }
            }
            assert!(writer.entity(id)?.is_some(), "no example of {kind} makes one");
            entities.push((id, (*kind).to_owned()));
        }
        Ok(writer.put_local("a space from the future", "record", &(writer.device, 7))?)
    };
    session.write(|writer| write_examples(writer)).unwrap();
    (session, entities)
}

/// Takes `session` as far as being admitted to a new household, with nothing of that in it yet.
fn enter_another_household(session: &mut Session) {
    let phrase = Phrase::generate(&mut session.ambient.rng);
    let key = DeviceKey::generate(&mut session.ambient.rng);
    session.home.add_key(&key, &mut session.ambient.rng).unwrap();
    let certificates = phrase.admit(&key, "joiner".to_owned(), session.ambient.now());
    let membership = Membership::new(phrase.root().household(), certificates);
    let home = session.home.clone();
    session.write(|writer| change_device(writer, &home, key.id(), &membership)).unwrap();
    home.drop_keys_before(key.id()).unwrap();
}

fn first_agent_arrives(session: &mut Session) {
    session.write(|writer| Ok(Agent::ensure(writer, "wren")?)).unwrap();
}

#[test]
fn every_kind_and_any_local_record_comes_along() {
    for seed in 0..4 {
        let folder = TempDir::new().unwrap();
        let (mut session, entities) = home_with_every_rule(&folder, seed);
        enter_another_household(&mut session);
        first_agent_arrives(&mut session);
        // This fails if any entity's state comes out differently, or the home does not verify.
        write_carried(&mut session).unwrap();
        assert!(session.home.former_devices().is_empty());

        session
            .read(|view| {
                // A stack always gets the id of its name.
                assert_eq!(view.all::<Stack>()?.len(), 2);
                for (id, kind) in entities.iter().filter(|(_, kind)| kind != "stack") {
                    let state = view.entity(*id)?.and_then(|entity| entity.fold.state);
                    let expected = Some(kind).filter(|kind| !STAY_BEHIND.contains(&kind.as_str()));
                    assert_eq!(state.map(|state| state.kind).as_ref(), expected);
                }
                let record = view.local("a space from the future", "record")?;
                assert_eq!(record, Some((view.device, 7)));
                Ok(())
            })
            .unwrap();
    }
}

#[test]
fn a_home_that_moves_again_before_anything_has_arrived_loses_nothing() {
    let folder = TempDir::new().unwrap();
    let mut session = owner_of(Home::new(folder.path()));
    session.call(Init::default()).unwrap();
    let id = session.call(Remember::new("from the first household")).unwrap().id;
    let first = session.store().unwrap().device();
    enter_another_household(&mut session);
    assert_eq!(write_carried(&mut session).unwrap(), 0);

    let copy = std::fs::read(session.home.former(first).database()).unwrap();
    assert!(!copy.starts_with(b"SQLite") && !copy.windows(9).any(|bytes| bytes == b"household"));

    enter_another_household(&mut session);
    first_agent_arrives(&mut session);
    write_carried(&mut session).unwrap();
    assert!(session.read(|view| Ok(view.entity(id)?)).unwrap().is_some());
    assert!(session.home.former_devices().is_empty());
}

#[test]
fn a_passphrase_that_is_set_meanwhile_covers_the_former_home_too() {
    let folder = TempDir::new().unwrap();
    let mut session = owner_of(Home::new(folder.path()));
    session.call(Init::default()).unwrap();
    let first = session.store().unwrap().device();
    enter_another_household(&mut session);
    let passphrase = Some("correct horse".into());
    session.home.protect(Protection::Passphrase, passphrase, &mut session.ambient.rng).unwrap();
    assert_eq!(session.home.former(first).protection().unwrap(), Protection::Passphrase);
    first_agent_arrives(&mut session);
    assert!(write_carried(&mut session).unwrap() > 0);
}

#[test]
fn the_former_home_is_kept_while_the_new_one_does_not_verify() {
    let folder = TempDir::new().unwrap();
    let mut session = owner_of(Home::new(folder.path()));
    session.call(Init::default()).unwrap();
    let id = session.call(Remember::new("worth keeping")).unwrap().id;
    let first = session.store().unwrap().device();
    enter_another_household(&mut session);
    first_agent_arrives(&mut session);
    let damage = "UPDATE events SET signature = zeroblob(64)";
    session.write(|writer| Ok(writer.projections()?.execute(damage, []).unwrap())).unwrap();

    assert!(matches!(
        write_carried(&mut session).unwrap_err().find(),
        Some(JoinError::FormerHomeKept { .. })
    ));
    assert_eq!(write_carried(&mut session).unwrap(), 0);
    assert_eq!(session.read(|view| Ok(Alarm::raised(view)?)).unwrap().len(), 1);
    let mut former = owner_of(session.home.former(first));
    assert!(former.read(|view| Ok(view.entity(id)?)).unwrap().is_some());

    session.home.discard_former(first).unwrap();
    write_carried(&mut session).unwrap();
    assert!(session.read(|view| Ok(Alarm::raised(view)?)).unwrap().is_empty());
}

fn owner_of(home: Home) -> Session {
    let config = meshnode_session::Config::default();
    let caller = meshnode_session::Caller::owner("test", &config);
    crate::open_session(home, config, caller)
}
