//! Having a model suggest memories, and settling its suggestions.

use meshnode_consciousness::{
    Outcome, Suggestion,
    processing::{Batch, LAYERS, Layer},
};
use meshnode_error::Result;
use meshnode_inference::{Error as ModelError, Failure, Model, Privacy, Route, Tier};
use meshnode_memory::{Author, Entry, Field, Kind, Lens, Reader, Value, Values};
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{Authority, Checked, Effect, Operation, Reach, Sampler, Session};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Choice, Stable};
use crate::Legacy;

/// For each layer, the memories that this device last showed a model, oldest first.
const SHOWN: &str = "shown";

/// Has a model suggest episodes, beliefs and values. None is a memory until it is accepted.
#[derive(Debug, clap::Args)]
pub struct Suggest {
    /// Do not wait for 10 raw captures or 5 episodes
    #[arg(long)]
    pub now: bool,
    /// Wait for this many of either instead, or for a full batch
    #[arg(long, value_name = "N", conflicts_with = "now")]
    pub threshold: Option<usize>,
    /// The most memories in one prompt
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u8).range(3..=100))]
    pub batch: u8,
    /// See [`Choice`].
    #[command(flatten)]
    pub choice: Choice,
}

/// What came of processing.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Suggested {
    /// Whether there was no model to ask.
    pub capture_only: bool,
    /// The new suggestions.
    pub suggestions: Vec<SuggestionEntry>,
    /// Why layers or proposals were passed over.
    pub passed_over: Vec<String>,
}

/// One open suggestion.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SuggestionEntry {
    /// Its id.
    pub id: EntityId,
    /// What it would be.
    pub kind: Kind,
    /// What it says.
    pub text: String,
    /// How sure the model is.
    pub confidence: f64,
    /// Which model.
    pub model: String,
    /// The memories that it cites.
    pub sources: Vec<Source>,
}

/// A memory that a suggestion cites.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Source {
    /// Its id.
    pub id: EntityId,
    /// How it starts.
    pub text: String,
}

impl SuggestionEntry {
    fn of(reader: &Reader, (id, it): (EntityId, Suggestion)) -> Result<Option<Self>> {
        let source = |entry: Entry| Source {
            id: entry.id,
            text: entry.memory.text().chars().take(200).collect(),
        };
        let sources = it.open_to(id, reader)?.map(|all| all.into_iter().map(source).collect());
        Ok(sources.map(|sources| Self {
            id,
            kind: it.kind,
            text: it.text,
            confidence: f64::from(it.confidence) / 100.0,
            model: it.model,
            sources,
        }))
    }
}

/// Who is asked.
enum Mind {
    Model(Model),
    Client(Sampler),
}

impl Suggest {
    fn minds(&self, session: &mut Session, stable: &Stable) -> Result<Vec<Mind>> {
        let choice =
            Choice { tier: self.choice.tier.or(Some(Tier::Reason)), ..self.choice.clone() };
        let Route { models, privacy, .. } = choice.route(session, stable, "", choice.privacy())?;
        if models.is_empty() && !stable.models.is_empty() {
            return Err(ModelError::NoLocalModel.into());
        }
        let client =
            session.sampler.clone().filter(|_| models.is_empty() && privacy == Privacy::Open);
        Ok(models
            .into_iter()
            .map(|(model, _)| Mind::Model(model))
            .chain(client.map(Mind::Client))
            .collect())
    }

    /// How many memories must wait before a model is asked for `layer`.
    fn needed(&self, layer: Layer) -> usize {
        let wanted =
            self.threshold.filter(|_| layer.kind != Kind::Value).unwrap_or(layer.threshold);
        if self.now {
            layer.least_sources
        } else {
            wanted.clamp(layer.least_sources, self.batch.into())
        }
    }

