//! Numbers, however they are written.

/// The numbers below twenty. Each word's position is its value.
const UNITS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const SCALES: [(&str, f64); 5] =
    [("hundred", 1e2), ("thousand", 1e3), ("million", 1e6), ("billion", 1e9), ("trillion", 1e12)];

/// `digits` without zeros that end a fraction. Three of those may be thousands, and stay.
pub(super) fn plain(digits: &str) -> String {
    match digits.split_once('.') {
        Some((_, fraction)) if fraction.len() != 3 && !fraction.contains('.') => {
            digits.trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        _ => digits.to_owned(),
    }
}

/// A number that was written as a word.
pub(super) struct Spelt {
    pub digits: String,
    /// Whether it includes the number before it, as the "one" of "twenty one" gives 21.
    pub includes_previous: bool,
}

/// Reads `word` as a number. `previous` is the word before it, in digits if that is a number.
pub(super) fn spelt(previous: Option<&str>, word: &str) -> Option<Spelt> {
    let previous =
        previous.and_then(|text| text.parse::<f64>().ok()).filter(|number| number.is_finite());
    if let Some((_, scale)) = SCALES.iter().find(|(name, _)| *name == word) {
        let number = (previous.unwrap_or(1.0) * scale).round();
        return Some(Spelt { digits: number.to_string(), includes_previous: previous.is_some() });
    }
    let position_in = |list: &str| list.split(' ').position(|name| name == word);
    let own = position_in(UNITS).or(position_in(TENS).map(|position| 20 + 10 * position))? as f64;
    // A digit completes a round ten, and a larger number completes a round hundred.
    let round = if own < 10.0 { 10.0 } else { 100.0 };
    let base = previous.filter(|number| *number > 0.0 && number % round == 0.0);
    Some(Spelt {
        digits: (own + base.unwrap_or(0.0)).to_string(),
        includes_previous: base.is_some(),
    })
}

/// `number` without the marks between its thousands, since 1,000 and 1.000 may each be 1000.
pub(super) fn ungrouped(number: &str) -> String {
    if number.split([',', '.']).skip(1).all(|group| group.len() == 3) {
        number.replace([',', '.'], "")
    } else {
        number.to_owned()
    }
}

/// Whether `text` has each of `:`, `/` and `-` between digits, as times, dates and fractions do.
pub(super) fn notation(text: &str) -> [bool; 3] {
    b":/-".map(|mark| {
        text.as_bytes()
            .windows(3)
            .any(|three| three[0].is_ascii_digit() && three[1] == mark && three[2].is_ascii_digit())
    })
}
