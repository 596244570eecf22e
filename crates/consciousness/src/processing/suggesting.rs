//! Asking models for suggestions, one layer after another.

use meshnode_error::Result;
use meshnode_inference::{Error as ModelError, Failure, Model, Privacy, Route, Tier};
use meshnode_memory::{Kind, Lens, Reader};
use meshnode_proto::EntityId;
use meshnode_session::{Sampler, Session};
use meshnode_store::Writer;

use super::{
    OpenSuggestion,
    batch::{Batch, LAYERS, Layer},
};
use crate::{
    Suggestion,
    models::{ModelPool, ModelRequest},
};

/// For each layer, the memories that this device last showed a model, oldest first.
const SHOWN: &str = "shown";
/// How many of those are remembered for each layer.
const MAX_SHOWN: usize = 2000;

/// One round of processing.
pub struct Processing {
    /// Whether a layer is processed as soon as it has its least number of sources.
    pub now: bool,
    /// How many raw captures or episodes to wait for, in place of the usual number.
    pub threshold: Option<usize>,
    /// The most memories in one prompt.
    pub batch: u8,
    /// Which models are asked.
    pub models: ModelRequest,
}

/// What came of processing.
#[derive(Default)]
pub struct Processed {
    /// Whether there was no model to ask.
    pub capture_only: bool,
    /// The new suggestions.
    pub suggestions: Vec<OpenSuggestion>,
    /// Why layers or proposals were passed over.
    pub passed_over: Vec<String>,
}

/// Who is asked.
enum Proposer {
    Model(Model),
    Client(Sampler),
}

impl Processing {
    /// Has a model suggest episodes, beliefs and values, and records its suggestions.
    pub fn run(&self, session: &mut Session) -> Result<Processed> {
        let pool = ModelPool::of(session, false)?;
        let proposers = self.proposers(session, &pool)?;
        let mut done = Processed { capture_only: proposers.is_empty(), ..Processed::default() };
        for layer in LAYERS {
            self.process_layer(session, &pool, &proposers, layer, &mut done)?;
        }
        Ok(done)
    }

    /// The models of the route. On a device that has none, the caller's own model stands in.
    fn proposers(&self, session: &mut Session, pool: &ModelPool) -> Result<Vec<Proposer>> {
        let Route { models, privacy, .. } =
            self.models.or_tier(Tier::Reason).route(session, pool, "")?;
        if models.is_empty() && !pool.models.is_empty() {
            return Err(ModelError::NoLocalModel.into());
        }
        if let Some(sampler) = &session.sampler
            && models.is_empty()
            && privacy == Privacy::Open
        {
            return Ok(vec![Proposer::Client(sampler.clone())]);
        }
        Ok(models.into_iter().map(|(model, _)| Proposer::Model(model)).collect())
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

    /// Tries `proposers` in turn, until one has proposed for `layer`.
    fn process_layer(
        &self,
        session: &mut Session,
        pool: &ModelPool,
        proposers: &[Proposer],
        layer: Layer,
        done: &mut Processed,
    ) -> Result<()> {
        let now = session.ambient.now();
        let lens = session.lens()?;
        let needed = self.needed(layer);
        let shown: Vec<EntityId> =
            session.read(|view| Ok(view.local(SHOWN, layer.kind.name())?))?.unwrap_or_default();
        let mut failures = Vec::new();
        let mut most_ready = None;
        for proposer in proposers {
            let proposer_lens =
                Lens { sees_local: lens.sees_local && proposer.is_local(), ..lens.clone() };
            let batch = session.read(|view| {
                let reader = Reader::new(view, &proposer_lens, now);
                Ok(layer.batch(&reader, &view.all()?, &shown, self.batch.into())?)
            })?;
            // A local model further on may be shown more.
            if batch.records.len() < needed {
                most_ready = most_ready.max(Some(batch.records.len()));
                continue;
            }
            match proposer.propose(session, pool, &batch)? {
                Err(why) => failures.push((proposer.name().to_owned(), why)),
                Ok(proposals) => {
                    return session.write(|writer| {
                        note_shown(writer, layer, shown, &batch)?;
                        for proposal in proposals {
                            done.take(writer, &lens, layer, proposal)?;
                        }
                        Ok(())
                    });
                }
            }
        }

        let step = format!("{} to {}", layer.source, layer.kind);
        if !failures.is_empty() {
            let why = ModelError::NoAnswer(failures);
            // An error would hide the suggestions that lower layers have already recorded.
            if done.suggestions.is_empty() {
                return Err(why.into());
            }
            done.passed_over.push(format!("{step}: {why}"));
        } else if let Some(ready) = most_ready {
            done.passed_over
                .push(format!("{step}: {ready} of the {needed} that it takes are ready"));
        }
        Ok(())
    }
}

/// A suggestion, or why a model's proposal does not count as one.
type Proposal = Result<Suggestion, &'static str>;

impl Proposer {
    fn name(&self) -> &str {
        match self {
            Self::Model(model) => &model.name,
            Self::Client(_) => "the client's model",
        }
    }

    fn is_local(&self) -> bool {
        matches!(self, Self::Model(model) if model.is_local)
    }

    /// Asks for proposals from `batch`. The inner error is the model's own failure.
    fn propose(
        &self,
        session: &mut Session,
        pool: &ModelPool,
        batch: &Batch,
    ) -> Result<Result<Vec<Proposal>, Failure>> {
        let prompt = batch.prompt(pool.settings.answer_tokens);
        let reply = match self {
            Self::Model(model) => {
                pool.call(session, model, &prompt, &mut |_| Ok(()))?.map(|reply| reply.text)
            }
            Self::Client(sample) => sample(&prompt),
        };
        Ok(reply.and_then(|text| {
            batch.read(&text, self.name()).ok_or(Failure::BrokeOff("it has no JSON list".into()))
        }))
    }
}

/// Saves the list of memories `shown` for `layer`, with those of `batch` moved to its end.
fn note_shown(
    writer: &mut Writer,
    layer: Layer,
    mut shown: Vec<EntityId>,
    batch: &Batch,
) -> Result<()> {
    shown.retain(|id| batch.records.iter().all(|record| record.entry.id != *id));
    shown.extend(batch.records.iter().map(|record| record.entry.id));
    let latest = &shown[shown.len().saturating_sub(MAX_SHOWN)..];
    Ok(writer.put_local(SHOWN, layer.kind.name(), &latest)?)
}

impl Processed {
    /// Records `proposal` as a suggestion, or notes why it was passed over.
    fn take(
        &mut self,
        writer: &mut Writer,
        lens: &Lens,
        layer: Layer,
        proposal: Proposal,
    ) -> Result<()> {
        match proposal {
            Err(why) => self.passed_over.push(format!("a proposed {}: {why}", layer.kind)),
            Ok(suggestion) => {
                let id = writer.new_id();
                writer.commit(id, &suggestion)?;
                let reader = Reader::new(writer, lens, writer.now());
                if let Some(open) = OpenSuggestion::of(&reader, (id, suggestion))? {
                    self.suggestions.push(open);
                }
            }
        }
        Ok(())
    }
}
