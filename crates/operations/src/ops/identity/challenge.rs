//! Challenge and response: showing that whoever answers holds a key now.

use meshnode_error::Result;
use meshnode_identity::pgp;
use meshnode_memory::timestamp;
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::JsonSchema;
use serde::Serialize;

use super::{CheckSignature, Sign, SignatureVerdict, Signed, known::Known};
use crate::Legacy;

/// The local records of the open challenges: whom each is for, and when it ends.
const OPEN: &str = "challenges";
const PREFIX: &str = "meshnode-challenge-";
const LIFETIME: i64 = 10 * 60 * 1000;
const MAX_OPEN: usize = 256;

/// Makes a challenge that is good for one answer, on this device, for ten minutes.
#[derive(Debug, clap::Args)]
pub struct Challenge {
    /// Who must answer: an agent, a contact, or `owner`
    pub who: String,
}

/// An open challenge.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Challenged {
    /// The line to be signed.
    pub challenge: String,
    /// When it ends.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub expires: Time,
}

impl Operation for Challenge {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Challenged;

    fn run(self, session: &mut Checked<Self>) -> Result<Challenged> {
        session.write_as_agent(|writer, lens| {
            let who = Known::to(writer, lens)?.of(&self.who)?.who.remove(0);
            let mut open = writer.locals::<(String, Time)>(OPEN)?;
            open.sort_by_key(|(_, (_, expires))| std::cmp::Reverse(*expires));
            for (oldest, _) in open.iter().skip(MAX_OPEN) {
                writer.delete_local(OPEN, oldest)?;
            }
            let (challenge, expires) =
                (format!("{PREFIX}{}", writer.random_secret()), writer.now().plus(LIFETIME));
            writer.put_local(OPEN, &challenge, &(format!("{}:{}", who.kind, who.name), expires))?;
            Ok(Challenged { challenge, expires })
        })
    }
}

/// Answers a challenge as the agent.
#[derive(Debug, clap::Args)]
pub struct Respond {
    /// The challenge
    pub challenge: String,
}

impl Operation for Respond {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Signed;

    fn run(self, session: &mut Checked<Self>) -> Result<Signed> {
        // A challenger must not get a signature of a text of its own choosing.
        let challenge = self.challenge.trim();
        if challenge
            .strip_prefix(PREFIX)
            .is_none_or(|nonce| nonce.parse::<meshnode_proto::Digest>().is_err())
        {
            return Err(Legacy::BadInput(format!(
                "a challenge is {PREFIX} and 64 hexadecimal digits"
            ))
            .into());
        }
        session.call(Sign(format!("{challenge}\n").into()))
    }
}

/// Checks the answer to a challenge. An answer that holds uses it up.
pub struct CheckResponse {
    /// The challenge.
    pub challenge: String,
    /// A detached signature of it, as a line.
    pub response: Vec<u8>,
}

impl Operation for CheckResponse {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = SignatureVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<SignatureVerdict> {
        let (challenge, now) = (self.challenge.trim(), session.ambient.now());
        let failed = |why: &str| {
            Ok(SignatureVerdict { problem: Some(why.to_owned()), ..Default::default() })
        };
        let closed = "that challenge has expired, has been answered, or is not this device's";
        let open = session.read(|view| Ok(view.local::<(String, Time)>(OPEN, challenge)?))?;
        let Some((who, _)) = open.filter(|(_, expires)| now <= *expires) else {
            return failed(closed);
        };
        let signers =
            session.as_agent(|view, lens| Ok(Known::to(view, lens)?.of(&who)?.signers))?;
        let [line, others @ ..] =
            ["\n", "\r\n", ""].map(|end| Vec::from(format!("{challenge}{end}")));
        let other = others.into_iter().find(|it| pgp::verify(&signers, it, &self.response).is_ok());
        let (data, signature) = (other.unwrap_or(line), Some(self.response));
        let verdict =
            session.call(CheckSignature { data, signature, from: Some(who), key: None })?;
        if verdict.signer.as_ref().is_some_and(|signer| !signer.current) {
            failed("it was answered with a former key")
        } else if verdict.ok
            && !session.write(|writer| Ok(writer.delete_local(OPEN, challenge)?))?
        {
            failed(closed)
        } else {
            Ok(verdict)
        }
    }
}
