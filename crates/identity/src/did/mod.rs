//! Decentralised identifiers. This is the only module that uses the ssi crates.

mod fetch;
mod policy;

use did_method_key::DIDKey;
use futures::FutureExt;
use meshnode_proto::PublicKey;
pub use policy::{Policy, Tier};
use serde_json::{Value as Json, json};
use ssi_dids_core::{
    DID, DIDResolver, Document,
    document::DIDVerificationMethod,
    resolution::{Options, Parameters},
};
use ssi_jwk::{JWK, Params};

pub use crate::web::Reach;
use crate::{
    Error, Result, Subject,
    card::{self, Card},
};

/// The property of a did:web document that holds the agent's card.
const CARD: &str = "meshnodeCard";
const MAX_DID_BYTES: usize = 512;

/// A peer, as its card or its DID describes it. Nothing here proves that it is who it claims to be.
#[derive(Debug, Clone)]
pub struct Resolved {
    /// Its Ed25519 key.
    pub key: PublicKey,
    /// The did:web that it was found by.
    pub web: Option<String>,
    /// Its checked card, unless it is some other program's agent or was found by did:key.
    pub card: Option<Card>,
}

impl From<Card> for Resolved {
    fn from(card: Card) -> Self {
        Self { key: card.key, web: None, card: Some(card) }
    }
}

fn invalid(why: impl ToString) -> Error {
    Subject::Did.invalid(why)
}

fn jwk(key: PublicKey) -> Result<JWK> {
    ssi_jwk::ed25519_parse(&key.0).map_err(invalid)
}

/// The did:key of `key`.
pub fn of_key(key: PublicKey) -> Result<String> {
    Ok(DIDKey::generate(&jwk(key)?).map_err(invalid)?.into_string())
}

/// The document of a did:key, with its key in `format`.
fn expand(did: &str, format: &str) -> Result<Vec<u8>> {
    let parameters =
        Parameters { public_key_format: Some(format.to_owned()), ..Parameters::default() };
    let did = DID::new(did).map_err(invalid)?;
    let expanded = DIDKey.resolve_representation(did, Options { parameters, ..Options::default() });
    let expanded = expanded.now_or_never().expect("a did:key resolves without waiting");
    Ok(expanded.map_err(|_| invalid("it does not spell an Ed25519 key"))?.document)
}

/// The document of the did:key of `key`.
pub fn key_document(key: PublicKey) -> Result<Json> {
    let document = expand(&of_key(key)?, "Ed25519VerificationKey2020")?;
    serde_json::from_slice(&document).map_err(invalid)
}

/// The document of the did:web `did`, for the agent of `card`.
pub fn web_document(did: &str, card: &Card) -> Result<Json> {
    let method = format!("{did}#{}", card.fingerprint);
    Ok(json!({
        "@context": [
            "https://www.w3.org/ns/did/v1",
            "https://w3id.org/security/suites/jws-2020/v1",
            { CARD: { "@id": "urn:meshnode:card", "@type": "@json" } },
        ],
        "id": did,
        "alsoKnownAs": [card.did],
        "verificationMethod": [
            { "id": method, "type": "JsonWebKey2020", "controller": did, "publicKeyJwk": jwk(card.key)? },
        ],
        "authentication": [method],
        "assertionMethod": [method],
        CARD: card,
    }))
}

/// The Ed25519 key of a verification method, which may give it as multibase or as a JWK.
fn key_in(method: &DIDVerificationMethod) -> Option<PublicKey> {
    if let Some(Json::String(multibase)) = method.properties.get("publicKeyMultibase") {
        // A multibase key is the tail of its own did:key, so the resolver can decode it.
        let resolved = resolve(&format!("did:key:{multibase}"), Reach::Public).ok()?;
        return Some(resolved.key);
    }
    let jwk: JWK = serde_json::from_value(method.properties.get("publicKeyJwk")?.clone()).ok()?;
    let Params::OKP(point) = &jwk.params else { return None };
    let key = PublicKey(point.public_key.0.as_slice().try_into().ok()?);
    (point.curve == "Ed25519" && key.is_strong()).then_some(key)
}

fn invalid_document(why: impl ToString) -> Error {
    Subject::DidDocument.invalid(why)
}

/// The card in `document`, if it has one. Fails if that card does not pass its check.
fn card_in(document: &Document) -> Result<Option<Card>> {
    let Some(json) = document.property_set.get(CARD) else { return Ok(None) };
    let card: Card = serde_json::from_value(json.clone()).map_err(invalid_document)?;
    card.check()?;
    Ok(Some(card))
}

/// Reads the document of `did`.
pub fn read(did: &str, bytes: &[u8]) -> Result<Resolved> {
    let document: Document = serde_json::from_slice(bytes).map_err(invalid_document)?;
    if document.id.as_str() != did {
        return Err(invalid_document(format!("it is that of {}", document.id)));
    }
    let card = card_in(&document)?;
    let mut keys = document.verification_method.iter().filter_map(key_in);
    let key = match &card {
        Some(card) => keys.find(|key| *key == card.key),
        None => keys.next(),
    };
    let key =
        key.ok_or_else(|| invalid_document("it has no Ed25519 key, or not that of its card"))?;
    let web = did.starts_with("did:web:").then(|| did.to_owned());
    Ok(Resolved { key, web, card })
}

/// Reads a card or a document that was handed over, and so says nothing of who hosts it.
pub fn read_file(text: &str) -> Result<Resolved> {
    Subject::Card.check_size(text, card::MAX_BYTES)?;
    let json: Json = serde_json::from_str(text).unwrap_or_default();
    // A DID document has an `id`, and a card does not.
    match json["id"].as_str() {
        Some(did) => Ok(Resolved { web: None, ..read(did, text.as_bytes())? }),
        None => Ok(Card::read(text)?.into()),
    }
}

/// Where the document of `did` is served, if it is a did:web.
pub fn address(did: &str) -> Option<String> {
    fetch::locate(did.strip_prefix("did:web:")?).map(String::from)
}

/// Resolves a did:key, or fetches a did:web.
pub fn resolve(did: &str, reach: Reach) -> Result<Resolved> {
    Subject::Did.check_size(did, MAX_DID_BYTES)?;
    let parsed =
        DID::new(did).map_err(|_| invalid("write it like did:key:z6Mk… or did:web:example.org"))?;
    match parsed.method_name() {
        "key" => read(did, &expand(did, "JsonWebKey2020")?),
        "web" => read(did, &fetch::fetch(did, parsed.method_specific_id(), reach)?),
        _ => Err(invalid("only did:key and did:web are known")),
    }
}
