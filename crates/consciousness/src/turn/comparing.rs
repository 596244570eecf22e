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
    recording::{begun, record},
};
use crate::{
    Answer, Exchange, Verdict,
    models::{ModelPool, ModelRequest},
};

fn compare(
    question: &str,
    answers: &[Answer],
    judge: impl FnMut([&str; 2]) -> Option<String>,
) -> Comparison {
    let answers =
        answers.iter().map(|it| consensus::Answer { text: &it.text, tokens: it.tokens.output });
    consensus::compare(question, &Vec::from_iter(answers), judge)
}

impl ModelPool {
    /// Compares the answers of `exchange`, and gives it the verdict. The first of `judges` that answers is heard.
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
                Some(self.call(session, judge, &prompt, &mut |_| Ok(())).ok()?.ok()?.text)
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
        let (question, mut answers) = (cleaned(self.question, false, session)?.0, Vec::new());
        for text in self.answers {
            let tokens =
                Tokens { input: 0, output: text.encode_utf16().count().div_ceil(4) as u64 };
            answers.push(Answer { model: None, text: cleaned(text, false, session)?.0, tokens });
        }
        if !session.home.exists() {
            return Ok((compare(&question, &answers, |_| None), None));
        }
        let lens = session.lens()?;
        let pool =
            if self.asks_no_model { ModelPool::empty() } else { ModelPool::of(session, false)? };
        let route = self.judge.route(session, &pool, "")?;
        let judges = Vec::from_iter(route.models.into_iter().map(|(model, _)| model));
        let mut exchange = Exchange {
            answers,
            is_local_only: route.privacy > Privacy::Open,
            ..begun(&lens, question)
        };
        let comparison = pool.compare(session, &mut exchange, &judges)?;
        Ok((comparison, Some(record(session, exchange)?.event)))
    }
}
