//! Having the agent answer a question, with what it remembers.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_inference::{
    Privacy, Reply, Route, Tier,
    consensus::{self, Comparison},
};
use meshnode_session::Session;
use meshnode_store::View;

use super::{
    Listener, ModelAnswer, PastExchange, Prompts, REMEMBERED, Recorded, TurnError, cleaned,
    conversation_name,
    recording::{begun, record},
    stays_local,
};
use crate::{
    Answer, Conversation, Exchange, Host,
    models::{ModelPool, ModelRequest},
};

/// A message for the agent to answer now.
pub struct Question {
    /// The message.
    pub text: String,
    /// The name of its conversation, unless it stands alone.
    pub conversation: Option<String>,
    /// Which models are to answer.
    pub models: ModelRequest,
    /// Whether several answer at once, and their answers are compared.
    pub consensus: bool,
    /// Whether what looks like a credential is sent and kept as it is.
    pub unmasked: bool,
    /// Whether a person is waiting for the answer, so that no budget applies.
    pub is_attended: bool,
}

/// What came of a [`Question`].
pub struct Asked {
    /// The exchange, as it is in the log.
    pub recorded: Recorded,
    /// The tier that it was routed as.
    pub tier: Tier,
    /// Whether an answer stops at the limit of tokens.
    pub is_cut: bool,
    /// Whether a credential in the message was masked.
    pub masked: bool,
    /// How several answers compared.
    pub comparison: Option<Comparison>,
}

impl Question {
    /// Has the agent answer. The exchange is recorded only once it is whole.
    pub fn ask(
        self,
        session: &mut Session,
        host: &dyn Host,
        listener: &mut dyn Listener,
    ) -> Result<Asked> {
        let Self { text, conversation, models: mut request, consensus, unmasked, is_attended } =
            self;
        let ((message, masked), name) =
            (cleaned(text, unmasked, session)?, conversation_name(conversation.as_deref())?);
        if message.trim().is_empty() {
            return Err(TurnError::EmptyMessage.into());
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
        let stays_local = stays_local(session, name.as_deref(), request.privacy)?;
        request.privacy =
            request.privacy.max(if stays_local { Privacy::LocalOnly } else { Privacy::Open });
        let is_attended = is_attended && session.caller().is_owner();
        let pool = ModelPool::of(session, is_attended)?;
        let Route { tier, privacy, models, .. } = request.route(session, &pool, &message)?;
        let models = pool.some_of(models)?;
        let earlier = |view: &View, local: bool| {
            let (conversation, count) = (
                Conversation::within(&lens, name.as_deref()),
                name.as_ref().map_or(0, |_| REMEMBERED),
            );
            let past = |(id, it): (_, Exchange)| PastExchange {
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
            host,
            lens: &lens,
            earlier: &earlier,
            occasion: "",
            message: &message,
            is_local_only: privacy > Privacy::Open,
            tier,
            max_tokens: if consensus {
                consensus::allowance(&message)
            } else {
                pool.settings.answer_tokens
            },
            memory_tokens: pool.settings.memory_tokens,
            made: Default::default(),
            sources: Default::default(),
        };
        let heard = match consensus {
            true if !(2..=consensus::MAX_ANSWERS).contains(&models.len())
                && (models.len() < 2 || !request.names.is_empty()) =>
            {
                return Err(TurnError::ConsensusSize.into());
            }
            true => {
                pool.gather(session, models, request.names.len().max(2), &mut prompts, listener)?
            }
            false => vec![pool.cascade(session, models, &mut prompts, listener)?],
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
        for ModelAnswer { model, reply: Reply { text, tokens, .. }, tools, .. } in heard {
            exchange.tools.extend(tools);
            exchange.answers.push(Answer {
                model: Some(model.name),
                text: cleaned(text, unmasked, session)?.0.trim().to_owned(),
                tokens,
            });
        }
        let comparison =
            consensus.then(|| pool.compare(session, &mut exchange, &judges)).transpose()?;
        Ok(Asked { recorded: record(session, exchange)?, tier, is_cut, masked, comparison })
    }
}
