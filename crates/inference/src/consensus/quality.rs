//! Skyla's scores for how well an answer is put. They know only English, and nothing of truth.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Answer,
    style::{mentions, runs},
};

/// How much a question asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Complexity {
    Low,
    Medium,
    High,
}

impl Complexity {
    pub(super) fn of(question: &str) -> Self {
        let (text, words) = (question.to_lowercase(), question.split(' ').count());
        let has_any = |terms: &str| terms.split(' ').any(|term| text.contains(term));
        if words > 10
            || has_any(
                "philosophy consciousness analysis theoretical abstract nuanced sophisticated complex detailed",
            )
        {
            Self::High
        } else if words <= 3 || has_any("hi hello what how yes no ok spiral basic") {
            Self::Low
        } else {
            Self::Medium
        }
    }
}

/// The tokens that each answer to `question` may take.
pub fn allowance(question: &str) -> u32 {
    match question.encode_utf16().count() {
        ..=50 => 400,
        51..=100 => 600,
        _ => 800,
    }
}

/// One answer's scores, each from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Quality {
    /// For a length that suits the question.
    pub length: f64,
    /// For abstract words.
    pub nuance: f64,
    /// For direct ones.
    pub efficiency: f64,
    /// For many different ones.
    pub richness: f64,
    /// For whole sentences.
    pub coherence: f64,
    /// For the first model on a simple question, and the last on a complex one.
    pub bonus: f64,
    /// All of those, weighed.
    pub score: f64,
}

impl Quality {
    pub(super) fn of(answers: &[Answer], place: usize, complexity: Complexity) -> Self {
        let Answer { text, tokens } = answers[place];
        let best = [60.0, 100.0, 140.0][complexity as usize];
        let is_stop = |c: char| ".!?".contains(c);
        let parts = [
            (1.0 - (tokens as f64 - best).abs() / best).max(0.0),
            mentions(text, "consciousness philosophy abstract complex nuanced sophisticated conceptual theoretical") / 3.0,
            mentions(text, "simply basically essentially directly clearly straightforward") / 2.0,
            BTreeSet::from_iter(runs(&text.to_lowercase()).filter(|run| run.len() >= 4)).len() as f64 / 25.0,
            text.split(|c| !is_stop(c)).filter(|run| !run.is_empty()).count() as f64 / 4.0,
        ]
        .map(|part| part.min(1.0));
        let (weights, is_favoured) = match complexity {
            Complexity::High => ([0.15, 0.35, 0.05, 0.25, 0.2], place == answers.len() - 1),
            other => ([0.2, 0.1, 0.3, 0.2, 0.2], other == Complexity::Low && place == 0),
        };
        let ([length, nuance, efficiency, richness, coherence], bonus) =
            (parts, if is_favoured { 0.1 } else { 0.0 });
        let score =
            parts.iter().zip(weights).map(|(part, weight)| part * weight).sum::<f64>() + bonus;
        Self { length, nuance, efficiency, richness, coherence, bonus, score }
    }
}
