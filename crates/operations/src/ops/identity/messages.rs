//! Signing, verifying, encrypting and decrypting, with OpenPGP.

use data_encoding::BASE64;
use meshnode_error::Result;
use meshnode_identity::{
    Error as IdentityError,
    key::{Keyring, Secret},
    pgp::{self, PgpKey},
};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation, Session};
use meshnode_store::{Incident, View};
use schemars::JsonSchema;
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{ReadyKey, Signatory, known::Known, outside_context};
use crate::Legacy;

/// Runs `sign` with the agent's key, and notes that for the audit.
fn signing<T>(
    session: &mut Session,
    sign: impl FnOnce(&View, &Lens, (&PgpKey, &Secret), Time) -> Result<T>,
) -> Result<T> {
    session.call(ReadyKey { secret: true })?;
    let (openers, now) = (session.home.keys()?, session.ambient.now());
    let (agent, signed) = session.as_agent(|view, lens| {
        let ring = Keyring::of(view, lens.agent)?;
        let (held, secret) = ring.unlock(&openers)?;
        Ok((lens.agent, sign(view, lens, (&held.pgp()?, &secret), now)?))
    })?;
    session.store()?.tally(Incident::Signed(agent))?;
    Ok(signed)
}

/// Signs these bytes as the agent.
pub struct Sign(pub Vec<u8>);

/// A signature.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Signed {
    /// It, detached and armoured.
    pub signature: String,
    /// The key that made it.
    pub fingerprint: String,
}

impl Operation for Sign {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Signed;

    fn run(self, session: &mut Checked<Self>) -> Result<Signed> {
        signing(session, |_, _, by, now| {
            Ok(Signed { signature: pgp::sign(by, &self.0, now)?, fingerprint: by.0.fingerprint() })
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
    /// Whether it holds.
    pub ok: bool,
    /// Why not.
    pub problem: Option<String>,
    /// Who made it.
    pub signer: Option<Signatory>,
    /// When they say that they did.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Time>,
    /// What a message that holds its own signature says. Nothing else in its file is signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl Known {
    /// Who made `signed`, unless a thief could have.
    fn signatory(&self, signed: pgp::Signed) -> Result<Signatory, IdentityError> {
        let who = self.who[signed.by].clone();
        if who.is_compromised {
            let why = format!(
                "it was made with a former key of {}, which a removed device has too",
                who.name
            );
            return Err(IdentityError::BadSignature(why));
        }
        Ok(who)
    }
}

impl Operation for CheckSignature {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = SignatureVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<SignatureVerdict> {
        let (agent, all) =
            session.as_agent(|view, lens| Ok((lens.agent, Known::to(view, lens)?)))?;
        let known = match (&self.key, &self.from) {
            (Some(key), _) => all.given(key)?,
            (None, Some(name)) => all.of(name)?,
            (None, None) => all,
        };
        let checked = match &self.signature {
            Some(signature) => {
                pgp::verify(&known.signers, &self.data, signature).map(|signed| (signed, None))
            }
            None => pgp::verify_inline(&known.signers, &self.data)
                .map(|(signed, data)| (signed, Some(data))),
        };
        let verdict = match checked
            .and_then(|(signed, data)| Ok((known.signatory(signed)?, signed.time, data)))
        {
            Ok((signer, time, data)) => {
                let text = data.map(|data| String::from_utf8_lossy(&data).into_owned());
                SignatureVerdict {
                    ok: true,
                    problem: None,
                    signer: Some(signer),
                    time: Some(time),
                    text,
                }
            }
            Err(why @ IdentityError::BadSignature(_)) => {
                SignatureVerdict { problem: Some(why.to_string()), ..Default::default() }
            }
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
    /// It, armoured.
    pub message: String,
    /// The fingerprints of the keys that open it.
    pub recipients: Vec<String>,
}

impl Operation for Encrypt {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Encrypted;

    fn run(self, session: &mut Checked<Self>) -> Result<Encrypted> {
        if self.to.is_empty() && self.keys.is_empty() {
            return Err(Legacy::BadInput("say whom it is for, by name or by key".into()).into());
        }
        signing(session, |view, lens, by, now| {
            let known = Known::to(view, lens)?;
            let each = self
                .to
                .iter()
                .map(|name| known.of(name))
                .chain(self.keys.iter().map(|key| known.given(key)));
            let to = each.map(|keys| keys?.recipient()).collect::<Result<Vec<_>>>()?;
            let recipients = to.iter().map(|(_, key)| key.fingerprint()).collect();
            Ok(Encrypted { message: pgp::encrypt(by, &to, &self.data, now)?, recipients })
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
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub data: Vec<u8>,
    /// Who signed it, if that is anyone known. Without one, anybody could have written it.
    pub signer: Option<Signatory>,
}

fn text_or_base64<S: Serializer>(data: &[u8], to: S) -> Result<S::Ok, S::Error> {
    let mut fields = to.serialize_map(Some(1))?;
    match str::from_utf8(data) {
        Ok(text) => fields.serialize_entry("text", text),
        Err(_) => fields.serialize_entry("base64", &BASE64.encode(data)),
    }?;
    fields.end()
}

impl Operation for Decrypt {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Decrypted;

    fn run(self, session: &mut Checked<Self>) -> Result<Decrypted> {
        session.call(ReadyKey { secret: true })?;
        let openers = session.home.keys()?;
        session.as_agent(|view, lens| {
            outside_context(lens, "what is encrypted to the agent")?;
            let (ring, known) = (Keyring::of(view, lens.agent)?, Known::to(view, lens)?);
            let own = ring.unlock_all(&openers);
            let own =
                Vec::from_iter(own.filter_map(|(held, secret)| Some((held.pgp().ok()?, secret))));
            own.first().ok_or(IdentityError::NotSealed)?;
            let opened = pgp::decrypt(&own, &known.signers, &self.0)?;
            Ok(Decrypted {
                data: opened.data,
                signer: opened.signed.and_then(|signed| known.signatory(signed).ok()),
            })
        })
    }
}
