//! Setting clients up to use this memory, and the record of that.

use std::path::{Path, PathBuf};

use meshnode_clients::{Client, Edited, Launch, Tools};
use meshnode_error::{Class, Explain, Result};
use meshnode_identity::{Access, Connection};
use meshnode_memory::timestamp;
use meshnode_platform::process;
use meshnode_proto::Time;
use meshnode_session::{
    Authority, Caller, Checked, Effect, Operation, Scoping, Session, names::Names,
    scope::ScopeRequest,
};
use meshnode_store::{Error as StoreError, Home, Protection};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

/// The settings to change: a client's, for the user or for one project.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Place {
    /// The program
    #[arg(ignore_case = true)]
    pub client: Client,
    /// Only in this project [default: for you, everywhere]
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    #[schemars(extend("x-path" = true))]
    pub project: Option<PathBuf>,
    /// Say what would change, and change nothing
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
}

impl Place {
    /// The real path of the project's folder, which must exist.
    fn existing_project(&self) -> Result<Option<String>> {
        let Some(folder) = &self.project else { return Ok(None) };
        let path = folder.canonicalize().map_err(StoreError::at(folder))?;
        Ok(Some(path_text(path)?))
    }

    /// Like [`Place::existing_project`], but the folder may have been deleted since it was connected.
    fn former_project(&self) -> Result<Option<String>> {
        let Some(folder) = &self.project else { return Ok(None) };
        let path = match folder.canonicalize() {
            Ok(path) => path,
            Err(_) => {
                let absolute = std::path::absolute(folder).map_err(StoreError::at(folder))?;
                // This drops a trailing slash, which the recorded path does not have.
                absolute.components().collect()
            }
        };
        Ok(Some(path_text(path)?))
    }
}

/// A caller with the agent, stacks and context of a project's connection.
pub struct BoundToProject {
    /// The caller.
    pub caller: Caller,
    /// The project's folder.
    pub project: PathBuf,
}

/// Binds `caller` as `client`'s connection for the project at hand is bound, if there is one. A
/// client may run the server and hooks of the user's own settings beside those of the project.
pub fn bound_to_project(
    session: &mut Session,
    caller: &Caller,
    client: Client,
) -> Result<Option<BoundToProject>> {
    let Some(directory) = caller.directory.as_ref().filter(|_| session.home.exists()) else {
        return Ok(None);
    };
    for folder in directory.ancestors() {
        let Some(name) = folder.to_str() else { continue };
        let access =
            session.read(|view| Ok(Connection::access(view, client.name(), Some(name))?))?;
        // The record outlives settings that were edited by hand. Unreadable settings keep its limits.
        if let Some(access) = access
            && client.is_set_up(Some(folder)) != Some(false)
        {
            let caller = Caller {
                agent: Some(access.agent),
                context: access.context,
                stack: access.stack,
                all_stacks: access.all_stacks,
                ..caller.clone()
            };
            return Ok(Some(BoundToProject { caller, project: folder.to_owned() }));
        }
    }
    Ok(None)
}

fn path_text(path: PathBuf) -> Result<String, ConnectError> {
    path.into_os_string().into_string().map_err(|path| ConnectError::PathNotUtf8(path.into()))
}

/// Has a client start `meshnode mcp` and run the hooks, as the caller's agent, in its stacks and context.
/// Where the caller names none, a client that is connected keeps those that it has.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Connect {
    /// The client settings to change.
    #[command(flatten)]
    #[serde(flatten)]
    pub place: Place,
    /// More sets of tools, with commas between, as for `meshnode mcp`
    #[arg(long, value_name = "SETS")]
    pub tools: Option<Tools>,
    /// Add no hooks, and take out any that are there
    #[arg(long)]
    #[serde(default)]
    pub no_hooks: bool,
}

/// What connecting or disconnecting did, or would do.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Connected {
    /// The client.
    pub client: &'static str,
    /// The project's folder, if it is for one alone.
    pub project: Option<String>,
    /// What it is now given.
    pub access: Option<Access>,
    /// The files that change. There are none if the settings were right already.
    pub files: Vec<Edited>,
    /// The command that the client now runs as its server.
    pub command: Vec<String>,
    /// The commands that it now runs as hooks.
    pub hooks: Vec<String>,
}

impl Operation for Connect {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = Connected;

    fn run(self, session: &mut Checked<Self>) -> Result<Connected> {
        let client = self.place.client;
        let project = self.place.existing_project()?;
        let previous = session
            .read(|view| Ok(Connection::access(view, client.name(), project.as_deref())?))?;
        if session.home.protection()? == Protection::Passphrase {
            return Err(ConnectError::NeedsPassphrase.into());
        }
        let caller = caller_for_client(session, previous)?;
        let lens = session.read(|view| ScopeRequest::of(&caller).scope(view))?.lens;
        let access = Access {
            client: client.name().to_owned(),
            project: project.clone(),
            agent: lens.agent_name,
            stack: caller.stack,
            all_stacks: caller.all_stacks,
            context: lens.context,
            authority: "agent".to_owned(),
        };
        let launch = Launch {
            program: program_with_flags(&session.home, caller.agent.as_deref(), &access)?,
            project: project.clone(),
            tools: self.tools.unwrap_or_default(),
            has_hooks: !self.no_hooks,
        };
        let folder = project.as_deref().map(Path::new);
        let files = meshnode_clients::plan(client, folder, Some(&launch))?;
        // Access is given only once it is on record.
        if !self.place.dry_run {
            session.write(|writer| Ok(Connection::open(writer, access.clone())?))?;
            files.iter().try_for_each(Edited::save)?;
        }
        Ok(Connected {
            client: client.name(),
            project,
            access: Some(access),
            files,
            command: launch.server(client),
            hooks: launch.hooks(client),
        })
    }
}

