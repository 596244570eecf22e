//! The zero-knowledge proof of a transition.

use data_encoding::{BASE64, DecodeError};
use meshnode_error::{Class, Explain, Result};
use meshnode_identity::{
    Billionths,
    vector::{
        find_transition,
        proof::{self, Ranges, StepProof},
    },
};
use meshnode_proto::{EventId, HouseholdId, IdPrefix, Proof};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::ops::CheckProof;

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
        session.read_as_agent(|view, lens| {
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
