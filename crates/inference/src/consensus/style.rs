//! Skyla's four measures of how answers differ in style. They know only English.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::Answer;

const PRAISE: &str = "good great excellent positive helpful clear confident strong";
const BLAME: &str = "bad poor difficult negative unclear uncertain weak problematic";
const ANALYTIC: &str = "analyze logical systematic structured reasoning";
const WARM: &str = "feel understand support emotional care";
const SURE: &str = "clearly definitely certainly obviously assured";
const UNSURE: &str = "maybe perhaps might possibly uncertain";

/// How far answers differ in style. Each measure is from 0, for alike, to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Style {
    /// How they differ in length.
    pub length_variance: f64,
    /// How they differ in praise and blame.
    pub sentiment_divergence: f64,
    /// How they differ in their first long words.
    pub topic_divergence: f64,
    /// How they differ in how analytic, warm and sure they sound.
    pub tone_consistency: f64,
}

/// The runs of ASCII letters, digits and underscores in `text`, which is in lower case.
pub(super) fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|run| !run.is_empty())
}

/// How often one of `terms` stands in `text`.
pub(super) fn mentions(text: &str, terms: &str) -> f64 {
    runs(&text.to_lowercase()).filter(|run| terms.split(' ').any(|term| term == *run)).count()
        as f64
}

/// The standard deviation of `measure` over the answers.
fn deviation(answers: &[Answer], measure: impl Fn(&str) -> f64) -> f64 {
    let values: Vec<_> = answers.iter().map(|answer| measure(answer.text)).collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    variance.sqrt()
}

/// The first ten words of `text` that have more than four letters.
fn topics(text: &str) -> BTreeSet<String> {
    let is_cut =
        |c: char| c == ' ' || !(c.is_ascii_alphanumeric() || c == '_' || c.is_whitespace());
    text.to_lowercase()
        .split(is_cut)
        .filter(|word| word.chars().count() > 4)
        .take(10)
        .map(str::to_owned)
        .collect()
}

/// The share of all the answers' topics that some answer lacks.
fn topic_divergence(answers: &[Answer]) -> f64 {
    let topics: Vec<_> = answers.iter().map(|answer| topics(answer.text)).collect();
    let all: BTreeSet<_> = topics.iter().flatten().collect();
    let unshared = all.iter().filter(|word| topics.iter().any(|own| !own.contains(**word))).count();
    unshared as f64 / all.len().max(1) as f64
}

impl Style {
    pub(super) fn of(answers: &[Answer]) -> Self {
        // How much the answers differ in their use of some words, less their use of the opposites.
        let spread = |words: &str, opposites: &str| {
            deviation(answers, |text| {
                let balance = mentions(text, words) - mentions(text, opposites);
                balance / text.split(' ').count() as f64
            })
        };
        let length = deviation(answers, |text| text.encode_utf16().count() as f64);
        let sentiment = spread(PRAISE, BLAME);
        let tone = spread(ANALYTIC, "") + spread(WARM, "") + spread(SURE, UNSURE);
        Self {
            length_variance: (length / 200.0).min(1.0),
            sentiment_divergence: (10.0 * sentiment).min(1.0),
            topic_divergence: topic_divergence(answers),
            tone_consistency: (20.0 * tone).min(1.0),
        }
    }
}
