//! Finding what meshnode itself has made that repeats a text: answers, messages with their notes,
//! suggestions and runs. They go when the text is erased, and are held back when it is withdrawn.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_memory::{
    Author, Lens, Memory, Reader, Withdrawal,
    local_only::{self, Hold},
    wording::{self, Echo, Wording},
};
use meshnode_proto::{EntityId, Time, fold::Condition};
use meshnode_session::scope;
use meshnode_store::{Entity, Step, View, Writer};
use meshnode_world::work::Work;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Exchange, Suggestion, message::Message};

/// How much of a related record's text is given.
const GIST_CHARACTERS: usize = 200;

/// What meshnode has recorded of a model's work.
struct Record {
    what: &'static str,
    /// What the model was given.
    question: String,
    /// What it said.
    answer: String,
}

fn joined<'a>(texts: impl Iterator<Item = &'a String>) -> String {
    texts.map(String::as_str).collect::<Vec<_>>().join("\n")
}

impl Record {
    /// That of `entity`, unless a person or an agent wrote it.
    fn of(entity: &Entity) -> Result<Option<Self>> {
        let (what, question, answer) = if let Some(exchange) = entity.state::<Exchange>()? {
            (
                "exchange",
                exchange.message,
                joined(exchange.answers.iter().map(|answer| &answer.text)),
            )
        } else if let Some(message) = entity.state::<Message>()? {
            (
                "message",
                message.post.text,
                joined(message.answers.iter().map(|(.., answer)| &answer.text)),
            )
        } else if let Some(suggestion) = entity.state::<Suggestion>()? {
            ("suggestion", String::new(), suggestion.text)
        } else if let Some(run) = entity.state::<Work>()? {
            ("run", run.task, run.end.map(|end| end.diff).unwrap_or_default())
        } else {
            return Ok(None);
        };
        Ok(Some(Self { what, question, answer }))
    }
}

/// A record that has to do with one that is erased.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Related {
    /// Its id.
    pub id: EntityId,
    /// `memory`, `exchange`, `message`, `suggestion` or `run`.
    pub of: &'static str,
    /// How it starts.
    pub text: String,
}

impl Related {
    fn of(view: &View, id: EntityId) -> Result<Option<Self>> {
        let Some(entity) = view.entity(id)? else { return Ok(None) };
        let (of, text) = match (Record::of(&entity)?, entity.state::<Memory>()?) {
            (Some(record), _) if record.question.is_empty() => (record.what, record.answer),
            (Some(record), _) => (record.what, record.question),
            (None, Some(memory)) => ("memory", memory.text().to_owned()),
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { id, of, text: text.chars().take(GIST_CHARACTERS).collect() }))
    }

    /// Describes each of `ids` that is still in the log.
    pub fn all(view: &View, ids: &BTreeSet<EntityId>) -> Result<Vec<Self>> {
        ids.iter().filter_map(|&id| Self::of(view, id).transpose()).collect()
    }
}

/// `id`, and the records that have one text with it: a message and its notes, or a memory's twins.
fn with_counterparts(view: &View, reader: &Reader, id: EntityId) -> Result<BTreeSet<EntityId>> {
    let mut all = BTreeSet::from([id]);
    let entry = reader.get(id)?;
    if let Some(entry) = &entry {
        all.extend(reader.saying_the_same(entry)?);
    }
    let message_id = entry.and_then(|entry| entry.memory.reference()).unwrap_or(id);
    if let Some(message) = view.state::<Message>(message_id)? {
        let notes: Vec<_> =
            message.answers.iter().filter_map(|(.., answer)| answer.memory).collect();
        if message_id == id || notes.contains(&id) {
            all.extend(notes);
            all.insert(message_id);
        }
    }
    Ok(all)
}

/// Every text that the entities `ids` have ever had, each with whether it is a memory's own.
fn texts_of(view: &View, ids: &BTreeSet<EntityId>) -> Result<BTreeSet<(String, bool)>> {
    let mut texts = BTreeSet::new();
    for &id in ids {
        let Some(entity) = view.entity(id)? else { continue };
        if let Some(record) = Record::of(&entity)? {
            texts.extend([(record.question, false), (record.answer, false)]);
        }
        view.history(&entity, |step: Step<Memory>| {
            // The note of a message has that message's texts, which are taken above.
            if let Some(memory) = step.state.filter(|memory| memory.message().is_none()) {
                texts.extend(memory.statements().map(|text| (text.clone(), true)));
            }
        })?;
    }
    Ok(texts)
}

/// Shows `visit` every record of the household.
fn each_record(view: &View, mut visit: impl FnMut(EntityId, Record) -> Result<()>) -> Result<()> {
    let mut ids = BTreeSet::new();
    for position in
        view.events_ruled_by(&["exchange.", "message.post", "suggestion.make", "work.start"])?
    {
        ids.insert(view.event_at(position)?.header()?.entity);
    }
    for id in ids {
        if let Some(entity) = view.entity(id)?
            && let Some(record) = Record::of(&entity)?
        {
            visit(id, record)?;
        }
    }
    Ok(())
}

/// All that an erase comes to.
#[derive(Debug, Default)]
pub struct ErasePlan {
    /// What is destroyed besides the entity that was named: its twins, and what repeats it.
    pub along: BTreeSet<EntityId>,
    /// What was made from it, and stays.
    pub made_from: BTreeSet<EntityId>,
    /// What keeps the rest, and whatever has yet to arrive, from agents and cloud models.
    hold: Option<Hold>,
}

