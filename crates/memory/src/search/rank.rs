//! Ranking. A memory's base score is the sum of what its words, its thread and its meaning give.
//! Cues in the query then multiply that.

use std::collections::BTreeMap;

use meshnode_proto::millis::DAY;
use meshnode_store::Row;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Meaning, Query, bm25::WordScores, candidates::Candidates, cues::Cues, query};
use crate::{Reader, Result, model::rounded};

// What each part can add to a base score, where the words of the best memory give 1.
const THREAD_WORDS_WEIGHT: f32 = 0.2;
const THREAD_MEANING_WEIGHT: f32 = 0.25;
const MEANING_WEIGHT: f32 = 0.6;
/// What being of a day or month that the query names adds by itself.
const DATE_WEIGHT: f32 = 0.05;

/// What a turn's meaning counts for in the turn that is so many steps after it.
const MEANING_LENT: [(isize, f32); 2] = [(1, 0.3), (-1, 0.2)];
/// A memory that shares no word with the query is found only if its cosine is at least this.
const MIN_SIMILARITY: f32 = 0.25;

// The factors that multiply a base score. `Scores::boosts` says when each applies.
const SOURCE_NAMED_BOOST: f32 = 1.65;
const IN_PERIOD_BOOST: f32 = 3.3;
const AFTER_PERIOD_BOOST: f32 = 2.3;
const SAYS_WHEN_BOOST: f32 = 1.2;
const OPENS_THREAD_BOOST: f32 = 1.15;
const QUESTION_PENALTY: f32 = 0.9;
const SOLE_FULL_MATCH_BOOST: f32 = 2.0;

/// People tell of a thing in the days after it, so this long after a named period counts too.
const AFTERMATH: i64 = 7 * DAY;
/// Longer than any month.
const OVER_A_MONTH: i64 = 32 * DAY;
/// The results so far are not sorted and cut until there are more than this many.
const MIN_UNSORTED: usize = 64;

/// What one word of the query gave a memory.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct WordScore {
    /// The word.
    pub word: String,
    /// Its share of the score.
    pub score: f64,
    /// False if only the turns around the memory hold it.
    pub own: bool,
}

/// Why a memory ranked. Its score is the sum of its parts, times its boosts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Explanation {
    /// The parts that words gave.
    pub words: Vec<WordScore>,
    /// The parts that its meaning, thread and date gave.
    pub parts: BTreeMap<&'static str, f64>,
    /// The factors that multiply the sum, by their reasons.
    pub boosts: BTreeMap<&'static str, f64>,
}

/// A score as it is shown.
pub(super) fn shown(score: f32) -> f64 {
    rounded(score.into())
}

/// The scores that the query's meaning gives.
struct MeaningScores {
    /// Each candidate's cosine with the query, if it has a vector.
    similarities: Vec<Option<f32>>,
    /// How far each candidate stands out from the mean, up to 1.
    items: Vec<f32>,
    /// For each thread, the score of its best turn.
    threads: Vec<f32>,
}

impl MeaningScores {
    fn compute(
        candidates: &Candidates,
        similarities: Vec<Option<f32>>,
        words: &WordScores,
    ) -> Self {
        // Among a few memories, the mean and the best say little. These two damp them.
        const EXTRA_ZEROS: f32 = 5.0;
        const MIN_SPREAD: f32 = 0.2;

        let mut sum = 0.0;
        let mut count = 0.0;
        let mut best = 0.0_f32;
        for &similarity in similarities.iter().flatten() {
            sum += similarity;
            count += 1.0;
            best = best.max(similarity);
        }
        let mean = sum / (count + EXTRA_ZEROS);
        let spread = (best - mean).max(MIN_SPREAD);

        let score_of = |(similarity, &word_score): (&Option<f32>, &f32)| match similarity {
            Some(similarity) => (similarity - mean).max(0.0) / spread,
            // A memory with no vector yet is taken to mean what it says.
            None => word_score,
        };
        let items: Vec<f32> = similarities.iter().zip(&words.items).map(score_of).collect();
        let mut threads = vec![0.0_f32; candidates.thread_count];
        for (item, &score) in candidates.items.iter().zip(&items) {
            let thread = item.thread as usize;
            threads[thread] = threads[thread].max(score);
        }
        Self { similarities, items, threads }
    }

