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
        session.as_agent(|view, lens| {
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
    let wish = session.scope_request();
    session.write(|writer| {
        let mut lens = wish.scope(writer)?.lens;
        let (suggestion, it) = find(prefix, writer, &Reader::new(writer, &lens, writer.now()))?;
        lens.stacks.sort_by_key(|stack| *stack != it.stack);
        let mut values = Values::from([
            (Field::Text, Value::Text(it.text)),
            (Field::Confidence, Value::fraction(f64::from(it.confidence) / 100.0)),
            (
                Field::DerivedFrom,
                Field::DerivedFrom.list(it.sources.iter().map(EntityId::to_string)),
            ),
            (Field::SourceType, "processing".into()),
        ]);
        values.extend(it.is_local_only.then_some((Field::LocalOnly, Value::SET)));
        let id = (decision == Decision::Accept)
            .then(|| Author::new(writer, &lens).add(it.kind, values))
            .transpose()?
            .map(|added| added.id);
        writer.commit(suggestion, &id.map_or(Outcome::Dismissed, Outcome::Accepted))?;
        Ok((suggestion, id))
    })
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
