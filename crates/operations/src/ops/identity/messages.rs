//! Signing, verifying, encrypting and decrypting, with OpenPGP.

use data_encoding::BASE64;
use meshnode_error::{Class, Explain, Result};
use meshnode_identity::{
    Error as IdentityError,
    directory::{Directory, Signatory, Verified},
    key::{Keyring, Secret},
    pgp::{self, PgpKey},
};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation, Session};
use meshnode_store::{Incident, View};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::{keys::ready_openers, require_no_context};
use crate::entry::at_most_one;

/// The public keys that the caller of `lens` may know of.
pub(super) fn directory(view: &View, lens: &Lens) -> Result<Directory> {
    Ok(Directory::of(view, lens.context.as_deref())?)
}

/// Runs `sign` with the agent's key, its secret and the time, and notes that for the audit.
fn with_signing_key<T>(
    session: &mut Session,
    sign: impl FnOnce(&View, &Lens, (&PgpKey, &Secret), Time) -> Result<T>,
) -> Result<T> {
    let openers = ready_openers(session)?;
    let now = session.ambient.now();
    let (agent, signed) = session.read_as_agent(|view, lens| {
        let ring = Keyring::of(view, lens.agent)?;
        let (held, secret) = ring.unlock(&openers)?;
        let signed = sign(view, lens, (&held.pgp()?, &secret), now)?;
        Ok((lens.agent, signed))
    })?;
    session.store()?.tally(Incident::Signed(agent))?;
    Ok(signed)
}

/// Signs these bytes as the agent.
pub struct Sign(pub Vec<u8>);

/// A signature.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Signed {
    /// The signature, detached and armoured.
    pub signature: String,
    /// The fingerprint of the key that made it.
    pub fingerprint: String,
}

impl Operation for Sign {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Signed;

    fn run(self, session: &mut Checked<Self>) -> Result<Signed> {
        with_signing_key(session, |_, _, (key, secret), now| {
            let signature = pgp::sign((key, secret), &self.0, now)?;
            Ok(Signed { signature, fingerprint: key.fingerprint() })
        })
    }
}

/// Checks a signature of an agent, of the owner or of a contact.
#[derive(Default)]
pub struct CheckSignature {
    /// What was signed, or a message that holds its own signature.
    pub data: Vec<u8>,
    /// The detached signature.
    pub signature: Option<Vec<u8>>,
    /// Who must have made it.
    pub from: Option<String>,
    /// The public key that must have made it, in place of the known ones.
    pub key: Option<Vec<u8>>,
}

/// What checking a signature found.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct SignatureVerdict {
    /// Whether the signature holds.
    pub ok: bool,
    /// What is wrong, if it does not hold.
    pub problem: Option<String>,
    /// Who made it.
    pub signer: Option<Signatory>,
    /// When the signer says that it was made.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Time>,
    /// What a message that holds its own signature says. Nothing else in its file is signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl SignatureVerdict {
    /// The verdict on a signature that does not hold.
    pub(super) fn failed(problem: impl ToString) -> Self {
        Self { problem: Some(problem.to_string()), ..Self::default() }
    }

    fn holding(Verified { signer, time, content }: Verified) -> Self {
        let text = content.map(|content| String::from_utf8_lossy(&content).into_owned());
        Self { ok: true, problem: None, signer: Some(signer), time: Some(time), text }
    }
}

impl Operation for CheckSignature {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = SignatureVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<SignatureVerdict> {
        at_most_one(&[("from", self.from.is_some()), ("key", self.key.is_some())])?;
        let (agent, everyone) =
            session.read_as_agent(|view, lens| Ok((lens.agent, directory(view, lens)?)))?;
        let candidates = match (&self.key, &self.from) {
            (Some(key), _) => everyone.given_key(key)?.into_directory(),
            (None, Some(name)) => everyone.named(name)?.into_directory(),
            (None, None) => everyone,
        };
        let verdict = match candidates.verify(&self.data, self.signature.as_deref()) {
            Ok(verified) => SignatureVerdict::holding(verified),
            Err(problem @ IdentityError::BadSignature(_)) => SignatureVerdict::failed(problem),
            Err(error) => return Err(error.into()),
        };
        session.store()?.tally(Incident::Checked(agent, verdict.ok))?;
        Ok(verdict)
    }
}

