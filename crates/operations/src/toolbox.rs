//! The tools that a model is lent, and which of them need the owner's consent.

use std::{env, io, path::Path};

use meshnode_clients::Tools;
use meshnode_consciousness::{
    copies,
    tools::{self, Plugin, Project, Told, described, text_in, web},
};
use meshnode_error::Result;
use meshnode_inference::{Call, Settings, Tool};
use meshnode_session::{Authority, Caller, Consent, Session};
use serde_json::{Map, Value as Json};

use crate::{
    api::{self, Entry, escape, results},
    ops::{Listener, Turn, ids_in, mask, secrets_of},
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

enum Work {
    Operation(&'static Entry),
    /// Whether it only reads.
    File(bool),
    Web(Web),
    /// The place of a plugin, and that of its tool.
    Plugin(usize, usize),
}

/// A call that waits for consent.
pub struct Request<'a> {
    pub tool: &'a str,
    pub input: &'a Map<String, Json>,
    /// What it would do.
    pub effect: &'static str,
    /// Whether it could take local-only text off this device, so that only a person's word for this very call counts.
    pub may_leak: bool,
}

/// The tools for one message.
#[derive(Default)]
pub struct Toolbox {
    all: Vec<(Tool, Work)>,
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

fn operations() -> Result<Vec<(Tool, Work)>> {
    let tool = |entry: &'static Entry| {
        let parameters = api::tools::schema(&Tools::default(), entry);
        (
            Tool { name: entry.name.to_owned(), description: entry.about.to_owned(), parameters },
            Work::Operation(entry),
        )
    };
    OPERATIONS.split(' ').map(|name| api::find(name).map(tool)).collect()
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
    pub fn open(session: &mut Session, project: Option<&Path>) -> Result<Self> {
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
        let mut all = operations()?;
        let files = Project::tools().into_iter().enumerate().filter(|_| project.is_some());
        all.extend(files.map(|(place, tool)| (tool, Work::File(place < 2))));
        let search = engine.as_ref().map(|_| {
            (described("web_search", "Search the web.", &["query"]), Work::Web(Web::Search))
        });
        all.push((
            described("web_fetch", "Read a page of the open internet as text.", &["url", "skip"]),
            Work::Web(Web::Fetch),
        ));
        all.extend(search);
        all.push((
            described("browser_open", "Show the user a page in their browser.", &["url"]),
            Work::Web(Web::Open),
        ));
        for (place, plugin) in plugins.iter().enumerate() {
            all.extend(plugin.tools.iter().enumerate().map(|(own, tool)| {
                (Tool { name: plugin.name_of(tool), ..tool.clone() }, Work::Plugin(place, own))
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
    pub fn unattended() -> Result<Self> {
        let mut all = operations()?;
        all.retain(
            |(_, work)| matches!(work, Work::Operation(entry) if entry.declared.effect.can_only_read()),
        );
        Ok(Self { all, ..Self::default() })
    }

    pub fn tools(&self) -> Vec<Tool> {
        self.all.iter().map(|(tool, _)| tool.clone()).collect()
    }

    fn run_web(&self, web: Web, input: &Map<String, Json>) -> Told {
        match web {
            Web::Fetch => web::fetch(text_in(input, "url")?),
            Web::Search => web::search(&self.engine, text_in(input, "query")?),
            Web::Open => web::open(text_in(input, "url")?).map(|()| "Done.".to_owned()),
        }
    }

    /// Runs an operation with an agent's authority.
    fn run_operation(session: &mut Session, entry: &Entry, input: Map<String, Json>) -> String {
        let model = Caller {
            authority: Authority::Agent,
            front: "model".to_owned(),
            is_model: true,
            // No consent was asked for it, so it must leave no record either.
            is_read_only: entry.declared.consent == Consent::NotNeeded,
            ..session.caller().clone()
        };
        let mut output = results::refuse_cut_text(&input)
            .and_then(|()| session.acting_as(model, |session| entry.answer(session, input)));
        // The owner may have kept a credential unmasked, and escaping would hide its form.
        if let Ok(answer) = &mut output {
            answer.output = escape::with_texts(&answer.output, &|text| {
                let mut text = text.to_owned();
                mask([&mut text]);
                text
            });
        }
        results::of(entry, output).map_or_else(|advice| advice, |(text, _)| text)
    }

    /// Does `call`, if it needs no `consent` or has it, and gives what the model is told.
    pub fn serve(
        &mut self,
        session: &mut Session,
        call: &Call,
        turn: &Turn,
        consent: &mut dyn FnMut(Request) -> io::Result<bool>,
    ) -> Result<String> {
        let Some((_, work)) = self.all.iter().find(|(tool, _)| tool.name == call.name) else {
            return Ok("There is no such tool.".to_owned());
        };
        let Some(mut input) = call.input() else {
            return Ok("The input is not a JSON object. Correct that, and call again.".to_owned());
        };
        if matches!(work, Work::Operation(_)) {
            escape::restore(&mut input);
        }
        if matches!(work, Work::Operation(entry) if ["remember", "edit"].contains(&entry.name)) {
            input.extend(turn.is_local_only.then(|| ("local_only".to_owned(), true.into())));
            input.extend(
                self.has_read_outside.then(|| ("source_type".to_owned(), "external".into())),
            );
        }
        let effect = match work {
            Work::Operation(entry) => match entry.declared.consent {
                Consent::NotNeeded => None,
                Consent::ToChangeMemory => Some(("change the memory", false)),
                Consent::ToChangeJobs => Some(("change jobs or scripts", true)),
            },
            Work::File(true) => {
                (!turn.model.is_local).then_some(("send this to a model that is not local", false))
            }
            Work::File(false) => Some(("change the project", false)),
            Work::Web(_) => Some(("send this out", true)),
            Work::Plugin(..) => Some(("run a plugin", true)),
        };
        if let Some((effect, goes_out)) = effect
            && !consent(Request {
                tool: &call.name,
                input: &input,
                effect,
                may_leak: goes_out && turn.is_local_only,
            })?
        {
            return Ok("The user has not allowed that. Do not try it another way.".to_owned());
        }
        let skip =
            input.get("skip").cloned().filter(|_| matches!(work, Work::File(_) | Work::Web(_)));
        let told = match *work {
            Work::Operation(entry) => {
                let mut text = Self::run_operation(session, entry, input);
                let is_a_write = ["remember", "edit"].contains(&entry.name);
                if is_a_write && let Some(written) = ids_in(&text).next() {
                    session.write_as_agent(|writer, lens| {
                        copies::cite_sources(writer, lens, written, turn.sources)
                    })?;
                }
                mask([&mut text]);
                return Ok(text);
            }
            Work::File(_) => self
                .project
                .as_ref()
                .map_or(Err("there is no project".into()), |it| it.serve(&call.name, &input)),
            Work::Web(web) => self.run_web(web, &input),
            Work::Plugin(plugin, tool) => {
                let plugin = &self.plugins[plugin];
                secrets_of(session, &plugin.secrets).map_err(|why| why.to_string()).and_then(
                    |secrets| plugin.call(&session.home, &secrets, &plugin.tools[tool], input),
                )
            }
        };
        self.has_read_outside |=
            matches!(work, Work::Plugin(..) | Work::Web(Web::Fetch | Web::Search));
        Ok(tools::result(
            crate::ops::memory::masking::without_secrets(session, told)?,
            skip.as_ref(),
        ))
    }
}
