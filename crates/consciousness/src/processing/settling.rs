//! Listing the open suggestions, and accepting or dismissing one.

use meshnode_error::{Class, Explain, Result};
use meshnode_memory::{Author, Entry, Field, Reader, Value, Values};
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::Session;
use meshnode_store::View;

use crate::{Outcome, Suggestion};

/// A suggestion that has yet to be settled.
pub struct OpenSuggestion {
    /// Its id.
    pub id: EntityId,
    /// The suggestion.
    pub suggestion: Suggestion,
    /// The memories that it cites.
    pub sources: Vec<Entry>,
}

impl OpenSuggestion {
    /// The suggestion with its sources, if it is open to `reader`.
    pub(super) fn of(
        reader: &Reader,
        (id, suggestion): (EntityId, Suggestion),
    ) -> Result<Option<Self>> {
        let sources = suggestion.open_to(id, reader)?;
        Ok(sources.map(|sources| Self { id, suggestion, sources }))
    }

    /// Lists the suggestions that are open to the caller, oldest first.
    pub fn all(session: &mut Session) -> Result<Vec<Self>> {
        let now = session.ambient.now();
        session.read_as_agent(|view, lens| {
            let reader = Reader::new(view, lens, now);
            view.all()?
                .into_iter()
                .filter_map(|found| Self::of(&reader, found).transpose())
                .collect()
        })
    }
}

/// What is to become of a suggestion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// It becomes a memory.
    Accept,
    /// It is turned down.
    Dismiss,
}

fn find(prefix: &IdPrefix, view: &View, reader: &Reader) -> Result<(EntityId, Suggestion)> {
    if let Some(entity) = view.find_entity(prefix)?
        && let Some(suggestion) = entity.state::<Suggestion>()?
        && suggestion.open_to(entity.id, reader)?.is_some()
    {
        return Ok((entity.id, suggestion));
    }
    Err(SettleError::NoSuchSuggestion(prefix.clone()).into())
}

/// Settles a suggestion. Gives its whole id, and that of the memory that it has become.
pub fn settle(
    session: &mut Session,
    prefix: &IdPrefix,
    decision: Decision,
) -> Result<(EntityId, Option<EntityId>)> {
    let scope_request = session.scope_request();
    session.write(|writer| {
        let mut lens = scope_request.scope(writer)?.lens;
        let (id, suggestion) = find(prefix, writer, &Reader::new(writer, &lens, writer.now()))?;
        if decision == Decision::Dismiss {
            writer.commit(id, &Outcome::Dismissed)?;
            return Ok((id, None));
        }
        // A new memory goes to the first stack, which must be that of its sources.
        lens.stacks.sort_by_key(|stack| *stack != suggestion.stack);
        let memory = Author::new(writer, &lens).add(suggestion.kind, values_of(suggestion))?.id;
        writer.commit(id, &Outcome::Accepted(memory))?;
        Ok((id, Some(memory)))
    })
}

/// The fields of the memory that `suggestion` becomes.
fn values_of(suggestion: Suggestion) -> Values {
    let sources = suggestion.sources.iter().map(EntityId::to_string);
    let mut values = Values::from([
        (Field::Text, Value::Text(suggestion.text)),
        (Field::Confidence, Value::fraction(f64::from(suggestion.confidence) / 100.0)),
        (Field::DerivedFrom, Field::DerivedFrom.list(sources)),
        (Field::SourceType, "processing".into()),
    ]);
    if suggestion.is_local_only {
        values.insert(Field::LocalOnly, Value::SET);
    }
    values
}

/// Why a suggestion cannot be settled.
#[derive(Debug, thiserror::Error)]
pub enum SettleError {
    /// No open suggestion in view has that id.
    #[error("no open suggestion has the id {0}")]
    NoSuchSuggestion(IdPrefix),
}

impl Explain for SettleError {
    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<String> {
        Some("`meshnode process list` shows them".to_owned())
    }
}
