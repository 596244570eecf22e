//! A proof envelope, laid out for people and scripts.

use ciborium::Value as Cbor;
use data_encoding::HEXLOWER;
use meshnode_identity::vector::Transition;
use meshnode_memory::timestamp;
use meshnode_proto::{
    Certificate, CertificateId, DeviceId, Digest, EntityId, EventId, HouseholdId, Proven,
    PublicKey, Salt, ShortDigest, Signature, Time, cbor, erasure,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::TransitionFields;

/// All that a proof holds.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Envelope {
    /// The event's hash.
    pub event: EventId,
    /// Its household.
    pub household: HouseholdId,
    /// The key that signed it.
    pub author: DeviceId,
    /// The name that this key was admitted under.
    pub device: String,
    /// Its place in the author's chain.
    pub seq: u64,
    /// The author's event before it.
    pub previous: Option<EventId>,
    /// What it changes.
    pub entity: EntityId,
    /// The entity's events that it follows.
    pub parents: Vec<EventId>,
    /// Its rule.
    pub rule: String,
    /// When its author says that it was written.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// The hash of its body.
    pub body_hash: Digest,
    /// Its public commitment, in hex.
    pub commitment: Option<String>,
    /// The author's signature.
    pub signature: Signature,
    /// Its body, unless redacted or erased.
    pub body: Option<Content>,
    /// The admissions from the root down to the author.
    pub admissions: Vec<Link>,
    /// What it did, if it moved an identity vector and has its body.
    #[serde(flatten)]
    pub transition: Option<TransitionFields>,
}

/// An event's body.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Content {
    /// The rule's input.
    pub payload: Json,
    /// The change in a few words.
    pub summary: String,
    /// What caused the event.
    pub trigger: String,
    /// The salt of the hashes.
    pub salt: Salt,
    /// The hash of the entity's state before.
    pub before: Option<ShortDigest>,
    /// The hash of its state after.
    pub after: Option<ShortDigest>,
}

/// One admission in the chain from the root to an author.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Link {
    /// The certificate's hash.
    pub certificate: CertificateId,
    /// The key that signed it.
    pub issuer: PublicKey,
    /// The name that it gives the device.
    pub device: String,
    /// The key that it admits.
    pub device_id: DeviceId,
}

impl Link {
    /// The link that `certificate` makes, if it is an admission.
    fn of(certificate: &Certificate) -> Option<Self> {
        let admission = certificate.admission()?;
        Some(Self {
            certificate: certificate.id(),
            issuer: certificate.issuer(),
            device: admission.name.clone(),
            device_id: admission.device,
        })
    }
}

impl From<Proven> for Envelope {
    fn from(Proven { event, body, admissions }: Proven) -> Self {
        let admissions: Vec<_> = admissions.iter().filter_map(Link::of).collect();
        let header = event.header().clone();
        Self {
            event: event.id(),
            household: header.household,
            author: header.author,
            device: admissions.last().map(|link| link.device.clone()).unwrap_or_default(),
            seq: header.seq,
            previous: header.previous,
            entity: header.entity,
            parents: header.parents,
            rule: header.rule.clone(),
            time: header.time,
            body_hash: header.body,
            commitment: header.commitment.map(|bytes| HEXLOWER.encode(&bytes)),
            signature: event.raw().signature,
            body: body.map(|body| Content {
                payload: payload_json(&body.payload),
                summary: summary(&header.rule, Some(&body.payload)),
                trigger: body.trigger,
                salt: body.salt,
                before: body.before,
                after: body.after,
            }),
            admissions,
            transition: None,
        }
    }
}

/// Any rule's payload as JSON, whether or not this build knows the rule.
pub(crate) fn payload_json(payload: &[u8]) -> Json {
    let value = cbor::decode_own(payload).unwrap_or_else(|_| Cbor::Bytes(payload.to_vec()));
    to_json(value)
}

/// Describes any event in a few words.
pub(crate) fn summary(rule: &str, payload: Option<&[u8]>) -> String {
    if rule == erasure::RULE {
        return "erased".to_owned();
    }
    let Some(payload) = payload else { return format!("{rule}, without its content") };
    if let Some(transition) = Transition::read(rule, payload) {
        return format!("moved an identity vector, by {}", transition.matched);
    }
    let field = |name: &str| payload_json(payload)[name].as_str().unwrap_or_default().to_owned();
    match rule {
        "device.rename" => format!("renamed a device to {}", field("name")),
        "key.carry" => "brought a retired key from a former household".to_owned(),
        "key.create" => format!("made the key {}", field("fingerprint")),
        _ => meshnode_memory::describe(rule, payload)
            .unwrap_or_else(|| format!("{rule}: {}", payload_json(payload))),
    }
}

fn to_json(value: Cbor) -> Json {
    match value {
        // Sixteen bytes are spelt as an entity id is, so that the id can be looked up.
        Cbor::Bytes(bytes) => match bytes.as_slice().try_into() {
            Ok(id) => EntityId(id).to_string().into(),
            Err(_) => HEXLOWER.encode(&bytes).into(),
        },
        Cbor::Array(items) => items.into_iter().map(to_json).collect(),
        Cbor::Map(entries) => {
            let fields = entries.into_iter().map(|(key, value)| (to_key(key), to_json(value)));
            Json::Object(fields.collect())
        }
        plain => serde_json::to_value(plain).unwrap_or_default(),
    }
}

/// CBOR allows any value as a map's key, and JSON only a string.
fn to_key(key: Cbor) -> String {
    key.into_text().unwrap_or_else(|other| to_json(other).to_string())
}
