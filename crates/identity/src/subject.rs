//! The things that this crate may find invalid, and what to do about each.

use std::fmt;

use crate::{Error, Result};

/// What an [`Error::Invalid`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Subject {
    AgentKey,
    Anchor,
    AnchorPhrase,
    Blueprint,
    BlueprintSummary,
    Card,
    Clock,
    Description,
    Did,
    DidDocument,
    Feeling,
    FormerKey,
    Input,
    Message,
    Model,
    NewKey,
    Note,
    Pattern,
    PgpKey,
    PgpMessage,
    Policy,
    Reason,
    Regex,
    Role,
    Signature,
    Site,
    SkillFile,
    Snapshot,
    SoulFile,
    Task,
    TeamFile,
    Title,
    Transition,
    ZeroKnowledgeProof,
}

impl Subject {
    /// The error that says that this subject is not valid, and why.
    pub(crate) fn invalid(self, why: impl ToString) -> Error {
        Error::Invalid { subject: self, why: why.to_string() }
    }

    /// Fails if this subject's `content` has more than `max_bytes`.
    pub(crate) fn check_size(self, content: impl AsRef<[u8]>, max_bytes: usize) -> Result<()> {
        if content.as_ref().len() > max_bytes {
            return Err(self.invalid(format!("it has more than {max_bytes} bytes")));
        }
        Ok(())
    }

    /// What a person can do when this subject is not valid.
    pub(crate) fn hint(self) -> Option<&'static str> {
        match self {
            Self::Card => Some("nothing was changed; ask for a new one, from `meshnode did card`"),
            Self::PgpMessage => {
                Some("a detached signature's file goes after that of what it signs")
            }
            Self::PgpKey => {
                Some("nothing was changed; `gpg --armor --export NAME` writes one public key")
            }
            Self::SoulFile | Self::SkillFile | Self::TeamFile => Some(
                "nothing was changed; correct that file. YAML needs plain spaces, and quotes around a value with `: `",
            ),
            _ => None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AgentKey => "the agent's key",
            Self::Anchor => "the anchor",
            Self::AnchorPhrase => "the phrase",
            Self::Blueprint => "the blueprint",
            Self::BlueprintSummary => "the blueprint's description",
            Self::Card => "the card",
            Self::Clock => "this device's clock",
            Self::Description => "the description",
            Self::Did => "the DID",
            Self::DidDocument => "the DID's document",
            Self::Feeling => "the feeling",
            Self::FormerKey => "the former key",
            Self::Input => "the input",
            Self::Message => "the message",
            Self::Model => "the model",
            Self::NewKey => "the new key",
            Self::Note => "the note",
            Self::Pattern => "the pattern",
            Self::PgpKey => "the OpenPGP key",
            Self::PgpMessage => "the OpenPGP message",
            Self::Policy => "the policy",
            Self::Reason => "the reason",
            Self::Regex => "the regular expression",
            Self::Role => "the role",
            Self::Signature => "the signature",
            Self::Site => "the site",
            Self::SkillFile => "the skill",
            Self::Snapshot => "the snapshot",
            Self::SoulFile => "the soul",
            Self::Task => "the task",
            Self::TeamFile => "the team blueprint",
            Self::Title => "the title",
            Self::Transition => "the transition",
            Self::ZeroKnowledgeProof => "the zero-knowledge proof",
        })
    }
}

#[test]
fn the_subject_opens_the_message_and_chooses_the_hint() {
    use meshnode_error::Explain;

    assert!(Subject::Card.check_size("abc", 3).is_ok());
    let error = Subject::Card.check_size("abcd", 3).unwrap_err();
    assert_eq!(error.to_string(), "the card is not valid: it has more than 3 bytes");
    assert!(error.hint().unwrap().contains("meshnode did card"));
    assert_eq!(Subject::Title.invalid("it is empty").hint(), None);
}
