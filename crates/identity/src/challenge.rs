//! One-time challenges, by which somebody shows that they hold a key now.
//!
//! A challenge is a line with a random number in it, and its answer is a signature of that line.
//! Open challenges are local records, so only the device that made one can check its answer.

use std::cmp::Reverse;

use meshnode_error::{Class, Explain};
use meshnode_proto::{Digest, Time, millis::MINUTE};
use meshnode_store::{View, Writer};

use crate::{
    Result,
    directory::Signatory,
    pgp::{self, Signer},
};

/// The space of local records that holds the open challenges.
pub const CHALLENGES_SPACE: &str = "challenges";
const PREFIX: &str = "meshnode-challenge-";
const LIFETIME: i64 = 10 * MINUTE;
/// How many earlier challenges are kept when another is opened.
const MAX_OPEN: usize = 256;

/// What is stored under a challenge: who must answer, as `KIND:NAME`, and when it expires.
type Record = (String, Time);

/// A text that was given as a challenge does not have the form of one.
#[derive(Debug, thiserror::Error)]
#[error("a challenge is {PREFIX} and 64 hexadecimal digits")]
pub struct NotAChallenge;

impl Explain for NotAChallenge {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}

/// Opens a challenge that `respondent` must answer. Returns it, and when it expires.
pub fn open(writer: &mut Writer, respondent: &Signatory) -> Result<(String, Time)> {
    let mut newest_first = writer.locals::<Record>(CHALLENGES_SPACE)?;
    newest_first.sort_by_key(|(_, (_, expires))| Reverse(*expires));
    for (old, _) in newest_first.iter().skip(MAX_OPEN) {
        writer.delete_local(CHALLENGES_SPACE, old)?;
    }
    let challenge = format!("{PREFIX}{}", writer.random_secret());
    let expires = writer.now().plus(LIFETIME);
    writer.put_local(CHALLENGES_SPACE, &challenge, &(respondent.qualified_name(), expires))?;
    Ok((challenge, expires))
}

/// Who must answer `challenge`, as `KIND:NAME`, if it is still open at `now`.
pub fn respondent(view: &View, challenge: &str, now: Time) -> Result<Option<String>> {
    let Some((name, expires)) = view.local::<Record>(CHALLENGES_SPACE, challenge)? else {
        return Ok(None);
    };
    Ok((now <= expires).then_some(name))
}

/// Uses `challenge` up. Returns whether it was still open.
pub fn close(writer: &mut Writer, challenge: &str) -> Result<bool> {
    Ok(writer.delete_local(CHALLENGES_SPACE, challenge)?)
}

/// The line to sign in answer to `challenge`.
///
/// Its form is checked, so that a challenger cannot get a signature of a text of its own choosing.
pub fn line_to_sign(challenge: &str) -> Result<Vec<u8>, NotAChallenge> {
    let nonce = challenge.strip_prefix(PREFIX).ok_or(NotAChallenge)?;
    nonce.parse::<Digest>().map_err(|_| NotAChallenge)?;
    Ok(format!("{challenge}\n").into())
}

/// The line that `response` is to be checked against: `challenge` with the line end that was signed.
///
/// That is a line feed, unless the signature holds for Windows's line end or for none.
pub fn signed_line(challenge: &str, signers: &[Signer], response: &[u8]) -> Vec<u8> {
    let ending_with = |line_end: &str| format!("{challenge}{line_end}").into_bytes();
    let mut unusual = ["\r\n", ""].into_iter().map(ending_with);
    let signed = unusual.find(|line| pgp::verify(signers, line, response).is_ok());
    signed.unwrap_or_else(|| ending_with("\n"))
}

#[test]
fn nothing_but_a_challenge_is_signed() {
    let challenge = format!("{PREFIX}{}", "0f".repeat(32));
    assert_eq!(line_to_sign(&challenge).unwrap(), format!("{challenge}\n").as_bytes());
    assert!(line_to_sign("I owe you a pear").is_err());
    assert!(line_to_sign(PREFIX).is_err());
    assert!(line_to_sign(&format!("{challenge}\nI owe you a pear")).is_err());
}
