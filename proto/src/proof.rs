//! Proof envelopes: one event, checkable offline by anyone who knows the household's id.

use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::{
    Body, Certificate, CertificateError, Event, EventError, HouseholdId, MAX_BODY_BYTES,
    Membership, RawEvent, VERSION,
    cbor::{self, DecodeError},
};

/// The largest proof file that is read.
pub const MAX_PROOF_BYTES: usize = MAX_BODY_BYTES + (4 << 20);

/// An event, with the admissions from the root down to its author.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Proof {
    version: u64,
    event: RawEvent,
    admissions: Vec<Certificate>,
}

/// What a proof shows: that a once-admitted key signed the event. It does not show when, nor
/// that the event still stands.
#[derive(Debug, Clone)]
pub struct Proven {
    /// The event.
    pub event: Event,
    /// Its content, unless the proof is redacted.
    pub body: Option<Body>,
    /// The admissions from the root down to its author.
    pub admissions: Vec<Certificate>,
}

/// Why a proof does not hold.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ProofError {
    /// It does not decode.
    #[error("the proof cannot be read: {0}")]
    Unreadable(#[from] DecodeError),
    /// Its event is bad.
    #[error("the event is not genuine: {0}")]
    Event(#[from] EventError),
    /// One of its certificates is bad.
    #[error("an admission is not genuine: {0}")]
    Certificate(#[from] CertificateError),
    /// The certificates are not a path from the root to the author.
    #[error("its admissions do not lead from the household's root to the author")]
    BrokenLine,
}

impl Proof {
    /// The proof of `event`.
    pub fn new(event: &Event, membership: &Membership) -> Self {
        let admissions = membership.admissions_of(event.header().author);
        Self { version: VERSION, event: event.raw().clone(), admissions }
    }

    /// The same proof without the content. It still shows author, claimed time and rule.
    pub fn redacted(mut self) -> Self {
        self.event.body = None;
        self
    }

    /// The contents of a proof file.
    pub fn to_bytes(&self) -> Vec<u8> {
        cbor::encode(self)
    }

    /// Reads a proof file, checking only its form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ProofError> {
        Ok(cbor::decode_versioned(bytes)?)
    }

    /// Checks the proof against `household`.
    pub fn verify(self, household: HouseholdId) -> Result<Proven, ProofError> {
        let event = Event::parse(self.event)?;
        if !event.is_signed() {
            return Err(EventError::BadSignature.into());
        }
        if event.header().household != household {
            return Err(EventError::Foreign.into());
        }
        // The device that the previous certificate admitted, which must have issued the next.
        let mut above = None;
        for certificate in &self.admissions {
            certificate.verify(household)?;
            let is_linked = match above {
                None => certificate.is_by_root(),
                Some(device) => certificate.issuer() == device,
            };
            match certificate.admission() {
                Some(admission) if is_linked => above = Some(admission.device),
                _ => return Err(ProofError::BrokenLine),
            }
        }
        if above != Some(event.header().author) {
            return Err(ProofError::BrokenLine);
        }
        let body = event.body().map(cbor::decode).transpose()?;
        Ok(Proven { event, body, admissions: self.admissions })
    }
}
