//! Adding, listing and trying this device's models.

use std::collections::BTreeSet;

use meshnode_consciousness::models::{ModelPool, NewModel};
use meshnode_error::{Noun, Result};
use meshnode_inference::{
    Dialect, Error as ModelError, Model, Prompt, Provider, Settings, Tier, Tokens, usage::Day,
};
use meshnode_session::{Authority, Checked, Effect, Operation, Reach, Scoping};
use schemars::JsonSchema;
use serde::Serialize;

use super::asking::Choice;

/// One model.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ModelEntry {
    /// What it is called here.
    pub name: String,
    /// What its server calls it.
    pub id: String,
    /// Who serves it.
    pub provider: Provider,
    /// The shape of its requests.
    pub dialect: Dialect,
    /// Where.
    pub url: String,
    /// Whether it is the household's own, and may have what is local-only.
    pub local: bool,
    /// Whether it was found at this device's Ollama, and not added.
    pub found: bool,
    /// Whether this device holds a key for it.
    pub has_key: bool,
    /// The tiers that it serves.
    pub tiers: BTreeSet<Tier>,
    /// What it has used today, by UTC, on this device.
    pub tokens_today: Tokens,
}

impl ModelEntry {
    fn of(model: &Model, settings: &Settings, day: &Day) -> Self {
        let named = settings
            .tier_models
            .iter()
            .filter(|(_, names)| names.iter().any(|name| model.is_called(name)));
        Self {
            name: model.name.clone(),
            id: model.id.clone(),
            provider: model.provider,
            dialect: model.dialect,
            url: model.url.clone(),
            local: model.is_local,
            found: model.is_found,
            has_key: model.has_key(),
            tiers: named.map(|(tier, _)| tier).chain(&model.tiers).copied().collect(),
            tokens_today: day.models.get(&model.name).copied().unwrap_or_default(),
        }
    }
}

/// Lists this device's models.
pub struct Models;

impl Operation for Models {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ModelEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ModelEntry>> {
        let (ModelPool { settings, models, .. }, now) =
            (ModelPool::of(session, false)?, session.ambient.now());
        let day = session.read(|view| Ok(Day::of(view, now)?))?;
        Ok(models.iter().map(|model| ModelEntry::of(model, &settings, &day)).collect())
    }
}

/// Adds a model to this device, in place of any of its name.
#[derive(Clone, clap::Args)]
pub struct AddModel {
    /// ollama, llamacpp, compatible, openai, anthropic, xai, moonshot or nvidia
    pub provider: Provider,
    /// The model, as its server calls it [default: its only one]
    pub model: Option<String>,
    /// Where the server is [default: the provider's usual place]
    #[arg(long)]
    pub url: Option<String>,
    /// What to call it here [default: as its server does]
    #[arg(long)]
    pub name: Option<String>,
    /// fast, code, reason, nuance or local; may be repeated [default: it is tried after those that have one]
    #[arg(long = "tier", value_name = "TIER")]
    pub tiers: Vec<Tier>,
    /// It is the household's own, and may have what is local-only
    #[arg(long, conflicts_with = "not_local")]
    pub local: bool,
    /// It is not, though it is on this device
    #[arg(long)]
    pub not_local: bool,
    /// ollama, openai or anthropic [default: the provider's own]
    #[arg(long)]
    pub dialect: Option<Dialect>,
    /// Its key. With none, it takes that of a model from the same server.
    #[arg(skip)]
    pub key: Option<String>,
}

impl Operation for AddModel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    const REACH: Reach = Reach::Model;
    type Output = ModelEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ModelEntry> {
        let settings = Settings::load(&session.home)?;
        let is_local = match self {
            Self { not_local: true, .. } => Some(false),
            Self { local: true, .. } => Some(true),
            _ => None,
        };
        let Self { provider, url, name, tiers, dialect, key, model: id, .. } = self;
        let model =
            NewModel { provider, id, url, name, tiers, is_local, dialect, key }.look_up(session)?;
        session.write(|writer| {
            model.save(writer)?;
            Ok(ModelEntry::of(&model, &settings, &Day::of(writer, writer.now())?))
        })
    }
}

/// Takes a model off this device's list, with its key unless another model has that too.
#[derive(Debug, clap::Args)]
pub struct RemoveModel {
    /// Its name
    pub name: String,
}

impl Operation for RemoveModel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = ModelEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ModelEntry> {
        session.write(|writer| {
            let model = Noun::new("added model").added_by("model add").find(
                &self.name,
                Model::added(writer)?,
                |model| &model.name,
            )?;
            model.remove(writer)?;
            Ok(ModelEntry::of(&model, &Settings::default(), &Day::default()))
        })
    }
}

/// Has models answer a greeting, with no memory in the prompt.
#[derive(Debug, clap::Args)]
pub struct TestModel {
    /// Its name [default: each that was added, or else each that is found]
    pub name: Option<String>,
}

/// How one model did.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ModelTested {
    /// Its name.
    pub name: String,
    /// Whether it answered.
    pub ok: bool,
    /// What it said, or else why it did not.
    pub detail: String,
    /// How long that took.
    pub seconds: f64,
}

impl Operation for TestModel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    const REACH: Reach = Reach::Model;
    type Output = Vec<ModelTested>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ModelTested>> {
        let pool = ModelPool::of(session, true)?;
        let are_found = pool.models.first().ok_or(ModelError::NoModel)?.is_found;
        let chosen = match self.name {
            Some(name) => vec![pool.named(&name)?],
            None => pool.models.iter().filter(|model| model.is_found == are_found).collect(),
        };
        let (prompt, mut results) =
            (Prompt::bare("Say hello in three words.", pool.settings.answer_tokens), Vec::new());
        for model in chosen {
            let start = session.ambient.now();
            let reply = pool.call(session, model, &prompt, &mut |_| Ok(()))?;
            let (ok, seconds) =
                (reply.is_ok(), (session.ambient.now().0 - start.0) as f64 / 1000.0);
            let detail =
                reply.map_or_else(|why| why.to_string(), |reply| reply.text.trim().to_owned());
            results.push(ModelTested { name: model.name.clone(), ok, detail, seconds });
        }
        Ok(results)
    }
}

/// Says which models a message would go to, and why. It asks none.
#[derive(Debug, clap::Args)]
pub struct RouteMessage {
    /// The message; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// See [`Choice`].
    #[command(flatten)]
    pub choice: Choice,
}

/// A message's route.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ModelRoute {
    /// Its tier.
    pub tier: Tier,
    /// Why that.
    pub reason: String,
    /// What the classifier made of it.
    pub tags: Vec<&'static str>,
    /// About how long it is.
    pub tokens: usize,
    /// The models, in the order in which they would be tried.
    pub models: Vec<RouteStep>,
}

/// One model on a route.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RouteStep {
    /// Its name.
    pub name: String,
    /// Why it is there.
    pub step: &'static str,
    /// Whether it is the household's own.
    pub local: bool,
}

impl Operation for RouteMessage {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = ModelRoute;

    fn run(self, session: &mut Checked<Self>) -> Result<ModelRoute> {
        let pool = ModelPool::of(session, false)?;
        let route = self.choice.request().route(session, &pool, &self.text)?;
        let models = route.models.into_iter().map(|(model, step)| RouteStep {
            name: model.name,
            step,
            local: model.is_local,
        });
        Ok(ModelRoute {
            tier: route.tier,
            reason: route.reason,
            tags: route.tags,
            tokens: route.tokens,
            models: models.collect(),
        })
    }
}
