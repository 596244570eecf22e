//! The words that decide whether two answers agree, in a few languages.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::numbers;

const NEGATIONS: &str = "not no never none nothing nobody neither nor cannot without \
    nicht kein keine keinen keiner nie niemals nein ohne pas jamais non aucun aucune sans nunca ningún ninguna sin \
    não nao mai niet geen nooit nee inte ej nie не нет ни нельзя değil 不 没 沒 無 无 非 未 否 안 못";
/// Endings that negate, in languages whose words this cannot take apart.
const NEGATING_ENDINGS: [&str; 6] = ["ない", "ません", "なかった", "않", "없", "아니"];
const YES: &str = "yes yeah yep true correct absolutely certainly definitely sure indeed ja oui sí si sim да tak evet はい";
const NO: &str = "no nope false incorrect nein nee non não нет hayır いいえ";
/// Words that an answer says no less without.
const FILLERS: &str = "a an the is are it its it's this that of be do does \
    der die das ein eine ist es le la les un une est c'est el los las o os é";
/// Words that are no names, though an answer may be nothing but one of them.
const GREETINGS: &str =
    "hello hi hey greetings thanks ok okay maybe perhaps possibly probably done sorry";
/// Prefixes that turn a word into its opposite.
const NEGATING_PREFIXES: [&str; 9] =
    ["un", "in", "im", "il", "dis", "non", "counter", "anti", "не"];
/// Words that mean the same with such a prefix.
const UNCHANGED_BY_PREFIX: &str = "flammable valuable";
const OPPOSITES: &str = "true:false right:wrong correct:wrong left:right safe:dangerous safe:toxic good:bad better:worse \
    more:less more:fewer most:least high:low higher:lower large:small larger:smaller bigger:smaller longer:shorter \
    before:after earlier:later first:last above:below up:down north:south east:west hot:cold warmer:colder faster:slower \
    increase:decrease increases:decreases rise:fall rises:falls rose:fell open:closed on:off always:never even:odd \
    allowed:forbidden allowed:prohibited buy:sell won:lost pass:fail passed:failed alive:dead positive:negative \
    enable:disable enabled:disabled accept:reject cheap:expensive easy:hard older:younger \
    links:rechts vor:nach offen:geschlossen gauche:droite avant:après antes:después izquierda:derecha";

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|other| other == word)
}

/// Whether `c` is a letter, a digit, a sign such as `%`, a dingbat or an emoji.
fn has_meaning(c: char) -> bool {
    let is_dingbat = c > '\u{2600}' && c < '\u{27c0}';
    let is_emoji = c > '\u{1f000}';
    c.is_alphanumeric() || "<>=+%$€£#≠≤≥".contains(c) || is_dingbat || is_emoji
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// Gives each character one form, and turns negating endings into "not".
fn normalize(text: &str) -> String {
    let mut text = text.nfkc().collect::<String>().replace('’', "'").replace(['−', '–'], "-");
    for ending in NEGATING_ENDINGS {
        text = text.replace(ending, " not ");
    }
    text
}

/// Splits a `word` such as "isn't" into its verb and "not". Any other word stays whole.
fn split_contraction(word: &str) -> Vec<String> {
    let verb = match word {
        "can't" | "cannot" | "cant" => Some("can"),
        "won't" => Some("will"),
        "dont" | "doesnt" | "isnt" | "arent" | "didnt" | "shouldnt" => word.strip_suffix("nt"),
        _ => word.strip_suffix("n't"),
    };
    match verb {
        Some(verb) => vec![verb.into(), "not".into()],
        None => vec![word.into()],
    }
}

/// Splits a `word` such as "5kg" into its number and its unit. The text `before` it may end with
/// the number's sign or decimal point.
fn split_quantity(before: &str, word: &str) -> Vec<String> {
    let (digits, unit) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
    let is_negative =
        before.strip_suffix('-').is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
    let sign = if is_negative { "-" } else { "" };
    let point = if before.ends_with(" .") || before == "." { "0." } else { "" };
    let number = numbers::plain(&format!("{sign}{point}{digits}"));
    [number, unit.to_owned()].into_iter().filter(|part| !part.is_empty()).collect()
}

/// What an answer to a yes-or-no question opens with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stance {
    Yes,
    No,
}

/// One word of an answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Word {
    /// In lower case. A number is in digits, with its sign.
    pub text: String,
    /// Whether it was written with a capital.
    pub is_capital: bool,
    /// Whether it has two letters or more, and all are capitals.
    pub is_acronym: bool,
    /// Whether a sentence starts with it.
    pub starts_sentence: bool,
}

impl Word {
    /// The words of `text`, with contractions split and numbers turned into digits.
    pub fn all(text: &str) -> Vec<Self> {
        let text = normalize(text);
        let mut words = Vec::<Self>::new();
        let mut starts_sentence = true;
        for (at, piece) in text.split_word_bound_indices() {
            if !piece.chars().any(has_meaning) {
                starts_sentence |= piece.contains(['.', '!', '?', '\n', ':']);
                continue;
            }
            let lower = piece.to_lowercase();
            let parts = if starts_with_digit(&lower) {
                split_quantity(&text[..at], &lower)
            } else {
                split_contraction(&lower)
            };
            let has_capital = piece.starts_with(char::is_uppercase);
            let is_acronym = piece.len() > 1 && piece.chars().all(char::is_uppercase);
            for mut part in parts {
                let previous = if starts_sentence { None } else { words.last() };
                if let Some(number) = numbers::spelt(previous.map(|word| word.text.as_str()), &part)
                {
                    if number.includes_previous {
                        words.pop();
                    }
                    part = number.digits;
                }
                let is_capital = has_capital && !starts_with_digit(&part);
                words.push(Self { text: part, is_capital, is_acronym, starts_sentence });
            }
            starts_sentence = false;
        }
        words
    }

    pub fn is_one_of(&self, words: &[&str]) -> bool {
        words.contains(&self.text.as_str())
    }

    pub fn is_negation(&self) -> bool {
        is_among(&self.text, NEGATIONS)
    }

    /// A capital in mid-sentence, as in "vitamin A", shows that a word is no filler.
    pub fn is_filler(&self) -> bool {
        is_among(&self.text, FILLERS) && (self.starts_sentence || !self.is_capital)
    }

    pub fn may_be_name(&self) -> bool {
        self.is_capital
            && self.text != "i"
            && self.stance().is_none()
            && !self.is_negation()
            && !is_among(&self.text, GREETINGS)
    }

    pub fn is_number(&self) -> bool {
        starts_with_digit(self.text.trim_start_matches('-'))
    }

    /// The yes or no that this word says, as an answer's first word.
    pub fn stance(&self) -> Option<Stance> {
        if is_among(&self.text, YES) {
            Some(Stance::Yes)
        } else if is_among(&self.text, NO) {
            Some(Stance::No)
        } else {
            None
        }
    }

    /// The words that mean the opposite of this one.
    pub fn opposites(&self) -> Vec<String> {
        let mut opposites = Vec::new();
        for (one, other) in OPPOSITES.split(' ').filter_map(|pair| pair.split_once(':')) {
            if one == self.text {
                opposites.push(other.to_owned());
            } else if other == self.text {
                opposites.push(one.to_owned());
            }
        }
        // With a prefix, a short word too often makes an unrelated one, such as "into".
        if self.text.len() >= 4 && !is_among(&self.text, UNCHANGED_BY_PREFIX) {
            opposites.extend(NEGATING_PREFIXES.map(|prefix| format!("{prefix}{}", self.text)));
        }
        opposites
    }
}
