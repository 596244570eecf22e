//! Skyla's four measures of how answers differ in style. They know only English.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::Answer;

/// Each is from 0, for alike, to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Style {
    /// In length.
    pub length_variance: f64,
    /// In praise and blame.
    pub sentiment_divergence: f64,
    /// In their first long words.
    pub topic_divergence: f64,
    /// In how analytic, warm and sure they sound.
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

fn deviation(answers: &[Answer], measure: impl Fn(&str) -> f64) -> f64 {
    let values = Vec::from_iter(answers.iter().map(|answer| measure(answer.text)));
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let centre = mean(&values);
    mean(&Vec::from_iter(values.iter().map(|value| (value - centre).powi(2)))).sqrt()
}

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

impl Style {
    pub(super) fn of(answers: &[Answer]) -> Self {
        let share = |for_it: &str, against: &str| {
            deviation(answers, |text| {
                (mentions(text, for_it) - mentions(text, against)) / text.split(' ').count() as f64
            })
        };
        let sentiment = share(
            "good great excellent positive helpful clear confident strong",
            "bad poor difficult negative unclear uncertain weak problematic",
        );
        let tone = share("analyze logical systematic structured reasoning", "")
            + share("feel understand support emotional care", "")
            + share(
                "clearly definitely certainly obviously assured",
                "maybe perhaps might possibly uncertain",
            );
        let topics = Vec::from_iter(answers.iter().map(|answer| topics(answer.text)));
        let all = BTreeSet::from_iter(topics.iter().flatten());
        let unshared =
            all.iter().filter(|word| topics.iter().any(|own| !own.contains(**word))).count();
        Self {
            length_variance: (deviation(answers, |text| text.encode_utf16().count() as f64)
                / 200.0)
                .min(1.0),
            sentiment_divergence: (10.0 * sentiment).min(1.0),
            topic_divergence: unshared as f64 / all.len().max(1) as f64,
            tone_consistency: (20.0 * tone).min(1.0),
        }
    }
}
