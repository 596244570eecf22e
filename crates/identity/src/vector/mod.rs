//! The identity vector: four numbers that each input moves by a fixed rule.
//!
//! A transition carries its delta, so concurrent ones merge by folding, and a change of patterns
//! leaves the past as it was.

mod evidence;
mod input;
mod layers;
mod patterns;
pub mod proof;

pub use evidence::{NoTransition, find_transition};
pub use input::Input;
pub use layers::Effect;
use meshnode_proto::{
    AnyRule, Dice, Digest, EntityId, EventId, Header, Kind, Rule, Salt, ShortDigest, cbor,
    fold::{Fold, State},
    is_valid_name,
};
use meshnode_store::{View, Writer};
pub use patterns::{Pattern, Patterns};
use serde::{Deserialize, Serialize};

use crate::{Billionths, Fixed, Result, Thousandths};

/// The dimensions' names, in order.
pub const DIMENSIONS: [&str; 4] = ["cognitive", "emotional", "adaptive", "coherence"];
/// The mode that a vector is in when the dimension at the same position is its largest.
const MODES: [&str; 4] = ["analytical", "creative", "adaptive", "coherent"];
/// The number 1, in billionths.
const ONE: i32 = 1_000_000_000;
const CENTRE: i32 = ONE / 2;
/// The furthest that one input moves a dimension.
const MAX_STEP: i32 = 300_000_000;
const MAX_PROTOCOLS: usize = 8;

/// One number for each dimension.
pub type Values = [Billionths; 4];

/// An agent's vector.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vector {
    /// The value of each dimension, from 0 to 1.
    pub values: Values,
    /// The protocols that the last transition called for.
    pub protocols: Vec<String>,
}

impl Default for Vector {
    fn default() -> Self {
        Self { values: [Fixed(CENTRE); 4], protocols: vec!["basic_response".to_owned()] }
    }
}

impl Kind for Vector {
    const NAME: &'static str = "vector";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Step>(), AnyRule::of::<Settle>()]
    }
}

impl Effect {
    fn is_valid(&self) -> bool {
        self.delta.iter().all(|part| (-MAX_STEP..=MAX_STEP).contains(&part.0))
            && self.protocols.len() <= MAX_PROTOCOLS
            && self.protocols.iter().all(|name| is_valid_name(name))
    }

    fn example(dice: &mut Dice) -> Self {
        let delta = std::array::from_fn(|_| Fixed(dice.roll(620_000_000) as i32 - 310_000_000));
        let protocols = if dice.flip() { vec![dice.word()] } else { Vec::new() };
        Self { delta, protocols }
    }
}

/// Moves a vector by the effect of one input.
#[derive(Serialize, Deserialize)]
struct Step {
    input: EntityId,
    /// The layer and the pattern that gave the effect.
    matched: String,
    effect: Effect,
    opening: Opening,
}

/// What opens a transition's commitment.
#[derive(Clone, Serialize, Deserialize)]
struct Opening {
    /// The vector as the author had it. The rule does not use it.
    from: Vector,
    blinding: Digest,
}

impl Opening {
    fn example(state: Option<&Vector>) -> Self {
        Self { from: state.cloned().unwrap_or_default(), blinding: Digest([0; 32]) }
    }
}

impl Rule for Step {
    type State = Vector;
    const NAME: &'static str = "vector.step";

    fn apply(self, state: Option<Vector>, _: &Header) -> Option<Vector> {
        if !self.effect.is_valid() {
            return None;
        }
        Some(state.unwrap_or_default().stepped(&self.effect))
    }

    fn example(state: Option<&Vector>, dice: &mut Dice) -> Self {
        Self {
            input: EntityId::PLACEHOLDER,
            matched: dice.word(),
            effect: Effect::example(dice),
            opening: Opening::example(state),
        }
    }
}

/// Moves a vector towards the centre.
#[derive(Serialize, Deserialize)]
struct Settle {
    /// How much of the way to the centre it moves, from 0 to 1.
    share: Thousandths,
    opening: Opening,
}

impl Rule for Settle {
    type State = Vector;
    const NAME: &'static str = "vector.settle";

    fn apply(self, state: Option<Vector>, _: &Header) -> Option<Vector> {
        if !self.share.is_up_to(1) {
            return None;
        }
        Some(state.unwrap_or_default().settled(self.share))
    }

    fn example(state: Option<&Vector>, dice: &mut Dice) -> Self {
        Self { share: Fixed(dice.roll(1100) as i32), opening: Opening::example(state) }
    }
}

/// One change of a vector, as its author saw it.
#[derive(Debug, Clone)]
pub struct Transition {
    /// The vector before.
    pub before: Vector,
    /// The vector after.
    pub after: Vector,
    /// `symbolic:WORD`, `pattern:NAME`, `semantic:NAME`, `hash` or `settle`.
    pub matched: String,
    /// The entity that holds the input's text.
    pub input: Option<EntityId>,
    blinding: Digest,
}

impl Transition {
    fn of_step(step: Step) -> Self {
        let Step { input, matched, effect, opening: Opening { from, blinding } } = step;
        Self { after: from.stepped(&effect), before: from, matched, input: Some(input), blinding }
    }

