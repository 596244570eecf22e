//! Having the agent answer a question, with what it remembers.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_inference::{
    Privacy, Route, Tier,
    consensus::{self, Comparison},
};
use meshnode_memory::Lens;
use meshnode_session::Session;
use meshnode_store::View;

use super::{
    Listener, ModelAnswer, PastExchange, Prompts, REMEMBERED, Recorded, TurnError, cleaned,
    conversation_name,
    recording::{Cleaned, Masking, new_exchange, record},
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
        if unmasked {
            session.caller().require_owner()?;
        }
        let masking = if unmasked { Masking::Off } else { Masking::On };
        let Cleaned { text: message, was_masked } = cleaned(text, masking)?;
        let name = conversation_name(conversation.as_deref())?;
        if message.trim().is_empty() {
            return Err(TurnError::EmptyMessage.into());
        }
        let lens = lens_of_member(session)?;

        // Choose the models.
        if stays_local(session, name.as_deref(), request.privacy)? {
            request.privacy = request.privacy.max(Privacy::LocalOnly);
        }
        let is_attended = is_attended && session.caller().is_owner();
        let pool = ModelPool::of(session, is_attended)?;
        let Route { tier, privacy, models, .. } = request.route(session, &pool, &message)?;
        let models = pool.some_of(models)?;

        // Ask them.
        let mut prompts = Prompts {
            host,
            lens: &lens,
            earlier: &|view, with_local| history(view, &lens, name.as_deref(), with_local),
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
            cache: Default::default(),
        };
        let answers = if consensus {
            let wanted = consensus_size(request.names.len(), models.len())?;
            pool.gather(session, models, wanted, &mut prompts, listener)?
        } else {
            vec![pool.cascade(session, models, &mut prompts, listener)?]
        };

        // Record what they said.
        let is_cut = answers.iter().any(|answer| answer.reply.is_cut);
        let judges: Vec<_> = answers.iter().rev().map(|answer| answer.model.clone()).collect();
        let mut exchange = exchange_of(&lens, message, answers, masking)?;
        exchange.conversation = name;
        let comparison =
            if consensus { Some(pool.compare(session, &mut exchange, &judges)?) } else { None };
        let recorded = record(session, exchange)?;
        Ok(Asked { recorded, tier, is_cut, masked: was_masked, comparison })
    }
}

/// The caller's lens. Fails on a removed device, where an answer would be paid for and then lost.
fn lens_of_member(session: &mut Session) -> Result<Lens> {
    let scope_request = session.scope_request();
    session.read(|view| {
        if !view.membership.is_member(view.device) {
            return Err(meshnode_store::Error::Removed.into());
        }
        Ok(scope_request.scope(view)?.lens)
    })
}

/// The latest exchanges of the conversation called `name`. A message that stands alone has none.
fn history(
    view: &View,
    lens: &Lens,
    name: Option<&str>,
    with_local: bool,
) -> Result<Vec<PastExchange>> {
    let count = if name.is_some() { REMEMBERED } else { 0 };
    let latest =
        Conversation::within(lens, name).latest(view, count, with_local && lens.sees_local)?;
    let past = latest.into_iter().map(|(id, exchange)| PastExchange {
        id,
        answer: exchange.best().map(|best| best.text.clone()).unwrap_or_default(),
        is_local_only: exchange.is_local_only,
        message: exchange.message,
    });
    Ok(past.collect())
}

/// How many answers a consensus gathers: one from each model that is `named`, or else two.
fn consensus_size(named: usize, available: usize) -> Result<usize, TurnError> {
    if available < 2 || named > consensus::MAX_ANSWERS {
        return Err(TurnError::ConsensusSize);
    }
    Ok(named.max(2))
}

/// The exchange of `message` and its `answers`, ready to be recorded.
fn exchange_of(
    lens: &Lens,
    message: String,
    answers: Vec<ModelAnswer>,
    masking: Masking,
) -> Result<Exchange> {
    let mut exchange = new_exchange(lens, message);
    // The agent's own id signals that earlier exchanges are among the sources. See `Exchange::names_its_history`.
    let mut sources = BTreeSet::from([lens.agent]);
    for answer in answers {
        sources.extend(answer.sources);
        exchange.is_local_only |= answer.is_local_only;
        exchange.tools.extend(answer.tools);
        exchange.answers.push(Answer {
            model: Some(answer.model.name),
            text: cleaned(answer.reply.text, masking)?.text.trim().to_owned(),
            tokens: answer.reply.tokens,
        });
    }
    exchange.sources = sources.into_iter().collect();
    Ok(exchange)
}

#[test]
fn a_consensus_takes_all_named_models_or_two_of_the_route() {
    assert_eq!(consensus_size(0, 20).ok(), Some(2));
    assert_eq!(consensus_size(8, 8).ok(), Some(8));
    assert!(consensus_size(0, 1).is_err());
    assert!(consensus_size(9, 9).is_err());
}
