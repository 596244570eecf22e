//! The tools that a model is lent, and which of them need the owner's consent.

use std::{env, io, path::Path};

use meshnode_error::Result;
use meshnode_inference::{Call, Settings, Tool};
use meshnode_session::{Authority, Caller, Consent, Declaration, Session};
use serde_json::{Map, Value as Json};

use super::{Access, FileTool, Plugin, Project, ToolResult, described, result, text_in, web};
use crate::{
    Host, copies,
    masking::{mask, secrets_of, without_secrets},
    turn::{Listener, Turn, ids_in},
};

/// The operations among them.
const OPERATIONS: &str = "remember search list show edit forget jobs job_show job_logs job_add job_run job_cancel job_remove \
    scripts script_show script_add script_edit script_remove code_callers code_callees code_impact";

#[derive(Clone, Copy)]
enum Web {
    Fetch,
    Search,
    Open,
}

/// One of meshnode's operations, as a tool.
#[derive(Clone, Copy)]
struct OperationTool {
    host: &'static dyn Host,
    name: &'static str,
    declared: Declaration,
}

/// What a call of a tool does.
enum Action {
    Operation(OperationTool),
    File(Access),
    Web(Web),
    /// These are indexes into the toolbox's plugins, and into that plugin's tools.
    Plugin {
        plugin: usize,
        tool: usize,
    },
}

/// A call that waits for consent.
pub struct ConsentRequest<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// The call's input.
    pub input: &'a Map<String, Json>,
    /// What it would do.
    pub effect: &'static str,
    /// Whether it could take local-only text off this device, so that only a person's word for this very call counts.
    pub may_leak: bool,
}

/// The tools for one message.
#[derive(Default)]
pub struct Toolbox {
    all: Vec<(Tool, Action)>,
    project: Option<Project>,
    plugins: Vec<Plugin>,
    engine: String,
    /// Whether the model has read text from outside the household.
    has_read_outside: bool,
}

/// The repository that `directory` is in. One that is the user's whole home folder is no project.
fn repository(directory: &Path) -> Option<&Path> {
    let top = directory.ancestors().find(|folder| folder.join(".git").exists())?;
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_none_or(|home| !home.starts_with(top)).then_some(top)
}

fn operations(host: &'static dyn Host) -> Result<Vec<(Tool, Action)>> {
    let tool = |name| {
        let (tool, declared) = host.describe_operation(name)?;
        Ok((tool, Action::Operation(OperationTool { host, name, declared })))
    };
    OPERATIONS.split(' ').map(tool).collect()
}

/// With nobody to ask, no call has consent.
impl Listener for Toolbox {
    fn tools(&self) -> Vec<Tool> {
        Self::tools(self)
    }

    fn serve(&mut self, session: &mut Session, call: &Call, turn: &Turn) -> Result<String> {
        Self::serve(self, session, call, turn, &mut |_| Ok(false))
    }
}

impl Toolbox {
    /// All that this device has, with the files in `project`, or else of the repository at hand.
    pub fn open(
        session: &mut Session,
        host: &'static dyn Host,
        project: Option<&Path>,
    ) -> Result<Self> {
        let (plugins, engine) = (
            session.read(|view| Ok(Plugin::all(view)?))?,
            Settings::load(&session.home)?.search_url,
        );
        let project = project.or(session.caller().directory.as_deref().and_then(repository));
        let project = project
            .map(|folder| {
                Project::at(folder, session.home.path()).map_err(meshnode_store::Error::at(folder))
            })
            .transpose()?;
        let mut all = operations(host)?;
        let files = Project::tools().into_iter().filter(|_| project.is_some());
        all.extend(files.map(|FileTool { tool, access }| (tool, Action::File(access))));
        let search = engine.as_ref().map(|_| {
            (described("web_search", "Search the web.", &["query"]), Action::Web(Web::Search))
        });
        all.push((
            described("web_fetch", "Read a page of the open internet as text.", &["url", "skip"]),
            Action::Web(Web::Fetch),
        ));
        all.extend(search);
        all.push((
            described("browser_open", "Show the user a page in their browser.", &["url"]),
            Action::Web(Web::Open),
        ));
        for (place, plugin) in plugins.iter().enumerate() {
            all.extend(plugin.tools.iter().enumerate().map(|(own, tool)| {
                (
                    Tool { name: plugin.name_of(tool), ..tool.clone() },
                    Action::Plugin { plugin: place, tool: own },
                )
            }));
        }
        Ok(Self {
            all,
            project,
            plugins,
            engine: engine.unwrap_or_default(),
            has_read_outside: false,
        })
    }

