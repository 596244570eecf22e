//! Deterministic CBOR: each value has one encoding, and any other is refused.

use serde::{Serialize, de::DeserializeOwned};

use crate::VERSION;

/// Why some bytes are not the value that was expected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// They are not CBOR of the right shape.
    #[error("it is malformed")]
    Malformed,
    /// They decode, but do not encode back to themselves.
    #[error("it is not in canonical form")]
    NotCanonical,
    /// They begin with a version that this build does not know.
    #[error("it is in format {0}, and this meshnode reads only format {VERSION}")]
    Newer(u64),
}

/// Encodes `value`. Its type must not hold a hash map or use `#[serde(flatten)]`.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    ciborium::into_writer(value, &mut bytes).expect("our types serialise, and a Vec takes it all");
    bytes
}

/// Decodes bytes from outside, refusing any that [`encode`] would not have written.
pub fn decode<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    let value = decode_own(bytes)?;
    if encode(&value) == bytes { Ok(value) } else { Err(DecodeError::NotCanonical) }
}

/// Decodes bytes that this device encoded or has already checked.
pub fn decode_own<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    ciborium::from_reader(bytes).map_err(|_| DecodeError::Malformed)
}

/// Like [`decode`], for an array whose first item is its format version.
pub fn decode_versioned<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    // A newer format may have any shape after its version, so look at that alone first.
    // 0x81 to 0x97 start an array of 1 to 23 items.
    let [0x81..=0x97, rest @ ..] = bytes else { return Err(DecodeError::Malformed) };
    match decode_own(rest)? {
        VERSION => decode(bytes),
        0 => Err(DecodeError::Malformed),
        newer => Err(DecodeError::Newer(newer)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_shortest_definite_encoding_is_taken() {
        assert_eq!(decode::<(u64, u64)>(&[0x82, 1, 2]), Ok((1, 2)));
        for other in [&[0x82, 1, 0x18, 2][..], &[0x82, 1, 2, 0], &[0x9f, 1, 2, 0xff]] {
            assert_eq!(decode::<Vec<u64>>(other), Err(DecodeError::NotCanonical));
        }
    }

    #[test]
    fn a_newer_version_is_named_whatever_follows_it() {
        let newer = encode(&(7, "another", "shape"));
        assert_eq!(decode_versioned::<(u64, u64)>(&newer), Err(DecodeError::Newer(7)));
    }
}
