//! This device's models, and calling one of them within the budget.

use std::{env, io};

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_inference::{
    Error as ModelError, Failure, Model, Prompt, Provider, Reply, Settings, Tokens, found_models,
    usage,
};
use meshnode_session::Session;

/// Where this device's Ollama would be.
pub(super) fn ollama_host() -> String {
    let set = env::var("OLLAMA_HOST").ok().filter(|host| !host.trim().is_empty());
    set.or(Provider::Ollama.url().map(str::to_owned)).unwrap_or_default()
}

/// This device's models and settings, as they are now.
pub struct ModelPool {
    /// The settings for models.
    pub settings: Settings,
    /// The models that were added, and then those that were found.
    pub models: Vec<Model>,
    /// Whether a person has asked, and is waiting. All other calls have a budget.
    is_attended: bool,
    /// Held while a local model works, so that threads which share this take turns at those.
    throttle: std::sync::Mutex<()>,
}

impl ModelPool {
    /// Reads this device's models. No budget applies if a person is waiting.
    pub fn of(session: &mut Session, is_attended: bool) -> Result<Self> {
        let mut models = session.read(|view| Ok(Model::added(view)?))?;
        let settings = Settings::load(&session.home)?;
        if settings.find_ollama {
            for found in found_models(&ollama_host()) {
                let is_known = models
                    .iter()
                    .any(|model| model.is_called(&found.name) || model.is_called(&found.id));
                if !is_known {
                    models.push(found);
                }
            }
        }
        Ok(Self { settings, models, is_attended, throttle: Default::default() })
    }

    /// A pool with no models, for work that must ask none.
    pub(crate) fn empty() -> Self {
        Self {
            settings: Settings::default(),
            models: Vec::new(),
            is_attended: false,
            throttle: Default::default(),
        }
    }

    /// Finds the model called `name`, here or by its server.
    pub fn named(&self, name: &str) -> Result<&Model> {
        let by_name = self.models.iter().find(|model| model.name.eq_ignore_ascii_case(name.trim()));
        if let Some(model) = by_name.or(self.models.iter().find(|model| model.is_called(name))) {
            return Ok(model);
        }
        if self.models.is_empty() {
            return Err(ModelError::NoModel.into());
        }
        let known = self.models.iter().map(|model| model.name.clone()).collect();
        let what = Noun::new("model").added_by("model add");
        Err(UnknownName { what, name: name.to_owned(), known }.into())
    }

    /// The models of a route. Fails if it has none.
    pub(crate) fn some_of(&self, route: Vec<(Model, &str)>) -> Result<Vec<Model>> {
        if route.is_empty() {
            // Only privacy keeps every one of a device's models off a route.
            let why =
                if self.models.is_empty() { ModelError::NoModel } else { ModelError::NoLocalModel };
            return Err(why.into());
        }
        Ok(route.into_iter().map(|(model, _)| model).collect())
    }

    /// Sets aside what `prompt` may cost, if that counts against the budget.
    pub(crate) fn reserve(
        &self,
        session: &mut Session,
        model: &Model,
        prompt: &Prompt,
    ) -> Result<Result<Option<usage::Reserved>, Failure>> {
        if self.is_attended || model.is_local {
            return Ok(Ok(None));
        }
        let most = prompt.size() + u64::from(prompt.max_tokens);
        let reserved = session
            .write(|writer| Ok(usage::reserve(writer, most, self.settings.daily_budget)?))?;
        Ok(reserved.map(Some).ok_or(Failure::OverBudget))
    }

    /// Counts what a call used, in place of what was set aside for it.
    pub(crate) fn settle(
        session: &mut Session,
        model: &Model,
        reserved: Option<usage::Reserved>,
        reply: &Result<Reply, Failure>,
    ) -> Result<()> {
        let used = match reply {
            Ok(reply) => reply.tokens,
            Err(Failure::Unreachable(_) | Failure::Status(..) | Failure::NotLocal) => {
                Tokens::default()
            }
            // It may have been charged for, so what was set aside stays spent.
            Err(_) => return Ok(()),
        };
        if reserved.is_none() && used == Tokens::default() {
            return Ok(());
        }
        session.write(|writer| Ok(usage::settle(writer, model, reserved, used)?))
    }

    /// Asks one model, within the budget, and counts what that used.
    ///
    /// `sink` is given the answer as it comes. The inner error is the model's own failure.
    pub fn call(
        &self,
        session: &mut Session,
        model: &Model,
        prompt: &Prompt,
        sink: &mut dyn FnMut(&str) -> io::Result<()>,
    ) -> Result<Result<Reply, Failure>> {
        let reserved = match self.reserve(session, model, prompt)? {
            Ok(reserved) => reserved,
            Err(why) => return Ok(Err(why)),
        };
        let _throttle = if model.is_local { Some(self.throttle.lock()) } else { None };
        let reply = model.ask(prompt, &self.settings, sink);
        Self::settle(session, model, reserved, &reply)?;
        Ok(reply)
    }
}
