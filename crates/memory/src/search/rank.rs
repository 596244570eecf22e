//! Scoring. A memory's base is BM25 over its own words and, at less weight, its neighbours',
//! plus its thread's and its meaning's. Cues in the query then multiply that.

use std::{collections::BTreeMap, ops::Range};

use meshnode_proto::Time;
use meshnode_store::Row;
use serde::Serialize;

use super::{Meaning, Query, dates, query, shelf::Shelf};
use crate::{
    Field, Reader, Result,
    index::{Term, plain},
    read::rounded,
};

/// BM25's two constants.
const SATURATION: f32 = 0.8;
const LENGTH_SHARE: f32 = 0.5;
/// What another spelling of a word counts for.
const OTHER_SPELLING: f32 = 0.8;
/// What the very spelling adds, for being rarer than its stem.
const SPELLING: f32 = 0.05;
/// What a turn's words count for in the turns so many steps after it.
const LENT: [(isize, f32); 4] = [(1, 0.35), (2, 0.25), (-1, 0.25), (-2, 0.15)];
/// What a question's count for besides, in its answer.
const LENT_TO_ANSWER: f32 = 0.3;
/// What the best thread's words and meaning add, where the best memory's words give 1.
const THREAD_WORDS: f32 = 0.2;
const THREAD_MEANING: f32 = 0.25;
const MEANING: f32 = 0.6;
const MEANING_LENT: [(isize, f32); 2] = [(1, 0.3), (-1, 0.2)];
/// A memory that shares no word with the query is found only if it is this alike.
const LEAST_LIKENESS: f32 = 0.25;
/// What being of a day or month that the query names adds by itself.
const DATE: f32 = 0.05;
/// The boosts that any query can give.
const NAMED: f32 = 1.65;
const SAYS_WHEN: f32 = 1.2;
const OPENS: f32 = 1.15;
/// People tell of a thing in the days after it.
const AFTERMATH: i64 = 7 * 86_400_000;
const MONTH: i64 = 32 * 86_400_000;

/// What one word of the query gave a memory.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct WordScore {
    /// The word.
    pub word: String,
    /// Its share of the score.
    pub score: f64,
    /// False if only the turns around the memory hold it.
    pub own: bool,
}

/// Why a memory ranked. Its score is the sum of its parts, times its boosts.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Explanation {
    /// The parts that words gave.
    pub words: Vec<WordScore>,
    /// The other parts.
    pub parts: BTreeMap<&'static str, f64>,
    /// The factors.
    pub boosts: BTreeMap<&'static str, f64>,
}

pub(super) fn shown(score: f32) -> f64 {
    rounded(score.into())
}

fn rarity(holders: usize, all: usize) -> f32 {
    ((all as f32 + 1.0) / (holders as f32 + 0.5)).ln()
}

/// Sums over a few of many indexes.
struct Tally {
    sums: Vec<f32>,
    touched: Vec<usize>,
}

impl Tally {
    fn new(size: usize) -> Self {
        Self { sums: vec![0.0; size], touched: Vec::new() }
    }

    fn add(&mut self, index: usize, amount: f32) {
        self.touched.extend((self.sums[index] == 0.0).then_some(index));
        self.sums[index] += amount;
    }

    fn drain(&mut self) -> impl Iterator<Item = (usize, f32)> {
        self.touched.drain(..).map(|index| (index, std::mem::take(&mut self.sums[index])))
    }
}

/// Scales `scores` so that the best is 1, and returns the factor.
fn normalise(scores: &mut [f32]) -> f32 {
    let factor = 1.0
        / scores
            .iter()
            .fold(f32::MIN_POSITIVE.sqrt(), |best, &score| if score > best { score } else { best });
    scores.iter_mut().for_each(|score| *score *= factor);
    factor
}

/// What the query's words give.
struct Words {
    items: Vec<f32>,
    threads: Vec<f32>,
    /// The one memory that holds every word, if only one does.
    sole: Option<usize>,
    /// If an explanation is wanted: an item, a word, its score, and whether it is the item's own.
    shares: Vec<(usize, usize, f32, bool)>,
}

