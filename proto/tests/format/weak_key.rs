//! A key of small order, which admission must refuse.

use meshnode_proto::{PublicKey, Signature};

/// The neutral point as a key, and a signature that holds under it for any message, by ZIP-215.
pub fn weak_key_and_signature() -> (PublicKey, Signature) {
    let mut key = PublicKey([0; 32]);
    key.0[0] = 1;
    let mut signature = Signature([0; 64]);
    signature.0[0] = 1;
    (key, signature)
}
