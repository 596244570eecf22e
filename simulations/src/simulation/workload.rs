//! Changes to every kind of entity, made by the examples that each rule registers.

use std::sync::Arc;

use meshnode_memory::{Field, Memory};
use meshnode_proto::{AnyRule, Dice, Domain, EntityId, EventId, Header, HouseholdId, Kind, Rule};
use meshnode_store::{Error, Registry, Writer};
use rand::{RngExt, rngs::StdRng, seq::IteratorRandom};
use serde::{Deserialize, Serialize};

/// There are so few of each kind that devices keep changing the same ones.
const ENTITIES_PER_KIND: u8 = 4;

/// A kind from a later version, which also brings a new rule for memories.
#[derive(Serialize, Deserialize)]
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

    /// The order of additions shows in the result.
    fn apply(self, state: Option<Counter>, _: &Header) -> Option<Counter> {
        Some(Counter(state.map_or(0, |counter| counter.0).wrapping_mul(31).wrapping_add(self.0)))
    }

    fn example(_: Option<&Counter>, dice: &mut Dice) -> Self {
        Self(dice.roll(100).into())
    }
}

impl Rule for Shout {
    type State = Memory;
    const NAME: &'static str = "memory.shout";

    fn apply(self, state: Option<Memory>, _: &Header) -> Option<Memory> {
        let mut memory = state?;
        memory.fields.insert(Field::Text, memory.text().to_ascii_uppercase().as_str().into());
        Some(memory)
    }

    fn example(_: Option<&Memory>, _: &mut Dice) -> Self {
        Self
    }
}

/// The rules of this build, and `counter.add` and `memory.shout` besides.
pub fn newer_registry() -> Arc<Registry> {
    Arc::new(Registry::clone(&meshnode::registry()).with::<Counter>())
}

/// One of the entities that `rule` can change.
pub(super) fn some_entity(rule: &str, rng: &mut StdRng) -> EntityId {
    let kind = rule.split('.').next().unwrap();
    EntityId(
        Domain::new("simulated")
            .short_hash(&[&[rng.random_range(0..ENTITIES_PER_KIND)], kind.as_bytes()])
            .0,
    )
}

pub(super) fn some_rule(registry: &Registry, rng: &mut StdRng) -> &'static str {
    registry.rules().keys().choose(rng).unwrap()
}

/// Each story has memories and about a quarter of the other kinds. With all of them, devices would
/// seldom meet on one entity.
fn is_in_play(rule: &str, household: HouseholdId) -> bool {
    let kind = rule.split('.').next().unwrap();
    kind == Memory::NAME
        || Domain::new("in play").short_hash(&[&household.0, kind.as_bytes()]).0[0] < 64
}

/// Makes up to `count` changes. Those that do not apply to their entity as it is are left out.
pub fn write(
    writer: &mut Writer,
    registry: &Registry,
    count: usize,
    rng: &mut StdRng,
) -> Result<Vec<EventId>, Error> {
    let household = writer.membership.household();
    let mut written = Vec::new();
    for _ in 0..count {
        let rule =
            registry.rules().keys().filter(|rule| is_in_play(rule, household)).choose(rng).unwrap();
        match writer.commit_example(some_entity(rule, rng), rule, &mut Dice::new(rng.random())) {
            Ok(event) => written.push(event),
            Err(Error::Invalid(_) | Error::ReadOnly(..)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(written)
}
