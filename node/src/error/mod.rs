//! Why an operation failed.

mod class;
mod hint;
mod identity;
mod inference;
mod jobs;
mod world;

use std::{io, path::PathBuf};

pub use class::Class;
use meshnode_identity::Error as IdentityError;
use meshnode_inference::Error as ModelError;
use meshnode_jobs::Error as JobError;
use meshnode_memory::Error as MemoryError;
use meshnode_mesh::Error as MeshError;
use meshnode_proto::{DeviceId, EntityId, IdPrefix, MAX_NAME_BYTES, TicketError, pairing::Refusal};
use meshnode_store::{Error as StoreError, PhraseError};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A memory could not be read or changed.
    #[error(transparent)]
    Memory(MemoryError),
    /// Something about an agent's identity could not be done.
    #[error(transparent)]
    Identity(IdentityError),
    /// A job cannot be defined, approved or started.
    #[error(transparent)]
    Job(JobError),
    /// Code cannot be mapped, or asked about.
    #[error(transparent)]
    World(meshnode_world::Error),
    /// The caller is in no project that was scanned. These were.
    #[error("this folder is in no project that was scanned")]
    NoProject(Vec<String>),
    /// A language model cannot be added, or gave no answer.
    #[error(transparent)]
    Model(ModelError),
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
    /// A backend failed.
    #[error(transparent)]
    Mesh(MeshError),
    /// The ticket cannot be read.
    #[error(transparent)]
    Ticket(#[from] TicketError),
    /// The ticket is too old by this device's clock.
    #[error("the ticket has expired")]
    TicketExpired,
    /// The inviter said no.
    #[error("this device was not admitted: {0}")]
    Refused(Refusal),
    /// The home has only asked to join so far.
    #[error("this device has asked to join a household, and has not been admitted yet")]
    StillJoining,
    /// The household's first events have not arrived.
    #[error("the household's memory has not arrived on this device yet")]
    NotCloned,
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
    /// The recovery phrase cannot be read.
    #[error(transparent)]
    Phrase(#[from] PhraseError),
    /// The recovery phrase is another household's.
    #[error("that recovery phrase is not this household's")]
    ForeignPhrase,
    /// Several devices go by this name.
    #[error("more than one device is named {0:?}")]
    SameName(String, Vec<DeviceId>),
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
    /// Nothing of that name exists.
    #[error("no {what} is named {name:?}")]
    NoSuchName {
        /// What was looked for.
        what: &'static str,
        /// The name given.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },
    /// A name for something new is not usable.
    #[error("a name must have 1 to {MAX_NAME_BYTES} bytes, and no control characters")]
    BadName,
    /// Nothing has that id.
    #[error("no event or memory has the id {0}")]
    NoSuchEvent(IdPrefix),
    /// The memory was made later than the moment asked about.
    #[error("memory {0} did not exist at that time")]
    NotYet(IdPrefix),
    /// The owner already has the phrase.
    #[error("the recovery phrase is not kept on this device")]
    NoPhrase,
    /// An agent called what only the owner may.
    #[error("only the household's owner may do that")]
    OwnerOnly,
    /// The operation would show what the privacy context hides.
    #[error("that reads the whole log or its past, which is not allowed in the context {0:?}")]
    InContext(String),
    /// No privacy context can be granted this.
    #[error("{0} cannot be reached from the context {1:?}")]
    NotForContext(&'static str, String),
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
    /// The caller's token only reads.
    #[error("this token may only read")]
    ReadOnly,
    /// A browser sent the request for another site.
    #[error("the request's Host or Origin is not this daemon's")]
    ForeignSite,
    /// HTTP has no such path.
    #[error("there is nothing at that path")]
    NoSuchPath,
    /// A client's settings cannot be changed safely.
    #[error("{0} cannot be edited: {1}")]
    ClientSettings(PathBuf, String),
    /// A server that a client starts could not unlock the keys.
    #[error("a client cannot ask for this home's passphrase")]
    ClientNeedsPassphrase,
    /// `config.toml` is not valid.
    #[error("{path}, line {line}: {problem}")]
    Config {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// The key on that line.
        key: String,
        /// What is wrong there.
        problem: String,
    },
    /// The caller's input or output failed.
    #[error(transparent)]
    Stream(#[from] io::Error),
}

// A failure of the home is one case, whichever crate met it.
impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        if let MemoryError::Store(error) = error { Self::Store(error) } else { Self::Memory(error) }
    }
}

impl From<IdentityError> for Error {
    fn from(error: IdentityError) -> Self {
        if let IdentityError::Store(error) = error {
            Self::Store(error)
        } else {
            Self::Identity(error)
        }
    }
}

impl From<meshnode_world::Error> for Error {
    fn from(error: meshnode_world::Error) -> Self {
        if let meshnode_world::Error::Store(error) = error {
            Self::Store(error)
        } else {
            Self::World(error)
        }
    }
}

impl From<JobError> for Error {
    fn from(error: JobError) -> Self {
        if let JobError::Store(error) = error { Self::Store(error) } else { Self::Job(error) }
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        if let ModelError::Store(error) = error { Self::Store(error) } else { Self::Model(error) }
    }
}

impl From<MeshError> for Error {
    fn from(error: MeshError) -> Self {
        if let MeshError::Store(error) = error { Self::Store(error) } else { Self::Mesh(error) }
    }
}
