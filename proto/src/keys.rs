//! Ed25519 under the ZIP-215 rule, which gives one answer for single and batch checks.
//!
//! AWS-LC signs, since it gives the same bytes in under half the time.

use std::sync::Arc;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use curve25519_dalek::edwards::CompressedEdwardsY;
use ed25519_zebra::batch;
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::{Digest, Domain, HouseholdId, IdKey, PublicKey, Signature};

/// The secret half of a device's or root's key.
#[derive(Clone)]
pub struct SigningKey(Arc<Ed25519KeyPair>);

impl SigningKey {
    /// The key with this 32-byte seed.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed").into())
    }

    /// The public half.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().try_into().expect("a key has 32 bytes"))
    }

    /// Signs a hash that was made in the same `domain`.
    pub fn sign(&self, domain: Domain, hash: &Digest) -> Signature {
        let signature = self.0.sign(&message(domain, hash));
        Signature(signature.as_ref().try_into().expect("a signature has 64 bytes"))
    }
}

fn message(domain: Domain, hash: &Digest) -> Vec<u8> {
    let [protocol, purpose, separator] = domain.prefix();
    [protocol, purpose, separator, &hash.0].concat()
}

fn batch_item(
    key: &PublicKey,
    domain: Domain,
    hash: &Digest,
    signature: &Signature,
) -> batch::Item {
    let signature = ed25519_zebra::Signature::from_bytes(&signature.0);
    (key.0.into(), signature, &message(domain, hash)).into()
}

impl PublicKey {
    /// Whether this key made `signature` with [`SigningKey::sign`].
    pub fn signed(&self, domain: Domain, hash: &Digest, signature: &Signature) -> bool {
        batch_item(self, domain, hash, signature).verify_single().is_ok()
    }

    /// Whether the key is a point on the curve and not of small order. Anyone can sign for a key
    /// of small order.
    pub fn is_strong(&self) -> bool {
        CompressedEdwardsY(self.0).decompress().is_some_and(|point| !point.is_small_order())
    }
}

/// Whether every signature holds. Faster than checking each.
pub(crate) fn all_signed<'a>(
    domain: Domain,
    signed: impl Iterator<Item = (&'a PublicKey, Digest, &'a Signature)>,
    rng: &mut impl CryptoRng,
) -> bool {
    let mut verifier = batch::Verifier::new();
    for (key, hash, signature) in signed {
        verifier.queue(batch_item(key, domain, &hash, signature));
    }
    verifier.verify(rng).is_ok()
}

/// All that a recovery phrase yields.
pub struct Root {
    /// Admits the first device and restored ones, and may remove any.
    pub key: SigningKey,
    /// The seed of the age key that every seed is addressed to.
    pub recovery: Zeroizing<[u8; 32]>,
    /// The household's secret for making entity ids that every device arrives at.
    pub id_key: IdKey,
}

impl Root {
    /// Derives the keys from the 32 bytes that a recovery phrase spells.
    pub fn from_entropy(entropy: &[u8; 32]) -> Self {
        let derive = |name| Zeroizing::new(Domain::new(name).hash(&[entropy]).0);
        Self {
            key: SigningKey::from_seed(&derive("root key")),
            recovery: derive("recovery key"),
            id_key: IdKey(*derive("id key")),
        }
    }

    /// The household that this root names.
    pub fn household(&self) -> HouseholdId {
        HouseholdId::of_root(&self.key.public())
    }
}
