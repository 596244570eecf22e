//! Having the agent answer a message.

use std::collections::BTreeSet;

use meshnode_consciousness::{Answer, Exchange};
use meshnode_error::Result;
use meshnode_identity::persona::Persona;
use meshnode_inference::{
    Error as ModelError, Failure, Privacy, Reply, Route, Signal, Tier, consensus,
};
use meshnode_memory::Lens;
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Reach, Session};
use meshnode_store::View;

use super::{
    Answered, Listener, Stable,
    conversations::{self, record},
    prompts::{Past, Prompts, REMEMBERED},
    turns::Heard,
};
use crate::{Legacy, ops::mask};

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
        session: &mut Session,
        stable: &Stable,
        text: &str,
        privacy: Privacy,
    ) -> Result<Route> {
        let profile = session.as_agent(|view, lens| Ok(Persona::of(view, lens.agent)?.profile))?;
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
pub(super) fn cleaned(
    mut text: String,
    unmasked: bool,
    session: &Session,
) -> Result<(String, bool)> {
    if unmasked && !session.caller().is_owner() {
        return Err(AccessError::OwnerOnly.into());
    } else if text.len() > consensus::MAX_BYTES {
        return Err(Legacy::BadInput("a message or an answer may have 256 KiB".into()).into());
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
    const EFFECT: Effect = Effect::Changes;
    type Output = Answered;

    fn run(self, session: &mut Checked<Self>) -> Result<Answered> {
        let Ask { text, conversation, choice, consensus, unmasked } = self.ask;
        let ((message, masked), name) =
            (cleaned(text, unmasked, session)?, conversations::checked(conversation.as_deref())?);
        if message.trim().is_empty() {
            return Err(Legacy::BadInput("the message is empty".into()).into());
        }
        let wish = session.scope_request();
        let lens = session.read(|view| {
            // An answer that could not be recorded would be paid for in vain.
            view.membership
                .is_member(view.device)
                .then_some(())
                .ok_or(meshnode_store::Error::Removed)?;
            Ok(wish.scope(view)?.lens)
        })?;
        let stays_local = session.call(super::StaysLocal(name.as_deref(), &choice))?;
        let privacy =
            choice.privacy().max(if stays_local { Privacy::LocalOnly } else { Privacy::Open });
        let is_attended = self.is_attended && session.caller().is_owner();
        let stable = Stable::of(session, is_attended)?;
        let Route { tier, privacy, models, .. } =
            choice.route(session, &stable, &message, privacy)?;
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
                return Err(Legacy::Cannot(
                    "a consensus takes from two to eight models; `meshnode model list` shows them"
                        .into(),
                )
                .into());
            }
            true => stable.gather(
                session,
                models,
                choice.models.len().max(2),
                &mut prompts,
                self.listener,
            )?,
            false => vec![stable.cascade(session, models, &mut prompts, self.listener)?],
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
                text: cleaned(text, unmasked, session)?.0.trim().to_owned(),
                tokens,
            });
        }
        let comparison =
            consensus.then(|| stable.compare(session, &mut exchange, &judges)).transpose()?;
        Ok(Answered {
            comparison,
            masked,
            cut: is_cut,
            tier: Some(tier),
            ..record(session, exchange)?
        })
    }
}

impl Operation for Ask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const REACH: Reach = Reach::Model;
    type Output = Answered;

    fn run(self, session: &mut Checked<Self>) -> Result<Answered> {
        session.call(Asking { ask: self, is_attended: false, listener: &mut () })
    }
}
