//! Which tier a message belongs to, and the order in which models are tried for it.

use std::collections::BTreeSet;

use unicode_segmentation::UnicodeSegmentation;

use crate::{Model, Settings, Tier, settings::TagRule};

/// A longer message than this, in tokens, goes to the tier `reason` if no rule fits.
const LONG: usize = 16_000;

/// Each tag, with the words that give it.
const CLASSES: [(&str, &str); 4] = [
    ("code", "code debug fix implement refactor test bug function compile"),
    ("analyze", "analyze analyse explain why architecture design plan compare"),
    ("creative", "write creative email letter story poem"),
    ("simple", "hi hello hey thanks ok yes no ack"),
];

/// The rules that come after the owner's.
const RULES: [(Tier, &str); 4] = [
    (Tier::Code, "code refactor debug test implement"),
    (Tier::Reason, "architecture design analyze research plan"),
    (Tier::Nuance, "marketing creative email copy comms writing"),
    (Tier::Fast, "format rename lint simple trivial"),
];

/// How far a message may go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Privacy {
    /// To any model that the owner has added.
    #[default]
    Open,
    /// To the household's own.
    LocalOnly,
    /// To those on this very device.
    ThisDevice,
}

impl Privacy {
    /// Whether `model` may have it.
    pub fn admits(self, model: &Model) -> bool {
        match self {
            Self::Open => true,
            Self::LocalOnly => model.is_local,
            Self::ThisDevice => model.is_local && model.is_on_this_device(),
        }
    }
}

/// What is known of a message.
#[derive(Debug, Clone, Copy, Default)]
pub struct Signal<'a> {
    /// Its text.
    pub text: &'a str,
    /// See [`Privacy`].
    pub privacy: Privacy,
    /// The tier that the caller has chosen.
    pub tier: Option<Tier>,
    /// The agent's own tier, for when no rule fits.
    pub usual_tier: Option<Tier>,
    /// The agent's own model, which is then tried first.
    pub usual_model: Option<&'a str>,
}

/// Where a message goes.
#[derive(Clone)]
pub struct Route {
    /// Its tier.
    pub tier: Tier,
    /// Why that.
    pub reason: String,
    /// What the classifier made of it.
    pub tags: Vec<&'static str>,
    /// About how long it is.
    pub tokens: usize,
    /// How far it may go.
    pub privacy: Privacy,
    /// The models to try, in order, each with the step that it belongs to.
    pub models: Vec<(Model, &'static str)>,
}

impl Settings {
    /// The tier of the first rule of the highest priority that has one of `words`, and that word.
    fn rule_for(&self, words: &BTreeSet<String>) -> Option<(Tier, String)> {
        let usual = RULES.map(|(tier, keywords)| TagRule {
            keywords: keywords.split(' ').map(str::to_owned).collect(),
            tier,
            priority: TagRule::usual_priority(),
        });
        let fitting = self.rules.iter().chain(&usual).filter_map(|rule| {
            let mut keywords = rule.keywords.iter().map(|keyword| keyword.trim().to_lowercase());
            Some((rule.priority, rule.tier, keywords.find(|keyword| words.contains(keyword))?))
        });
        fitting
            .min_by_key(|(priority, ..)| std::cmp::Reverse(*priority))
            .map(|(_, tier, word)| (tier, word))
    }

    fn of_tier<'a>(&'a self, tier: Tier, models: &'a [Model]) -> impl Iterator<Item = &'a Model> {
        let named = self.tier_models.get(&tier).into_iter().flatten();
        let named = named.filter_map(|name| models.iter().find(|model| model.is_called(name)));
        named.chain(models.iter().filter(move |model| model.tiers.contains(&tier)))
    }

    /// The route of `signal` among `models`.
    pub fn route(&self, signal: Signal, models: &[Model]) -> Route {
        let mut words = BTreeSet::from_iter(signal.text.unicode_words().map(str::to_lowercase));
        let is_of =
            |(_, keywords): &(_, &str)| keywords.split(' ').any(|word| words.contains(word));
        let tags = Vec::from_iter(CLASSES.into_iter().filter(is_of).map(|(tag, _)| tag));
        words.extend(tags.iter().map(|tag| tag.to_string()));
        let tokens = signal.text.chars().count() / 4;
        let (tier, reason) =
            match (signal.privacy, signal.tier, self.rule_for(&words), signal.usual_tier) {
                (Privacy::LocalOnly, ..) => (Tier::Local, "it is local-only".to_owned()),
                (Privacy::ThisDevice, ..) => {
                    (Tier::Local, "it must stay on this device".to_owned())
                }
                (_, Some(tier), ..) => (tier, "that was asked for".to_owned()),
                _ if signal.usual_model.is_some() => {
                    (Tier::Custom, "the agent has a model of its own".to_owned())
                }
                (_, _, Some((tier, word)), _) => (tier, format!("a rule has the keyword {word:?}")),
                _ if tokens > LONG => (Tier::Reason, "no rule fits, and it is long".to_owned()),
                (.., Some(tier)) => (tier, "no rule fits, and that is the agent's own".to_owned()),
                _ => (Tier::Fast, "no rule fits, and it is short".to_owned()),
            };
        // Choosing the tier `local` is a promise too.
        let is_meant_local =
            [Some(tier), signal.tier, signal.usual_tier].contains(&Some(Tier::Local));
        let privacy =
            signal.privacy.max(if is_meant_local { Privacy::LocalOnly } else { Privacy::Open });
        let own = models.iter().filter(|model| {
            tier == Tier::Custom && signal.usual_model.is_some_and(|name| model.is_called(name))
        });
        let mut others = Vec::from_iter(models);
        others.sort_by_key(|model| {
            (!model.is_local, model.provider.is_cloud(), model.is_found, model.provider)
        });
        let steps = own.chain(self.of_tier(tier, models)).map(|model| (model, "its tier"));
        let steps =
            steps.chain(self.of_tier(Tier::Fast, models).map(|model| (model, "the fast tier")));
        let steps = steps.chain(others.into_iter().map(|model| (model, "any other")));
        let mut seen = BTreeSet::new();
        let models = steps.filter(|(model, _)| privacy.admits(model) && seen.insert(&model.name));
        Route {
            tier,
            reason,
            tags,
            tokens,
            privacy,
            models: models.map(|(model, step)| (model.clone(), step)).collect(),
        }
    }
}
