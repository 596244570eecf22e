//! The tools of a run, its limits, and the record of each step.

use std::{
    collections::BTreeSet,
    io,
    sync::{Mutex, MutexGuard, PoisonError},
};

use meshnode_error::{Error, Result};
use meshnode_inference::{Call, Tokens, Tool};
use meshnode_proto::{EntityId, Time};
use meshnode_session::Session;
use meshnode_store::Ambient;
use meshnode_world::{Graph, git, work::Step};

use super::RunError;
use crate::{
    masking::{masked, without_secrets},
    message::trouble,
    tools::{self, Access, FileTool, Project, ToolResult, described, text_in},
    turn::{Listener, News, Turn},
};

/// How far a run may go.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The longest that it may take, in milliseconds.
    pub time: i64,
    /// The most calls of tools.
    pub steps: u16,
    /// The most tokens.
    pub tokens: u64,
}

/// What a run has used so far.
#[derive(Default)]
pub(super) struct Spent {
    pub steps: u16,
    pub tokens: u64,
    /// The files that were written.
    pub paths: BTreeSet<String>,
}

/// What a run's threads share.
pub(super) struct RunContext<'a> {
    /// The run, unless this only drafts a plan.
    pub id: Option<EntityId>,
    pub files: Project,
    /// The user's checkout, which says what git ignores.
    pub repository: std::path::PathBuf,
    pub graph: &'a Graph,
    pub limits: Limits,
    pub watcher: Option<fn(&Step)>,
    pub clock: Ambient,
    pub began: Time,
    pub spent: Mutex<Spent>,
}

/// The tools that one model turn may call.
pub(super) struct RunTools<'a> {
    pub context: &'a RunContext<'a>,
    pub access: Access,
}

impl RunContext<'_> {
    pub fn spent(&self) -> MutexGuard<'_, Spent> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails once a limit is passed.
    pub fn check(&self) -> Result<()> {
        let (spent, bounds) = (self.spent(), self.limits);
        let limits = [
            (self.clock.now().0 - self.began.0 > bounds.time, "time"),
            (spent.steps > bounds.steps, "steps"),
            (spent.tokens > bounds.tokens, "tokens"),
        ];
        limits
            .iter()
            .find(|it| it.0)
            .map_or(Ok(()), |(_, name)| Err(RunError::LimitReached(name).into()))
    }

    pub fn record(
        &self,
        session: &mut Session,
        tool: &str,
        subject: &str,
        error: Option<&str>,
    ) -> Result<()> {
        let step = Step {
            tool: trouble(tool),
            subject: trouble(&masked(session, subject)?),
            error: error.map(trouble),
        };
        if let Some(tell) = self.watcher {
            tell(&step);
        }
        self.id
            .map_or(Ok(()), |id| session.write(|writer| Ok(writer.commit(id, &step).map(drop)?)))
    }

    fn is_ignored(&self, path: &str) -> bool {
        git::ignores(&self.repository, path)
    }

    fn callers(&self, wish: &str) -> ToolResult {
        let (graph, found) = (
            self.graph,
            self.graph.find(wish).map_err(|why| {
                let why = Error::from(why);
                format!("{why}; {}", why.hint().unwrap_or_default())
            })?,
        );
        let line = |it: meshnode_world::graph::Edge| {
            format!(
                "{}:{} {}\n",
                graph.sources.path(it.from),
                graph.call(&it).line,
                graph.name(it.from)
            )
        };
        Ok(found.into_iter().flat_map(|it| graph.calls_to(it)).map(line).collect())
    }
}

impl RunTools<'_> {
    fn file_tools(&self) -> impl Iterator<Item = FileTool> {
        Project::tools().into_iter().filter(|file_tool| file_tool.access <= self.access)
    }
}

impl Listener for RunTools<'_> {
    fn hear(&mut self, _: News) -> io::Result<()> {
        self.context.check().map_err(io::Error::other)
    }

    fn count(&mut self, tokens: Tokens) -> Result<()> {
        self.context.spent().tokens +=
            tokens.input.saturating_add(tokens.output).min(u32::MAX.into());
        self.context.check()
    }

    fn tools(&self) -> Vec<Tool> {
        let callers = described(
            "code_callers",
            "List the calls of a function, as they were before this work.",
            &["symbol"],
        );
        self.file_tools().map(|file_tool| file_tool.tool).chain([callers]).collect()
    }

    fn serve(&mut self, session: &mut Session, call: &Call, _: &Turn) -> Result<String> {
        self.context.spent().steps += 1;
        self.context.check()?;
        let input = call.input().unwrap_or_default();
        let file_tool = self.file_tools().find(|file_tool| file_tool.tool.name == call.name);
        let subject = text_in(&input, "path").or(text_in(&input, "symbol")).unwrap_or_default();
        // Two subtasks may edit one file.
        let mut spent = self.context.spent();
        let told = match file_tool {
            _ if call.name == "code_callers" => self.context.callers(subject),
            None => Err("there is no such tool".to_owned()),
            Some(_) if call.name == "file_create" && self.context.is_ignored(subject) => {
                Err("git ignores that path, so it would be in no branch".to_owned())
            }
            Some(FileTool { access, .. }) => {
                let told = self.context.files.serve(&call.name, &input);
                if told.is_ok() && access == Access::Write {
                    spent.paths.insert(subject.to_owned());
                }
                told
            }
        };
        drop(spent);
        let told = without_secrets(session, told)?;
        self.context.record(session, &call.name, subject, told.as_ref().err().map(|why| &**why))?;
        Ok(tools::result(told, input.get("skip")))
    }
}
