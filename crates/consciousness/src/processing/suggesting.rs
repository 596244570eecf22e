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
        LAYERS.into_iter().try_for_each(|layer| {
            self.process_layer(session, (&pool, &proposers), layer, &mut done)
        })?;
        Ok(done)
    }

    fn proposers(&self, session: &mut Session, pool: &ModelPool) -> Result<Vec<Proposer>> {
        let Route { models, privacy, .. } =
            self.models.or_tier(Tier::Reason).route(session, pool, "")?;
        if models.is_empty() && !pool.models.is_empty() {
            return Err(ModelError::NoLocalModel.into());
        }
        let client =
            session.sampler.clone().filter(|_| models.is_empty() && privacy == Privacy::Open);
        Ok(models
            .into_iter()
            .map(|(model, _)| Proposer::Model(model))
            .chain(client.map(Proposer::Client))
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

    /// Has the first of `proposers` that can propose for `layer`.
    fn process_layer(
        &self,
        session: &mut Session,
        (pool, proposers): (&ModelPool, &[Proposer]),
        layer: Layer,
        done: &mut Processed,
    ) -> Result<()> {
        let (now, mut failures) = (session.ambient.now(), Vec::new());
        let (lens, needed) = (session.lens()?, self.needed(layer));
        let mut shown: Vec<EntityId> =
            session.read(|view| Ok(view.local(SHOWN, layer.kind.name())?))?.unwrap_or_default();
        let mut ready = None;
        for proposer in proposers {
            let its = Lens {
                sees_local: lens.sees_local
                    && matches!(proposer, Proposer::Model(it) if it.is_local),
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
            let prompt = batch.prompt(pool.settings.answer_tokens);
            let (name, reply) = match proposer {
                Proposer::Model(model) => (
                    &*model.name,
                    pool.call(session, model, &prompt, &mut |_| Ok(()))?.map(|reply| reply.text),
                ),
                Proposer::Client(sample) => ("the client's model", sample(&prompt)),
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

impl Processed {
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
                self.suggestions.extend(OpenSuggestion::of(
                    &Reader::new(writer, lens, writer.now()),
                    (id, suggestion),
                )?);
            }
        }
        Ok(())
    }
}
