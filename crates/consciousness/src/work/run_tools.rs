//! The tools that a run lends its models. None needs consent, since all stay inside the worktree.

use std::io;

use meshnode_error::{Error, Result};
use meshnode_inference::{Call, Tokens, Tool};
use meshnode_session::Session;
use meshnode_world::git;
use serde_json::{Map, Value as Json};

use super::context::RunContext;
use crate::{
    masking::without_secrets,
    tools::{self, Access, FileTool, Project, ToolResult, described, text_in},
    turn::{Listener, News, Turn},
};

const CALLERS_TOOL: &str = "code_callers";

/// The tools that one model turn may call. As that turn's listener, it also enforces the limits.
pub(super) struct RunTools<'a> {
    pub context: &'a RunContext<'a>,
    /// The most that the model may do to the files.
    pub access: Access,
}

impl RunTools<'_> {
    fn file_tools(&self) -> impl Iterator<Item = FileTool> {
        Project::tools().into_iter().filter(|file_tool| file_tool.access <= self.access)
    }

    /// Runs the file tool called `name` on `path`.
    fn use_file_tool(&self, name: &str, path: &str, input: &Map<String, Json>) -> ToolResult {
        let Some(file_tool) = self.file_tools().find(|file_tool| file_tool.tool.name == name)
        else {
            return Err("there is no such tool".to_owned());
        };
        // The lock is held for the whole call, since two subtasks may edit one file.
        let mut progress = self.context.progress();
        if name == "file_create" && git::ignores(&self.context.worktree.repository, path) {
            return Err("git ignores that path, so it would be in no branch".to_owned());
        }
        let output = self.context.files.serve(name, input)?;
        if file_tool.access == Access::Write {
            progress.written.insert(path.to_owned());
        }
        Ok(output)
    }

    /// Lists the calls of `symbol`, one to a line.
    fn list_callers(&self, symbol: &str) -> ToolResult {
        let graph = self.context.task.graph;
        let matches = graph.find(symbol).map_err(|why| {
            let why = Error::from(why);
            format!("{why}; {}", why.hint().unwrap_or_default())
        })?;
        let mut lines = String::new();
        for edge in matches.into_iter().flat_map(|callee| graph.calls_to(callee)) {
            let path = graph.sources.path(edge.from);
            lines += &format!("{path}:{} {}\n", graph.call(&edge).line, graph.name(edge.from));
        }
        Ok(lines)
    }
}

impl Listener for RunTools<'_> {
    /// A limit also ends an answer that is still coming.
    fn hear(&mut self, _: News) -> io::Result<()> {
        self.context.check_limits().map_err(io::Error::other)
    }

    fn count(&mut self, tokens: Tokens) -> Result<()> {
        // The numbers are the server's, so they are capped to keep the sum from overflowing.
        let used = tokens.input.saturating_add(tokens.output).min(u32::MAX.into());
        self.context.progress().spent.tokens += used;
        self.context.check_limits()
    }

    fn tools(&self) -> Vec<Tool> {
        let about = "List the calls of a function, as they were before this work.";
        let callers = described(CALLERS_TOOL, about, &["symbol"]);
        self.file_tools().map(|file_tool| file_tool.tool).chain([callers]).collect()
    }

    fn serve(&mut self, session: &mut Session, call: &Call, _: &Turn) -> Result<String> {
        self.context.progress().spent.steps += 1;
        self.context.check_limits()?;
        let input = call.input().unwrap_or_default();
        let subject = text_in(&input, "path").or(text_in(&input, "symbol")).unwrap_or_default();
        let result = if call.name == CALLERS_TOOL {
            self.list_callers(subject)
        } else {
            self.use_file_tool(&call.name, subject, &input)
        };
        let result = without_secrets(session, result)?;
        let error = result.as_ref().err().map(String::as_str);
        self.context.record_step(session, &call.name, subject, error)?;
        Ok(tools::result(result, input.get("skip")))
    }
}
