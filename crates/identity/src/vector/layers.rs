//! From a text to its effect, by Skyla's three layers: whole words, patterns, and a hash.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Patterns, Values};
use crate::Fixed;

/// What a text does to a vector.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    /// Added to each dimension.
    pub delta: Values,
    /// The protocols that it calls for. If there are none, they follow from the vector's mode.
    pub protocols: Vec<String>,
}

/// One hundredth, in the billionths of a vector.
const HUNDREDTH: i32 = 10_000_000;
/// The furthest that a hashed text moves a dimension, either way.
const MAX_HASH_DELTA: i64 = 5 * HUNDREDTH as i64;

/// A word that has an effect when it is the whole text.
struct Symbol {
    word: &'static str,
    /// The delta of each dimension, in hundredths.
    delta: [i32; 4],
    protocols: [&'static str; 2],
}

const SYMBOLS: [Symbol; 4] = [
    Symbol {
        word: "spiral",
        delta: [10, 20, 30, 0],
        protocols: ["tone_guard", "emotional_stabilizer"],
    },
    Symbol { word: "daemon", delta: [0, 10, -5, 0], protocols: ["daemonwatch", "system_monitor"] },
    Symbol {
        word: "build",
        delta: [20, -10, 10, 15],
        protocols: ["project_manager", "resource_optimizer"],
    },
    Symbol {
        word: "analyze",
        delta: [30, 0, 5, 10],
        protocols: ["data_processor", "pattern_detector"],
    },
];

/// A subject that has an effect when one of its stems is anywhere in the text.
struct Theme {
    name: &'static str,
    /// The delta of each dimension, in hundredths.
    delta: [i32; 4],
    /// The stems, with spaces between them.
    stems: &'static str,
}

const THEMES: [Theme; 5] = [
    Theme {
        name: "stress",
        delta: [5, 15, 10, -2],
        stems: "overwhelm stress anxio panic burnout tired",
    },
    Theme {
        name: "focus",
        delta: [12, -5, 8, 10],
        stems: "focus concentrat build ship execute implement deliver",
    },
    Theme {
        name: "analysis",
        delta: [15, -2, 5, 8],
        stems: "analyse analyze reason logic evaluate precise assess measure",
    },
    Theme {
        name: "protection",
        delta: [0, 8, -3, 4],
        stems: "protect guard safe defend daemon monitor",
    },
    Theme {
        name: "creative",
        delta: [7, 6, 12, 3],
        stems: "create design invent imagin image idea explore brainstorm prototype",
    },
];

fn effect(hundredths: [i32; 4], protocols: &[&str]) -> Effect {
    let protocols = protocols.iter().map(|&name| name.to_owned()).collect();
    Effect { delta: hundredths.map(|part| Fixed(part * HUNDREDTH)), protocols }
}

/// The effect of a text that matches nothing. One byte of the text's hash moves each dimension, and
/// the last dimension gets the same byte as the first.
fn hashed(text: &str) -> Effect {
    let hash = text
        .encode_utf16()
        .fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    let [first, second, third, _] = hash.to_le_bytes();
    // Spreads 0 to 255 over the range of deltas. Adding 127 rounds to the nearest.
    let delta = |byte: u8| {
        let scaled = (i64::from(byte) * 2 * MAX_HASH_DELTA + 127) / 255;
        Fixed((scaled - MAX_HASH_DELTA) as i32)
    };
    Effect { delta: [first, second, third, first].map(delta), protocols: Vec::new() }
}

/// JavaScript's idea of a space, which Skyla's results depend on.
fn is_javascript_space(c: char) -> bool {
    c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}')
}

/// The name of what `text` matches, and its effect. A blank text has none.
///
/// The symbols are tried first, then the agent's `own` patterns, then the themes.
pub(super) fn recognise(text: &str, own: &Patterns) -> Option<(String, Effect)> {
    let text = text.trim_matches(is_javascript_space).to_lowercase();
    if text.is_empty() {
        return None;
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| symbol.word == text) {
        return Some((
            format!("symbolic:{}", symbol.word),
            effect(symbol.delta, &symbol.protocols),
        ));
    }
    if let Some(pattern) = own.matching(&text) {
        return Some((format!("pattern:{}", pattern.name), pattern.effect.clone()));
    }
    let is_mentioned = |theme: &&Theme| theme.stems.split(' ').any(|stem| text.contains(stem));
    if let Some(theme) = THEMES.iter().find(is_mentioned) {
        return Some((format!("semantic:{}", theme.name), effect(theme.delta, &[])));
    }
    Some(("hash".to_owned(), hashed(&text)))
}
