//! What a transition's envelope shows, and its zero-knowledge proof.

use data_encoding::BASE64;
use meshnode_error::Result;
use meshnode_identity::{
    Billionths, Error as IdentityError,
    vector::{
        Transition, Values, Vector,
        proof::{self, Ranges, StepProof},
    },
};
use meshnode_memory::timestamp;
use meshnode_proto::{Body, Event, EventId, HouseholdId, IdPrefix, Proof, ShortDigest, Time, cbor};
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::Legacy;

/// A transition, in the fields of Skyla's envelope.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TransitionFields {
    /// The salted hash of the vector before.
    pub previous_state_hash: Option<ShortDigest>,
    /// The salted hash of the vector after.
    pub current_state_hash: Option<ShortDigest>,
    /// What matched.
    pub rule_applied: String,
    /// What caused it.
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

/// The transition that `event` is, once its vectors are seen to be the states that it signs.
fn transition(event: &Event, body: &Body) -> Result<Option<Transition>, IdentityError> {
    let Some(transition) = Transition::read(&event.header().rule, &body.payload) else {
        return Ok(None);
    };
    let [before, after] =
        [&transition.before, &transition.after].map(|vector| vector.salted_hash(&body.salt));
    let is_true =
        before == body.before.or(Vector::default().salted_hash(&body.salt)) && after == body.after;
    match event.header().commitment {
        Some(_) if !is_true => Err(IdentityError::Invalid(
            "the transition",
            "its vectors are not the states that it signs".into(),
        )),
        // An adopted one keeps the vectors of the device that first wrote it.
        _ => Ok(is_true.then_some(transition)),
    }
}

impl TransitionFields {
    /// The fields of `event`, if it is a transition. Fails if its commitment is false.
    pub(crate) fn of(event: &Event, body: &Body) -> Result<Option<Self>, IdentityError> {
        let (header, Some(transition)) = (event.header(), transition(event, body)?) else {
            return Ok(None);
        };
        let ranges = header
            .commitment
            .as_ref()
            .map(|_| Ranges::prove(event.id(), header, &transition))
            .transpose()?;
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
#[derive(Debug, Default, clap::Args)]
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
            let vector = view.entity(Vector::id(view, lens.agent))?.ok_or(Legacy::NoTransition)?;
            let found = match &self.event {
                Some(id) => view.find_event(id)?,
                None => vector
                    .heads
                    .iter()
                    .filter_map(|&id| view.event(id).ok()?)
                    .max_by_key(|logged| logged.position),
            };
            let event = found
                .filter(|logged| logged.entity == vector.row && !view.is_void(logged))
                .ok_or(Legacy::NoTransition)?
                .event()?;
            let body = event
                .body()
                .and_then(|body| cbor::decode::<Body>(body).ok())
                .ok_or(Legacy::NoTransition)?;
            let transition = transition(&event, &body)?.ok_or(Legacy::NoTransition)?;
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
