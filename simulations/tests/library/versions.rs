//! An older and a newer build in one household.

use std::sync::Arc;

use meshnode_identity::Agent;
use meshnode_memory::{Note, Stack, note::Edit};
use meshnode_proto::{Header, fold::Condition};
use meshnode_simulations::{Household, assert_same_state};
use meshnode_store::{AnyRule, Kind, Registry, Rule};
use serde::{Deserialize, Serialize};

use crate::live_and_by_folder;

/// A kind from the future, which also brings a new rule for notes.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Counter(u64);

#[derive(Serialize, Deserialize)]
struct Add(u64);

#[derive(Serialize, Deserialize)]
struct Shout;

impl Kind for Counter {
    const NAME: &'static str = "counter";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Add>(), AnyRule::of::<Shout>()]
    }
}

impl Rule for Add {
    type State = Counter;
    const NAME: &'static str = "counter.add";

    fn apply(self, state: Option<Counter>, _: &Header) -> Option<Counter> {
        Some(Counter(state.map_or(0, |counter| counter.0) + self.0))
    }
}

impl Rule for Shout {
    type State = Note;
    const NAME: &'static str = "note.shout";

    fn apply(self, state: Option<Note>, _: &Header) -> Option<Note> {
        state.map(|note| Note { text: note.text.to_ascii_uppercase(), ..note })
    }
}

#[test]
fn unknown_rules_are_kept_relayed_read_only_and_folded_in_by_the_upgrade() {
    live_and_by_folder(|meet| {
        let newer = Arc::new(
            Registry::default().with::<Agent>().with::<Stack>().with::<Note>().with::<Counter>(),
        );
        let mut household = Household::new(1);
        let mut old = household.found("old");
        household.registry = newer;
        let (mut a, mut b) = (household.invite(&mut old, "a"), household.invite(&mut old, "b"));
        let note = a.remember("quiet");
        let counter = a.write(|writer| {
            let counter = writer.new_id();
            writer.commit(note, &Shout)?;
            writer.commit(counter, &Add(7))?;
            Ok(counter)
        });
        meet(&mut a, &mut old);
        meet(&mut old, &mut b);
        assert_eq!(
            (b.texts(), b.read(|view| Ok(view.state(counter)?))),
            (vec!["QUIET".to_owned()], Some(Counter(7)))
        );

        assert_eq!(old.read(|view| Ok(view.count_in(Condition::Unknown)?)), 2);
        let refused =
            old.try_edit(note, Edit { text: Some("new".into()), ..Edit::default() }).unwrap_err();
        assert!(refused.to_string().contains("a newer meshnode"), "{refused}");
        old.assert_verifies();

        let mut upgraded = household.reopen(old);
        assert_same_state([&mut a, &mut b, &mut upgraded]);
    });
}
