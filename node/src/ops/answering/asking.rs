//! Having the agent answer a message.

use std::collections::BTreeSet;

use meshnode_consciousness::{Answer, Exchange};
use meshnode_identity::persona::Persona;
use meshnode_inference::{
    Error as ModelError, Failure, Privacy, Reply, Route, Signal, Tier, consensus,
};
use meshnode_memory::Lens;
use meshnode_store::View;

use super::{
    Answered, Listener, Stable,
    conversations::{self, record},
    prompts::{Past, Prompts, REMEMBERED},
    turns::Heard,
};
use crate::{Authority, Error, Node, Operation, Result, ops::mask};

/// What a caller says of which model is to answer.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Choice {
    /// Ask this model, and no other; may be repeated [default: by the route]
    #[arg(long = "model", value_name = "NAME", conflicts_with = "tier")]
    pub models: Vec<String>,
    /// Route it as fast, code, reason, nuance or local [default: by its words]
    #[arg(long)]
    pub tier: Option<Tier>,
    /// Let only the household's own models have it, and the rest of its conversation
    #[arg(long)]
    pub local_only: bool,
    /// Likewise, and only models on this very device
    #[arg(long)]
    pub this_device: bool,
}

impl Choice {
    /// How far it lets a message go.
    pub fn privacy(&self) -> Privacy {
        match self {
            Self { this_device: true, .. } => Privacy::ThisDevice,
            Self { local_only: true, .. } | Self { tier: Some(Tier::Local), .. } => {
                Privacy::LocalOnly
            }
            _ => Privacy::Open,
        }
    }

    pub(super) fn route(
        &self,
        node: &mut Node,
        stable: &Stable,
        text: &str,
        privacy: Privacy,
    ) -> Result<Route> {
        let profile = node.as_agent(|view, lens| Ok(Persona::of(view, lens.agent)?.profile))?;
        let signal = Signal {
            text,
            privacy,
            tier: self.tier,
            usual_tier: profile.tier,
            usual_model: profile.model.as_deref(),
        };
        let mut route = stable.settings.route(signal, &stable.models);
        if !self.models.is_empty() {
            let named = self
                .models
                .iter()
                .map(|name| Ok((stable.named(name)?.clone(), "it was asked for")));
            route.models = named.collect::<Result<_>>()?;
            if let Some((model, _)) =
                route.models.iter().find(|(model, _)| !route.privacy.admits(model))
            {
                return Err(
                    ModelError::NoAnswer(vec![(model.name.clone(), Failure::NotLocal)]).into()
                );
            }
        }
        Ok(route)
    }
}

/// Has the agent answer, with what it remembers. The exchange is recorded only once it is whole.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Ask {
    /// The message; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// Go on with the conversation of this name, or start it [default: it stands alone]
    #[arg(long, value_name = "NAME")]
    pub conversation: Option<String>,
    /// See [`Choice`].
    #[command(flatten)]
    pub choice: Choice,
    /// Ask two models at once, or all that are named, and compare their answers
    #[arg(long)]
    pub consensus: bool,
    /// Send and keep what looks like a credential as it is
    #[arg(long)]
    pub unmasked: bool,
}

/// An [`Ask`] whose caller follows it.
pub struct Asking<'a> {
    /// What is asked.
    pub ask: Ask,
    /// Whether a person is waiting for it, so that no budget applies.
    pub is_attended: bool,
    /// Told of the answer as it comes.
    pub listener: &'a mut dyn Listener,
}

/// `text` as it is sent and kept, and whether a credential in it was masked.
pub(super) fn cleaned(mut text: String, unmasked: bool, node: &Node) -> Result<(String, bool)> {
    if unmasked && node.caller < Authority::Owner {
        return Err(Error::OwnerOnly);
    } else if text.len() > consensus::MAX_BYTES {
        return Err(Error::BadInput("a message or an answer may have 256 KiB".into()));
    }
    let masked = !unmasked && mask([&mut text]);
    Ok((text, masked))
}

/// An exchange of the agent of `lens` that stands alone, and has no answer yet.
pub(super) fn begun(lens: &Lens, message: String) -> Exchange {
    let (conversation, turn, answers, tools, verdict, is_local_only, sources, time) =
        Default::default();
    let (agent, context, device) =
        (lens.agent, lens.context.clone(), meshnode_proto::PublicKey([0; 32]));
    Exchange {
        agent,
        conversation,
        context,
        turn,
        message,
        answers,
        tools,
        verdict,
        is_local_only,
        sources,
        device,
        time,
    }
}

