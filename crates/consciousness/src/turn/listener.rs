//! Following an answer as it comes, and lending the model tools.

use std::{collections::BTreeSet, io};

use meshnode_error::Result;
use meshnode_inference::{Call, Failure, Model, Tool};
use meshnode_proto::EntityId;
use meshnode_session::Session;

/// What happens while an answer is awaited.
pub enum News<'a> {
    /// More of the answer has come.
    Text(&'a str),
    /// The model of this name has failed, and whatever came from it is void.
    Failed(&'a str, &'a Failure),
    /// The server of the model of this name has refused the tools, and is asked again without them.
    Toolless(&'a str, &'a Failure),
}

/// Who is calling a tool.
pub struct Turn<'a> {
    /// The model.
    pub model: &'a Model,
    /// Whether it has been told something that is local-only.
    pub is_local_only: bool,
    /// The ids of what its prompt and its tools have shown it.
    pub sources: &'a BTreeSet<EntityId>,
}

/// Follows an answer as it comes, and may lend the model tools. `()` does neither.
pub trait Listener {
    /// Is told what happens. An error breaks the answer off.
    fn hear(&mut self, _: News) -> io::Result<()> {
        Ok(())
    }

    /// Is told the tokens that a call has used. An error ends the turn.
    fn count(&mut self, _: meshnode_inference::Tokens) -> Result<()> {
        Ok(())
    }

    /// The tools that it lends.
    fn tools(&self) -> Vec<Tool> {
        Vec::new()
    }

    /// Runs a tool that the model has called, and gives the result as the model is told it.
    fn serve(&mut self, _: &mut Session, _: &Call, _: &Turn) -> Result<String> {
        Ok("There are no tools here. Answer without them.".to_owned())
    }
}

impl Listener for () {}