    /// The score of the candidate at `index`, with what the turns around it lend it.
    fn with_neighbours(&self, candidates: &Candidates, index: usize) -> f32 {
        let mut lent = 0.0;
        for (steps, share) in MEANING_LENT {
            if let Some(lender) = candidates.neighbour(index, -steps) {
                lent += share * self.items[lender];
            }
        }
        self.items[index] + lent
    }
}

/// A factor that may multiply a score.
struct Boost {
    /// The name that an explanation gives it.
    reason: &'static str,
    applies: bool,
    factor: f32,
}

/// The final score of the candidate at `index`.
struct Scored {
    score: f32,
    index: usize,
}

/// Everything that bears on the scores.
struct Scores<'a> {
    candidates: &'a Candidates,
    words: WordScores,
    meaning: Option<MeaningScores>,
    cues: Cues,
}

impl Scores<'_> {
    /// Whether the candidate is a result at all.
    fn is_match(&self, index: usize) -> bool {
        let is_similar =
            |meaning: &MeaningScores| meaning.similarities[index] >= Some(MIN_SIMILARITY);
        self.words.items[index] > 0.0
            || self.meaning.as_ref().is_some_and(is_similar)
            || self.is_in_short_period(index)
    }

    /// Whether the candidate is from a period of up to a month that the query names.
    fn is_in_short_period(&self, index: usize) -> bool {
        let time = self.candidates.items[index].time;
        let mut periods = self.cues.periods.iter();
        periods.any(|period| period.contains(&time) && period.end < period.start.plus(OVER_A_MONTH))
    }

    /// The parts of a candidate's base score besides its words, each with its name.
    fn parts(&self, index: usize) -> [(&'static str, f32); 3] {
        let item = &self.candidates.items[index];
        let thread = item.thread as usize;
        let mut own_meaning = 0.0;
        let mut thread_meaning = 0.0;
        if let Some(meaning) = &self.meaning {
            own_meaning = meaning.with_neighbours(self.candidates, index);
            thread_meaning = meaning.threads[thread];
        }
        // A memory in no thread is its own thread, so that it does not lose to those that have one.
        let thread_name = if item.is_in_thread { "thread" } else { "as a whole" };
        let thread_score = THREAD_WORDS_WEIGHT * self.words.threads[thread]
            + THREAD_MEANING_WEIGHT * thread_meaning;
        let date_score = if self.is_in_short_period(index) { DATE_WEIGHT } else { 0.0 };
        [
            ("meaning", MEANING_WEIGHT * own_meaning),
            (thread_name, thread_score),
            ("date", date_score),
        ]
    }

    /// Every boost, and whether the candidate gets it. A new one must also go into [`Self::ceiling`].
    fn boosts(&self, index: usize) -> [Boost; 7] {
        let item = &self.candidates.items[index];
        let periods = &self.cues.periods;
        let is_within = periods.iter().any(|period| period.contains(&item.time));
        let is_just_after = periods
            .iter()
            .any(|period| (period.end..period.end.plus(AFTERMATH)).contains(&item.time));
        [
            Boost {
                reason: "its source is named",
                applies: self.cues.is_source_named[index],
                factor: SOURCE_NAMED_BOOST,
            },
            Boost {
                reason: "it is of the time named",
                applies: is_within,
                factor: IN_PERIOD_BOOST,
            },
            Boost {
                reason: "it is from just after the time named",
                applies: is_just_after && !is_within,
                factor: AFTER_PERIOD_BOOST,
            },
            Boost {
                reason: "it says when",
                applies: self.cues.asks_when && item.says_when,
                factor: SAYS_WHEN_BOOST,
            },
            Boost {
                reason: "it opens its thread",
                applies: item.is_in_thread && self.candidates.neighbour(index, -1).is_none(),
                factor: OPENS_THREAD_BOOST,
            },
            Boost {
                reason: "it only asks",
                applies: item.is_in_thread && item.asks,
                factor: QUESTION_PENALTY,
            },
            Boost {
                reason: "it alone has every word",
                applies: self.words.sole_full_match == Some(index),
                factor: SOLE_FULL_MATCH_BOOST,
            },
        ]
    }

    fn total(&self, index: usize) -> f32 {
        let other_parts: f32 = self.parts(index).iter().map(|(_, part)| part).sum();
        let mut score = self.words.items[index] + other_parts;
        for boost in self.boosts(index) {
            if boost.applies {
                score *= boost.factor;
            }
        }
        score
    }

    /// A cheap upper bound on [`Self::total`]. It holds only in a search by words alone that names
    /// no period, and not for the sole full match.
    fn ceiling(&self, index: usize) -> f32 {
        let by_source = if self.cues.is_source_named[index] { SOURCE_NAMED_BOOST } else { 1.0 };
        let base = self.words.items[index] + THREAD_WORDS_WEIGHT;
        base * by_source * SAYS_WHEN_BOOST * OPENS_THREAD_BOOST
    }

    /// Cuts `found` to its best `limit`, best first. Of equal scores, the newer comes first.
    fn keep_best(&self, found: &mut Vec<Scored>, limit: usize) {
        let age = |scored: &Scored| self.candidates.items[scored.index].age();
        found.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| age(b).cmp(&age(a))));
        found.truncate(limit);
    }

    /// The best `limit` candidates, best first.
    fn best(&self, limit: usize) -> Vec<Scored> {
        let has_ceiling = self.meaning.is_none() && self.cues.periods.is_empty();
        let max_unsorted = limit.saturating_mul(2).max(MIN_UNSORTED);
        let mut found = Vec::new();
        // The lowest score that can still be among the best.
        let mut threshold = 0.0;
        for index in 0..self.candidates.items.len() {
            // Most candidates could not reach the threshold with every boost, and are not scored.
            let is_out_of_reach = has_ceiling
                && self.ceiling(index) < threshold
                && self.words.sole_full_match != Some(index);
            if is_out_of_reach || !self.is_match(index) {
                continue;
            }
            let score = self.total(index);
            if score >= threshold {
                found.push(Scored { score, index });
            }
            if found.len() > max_unsorted {
                self.keep_best(&mut found, limit);
                threshold = found.last().map_or(f32::MAX, |worst| worst.score);
            }
        }
        self.keep_best(&mut found, limit);
        found
    }

    /// Why the candidate at `index` has its score, given the `words` that were looked for.
    fn explain(&self, index: usize, words: &[String]) -> Explanation {
        let mut explanation = Explanation::default();
        for share in self.words.shares.iter().filter(|share| share.item == index) {
            explanation.words.push(WordScore {
                word: words[share.word].clone(),
                score: shown(share.score),
                own: share.is_own,
            });
        }
        for (name, part) in self.parts(index) {
            if part > 0.0 {
                explanation.parts.insert(name, shown(part));
            }
        }
        for boost in self.boosts(index) {
            if boost.applies {
                explanation.boosts.insert(boost.reason, shown(boost.factor));
            }
        }
        explanation
    }
}

