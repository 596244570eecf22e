//! State is a pure function of the events held.

use meshnode_memory::{Edit, Field, Value};
use meshnode_proto::sync::Replica;
use meshnode_simulations::{Household, assert_same_state, sync};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

const YEAR: i64 = 365 * 24 * 60 * 60 * 1000;

#[derive(Debug, Clone)]
enum Act {
    Remember,
    Edit(usize, u8),
    Tag(usize, u8, bool),
    SetForgotten(usize, bool),
    Erase(usize),
    SetClock(i64),
    Meet(usize),
    /// The home is copied, and both copies go on signing with one key.
    Fork,
}

fn act() -> impl Strategy<Value = Act> {
    prop_oneof![
        2 => Just(Act::Remember),
        10 => (0..4_usize, 0..5_u8).prop_map(|(note, text)| Act::Edit(note, text)),
        3 => (0..4_usize, 0..3_u8, any::<bool>()).prop_map(|(note, tag, add)| Act::Tag(note, tag, add)),
        2 => (0..4_usize, any::<bool>()).prop_map(|(note, forgotten)| Act::SetForgotten(note, forgotten)),
        1 => (2..8_usize).prop_map(Act::Erase),
        2 => (-70 * YEAR..70 * YEAR).prop_map(Act::SetClock),
        6 => (0..6_usize).prop_map(Act::Meet),
        1 => Just(Act::Fork),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_delivery_order_with_duplicates_forks_and_wrong_clocks_gives_one_root(
        acts in prop::collection::vec((0..6_usize, act()), 10..80),
        seed: u32,
    ) {
        let mut household = Household::new(seed.into());
        let mut first = household.found("first");
        let mut notes = vec![first.remember("one"), first.remember("two")];
        let mut onlookers = ["x", "y"].map(|name| household.admit(&mut first, name));
        let mut devices = vec![household.invite(&mut first, "second"), household.invite(&mut first, "third"), first];
        for (who, act) in acts {
            let who = who % devices.len();
            let count = devices.len();
            let device = &mut devices[who];
            let note = |index: usize| notes[index % notes.len()];
            // A change is refused where its note has not arrived, or is erased.
            match act {
                Act::Remember => notes.push(device.remember(&format!("note {}", notes.len()))),
                Act::Edit(n, text) => drop(device.try_edit(note(n), Edit::setting(Field::Text, Value::Text(format!("text {text}"))))),
                Act::Tag(n, tag, add) => {
                    let tags = |wanted: bool| [(Field::Tags, Field::Tags.list(wanted.then(|| tag.to_string())))].into();
                    drop(device.try_edit(note(n), Edit { values: tags(add), remove: tags(!add), ..Edit::default() }));
                }
                Act::SetForgotten(n, forgotten) => drop(device.set_forgotten(note(n), forgotten)),
                Act::Erase(n) => drop(notes.get(n).map(|&id| device.store.write("test", |writer| writer.erase(id)))),
                Act::SetClock(skew) => device.set_skew(skew),
                Act::Meet(other) => {
                    if let Ok([a, b]) = devices.get_disjoint_mut([who, other % count]) {
                        sync(a, b);
                    }
                }
                Act::Fork => {
                    let copy = household.copy(device, &format!("copy {count}"));
                    devices.push(copy);
                }
            }
        }

        // The onlookers get everyone's events shuffled, in batches of any size.
        let mut events: Vec<_> = devices.iter_mut().flat_map(|device| device.events()).collect();
        let rng = &mut StdRng::seed_from_u64(seed.into());
        for (onlooker, batch) in onlookers.iter_mut().zip([1 + seed as usize % 3, 1 + seed as usize % 40]) {
            for device in &mut devices {
                let certificates = device.store.membership().unwrap().certificates().cloned().collect();
                onlooker.store.add_certificates(device.id(), certificates).unwrap();
            }
            events.shuffle(rng);
            for batch in events.chunks(batch) {
                prop_assert_eq!(onlooker.store.add_events(batch.to_vec()).unwrap().refused, 0);
            }
        }
        let (hub, others) = devices.split_first_mut().unwrap();
        for _ in 0..2 {
            others.iter_mut().for_each(|other| drop(sync(other, hub)));
        }
        hub.write(|writer| Ok(writer.rebuild(&mut |_, _| {})?));
        assert_same_state(devices.iter_mut().chain(&mut onlookers));
    }
}

#[test]
fn late_events_fold_from_checkpoints_to_what_a_replay_gives() {
    for lateness in [1, 100, 129, 400, 600] {
        let (_household, [mut a, mut b]) = crate::household();
        let id = a.remember("start");
        let edit = |a: &mut meshnode_simulations::Device, count: usize| {
            let edit = |n| Edit::setting(Field::Text, Value::Text(format!("edit {n} of {count}")));
            a.author(|author| {
                (0..count).try_for_each(|n| author.edit(&id.into(), edit(n)).map(drop))
            })
            .unwrap();
        };
        edit(&mut a, 600 - lateness);
        sync(&mut a, &mut b);
        b.edit(id, "late");
        edit(&mut a, lateness);
        sync(&mut a, &mut b);
        assert_eq!(a.memory(id).unwrap().rivals.len(), 1);
        edit(&mut b, 200);
        a.edit(id, "late again");
        sync(&mut a, &mut b);
        assert_same_state([&mut a, &mut b]);
    }
}
