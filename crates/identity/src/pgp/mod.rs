//! OpenPGP, in version 4 so that every GnuPG reads it. Only Ed25519 and X25519 secrets are held,
//! since the library's RSA is not constant-time.

mod reading;
mod writing;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use meshnode_proto::{PublicKey, Time};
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
        Curve, Features, HashAlgorithm, KeyFlags, ReasonForRevocation, RevocationStatus,
        SignatureType, SymmetricAlgorithm,
    },
};
pub(crate) use writing::armour_signature;
pub use writing::{encrypt, sign};

use crate::{Error, Result, error::within, key::Secret};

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

fn system_time(time: Time) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs((time.0 / 1000).clamp(1, u32::MAX.into()) as u64)
}

/// The time, unless it is one at which the library would panic.
#[expect(clippy::disallowed_methods, reason = "the library reads this clock, and not `Ambient`")]
fn now() -> Result<SystemTime> {
    let too_late = || Error::Invalid("this device's clock", "OpenPGP's dates end in 2106".into());
    Some(SystemTime::now()).filter(|now| *now <= system_time(Time(i64::MAX))).ok_or_else(too_late)
}

/// The library's error, with its causes.
fn failed<E: std::fmt::Display>(what: &'static str) -> impl Fn(E) -> Error {
    move |why| Error::Invalid(what, format!("{why:#}"))
}

fn primary(secret: &Secret, made: SystemTime) -> openpgp::Result<Key<SecretParts, PrimaryRole>> {
    Ok(Key4::import_secret_ed25519(&*secret.signing_seed(), made)?.into())
}

fn subkey(secret: &Secret, made: SystemTime) -> openpgp::Result<Key<SecretParts, SubordinateRole>> {
    let (hash, cipher) = (HashAlgorithm::SHA256, SymmetricAlgorithm::AES128);
    Ok(Key4::import_secret_cv25519(&*secret.encryption_seed(), hash, cipher, made)?.into())
}

impl PgpKey {
    /// Reads one public key, armoured or not.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        within("the OpenPGP key", bytes, MAX_KEY_BYTES)?;
        if bytes.trim_ascii().is_empty() {
            return Err(Error::Invalid("the OpenPGP key", "it is empty".into()));
        }
        now()?;
        let cert = Cert::from_bytes(bytes).map_err(failed("the OpenPGP key"))?;
        if cert.is_tsk() { Err(Error::SecretKey) } else { Ok(Self(cert)) }
    }

    /// Fails unless it is sound, has not expired or been revoked, and can sign.
    pub fn check(&self) -> Result<()> {
        let valid = self.0.with_policy(&POLICY, None).map_err(failed("the OpenPGP key"))?;
        let fault = if matches!(valid.revocation_status(), RevocationStatus::Revoked(_)) {
            "it has been revoked"
        } else if valid.alive().is_err() {
            "it has expired"
        } else if valid.keys().supported().alive().revoked(false).for_signing().next().is_none() {
            "it has no key that can sign"
        } else {
            return Ok(());
        };
        Err(Error::Invalid("the OpenPGP key", fault.into()))
    }

    /// The key of `secret`, with one subkey to encrypt to.
    pub(crate) fn make(secret: &Secret, user: &str) -> Result<Self> {
        let made = system_time(MADE);
        let make = || {
            let (primary, subkey, user) =
                (primary(secret, made)?, subkey(secret, made)?, UserID::from(user));
            let mut signer = primary.clone().into_keypair()?;
            let bare = Cert::try_from(Packet::from(primary.take_secret().0))?;
            let dated = |sort| SignatureBuilder::new(sort).set_signature_creation_time(made);
            let named = dated(SignatureType::PositiveCertification)?
                .set_key_flags(KeyFlags::empty().set_certification().set_signing())?
                .set_features(Features::empty().set_seipdv1())?
                .set_preferred_hash_algorithms(vec![HashAlgorithm::SHA512, HashAlgorithm::SHA256])?
                .set_preferred_symmetric_algorithms(vec![
                    SymmetricAlgorithm::AES256,
                    SymmetricAlgorithm::AES128,
                ])?
                .set_preferred_compression_algorithms(vec![
                    openpgp::types::CompressionAlgorithm::Uncompressed,
                ])?;
            let encrypts = dated(SignatureType::SubkeyBinding)?.set_key_flags(
                KeyFlags::empty().set_transport_encryption().set_storage_encryption(),
            )?;
            let (named, encrypts) =
                (user.bind(&mut signer, &bare, named)?, subkey.bind(&mut signer, &bare, encrypts)?);
            bare.insert_packets([
                Packet::from(user),
                named.into(),
                subkey.take_secret().0.into(),
                encrypts.into(),
            ])
        };
        Ok(Self(make().map_err(failed("the new key"))?.0))
    }

    fn made(&self) -> SystemTime {
        self.0.primary_key().key().creation_time()
    }

    fn signer(&self, secret: &Secret) -> openpgp::Result<KeyPair> {
        primary(secret, self.made())?.into_keypair()
    }

    /// It, with the word of `voucher`, whose secret is `secret`.
    pub(crate) fn certified_by(self, voucher: &Self, secret: &Secret) -> Result<Self> {
        let certify = || {
            let (mut signer, time) = (voucher.signer(secret)?, self.made().max(voucher.made()));
            let users = self.0.userids().map(|user| user.userid());
            let words = users.map(|user| user.certify(&mut signer, &self.0, None, None, time));
            self.0.clone().insert_packets(words.collect::<openpgp::Result<Vec<_>>>()?)
        };
        Ok(Self(certify().map_err(failed("the former key"))?.0))
    }

    /// It, revoked at `time` as replaced, or as stolen.
    pub fn revoked(self, secret: &Secret, is_stolen: bool, time: Time) -> Result<Self> {
        let reason = match is_stolen {
            true => ReasonForRevocation::KeyCompromised,
            false => ReasonForRevocation::KeySuperseded,
        };
        let revoke = || {
            let revocation = CertRevocationBuilder::new()
                .set_reason_for_revocation(reason, b"")?
                .set_signature_creation_time(system_time(time).max(self.made()))?
                .build(&mut self.signer(secret)?, &self.0, None)?;
            self.0.clone().insert_packets(revocation)
        };
        Ok(Self(revoke().map_err(failed("the former key"))?.0))
    }

    /// In upper-case hex.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint().to_hex()
    }

    /// Whose it says that it is.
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
        q.decode_point(&Curve::Ed25519).ok()?.0.try_into().ok().map(PublicKey)
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.export_to_vec().map_err(failed("the OpenPGP key"))
    }

    /// As text.
    pub fn armoured(&self) -> Result<String> {
        let text = self.0.armored().export_to_vec().map_err(failed("the OpenPGP key"))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}
