//! The tools of a run, its limits, and the record of each step.

use std::{
    collections::BTreeSet,
    io,
    sync::{Mutex, MutexGuard, PoisonError},
};

use meshnode_consciousness::tools::{self, Project, Told, described, text_in};
use meshnode_error::{Error, Result};
use meshnode_inference::{Call, Tokens, Tool};
use meshnode_proto::{EntityId, Time};
use meshnode_session::Session;
use meshnode_store::Ambient;
use meshnode_world::{Graph, git, work::Step};

use super::Bounds;
use crate::{
    Legacy,
    ops::{Listener, News, Turn, trouble},
};

#[derive(Default)]
pub(super) struct Spent {
    pub steps: u16,
    pub tokens: u64,
    /// The files that were written.
    pub paths: BTreeSet<String>,
}

/// What a run's threads share.
pub(super) struct Hands<'a> {
    /// The run, unless this only drafts a plan.
    pub id: Option<EntityId>,
    pub files: Project,
    /// The user's checkout, which says what git ignores.
    pub repository: std::path::PathBuf,
    pub graph: &'a Graph,
    pub bounds: &'a Bounds,
    pub clock: Ambient,
    pub began: Time,
    pub spent: Mutex<Spent>,
}

/// Those, as one model's turn has them. It may change files if this is true.
pub(super) struct Lent<'a>(pub &'a Hands<'a>, pub bool);

impl Hands<'_> {
    pub fn spent(&self) -> MutexGuard<'_, Spent> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails once a limit is passed.
    pub fn check(&self) -> Result<()> {
        let (spent, bounds) = (self.spent(), self.bounds);
        let limits = [
            (self.clock.now().0 - self.began.0 > bounds.time, "time"),
            (spent.steps > bounds.steps, "steps"),
            (spent.tokens > bounds.tokens, "tokens"),
        ];
        limits.iter().find(|it| it.0).map_or(Ok(()), |(_, name)| {
            Err(Legacy::Cannot(format!("it reached its limit of {name}, which --{name} raises"))
                .into())
        })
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
            subject: trouble(&super::masked(session, subject)?),
            error: error.map(trouble),
        };
        self.bounds.watcher.iter().for_each(|tell| tell(&step));
        self.id
            .map_or(Ok(()), |id| session.write(|writer| Ok(writer.commit(id, &step).map(drop)?)))
    }

    fn is_ignored(&self, path: &str) -> bool {
        git::ignores(&self.repository, path)
    }

    fn callers(&self, wish: &str) -> Told {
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

impl Listener for Lent<'_> {
    fn hear(&mut self, _: News) -> io::Result<()> {
        self.0.check().map_err(io::Error::other)
    }

    fn count(&mut self, tokens: Tokens) -> Result<()> {
        self.0.spent().tokens += tokens.input.saturating_add(tokens.output).min(u32::MAX.into());
        self.0.check()
    }

    fn tools(&self) -> Vec<Tool> {
        let callers = described(
            "code_callers",
            "List the calls of a function, as they were before this work.",
            &["symbol"],
        );
        Project::tools().into_iter().take(if self.1 { 5 } else { 2 }).chain([callers]).collect()
    }

    fn serve(&mut self, session: &mut Session, call: &Call, _: &Turn) -> Result<String> {
        self.0.spent().steps += 1;
        self.0.check()?;
        let (input, place) = (
            call.input().unwrap_or_default(),
            self.tools().iter().position(|it| it.name == call.name),
        );
        let subject = text_in(&input, "path").or(text_in(&input, "symbol")).unwrap_or_default();
        // Two subtasks may edit one file.
        let mut spent = self.0.spent();
        let told = match place {
            None => Err("there is no such tool".to_owned()),
            Some(_) if call.name == "code_callers" => self.0.callers(subject),
            Some(_) if call.name == "file_create" && self.0.is_ignored(subject) => {
                Err("git ignores that path, so it would be in no branch".to_owned())
            }
            Some(place) => self
                .0
                .files
                .serve(&call.name, &input)
                .inspect(|_| spent.paths.extend((place >= 2).then(|| subject.to_owned()))),
        };
        drop(spent);
        let told = crate::ops::memory::masking::without_secrets(session, told)?;
        self.0.record(session, &call.name, subject, told.as_ref().err().map(|why| &**why))?;
        Ok(tools::result(told, input.get("skip")))
    }
}
