//! Scoring by words: BM25 over a memory's own words and, at less weight, its neighbours'.
//!
//! Each thread is also scored as a whole, as if it were one document.

use super::{Query, candidates::Candidates};
use crate::{Reader, Result, index::Term};

/// BM25's `k1`: how soon more occurrences of a word stop adding to the score.
const SATURATION: f32 = 0.8;
/// The same for a whole thread.
const THREAD_SATURATION: f32 = 1.2;
/// BM25's `b`: how much a memory's length discounts its words.
const LENGTH_SHARE: f32 = 0.5;
/// What an occurrence counts for if it only shares its stem with the query's word.
const OTHER_SPELLING: f32 = 0.8;
/// How much the exact spelling adds, for being rarer than its stem.
const EXACT_SPELLING: f32 = 0.05;
/// What a turn's words count for in the turn that is so many steps after it.
const LENT_TO_NEIGHBOURS: [(isize, f32); 4] = [(1, 0.35), (2, 0.25), (-1, 0.25), (-2, 0.15)];
/// What a question's words count for in the next turn, on top of that.
const LENT_TO_ANSWER: f32 = 0.3;

/// The inverse document frequency of a word that `holders` of `all` documents have.
fn rarity(holders: usize, all: usize) -> f32 {
    ((all as f32 + 1.0) / (holders as f32 + 0.5)).ln()
}

/// Scales `scores` so that the best is 1, and returns the factor.
fn normalise(scores: &mut [f32]) -> f32 {
    // Starting above 0 keeps the factor finite when nothing has scored.
    let mut best = f32::MIN_POSITIVE.sqrt();
    for &score in scores.iter() {
        if score > best {
            best = score;
        }
    }
    let factor = 1.0 / best;
    for score in scores {
        *score *= factor;
    }
    factor
}

/// A sum for each of many indexes, of which few are used. Emptying it visits only those.
struct SparseSums {
    sums: Vec<f32>,
    used: Vec<usize>,
}

impl SparseSums {
    fn new(size: usize) -> Self {
        Self { sums: vec![0.0; size], used: Vec::new() }
    }

    fn add(&mut self, index: usize, amount: f32) {
        if self.sums[index] == 0.0 {
            self.used.push(index);
        }
        self.sums[index] += amount;
    }

    fn has(&self, index: usize) -> bool {
        self.sums[index] > 0.0
    }

    /// Each used index, with its sum.
    fn iter(&self) -> impl Iterator<Item = (usize, f32)> {
        self.used.iter().map(|&index| (index, self.sums[index]))
    }

    fn clear(&mut self) {
        for index in self.used.drain(..) {
            self.sums[index] = 0.0;
        }
    }
}

/// How often one word of the query occurs. Its lists are reused for the next word.
struct Occurrences {
    /// For each candidate, in its own text.
    own: SparseSums,
    /// For each candidate, in its own text and spelt as in the query.
    exact: SparseSums,
    /// For each candidate, with what its neighbours lend it.
    with_neighbours: SparseSums,
    /// For each thread.
    by_thread: SparseSums,
}

impl Occurrences {
    fn new(candidates: &Candidates) -> Self {
        let size = candidates.items.len();
        Self {
            own: SparseSums::new(size),
            exact: SparseSums::new(size),
            with_neighbours: SparseSums::new(size),
            by_thread: SparseSums::new(candidates.thread_count),
        }
    }

    /// Forgets the last word, and counts `word` in each candidate's own text.
    fn count(&mut self, reader: &Reader, candidates: &Candidates, word: &str) -> Result<()> {
        self.own.clear();
        self.exact.clear();
        self.with_neighbours.clear();
        self.by_thread.clear();
        reader.postings(Term::of_word(word), |posting| {
            let Some(index) = candidates.index_of(posting.row) else { return };
            let length = candidates.items[index].length;
            let discount = 1.0 - LENGTH_SHARE + LENGTH_SHARE * length / candidates.mean_length;
            let count = posting.count / discount;
            if posting.is_exact {
                self.own.add(index, count);
                self.exact.add(index, count);
            } else {
                self.own.add(index, OTHER_SPELLING * count);
            }
        })
    }

    /// Adds each candidate's count to its thread and, if `lends`, to the turns around it.
    fn spread(&mut self, candidates: &Candidates, lends: bool) {
        for (index, count) in self.own.iter() {
            let item = &candidates.items[index];
            self.with_neighbours.add(index, count);
            self.by_thread.add(item.thread as usize, count);
            if !(lends && item.is_in_thread) {
                continue;
            }
            for (steps, mut share) in LENT_TO_NEIGHBOURS {
                if item.asks && steps == 1 {
                    share += LENT_TO_ANSWER;
                }
                if let Some(neighbour) = candidates.neighbour(index, steps) {
                    self.with_neighbours.add(neighbour, share * count);
                }
            }
        }
    }
}

/// What one word of the query gave one candidate.
pub(super) struct Share {
    /// The index of the candidate.
    pub item: usize,
    /// The index of the word.
    pub word: usize,
    pub score: f32,
    /// False if only the turns around the candidate hold the word.
    pub is_own: bool,
}

/// The scores that the query's words give.
pub(super) struct WordScores {
    /// For each candidate. The best is 1.
    pub items: Vec<f32>,
    /// For each thread. The best is 1.
    pub threads: Vec<f32>,
    /// The candidate that holds every word, if exactly one does.
    pub sole_full_match: Option<usize>,
    /// The parts of the candidates' scores. Empty unless the query asks for explanations.
    pub shares: Vec<Share>,
}

impl WordScores {
    /// Scores the candidates by `words`, which are tokens of `query`.
    pub fn compute(
        reader: &Reader,
        candidates: &Candidates,
        query: &Query,
        words: &[String],
    ) -> Result<Self> {
        // One word is a look-up, and finds only what holds it.
        let is_phrase = words.len() > 1
            && query.text.trim().contains(|c: char| c.is_whitespace() || !c.is_ascii());
        let size = candidates.items.len();
        let mut items = vec![0.0; size];
        let mut threads = vec![0.0; candidates.thread_count];
        let mut shares = Vec::new();
        let mut words_held = vec![0_u16; size];
        let mut full_matches = Vec::new();
        let mut found = Occurrences::new(candidates);
        for (number, word) in words.iter().enumerate() {
            found.count(reader, candidates, word)?;
            found.spread(candidates, is_phrase);
            for &index in &found.own.used {
                words_held[index] += 1;
                if usize::from(words_held[index]) == words.len() {
                    full_matches.push(index);
                }
            }

            let weight = rarity(found.own.used.len(), size);
            let exact_bonus = EXACT_SPELLING * (rarity(found.exact.used.len(), size) - weight);
            for (index, count) in found.with_neighbours.iter() {
                let bonus = if found.exact.has(index) { exact_bonus } else { 0.0 };
                let score = (weight + bonus) * count / (count + SATURATION);
                items[index] += score;
                if query.explains {
                    let is_own = found.own.has(index);
                    shares.push(Share { item: index, word: number, score, is_own });
                }
            }

            let thread_weight = rarity(found.by_thread.used.len(), candidates.thread_count);
            for (thread, count) in found.by_thread.iter() {
                threads[thread] += thread_weight * count / (count + THREAD_SATURATION);
            }
        }

        let factor = normalise(&mut items);
        normalise(&mut threads);
        for share in &mut shares {
            share.score *= factor;
        }
        let sole_full_match = match full_matches[..] {
            [only] => Some(only),
            _ => None,
        };
        Ok(Self { items, threads, sole_full_match, shares })
    }
}
