//! Asking models in the course of other work, which records no exchange.

use meshnode_error::Result;
use meshnode_inference::{Model, Privacy, Route, Tier};
use meshnode_session::Session;

use crate::{
    Host,
    models::{ModelPool, ModelRequest},
    turn::{Listener, Prompts},
};

/// The models for one piece of work. Several threads may ask them.
pub(super) struct TaskModels {
    host: &'static dyn Host,
    pool: ModelPool,
    models: Vec<Model>,
    tier: Tier,
    pub is_local_only: bool,
}

impl TaskModels {
    pub fn of(
        session: &mut Session,
        host: &'static dyn Host,
        request: &ModelRequest,
        is_attended: bool,
    ) -> Result<Self> {
        let pool = ModelPool::of(session, is_attended)?;
        let Route { tier, privacy, models, .. } =
            request.or_tier(Tier::Code).route(session, &pool, "")?;
        Ok(Self {
            host,
            models: pool.some_of(models)?,
            pool,
            tier,
            is_local_only: privacy > Privacy::Open,
        })
    }

    /// The answer to `message`, with the memories that the caller may see.
    pub fn ask(
        &self,
        session: &mut Session,
        occasion: &str,
        message: &str,
        listener: &mut dyn Listener,
    ) -> Result<String> {
        let settings = &self.pool.settings;
        let mut prompts = Prompts {
            host: self.host,
            lens: &session.lens()?,
            earlier: &|_, _| Ok(Vec::new()),
            occasion,
            message,
            is_local_only: self.is_local_only,
            tier: self.tier,
            max_tokens: settings.answer_tokens,
            memory_tokens: settings.memory_tokens,
            made: Default::default(),
            sources: Default::default(),
        };
        Ok(self.pool.cascade(session, self.models.clone(), &mut prompts, listener)?.reply.text)
    }
}