    /// Has the first of `minds` that can propose for `layer`.
    fn climb(
        &self,
        session: &mut Session,
        (stable, minds): (&Stable, &[Mind]),
        layer: Layer,
        done: &mut Suggested,
    ) -> Result<()> {
        let (now, mut failures) = (session.ambient.now(), Vec::new());
        let (lens, needed) = (session.lens()?, self.needed(layer));
        let mut shown: Vec<EntityId> =
            session.read(|view| Ok(view.local(SHOWN, layer.kind.name())?))?.unwrap_or_default();
        let mut ready = None;
        for mind in minds {
            let its = Lens {
                sees_local: lens.sees_local && matches!(mind, Mind::Model(it) if it.is_local),
                ..lens.clone()
            };
            let batch: Batch = session.read(|view| {
                Ok(layer.batch(
                    &Reader::new(view, &its, now),
                    &view.all()?,
                    &shown,
                    self.batch.into(),
                )?)
            })?;
            // A local model further on may be shown more.
            if batch.records.len() < needed {
                ready = ready.max(Some(batch.records.len()));
                continue;
            }
            let prompt = batch.prompt(stable.settings.answer_tokens);
            let (name, reply) = match mind {
                Mind::Model(model) => (
                    &*model.name,
                    stable.call(session, model, &prompt, &mut |_| Ok(()))?.map(|reply| reply.text),
                ),
                Mind::Client(sample) => ("the client's model", sample(&prompt)),
            };
            match reply.and_then(|reply| {
                batch.read(&reply, name).ok_or(Failure::BrokeOff("it has no JSON list".into()))
            }) {
                Err(why) => failures.push((name.to_owned(), why)),
                Ok(proposals) => {
                    shown.retain(|id| batch.records.iter().all(|it| it.entry.id != *id));
                    shown.extend(batch.records.iter().map(|it| it.entry.id));
                    return session.write(|writer| {
                        writer.put_local(
                            SHOWN,
                            layer.kind.name(),
                            &&shown[shown.len().saturating_sub(2000)..],
                        )?;
                        proposals.into_iter().try_for_each(|it| done.take(writer, &lens, layer, it))
                    });
                }
            }
        }
        match &done.suggestions[..] {
            _ if failures.is_empty() => {
                let (source, kind) = (layer.source, layer.kind);
                done.passed_over.extend(ready.map(|ready| {
                    format!("{source} to {kind}: {ready} of the {needed} that it takes are ready")
                }));
            }
            [] => return Err(ModelError::NoAnswer(failures).into()),
            _ => done.passed_over.push(format!(
                "{} to {}: {}",
                layer.source,
                layer.kind,
                ModelError::NoAnswer(failures)
            )),
        }
        Ok(())
    }
}

impl Suggested {
    fn take(
        &mut self,
        writer: &mut Writer,
        lens: &Lens,
        layer: Layer,
        proposal: Result<Suggestion, &str>,
    ) -> Result<()> {
        match proposal {
            Err(why) => self.passed_over.push(format!("a proposed {}: {why}", layer.kind)),
            Ok(suggestion) => {
                let id = writer.new_id();
                writer.commit(id, &suggestion)?;
                self.suggestions.extend(SuggestionEntry::of(
                    &Reader::new(writer, lens, writer.now()),
                    (id, suggestion),
                )?);
            }
        }
        Ok(())
    }
}

impl Operation for Suggest {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const REACH: Reach = Reach::Model;
    type Output = Suggested;

    fn run(self, session: &mut Checked<Self>) -> Result<Suggested> {
        let stable = Stable::of(session, false)?;
        let minds = self.minds(session, &stable)?;
        let mut done = Suggested { capture_only: minds.is_empty(), ..Suggested::default() };
        LAYERS
            .into_iter()
            .try_for_each(|layer| self.climb(session, (&stable, &minds), layer, &mut done))?;
        Ok(done)
    }
}

/// Lists the suggestions that are open, oldest first.
pub struct Suggestions;

impl Operation for Suggestions {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<SuggestionEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<SuggestionEntry>> {
        let now = session.ambient.now();
        session.as_agent(|view, lens| {
            let reader = Reader::new(view, lens, now);
            view.all()?
                .into_iter()
                .filter_map(|it| SuggestionEntry::of(&reader, it).transpose())
                .collect()
        })
    }
}

/// Accepts or dismisses a suggestion.
#[derive(Debug, clap::Args)]
pub struct SettleSuggestion {
    /// The suggestion's id, or its first digits
    pub id: IdPrefix,
    /// Whether it becomes a memory.
    #[arg(skip)]
    pub accepts: bool,
}

/// A suggestion that was settled.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Settled {
    /// Its id.
    pub suggestion: EntityId,
    /// That of the memory that it has become.
    pub id: Option<EntityId>,
}

impl SettleSuggestion {
    fn find(&self, view: &View, reader: &Reader) -> Result<(EntityId, Suggestion)> {
        if let Some(entity) = view.find_entity(&self.id)?
            && let Some(suggestion) = entity.state::<Suggestion>()?
            && suggestion.open_to(entity.id, reader)?.is_some()
        {
            return Ok((entity.id, suggestion));
        }
        Err(Legacy::NoSuchSuggestion(self.id.clone()).into())
    }
}

impl Operation for SettleSuggestion {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Settled;

    fn run(self, session: &mut Checked<Self>) -> Result<Settled> {
        let wish = session.scope_request();
        session.write(|writer| {
            let mut lens = wish.scope(writer)?.lens;
            let (suggestion, it) = self.find(writer, &Reader::new(writer, &lens, writer.now()))?;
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
            let id = self
                .accepts
                .then(|| Author::new(writer, &lens).add(it.kind, values))
                .transpose()?
                .map(|added| added.id);
            writer.commit(suggestion, &id.map_or(Outcome::Dismissed, Outcome::Accepted))?;
            Ok(Settled { suggestion, id })
        })
    }
}