impl Words {
    fn score(
        reader: &Reader,
        shelf: &Shelf,
        words: &[String],
        lends: bool,
        explains: bool,
    ) -> Result<Self> {
        let size = shelf.items.len();
        let (mut items, mut threads, mut shares) =
            (vec![0.0; size], vec![0.0; shelf.threads], Vec::new());
        let (mut own, mut exact, mut around, mut in_thread) =
            (Tally::new(size), Tally::new(size), Tally::new(size), Tally::new(shelf.threads));
        let (mut held, mut complete) = (vec![0_u16; size], Vec::new());
        for (number, word) in words.iter().enumerate() {
            reader.postings(Term::of_word(word), |posting| {
                let Some(index) = shelf.index_of(posting.row) else { return };
                let count = posting.count
                    / (1.0 - LENGTH_SHARE
                        + LENGTH_SHARE * shelf.items[index].length / shelf.mean_length);
                own.add(index, if posting.is_exact { count } else { OTHER_SPELLING * count });
                posting.is_exact.then(|| exact.add(index, count));
            })?;
            let weight = rarity(own.touched.len(), size);
            let spelling = SPELLING * (rarity(exact.touched.len(), size) - weight);
            for &index in &own.touched {
                let (count, item) = (own.sums[index], &shelf.items[index]);
                held[index] += 1;
                complete.extend((usize::from(held[index]) == words.len()).then_some(index));
                around.add(index, count);
                in_thread.add(item.thread as usize, count);
                for (steps, share) in LENT.into_iter().filter(|_| lends && item.is_in_thread) {
                    let share = share + if item.asks && steps == 1 { LENT_TO_ANSWER } else { 0.0 };
                    shelf.beside(index, steps).inspect(|&other| around.add(other, share * count));
                }
            }
            for (index, count) in around.drain() {
                let score = (weight + if exact.sums[index] > 0.0 { spelling } else { 0.0 }) * count
                    / (count + SATURATION);
                items[index] += score;
                shares.extend(explains.then_some((index, number, score, own.sums[index] > 0.0)));
            }
            let weight = rarity(in_thread.touched.len(), shelf.threads);
            in_thread
                .drain()
                .for_each(|(thread, count)| threads[thread] += weight * count / (count + 1.2));
            own.drain().chain(exact.drain()).for_each(drop);
        }
        let factor = normalise(&mut items);
        normalise(&mut threads);
        shares.iter_mut().for_each(|share| share.2 *= factor);
        Ok(Self {
            items,
            threads,
            sole: Some(&complete[..])
                .and_then(|all| <[_; 1]>::try_from(all).ok())
                .map(|[sole]| sole),
            shares,
        })
    }
}

/// What the query's meaning gives.
struct Sense {
    /// Each item's cosine, if it has a vector.
    likeness: Vec<Option<f32>>,
    /// How far each stands out, up to 1.
    items: Vec<f32>,
    threads: Vec<f32>,
}

impl Sense {
    fn score(shelf: &Shelf, likeness: Vec<Option<f32>>, words: &Words) -> Self {
        let (sum, count, best) = likeness
            .iter()
            .flatten()
            .fold((0.0, 0.0, 0.0_f32), |(sum, n, best), &x| (sum + x, n + 1.0, best.max(x)));
        // Among a few memories, the mean and the best say little.
        let mean = sum / (count + 5.0);
        let stands_out = |likeness: f32| (likeness - mean).max(0.0) / (best - mean).max(0.2);
        // A memory with no vector yet is taken to mean what it says.
        let items = Vec::from_iter(
            likeness
                .iter()
                .zip(&words.items)
                .map(|(likeness, &words)| likeness.map_or(words, stands_out)),
        );
        let mut threads = vec![0.0_f32; shelf.threads];
        for (item, &score) in shelf.items.iter().zip(&items) {
            threads[item.thread as usize] = threads[item.thread as usize].max(score);
        }
        Self { likeness, items, threads }
    }
}

/// What a query says besides its words.
struct Cues {
    /// Whether each item is from a source that the query names.
    is_by_named: Vec<bool>,
    /// The query without those names, which would drown its meaning.
    rest: String,
    periods: Vec<Range<Time>>,
    asks_when: bool,
}

