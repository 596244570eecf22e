//! Which tier a message belongs to, and the order in which models are tried for it.

use std::collections::BTreeSet;

use unicode_segmentation::UnicodeSegmentation;

use crate::{Model, Settings, Tier, settings::TagRule};

/// A longer message than this, in tokens, goes to the tier `reason` if no rule fits.
const LONG_MESSAGE_TOKENS: usize = 16_000;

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
    /// To the household's own models.
    LocalOnly,
    /// To the household's own models on this device.
    ThisDevice,
}

impl Privacy {
    /// Whether `model` may be sent a message of this privacy.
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
    /// How far the message may go.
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
    /// Why that tier was chosen.
    pub reason: String,
    /// The tags that the message's words give it.
    pub tags: Vec<&'static str>,
    /// About how many tokens the message takes.
    pub tokens: usize,
    /// How far it may go.
    pub privacy: Privacy,
    /// The models to try, in order, each with the step that it belongs to.
    pub models: Vec<(Model, &'static str)>,
}

/// The rule that applies to a message.
struct RuleMatch {
    tier: Tier,
    priority: i32,
    /// The rule's keyword that the message has.
    keyword: String,
}

/// The tags of a message with these `words`.
fn classify(words: &BTreeSet<String>) -> Vec<&'static str> {
    let has_any = |keywords: &str| keywords.split(' ').any(|keyword| words.contains(keyword));
    CLASSES.into_iter().filter(|(_, keywords)| has_any(keywords)).map(|(tag, _)| tag).collect()
}

impl Settings {
    /// The route of `signal` among `models`.
    pub fn route(&self, signal: Signal, models: &[Model]) -> Route {
        let mut words: BTreeSet<_> = signal.text.unicode_words().map(str::to_lowercase).collect();
        let tags = classify(&words);
        // A rule may name a tag as well as a word.
        words.extend(tags.iter().map(|tag| tag.to_string()));
        let tokens = signal.text.chars().count() / 4;
        let (tier, reason) = self.choose_tier(signal, &words, tokens);

        // Whoever chooses the tier `local` expects the message to stay local.
        let mut privacy = signal.privacy;
        if [Some(tier), signal.tier, signal.usual_tier].contains(&Some(Tier::Local)) {
            privacy = privacy.max(Privacy::LocalOnly);
        }

        let mut seen = BTreeSet::new();
        let models = self
            .candidates(tier, signal.usual_model, models)
            .into_iter()
            .filter(|(model, _)| privacy.admits(model) && seen.insert(&model.name))
            .map(|(model, step)| (model.clone(), step))
            .collect();
        Route { tier, reason, tags, tokens, privacy, models }
    }

    /// A message's tier, and the reason for it. The first test that applies decides.
    fn choose_tier(
        &self,
        signal: Signal,
        words: &BTreeSet<String>,
        tokens: usize,
    ) -> (Tier, String) {
        if signal.privacy == Privacy::LocalOnly {
            (Tier::Local, "it is local-only".to_owned())
        } else if signal.privacy == Privacy::ThisDevice {
            (Tier::Local, "it must stay on this device".to_owned())
        } else if let Some(tier) = signal.tier {
            (tier, "that was asked for".to_owned())
        } else if signal.usual_model.is_some() {
            (Tier::Custom, "the agent has a model of its own".to_owned())
        } else if let Some(RuleMatch { tier, keyword, .. }) = self.rule_for(words) {
            (tier, format!("a rule has the keyword {keyword:?}"))
        } else if tokens > LONG_MESSAGE_TOKENS {
            (Tier::Reason, "no rule fits, and it is long".to_owned())
        } else if let Some(tier) = signal.usual_tier {
            (tier, "no rule fits, and that is the agent's own".to_owned())
        } else {
            (Tier::Fast, "no rule fits, and it is short".to_owned())
        }
    }

