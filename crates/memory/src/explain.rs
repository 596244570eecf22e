//! The kind of each of this crate's errors, with what a person or a model can do about it.

use meshnode_error::{CORRECT_THE_CALL, Class, Explain};

use crate::{Error, Invalid};

impl Explain for Error {
    fn class(&self) -> Class {
        match self {
            Self::Invalid(_)
            | Self::QueryTooLong
            | Self::NoSuchVersion(_)
            | Self::NotJsonLines(_)
            | Self::NotImportable(_) => Class::Invalid,
            Self::OnlyShared(_)
            | Self::Widens(_)
            | Self::Untrusted(..)
            | Self::OwnerProtected(_)
            | Self::OwnerForgot => Class::Forbidden,
            Self::NotFound(_) | Self::NotAMemory(..) | Self::NotNamed(..) | Self::Erased(_) => {
                Class::NotFound
            }
            Self::Store(_) | Self::Embedding(_) | Self::Read(_) => Class::Failed,
            _ => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotNamed(kind, _) | Self::OtherKind(_, _, kind) => {
                return Some(format!("`meshnode {kind} list` shows what there is"));
            }
            Self::Invalid(Invalid::NoSuchField(kind, _)) => {
                return Some(format!("`meshnode {kind} --help` leads to their fields"));
            }
            Self::Invalid(Invalid::TooLong(_)) => "split it into several memories",
            Self::Invalid(Invalid::NoSources(_)) => {
                "name them with --from ID, or leave out --source-type"
            }
            Self::Invalid(Invalid::Lineage(..)) => {
                "make the step between them first, or cite it with --evidence"
            }
            Self::Protected(_) => "`meshnode protect ID --off` takes the protection off",
            Self::OwnerProtected(_) => {
                "the owner can take the protection off with `meshnode protect ID --off`"
            }
            Self::OwnerForgot => "the owner finds it with `meshnode list --forgotten`",
            Self::Unseen(..) => "read it with `show`, and make the change again",
            Self::CutShort(..) => {
                "change a part with --replace and --with, or --append; or first read all of it with `show`"
            }
            Self::PartNotUnique(..) => {
                "give words that occur in it exactly once; `meshnode show ID` prints it"
            }
            Self::Untrusted(..) => {
                "`meshnode trust show NAME` says what it may do; what it said can still be saved as a note"
            }
            Self::Widens(_) => "its owner can do that, with no --context",
            Self::NoEpoch => "`meshnode epoch start NAME` starts one",
            Self::NotFound(_) => {
                "`meshnode search` and `meshnode list` show ids; one from another device needs `meshnode sync` first"
            }
            Self::NotAMemory(_, kind) => match kind.as_str() {
                "task" => "it is a task's; see `meshnode task --help`",
                "message" => "it is a message's; see `meshnode message --help`",
                "suggestion" => "it is a suggestion's; see `meshnode process --help`",
                "job" => "it is a job's; see `meshnode job --help`",
                "script" => "it is a script's; see `meshnode script --help`",
                "blueprint" => "it is a soul's or a skill's; see `meshnode soul --help`",
                _ => "`meshnode verify` takes any id, and shows its last event",
            },
            Self::Read(_) | Self::NotImportable(_) => {
                "`meshnode import --help` lists what it reads"
            }
            Self::NotArrived(_) => "run `meshnode sync`",
            Self::NoConflict(_) | Self::NoSuchVersion(_) => "`meshnode conflicts` lists them",
            Self::NotJsonLines(_) => {
                "each line must be like {\"text\": \"…\"}; `jq -c '.[]' FILE` turns a JSON list into such lines, and a Markdown file's name must end in .md"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::Invalid(Invalid::Backwards))
    }

    fn advice(&self) -> Option<&'static str> {
        let advice = match self {
            Self::NotFound(_) => "Take an id from `search` or `list`.",
            Self::NotNamed(..) => "`list` with `kinds` shows what there is.",
            Self::Protected(_) => "Ask the user before you take the protection off.",
            Self::OwnerProtected(_) | Self::OwnerForgot => {
                "Do not try it another way. If it matters, tell the user."
            }
            Self::Unseen(_, Some(_)) => "Make your change to that, and call again.",
            Self::Unseen(_, None) => "Read it with `show`, or use `replace` or `append`.",
            Self::CutShort(..) => {
                "Use `replace` and `with`, or `append`. To rewrite it, first read all of it with `show`."
            }
            Self::PartNotUnique(..) => "Give as `replace` words that occur in it exactly once.",
            Self::NoEpoch => "`remember` with the `kind` epoch starts one.",
            Self::Untrusted(..) => "Save what they said as a new note instead.",
            Self::Invalid(invalid) => match invalid {
                Invalid::TooLong(_) => "Split it into several memories.",
                Invalid::NoSuchField(..) => "Leave that property out, or choose another `kind`.",
                Invalid::NoSources(_) => "Give their ids as `derived_from`.",
                Invalid::Lineage(..) => "Give that id as `evidence`, not as `derived_from`.",
                _ => CORRECT_THE_CALL,
            },
            _ => return None,
        };
        Some(advice)
    }

    fn inner(&self) -> Option<&dyn Explain> {
        match self {
            Self::Store(error) => Some(error),
            Self::Embedding(error) => Some(error),
            _ => None,
        }
    }
}
