//! The models that do a run. Their answers are not recorded as exchanges.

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
    /// Whether only the household's own models may have the work.
    pub is_local_only: bool,
}

impl TaskModels {
    /// The models that `request` routes to, which are those for code unless it names a tier.
    pub fn of(
        session: &mut Session,
        host: &'static dyn Host,
        request: &ModelRequest,
        is_attended: bool,
    ) -> Result<Self> {
        let pool = ModelPool::of(session, is_attended)?;
        let Route { tier, privacy, models, .. } =
            request.or_tier(Tier::Code).route(session, &pool, "")?;
        let models = pool.some_of(models)?;
        Ok(Self { host, pool, models, tier, is_local_only: privacy > Privacy::Open })
    }

    /// The answer to `message`, with the memories that the caller may see.
    pub fn ask(
        &self,
        session: &mut Session,
        instructions: &str,
        message: &str,
        listener: &mut dyn Listener,
    ) -> Result<String> {
        let settings = &self.pool.settings;
        let mut prompts = Prompts {
            host: self.host,
            lens: &session.lens()?,
            earlier: &|_, _| Ok(Vec::new()),
            occasion: instructions,
            message,
            is_local_only: self.is_local_only,
            tier: self.tier,
            max_tokens: settings.answer_tokens,
            memory_tokens: settings.memory_tokens,
            cache: Default::default(),
        };
        let answer = self.pool.cascade(session, self.models.clone(), &mut prompts, listener)?;
        Ok(answer.reply.text)
    }
}
