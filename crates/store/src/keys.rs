//! A device's secret, from which its signing and age keys come.

use bech32::{Bech32, Hrp};
use meshnode_proto::{DeviceId, Digest, Domain, SigningKey};
use rand::CryptoRng;
use zeroize::Zeroizing;

const AGE_PREFIX: Hrp = Hrp::parse_unchecked("AGE-SECRET-KEY-PQ-");

/// The 32-byte seed of a post-quantum age identity.
#[derive(Clone)]
pub struct DeviceKey(pub(crate) Zeroizing<[u8; 32]>);

impl DeviceKey {
    /// A new key.
    pub fn generate(rng: &mut impl CryptoRng) -> Self {
        Self(Digest::random(rng).0.into())
    }

    /// Reads a line of an age identity file.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (prefix, seed) = bech32::decode(line).ok()?;
        let seed: [u8; 32] = seed.try_into().ok()?;
        (prefix == AGE_PREFIX).then(|| Self(seed.into()))
    }

    /// The line of an age identity file.
    pub(crate) fn to_line(&self) -> Zeroizing<String> {
        let line = bech32::encode_upper::<Bech32>(AGE_PREFIX, &*self.0);
        line.expect("32 bytes are within bech32's limit").into()
    }

    /// The age identity, which opens the seeds addressed to this key.
    pub fn identity(&self) -> age::pq::Identity {
        self.to_line().parse().expect("any 32 bytes are an identity")
    }

    /// The age recipient, to which seeds for this key are addressed.
    pub fn recipient(&self) -> String {
        self.identity().to_public().to_string()
    }

    /// The Ed25519 key's own seed, for transports that authenticate with it.
    pub fn signing_seed(&self) -> Zeroizing<[u8; 32]> {
        Domain::new("device signing key").hash(&[&*self.0]).0.into()
    }

    /// The key that signs events, certificates and seeds.
    pub fn signing(&self) -> SigningKey {
        SigningKey::from_seed(&self.signing_seed())
    }

    /// The public half of [`DeviceKey::signing`].
    pub fn id(&self) -> DeviceId {
        self.signing().public()
    }
}
