//! What sort each failure of an identity is, and what to do about it.

use meshnode_identity::{Error, task::Obstacle};

use super::Class;

pub(super) fn class(error: &Error) -> Class {
    match error {
        Error::Invalid(..) | Error::SecretKey | Error::NotAddressed | Error::BadSignature(_) => {
            Class::Invalid
        }
        Error::Policy(_) | Error::PrivateAddress(_) => Class::Forbidden,
        Error::Fetch(..) | Error::Store(_) => Class::Failed,
        _ => Class::Refused,
    }
}

pub(super) fn hint(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Invalid("the card", _) => {
            "nothing was changed; ask for a new one, from `meshnode did card`"
        }
        Error::Invalid("the OpenPGP message", _) => {
            "a detached signature's file goes after that of what it signs"
        }
        Error::Invalid("the OpenPGP key", _) => {
            "nothing was changed; `gpg --armor --export NAME` writes one public key"
        }
        Error::Invalid("the soul" | "the skill" | "the team blueprint", _) => {
            "nothing was changed; correct that file. YAML needs plain spaces, and quotes around a value with `: `"
        }
        Error::NoKey | Error::KeyExposed => "`meshnode identity show` makes a new one",
        Error::NotSealed => {
            "run `meshnode sync` on another device, and then here; if there is none, run `meshnode identity rotate --phrase-file FILE`"
        }
        Error::SecretKey => "give what `gpg --armor --export NAME` writes",
        Error::NotAddressed => "if it is for another agent, name that one with --agent",
        Error::CannotEncrypt(_) => {
            "get their present key or card; a bare DID has no key to encrypt to"
        }
        Error::NoOwnerKey => {
            "attach it with `gpg --armor --export NAME | meshnode identity owner -`"
        }
        Error::NoBond => "`meshnode bond record --help` shows how to record one",
        Error::Pinned(_) => {
            "if it is somebody else, give another --name; if not, ask for their latest card, and should that fail too, for one made after `meshnode identity rotate --phrase-file FILE`"
        }
        Error::Policy(_) => "the owner can widen it with `meshnode did policy`",
        Error::PrivateAddress(_) => "the owner can check it with `meshnode did verify`",
        Error::Fetch(..) => {
            "check the DID, and that its site serves the document over HTTPS without a redirect"
        }
        Error::Task(_, Obstacle::Blocked(_)) => "complete that one first",
        Error::Task(_, Obstacle::Held(_)) => {
            "the owner can take it back with `meshnode task release --force`"
        }
        Error::Task(..) => "`meshnode task list` shows the board",
        _ => return None,
    })
}
