//! The formats and rules that every meshnode device must agree on.
//!
//! This crate does no I/O and has no clock, randomness or async: callers pass all of them in.
//! `meshnode.cddl` and `vectors.json`, beside its manifest, pin the bytes, and
//! `docs/protocol.md` explains them.

pub mod cbor;
mod certificate;
mod chain;
mod dice;
mod domain;
pub mod erasure;
mod event;
pub mod fold;
mod ids;
mod keys;
mod kind;
mod membership;
pub mod pairing;
mod proof;
pub mod sync;
mod text_form;
mod ticket;
mod time;
mod waiting;

pub use certificate::{
    Admission, Certificate, CertificateError, Charter, MAX_LISTED, MAX_NAME_BYTES, Removal,
    Statement, is_valid_name,
};
pub use chain::{Branch, Chains, Cover, Place, Tip};
pub use dice::Dice;
pub use domain::Domain;
pub use event::{Body, Event, EventError, Header, MAX_BODY_BYTES, RawEvent, verify_signatures};
pub use ids::{
    CertificateId, DeviceId, Digest, EntityId, EventId, HouseholdId, IdKey, IdPrefix, ParseIdError,
    PublicKey, Salt, ShortDigest, Signature,
};
pub use keys::{Root, SigningKey};
pub use kind::{AnyRule, Kind, Rule};
pub use membership::{Device, Membership, RemoveError, Standing};
pub use proof::{MAX_PROOF_BYTES, Proof, ProofError, Proven};
pub use ticket::{Ticket, TicketError};
pub use time::{Time, millis};
pub use waiting::Waiting;

/// The format version that this build writes, and the newest that it reads.
pub const VERSION: u64 = 1;
