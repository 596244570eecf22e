//! Which terms a query looks for. It is only ever words, never syntax.

use std::collections::BTreeSet;

use crate::index::{
    stop_words,
    tokens::{Class, is_ideograph},
    words,
};

/// The tokens to look for, each list sorted and without repeats.
pub(super) struct QueryTokens {
    /// The tokens that carry the query's meaning, or else its stop words, or else its symbols.
    pub preferred: Vec<String>,
    /// Single ideographs, to try if the preferred tokens find nothing.
    pub fallback: Vec<String>,
}

/// Cuts `query` into the tokens to look for.
pub(super) fn tokens_of(query: &str) -> QueryTokens {
    let mut meaningful = BTreeSet::new();
    let mut common = BTreeSet::new();
    let mut symbols = BTreeSet::new();
    let mut ideographs = BTreeSet::new();
    for chunk in query.split_whitespace() {
        let mut pairs = 0;
        let mut letters = Vec::new();
        words(chunk, |token, class| {
            let token = token.to_owned();
            match class {
                Class::Word if stop_words::contains(&token) => {
                    common.insert(token);
                }
                Class::Symbol => {
                    symbols.insert(token);
                }
                Class::Letter => letters.push(token),
                _ => {
                    meaningful.insert(token);
                }
            }
            if class == Class::Pair {
                pairs += 1;
            }
        });
        // In a script without spaces, two letters are one word, but a longer run may hold a word
        // of one letter.
        match pairs {
            0 => meaningful.extend(letters),
            1 => {}
            _ => {
                letters.retain(|letter| letter.chars().all(is_ideograph));
                ideographs.extend(letters);
            }
        }
    }
    let preferred = [meaningful, common, symbols].into_iter().find(|tokens| !tokens.is_empty());
    QueryTokens {
        preferred: preferred.unwrap_or_default().into_iter().collect(),
        fallback: ideographs.into_iter().collect(),
    }
}
