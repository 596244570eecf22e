//! What to do about each failure.

use meshnode_embedding::Error as EmbeddingError;
use meshnode_memory::{Error as MemoryError, Invalid};
use meshnode_mesh::{Error as MeshError, seed::SeedError};
use meshnode_proto::{
    DeviceId, EntityId, RemoveError, TicketError, fold::Condition, pairing::Refusal,
};
use meshnode_store::Error as StoreError;

use super::{Error, identity, inference, jobs, world};
use crate::config;

/// The command that adds each sort of thing.
const MAKERS: [(&str, &str); 15] = [
    ("added model", "model add"),
    ("backend", "sync add-backend"),
    ("channel", "channel add"),
    ("contact", "contact add"),
    ("conversation", "chat"),
    ("job", "job add"),
    ("model", "model add"),
    ("pattern", "identity pattern add"),
    ("plugin", "plugin add"),
    ("project", "world scan"),
    ("script", "script add"),
    ("secret", "secret set"),
    ("skill", "skill install"),
    ("soul", "soul install"),
    ("token", "token add"),
];

impl Error {
    /// What to do next, where the message alone does not say.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Store(error) => store_hint(error)?,
            Self::Identity(error) => identity::hint(error)?,
            Self::Job(error) => jobs::hint(error)?,
            Self::World(error) => return world::hint(error),
            Self::NoProject(all) if all.is_empty() => "`meshnode world scan DIR` maps one",
            Self::NoProject(all) => {
                return Some(format!(
                    "map it with `meshnode world scan`, or give --project with one of: {}",
                    all.join(", ")
                ));
            }
            Self::Model(error) => inference::hint(error)?,
            Self::NeedsKey(_) => "give it with --key-file FILE; none is taken from the environment",
            Self::NoConsensus(_) => "nothing was recorded; `meshnode model test` tries each",
            Self::FailedAfterTools(..) => {
                "what its tools did stands, and the exchange was not recorded"
            }
            Self::Plugin(..) => "check its command; a script needs --schema",
            Self::NoSuchSuggestion(_) => "`meshnode process list` shows them",
            Self::NoSuchMessage(_) | Self::Crowded => "`meshnode message list` shows them",
            Self::NoWay(_) => {
                "give it one with `meshnode message route NAME`, and --folder or --address"
            }
            Self::NeedsToken => "@BotFather gives one; pass it with --token-file FILE",
            Self::Exists(what, _) => {
                return Some(format!(
                    "choose another name, or change it with `meshnode {what} edit`"
                ));
            }
            Self::SameJobName(_, ids) => {
                let ids = Vec::from_iter(ids.iter().map(EntityId::short)).join(", ");
                return Some(format!("use one of their ids: {ids}"));
            }
            Self::Credential(_) => {
                "store it with `meshnode secret set NAME`, and give the job --secret NAME; --unmasked keeps it as it is"
            }
            Self::NotApproved(_) => "the owner can run `meshnode job approve NAME` on that device",
            Self::JobChanged => "read it again, and approve that",
            Self::ScriptInUse(_) => {
                "`meshnode script list` shows which; edit or remove that job first"
            }
            Self::WidensPolicy => "they can do that with `meshnode did policy`",
            Self::NoTransition => {
                "`meshnode identity history` lists them, and --agent chooses another agent"
            }
            Self::NoSuchTask(_) => {
                "`meshnode task list` shows ids; one from another device needs `meshnode sync` first"
            }
            Self::TaskHeld(..) => {
                "choose another; if its holder is gone, the owner can run `meshnode task release ID --force`"
            }
            Self::NoSuchName { what, known, .. } if known.is_empty() => {
                let (_, command) = MAKERS.iter().find(|(sort, _)| sort == what)?;
                return Some(format!(
                    "there is none yet; `meshnode {command} --help` shows how to add one"
                ));
            }
            Self::NoSuchId(_, _, command) => {
                return Some(format!("`meshnode {command}` shows them"));
            }
            Self::LastDevice => {
                "nothing was changed; add another with `meshnode invite`, or name one that stays with --keep"
            }
            Self::Memory(MemoryError::NotNamed(kind, _) | MemoryError::OtherKind(_, _, kind)) => {
                return Some(format!("`meshnode {kind} list` shows what there is"));
            }
            Self::Memory(MemoryError::Invalid(Invalid::NoSuchField(kind, _))) => {
                return Some(format!("`meshnode {kind} --help` leads to their fields"));
            }
            Self::Memory(error) => memory_hint(error)?,
            Self::Mesh(MeshError::Unmounted(_)) => {
                "mount it and sync again; if it has moved, use `meshnode sync add-backend` and `remove-backend`"
            }
            Self::Mesh(MeshError::Nested(_)) => {
                "choose a folder apart from the home, which holds this device's keys"
            }
            Self::Ticket(TicketError::Unreadable(_)) => "upgrade meshnode on this device",
            Self::Ticket(_) => "copy the whole ticket that `meshnode invite` printed",
            Self::TicketExpired => {
                "check this device's clock, or run `meshnode invite` on a member for a new ticket"
            }
            Self::Refused(Refusal::Full) => {
                "remove a device that is no longer used, and invite again"
            }
            Self::Refused(_) => {
                "run `meshnode invite` on a member for a new ticket, and join with that"
            }
            Self::StillJoining => "run `meshnode sync` on the inviting device, and then here",
            Self::NotCloned => {
                "run `meshnode sync`; if a removal has made it void, see `meshnode quarantine`"
            }
            Self::AlreadyMember => {
                "run `meshnode join` on the new device, or give it a home of its own with --home"
            }
            Self::CannotCarry => "upgrade meshnode on this device first",
            Self::FormerHomeKept(..) => {
                "open it with --home to export what is missing here, and then delete that folder"
            }
            Self::NoSandbox(_) => {
                "run it on another device, or give --no-sandbox to let that code reach all of your files and memories"
            }
            Self::WouldLeave(_) => {
                "confirm with --yes, or give the new household a home of its own with --home"
            }
            Self::NoBackend => {
                "add a device with `meshnode invite`, or a place with `meshnode sync add-backend`"
            }
            Self::Unreachable => {
                "run `meshnode daemon start` on another device, or add a folder with `meshnode sync add-backend`"
            }
            Self::InviterUnreachable => {
                "run `meshnode daemon start` there and repeat this; across networks, give its address with --peer, or use --folder"
            }
            Self::BrokeOff(..) => "`meshnode sync` goes on from where it stopped",
            Self::NoVaultBackend => "add one with `meshnode sync vault add-backend folder DIR`",
            Self::Phrase(_) | Self::ForeignPhrase => {
                "check it against the 24 words that `meshnode init` showed"
            }
            Self::SameName(_, ids) => {
                return Some(format!(
                    "use one of their ids: {}",
                    Vec::from_iter(ids.iter().map(DeviceId::short)).join(", ")
                ));
            }
            Self::NotInQuarantine(_) => "`meshnode quarantine` lists what is there",
            Self::WouldOverwrite(_) => "choose another name",
            Self::DaemonRunning => {
                "`meshnode daemon status` shows it, and `meshnode daemon stop` stops it"
            }
            Self::Service(_) => {
                "`meshnode daemon start` runs it without a service manager, until the next reboot"
            }
            Self::Daemon(_) => "`meshnode daemon logs` may say more",
            Self::NeedsPassphrase => {
                "start it by hand with `meshnode daemon start`, or use `meshnode keys protect keyring`"
            }
            Self::Mesh(MeshError::Git(_)) => {
                "check that `git ls-remote` reaches that remote without asking for a password"
            }
            Self::Mesh(MeshError::UnknownTicket) => {
                "run `meshnode invite` there again, and join with the new ticket"
            }
            Self::Mesh(MeshError::BadVault(_, SeedError::NotAddressed)) => {
                "give this household's recovery phrase with --phrase-file"
            }
            Self::Mesh(MeshError::BadVault(..)) => {
                "nothing was changed; try another copy, or an older vault"
            }
            Self::Mesh(MeshError::NothingToRestore(_)) => {
                "give the folder that the devices synced through, or a vault, and check the phrase"
            }
            Self::NoSuchName { what: "stack", name, known } => {
                return Some(suggestion(name, known)? + " (`meshnode stack add NAME` makes one)");
            }
            Self::NoSuchName { what: "agent", name, known } => {
                return Some(
                    suggestion(name, known)? + " (see --agent, MESHNODE_AGENT and config.toml)",
                );
            }
            Self::NoSuchName { name, known, .. } => return suggestion(name, known),
            Self::NoSuchEvent(_) => {
                "`meshnode log` lists events; one from another device needs `meshnode sync` first"
            }
            Self::NotYet(_) => "`meshnode history ID` shows when it was written",
            Self::NoPhrase => "it was shown once, on the device where `meshnode init` ran",
            Self::InContext(_) | Self::NotForContext(..) => {
                "leave out --context, MESHNODE_CONTEXT and `context` in config.toml"
            }
            Self::ProjectTaken(_) => {
                "use that one, or free the project with `meshnode stack add NAME --no-project`"
            }
            Self::NoToken => {
                "`meshnode token add NAME` makes one; send it as `Authorization: Bearer TOKEN`"
            }
            Self::TokenTaken(_) => {
                "choose another name, or revoke it with `meshnode token remove NAME`"
            }
            Self::NoSuchPath => "/openapi.json lists the paths",
            Self::ClientSettings(..) => "nothing was changed; correct that file, and try again",
            Self::ClientNeedsPassphrase => {
                "use `meshnode keys protect keyring`, or connect it to the daemon's /mcp with a token"
            }
            Self::NoModel => "run `meshnode model pull`",
            Self::Config { key, .. } => match config::example(key) {
                Some(line) => return Some(format!("write it like `{line}`, or delete that line")),
                None => "correct or delete that line",
            },
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

fn suggestion(name: &str, known: &[String]) -> Option<String> {
    let likeness = |other: &&String| {
        (100.0 * strsim::jaro(&name.to_lowercase(), &other.to_lowercase())) as u32
    };
    Some(match known.iter().max_by_key(likeness)? {
        best if likeness(&best) > 75 => format!("did you mean {best:?}?"),
        _ => format!("choose from: {}", known.join(", ")),
    })
}

fn store_hint(error: &StoreError) -> Option<&'static str> {
    Some(match error {
        StoreError::Replaced(_) => "start it again",
        StoreError::Upgraded => "restart it, or the client that started it",
        StoreError::NoHome(_) => {
            "start a household with `meshnode init`, or add this device to one with `meshnode join`"
        }
        StoreError::HomeExists(_) => {
            "nothing was changed; `meshnode status` shows it, and --home DIR makes another"
        }
        StoreError::NotEmpty(_) => "give --home a new or empty directory",
        StoreError::NewerHome(_) => "upgrade meshnode on this device, and restart what uses it",
        StoreError::ReadOnly(_, Condition::Unknown) => "upgrade meshnode on this device",
        StoreError::OlderHome(_) => {
            "run `export` with the meshnode that made it, and `import` that into a new home"
        }
        StoreError::WrongKey(_) => {
            "put back this home's own device.key, or join again from a new home"
        }
        StoreError::Damaged(_) => {
            "check that device.key is this home's own, and run `meshnode doctor`"
        }
        StoreError::DiskFull => {
            "free some space and try again; nothing that was acknowledged is lost"
        }
        StoreError::Removed => {
            "`meshnode join` with a new ticket brings it back, with its memories"
        }
        StoreError::ReadOnly(_, Condition::Incomplete) => "run `meshnode sync`",
        StoreError::Locked => {
            "run this on a terminal, or name a file that holds it in MESHNODE_PASSPHRASE_FILE"
        }
        StoreError::WrongPassphrase => {
            "if it is lost, join again from a new home, or use `meshnode restore`"
        }
        StoreError::Keyring(_) => {
            "the keyring needs an unlocked desktop session, which SSH does not have"
        }
        StoreError::Remove(RemoveError::NoAuthority) => {
            "do it on a device above that one, or give the recovery phrase with --phrase-file"
        }
        StoreError::Remove(RemoveError::NoRoom) => "give the recovery phrase with --phrase-file",
        StoreError::Database(_) => {
            "check the disk and its free space; nothing that was acknowledged is lost"
        }
        StoreError::Ambiguous(_) => "type more of the id",
        StoreError::Io { .. } => "check that the path exists and that you may use it",
        _ => return None,
    })
}

