//! An older and a newer build in one household.

use meshnode_memory::{Edit, Field};
use meshnode_proto::{Dice, fold::Condition};
use meshnode_simulations::{Household, assert_same_state, simulation::newer_registry};

use crate::live_and_by_folder;

#[test]
fn unknown_rules_are_kept_relayed_read_only_and_folded_in_by_the_upgrade() {
    live_and_by_folder(|meet| {
        let mut household = Household::new(1);
        let mut old = household.found("old");
        household.registry = newer_registry();
        let mut a = household.invite(&mut old, "a");
        let mut b = household.invite(&mut old, "b");
        let note = a.remember("quiet");
        let counter = a.write(|writer| {
            let counter = writer.new_id();
            writer.commit_example(note, "memory.shout", &mut Dice::new(1))?;
            writer.commit_example(counter, "counter.add", &mut Dice::new(1))?;
            Ok(counter)
        });
        meet(&mut a, &mut old);
        meet(&mut old, &mut b);
        assert_eq!(b.texts(), ["QUIET"]);
        assert!(b.read(|view| Ok(view.entity(counter)?)).unwrap().fold.state.is_some());

        assert_eq!(old.read(|view| Ok(view.count_in(Condition::Unknown)?)), 2);
        let refused = old.try_edit(note, Edit::setting(Field::Text, "new".into())).unwrap_err();
        assert!(refused.to_string().contains("a newer meshnode"), "{refused}");
        old.assert_verifies();

        old.restart(newer_registry());
        assert_same_state([&mut a, &mut b, &mut old]);
    });
}
