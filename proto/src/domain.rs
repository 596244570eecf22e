//! Domain separation: no hash or signature made for one purpose fits another.

use crate::{Digest, ShortDigest};

/// The purpose of a hash or signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Domain(&'static str);

impl Domain {
    pub(crate) const HOUSEHOLD: Self = Self("household");
    pub(crate) const EVENT: Self = Self("event");
    pub(crate) const BODY: Self = Self("body");
    pub(crate) const STATE: Self = Self("state");
    pub(crate) const SALTED_STATE: Self = Self("salted state");
    pub(crate) const STATE_ROOT: Self = Self("state root");
    pub(crate) const ENTITY: Self = Self("entity");
    pub(crate) const CERTIFICATE: Self = Self("certificate");
    pub(crate) const CONSENT: Self = Self("consent");
    pub(crate) const TICKET: Self = Self("ticket");
    pub(crate) const PAIRING: Self = Self("pairing");

    /// A purpose that another crate owns. `name` must be unique and hold no NUL.
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    /// `"meshnode 1 "`, the name and a NUL, which start everything hashed or signed.
    pub(crate) fn prefix(self) -> [&'static [u8]; 3] {
        [b"meshnode 1 ", self.0.as_bytes(), b"\0"]
    }

    pub(crate) fn hasher(self) -> blake3::Hasher {
        let mut hasher = blake3::Hasher::new();
        for part in self.prefix() {
            hasher.update(part);
        }
        hasher
    }

    /// Hashes the concatenation of `parts`. All but the last must have a fixed length.
    pub fn hash(self, parts: &[&[u8]]) -> Digest {
        let mut hasher = self.hasher();
        for part in parts {
            hasher.update(part);
        }
        Digest(hasher.finalize().into())
    }

    /// The first half of [`Domain::hash`].
    pub fn short_hash(self, parts: &[&[u8]]) -> ShortDigest {
        ShortDigest(*self.hash(parts).0.first_chunk().expect("32 bytes hold 16"))
    }
}
