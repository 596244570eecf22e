//! Verifying and decrypting.

use std::{
    io::Read,
    time::{SystemTime, UNIX_EPOCH},
};

use meshnode_proto::{PublicKey, Time};
use sequoia_openpgp::{
    self as openpgp, Cert,
    Error::{Expired, NotYetLive, PolicyViolation},
    KeyHandle, Packet,
    crypto::{KeyPair, SessionKey},
    packet::{
        Key, PKESK, SKESK, Signature,
        key::{Key4, PrimaryRole, PublicParts},
    },
    parse::{
        PacketParserBuilder, Parse,
        stream::{
            DecryptionHelper, DecryptorBuilder, DetachedVerifierBuilder, MessageLayer,
            MessageStructure, VerificationError, VerificationHelper, VerifierBuilder,
        },
    },
    policy::{HashAlgoSecurity, Policy},
    types::SymmetricAlgorithm,
};

use super::{MAX_DATA_BYTES, MAX_KEY_BYTES, POLICY, PgpKey, failed, now, subkey};
use crate::{Error, Result, Subject, secret::Secret};

/// The most recipients of a message that are tried. Each is tried with every key, since a message
/// need not name them.
const MAX_RECIPIENTS: usize = 256;

/// A key that may have signed.
#[derive(Debug, Clone)]
pub enum Signer {
    /// A key that came as OpenPGP.
    Pgp(Box<PgpKey>),
    /// A key that came as a DID. It checks only detached signatures.
    Bare(PublicKey),
}

impl From<PgpKey> for Signer {
    fn from(key: PgpKey) -> Self {
        Self::Pgp(key.into())
    }
}

/// A signature that holds.
#[derive(Debug, Clone, Copy)]
pub struct Signed {
    /// The index of the signer that made it.
    pub by: usize,
    /// When it says that it was made.
    pub time: Time,
}

/// A decrypted message.
pub struct Opened {
    /// The plain text.
    pub data: Vec<u8>,
    /// Its signature, if one of the signers made it.
    pub signed: Option<Signed>,
}

/// The keys that the library may use while it reads a message, and what it reports back.
#[derive(Default)]
struct Findings<'a> {
    signers: &'a [Signer],
    /// The keys to decrypt with.
    openers: Vec<KeyPair>,
    /// Whether one of the openers fitted. `None` if the message is not encrypted.
    is_opened: Option<bool>,
    /// The first signature that holds.
    good: Option<Signed>,
    /// Why a known key's signature does not hold.
    bad: Option<String>,
    /// The signatures by keys that the library was not given.
    unknown: Vec<Signature>,
}

fn signed(by: usize, signature: &Signature) -> Signed {
    let made = signature.signature_creation_time().unwrap_or(UNIX_EPOCH);
    let since_epoch = made.duration_since(UNIX_EPOCH).unwrap_or_default();
    Signed { by, time: Time(since_epoch.as_millis() as i64) }
}

/// Whether a signature failed for its dates or its algorithms, and not for its content.
fn is_policy_failure(error: Option<&openpgp::Error>) -> bool {
    matches!(error, Some(PolicyViolation(..) | Expired(_) | NotYetLive(_)))
}

impl Findings<'_> {
    /// The signers' OpenPGP certificates, each with its signer's index.
    fn certs(&self) -> impl Iterator<Item = (usize, &Cert)> {
        self.signers.iter().enumerate().filter_map(|(index, signer)| match signer {
            Signer::Pgp(key) => Some((index, &key.0)),
            Signer::Bare(_) => None,
        })
    }

    /// Tries the keys that have no OpenPGP fingerprint for a signature to name.
    fn try_bare_keys(&self, data: &[u8]) -> Option<Signed> {
        let signature = self.unknown.first()?;
        POLICY.signature(signature, HashAlgoSecurity::CollisionResistance).ok()?;
        // The maker's clock may have been ahead of this one.
        let time = signature.signature_creation_time().max(now().ok());
        signature.signature_alive(time, None).ok()?;
        let has_signed = |signer: &Signer| {
            let Signer::Bare(key) = signer else { return false };
            let key = Key4::<PublicParts, PrimaryRole>::import_public_ed25519(&key.0, UNIX_EPOCH);
            key.and_then(|key| signature.verify_message(&Key::from(key), data)).is_ok()
        };
        self.signers.iter().position(has_signed).map(|by| signed(by, signature))
    }

    /// The signature that holds, provided that no known key's signature has failed.
    fn verdict(&self) -> Result<Signed> {
        if let Some(why) = &self.bad {
            return Err(Error::BadSignature(why.clone()));
        }
        if let Some(good) = self.good {
            return Ok(good);
        }
        let why = match self.unknown.iter().flat_map(Signature::get_issuers).next() {
            Some(issuer) => {
                format!("it is by the key {}, which is not known as theirs", issuer.to_hex())
            }
            None => "there is none".to_owned(),
        };
        Err(Error::BadSignature(why))
    }
}