impl ErasePlan {
    /// For erasing the entity `id`.
    pub fn of(view: &View, id: EntityId) -> Result<Self> {
        let lens = scope::everything(view)?;
        let reader = Reader::new(view, &lens, Time::default());
        let targets = with_counterparts(view, &reader, id)?;
        let descendants = local_only::descendants(view, &targets)?;
        let related = &targets | &descendants;
        let mut wordings = Vec::new();
        for (text, is_memory) in texts_of(view, &targets)? {
            let wording = if is_memory {
                Wording::with_clues(&text, &reader, &related)?
            } else {
                Wording::of(&text)
            };
            wordings.push((wording, is_memory));
        }
        if wordings.is_empty() {
            return Ok(Self::default());
        }

        let mut erased = targets.clone();
        let mut doubtful = BTreeSet::new();
        each_record(view, |other, record| {
            let was_shown = descendants.contains(&other);
            let echo_of = |(wording, is_memory): &(Wording, bool)| {
                let is_quoted = || {
                    wording.is_quoted_in(&record.question) || wording.is_quoted_in(&record.answer)
                };
                match (is_memory, was_shown) {
                    (true, true) => wording.echo_in(&record.question, &record.answer),
                    // A user may ask the same thing twice, and each exchange is then its own.
                    (false, true) if wording.is_quoted_in(&record.answer) => Echo::Faint,
                    (true, false) if is_quoted() => Echo::Clear,
                    _ => Echo::None,
                }
            };
            match wordings.iter().map(echo_of).max() {
                Some(Echo::Clear) => erased.extend(with_counterparts(view, &reader, other)?),
                Some(Echo::Faint) => doubtful.extend(with_counterparts(view, &reader, other)?),
                _ => {}
            }
            Ok(())
        })?;

        let made_from = &local_only::made_from(view, &erased)? - &erased;
        let held = &erased | &doubtful;
        let mut cleared = local_only::made_from(view, &held)?;
        // What is local-only through an erased source must stay so.
        for id in cleared.clone() {
            if local_only::applies_to(view, id)? {
                cleared.remove(&id);
            }
        }
        let has_other_devices = view.membership.members().count() > 1;
        let is_needed = has_other_devices || !made_from.is_empty() || !doubtful.is_empty();
        erased.remove(&id);
        Ok(Self { along: erased, made_from, hold: is_needed.then_some(Hold { held, cleared }) })
    }

    /// Erases all but the entity that was named.
    pub fn carry_out(&self, writer: &mut Writer) -> Result<()> {
        // A peer may get any start of these events, and must not lose a mark before it has the hold.
        if let Some(hold) = self.hold.clone() {
            hold.commit(writer)?;
        }
        for &id in &self.along {
            if writer.entity(id)?.is_some_and(|entity| entity.fold.condition != Condition::Erased) {
                writer.erase(id)?;
            }
        }
        Ok(())
    }
}

/// Keeps the answers that repeat what the owner has just withdrawn from agents and cloud models.
pub fn hold_back(writer: &mut Writer, withdrawals: &[Withdrawal]) -> Result<()> {
    if withdrawals.is_empty() {
        return Ok(());
    }
    let lens = scope::everything(writer)?;
    let reader = Reader::new(writer, &lens, writer.now());
    let mut held = BTreeSet::new();
    for Withdrawal { id, lost, kept } in withdrawals {
        let source = BTreeSet::from([*id]);
        let descendants = local_only::descendants(writer, &source)?;
        if descendants.is_empty() {
            continue;
        }
        let wording = Wording::with_clues(lost, &reader, &(&source | &descendants))?;
        for &other in &descendants {
            let Some(entity) = writer.entity(other)? else { continue };
            let Some(record) = Record::of(&entity)? else { continue };
            let whole = format!("{}\n{}", record.question, record.answer);
            let repeats = wording.echo_in(&record.question, &record.answer) != Echo::None
                && kept.as_ref().is_none_or(|kept| wording::has_lost_word(&whole, lost, kept));
            if repeats {
                held.extend(with_counterparts(writer, &reader, other)?);
            }
        }
    }
    let cleared = local_only::made_from(writer, &held)?;
    Ok(Hold { held, cleared }.commit(writer)?)
}

/// Records which of the memories that a model was `shown` are repeated by the one that it has `written`.
pub fn cite_sources(
    writer: &mut Writer,
    lens: &Lens,
    written: EntityId,
    shown: &BTreeSet<EntityId>,
) -> Result<()> {
    let reader = Reader::new(writer, lens, writer.now());
    let Some(memory) = writer.state::<Memory>(written)? else { return Ok(()) };
    let said = joined(memory.statements());
    let mut sources = Vec::new();
    for &id in shown.iter().filter(|id| **id != written) {
        let Some(source) = reader.get(id)? else { continue };
        let wording = Wording::with_clues(source.memory.text(), &reader, &[id, written].into())?;
        if wording.echo_in("", &said) == Echo::Clear {
            sources.push(id);
        }
    }
    if !sources.is_empty() {
        Author::new(writer, lens).cite(written, &sources)?;
    }
    Ok(())
}