    fn of_settling(settle: Settle) -> Self {
        let Settle { share, opening: Opening { from, blinding } } = settle;
        Self {
            after: from.settled(share),
            before: from,
            matched: "settle".to_owned(),
            input: None,
            blinding,
        }
    }

    /// The transition that an event of `rule` with this `payload` is, if it is one.
    pub fn read(rule: &str, payload: &[u8]) -> Option<Self> {
        match rule {
            Step::NAME => cbor::decode(payload).ok().map(Self::of_step),
            Settle::NAME => cbor::decode(payload).ok().map(Self::of_settling),
            _ => None,
        }
    }
}

impl Vector {
    /// The vector with these `values`, clamped to 0 and 1. With no `protocols`, it gets those of its mode.
    fn at(values: [i64; 4], protocols: &[String]) -> Self {
        let values = values.map(|value| Fixed(value.clamp(0, ONE.into()) as i32));
        let mut vector = Self { values, protocols: protocols.to_vec() };
        if protocols.is_empty() {
            vector.protocols =
                vec![format!("{}_processing", vector.mode()), "contextual_adaptation".to_owned()];
        }
        vector
    }

    fn stepped(&self, effect: &Effect) -> Self {
        let moved = |i: usize| i64::from(self.values[i].0) + i64::from(effect.delta[i].0);
        Self::at(std::array::from_fn(moved), &effect.protocols)
    }

    fn settled(&self, share: Thousandths) -> Self {
        let thousandths = i64::from(share.0.clamp(0, 1000));
        let settle = |value: Billionths| {
            let value = i64::from(value.0);
            value + (i64::from(CENTRE) - value) * thousandths / 1000
        };
        Self::at(self.values.map(settle), &[])
    }

    /// The mode of the largest dimension, or of the first among equals.
    pub fn mode(&self) -> &'static str {
        // `max_by_key` takes the last of equals, so the dimensions are reversed.
        let largest = (0..DIMENSIONS.len()).rev().max_by_key(|&index| self.values[index]);
        MODES[largest.unwrap_or(0)]
    }

    /// The hash of this state that an event's body with this `salt` would hold.
    pub fn salted_hash(&self, salt: &Salt) -> Option<ShortDigest> {
        let state = State { kind: Self::NAME.to_owned(), bytes: cbor::encode(self) };
        Fold { state: Some(state), ..Fold::default() }.salted_hash(salt)
    }

    /// The id of `agent`'s vector.
    pub fn id(view: &View, agent: EntityId) -> EntityId {
        view.keyed_id::<Self>(&agent)
    }

    /// The vector of `agent`, if anything has moved it.
    pub fn of(view: &View, agent: EntityId) -> Result<Option<Self>> {
        Ok(view.state(Self::id(view, agent))?)
    }

    fn opening(writer: &mut Writer, agent: EntityId) -> Result<Opening> {
        Ok(Opening {
            from: Self::of(writer, agent)?.unwrap_or_default(),
            blinding: writer.random_secret(),
        })
    }

    fn commit<R: Rule>(
        writer: &mut Writer,
        agent: EntityId,
        change: &R,
    ) -> Result<(EventId, Transition)> {
        let transition =
            Transition::read(R::NAME, &cbor::encode(change)).expect("it is one of the two rules");
        let commitment = proof::commitment(&transition);
        let event = writer.commit_to(Self::id(writer, agent), change, commitment)?;
        Ok((event, transition))
    }

    /// Moves the vector by `text`, unless that is blank. `input` is what is kept of the text.
    pub fn process(
        writer: &mut Writer,
        text: &str,
        input: &Input,
    ) -> Result<Option<(EventId, Transition)>> {
        Self::step(writer, input.agent, text, |writer| input.save(writer))
    }

    /// Like [`Vector::process`], for a text that another entity holds. `holder` gives that entity's id.
    pub fn step(
        writer: &mut Writer,
        agent: EntityId,
        text: &str,
        holder: impl FnOnce(&mut Writer) -> Result<EntityId>,
    ) -> Result<Option<(EventId, Transition)>> {
        let Some((matched, effect)) = layers::recognise(text, &Patterns::of(writer, agent)?) else {
            return Ok(None);
        };
        let step = Step {
            input: holder(writer)?,
            matched,
            effect,
            opening: Self::opening(writer, agent)?,
        };
        Self::commit(writer, agent, &step).map(Some)
    }

    /// Moves `agent`'s vector by `share` of the way to the centre.
    pub fn settle(
        writer: &mut Writer,
        agent: EntityId,
        share: Thousandths,
    ) -> Result<(EventId, Transition)> {
        let settle = Settle { share, opening: Self::opening(writer, agent)? };
        Self::commit(writer, agent, &settle)
    }

    /// Shows `visit` each transition of `agent`'s vector in fold order, with the merged vector after it.
    pub fn history(
        view: &View,
        agent: EntityId,
        mut visit: impl FnMut(EventId, &Header, Transition, Self),
    ) -> Result<()> {
        let Some(entity) = view.entity(Self::id(view, agent))? else { return Ok(()) };
        Ok(view.history(&entity, |step: meshnode_store::Step<Self>| {
            if !step.void
                && let Some(body) = step.body
                && let Some(transition) = Transition::read(&step.header.rule, &body.payload)
            {
                visit(step.id, step.header, transition, step.state.unwrap_or_default());
            }
        })?)
    }
}
