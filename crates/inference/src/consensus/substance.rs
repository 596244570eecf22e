//! Whether two answers say the same, as far as their words alone can tell.

use super::{
    Integrity::{self, High, Low, Medium},
    claim::Claim,
    numbers::notation,
    words::Word,
};

/// A longer answer than this, in words, says too much for one difference to be its point.
const MAX_BRIEF_WORDS: usize = 60;
/// Brief answers that share this much of their content are taken for one sentence.
const MIN_PARALLEL_SHARE: f64 = 0.6;

/// How far two answers agree.
pub(super) struct Finding {
    pub integrity: Integrity,
    pub reason: &'static str,
    /// The highest integrity that a model's judgement may give the two.
    pub at_most: Integrity,
}

impl Finding {
    /// A finding that needs no model's judgement.
    pub const fn settled(integrity: Integrity, reason: &'static str) -> Self {
        Self { integrity, reason, at_most: integrity }
    }
}

/// The finding for answers that agree.
pub(super) const SAME: Finding = Finding::settled(High, "they say the same");

/// Compares two `answers` to `question`. The first test that applies decides.
pub(super) fn compare(question: &str, answers: [&str; 2]) -> Finding {
    let pair = Pair {
        question: Claim::of(question),
        texts: answers,
        a: Claim::of(answers[0]),
        b: Claim::of(answers[1]),
    };
    if pair.has_same_words() {
        SAME
    } else if let Some(finding) = pair.by_stance() {
        finding
    } else if pair.is_denial() {
        Finding::settled(Low, "one denies what another says")
    } else if pair.has_rival_numbers() {
        Finding::settled(Low, "they give different numbers")
    } else if pair.has_rival_names() {
        Finding::settled(Low, "they give different names")
    } else if pair.differs_in_a_detail() {
        let reason = "they differ in a negation, a number or a name";
        Finding { integrity: Medium, reason, at_most: Medium }
    } else if pair.has_same_one_word_answer() {
        SAME
    } else {
        Finding { integrity: Medium, reason: "they are put in other words", at_most: High }
    }
}

/// Two answers to one question.
struct Pair<'a> {
    question: Claim,
    /// The answers as they were written.
    texts: [&'a str; 2],
    a: Claim,
    b: Claim,
}