/// Signs some bytes as the agent, and encrypts them.
#[derive(Default)]
pub struct Encrypt {
    /// The bytes.
    pub data: Vec<u8>,
    /// Agents, contacts or `owner`.
    pub to: Vec<String>,
    /// Public keys to encrypt to as well.
    pub keys: Vec<Vec<u8>>,
}

/// An encrypted message.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Encrypted {
    /// The message, armoured.
    pub message: String,
    /// The fingerprints of the keys that open it.
    pub recipients: Vec<String>,
}

/// Nobody was named to encrypt to, and no key was given.
#[derive(Debug, thiserror::Error)]
#[error("say whom it is for, by name or by key")]
struct NoRecipient;

impl Explain for NoRecipient {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}

impl Operation for Encrypt {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Encrypted;

    fn run(self, session: &mut Checked<Self>) -> Result<Encrypted> {
        if self.to.is_empty() && self.keys.is_empty() {
            return Err(NoRecipient.into());
        }
        with_signing_key(session, |view, lens, signing_key, now| {
            let everyone = directory(view, lens)?;
            let mut recipients = Vec::new();
            for name in &self.to {
                recipients.push(everyone.named(name)?.recipient()?);
            }
            for key in &self.keys {
                recipients.push(everyone.given_key(key)?.recipient()?);
            }
            Ok(Encrypted {
                message: pgp::encrypt(signing_key, &recipients, &self.data, now)?,
                recipients: recipients.iter().map(|(_, key)| key.fingerprint()).collect(),
            })
        })
    }
}

/// Decrypts a message to any key that the agent has had.
pub struct Decrypt(pub Vec<u8>);

/// A decrypted message.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Decrypted {
    /// What it says: in JSON `text`, or `base64` if it is not UTF-8.
    #[serde(flatten, serialize_with = "text_or_base64")]
    #[schemars(with = "Plaintext<'static>")]
    pub data: Vec<u8>,
    /// Who signed it, if that is anyone known. Without one, anybody could have written it.
    pub signer: Option<Signatory>,
}

/// A decrypted message's content in JSON, which has just one of these fields.
#[derive(Serialize, JsonSchema)]
struct Plaintext<'a> {
    /// What the message says, if that is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    /// The message's bytes in base64, if they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

fn text_or_base64<S: Serializer>(data: &[u8], to: S) -> Result<S::Ok, S::Error> {
    let plaintext = match str::from_utf8(data) {
        Ok(text) => Plaintext { text: Some(text), base64: None },
        Err(_) => Plaintext { text: None, base64: Some(BASE64.encode(data)) },
    };
    plaintext.serialize(to)
}

impl Operation for Decrypt {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Decrypted;

    fn run(self, session: &mut Checked<Self>) -> Result<Decrypted> {
        let openers = ready_openers(session)?;
        session.read_as_agent(|view, lens| {
            require_no_context(lens, "what is encrypted to the agent")?;
            let ring = Keyring::of(view, lens.agent)?;
            let own_keys: Vec<_> = ring
                .unlock_all(&openers)
                .filter_map(|(held, secret)| Some((held.pgp().ok()?, secret)))
                .collect();
            if own_keys.is_empty() {
                return Err(IdentityError::NotSealed.into());
            }
            let everyone = directory(view, lens)?;
            let opened = pgp::decrypt(&own_keys, everyone.signers(), &self.0)?;
            let signer = opened.signed.and_then(|signed| everyone.signatory_of(signed).ok());
            Ok(Decrypted { data: opened.data, signer })
        })
    }
}