impl Cues {
    fn of(reader: &Reader, shelf: &Shelf, query: &Query) -> Result<Self> {
        let typed = Vec::from_iter(query.text.split_whitespace());
        let bare = Vec::from_iter(typed.iter().map(|word| {
            let word = plain(word.trim_matches(|c: char| !c.is_alphanumeric()));
            word.trim_end_matches("'s").trim_end_matches("’s").to_owned()
        }));
        let (mut is_by_named, mut is_name) =
            (vec![false; shelf.items.len()], vec![false; typed.len()]);
        for span in (0..bare.len().min(64)).flat_map(|at| [at..at + 1, at..at + 2]) {
            let Some(name) = bare.get(span.clone()) else { continue };
            for index in reader
                .rows_with(Term::of_key(Field::Source, &name.join(" ")))?
                .into_iter()
                .filter_map(|row| shelf.index_of(row))
            {
                is_by_named[index] = true;
                is_name[span.clone()].fill(true);
            }
        }
        let rest = Vec::from_iter(
            typed.iter().zip(is_name).filter(|(_, is_name)| !is_name).map(|(word, _)| *word),
        )
        .join(" ");
        let opening = bare.iter().take(2).cloned().collect::<Vec<_>>().join(" ");
        Ok(Self {
            is_by_named,
            rest: if rest.is_empty() { query.text.clone() } else { rest },
            periods: dates::named(&query.text, &shelf.times, reader.now, query.zone),
            asks_when: opening.starts_with("when ")
                || ["how long", "what year", "what month", "what day", "what date"]
                    .contains(&&*opening),
        })
    }
}

/// Everything that bears on the scores.
struct Scores<'a> {
    shelf: &'a Shelf,
    words: Words,
    sense: Option<Sense>,
    cues: Cues,
}

impl Scores<'_> {
    /// Whether the item is a result at all.
    fn finds(&self, index: usize) -> bool {
        self.words.items[index] > 0.0
            || self
                .sense
                .as_ref()
                .is_some_and(|sense| sense.likeness[index] >= Some(LEAST_LIKENESS))
            || self.is_of_the_days(index)
    }

    fn is_of_the_days(&self, index: usize) -> bool {
        let time = self.shelf.items[index].time;
        self.cues
            .periods
            .iter()
            .any(|period| period.contains(&time) && period.end < period.start.plus(MONTH))
    }

    /// The parts of an item's score besides its words.
    fn parts(&self, index: usize) -> [(&'static str, f32); 3] {
        let thread = self.shelf.items[index].thread as usize;
        let (meaning, thread_meaning) = self.sense.as_ref().map_or((0.0, 0.0), |sense| {
            let lent = MEANING_LENT.into_iter().filter_map(|(steps, share)| {
                Some(share * sense.items[self.shelf.beside(index, -steps)?])
            });
            (sense.items[index] + lent.sum::<f32>(), sense.threads[thread])
        });
        // A memory in no thread is its own, so that it does not lose to those that have one.
        let thread = THREAD_WORDS * self.words.threads[thread] + THREAD_MEANING * thread_meaning;
        [
            ("meaning", MEANING * meaning),
            (if self.shelf.items[index].is_in_thread { "thread" } else { "as a whole" }, thread),
            ("date", if self.is_of_the_days(index) { DATE } else { 0.0 }),
        ]
    }

    fn boosts(&self, index: usize) -> [(&'static str, bool, f32); 7] {
        let item = &self.shelf.items[index];
        let is_within = self.cues.periods.iter().any(|period| period.contains(&item.time));
        let is_after = self
            .cues
            .periods
            .iter()
            .any(|period| (period.end..period.end.plus(AFTERMATH)).contains(&item.time));
        [
            ("its source is named", self.cues.is_by_named[index], NAMED),
            ("it is of the time named", is_within, 3.3),
            ("it is from just after the time named", is_after && !is_within, 2.3),
            ("it says when", self.cues.asks_when && item.says_when, SAYS_WHEN),
            (
                "it opens its thread",
                item.is_in_thread && self.shelf.beside(index, -1).is_none(),
                OPENS,
            ),
            ("it only asks", item.is_in_thread && item.asks, 0.9),
            ("it alone has every word", self.words.sole == Some(index), 2.0),
        ]
    }

    fn total(&self, index: usize) -> f32 {
        let base =
            self.words.items[index] + self.parts(index).iter().map(|(_, part)| part).sum::<f32>();
        self.boosts(index)
            .into_iter()
            .fold(base, |score, (_, applies, factor)| if applies { score * factor } else { score })
    }

    /// The best `limit` items with their scores, best first, and of equals the newest.
    fn best(&self, limit: usize) -> Vec<(f32, usize)> {
        let age = |index: usize| self.shelf.items[index].age();
        let trim = |found: &mut Vec<(f32, usize)>| {
            found.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| age(b.1).cmp(&age(a.1))));
            found.truncate(limit);
        };
        // By words alone, most items could not reach the best so far with every boost there is.
        let can_bound = self.sense.is_none() && self.cues.periods.is_empty();
        let (mut found, mut least) = (Vec::new(), 0.0);
        for (index, &words) in self.words.items.iter().enumerate() {
            let by_source = if self.cues.is_by_named[index] { NAMED } else { 1.0 };
            let is_out = can_bound
                && (words + THREAD_WORDS) * by_source * SAYS_WHEN * OPENS < least
                && self.words.sole != Some(index);
            if is_out || !self.finds(index) {
                continue;
            }
            found.extend(Some((self.total(index), index)).filter(|(score, _)| *score >= least));
            if found.len() > limit.saturating_mul(2).max(64) {
                trim(&mut found);
                least = found.last().map_or(f32::MAX, |(score, _)| *score);
            }
        }
        trim(&mut found);
        found
    }

    fn explain(&self, index: usize, words: &[String]) -> Explanation {
        let shares = self.words.shares.iter().filter(|share| share.0 == index);
        let (parts, boosts) = (self.parts(index).into_iter(), self.boosts(index).into_iter());
        Explanation {
            words: shares
                .map(|&(_, word, score, own)| WordScore {
                    word: words[word].clone(),
                    score: shown(score),
                    own,
                })
                .collect(),
            parts: parts
                .filter(|(_, part)| *part > 0.0)
                .map(|(name, part)| (name, shown(part)))
                .collect(),
            boosts: boosts
                .filter(|(_, applies, _)| *applies)
                .map(|(name, _, factor)| (name, shown(factor)))
                .collect(),
        }
    }
}