impl Pair<'_> {
    /// Whether the answers differ only in fillers, punctuation and spelling.
    fn has_same_words(&self) -> bool {
        let Self { texts, a, b, .. } = self;
        if texts[0].trim() == texts[1].trim() {
            return true;
        }
        let words = a.without_fillers();
        !words.is_empty()
            && words == b.without_fillers()
            && self.has_same_marks()
            && a.final_letter() == b.final_letter()
    }

    /// The finding, if both answers open with a yes or a no and that settles it.
    fn by_stance(&self) -> Option<Finding> {
        if self.a.stance? != self.b.stance? {
            Some(Finding::settled(Low, "one says yes, and another no"))
        } else if self.a.content.is_empty() && self.b.content.is_empty() {
            Some(SAME)
        } else {
            None
        }
    }

    /// Whether one answer denies the other, by a negation or by an opposite.
    fn is_denial(&self) -> bool {
        let Self { a, b, .. } = self;
        // "No" and "No, it is not" agree.
        if a.stance.is_some() && a.stance == b.stance {
            return false;
        }
        let is_one_negated = a.negations % 2 != b.negations % 2;
        let denies = if is_one_negated {
            // "Not safe" and "unsafe" agree.
            !self.is_opposed() && (a.negates(b) || b.negates(a))
        } else {
            self.is_opposed()
        };
        denies && self.is_parallel()
    }

    /// Whether each answer has a number that the other lacks, in what may be the same unit.
    fn has_rival_numbers(&self) -> bool {
        let units_a = self.a.units_of_numbers_beyond(&self.b);
        let units_b = self.b.units_of_numbers_beyond(&self.a);
        let may_share_a_unit = units_a.iter().any(|unit| {
            units_b.iter().any(|other| unit == other || unit.is_none() || other.is_none())
        });
        may_share_a_unit
            && notation(self.texts[0]) == notation(self.texts[1])
            && (self.is_brief() || self.is_parallel())
    }

    /// Whether each answer has a name that the other lacks, and little else differs.
    fn has_rival_names(&self) -> bool {
        let Self { question, a, b, .. } = self;
        let [names_a, names_b] = self.unshared_names();
        // An acronym in only one answer may stand for the name in the other.
        let has_acronym = |names: &[&Word]| names.iter().any(|word| word.is_acronym);
        let are_rivals = has_acronym(&names_a) == has_acronym(&names_b)
            && names_a.iter().any(|word| a.is_name(word))
            && names_b.iter().any(|word| b.is_name(word));
        let is_just_names =
            |claim: &Claim, names: &[&Word]| claim.news(question).len() <= names.len() + 1;
        are_rivals && (a.is_like(b) || (is_just_names(a, &names_a) && is_just_names(b, &names_b)))
    }

    /// Whether the answers differ in something that could matter, though it is no clear conflict.
    fn differs_in_a_detail(&self) -> bool {
        let Self { a, b, .. } = self;
        a.negations != b.negations
            || !a.units_of_numbers_beyond(b).is_empty()
            || !b.units_of_numbers_beyond(a).is_empty()
            || self.unshared_names().iter().any(|names| !names.is_empty())
            || self.is_opposed()
            || (a.is_like(b) && (!self.has_same_marks() || a.has_other_keys_than(b)))
    }

    /// Whether one answer is a single word, and the other adds only the question's words to it.
    fn has_same_one_word_answer(&self) -> bool {
        let Self { question, a, b, .. } = self;
        let news = a.news(question);
        a.negations == 0
            && news.len() == 1
            && news == b.news(question)
            && (a.content.len() == 1 || b.content.len() == 1)
    }

    /// The names that only the first answer has, and those that only the second has.
    fn unshared_names(&self) -> [Vec<&Word>; 2] {
        let mut both = [self.a.names_beyond(&self.b), self.b.names_beyond(&self.a)];
        // One may repeat a name of the question's that the other leaves unsaid.
        if both.iter().any(Vec::is_empty) {
            for names in &mut both {
                names.retain(|word| !self.question.has(&word.text));
            }
        }
        both
    }

    /// Whether the answers have opposite words or a reversed comparison. Both at once cancel out,
    /// as in "A is larger than B" and "B is smaller than A".
    fn is_opposed(&self) -> bool {
        let Self { a, b, .. } = self;
        (a.opposes(b) || b.opposes(a)) != a.reverses(b)
    }

    fn is_brief(&self) -> bool {
        self.a.words.len().max(self.b.words.len()) <= MAX_BRIEF_WORDS
    }

    /// Whether the answers are one sentence, but for the difference at hand.
    fn is_parallel(&self) -> bool {
        let Self { a, b, .. } = self;
        let overlap = a.share_in(b).max(b.share_in(a));
        (self.is_brief() && overlap >= MIN_PARALLEL_SHARE) || a.is_like(b)
    }

    fn has_same_marks(&self) -> bool {
        marks(self.texts[0]) == marks(self.texts[1])
    }
}

/// The operators in `text`, and its capitals inside words, either of which can turn its sense.
fn marks(text: &str) -> String {
    // Markdown's bold is no operator.
    let text = text.replace("**", "");
    let mut marks = String::new();
    for word in text.split_whitespace() {
        let word =
            word.trim_end_matches(['.', ',', ';', ':', '!', '?']).trim_matches(['"', '\'', '`']);
        // Capitals matter in "mW" and "MW", but not in a longer word that is all capitals.
        let case_matters = word.chars().any(|c| !c.is_uppercase()) || word.len() <= 2;
        for (at, c) in word.char_indices() {
            let is_operator = "!&|/*^~\\".contains(c) || word == "-";
            let is_inner_capital = at > 0 && c.is_uppercase();
            if is_operator || (is_inner_capital && case_matters) {
                marks.push(c);
            }
        }
    }
    marks
}

#[test]
fn words_alone_settle_plain_agreement_and_plain_conflict() {
    for (answers, reason) in [
        (["Paris.", "paris"], "they say the same"),
        (["Twenty one", "21"], "they say the same"),
        (["Yes.", "No."], "one says yes, and another no"),
        (["It is safe.", "It is not safe."], "one denies what another says"),
        (["It takes 3 days.", "It takes 4 days."], "they give different numbers"),
        (["It is Paris.", "It is Lyon."], "they give different names"),
    ] {
        assert_eq!(compare("Well?", answers).reason, reason, "{answers:?}");
    }
}
