//! What one answer says, and the ways in which it can differ from another.

use std::collections::BTreeSet;

use super::{
    numbers::ungrouped,
    words::{Stance, Word},
};

/// Only this many words of an answer are searched for [`Key`]s.
const MAX_KEY_WORDS: usize = 1000;
/// After "yes" or "no", these words start a new clause even with no comma before them.
const PRONOUNS: [&str; 7] = ["it", "you", "they", "i", "we", "that", "there"];
/// A sentence's first word is its subject if one of these verbs follows it.
const COMMON_VERBS: [&str; 9] = ["is", "was", "are", "has", "wrote", "won", "ist", "est", "es"];
/// Words that compare what stands before them with what stands after.
const RELATIONS: [&str; 5] = ["than", "before", "after", "above", "below"];
/// Words that may stand between a negation and what it negates.
const QUALIFIERS: [&str; 4] = ["very", "at", "all", "to"];

/// One answer, or the question, taken apart.
pub(super) struct Claim {
    pub words: Vec<Word>,
    vocabulary: BTreeSet<String>,
    /// The yes or no that it opens with, if any.
    pub stance: Option<Stance>,
    /// The words after the stance, without fillers and negations.
    pub content: Vec<String>,
    /// How many negations come after the stance.
    pub negations: usize,
}

/// A number, a negation or a name: a word on which the sense of a sentence turns.
#[derive(PartialEq)]
struct Key<'a> {
    text: String,
    /// For a number its unit, and for a negation what it negates.
    next: Option<&'a str>,
}

/// "No" opens an answer only if it stands apart: "No entry" is a negation like any other.
fn opening_stance(text: &str) -> Option<Stance> {
    let opening = text.split(|c: char| ",.!;:。、—–-\n".contains(c)).next().unwrap_or_default();
    match &Word::all(opening)[..] {
        [only] => only.stance(),
        [first, next, ..] if first.is_one_of(&["yes", "no"]) && next.is_one_of(&PRONOUNS) => {
            first.stance()
        }
        _ => None,
    }
}

impl Claim {
    pub fn of(text: &str) -> Self {
        let words = Word::all(text);
        let stance = opening_stance(text);
        let rest = if stance.is_some() { words.get(1..).unwrap_or_default() } else { &words };
        let content = rest.iter().filter(|word| !word.is_filler() && !word.is_negation());
        Self {
            vocabulary: words.iter().map(|word| word.text.clone()).collect(),
            stance,
            content: content.map(|word| word.text.clone()).collect(),
            negations: rest.iter().filter(|word| word.is_negation()).count(),
            words,
        }
    }

    pub fn has(&self, word: &str) -> bool {
        self.vocabulary.contains(word)
    }

    /// This claim's words in order, without fillers.
    pub fn without_fillers(&self) -> Vec<&str> {
        self.words.iter().filter(|word| !word.is_filler()).map(|word| word.text.as_str()).collect()
    }

    /// The last word, if it is one character. In "plan a", that is no filler.
    pub fn final_letter(&self) -> Option<&str> {
        self.words.last().map(|word| word.text.as_str()).filter(|text| text.len() == 1)
    }

    /// The word after the one at `index`, unless that starts a new sentence.
    fn word_after(&self, index: usize) -> Option<&Word> {
        self.words.get(index + 1).filter(|next| !next.starts_sentence)
    }

    /// This claim's words that `other` lacks, without fillers.
    fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Word> {
        self.words.iter().filter(|word| !other.has(&word.text) && !word.is_filler())
    }

    /// The share of this claim's content that `other` has too.
    pub fn share_in(&self, other: &Self) -> f64 {
        let shared = self.content.iter().filter(|word| other.has(word)).count();
        shared as f64 / self.content.len().max(1) as f64
    }

    /// For each of this claim's numbers that `other` lacks, the word after it, if there is one.
    pub fn units_of_numbers_beyond(&self, other: &Self) -> Vec<Option<&str>> {
        let others: BTreeSet<_> = other.vocabulary.iter().map(|word| ungrouped(word)).collect();
        let mut units = Vec::new();
        for (index, word) in self.words.iter().enumerate() {
            if word.is_number() && !others.contains(&ungrouped(&word.text)) {
                units.push(self.word_after(index).map(|unit| unit.text.as_str()));
            }
        }
        units
    }

