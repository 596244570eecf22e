//! How a domain crate defines a kind of entity, and the rules that change it.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Dice, Header, cbor, fold::Apply};

/// The state of one kind of entity. It holds no floats or hash maps, and once released its
/// encoding never changes.
pub trait Kind: Serialize + DeserializeOwned {
    /// The kind's name, which starts the name of each of its rules, before a dot.
    const NAME: &'static str;
    /// Whether the store keeps a list of all its entities. Set this only for kinds with few.
    const LISTED: bool = false;

    /// Every rule that changes an entity of this kind.
    fn rules() -> Vec<AnyRule>;
}

/// An event's payload, and the pure function that applies it.
pub trait Rule: Serialize + DeserializeOwned {
    /// The kind of entity that the rule changes.
    type State: Kind;
    /// The kind's name, a dot and a verb. Once released, a name never changes its meaning.
    const NAME: &'static str;

    /// The new state, or `None` to leave it as it is. Reads no clock and no other entity.
    fn apply(self, state: Option<Self::State>, header: &Header) -> Option<Self::State>;

    /// Some change that a device might make to `state`. This is how the rule joins the
    /// simulator's workload, so it should reach every branch of [`Rule::apply`].
    fn example(state: Option<&Self::State>, dice: &mut Dice) -> Self;
}

/// A [`Rule`] with its type erased. It takes and gives states and payloads as CBOR.
#[derive(Clone, Copy)]
pub struct AnyRule {
    /// The rule's [`Rule::NAME`].
    pub name: &'static str,
    /// Runs [`Rule::apply`]. A payload that is not in its canonical encoding changes nothing.
    pub apply: Apply,
    /// Runs [`Rule::example`] on a state, and returns the payload.
    pub example: fn(Option<&[u8]>, &mut Dice) -> Vec<u8>,
    /// Gives the canonical encoding of a payload, or `None` if the payload has the wrong shape.
    pub canonical: fn(&[u8]) -> Option<Vec<u8>>,
}

impl AnyRule {
    /// Erases the type of the rule `R`.
    pub fn of<R: Rule>() -> Self {
        Self { name: R::NAME, apply: apply::<R>, example: example::<R>, canonical: canonical::<R> }
    }
}

fn apply<R: Rule>(state: Option<&[u8]>, payload: &[u8], header: &Header) -> Option<Vec<u8>> {
    let state = state.map(cbor::decode_own).transpose().ok()?;
    let change: R = cbor::decode(payload).ok()?;
    let new_state = change.apply(state, header)?;
    Some(cbor::encode(&new_state))
}

fn example<R: Rule>(state: Option<&[u8]>, dice: &mut Dice) -> Vec<u8> {
    let state = state.and_then(|state| cbor::decode_own(state).ok());
    cbor::encode(&R::example(state.as_ref(), dice))
}

fn canonical<R: Rule>(payload: &[u8]) -> Option<Vec<u8>> {
    let change: R = cbor::decode_own(payload).ok()?;
    Some(cbor::encode(&change))
}