/// The outcome of ranking.
pub(super) struct Ranking {
    pub best: Vec<(Row, f32, Option<Explanation>)>,
    /// How many memories match, those included.
    pub matches: usize,
}

/// The rows of the best memories on `shelf`, best first, with their scores.
pub(super) fn best(
    reader: &Reader,
    shelf: &Shelf,
    query: &Query,
    meaning: Option<&mut Meaning>,
) -> Result<Ranking> {
    let score = |words: &[String]| {
        // One word is a look-up, and finds only what holds it.
        let lends = words.len() > 1
            && query.text.trim().contains(|c: char| c.is_whitespace() || !c.is_ascii());
        Words::score(reader, shelf, words, lends, query.explains)
    };
    let [mut tried, otherwise] = query::attempts(&query.text).map(Vec::from_iter);
    let mut words = score(&tried)?;
    if !otherwise.is_empty() && words.items.iter().all(|&score| score == 0.0) {
        (words, tried) = (score(&otherwise)?, otherwise);
    }
    let cues = Cues::of(reader, shelf, query)?;
    let meaning = meaning.filter(|_| query.text.contains(char::is_alphanumeric));
    let likeness =
        meaning.map(|meaning| meaning.likeness(reader, shelf, &cues.rest)).transpose()?;
    let sense = likeness.map(|likeness| Sense::score(shelf, likeness, &words));
    let scores = Scores { shelf, words, sense, cues };

    let hit = |(score, index): (f32, usize)| {
        (shelf.items[index].row, score, query.explains.then(|| scores.explain(index, &tried)))
    };
    Ok(Ranking {
        best: scores.best(query.limit as usize).into_iter().map(hit).collect(),
        matches: (0..shelf.items.len()).filter(|&index| scores.finds(index)).count(),
    })
}
