//! Asking models in the course of other work, which records no exchange.

use meshnode_error::Result;
use meshnode_inference::{Model, Privacy, Route, Tier};
use meshnode_session::Session;

use super::{Choice, Listener, Stable, prompts::Prompts};

/// The models for one piece of work. Several threads may ask them.
pub(crate) struct Counsel {
    stable: Stable,
    models: Vec<Model>,
    tier: Tier,
    pub is_local_only: bool,
}

impl Counsel {
    pub fn of(session: &mut Session, choice: &Choice, is_attended: bool) -> Result<Self> {
        let (stable, choice) = (
            Stable::of(session, is_attended)?,
            Choice { tier: choice.tier.or(Some(Tier::Code)), ..choice.clone() },
        );
        let Route { tier, privacy, models, .. } =
            choice.route(session, &stable, "", choice.privacy())?;
        Ok(Self {
            models: stable.some_of(models)?,
            stable,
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
        let settings = &self.stable.settings;
        let mut prompts = Prompts {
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
        Ok(self.stable.cascade(session, self.models.clone(), &mut prompts, listener)?.reply.text)
    }
}