    /// This claim's words that may be names, and that `other` lacks. A sentence's first word has
    /// a capital anyway, so it counts only if the claim is very short or little else differs.
    pub fn names_beyond<'a>(&'a self, other: &'a Self) -> Vec<&'a Word> {
        let counts =
            |word: &Word| !word.starts_sentence || self.content.len() <= 2 || self.is_like(other);
        self.beyond(other).filter(|word| word.may_be_name() && counts(word)).collect()
    }

    /// Whether `word` of this claim is surely a name, and not a unit or a sentence's first verb.
    pub fn is_name(&self, word: &Word) -> bool {
        let index = self.words.iter().position(|own| own == word).unwrap_or(0);
        let is_unit = index > 0 && self.words[index - 1].is_number();
        let follows_a_subject = |next: &Word| {
            next.is_capital || next.text.ends_with("ed") || next.is_one_of(&COMMON_VERBS)
        };
        !is_unit
            && (!word.starts_sentence || self.words.get(index + 1).is_none_or(follows_a_subject))
    }

    /// Whether this claim writes `text` with a capital in the middle of a sentence.
    fn capitalizes(&self, text: &str) -> bool {
        self.words.iter().any(|word| word.text == text && word.is_capital && !word.starts_sentence)
    }

    /// This claim's keys, in order. `other` helps to tell which words are names.
    fn keys(&self, other: &Self) -> Vec<Key<'_>> {
        let mut keys = Vec::new();
        for (index, word) in self.words.iter().enumerate().take(MAX_KEY_WORDS) {
            if word.is_number() || word.is_negation() {
                let next = self.word_after(index).filter(|next| !next.is_filler());
                keys.push(Key {
                    text: ungrouped(&word.text),
                    next: next.map(|next| next.text.as_str()),
                });
            } else if word.may_be_name()
                && (self.capitalizes(&word.text) || other.capitalizes(&word.text))
            {
                keys.push(Key { text: word.text.clone(), next: None });
            }
        }
        keys
    }

    /// Whether the two claims differ in one word at most.
    pub fn is_like(&self, other: &Self) -> bool {
        self.beyond(other).count() <= 1 && other.beyond(self).count() <= 1
    }

    /// Whether the two claims differ in their numbers, units, names or negations, or in the order
    /// of those.
    pub fn has_other_keys_than(&self, other: &Self) -> bool {
        self.keys(other) != other.keys(self)
    }

    /// This claim's content that the `question` did not give.
    pub fn news(&self, question: &Self) -> Vec<&String> {
        self.content.iter().filter(|word| !question.has(word)).collect()
    }

    /// Whether one of this claim's negations is about something that `other` says, and not about
    /// something that only this claim adds.
    pub fn negates(&self, other: &Self) -> bool {
        let is_content = |word: &&Word| {
            !word.is_filler() && !word.text.ends_with("ly") && !word.is_one_of(&QUALIFIERS)
        };
        let mut sentences = self.words.chunk_by(|_, next| !next.starts_sentence);
        sentences.any(|sentence| {
            let Some(negation) = sentence.iter().position(Word::is_negation) else { return false };
            let negated = sentence[negation + 1..].iter().find(is_content);
            negated.is_none_or(|word| other.has(&word.text))
        })
    }

    /// Whether this claim has the two sides of a comparison the other way round from `other`.
    pub fn reverses(&self, other: &Self) -> bool {
        let own: Vec<_> = self.content.iter().filter(|word| other.has(word)).collect();
        let theirs: Vec<_> = other.content.iter().filter(|word| self.has(word)).collect();
        self.content.iter().any(|word| RELATIONS.contains(&word.as_str()))
            && own.first() != theirs.first()
            && own.first() == theirs.last()
            && own.last() == theirs.first()
    }

    /// Whether this claim has a word where `other` has its opposite.
    pub fn opposes(&self, other: &Self) -> bool {
        self.beyond(other)
            .flat_map(Word::opposites)
            .any(|word| other.has(&word) && !self.has(&word))
    }
}
