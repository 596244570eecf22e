//! Comparing answers, with a model as judge of what their words leave open.

use meshnode_error::Result;
use meshnode_inference::{
    Model, Privacy, Prompt, Tokens,
    consensus::{self, Comparison},
};
use meshnode_proto::EventId;
use meshnode_session::Session;

use super::{
    cleaned,
    recording::{Masking, new_exchange, record},
};
use crate::{
    Answer, Exchange, Verdict,
    models::{ModelPool, ModelRequest},
};

const CHARS_PER_TOKEN: usize = 4;

fn compare(
    question: &str,
    answers: &[Answer],
    judge: impl FnMut([&str; 2]) -> Option<String>,
) -> Comparison {
    let answers: Vec<_> = answers
        .iter()
        .map(|answer| consensus::Answer { text: &answer.text, tokens: answer.tokens.output })
        .collect();
    consensus::compare(question, &answers, judge)
}

impl ModelPool {
    /// Compares the answers of `exchange`, and gives it the verdict.
    ///
    /// Where a judge is needed, the first of `judges` that answers decides.
    pub(super) fn compare(
        &self,
        session: &mut Session,
        exchange: &mut Exchange,
        judges: &[Model],
    ) -> Result<Comparison> {
        let comparison = compare(&exchange.message, &exchange.answers, |pair| {
            let prompt = Prompt {
                is_local_only: exchange.is_local_only,
                ..consensus::judging(&exchange.message, pair)
            };
            judges.iter().find_map(|judge| {
                match self.call(session, judge, &prompt, &mut |_| Ok(())) {
                    Ok(Ok(reply)) => Some(reply.text),
                    _ => None,
                }
            })
        });
        let Comparison { integrity, reason, best, .. } = comparison;
        exchange.verdict = Some(Verdict { integrity, reason: reason.to_owned(), best: best as u8 });
        Ok(comparison)
    }
}

/// Answers that a caller brings, to be compared.
pub struct GivenAnswers {
    /// The question that they answer.
    pub question: String,
    /// The answers.
    pub answers: Vec<String>,
    /// Which models may judge them.
    pub judge: ModelRequest,
    /// Whether they are compared by their words alone.
    pub asks_no_model: bool,
}

impl GivenAnswers {
    /// Compares the answers. Gives the event that records that too, if there is a home.
    pub fn compare(self, session: &mut Session) -> Result<(Comparison, Option<EventId>)> {
        let question = cleaned(self.question, Masking::On)?.text;
        let mut answers = Vec::new();
        for text in self.answers {
            // No server has counted its tokens, so they are estimated.
            let output = text.encode_utf16().count().div_ceil(CHARS_PER_TOKEN) as u64;
            let text = cleaned(text, Masking::On)?.text;
            answers.push(Answer { model: None, text, tokens: Tokens { input: 0, output } });
        }
        if !session.home.exists() {
            return Ok((compare(&question, &answers, |_| None), None));
        }
        let lens = session.lens()?;
        let pool =
            if self.asks_no_model { ModelPool::empty() } else { ModelPool::of(session, false)? };
        let route = self.judge.route(session, &pool, "")?;
        let judges: Vec<_> = route.models.into_iter().map(|(model, _)| model).collect();
        let mut exchange = Exchange {
            answers,
            is_local_only: route.privacy > Privacy::Open,
            ..new_exchange(&lens, question)
        };
        let comparison = pool.compare(session, &mut exchange, &judges)?;
        Ok((comparison, Some(record(session, exchange)?.event)))
    }
}
