//! Saying whether some answers agree.

use meshnode_consciousness::{models::ModelRequest, turn::GivenAnswers};
use meshnode_error::{Class, Explain, Result};
use meshnode_inference::{
    Privacy, Tier,
    consensus::{Comparison, MAX_ANSWERS},
};
use meshnode_proto::EventId;
use meshnode_session::{Authority, Checked, Effect, Operation, Reach};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::entry::at_most_one;

/// Says whether some answers to a question agree, and records that.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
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
    #[serde(default)]
    pub no_judge: bool,
    /// Let only the household's own models judge
    #[arg(long)]
    #[serde(default)]
    pub local_only: bool,
}

/// The result of comparing some answers.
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
        at_most_one(&[("judge", self.judge.is_some()), ("no_judge", self.no_judge)])?;
        if !(2..=MAX_ANSWERS).contains(&self.answers.len()) {
            return Err(CompareError::WrongCount.into());
        }
        let privacy = if self.local_only { Privacy::LocalOnly } else { Privacy::Open };
        let judge = ModelRequest {
            names: self.judge.into_iter().collect(),
            tier: Some(Tier::Reason),
            privacy,
        };
        let given = GivenAnswers {
            question: self.question,
            answers: self.answers,
            judge,
            asks_no_model: self.no_judge,
        };
        let (comparison, event) = given.compare(session)?;
        Ok(Compared { comparison, event })
    }
}

/// Why some answers cannot be compared.
#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    /// There are too few answers, or too many.
    #[error("give from two to eight answers")]
    WrongCount,
}

impl Explain for CompareError {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}
