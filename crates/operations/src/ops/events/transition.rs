//! What the envelope of a transition of the identity vector shows.

use data_encoding::BASE64;
use meshnode_identity::{
    Error as IdentityError,
    vector::{Transition, Values, proof::Ranges},
};
use meshnode_memory::timestamp;
use meshnode_proto::{Body, Event, ShortDigest, Time};
use schemars::JsonSchema;
use serde::Serialize;

/// A transition, in the fields of Skyla's envelope.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TransitionFields {
    /// The salted hash of the vector before.
    pub previous_state_hash: Option<ShortDigest>,
    /// The salted hash of the vector after.
    pub current_state_hash: Option<ShortDigest>,
    /// The rule that matched the input.
    pub rule_applied: String,
    /// What caused the transition.
    pub input_trigger: String,
    /// The proof of its ranges, in base64. One that was adopted has none.
    pub zk_proof: Option<String>,
    /// When its author says that it was written.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub timestamp: Time,
    /// The vector after it, as its author had it.
    pub identity_vector: Values,
    /// The protocols that it called for.
    pub protocols_active: Vec<String>,
}

impl TransitionFields {
    /// The fields of `event`, if it is a transition. Fails if its commitment is false.
    pub(crate) fn of(event: &Event, body: &Body) -> Result<Option<Self>, IdentityError> {
        let Some(transition) = Transition::of_event(event, body)? else { return Ok(None) };
        let header = event.header();
        let ranges = match header.commitment {
            Some(_) => Some(Ranges::prove(event.id(), header, &transition)?),
            None => None,
        };
        Ok(Some(Self {
            previous_state_hash: transition.before.salted_hash(&body.salt),
            current_state_hash: body.after,
            rule_applied: transition.matched,
            input_trigger: body.trigger.clone(),
            zk_proof: ranges.map(|ranges| BASE64.encode(&ranges.to_bytes())),
            timestamp: header.time,
            identity_vector: transition.after.values,
            protocols_active: transition.after.protocols,
        }))
    }
}
