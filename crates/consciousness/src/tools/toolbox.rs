//! The tools that a model is lent, and serving its calls of them.

use std::{env, io, path::Path};

use meshnode_error::Result;
use meshnode_inference::{Call, Settings, Tool};
use meshnode_session::{Authority, Caller, Consent, Declaration, Session};
use meshnode_store::Error as StoreError;
use serde_json::{Map, Value as Json};

use super::{
    Access, ConsentRequest, FileTool, Plugin, Project, ToolResult,
    consent::{Risk, ToolKind},
    described, result, text_in, web,
};
use crate::{
    Host, copies,
    masking::{mask, secrets_of, without_secrets},
    turn::{Listener, Turn, ids_in},
};

/// The names of the operations that a model is lent.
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

impl Action {
    fn kind(&self) -> ToolKind {
        match self {
            Self::Operation(operation) => ToolKind::Operation(operation.declared.consent),
            Self::File(access) => ToolKind::File(*access),
            Self::Web(_) => ToolKind::Web,
            Self::Plugin { .. } => ToolKind::Plugin,
        }
    }
}

impl OperationTool {
    /// Whether it puts the model's own words into a memory.
    fn writes_memory(&self) -> bool {
        matches!(self.name, "remember" | "edit")
    }

    /// Runs the operation with an agent's authority, and gives what the model is told.
    fn run(&self, session: &mut Session, input: Map<String, Json>, turn: &Turn) -> Result<String> {
        let model = Caller {
            authority: Authority::Agent,
            front: "model".to_owned(),
            is_model: true,
            // No consent was asked for it, so it must leave no record either.
            is_read_only: self.declared.consent == Consent::NotNeeded,
            ..session.caller().clone()
        };
        let mut text =
            session.acting_as(model, |session| self.host.call_operation(session, self.name, input));
        // The first id in the result is that of the memory which was written.
        if self.writes_memory()
            && let Some(written) = ids_in(&text).next()
        {
            session.write_as_agent(|writer, lens| {
                copies::cite_sources(writer, lens, written, turn.sources)
            })?;
        }
        mask(&mut text);
        Ok(text)
    }
}

/// The tools for one message.
#[derive(Default)]
pub struct Toolbox {
    all: Vec<(Tool, Action)>,
    project: Option<Project>,
    plugins: Vec<Plugin>,
    /// The search engine's URL. It is empty if there is none, and `web_search` is then not lent.
    search_url: String,
    /// Whether the model has read text from outside the household.
    has_read_outside: bool,
}

/// The repository that `directory` is in. One that is the user's whole home folder is no project.
fn repository(directory: &Path) -> Option<&Path> {
    let top = directory.ancestors().find(|folder| folder.join(".git").exists())?;
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_none_or(|home| !home.starts_with(top)).then_some(top)
}

