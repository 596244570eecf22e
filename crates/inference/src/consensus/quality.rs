//! Skyla's scores for how well an answer is put. They know only English, and nothing of truth.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Answer,
    style::{mentions, runs},
};

/// Terms that make a question complex, wherever in a word they stand.
const COMPLEX_TERMS: &str =
    "philosophy consciousness analysis theoretical abstract nuanced sophisticated complex detailed";
/// Terms that make a question simple, wherever in a word they stand.
const SIMPLE_TERMS: &str = "hi hello what how yes no ok spiral basic";
const ABSTRACT_WORDS: &str =
    "consciousness philosophy abstract complex nuanced sophisticated conceptual theoretical";
const DIRECT_WORDS: &str = "simply basically essentially directly clearly straightforward";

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
        let text = question.to_lowercase();
        let words = question.split(' ').count();
        let has_any = |terms: &str| terms.split(' ').any(|term| text.contains(term));
        if words > 10 || has_any(COMPLEX_TERMS) {
            Self::High
        } else if words <= 3 || has_any(SIMPLE_TERMS) {
            Self::Low
        } else {
            Self::Medium
        }
    }
}

/// The tokens that each answer to `question` may take.
pub fn allowance(question: &str) -> u32 {
    // Lengths are in UTF-16 units, as JavaScript counts them.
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
    /// For direct words.
    pub efficiency: f64,
    /// For many different words.
    pub richness: f64,
    /// For whole sentences.
    pub coherence: f64,
    /// For the first model on a simple question, and the last on a complex one.
    pub bonus: f64,
    /// The weighted sum of the five scores, plus the bonus.
    pub score: f64,
}

impl Quality {
    /// Scores the answer at `index`.
    pub(super) fn of(answers: &[Answer], index: usize, complexity: Complexity) -> Self {
        let Answer { text, tokens } = answers[index];
        let ideal_tokens = match complexity {
            Complexity::Low => 60.0,
            Complexity::Medium => 100.0,
            Complexity::High => 140.0,
        };
        let share = |count: f64, enough: f64| (count / enough).min(1.0);
        let length = (1.0 - (tokens as f64 - ideal_tokens).abs() / ideal_tokens).max(0.0);
        let nuance = share(mentions(text, ABSTRACT_WORDS), 3.0);
        let efficiency = share(mentions(text, DIRECT_WORDS), 2.0);
        let richness = share(distinct_long_words(text) as f64, 25.0);
        let coherence = share(sentence_ends(text) as f64, 4.0);

        let weighted = if complexity == Complexity::High {
            0.15 * length + 0.35 * nuance + 0.05 * efficiency + 0.25 * richness + 0.2 * coherence
        } else {
            0.2 * length + 0.1 * nuance + 0.3 * efficiency + 0.2 * richness + 0.2 * coherence
        };
        let is_favoured = match complexity {
            Complexity::Low => index == 0,
            Complexity::Medium => false,
            Complexity::High => index == answers.len() - 1,
        };
        let bonus = if is_favoured { 0.1 } else { 0.0 };
        Self { length, nuance, efficiency, richness, coherence, bonus, score: weighted + bonus }
    }
}

fn distinct_long_words(text: &str) -> usize {
    runs(&text.to_lowercase()).filter(|word| word.len() >= 4).collect::<BTreeSet<_>>().len()
}

/// Counts the runs of `.`, `!` and `?` in `text`.
fn sentence_ends(text: &str) -> usize {
    text.split(|c| !".!?".contains(c)).filter(|run| !run.is_empty()).count()
}
