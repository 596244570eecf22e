//! OpenPGP, in version 4 so that every GnuPG reads it. Only Ed25519 and X25519 secrets are held,
//! since the library's RSA is not constant-time.

mod reading;
mod writing;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use meshnode_proto::{PublicKey, Time, millis::SECOND};
pub use reading::{Opened, Signed, Signer, decrypt, verify, verify_inline};
use sequoia_openpgp::{
    self as openpgp, Cert, Packet,
    cert::CertRevocationBuilder,
    crypto::{KeyPair, mpi},
    packet::{
        Key, UserID,
        key::{Key4, PrimaryRole, SecretParts, SubordinateRole},
        signature::SignatureBuilder,
    },
    parse::Parse,
    policy::StandardPolicy,
    serialize::SerializeInto,
    types::{
        CompressionAlgorithm, Curve, Features, HashAlgorithm, KeyFlags, ReasonForRevocation,
        RevocationStatus, SignatureType, SymmetricAlgorithm,
    },
};
pub(crate) use writing::armour_signature;
pub use writing::{encrypt, sign};

use crate::{Error, Result, Subject, secret::Secret};

/// The largest public key that is read.
pub const MAX_KEY_BYTES: usize = 256 << 10;
/// The most that is signed, verified, encrypted or decrypted at once.
pub const MAX_DATA_BYTES: usize = 64 << 20;
/// The date of every key, which is 2020-01-01. One that a fast clock had dated would be refused as
/// being from the future.
const MADE: Time = Time(1_577_836_800_000);

static POLICY: StandardPolicy = StandardPolicy::new();

/// Somebody's public key.
#[derive(Debug, Clone)]
pub struct PgpKey(Cert);

/// Converts `time`, clamped to the seconds that OpenPGP can express.
fn system_time(time: Time) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs((time.0 / SECOND).clamp(1, u32::MAX.into()) as u64)
}

/// The system's time. Fails if it is so late that the library would panic.
#[expect(clippy::disallowed_methods, reason = "the library reads this clock, and not `Ambient`")]
fn now() -> Result<SystemTime> {
    let now = SystemTime::now();
    if now > system_time(Time(i64::MAX)) {
        return Err(Subject::Clock.invalid("OpenPGP's dates end in 2106"));
    }
    Ok(now)
}

/// For `map_err`: says that `subject` is not valid, with the library's error and its causes.
fn failed<E: std::fmt::Display>(subject: Subject) -> impl Fn(E) -> Error {
    move |why| subject.invalid(format!("{why:#}"))
}

fn primary(secret: &Secret, made: SystemTime) -> openpgp::Result<Key<SecretParts, PrimaryRole>> {
    Ok(Key4::import_secret_ed25519(&*secret.signing_seed(), made)?.into())
}

fn subkey(secret: &Secret, made: SystemTime) -> openpgp::Result<Key<SecretParts, SubordinateRole>> {
    let seed = secret.encryption_seed();
    Ok(Key4::import_secret_cv25519(
        &*seed,
        HashAlgorithm::SHA256,
        SymmetricAlgorithm::AES128,
        made,
    )?
    .into())
}

/// Builds the public certificate of `secret`: a primary key that signs, a user id, and a subkey to
/// encrypt to.
fn build_cert(secret: &Secret, user: &str) -> openpgp::Result<Cert> {
    let made = system_time(MADE);
    let primary = primary(secret, made)?;
    let subkey = subkey(secret, made)?;
    let user = UserID::from(user);
    let mut signer = primary.clone().into_keypair()?;
    let (public_primary, _) = primary.take_secret();
    let cert = Cert::try_from(Packet::from(public_primary))?;

    let user_terms = SignatureBuilder::new(SignatureType::PositiveCertification)
        .set_signature_creation_time(made)?
        .set_key_flags(KeyFlags::empty().set_certification().set_signing())?
        .set_features(Features::empty().set_seipdv1())?
        .set_preferred_hash_algorithms(vec![HashAlgorithm::SHA512, HashAlgorithm::SHA256])?
        .set_preferred_symmetric_algorithms(vec![
            SymmetricAlgorithm::AES256,
            SymmetricAlgorithm::AES128,
        ])?
        .set_preferred_compression_algorithms(vec![CompressionAlgorithm::Uncompressed])?;
    let user_binding = user.bind(&mut signer, &cert, user_terms)?;

    let subkey_terms = SignatureBuilder::new(SignatureType::SubkeyBinding)
        .set_signature_creation_time(made)?
        .set_key_flags(KeyFlags::empty().set_transport_encryption().set_storage_encryption())?;
    let subkey_binding = subkey.bind(&mut signer, &cert, subkey_terms)?;
    let (public_subkey, _) = subkey.take_secret();

    let packets =
        [Packet::from(user), user_binding.into(), public_subkey.into(), subkey_binding.into()];
    let (cert, _) = cert.insert_packets(packets)?;
    Ok(cert)
}

