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

fn is_telling(word: &str) -> bool {
    !stop_words::contains(word)
}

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

/// The words of one text, prepared for looking for them in many others.
pub struct Wording {
    /// Its runs of words that are worth calling a quotation. They are all of one length.
    runs: FxHashSet<Vec<String>>,
    run_length: usize,
    stems: BTreeSet<u64>,
    /// The words that no unrelated memory has, each with whether it is a name or a code.
    clues: Vec<(String, bool)>,
}

impl Wording {
    /// That of `text`.
    pub fn of(text: &str) -> Self {
        let words = words_of(text);
        let run_length = words.len().clamp(1, RUN);
        let is_quotation = |run: &&[String]| {
            let telling = run.iter().filter(|word| is_telling(word)).count();
            let is_whole = run.len() == words.len();
            let has_code = run.iter().any(|word| is_code(word));
            telling >= TELLING_IN_RUN || is_whole && (telling >= 2 || has_code)
        };
        let runs = words.windows(run_length).filter(is_quotation).map(<[String]>::to_vec).collect();
        Self { runs, run_length, stems: stems(&words), clues: Vec::new() }
    }

    /// Like [`Wording::of`], knowing which of its words no memory has but the `related` ones.
    pub fn with_clues(text: &str, reader: &Reader, related: &BTreeSet<EntityId>) -> Result<Self> {
        let names = BTreeSet::from_iter(names_in(text));
        let words = BTreeSet::from_iter(words_of(text).into_iter().filter(|word| is_telling(word)));
        let mut candidates = Vec::from_iter(words.into_iter().map(|word| {
            let is_specific = is_code(&word) || names.contains(&word);
            (word, is_specific)
        }));
        candidates.sort_by_key(|(word, is_specific)| std::cmp::Reverse((*is_specific, word.len())));
        let mut wording = Self::of(text);
        for (word, is_specific) in candidates.into_iter().take(MAX_CLUES) {
            if !reader.has_word_elsewhere(&word, related)? {
                wording.clues.push((word, is_specific));
            }
        }
        Ok(wording)
    }

    fn runs_in(&self, words: &[String]) -> usize {
        let found = words.windows(self.run_length).filter(|run| self.runs.contains(*run));
        BTreeSet::from_iter(found).len()
    }

    /// Whether `text` quotes at least half of it. That is no chance, wherever the text came from.
    pub fn is_quoted_in(&self, text: &str) -> bool {
        !self.runs.is_empty() && 2 * self.runs_in(&words_of(text)) >= self.runs.len()
    }

    /// How far it is repeated by a model that was shown it, and gave this `answer` to `question`.
    pub fn echo_in(&self, question: &str, answer: &str) -> Echo {
        let question = words_of(question);
        let answer = words_of(answer);
        if self.runs_in(&question) + self.runs_in(&answer) > 0 {
            return Echo::Clear;
        }
        let asked = &stems(&question) & &self.stems;
        let told = &(&stems(&answer) & &self.stems) - &asked;
        let has_most =
            self.stems.len() >= 2 && 3 * (asked.len() + told.len()) >= 2 * self.stems.len();
        if has_most && !told.is_empty() {
            return Echo::Clear;
        }
        let echo_of = |(word, is_specific): &(String, bool)| {
            let stands_out =
                *is_specific || answer.len() <= SHORT_ANSWER && word.len() >= LONG_WORD;
            if !answer.contains(word) || question.contains(word) && !is_specific {
                Echo::None
            } else if stands_out && !question.contains(word) {
                Echo::Clear
            } else {
                Echo::Faint
            }
        };
        self.clues.iter().map(echo_of).max().unwrap_or(Echo::None)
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
