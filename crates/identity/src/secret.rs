//! The secret of an agent's key, from which both its plain and its OpenPGP keys are derived.

use meshnode_proto::{Domain, SigningKey};
use meshnode_store::Writer;
use zeroize::Zeroizing;

/// The seed of an agent's signing and encryption keys. It cannot be printed or encoded.
pub struct Secret(pub(crate) Zeroizing<[u8; 32]>);

impl Secret {
    pub(crate) fn generate(writer: &mut Writer) -> Self {
        Self(writer.random_secret().0.into())
    }

    pub(crate) fn signing_seed(&self) -> Zeroizing<[u8; 32]> {
        Domain::new("agent signing key").hash(&[&*self.0]).0.into()
    }

    pub(crate) fn encryption_seed(&self) -> Zeroizing<[u8; 32]> {
        Domain::new("agent encryption key").hash(&[&*self.0]).0.into()
    }

    pub(crate) fn signing(&self) -> SigningKey {
        SigningKey::from_seed(&self.signing_seed())
    }
}
