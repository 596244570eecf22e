//! Giving out every memory, in the form that an import reads back.

use std::{borrow::Cow, io};

use meshnode_error::{Error, Result};
use meshnode_memory::{export, schema};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, When, scope};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::entry::Object;

/// Gives every memory, forgotten ones too, of every agent and stack unless some are named, as a line that
/// [`Import`](super::Import) reads back.
pub struct Export<'a> {
    /// Export the memory as it was then.
    pub at: Option<When>,
    /// Takes each line, without its line end.
    pub sink: &'a mut dyn FnMut(String) -> io::Result<()>,
}

impl Operation for Export<'_> {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        let ties = session.read(scope::ties)?;
        let request = session.scope_request().widened();
        session.recall_at(request, self.at.as_ref(), None, |reader| {
            reader.each_record(|entry| {
                let is_only_shared = !reader.lens.stacks.contains(&entry.memory.stack);
                if is_only_shared {
                    return Ok(());
                }
                let line = export::line(reader, &ties, &entry)?;
                (self.sink)(line).map_err(Error::from)
            })
        })
    }
}

/// Gives the lines of an [`Export`] as one list.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ExportList {
    /// Export the memory as it was then
    at: Option<When>,
}

/// One line of an export.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct ExportedMemory(Object);

impl JsonSchema for ExportedMemory {
    fn schema_name() -> Cow<'static, str> {
        "ExportedMemory".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        schema::of_export_line(generator)
    }
}

impl Operation for ExportList {
    const AUTHORITY: Authority = Export::AUTHORITY;
    const EFFECT: Effect = Export::EFFECT;
    const SCOPING: Scoping = Export::SCOPING;
    type Output = Vec<ExportedMemory>;

    fn run(self, session: &mut Checked<Self>) -> Result<Self::Output> {
        let mut memories = Vec::new();
        let sink = &mut |line: String| {
            memories.push(ExportedMemory(serde_json::from_str(&line)?));
            Ok(())
        };
        session.call(Export { at: self.at, sink })?;
        Ok(memories)
    }
}
