//! Challenge and response: showing that whoever answers holds a key now.

use meshnode_error::Result;
use meshnode_identity::challenge;
use meshnode_memory::timestamp;
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CheckSignature, Sign, SignatureVerdict, Signed, messages::directory};

const NOT_OPEN: &str = "that challenge has expired, has been answered, or is not this device's";

/// Makes a challenge that is good for one answer, on this device, for ten minutes.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Challenge {
    /// Who must answer: an agent, a contact, or `owner`
    pub who: String,
}

/// An open challenge.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Challenged {
    /// The line to be signed.
    pub challenge: String,
    /// When the challenge expires.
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
            let respondent = directory(writer, lens)?.named(&self.who)?;
            let (challenge, expires) = challenge::open(writer, respondent.signatory())?;
            Ok(Challenged { challenge, expires })
        })
    }
}

/// Answers a challenge as the agent.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Respond {
    /// The challenge
    pub challenge: String,
}

impl Operation for Respond {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Signed;

    fn run(self, session: &mut Checked<Self>) -> Result<Signed> {
        let line = challenge::line_to_sign(self.challenge.trim())?;
        session.call(Sign(line))
    }
}

/// Checks the answer to a challenge. An answer that holds uses it up.
pub struct CheckResponse {
    /// The challenge.
    pub challenge: String,
    /// A detached signature of the challenge's line.
    pub response: Vec<u8>,
}

impl Operation for CheckResponse {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = SignatureVerdict;

    fn run(self, session: &mut Checked<Self>) -> Result<SignatureVerdict> {
        let challenge = self.challenge.trim();
        let now = session.ambient.now();
        let respondent = session.read(|view| Ok(challenge::respondent(view, challenge, now)?))?;
        let Some(respondent) = respondent else { return Ok(SignatureVerdict::failed(NOT_OPEN)) };

        let holder =
            session.read_as_agent(|view, lens| directory(view, lens)?.named(&respondent))?;
        let keys = holder.into_directory();
        let verdict = session.call(CheckSignature {
            data: challenge::signed_line(challenge, keys.signers(), &self.response),
            signature: Some(self.response),
            from: Some(respondent),
            key: None,
        })?;
        if verdict.signer.as_ref().is_some_and(|signer| !signer.current) {
            return Ok(SignatureVerdict::failed("it was answered with a former key"));
        }
        if verdict.ok {
            // Another process may have accepted an answer meanwhile.
            let was_open = session.write(|writer| Ok(challenge::close(writer, challenge)?))?;
            if !was_open {
                return Ok(SignatureVerdict::failed(NOT_OPEN));
            }
        }
        Ok(verdict)
    }
}