    /// Only the operations that read, for when nobody is there to consent.
    pub fn unattended(host: &'static dyn Host) -> Result<Self> {
        let mut all = operations(host)?;
        all.retain(
            |(_, action)| matches!(action, Action::Operation(operation) if operation.declared.effect.can_only_read()),
        );
        Ok(Self { all, ..Self::default() })
    }

    /// The tools, as a model is told of them.
    pub fn tools(&self) -> Vec<Tool> {
        self.all.iter().map(|(tool, _)| tool.clone()).collect()
    }

    fn run_web(&self, web: Web, input: &Map<String, Json>) -> ToolResult {
        match web {
            Web::Fetch => web::fetch(text_in(input, "url")?),
            Web::Search => web::search(&self.engine, text_in(input, "query")?),
            Web::Open => web::open(text_in(input, "url")?).map(|()| "Done.".to_owned()),
        }
    }

    /// Runs an operation with an agent's authority.
    fn run_operation(
        session: &mut Session,
        operation: OperationTool,
        input: Map<String, Json>,
    ) -> String {
        let model = Caller {
            authority: Authority::Agent,
            front: "model".to_owned(),
            is_model: true,
            // No consent was asked for it, so it must leave no record either.
            is_read_only: operation.declared.consent == Consent::NotNeeded,
            ..session.caller().clone()
        };
        session.acting_as(model, |session| {
            operation.host.call_operation(session, operation.name, input)
        })
    }

    /// Does `call`, if it needs no `consent` or has it, and gives what the model is told.
    pub fn serve(
        &mut self,
        session: &mut Session,
        call: &Call,
        turn: &Turn,
        consent: &mut dyn FnMut(ConsentRequest) -> io::Result<bool>,
    ) -> Result<String> {
        let Some((_, action)) = self.all.iter().find(|(tool, _)| tool.name == call.name) else {
            return Ok("There is no such tool.".to_owned());
        };
        let Some(mut input) = call.input() else {
            return Ok("The input is not a JSON object. Correct that, and call again.".to_owned());
        };
        if let Action::Operation(operation) = action {
            operation.host.unescape(&mut input);
        }
        if matches!(action, Action::Operation(operation) if ["remember", "edit"].contains(&operation.name))
        {
            input.extend(turn.is_local_only.then(|| ("local_only".to_owned(), true.into())));
            input.extend(
                self.has_read_outside.then(|| ("source_type".to_owned(), "external".into())),
            );
        }
        let effect = match action {
            Action::Operation(operation) => match operation.declared.consent {
                Consent::NotNeeded => None,
                Consent::ToChangeMemory => Some(("change the memory", false)),
                Consent::ToChangeJobs => Some(("change jobs or scripts", true)),
            },
            Action::File(Access::Read) => {
                (!turn.model.is_local).then_some(("send this to a model that is not local", false))
            }
            Action::File(Access::Write) => Some(("change the project", false)),
            Action::Web(_) => Some(("send this out", true)),
            Action::Plugin { .. } => Some(("run a plugin", true)),
        };
        if let Some((effect, goes_out)) = effect
            && !consent(ConsentRequest {
                tool: &call.name,
                input: &input,
                effect,
                may_leak: goes_out && turn.is_local_only,
            })?
        {
            return Ok("The user has not allowed that. Do not try it another way.".to_owned());
        }
        let skip = input
            .get("skip")
            .cloned()
            .filter(|_| matches!(action, Action::File(_) | Action::Web(_)));
        let told = match *action {
            Action::Operation(operation) => {
                let mut text = Self::run_operation(session, operation, input);
                let is_a_write = ["remember", "edit"].contains(&operation.name);
                if is_a_write && let Some(written) = ids_in(&text).next() {
                    session.write_as_agent(|writer, lens| {
                        copies::cite_sources(writer, lens, written, turn.sources)
                    })?;
                }
                mask(&mut text);
                return Ok(text);
            }
            Action::File(_) => self
                .project
                .as_ref()
                .map_or(Err("there is no project".into()), |it| it.serve(&call.name, &input)),
            Action::Web(web) => self.run_web(web, &input),
            Action::Plugin { plugin, tool } => {
                let plugin = &self.plugins[plugin];
                secrets_of(session, &plugin.secrets).map_err(|why| why.to_string()).and_then(
                    |secrets| plugin.call(&session.home, &secrets, &plugin.tools[tool], input),
                )
            }
        };
        self.has_read_outside |=
            matches!(action, Action::Plugin { .. } | Action::Web(Web::Fetch | Web::Search));
        Ok(result(without_secrets(session, told)?, skip.as_ref()))
    }
}