impl VerificationHelper for &mut Findings<'_> {
    fn get_certs(&mut self, _: &[KeyHandle]) -> openpgp::Result<Vec<Cert>> {
        Ok(self.certs().map(|(_, cert)| cert.clone()).collect())
    }

    fn check(&mut self, structure: MessageStructure) -> openpgp::Result<()> {
        for layer in structure {
            let MessageLayer::SignatureGroup { results } = layer else { continue };
            for result in results {
                match result {
                    Ok(good) => {
                        let fingerprint = good.ka.cert().fingerprint();
                        let signer =
                            self.certs().find(|(_, cert)| cert.fingerprint() == fingerprint);
                        let found = signer.map(|(index, _)| signed(index, good.sig));
                        self.good = self.good.or(found);
                    }
                    Err(VerificationError::MissingKey { sig }) => self.unknown.push(sig.clone()),
                    Err(VerificationError::BadSignature { error, .. })
                        if !is_policy_failure(error.downcast_ref()) =>
                    {
                        self.bad = Some("it was made for other content".to_owned());
                    }
                    Err(why) => self.bad = Some(why.to_string()),
                }
            }
        }
        Ok(())
    }
}

impl DecryptionHelper for &mut Findings<'_> {
    fn decrypt(
        &mut self,
        sealed: &[PKESK],
        _: &[SKESK],
        cipher: Option<SymmetricAlgorithm>,
        decrypt: &mut dyn FnMut(Option<SymmetricAlgorithm>, &SessionKey) -> bool,
    ) -> openpgp::Result<Option<Cert>> {
        let is_opened = sealed.iter().take(MAX_RECIPIENTS).any(|sealed| {
            let mut opened =
                self.openers.iter_mut().filter_map(|opener| sealed.decrypt(opener, cipher));
            opened.any(|(cipher, key)| decrypt(cipher, &key))
        });
        self.is_opened = Some(is_opened);
        Ok(None)
    }
}

/// Reads all of a message. It may be compressed, so the size is limited as it is read.
fn read_whole(message: openpgp::Result<impl Read>) -> Result<Vec<u8>> {
    let message = message.map_err(failed(Subject::PgpMessage))?;
    let mut data = Vec::new();
    message
        .take(MAX_DATA_BYTES as u64 + 1)
        .read_to_end(&mut data)
        .map_err(failed(Subject::PgpMessage))?;
    Subject::PgpMessage.check_size(&data, MAX_DATA_BYTES)?;
    Ok(data)
}

/// The latest date among the packets of a detached `signature`. `None` if it is anything else.
fn date_of(signature: &[u8]) -> Option<SystemTime> {
    if signature.trim_ascii_start().starts_with(b"-----BEGIN PGP SIGNED MESSAGE") {
        return None;
    }
    // A compressed packet is not opened, since it could hold any amount.
    let parser = PacketParserBuilder::from_bytes(signature).ok()?.max_recursion_depth(0);
    let packets = parser.into_packet_pile().ok()?;
    let mut latest = None;
    for packet in packets.children() {
        let Packet::Signature(signature) = packet else { return None };
        let made = signature.signature_creation_time()?;
        latest = latest.max(Some(made));
    }
    latest
}

/// Checks a detached `signature` of `data`. It holds even if its maker's clock was ahead of this one.
pub fn verify(signers: &[Signer], data: &[u8], signature: &[u8]) -> Result<Signed> {
    Subject::Signature.check_size(signature, MAX_KEY_BYTES)?;
    let Some(made) = date_of(signature) else {
        let why = "it is not a detached one, such as `gpg --detach-sign` makes";
        return Err(Subject::Signature.invalid(why));
    };
    let time = made.max(now()?);
    let mut findings = Findings { signers, ..Findings::default() };
    DetachedVerifierBuilder::from_bytes(signature)
        .and_then(|builder| builder.with_policy(&POLICY, time, &mut findings)?.verify_bytes(data))
        .map_err(failed(Subject::Signature))?;
    if findings.good.is_none() {
        findings.good = findings.try_bare_keys(data);
    }
    findings.verdict()
}

/// Checks a message that holds its own signature, and gives what was signed.
pub fn verify_inline(signers: &[Signer], message: &[u8]) -> Result<(Signed, Vec<u8>)> {
    // The library reads the clock itself, so it is checked first.
    now()?;
    let mut findings = Findings { signers, ..Findings::default() };
    let builder = VerifierBuilder::from_bytes(message);
    let data =
        read_whole(builder.and_then(|builder| builder.with_policy(&POLICY, None, &mut findings)))?;
    Ok((findings.verdict()?, data))
}

/// Decrypts `message` with one of the `own` keys. It fails if a known key's signature does not hold.
pub fn decrypt(own: &[(PgpKey, Secret)], signers: &[Signer], message: &[u8]) -> Result<Opened> {
    let openers = own.iter().map(|(key, secret)| subkey(secret, key.made())?.into_keypair());
    let openers = openers.collect::<openpgp::Result<_>>().map_err(failed(Subject::AgentKey))?;
    let mut findings = Findings { signers, openers, ..Findings::default() };
    let builder = DecryptorBuilder::from_bytes(message);
    let data =
        read_whole(builder.and_then(|builder| builder.with_policy(&POLICY, None, &mut findings)));
    let is_for_others = findings.is_opened == Some(false);
    let is_unencrypted = findings.is_opened.is_none() && data.is_ok();
    if is_for_others || is_unencrypted {
        return Err(Error::NotAddressed);
    }
    if let Some(why) = findings.bad {
        return Err(Error::BadSignature(why));
    }
    Ok(Opened { data: data?, signed: findings.good })
}
