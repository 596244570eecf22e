//! Errors that have yet to move beside their operations.

use std::path::PathBuf;

use meshnode_error::{Class, Explain};
use meshnode_proto::{EntityId, IdPrefix, pairing::Refusal};

/// A failed operation.
#[derive(Debug, thiserror::Error)]
pub enum Legacy {
    /// The caller is in no project that was scanned. These were.
    #[error("this folder is in no project that was scanned")]
    NoProject(Vec<String>),
    /// A cloud's model was added without one.
    #[error("{0} needs a key")]
    NeedsKey(String),
    /// These failures left fewer than two answers to compare.
    #[error("fewer than two models answered: {}", .0.join("; "))]
    NoConsensus(Vec<String>),
    /// A model gave no answer, but its calls have had their effects.
    #[error("{0} gave no answer after it had used tools: {1}")]
    FailedAfterTools(String, meshnode_inference::Failure),
    /// A plugin did not list its tools.
    #[error("the plugin {0} cannot be added: {1}")]
    Plugin(String, String),
    /// No open suggestion in view has that id.
    #[error("no open suggestion has the id {0}")]
    NoSuchSuggestion(IdPrefix),
    /// No message in view has that id.
    #[error("no message has the id {0}")]
    NoSuchMessage(IdPrefix),
    /// This device has not been told how to reach that contact.
    #[error("this device has no way to the contact {0}")]
    NoWay(String),
    /// A sender has as many unanswered messages as it may.
    #[error("100 of your messages to that agent are unanswered")]
    Crowded,
    /// A Telegram channel was given no token.
    #[error("a Telegram channel needs its bot's token")]
    NeedsToken,
    /// The ticket is too old by this device's clock.
    #[error("the ticket has expired")]
    TicketExpired,
    /// The inviter said no.
    #[error("this device was not admitted: {0}")]
    Refused(Refusal),
    /// The ticket is for the household that this device is in.
    #[error("this device is already a member of that household")]
    AlreadyMember,
    /// Some memories could not be carried to another household.
    #[error("this home holds changes from a newer meshnode, which joining would lose")]
    CannotCarry,
    /// A join could not bring everything along, so the former home is kept at this path.
    #[error("the home from before the join is kept in {}, since {}", .0.display(), .1)]
    FormerHomeKept(PathBuf, String),
    /// The home belongs to a household with other devices, and leaving it was not confirmed.
    #[error(
        "this device is in a household with {0}; joining another takes it out, and copies all that it holds to the new one"
    )]
    WouldLeave(String),
    /// There is no other device and no backend.
    #[error("this device has nothing to sync with")]
    NoBackend,
    /// There are other members, but none answered, and there is no backend.
    #[error("no other device could be reached")]
    Unreachable,
    /// The inviter did not answer, and there is no folder to leave the request in.
    #[error("the inviting device could not be reached")]
    InviterUnreachable,
    /// A live round broke off.
    #[error("the sync with {0} broke off: {1}")]
    BrokeOff(String, String),
    /// There is nowhere to put or find vaults.
    #[error("this device has no place for vaults")]
    NoVaultBackend,
    /// The recovery phrase is another household's.
    #[error("that recovery phrase is not this household's")]
    ForeignPhrase,
    /// Another member has the name.
    #[error("another device is already named {0:?}")]
    NameTaken(String),
    /// Nothing in quarantine has that id.
    #[error("nothing in quarantine that can be adopted has the id {0}")]
    NotInQuarantine(IdPrefix),
    /// The file for a proof exists, and is not one.
    #[error("{0} already exists, and is not a proof")]
    WouldOverwrite(PathBuf),
    /// The home's one daemon is running.
    #[error("the daemon is running for this home")]
    DaemonRunning,
    /// Only another member can keep vaults.
    #[error("only another current member can keep this device's vaults")]
    NotAKeeper,
    /// systemd or launchd failed.
    #[error("{0}")]
    Service(String),
    /// The daemon failed.
    #[error("{0}")]
    Daemon(String),
    /// A daemon that starts by itself could not unlock the keys.
    #[error("a daemon that starts by itself cannot ask for this home's passphrase")]
    NeedsPassphrase,
    /// Nothing has that id.
    #[error("no event or memory has the id {0}")]
    NoSuchEvent(IdPrefix),
    /// The memory was made later than the moment asked about.
    #[error("memory {0} did not exist at that time")]
    NotYet(IdPrefix),
    /// The owner already has the phrase.
    #[error("the recovery phrase is not kept on this device")]
    NoPhrase,
    /// An agent asked for more than the DID policy allows.
    #[error("only the household's owner may widen the DID policy")]
    WidensPolicy,
    /// The agent's vector has no such event.
    #[error("the agent's vector has no such transition to prove")]
    NoTransition,
    /// No task in view has that id.
    #[error("no task has the id {0}")]
    NoSuchTask(IdPrefix),
    /// Somebody else has the task.
    #[error("task {} is held by {}", .0.short(), .1)]
    TaskHeld(EntityId, String),
    /// A job or a script has that name.
    #[error("there is a {0} named {1:?} already")]
    Exists(&'static str, String),
    /// Two devices each made a job of this name while apart.
    #[error("more than one job is named {0:?}")]
    SameJobName(String, Vec<EntityId>),
    /// An agent tried to change another's job or script.
    #[error("an agent may change only the jobs and scripts that it made")]
    NotItsOwn,
    /// A job or a script would carry a credential to every device.
    #[error("{0} holds what looks like a credential, which every device would get")]
    Credential(&'static str),
    /// No device that was meant has approved the job as it is.
    #[error("the job {0} is not approved where it would run")]
    NotApproved(String),
    /// A job can be approved only on its own device.
    #[error("the job {0} is for {1}, and can be approved only there")]
    PlacedElsewhere(String, String),
    /// A job is not the one that the owner was shown.
    #[error("the job has changed since it was shown")]
    JobChanged,
    /// A job still runs the script.
    #[error("a job still runs the script {0}")]
    ScriptInUse(String),
    /// A stack cannot be as asked.
    #[error("{0}")]
    BadStack(&'static str),
    /// A project has one stack.
    #[error("that project already has the stack {0:?}")]
    ProjectTaken(String),
    /// The home has no embedding model.
    #[error("the embedding model has not been fetched")]
    NoModel,
    /// The arguments are not valid, whatever the home holds.
    #[error("{0}")]
    BadInput(String),
    /// It cannot be done as things stand, for this reason.
    #[error("{0}")]
    Cannot(String),
    /// What a model wrote cannot be run apart from the user's files, for this reason.
    #[error("there is no sandbox here for what the model writes: {0}")]
    NoSandbox(String),
    /// Nothing of that sort has the id. The command lists those that there are.
    #[error("no {0} has the id {1}")]
    NoSuchId(&'static str, IdPrefix, &'static str),
    /// A removal would leave the household with no device.
    #[error("that would leave the household with no device")]
    LastDevice,
    /// A request has no good token.
    #[error("this needs a token, and none was sent or it is not one of this device's")]
    NoToken,
    /// A token has that name.
    #[error("there is a token named {0:?} already")]
    TokenTaken(String),
    /// A browser sent the request for another site.
    #[error("the request's Host or Origin is not this daemon's")]
    ForeignSite,
    /// HTTP has no such path.
    #[error("there is nothing at that path")]
    NoSuchPath,
    /// A server that a client starts could not unlock the keys.
    #[error("a client cannot ask for this home's passphrase")]
    ClientNeedsPassphrase,
}

impl Explain for Legacy {
    fn class(&self) -> Class {
        match self {
            Self::BadInput(_) | Self::NeedsKey(_) | Self::Credential(_) | Self::BadStack(_) => {
                Class::Invalid
            }
            Self::NoToken => Class::Unauthenticated,
            Self::ForeignSite | Self::WidensPolicy | Self::NotItsOwn => Class::Forbidden,
            Self::NoSuchEvent(_)
            | Self::NoSuchId(..)
            | Self::NoSuchPath
            | Self::NoProject(_)
            | Self::NoSuchTask(_)
            | Self::NoSuchSuggestion(_)
            | Self::NoSuchMessage(_)
            | Self::NoTransition
            | Self::NotYet(_) => Class::NotFound,
            Self::Daemon(_)
            | Self::Service(_)
            | Self::NoConsensus(_)
            | Self::FailedAfterTools(..)
            | Self::Plugin(..)
            | Self::BrokeOff(..) => Class::Failed,
            _ => Class::Refused,
        }
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::BadInput(_))
    }

    fn advice(&self) -> Option<&'static str> {
        match self {
            Self::BadInput(_) => Some(meshnode_error::CORRECT_THE_CALL),
            Self::NoSuchTask(_) | Self::TaskHeld(..) => Some("Take an open one from `tasks`."),
            _ => None,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoProject(all) if all.is_empty() => "`meshnode world scan DIR` maps one",
            Self::NoProject(all) => {
                return Some(format!(
                    "map it with `meshnode world scan`, or give --project with one of: {}",
                    all.join(", ")
                ));
            }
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
            Self::NoSuchId(_, _, command) => {
                return Some(format!("`meshnode {command}` shows them"));
            }
            Self::LastDevice => {
                "nothing was changed; add another with `meshnode invite`, or name one that stays with --keep"
            }
            Self::TicketExpired => {
                "check this device's clock, or run `meshnode invite` on a member for a new ticket"
            }
            Self::Refused(Refusal::Full) => {
                "remove a device that is no longer used, and invite again"
            }
            Self::Refused(_) => {
                "run `meshnode invite` on a member for a new ticket, and join with that"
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
            Self::ForeignPhrase => "check it against the 24 words that `meshnode init` showed",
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
            Self::NoSuchEvent(_) => {
                "`meshnode log` lists events; one from another device needs `meshnode sync` first"
            }
            Self::NotYet(_) => "`meshnode history ID` shows when it was written",
            Self::NoPhrase => "it was shown once, on the device where `meshnode init` ran",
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
            Self::ClientNeedsPassphrase => {
                "use `meshnode keys protect keyring`, or connect it to the daemon's /mcp with a token"
            }
            Self::NoModel => "run `meshnode model pull`",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}