impl PgpKey {
    /// Reads one public key, armoured or not.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        Subject::PgpKey.check_size(bytes, MAX_KEY_BYTES)?;
        if bytes.trim_ascii().is_empty() {
            return Err(Subject::PgpKey.invalid("it is empty"));
        }
        // The library reads the clock itself, so it is checked first.
        now()?;
        let cert = Cert::from_bytes(bytes).map_err(failed(Subject::PgpKey))?;
        if cert.is_tsk() { Err(Error::SecretKey) } else { Ok(Self(cert)) }
    }

    /// Fails unless the key is well formed, has not expired or been revoked, and can sign.
    pub fn check(&self) -> Result<()> {
        let valid = self.0.with_policy(&POLICY, None).map_err(failed(Subject::PgpKey))?;
        let fault = if matches!(valid.revocation_status(), RevocationStatus::Revoked(_)) {
            "it has been revoked"
        } else if valid.alive().is_err() {
            "it has expired"
        } else if valid.keys().supported().alive().revoked(false).for_signing().next().is_none() {
            "it has no key that can sign"
        } else {
            return Ok(());
        };
        Err(Subject::PgpKey.invalid(fault))
    }

    /// The key of `secret`, with one subkey to encrypt to.
    pub(crate) fn make(secret: &Secret, user: &str) -> Result<Self> {
        build_cert(secret, user).map(Self).map_err(failed(Subject::NewKey))
    }

    fn made(&self) -> SystemTime {
        self.0.primary_key().key().creation_time()
    }

    fn signer(&self, secret: &Secret) -> openpgp::Result<KeyPair> {
        primary(secret, self.made())?.into_keypair()
    }

    /// Adds a certification of this key's user ids by `voucher`, whose secret is `secret`.
    pub(crate) fn certified_by(self, voucher: &Self, secret: &Secret) -> Result<Self> {
        let certify = || {
            let mut signer = voucher.signer(secret)?;
            let time = self.made().max(voucher.made());
            let mut certifications = Vec::new();
            for user in self.0.userids() {
                certifications.push(user.userid().certify(
                    &mut signer,
                    &self.0,
                    None,
                    None,
                    time,
                )?);
            }
            self.0.clone().insert_packets(certifications)
        };
        let (cert, _) = certify().map_err(failed(Subject::FormerKey))?;
        Ok(Self(cert))
    }

    /// Adds a revocation dated `time`, which says that the key was stolen, or else replaced.
    pub fn revoked(self, secret: &Secret, is_stolen: bool, time: Time) -> Result<Self> {
        let reason = if is_stolen {
            ReasonForRevocation::KeyCompromised
        } else {
            ReasonForRevocation::KeySuperseded
        };
        let revoke = || {
            let revocation = CertRevocationBuilder::new()
                .set_reason_for_revocation(reason, b"")?
                .set_signature_creation_time(system_time(time).max(self.made()))?
                .build(&mut self.signer(secret)?, &self.0, None)?;
            self.0.clone().insert_packets(revocation)
        };
        let (cert, _) = revoke().map_err(failed(Subject::FormerKey))?;
        Ok(Self(cert))
    }

    /// The fingerprint, in upper-case hex.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint().to_hex()
    }

    /// The primary user id, which says whose key it is.
    pub fn user(&self) -> String {
        let primary = self.0.with_policy(&POLICY, None).and_then(|valid| valid.primary_userid());
        primary
            .map(|user| String::from_utf8_lossy(user.userid().value()).into_owned())
            .unwrap_or_default()
    }

    /// Its primary key, if that is Ed25519.
    pub(crate) fn ed25519(&self) -> Option<PublicKey> {
        let mpi::PublicKey::EdDSA { curve: Curve::Ed25519, q } = self.0.primary_key().key().mpis()
        else {
            return None;
        };
        let (point, _) = q.decode_point(&Curve::Ed25519).ok()?;
        Some(PublicKey(point.try_into().ok()?))
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.export_to_vec().map_err(failed(Subject::PgpKey))
    }

    /// The key in ASCII armour.
    pub fn armoured(&self) -> Result<String> {
        let text = self.0.armored().export_to_vec().map_err(failed(Subject::PgpKey))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}