fn operations(host: &'static dyn Host) -> Result<Vec<(Tool, OperationTool)>> {
    let tool = |name| {
        let (tool, declared) = host.describe_operation(name)?;
        Ok((tool, OperationTool { host, name, declared }))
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
    /// All the tools that this device has. The file tools reach `project`, or else the repository
    /// that the caller is in.
    pub fn open(
        session: &mut Session,
        host: &'static dyn Host,
        project: Option<&Path>,
    ) -> Result<Self> {
        let plugins = session.read(|view| Ok(Plugin::all(view)?))?;
        let search_url = Settings::load(&session.home)?.search_url;
        let folder = project.or(session.caller().directory.as_deref().and_then(repository));
        let project = match folder {
            Some(folder) => {
                Some(Project::at(folder, session.home.path()).map_err(StoreError::at(folder))?)
            }
            None => None,
        };

        let mut all = Vec::new();
        for (tool, operation) in operations(host)? {
            all.push((tool, Action::Operation(operation)));
        }
        if project.is_some() {
            for FileTool { tool, access } in Project::tools() {
                all.push((tool, Action::File(access)));
            }
        }
        let fetch =
            described("web_fetch", "Read a page of the open internet as text.", &["url", "skip"]);
        all.push((fetch, Action::Web(Web::Fetch)));
        if search_url.is_some() {
            let search = described("web_search", "Search the web.", &["query"]);
            all.push((search, Action::Web(Web::Search)));
        }
        let open = described("browser_open", "Show the user a page in their browser.", &["url"]);
        all.push((open, Action::Web(Web::Open)));
        for (plugin_index, plugin) in plugins.iter().enumerate() {
            for (tool_index, tool) in plugin.tools.iter().enumerate() {
                let tool = Tool { name: plugin.name_of(tool), ..tool.clone() };
                all.push((tool, Action::Plugin { plugin: plugin_index, tool: tool_index }));
            }
        }
        let search_url = search_url.unwrap_or_default();
        Ok(Self { all, project, plugins, search_url, has_read_outside: false })
    }

    /// Only the operations that read, for when nobody is there to consent.
    pub fn unattended(host: &'static dyn Host) -> Result<Self> {
        let mut all = Vec::new();
        for (tool, operation) in operations(host)? {
            if operation.declared.effect.can_only_read() {
                all.push((tool, Action::Operation(operation)));
            }
        }
        Ok(Self { all, ..Self::default() })
    }

    /// The tools, as a model is told of them.
    pub fn tools(&self) -> Vec<Tool> {
        self.all.iter().map(|(tool, _)| tool.clone()).collect()
    }

    fn run_web(&self, web: Web, input: &Map<String, Json>) -> ToolResult {
        match web {
            Web::Fetch => web::fetch(text_in(input, "url")?),
            Web::Search => web::search(&self.search_url, text_in(input, "query")?),
            Web::Open => web::open(text_in(input, "url")?).map(|()| "Done.".to_owned()),
        }
    }

    fn run_file_tool(&self, name: &str, input: &Map<String, Json>) -> ToolResult {
        self.project.as_ref().ok_or("there is no project")?.serve(name, input)
    }

    /// Has a memory that the model writes inherit the marks of what the model has been told.
    fn mark_memory(&self, input: &mut Map<String, Json>, turn: &Turn) {
        if turn.is_local_only {
            input.insert("local_only".to_owned(), true.into());
        }
        if self.has_read_outside {
            input.insert("source_type".to_owned(), "external".into());
        }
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
        // The input takes its final form first, so that the owner consents to what will really run.
        if let Action::Operation(operation) = action {
            operation.host.unescape(&mut input);
            if operation.writes_memory() {
                self.mark_memory(&mut input, turn);
            }
        }
        if let Some(Risk { effect, exposes_input }) = action.kind().risk(turn.model.is_local) {
            let may_leak = exposes_input && turn.is_local_only;
            if !consent(ConsentRequest { tool: &call.name, input: &input, effect, may_leak })? {
                return Ok("The user has not allowed that. Do not try it another way.".to_owned());
            }
        }

        let mut skip = input.get("skip").cloned();
        let outcome = match *action {
            Action::Operation(operation) => return operation.run(session, input, turn),
            Action::File(_) => self.run_file_tool(&call.name, &input),
            Action::Web(web) => {
                self.has_read_outside |= matches!(web, Web::Fetch | Web::Search);
                self.run_web(web, &input)
            }
            Action::Plugin { plugin, tool } => {
                self.has_read_outside = true;
                // A plugin's property of that name is the plugin's own business.
                skip = None;
                let plugin = &self.plugins[plugin];
                match secrets_of(session, &plugin.secrets) {
                    Ok(secrets) => plugin.call(&session.home, &secrets, &plugin.tools[tool], input),
                    Err(why) => Err(why.to_string()),
                }
            }
        };
        Ok(result(without_secrets(session, outcome)?, skip.as_ref()))
    }
}
