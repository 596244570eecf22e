//! Choosing the models that a message goes to.

use meshnode_error::Result;
use meshnode_identity::persona::Persona;
use meshnode_inference::{Error as ModelError, Failure, Model, Privacy, Route, Signal, Tier};
use meshnode_session::Session;

use super::ModelPool;

/// What a caller says of which model is to answer.
#[derive(Debug, Clone)]
pub struct ModelRequest {
    /// The models to ask, and no others. With none, the route decides.
    pub names: Vec<String>,
    /// The tier to route the message as. With none, its words decide.
    pub tier: Option<Tier>,
    /// How far the message may go.
    pub privacy: Privacy,
}

impl ModelRequest {
    /// A request that leaves all but `privacy` to the route.
    pub fn any(privacy: Privacy) -> Self {
        Self { names: Vec::new(), tier: None, privacy }
    }

    /// The same request, for `tier` unless it names another.
    pub fn or_tier(&self, tier: Tier) -> Self {
        Self { tier: self.tier.or(Some(tier)), ..self.clone() }
    }

    /// The models to try for `text`, in order.
    pub fn route(&self, session: &mut Session, pool: &ModelPool, text: &str) -> Result<Route> {
        let profile =
            session.read_as_agent(|view, lens| Ok(Persona::of(view, lens.agent)?.profile))?;
        let signal = Signal {
            text,
            privacy: self.privacy,
            tier: self.tier,
            usual_tier: profile.tier,
            usual_model: profile.model.as_deref(),
        };
        let mut route = pool.settings.route(signal, &pool.models);
        if self.names.is_empty() {
            return Ok(route);
        }
        route.models.clear();
        for name in &self.names {
            route.models.push((pool.named(name)?.clone(), "it was asked for"));
        }
        // Naming a model does not lift a message's privacy.
        let barred = route.models.iter().find(|(model, _)| !route.privacy.admits(model));
        if let Some((model, _)) = barred {
            return Err(ModelError::NoAnswer(vec![(model.name.clone(), Failure::NotLocal)]).into());
        }
        Ok(route)
    }
}

/// The model that a greeting would go to, if this device has any.
pub fn first_model(session: &mut Session) -> Result<Option<Model>> {
    let ModelPool { settings, models, .. } = ModelPool::of(session, false)?;
    let signal = Signal {
        text: "",
        privacy: Privacy::Open,
        tier: None,
        usual_tier: None,
        usual_model: None,
    };
    Ok(settings.route(signal, &models).models.into_iter().next().map(|(model, _)| model))
}
