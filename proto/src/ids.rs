//! Fixed-size names for things: byte strings in CBOR, and lower-case hex in text.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use data_encoding::{HEXLOWER, HEXLOWER_PERMISSIVE};
use rand_core::CryptoRng;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Domain, Time, cbor};

/// Hex digits in a short form. Among a million ids, a given one is shared with odds of 4 in 10⁹.
const SHORT_DIGITS: usize = 12;

/// The text is not an id, or the start of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("expected {0} hexadecimal digits")]
pub struct ParseIdError(&'static str);

macro_rules! fixed_bytes {
    // `$turn` bytes move from the front to the back in the text form.
    ($(#[$doc:meta])* $name:ident, $len:literal, $digits:literal, $turn:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; $len]);

        impl $name {
            fn shown(mut self) -> [u8; $len] {
                self.0.rotate_left($turn);
                self.0
            }

            /// The start of the text form, which commands accept in its place.
            pub fn short(&self) -> String {
                HEXLOWER.encode(&self.shown()[..SHORT_DIGITS / 2])
            }

            /// The short form as a number, for compact indexes.
            pub fn index_key(&self) -> i64 {
                self.shown()[..SHORT_DIGITS / 2].iter().fold(0, |key, &b| key << 8 | i64::from(b))
            }

            /// A random value.
            pub fn random(rng: &mut impl CryptoRng) -> Self {
                let mut bytes = [0; $len];
                rng.fill_bytes(&mut bytes);
                Self(bytes)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&HEXLOWER.encode(&self.shown()))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.short())
            }
        }

        impl FromStr for $name {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                let bytes = HEXLOWER_PERMISSIVE.decode(text.trim().as_bytes()).unwrap_or_default();
                let mut bytes: [u8; $len] = bytes.try_into().map_err(|_| ParseIdError($digits))?;
                bytes.rotate_right($turn);
                Ok(Self(bytes))
            }
        }

        crate::schema_of_text!($name);

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                if to.is_human_readable() { to.collect_str(self) } else { to.serialize_bytes(&self.0) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if from.is_human_readable() {
                    String::deserialize(from)?.parse().map_err(de::Error::custom)
                } else {
                    serde_bytes::deserialize(from).map(Self)
                }
            }
        }
    };
}

fixed_bytes! {
    /// A BLAKE3 hash.
    Digest, 32, "64", 0
}
fixed_bytes! {
    /// Half of a BLAKE3 hash, for where nobody gains by making two inputs collide.
    ShortDigest, 16, "32", 0
}
fixed_bytes! {
    /// Random bytes that keep a hash from being guessed.
    Salt, 16, "32", 0
}
fixed_bytes! {
    /// The hash of a household's root key.
    HouseholdId, 32, "64", 0
}
fixed_bytes! {
    /// The hash of an event's header.
    EventId, 32, "64", 0
}
fixed_bytes! {
    /// The hash of what a certificate says.
    CertificateId, 32, "64", 0
}
fixed_bytes! {
    /// An Ed25519 public key.
    PublicKey, 32, "64", 0
}
fixed_bytes! {
    /// An Ed25519 signature.
    Signature, 64, "128", 0
}
fixed_bytes! {
    /// The household's secret for making entity ids that every device arrives at.
    IdKey, 32, "64", 0
}
fixed_bytes! {
    /// Names an entity: six bytes of time and ten random ones, or else a keyed hash.
    ///
    /// The text form puts the time last, so that its start tells ids of one moment apart.
    EntityId, 16, "32", 6
}

/// A device is named by its public key.
pub type DeviceId = PublicKey;

impl HouseholdId {
    /// The household whose root key is `root`.
    pub fn of_root(root: &PublicKey) -> Self {
        Self(Domain::HOUSEHOLD.hash(&[&root.0]).0)
    }
}

impl EntityId {
    /// The all-zero id, which names no entity. It stands where an id is needed and its value does
    /// not matter, or is filled in later.
    pub const PLACEHOLDER: Self = Self([0; 16]);

    /// A new id for an entity made at `now`.
    pub fn generate(now: Time, rng: &mut impl CryptoRng) -> Self {
        let mut id = Self::random(rng);
        id.0[..6].copy_from_slice(&now.0.to_be_bytes()[2..]);
        id
    }

    /// The id that every holder of `key` gives to the entity of this `kind` and `name`.
    pub fn keyed(key: &IdKey, kind: &str, name: &impl Serialize) -> Self {
        Self(Domain::ENTITY.short_hash(&[&key.0, &cbor::encode(&(kind, name))]).0)
    }
}

/// An id as a person typed it: whole, or its first digits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IdPrefix(String);

impl IdPrefix {
    /// The index keys that a matching id can have.
    pub fn index_keys(&self) -> RangeInclusive<i64> {
        let digits = &self.0[..self.0.len().min(SHORT_DIGITS)];
        let free_bits = 4 * (SHORT_DIGITS - digits.len());
        let least =
            i64::from_str_radix(digits, 16).expect("parsing checked the digits") << free_bits;
        least..=least | ((1 << free_bits) - 1)
    }

    /// Whether the text form of `id` starts with this.
    pub fn matches(&self, id: &impl fmt::Display) -> bool {
        id.to_string().starts_with(&self.0)
    }
}

crate::deserialize_from_text!(IdPrefix);

impl FromStr for IdPrefix {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let text = text.trim();
        if (4..=64).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase()))
        } else {
            Err(ParseIdError("4 to 64"))
        }
    }
}

impl From<EventId> for IdPrefix {
    fn from(id: EventId) -> Self {
        Self(id.to_string())
    }
}

impl From<EntityId> for IdPrefix {
    fn from(id: EntityId) -> Self {
        Self(id.to_string())
    }
}

impl fmt::Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn ids_of_one_moment_sort_by_time_and_have_distinct_short_forms() {
        let rng = &mut StdRng::seed_from_u64(1);
        let [a, b, later] = [5, 5, 6].map(|ms| EntityId::generate(Time(ms), rng));
        assert!(a < later && b < later);
        assert_ne!(a.short(), b.short());
        assert_eq!(a.to_string().to_uppercase().parse(), Ok(a));
    }

    #[test]
    fn every_prefix_finds_its_id() {
        let id = EntityId::random(&mut StdRng::seed_from_u64(2));
        for digits in 4..=32 {
            let prefix: IdPrefix = id.to_string()[..digits].to_uppercase().parse().unwrap();
            assert!(prefix.matches(&id) && prefix.index_keys().contains(&id.index_key()));
        }
        assert!("abc".parse::<IdPrefix>().is_err() && "+abc".parse::<IdPrefix>().is_err());
    }
}