impl Operation for Asking<'_> {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Answered;

    fn run(self, node: &mut Node) -> Result<Answered> {
        let Ask { text, conversation, choice, consensus, unmasked } = self.ask;
        let ((message, masked), name) =
            (cleaned(text, unmasked, node)?, conversations::checked(conversation.as_deref())?);
        if message.trim().is_empty() {
            return Err(Error::BadInput("the message is empty".into()));
        }
        let wish = node.wish();
        let lens = node.read(|view| {
            // An answer that could not be recorded would be paid for in vain.
            view.membership
                .is_member(view.device)
                .then_some(())
                .ok_or(meshnode_store::Error::Removed)?;
            Ok(wish.scope(view)?.lens)
        })?;
        let stays_local = super::StaysLocal(name.as_deref(), &choice).run(node)?;
        let privacy =
            choice.privacy().max(if stays_local { Privacy::LocalOnly } else { Privacy::Open });
        let stable = Stable::of(node, self.is_attended && node.caller == Authority::Owner)?;
        let Route { tier, privacy, models, .. } = choice.route(node, &stable, &message, privacy)?;
        let models = stable.some_of(models)?;
        let earlier = |view: &View, local: bool| {
            let (conversation, count) = (
                conversations::within(&lens, name.as_deref()),
                name.as_ref().map_or(0, |_| REMEMBERED),
            );
            let past = |(id, it): (_, Exchange)| Past {
                id,
                answer: it.best().map(|best| best.text.clone()).unwrap_or_default(),
                is_local_only: it.is_local_only,
                message: it.message,
            };
            Ok(conversation
                .latest(view, count, local && lens.sees_local)?
                .into_iter()
                .map(past)
                .collect())
        };
        let mut prompts = Prompts {
            lens: &lens,
            earlier: &earlier,
            occasion: "",
            message: &message,
            is_local_only: privacy > Privacy::Open,
            tier,
            max_tokens: if consensus {
                consensus::allowance(&message)
            } else {
                stable.settings.answer_tokens
            },
            memory_tokens: stable.settings.memory_tokens,
            made: Default::default(),
            sources: Default::default(),
        };
        let heard = match consensus {
            true if !(2..=consensus::MAX_ANSWERS).contains(&models.len())
                && (models.len() < 2 || !choice.models.is_empty()) =>
            {
                return Err(Error::Cannot(
                    "a consensus takes from two to eight models; `meshnode model list` shows them"
                        .into(),
                ));
            }
            true => stable.gather(
                node,
                models,
                choice.models.len().max(2),
                &mut prompts,
                self.listener,
            )?,
            false => vec![stable.cascade(node, models, &mut prompts, self.listener)?],
        };
        let (is_local_only, is_cut) =
            (heard.iter().any(|it| it.is_local_only), heard.iter().any(|it| it.reply.is_cut));
        // See `Exchange::names_its_history`.
        let mut sources = BTreeSet::from([lens.agent]);
        sources.extend(heard.iter().flat_map(|heard| &heard.sources));
        let mut exchange = Exchange {
            conversation: name.clone(),
            is_local_only,
            sources: sources.into_iter().collect(),
            ..begun(&lens, message)
        };
        let judges = Vec::from_iter(heard.iter().rev().map(|it| it.model.clone()));
        for Heard { model, reply: Reply { text, tokens, .. }, tools, .. } in heard {
            exchange.tools.extend(tools);
            exchange.answers.push(Answer {
                model: Some(model.name),
                text: cleaned(text, unmasked, node)?.0.trim().to_owned(),
                tokens,
            });
        }
        let comparison =
            consensus.then(|| stable.compare(node, &mut exchange, &judges)).transpose()?;
        Ok(Answered {
            comparison,
            masked,
            cut: is_cut,
            tier: Some(tier),
            ..record(node, exchange)?
        })
    }
}

impl Operation for Ask {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Answered;

    fn run(self, node: &mut Node) -> Result<Answered> {
        Asking { ask: self, is_attended: false, listener: &mut () }.run(node)
    }
}
