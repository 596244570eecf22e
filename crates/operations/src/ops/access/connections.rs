//! Setting clients up to use this memory, and the record of that.

use std::path::{Path, PathBuf};

use meshnode_clients as clients;
use meshnode_clients::{Client, Edited, Launch, Tools};
use meshnode_error::Result;
use meshnode_identity::{Access, Connection};
use meshnode_memory::timestamp;
use meshnode_proto::Time;
use meshnode_session::{
    Authority, Caller, Checked, Effect, Operation, Scoping, Session, names::Names,
    scope::ScopeRequest,
};
use meshnode_store::Protection;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

/// Which of a client's settings.
#[derive(Debug, clap::Args)]
pub struct Place {
    /// The program
    #[arg(ignore_case = true)]
    pub client: Client,
    /// Only in this project [default: for you, everywhere]
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    pub project: Option<PathBuf>,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Place {
    /// The project's folder, which need not be there any more if it `may_be_gone`.
    fn project(&self, may_be_gone: bool) -> Result<Option<String>> {
        let Some(folder) = &self.project else { return Ok(None) };
        let whole = match folder.canonicalize() {
            Err(_) if may_be_gone => {
                std::path::absolute(folder).map(|path| path.components().collect())
            }
            whole => whole,
        };
        text(whole.map_err(meshnode_store::Error::at(folder))?).map(Some)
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
        if let Some(access) = access.filter(|_| client.is_set_up(Some(folder)) != Some(false)) {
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

fn text(path: PathBuf) -> Result<String> {
    let bad = |path: std::ffi::OsString| {
        Legacy::Cannot(format!(
            "the path {} is not UTF-8, which a client's settings cannot hold",
            path.display()
        ))
    };
    Ok(path.into_os_string().into_string().map_err(bad)?)
}

/// Has a client start `meshnode mcp` and run the hooks, as the caller's agent, in its stacks and context.
/// Where the caller names none, a client that is connected keeps those that it has.
#[derive(Debug, clap::Args)]
pub struct Connect {
    /// See [`Place`].
    #[command(flatten)]
    pub place: Place,
    /// More sets of tools, with commas between, as for `meshnode mcp`
    #[arg(long, value_name = "SETS")]
    pub tools: Option<Tools>,
    /// Add no hooks, and take out any that are there
    #[arg(long)]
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
    /// The files that change. With none, it was so already.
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
        let (client, project) = (self.place.client, self.place.project(false)?);
        let held = session
            .read(|view| Ok(Connection::access(view, client.name(), project.as_deref())?))?;
        if session.home.protection()? == Protection::Passphrase {
            return Err(Legacy::ClientNeedsPassphrase.into());
        }
        let mut bound = Caller { directory: None, ..session.caller().clone() };
        if let Some(held) = held {
            // The default agent stays unnamed, since it is another after a `join`.
            let usual = session.read(|view| ScopeRequest::of(&bound).scope(view))?.lens.agent_name;
            bound.agent = bound.agent.or(Some(held.agent).filter(|name| *name != usual));
            bound.context = bound.context.or(held.context);
            if bound.stack.is_none() && !bound.all_stacks {
                (bound.stack, bound.all_stacks) = (held.stack, held.all_stacks);
            }
        }
        let lens = session.read(|view| ScopeRequest::of(&bound).scope(view))?.lens;
        let access = Access {
            client: client.name().to_owned(),
            project: project.clone(),
            agent: lens.agent_name,
            stack: bound.stack,
            all_stacks: bound.all_stacks,
            context: lens.context,
            authority: "agent".to_owned(),
        };

        let home = std::path::absolute(session.home.path())?;
        let mut program =
            vec![text(meshnode_store::own_program()?)?, "--home".to_owned(), text(home)?];
        let agent = bound.agent;
        for (flag, name) in
            [("agent", &agent), ("stack", &access.stack), ("context", &access.context)]
        {
            program.extend(name.iter().map(|name| format!("--{flag}={name}")));
        }
        program.extend(access.all_stacks.then(|| "--all-stacks".to_owned()));
        let (tools, has_hooks) = (self.tools.unwrap_or_default(), !self.no_hooks);
        let launch = Launch { program, project: project.clone(), tools, has_hooks };
        let files = clients::plan(client, project.as_deref().map(Path::new), Some(&launch))?;
        // Access is given only once it is on record.
        if !self.place.dry_run {
            session.write(|writer| Ok(Connection::open(writer, access.clone())?))?;
            files.iter().try_for_each(Edited::save)?;
        }
        let (command, hooks) = (launch.server(client), launch.hooks(client));
        Ok(Connected {
            client: client.name(),
            project,
            access: Some(access),
            files,
            command,
            hooks,
        })
    }
}

/// Takes the server and the hooks out of a client's settings.
#[derive(Debug, clap::Args)]
pub struct Disconnect {
    /// See [`Place`].
    #[command(flatten)]
    pub place: Place,
}

impl Operation for Disconnect {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Connected;

    fn run(self, session: &mut Checked<Self>) -> Result<Connected> {
        let (client, project) = (self.place.client.name(), self.place.project(true)?);
        let files = clients::plan(self.place.client, project.as_deref().map(Path::new), None)?;
        // Access is taken away even if that cannot be recorded.
        if !self.place.dry_run {
            files.iter().try_for_each(Edited::save)?;
            if session.home.exists()
                && session.read(|view| Ok(view.membership.is_member(view.device)))?
            {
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

/// Lists the clients and tokens that every member has let at the memory.
pub struct Connections;

/// One of them.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ConnectionEntry {
    /// The name of its device.
    pub device: String,
    /// What it was given.
    #[serde(flatten)]
    pub access: Access,
    /// When.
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
            let (names, mut entries) = (Names::of(view)?, Vec::new());
            for (_, Connection { device, access, opened, closed }) in view.all::<Connection>()? {
                if closed.is_none() && view.membership.is_member(device) {
                    let client = Client::named(&access.client).filter(|_| device == view.device);
                    let project = access.project.as_deref().map(Path::new);
                    let in_settings = client.and_then(|client| client.is_set_up(project));
                    entries.push(ConnectionEntry {
                        device: names.get(device),
                        access,
                        since: opened,
                        in_settings,
                    });
                }
            }
            entries.sort_by(|a, b| (&a.device, a.since).cmp(&(&b.device, b.since)));
            Ok(entries)
        })
    }
}