/// The session's caller, with the client's `previous` agent, stacks and context where it names none.
fn caller_for_client(session: &mut Session, previous: Option<Access>) -> Result<Caller> {
    let mut caller = Caller { directory: None, ..session.caller().clone() };
    let Some(previous) = previous else { return Ok(caller) };
    // The default agent stays unnamed, since it is another after a `join`.
    let default_agent = session.read(|view| ScopeRequest::of(&caller).scope(view))?.lens.agent_name;
    if caller.agent.is_none() && previous.agent != default_agent {
        caller.agent = Some(previous.agent);
    }
    caller.context = caller.context.or(previous.context);
    if caller.stack.is_none() && !caller.all_stacks {
        caller.stack = previous.stack;
        caller.all_stacks = previous.all_stacks;
    }
    Ok(caller)
}

/// This program, and the global flags that make it act as `agent` with the limits of `access`.
fn program_with_flags(home: &Home, agent: Option<&str>, access: &Access) -> Result<Vec<String>> {
    let home = std::path::absolute(home.path())?;
    let mut words =
        vec![path_text(process::own_program()?)?, "--home".to_owned(), path_text(home)?];
    if let Some(agent) = agent {
        words.push(format!("--agent={agent}"));
    }
    if let Some(stack) = &access.stack {
        words.push(format!("--stack={stack}"));
    }
    if let Some(context) = &access.context {
        words.push(format!("--context={context}"));
    }
    if access.all_stacks {
        words.push("--all-stacks".to_owned());
    }
    Ok(words)
}

/// Takes the server and the hooks out of a client's settings.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
#[schemars(transform = keep_empty_project)]
pub struct Disconnect {
    /// The client settings to change.
    #[command(flatten)]
    #[serde(flatten)]
    pub place: Place,
}

/// Has an empty `project` refused. Were it left out, the user's own settings would be changed instead.
fn keep_empty_project(schema: &mut Schema) {
    if let Some(project) = schema.pointer_mut("/properties/project") {
        project["x-keeps-empty"] = true.into();
    }
}

impl Operation for Disconnect {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Connected;

    fn run(self, session: &mut Checked<Self>) -> Result<Connected> {
        let client = self.place.client.name();
        let project = self.place.former_project()?;
        let folder = project.as_deref().map(Path::new);
        let files = meshnode_clients::plan(self.place.client, folder, None)?;
        // Access is taken away even if that cannot be recorded.
        if !self.place.dry_run {
            files.iter().try_for_each(Edited::save)?;
            let can_record = session.home.exists()
                && session.read(|view| Ok(view.membership.is_member(view.device)))?;
            if can_record {
                session
                    .write(|writer| Ok(Connection::close(writer, client, project.as_deref())?))?;
            }
        }
        Ok(Connected {
            client,
            project,
            access: None,
            files,
            command: Vec::new(),
            hooks: Vec::new(),
        })
    }
}

/// Lists the clients and tokens that any member has given access to the memory.
pub struct Connections;

/// A client or a token that has access.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ConnectionEntry {
    /// The name of its device.
    pub device: String,
    /// What it was given.
    #[serde(flatten)]
    pub access: Access,
    /// When it was given that.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub since: Time,
    /// For a client of this device, whether its settings still name meshnode, if they can be read.
    pub in_settings: Option<bool>,
}

impl Operation for Connections {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Vec<ConnectionEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ConnectionEntry>> {
        session.read(|view| {
            let names = Names::of(view)?;
            let mut entries = Vec::new();
            for (_, Connection { device, access, opened, closed }) in view.all::<Connection>()? {
                if closed.is_some() || !view.membership.is_member(device) {
                    continue;
                }
                let in_settings = match Client::named(&access.client) {
                    Some(client) if device == view.device => {
                        client.is_set_up(access.project.as_deref().map(Path::new))
                    }
                    _ => None,
                };
                let device = names.get(device);
                entries.push(ConnectionEntry { device, access, since: opened, in_settings });
            }
            entries.sort_by(|a, b| (&a.device, a.since).cmp(&(&b.device, b.since)));
            Ok(entries)
        })
    }
}

/// Why a client cannot be connected or disconnected.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The server that the client starts could not unlock the keys.
    #[error("a client cannot ask for this home's passphrase")]
    NeedsPassphrase,
    /// The path of the project, the home or this program is not text.
    #[error("the path {0} is not UTF-8, which a client's settings cannot hold")]
    PathNotUtf8(PathBuf),
}

impl Explain for ConnectError {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::NeedsPassphrase => Some(
                "use `meshnode keys protect keyring`, or connect it to the daemon's /mcp with a token"
                    .to_owned(),
            ),
            Self::PathNotUtf8(_) => None,
        }
    }
}