/// One of the best memories.
pub(super) struct Ranked {
    pub row: Row,
    pub score: f32,
    pub explanation: Option<Explanation>,
}

/// The outcome of ranking.
pub(super) struct Ranking {
    /// The best memories, best first.
    pub best: Vec<Ranked>,
    /// How many memories match, the best included.
    pub matches: usize,
}

/// Ranks `candidates` for `query`.
pub(super) fn rank(
    reader: &Reader,
    candidates: &Candidates,
    query: &Query,
    meaning: Option<&mut Meaning>,
) -> Result<Ranking> {
    let tokens = query::tokens_of(&query.text);
    let mut sought = tokens.preferred;
    let mut words = WordScores::compute(reader, candidates, query, &sought)?;
    if !tokens.fallback.is_empty() && words.items.iter().all(|&score| score == 0.0) {
        sought = tokens.fallback;
        words = WordScores::compute(reader, candidates, query, &sought)?;
    }

    let cues = Cues::find(reader, candidates, query)?;
    let meaning = match meaning {
        Some(meaning) if query.text.contains(char::is_alphanumeric) => {
            let similarities =
                meaning.similarities(reader, candidates, &cues.text_without_names)?;
            Some(MeaningScores::compute(candidates, similarities, &words))
        }
        _ => None,
    };
    let scores = Scores { candidates, words, meaning, cues };

    let mut best = Vec::new();
    for Scored { score, index } in scores.best(query.limit as usize) {
        let explanation = query.explains.then(|| scores.explain(index, &sought));
        best.push(Ranked { row: candidates.items[index].row, score, explanation });
    }
    let matches = (0..candidates.items.len()).filter(|&index| scores.is_match(index)).count();
    Ok(Ranking { best, matches })
}
