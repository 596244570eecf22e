//! An operation under a name, with JSON in and out. Each folder of `ops` lists its own entries.

mod error;
mod input;
mod schema;

use std::sync::OnceLock;

pub use error::InputError;
pub(crate) use input::{at_most_one, both_or_neither, parsed};
use meshnode_clients::ToolSet;
use meshnode_error::Result;
use meshnode_session::{Authority, Declaration, Operation, Scoping, Session};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value as Json};

/// A JSON object, such as an operation's input or its schema.
pub type Object = Map<String, Json>;

type Run = dyn Fn(&Entry, Object, &mut Session) -> Result<Json> + Send + Sync;

/// The input of an operation that takes none.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Nothing {}

/// What an operation gave.
#[derive(Debug)]
pub struct Answer {
    /// Its result.
    pub output: Json,
    /// How many items it left out of its list, because of its limit.
    pub left_out: usize,
}

/// One operation, by name.
pub struct Entry {
    /// Its name, as a tool and in a URL.
    pub name: &'static str,
    /// What it is for, as a model or a programmer should read it.
    pub about: &'static str,
    /// The set of tools that offers it to agents. The owner's operations are in none.
    pub set: Option<ToolSet>,
    /// What its operation needs, and may do.
    pub declared: Declaration,
    /// The properties that most calls need, if it has many more.
    pub usual: Option<&'static [&'static str]>,
    make_input_schema: fn() -> Object,
    input_schema: OnceLock<Object>,
    output_schema: fn(&mut SchemaGenerator) -> Schema,
    run: Box<Run>,
}

impl Entry {
    /// An entry whose input is the operation `O` itself.
    pub(crate) fn of<O>(name: &'static str, about: &'static str) -> Self
    where
        O: Operation<Output: Serialize + JsonSchema> + DeserializeOwned + JsonSchema + 'static,
    {
        Self::making(name, about, |operation: O| operation)
    }

    /// An entry that calls the operation which `make` makes of its input.
    pub(crate) fn making<I, O>(
        name: &'static str,
        about: &'static str,
        make: impl Fn(I) -> O + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + 'static,
        O: Operation<Output: Serialize + JsonSchema>,
    {
        let run = move |entry: &Entry, input: Object, session: &mut Session| {
            let input = input::read(entry.input_schema(), input)?;
            to_json(session.call(make(input))?)
        };
        Self {
            name,
            about,
            set: None,
            declared: Declaration::of::<O>(),
            usual: None,
            make_input_schema: schema::of_input::<I>,
            input_schema: OnceLock::new(),
            output_schema: SchemaGenerator::subschema_for::<O::Output>,
            run: Box::new(run),
        }
    }

    /// Shows a model only these properties, unless the user has asked for all fields.
    pub(crate) fn usually(self, properties: &'static [&'static str]) -> Self {
        Self { usual: Some(properties), ..self }
    }

    fn input_schema(&self) -> &Object {
        self.input_schema.get_or_init(self.make_input_schema)
    }

    /// The JSON Schema of its input, with the properties for which `is_shown` holds.
    pub fn schema(&self, is_shown: impl Fn(&str) -> bool) -> Object {
        schema::published(self.input_schema(), is_shown)
    }

    /// The JSON Schema of its output. The types that it refers to are left in `generator`.
    pub fn output_schema(&self, generator: &mut SchemaGenerator) -> Schema {
        (self.output_schema)(generator)
    }

    /// Runs it, if the session's caller may.
    pub fn call(&self, session: &mut impl AsMut<Session>, input: Object) -> Result<Json> {
        let session = session.as_mut();
        // The dispatcher checks this too, but a refusal must come before any complaint about the input.
        self.declared.check(session.caller())?;
        // Elsewhere a caller's stacks are only a default, but a ticket gives away all of them.
        if self.declared.scoping == Scoping::WholeHousehold && session.caller().stack.is_some() {
            self.check_chosen_stack()?;
        }
        (self.run)(self, input, session)
    }

    /// Like [`Entry::call`], and also says how much a list leaves out.
    pub fn answer(&self, session: &mut Session, input: Object) -> Result<Answer> {
        let output = self.call(session, input)?;
        Ok(Answer { output, left_out: session.take_left_out() })
    }

    /// Fails if this operation has no use for the stacks that its caller has expressly chosen.
    pub fn check_chosen_stack(&self) -> Result<()> {
        let keeps_to_stacks = self.declared.authority == Authority::Agent
            || self.declared.scoping == Scoping::StacksAndContext;
        if !keeps_to_stacks {
            return Err(InputError::StackNotHonoured { operation: self.name }.into());
        }
        Ok(())
    }
}

/// `entries`, offered to agents as the tools of `set`.
pub(crate) fn in_set(set: ToolSet, entries: Vec<Entry>) -> Vec<Entry> {
    entries.into_iter().map(|entry| Entry { set: Some(set), ..entry }).collect()
}

fn to_json(output: impl Serialize) -> Result<Json> {
    Ok(serde_json::to_value(output).map_err(std::io::Error::other)?)
}
