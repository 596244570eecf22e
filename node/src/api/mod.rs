//! The operations by name, with JSON in and out. MCP, HTTP and `meshnode call` all use this table.
//!
//! An operation's input is described once, as its command's flags. Its JSON properties, their
//! schema and their parsing all come from those.

mod answering;
mod bounds;
pub(crate) mod escape;
mod identity;
mod input;
mod jobs;
mod pool;
pub(crate) mod results;
mod table;
mod tools;
mod world;

use std::sync::{LazyLock, OnceLock};

use clap::{ArgMatches, Args, Command};
pub(crate) use pool::{Caller, Pool};
use serde::Serialize;
use serde_json::{Map, Value as Json};
pub use tools::Tools;

use crate::{Authority, Error, Node, Operation, Result};

/// What an operation does to the home.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Nothing.
    Reads,
    /// It only adds to it.
    Adds,
    /// It changes, hides or removes what is there.
    Changes,
}

type Run = dyn Fn(&ArgMatches, &mut Node) -> Result<Json> + Send + Sync;

/// What an operation gave.
#[derive(Debug)]
pub struct Answer {
    /// Its result.
    pub output: Json,
    /// How many items it left out of its list, because of its limit.
    pub left_out: usize,
}

/// One operation.
pub struct Entry {
    /// Its name, as a tool and in a URL.
    pub name: &'static str,
    /// What it is for, as a model or a programmer should read it.
    pub about: &'static str,
    /// The set of tools that it is in.
    pub set: &'static str,
    /// The least authority that may call it.
    pub authority: Authority,
    /// What it does to the home.
    pub effect: Effect,
    /// The properties that most calls need, if it has many more.
    pub usual: Option<&'static [&'static str]>,
    /// Whether it may contact a machine outside the household.
    pub reaches_out: bool,
    /// Whether it waits for a language model.
    is_slow: bool,
    arguments: fn(Command) -> Command,
    command: OnceLock<Command>,
    run: Box<Run>,
}

impl Entry {
    /// One that runs `run` on its input, an `A`.
    fn running<A: Args, T: Serialize>(
        (name, effect, about): (&'static str, Effect, &'static str),
        authority: Authority,
        run: impl Fn(A, &mut Node) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        let run = Box::new(move |matches: &ArgMatches, node: &mut Node| {
            let input =
                A::from_arg_matches(matches).map_err(|why| Error::BadInput(why.to_string()));
            Ok(serde_json::to_value(run(input?, node)?).map_err(std::io::Error::other)?)
        });
        let (set, usual, reaches_out, is_slow, command) = Default::default();
        Self {
            name,
            about,
            set,
            authority,
            effect,
            usual,
            reaches_out,
            is_slow,
            arguments: A::augment_args,
            command,
            run,
        }
    }

    /// One that calls the operation that `make` makes of its input.
    fn making<A: Args, O: Operation<Output: Serialize>>(
        head: (&'static str, Effect, &'static str),
        make: impl Fn(A) -> O + Send + Sync + 'static,
    ) -> Self {
        Self::running(head, O::AUTHORITY, move |input, node| node.call(make(input)))
    }

    /// One whose input is the operation `O` itself.
    fn of<O: Args + Operation<Output: Serialize>>(
        head: (&'static str, Effect, &'static str),
    ) -> Self {
        Self::making(head, |operation: O| operation)
    }

    fn usually(self, properties: &'static [&'static str]) -> Self {
        Self { usual: Some(properties), ..self }
    }

    fn reaching_out(self) -> Self {
        Self { reaches_out: true, ..self }
    }

    fn asking_a_model(self) -> Self {
        Self { is_slow: true, ..self.reaching_out() }
    }

    fn command(&self) -> &Command {
        self.command.get_or_init(|| {
            let bare = Command::new(self.name).no_binary_name(true).disable_help_flag(true);
            let mut command = (self.arguments)(bare);
            command.build();
            command
        })
    }

    /// The JSON Schema of its input, with those properties that are `shown`.
    pub fn schema(&self, shown: impl Fn(&str) -> bool) -> Map<String, Json> {
        input::schema(self.command(), shown)
    }

    /// Has `input` ask for no change to the home, and says whether that could be done.
    pub(crate) fn only_read(&self, input: &mut Map<String, Json>) -> bool {
        let can_peek = self.command().get_arguments().any(|arg| arg.get_id() == "peek");
        input.extend(can_peek.then(|| ("peek".to_owned(), true.into())));
        can_peek || self.effect == Effect::Reads
    }

    /// Runs it, if the caller may.
    pub fn call(&self, node: &mut Node, input: Map<String, Json>) -> Result<Json> {
        if node.caller < self.authority {
            return Err(Error::OwnerOnly);
        }
        self.check_bounds(&node.config)?;
        (self.run)(&input::read(self.command(), input, self.effect)?, node)
    }

    /// Like [`Entry::call`], and also says how much a list leaves out.
    pub fn answer(&self, node: &mut Node, input: Map<String, Json>) -> Result<Answer> {
        let output = self.call(node, input)?;
        Ok(Answer { output, left_out: node.take_left_out() })
    }
}

/// Every operation, but for those that make a home or handle its keys.
pub fn table() -> &'static [Entry] {
    static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(table::entries);
    &TABLE
}

/// The operation called `name`.
pub fn find(name: &str) -> Result<&'static Entry> {
    table().iter().find(|entry| entry.name == name).ok_or_else(|| Error::NoSuchName {
        what: "operation",
        name: name.to_owned(),
        known: table().iter().map(|entry| entry.name.to_owned()).collect(),
    })
}

/// A failure, as HTTP and `meshnode call` give it.
pub(crate) fn failure(error: &Error) -> Json {
    let (kind, message) = (error.class().name(), error.to_string());
    serde_json::json!({ "error": { "kind": kind, "message": message, "hint": error.hint() } })
}
