//! Adding, listing and trying this device's models.

use std::collections::BTreeSet;

use meshnode_consciousness::models::{ModelPool, NewModel};
use meshnode_error::{Noun, Result};
use meshnode_inference::{
    Dialect, Error as ModelError, Model, Prompt, Provider, Settings, Tier, Tokens, usage::Day,
};
use meshnode_proto::millis::SECOND;
use meshnode_session::{Authority, Checked, Effect, Operation, Reach, Scoping};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::asking::Choice;
use crate::{entry::at_most_one, ops::from_text};

/// What a model is asked when it is tested.
const GREETING: &str = "Say hello in three words.";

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
    /// Where its server is.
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
        let mut tiers: BTreeSet<Tier> = model.tiers.iter().copied().collect();
        // The settings may name the model for further tiers.
        for (tier, names) in &settings.tier_models {
            if names.iter().any(|name| model.is_called(name)) {
                tiers.insert(*tier);
            }
        }
        Self {
            name: model.name.clone(),
            id: model.id.clone(),
            provider: model.provider,
            dialect: model.dialect,
            url: model.url.clone(),
            local: model.is_local,
            found: model.is_found,
            has_key: model.has_key(),
            tiers,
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
        let ModelPool { settings, models, .. } = ModelPool::of(session, false)?;
        let now = session.ambient.now();
        let day = session.read(|view| Ok(Day::of(view, now)?))?;
        Ok(models.iter().map(|model| ModelEntry::of(model, &settings, &day)).collect())
    }
}

/// Adds a model to this device, in place of any of its name.
#[derive(Clone, clap::Args, Deserialize, JsonSchema)]
pub struct AddModel {
    /// ollama, llamacpp, compatible, openai, anthropic, xai, moonshot or nvidia
    #[serde(deserialize_with = "from_text::one")]
    #[schemars(with = "String")]
    pub provider: Provider,
    /// The model, as its server calls it [default: its only one]
    #[schemars(extend("x-keeps-empty" = true))]
    pub model: Option<String>,
    /// Where the server is [default: the provider's usual place]
    #[arg(long)]
    #[schemars(extend("x-keeps-empty" = true))]
    pub url: Option<String>,
    /// What to call it here [default: as its server does]
    #[arg(long)]
    #[schemars(extend("x-keeps-empty" = true))]
    pub name: Option<String>,
    /// fast, code, reason, nuance or local; may be repeated [default: it is tried after those that have one]
    #[arg(long = "tier", value_name = "TIER")]
    #[serde(default, deserialize_with = "from_text::list")]
    #[schemars(with = "Vec<String>", extend("x-alias" = "tier", "x-keeps-empty" = true))]
    pub tiers: Vec<Tier>,
    /// It is the household's own, and may have what is local-only
    #[arg(long, conflicts_with = "not_local")]
    #[serde(default)]
    pub local: bool,
    /// It is not, though it is on this device
    #[arg(long)]
    #[serde(default)]
    pub not_local: bool,
    /// ollama, openai or anthropic [default: the provider's own]
    #[arg(long)]
    #[serde(default, deserialize_with = "from_text::optional")]
    #[schemars(with = "Option<String>", extend("x-keeps-empty" = true))]
    pub dialect: Option<Dialect>,
    /// Its key. With none, it takes that of a model from the same server.
    #[arg(skip)]
    #[schemars(description = "Its key", extend("x-keeps-empty" = true))]
    pub key: Option<String>,
}

impl Operation for AddModel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    const REACH: Reach = Reach::Model;
    type Output = ModelEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ModelEntry> {
        at_most_one(&[("local", self.local), ("not_local", self.not_local)])?;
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
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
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
            let noun = Noun::new("added model").added_by("model add");
            let model = noun.find(&self.name, Model::added(writer)?, |model| &model.name)?;
            model.remove(writer)?;
            Ok(ModelEntry::of(&model, &Settings::default(), &Day::default()))
        })
    }
}

/// Has models answer a greeting, with no memory in the prompt.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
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
        // Added models come first, so the first is a found one only if none was added.
        let are_found = pool.models.first().ok_or(ModelError::NoModel)?.is_found;
        let chosen = match self.name {
            Some(name) => vec![pool.named(&name)?],
            None => pool.models.iter().filter(|model| model.is_found == are_found).collect(),
        };
        let prompt = Prompt::bare(GREETING, pool.settings.answer_tokens);
        let mut results = Vec::new();
        for model in chosen {
            let start = session.ambient.now();
            let reply = pool.call(session, model, &prompt, &mut |_| Ok(()))?;
            let seconds = (session.ambient.now().0 - start.0) as f64 / SECOND as f64;
            let detail = match &reply {
                Ok(reply) => reply.text.trim().to_owned(),
                Err(why) => why.to_string(),
            };
            results.push(ModelTested {
                name: model.name.clone(),
                ok: reply.is_ok(),
                detail,
                seconds,
            });
        }
        Ok(results)
    }
}

/// Says which models a message would go to, and why. It asks none.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct RouteMessage {
    /// The message; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// Which models may answer.
    #[command(flatten)]
    #[serde(flatten)]
    pub choice: Choice,
}

/// A message's route.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ModelRoute {
    /// Its tier.
    pub tier: Tier,
    /// Why it has that tier.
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
        self.choice.check()?;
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
