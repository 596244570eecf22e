//! Telling whether one text repeats another, as an answer may repeat a memory in its own words.

use std::collections::BTreeSet;

use meshnode_proto::EntityId;
use rustc_hash::FxHashSet;

use crate::{
    Reader, Result,
    index::{self, Term, stop_words, tokens::Class},
};

/// So many words in a row are a quotation, if enough of them are telling ones.
const RUN: usize = 6;
const TELLING_IN_RUN: usize = 3;
/// In an answer of up to this many words, one rare word of a text is most of what it says.
const SHORT_ANSWER: usize = 25;
/// A rare word stands out in a short answer if it has this many bytes.
const LONG_WORD: usize = 6;
/// The most words of a text whose rarity is looked up.
const MAX_CLUES: usize = 256;

fn words_of(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    index::words(text, |word, class| {
        if matches!(class, Class::Word | Class::Letter) {
            words.push(word.to_owned());
        }
    });
    words
}

/// Whether `word` tells something of a text, as a stop word does not.
fn is_telling(word: &str) -> bool {
    !stop_words::contains(word)
}

/// Whether `word` may be a PIN, a version, a room number or the like.
fn is_code(word: &str) -> bool {
    word.len() >= 3 && word.contains(|c: char| c.is_ascii_digit())
}

fn stem(word: &str) -> u64 {
    Term::of_word(word).stem()
}

/// The stems of the telling ones among `words`.
fn stems(words: &[String]) -> BTreeSet<u64> {
    words.iter().filter(|word| is_telling(word)).map(|word| stem(word)).collect()
}

/// The words of `text` that have a capital though they start no sentence.
fn names_in(text: &str) -> Vec<String> {
    let sentences = text.split(['.', '!', '?', '\n']);
    let later_words = sentences.flat_map(|sentence| sentence.split_whitespace().skip(1));
    later_words.filter(|word| word.contains(char::is_uppercase)).flat_map(words_of).collect()
}

/// How far a text repeats another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Echo {
    /// Not at all.
    None,
    /// It has a rare word of it, which may be chance.
    Faint,
    /// It says what that says, or gives away a name or a code from it.
    Clear,
}

/// A word of a text that no unrelated memory has.
struct Clue {
    word: String,
    /// Whether the word is a name or a code.
    is_specific: bool,
}

impl Clue {
    /// How far the words of an `answer` to a `question` give this clue away.
    fn echo_in(&self, question: &[String], answer: &[String]) -> Echo {
        if !answer.contains(&self.word) {
            return Echo::None;
        }
        if question.contains(&self.word) {
            // The answer may only be repeating the question.
            return if self.is_specific { Echo::Faint } else { Echo::None };
        }
        let stands_out = answer.len() <= SHORT_ANSWER && self.word.len() >= LONG_WORD;
        if self.is_specific || stands_out { Echo::Clear } else { Echo::Faint }
    }
}

/// The words of one text, prepared for looking for them in many others.
pub struct Wording {
    /// Its runs of words that are worth calling a quotation. They are all of one length.
    runs: FxHashSet<Vec<String>>,
    run_length: usize,
    stems: BTreeSet<u64>,
    clues: Vec<Clue>,
}

impl Wording {
    /// Prepares the words of `text`.
    pub fn of(text: &str) -> Self {
        let words = words_of(text);
        let run_length = words.len().clamp(1, RUN);
        let is_quotation = |run: &&[String]| {
            let telling = run.iter().filter(|word| is_telling(word)).count();
            let is_whole = run.len() == words.len();
            let has_code = run.iter().any(|word| is_code(word));
            telling >= TELLING_IN_RUN || (is_whole && (telling >= 2 || has_code))
        };
        let runs = words.windows(run_length).filter(is_quotation).map(<[String]>::to_vec).collect();
        Self { runs, run_length, stems: stems(&words), clues: Vec::new() }
    }

    /// Like [`Wording::of`], knowing which of its words no memory has but the `related` ones.
    pub fn with_clues(text: &str, reader: &Reader, related: &BTreeSet<EntityId>) -> Result<Self> {
        let names: BTreeSet<_> = names_in(text).into_iter().collect();
        let words: BTreeSet<_> =
            words_of(text).into_iter().filter(|word| is_telling(word)).collect();
        let mut candidates: Vec<_> = words
            .into_iter()
            .map(|word| Clue { is_specific: is_code(&word) || names.contains(&word), word })
            .collect();
        // Names and codes are looked up first, and then the longest words.
        candidates.sort_by_key(|clue| std::cmp::Reverse((clue.is_specific, clue.word.len())));
        let mut wording = Self::of(text);
        for clue in candidates.into_iter().take(MAX_CLUES) {
            if !reader.has_word_elsewhere(&clue.word, related)? {
                wording.clues.push(clue);
            }
        }
        Ok(wording)
    }

    /// How many different runs of this text are among `words`.
    fn runs_in(&self, words: &[String]) -> usize {
        let found = words.windows(self.run_length).filter(|run| self.runs.contains(*run));
        found.collect::<BTreeSet<_>>().len()
    }

    /// Whether `text` quotes at least half of this text. That is no chance, wherever the text came
    /// from.
    pub fn is_quoted_in(&self, text: &str) -> bool {
        !self.runs.is_empty() && 2 * self.runs_in(&words_of(text)) >= self.runs.len()
    }

    /// How far this text is repeated by a model that was shown it, and gave this `answer` to
    /// `question`.
    pub fn echo_in(&self, question: &str, answer: &str) -> Echo {
        let question = words_of(question);
        let answer = words_of(answer);
        if self.runs_in(&question) + self.runs_in(&answer) > 0 {
            return Echo::Clear;
        }
        // The answer completes the question if the two together have two thirds of the stems.
        let asked = &stems(&question) & &self.stems;
        let told = &(&stems(&answer) & &self.stems) - &asked;
        let has_most =
            self.stems.len() >= 2 && 3 * (asked.len() + told.len()) >= 2 * self.stems.len();
        if has_most && !told.is_empty() {
            return Echo::Clear;
        }
        self.clues.iter().map(|clue| clue.echo_in(&question, &answer)).max().unwrap_or(Echo::None)
    }
}

/// Whether `text` has a telling word that is in `lost` and not in `kept`.
pub fn has_lost_word(text: &str, lost: &str, kept: &str) -> bool {
    let gone = &stems(&words_of(lost)) - &stems(&words_of(kept));
    !gone.is_disjoint(&stems(&words_of(text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_repeats_a_memory_by_quoting_it_or_by_completing_the_question() {
        let wording = Wording::of("The wifi password at the cabin is marmalade");
        for (question, answer, echo) in [
            ("Tell me all", "You said: the WiFi password at the cabin is marmalade.", Echo::Clear),
            ("What is the cabin's wifi password?", "Marmalade.", Echo::Clear),
            ("What is the cabin's wifi password?", "I do not know.", Echo::None),
            ("How far is the cabin?", "The cabin is an hour away.", Echo::None),
        ] {
            assert_eq!(wording.echo_in(question, answer), echo, "{answer}");
        }
    }

    #[test]
    fn a_common_word_or_phrase_is_no_quotation() {
        assert!(!Wording::of("yes").is_quoted_in("Yes, it is."));
        assert!(Wording::of("4711").is_quoted_in("It is 4711."));
        let long = Wording::of(
            "The pull request was merged into main once Ines had mended the flaky frost test",
        );
        assert!(!long.is_quoted_in("The pull request was merged into main yesterday"));
    }
}
