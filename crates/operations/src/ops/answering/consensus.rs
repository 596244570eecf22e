//! Comparing answers, with a model as judge of what their words leave open.

use meshnode_consciousness::{Answer, Exchange, Verdict};
use meshnode_error::Result;
use meshnode_inference::{
    Model, Privacy, Prompt, Tier, Tokens,
    consensus::{self, Comparison, MAX_ANSWERS},
};
use meshnode_proto::EventId;
use meshnode_session::{Authority, Checked, Effect, Operation, Reach, Session};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Choice, Stable,
    asking::{begun, cleaned},
    conversations::record,
};
use crate::Legacy;

fn compare(
    question: &str,
    answers: &[Answer],
    judge: impl FnMut([&str; 2]) -> Option<String>,
) -> Comparison {
    let answers =
        answers.iter().map(|it| consensus::Answer { text: &it.text, tokens: it.tokens.output });
    consensus::compare(question, &Vec::from_iter(answers), judge)
}

impl Stable {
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

/// Says whether some answers to a question agree, and records that.
#[derive(Debug, clap::Args)]
pub struct Compare {
    /// The question
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub question: String,
    /// Two to eight answers
    #[arg(required = true, value_name = "ANSWER", allow_negative_numbers = true)]
    pub answers: Vec<String>,
    /// The model that judges what their words leave open [default: by the route for reasoning]
    #[arg(long, value_name = "NAME", conflicts_with = "no_judge")]
    pub judge: Option<String>,
    /// Ask no model
    #[arg(long)]
    pub no_judge: bool,
    /// Let only the household's own models judge
    #[arg(long)]
    pub local_only: bool,
}

/// A comparison.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Compared {
    /// What was found.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// The event that records it, if there is a home.
    pub event: Option<EventId>,
}

impl Operation for Compare {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const REACH: Reach = Reach::Model;
    type Output = Compared;

    fn run(self, session: &mut Checked<Self>) -> Result<Compared> {
        if !(2..=MAX_ANSWERS).contains(&self.answers.len()) {
            return Err(Legacy::BadInput("give from two to eight answers".into()).into());
        }
        let (question, mut answers) = (cleaned(self.question, false, session)?.0, Vec::new());
        for text in self.answers {
            let tokens =
                Tokens { input: 0, output: text.encode_utf16().count().div_ceil(4) as u64 };
            answers.push(Answer { model: None, text: cleaned(text, false, session)?.0, tokens });
        }
        if !session.home.exists() {
            return Ok(Compared {
                comparison: compare(&question, &answers, |_| None),
                event: None,
            });
        }
        let lens = session.lens()?;
        let stable = if self.no_judge {
            Stable {
                settings: Default::default(),
                models: Vec::new(),
                is_attended: false,
                throttle: Default::default(),
            }
        } else {
            Stable::of(session, false)?
        };
        let (models, local_only) = (Vec::from_iter(self.judge), self.local_only);
        let choice = Choice { models, tier: Some(Tier::Reason), local_only, this_device: false };
        let route = choice.route(session, &stable, "", choice.privacy())?;
        let judges = Vec::from_iter(route.models.into_iter().map(|(model, _)| model));
        let mut exchange = Exchange {
            answers,
            is_local_only: route.privacy > Privacy::Open,
            ..begun(&lens, question)
        };
        let comparison = stable.compare(session, &mut exchange, &judges)?;
        Ok(Compared { comparison, event: Some(record(session, exchange)?.event) })
    }
}
