//! What a transition's envelope shows, and its zero-knowledge proof.

use data_encoding::{BASE64, DecodeError};
use meshnode_error::{Class, Explain, Result};
use meshnode_identity::{
    Billionths, Error as IdentityError,
    vector::{
        Transition, Values, find_transition,
        proof::{self, Ranges, StepProof},
    },
};
use meshnode_memory::timestamp;
use meshnode_proto::{Body, Event, EventId, HouseholdId, IdPrefix, Proof, ShortDigest, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::ops::CheckProof;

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

/// Proves that a transition kept within bounds, revealing neither its vectors nor its input.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct ProveStep {
    /// The transition's hash, or its first digits [default: the latest]
    pub event: Option<IdPrefix>,
}

/// A zero-knowledge proof.
#[derive(Debug, Serialize, JsonSchema)]
pub struct StepProven {
    /// The transition.
    pub event: EventId,
    /// The household to check it against.
    pub household: HouseholdId,
    /// No dimension moved further than this.
    pub bound: Option<Billionths>,
    /// The contents of its file, which in JSON are base64.
    #[serde(serialize_with = "base64")]
    #[schemars(with = "String")]
    pub proof: Vec<u8>,
}

fn base64<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&BASE64.encode(bytes))
}

impl Operation for ProveStep {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = StepProven;

    fn run(self, session: &mut Checked<Self>) -> Result<StepProven> {
        session.as_agent(|view, lens| {
            let (event, transition) = find_transition(view, lens.agent, self.event.as_ref())?;
            let ranges = Ranges::prove(event.id(), event.header(), &transition)?;
            Ok(StepProven {
                event: event.id(),
                household: view.membership.household(),
                bound: proof::bound(&event.header().rule),
                proof: StepProof::new(Proof::new(&event, &view.membership), ranges).to_bytes(),
            })
        })
    }
}

/// Checks a proof that is given as text, as [`StepProven`] has it in JSON.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CheckEncodedProof {
    /// The proof, in base64
    proof: String,
}

/// A proof's text cannot be decoded.
#[derive(Debug, thiserror::Error)]
#[error("\"proof\" is not base64: {0}")]
struct NotBase64(DecodeError);

impl Explain for NotBase64 {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}

impl Operation for CheckEncodedProof {
    const AUTHORITY: Authority = CheckProof::AUTHORITY;
    const EFFECT: Effect = CheckProof::EFFECT;
    const SCOPING: Scoping = CheckProof::SCOPING;
    type Output = <CheckProof as Operation>::Output;

    fn run(self, session: &mut Checked<Self>) -> Result<Self::Output> {
        let bytes = BASE64.decode(self.proof.trim().as_bytes()).map_err(NotBase64)?;
        session.call(CheckProof(bytes))
    }
}