    /// Of the rules that have one of `words`, the first with the highest priority.
    fn rule_for(&self, words: &BTreeSet<String>) -> Option<RuleMatch> {
        let built_in = RULES.map(|(tier, keywords)| TagRule {
            keywords: keywords.split(' ').map(str::to_owned).collect(),
            tier,
            priority: TagRule::usual_priority(),
        });
        let matches = self.rules.iter().chain(&built_in).filter_map(|rule| {
            let mut keywords = rule.keywords.iter().map(|keyword| keyword.trim().to_lowercase());
            let keyword = keywords.find(|keyword| words.contains(keyword))?;
            Some(RuleMatch { tier: rule.tier, priority: rule.priority, keyword })
        });
        // Of equals, `min_by_key` gives the first, where `max_by_key` would give the last.
        matches.min_by_key(|rule| std::cmp::Reverse(rule.priority))
    }

    /// Every model in the order of trying, each with the name of its step. A model may come twice.
    fn candidates<'a>(
        &'a self,
        tier: Tier,
        usual_model: Option<&str>,
        models: &'a [Model],
    ) -> Vec<(&'a Model, &'static str)> {
        let mut candidates = Vec::new();
        if tier == Tier::Custom
            && let Some(name) = usual_model
        {
            let own = models.iter().filter(|model| model.is_called(name));
            candidates.extend(own.map(|model| (model, "its tier")));
        }
        candidates.extend(self.of_tier(tier, models).map(|model| (model, "its tier")));
        candidates.extend(self.of_tier(Tier::Fast, models).map(|model| (model, "the fast tier")));

        // The last resort: local before remote, self-hosted before cloud, added before found.
        let mut others: Vec<_> = models.iter().collect();
        others.sort_by_key(|model| {
            (!model.is_local, model.provider.is_cloud(), model.is_found, model.provider)
        });
        candidates.extend(others.into_iter().map(|model| (model, "any other")));
        candidates
    }

    /// The models that the settings name for `tier`, and then those that were added to it.
    fn of_tier<'a>(&'a self, tier: Tier, models: &'a [Model]) -> impl Iterator<Item = &'a Model> {
        let names = self.tier_models.get(&tier).into_iter().flatten();
        let named = names.filter_map(|name| models.iter().find(|model| model.is_called(name)));
        named.chain(models.iter().filter(move |model| model.tiers.contains(&tier)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Provider;

    fn model(name: &str, provider: Provider, tiers: &[Tier]) -> Model {
        let server = Model::at(provider, provider.dialect(), provider.url().unwrap()).unwrap();
        Model {
            name: name.into(),
            id: name.into(),
            tiers: tiers.iter().copied().collect(),
            ..server
        }
    }

    fn tried(signal: Signal) -> Vec<String> {
        let models = [
            model("spare", Provider::Xai, &[]),
            model("own", Provider::Ollama, &[]),
            model("quick", Provider::OpenAi, &[Tier::Fast]),
            model("coder", Provider::Anthropic, &[Tier::Code]),
        ];
        let route = Settings::default().route(signal, &models);
        route.models.into_iter().map(|(model, _)| model.name).collect()
    }

    #[test]
    fn a_message_tries_its_tier_then_the_fast_tier_then_local_models() {
        let signal = Signal { text: "Please fix this", ..Signal::default() };
        assert_eq!(tried(signal), ["coder", "quick", "own", "spare"]);
        assert_eq!(
            tried(Signal { usual_model: Some("spare"), ..signal }),
            ["spare", "quick", "own", "coder"]
        );
    }

    #[test]
    fn a_local_message_never_falls_back_to_a_cloud() {
        let signal = Signal { text: "Please fix this", ..Signal::default() };
        assert_eq!(tried(Signal { privacy: Privacy::LocalOnly, ..signal }), ["own"]);
        assert_eq!(tried(Signal { usual_tier: Some(Tier::Local), ..signal }), ["own"]);
    }

    #[test]
    fn an_owner_s_rule_wins_unless_its_priority_is_lower() {
        let tier_with = |priority| {
            let mut settings = Settings::default();
            settings.rules.push(TagRule {
                keywords: vec!["Debug".into()],
                tier: Tier::Nuance,
                priority,
            });
            settings.route(Signal { text: "debug it", ..Signal::default() }, &[]).tier
        };
        assert_eq!(tier_with(TagRule::usual_priority()), Tier::Nuance);
        assert_eq!(tier_with(TagRule::usual_priority() - 1), Tier::Code);
    }
}
