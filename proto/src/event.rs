//! One signed change to one entity.

use rand_core::CryptoRng;
use serde_bytes::ByteBuf;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::{
    DeviceId, Digest, Domain, EntityId, EventId, HouseholdId, Salt, ShortDigest, Signature,
    SigningKey, Time,
    cbor::{self, DecodeError},
    keys,
};

/// The largest body that a device writes or takes.
pub const MAX_BODY_BYTES: usize = 12 << 20;
/// Room for about 1,900 parents.
const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_RULE_BYTES: usize = 64;
const MAX_COMMITMENT_BYTES: usize = 64;

/// The signed part of an event. It shows who, when and which rule, and no content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Header {
    /// The format version.
    pub version: u64,
    /// The household whose log this belongs to.
    pub household: HouseholdId,
    /// The device that signed it.
    pub author: DeviceId,
    /// Its place in the author's chain, from 1.
    pub seq: u64,
    /// The author's event before this one.
    pub previous: Option<EventId>,
    /// The entity that it changes.
    pub entity: EntityId,
    /// The entity's valid heads as the author saw them, in ascending order.
    pub parents: Vec<EventId>,
    /// The rule that applies it, such as `memory.edit`.
    pub rule: String,
    /// When the author says that it was written.
    pub time: Time,
    /// The hash of the body's bytes.
    pub body: Digest,
    /// A salted commitment that stays public in a redacted proof.
    pub commitment: Option<ByteBuf>,
}

impl Header {
    fn check(&self) -> Result<(), EventError> {
        let is_first = self.seq == 1;
        if self.seq == 0 || is_first != self.previous.is_none() {
            return Err(EventError::Invalid("its sequence number and previous event disagree"));
        }
        if !self.parents.is_sorted_by(|a, b| a < b) {
            return Err(EventError::Invalid("its parents are not in ascending order"));
        }
        if !is_valid_rule_name(&self.rule) {
            return Err(EventError::Invalid("its rule name is not valid"));
        }
        if self.commitment.as_ref().is_some_and(|bytes| bytes.len() > MAX_COMMITMENT_BYTES) {
            return Err(EventError::Invalid("its commitment is too long"));
        }
        Ok(())
    }
}

fn is_valid_rule_name(name: &str) -> bool {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-');
    (1..=MAX_RULE_BYTES).contains(&name.len()) && name.bytes().all(is_allowed)
}

/// The content of an event, which erasure destroys.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Body {
    /// Keeps the body from being guessed from its hash.
    pub salt: Salt,
    /// The rule's input, as CBOR.
    pub payload: ByteBuf,
    /// What caused the event, such as `cli` or `import`.
    pub trigger: String,
    /// The salted hash of the fold of the event's ancestors, if that gave a state.
    pub before: Option<ShortDigest>,
    /// The salted hash of the state once the rule has run on that.
    pub after: Option<ShortDigest>,
}

impl Body {
    /// The hash that a header holds for a body with these bytes.
    pub fn hash(bytes: &[u8]) -> Digest {
        Domain::BODY.hash(&[bytes])
    }
}

/// An event as it is stored and sent, not yet checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct RawEvent {
    /// An encoded [`Header`].
    pub header: ByteBuf,
    /// The author's signature of the event's id.
    pub signature: Signature,
    /// An encoded [`Body`], unless it is erased or withheld.
    pub body: Option<ByteBuf>,
}

impl RawEvent {
    /// The hash of the header's bytes.
    pub fn id(&self) -> EventId {
        EventId::of_header(&self.header)
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        self.header.len() + self.signature.0.len() + self.body.as_ref().map_or(0, |b| b.len())
    }
}

impl EventId {
    /// The signature that `key` gives the event with this id.
    pub fn sign(self, key: &SigningKey) -> Signature {
        key.sign(Domain::EVENT, &Digest(self.0))
    }

    /// The id of the event with this encoded header.
    pub fn of_header(header: &[u8]) -> Self {
        Self(Domain::EVENT.hash(&[header]).0)
    }
}

/// Why an event is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EventError {
    /// The header does not decode.
    #[error("its header cannot be read: {0}")]
    Header(#[from] DecodeError),
    /// The header breaks a rule of the format.
    #[error("{0}")]
    Invalid(&'static str),
    /// The header or body is past its limit.
    #[error("it is too large")]
    TooLarge,
    /// The body is not the one that was signed.
    #[error("its content is not what its author signed")]
    BodyMismatch,
    /// The author did not sign this header.
    #[error("its signature is not its author's")]
    BadSignature,
    /// It names another household.
    #[error("it belongs to another household")]
    Foreign,
    /// No certificate admits its author.
    #[error("its author was never admitted")]
    UnknownAuthor,
}

/// A well-formed event whose body, if present, matches its header.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    id: EventId,
    header: Header,
    raw: RawEvent,
}

impl Event {
    /// Signs `header`, which holds the hash of `body` and names `key` as its author.
    pub fn sign(header: Header, body: Vec<u8>, key: &SigningKey) -> Result<Self, EventError> {
        Ok(Self::unsigned(header, body)?.signed_by(key))
    }

    /// Like [`Event::sign`], with zeros in place of the signature.
    pub fn unsigned(header: Header, body: Vec<u8>) -> Result<Self, EventError> {
        header.check()?;
        let raw = RawEvent {
            header: cbor::encode(&header).into(),
            signature: Signature([0; 64]),
            body: Some(body.into()),
        };
        check_size(&raw)?;
        Ok(Self { id: raw.id(), header, raw })
    }

    /// The same event, with `key`'s signature.
    pub fn signed_by(mut self, key: &SigningKey) -> Self {
        self.raw.signature = self.id.sign(key);
        self
    }

    /// Checks everything that needs no other event, except the signature.
    pub fn parse(raw: RawEvent) -> Result<Self, EventError> {
        check_size(&raw)?;
        let header: Header = cbor::decode_versioned(&raw.header)?;
        header.check()?;
        if raw.body.as_ref().is_some_and(|body| Body::hash(body) != header.body) {
            return Err(EventError::BodyMismatch);
        }
        Ok(Self { id: raw.id(), header, raw })
    }

    /// Whether the author signed it. For many events, use [`verify_signatures`].
    pub fn is_signed(&self) -> bool {
        self.header.author.signed(Domain::EVENT, &Digest(self.id.0), &self.raw.signature)
    }

    /// The hash of its header.
    pub fn id(&self) -> EventId {
        self.id
    }

    /// Its decoded header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Its encoded body, if held.
    pub fn body(&self) -> Option<&[u8]> {
        self.raw.body.as_ref().map(|body| body.as_slice())
    }

    /// Its bytes.
    pub fn raw(&self) -> &RawEvent {
        &self.raw
    }
}

fn check_size(raw: &RawEvent) -> Result<(), EventError> {
    let body = raw.body.as_ref().map_or(0, |body| body.len());
    let fits = raw.header.len() <= MAX_HEADER_BYTES && body <= MAX_BODY_BYTES;
    if fits { Ok(()) } else { Err(EventError::TooLarge) }
}

/// Checks signatures as one batch, and returns the indexes of the bad ones.
pub fn verify_signatures(events: &[Event], rng: &mut impl CryptoRng) -> Vec<usize> {
    let signed = events.iter().map(|e| (&e.header.author, Digest(e.id.0), &e.raw.signature));
    if events.len() > 1 && keys::all_signed(Domain::EVENT, signed, rng) {
        return Vec::new();
    }
    // A batch that fails does not say which signature is bad.
    (0..events.len()).filter(|&i| !events[i].is_signed()).collect()
}