fn memory_hint(error: &MemoryError) -> Option<&'static str> {
    Some(match error {
        MemoryError::Invalid(Invalid::TooLong(_)) => "split it into several memories",
        MemoryError::Invalid(Invalid::NoSources(_)) => {
            "name them with --from ID, or leave out --source-type"
        }
        MemoryError::Invalid(Invalid::Lineage(..)) => {
            "make the step between them first, or cite it with --evidence"
        }
        MemoryError::Protected(_) => "`meshnode protect ID --off` takes the protection off",
        MemoryError::OwnerProtected(_) => {
            "the owner can take the protection off with `meshnode protect ID --off`"
        }
        MemoryError::OwnerForgot => "the owner finds it with `meshnode list --forgotten`",
        MemoryError::Unseen(..) => "read it with `show`, and make the change again",
        MemoryError::CutShort(..) => {
            "change a part with --replace and --with, or --append; or first read all of it with `show`"
        }
        MemoryError::PartNotUnique(..) => {
            "give words that occur in it exactly once; `meshnode show ID` prints it"
        }
        MemoryError::Untrusted(..) => {
            "`meshnode trust show NAME` says what it may do; what it said can still be saved as a note"
        }
        MemoryError::Widens(_) => "its owner can do that, with no --context",
        MemoryError::NoEpoch => "`meshnode epoch start NAME` starts one",
        MemoryError::Embedding(EmbeddingError::Broken(_)) => {
            "`meshnode model pull` mends its files, and `search --words` does without it"
        }
        MemoryError::Embedding(EmbeddingError::Download(..)) => {
            "check the connection and try again, or give a folder with --from"
        }
        MemoryError::Embedding(_) => {
            "--from needs the unchanged tokenizer.json and model.safetensors of all-MiniLM-L6-v2"
        }
        MemoryError::NotFound(_) => {
            "`meshnode search` and `meshnode list` show ids; one from another device needs `meshnode sync` first"
        }
        MemoryError::NotAMemory(_, kind) => match kind.as_str() {
            "task" => "it is a task's; see `meshnode task --help`",
            "message" => "it is a message's; see `meshnode message --help`",
            "suggestion" => "it is a suggestion's; see `meshnode process --help`",
            "job" => "it is a job's; see `meshnode job --help`",
            "script" => "it is a script's; see `meshnode script --help`",
            "blueprint" => "it is a soul's or a skill's; see `meshnode soul --help`",
            _ => "`meshnode verify` takes any id, and shows its last event",
        },
        MemoryError::Read(_) | MemoryError::NotImportable(_) => {
            "`meshnode import --help` lists what it reads"
        }
        MemoryError::NotArrived(_) => "run `meshnode sync`",
        MemoryError::NoConflict(_) | MemoryError::NoSuchVersion(_) => {
            "`meshnode conflicts` lists them"
        }
        MemoryError::NotJsonLines(_) => {
            "each line must be like {\"text\": \"…\"}; `jq -c '.[]' FILE` turns a JSON list into such lines, and a Markdown file's name must end in .md"
        }
        _ => return None,
    })
}
