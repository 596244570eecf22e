//! The error for a name that matches nothing, with a guess at what was meant.

use crate::{Class, Explain};

/// A known name is suggested when its Jaro similarity to the typed one is above this, in percent.
const SIMILAR_PERCENT: u32 = 75;

/// A sort of thing that is looked up by name, such as a device or a token.
#[derive(Debug, Clone, Copy)]
pub struct Noun {
    word: &'static str,
    added_by: Option<&'static str>,
    note: Option<&'static str>,
}

impl Noun {
    /// The sort of thing that messages call `word`.
    pub const fn new(word: &'static str) -> Self {
        Self { word, added_by: None, note: None }
    }

    /// Names the command that adds one, such as `token add`. It is the hint when there is none yet.
    pub const fn added_by(self, command: &'static str) -> Self {
        Self { added_by: Some(command), ..self }
    }

    /// Adds a remark, which follows the suggested names in brackets.
    pub const fn with_note(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }

    /// The item of `all` whose name is `wanted`, whatever its letter case and padding.
    pub fn find<T>(
        self,
        wanted: &str,
        mut all: Vec<T>,
        name_of: impl Fn(&T) -> &str,
    ) -> Result<T, UnknownName> {
        let lowercase = wanted.trim().to_lowercase();
        if let Some(index) = all.iter().position(|item| name_of(item).to_lowercase() == lowercase) {
            return Ok(all.swap_remove(index));
        }
        let known = all.iter().map(|item| name_of(item).to_owned()).collect();
        Err(UnknownName { what: self, name: wanted.to_owned(), known })
    }
}

/// Nothing has the name that was given.
#[derive(Debug, thiserror::Error)]
#[error("no {} is named {name:?}", what.word)]
pub struct UnknownName {
    /// What was looked for.
    pub what: Noun,
    /// The name that was given.
    pub name: String,
    /// The names that exist.
    pub known: Vec<String>,
}

impl UnknownName {
    fn suggestion(&self) -> Option<String> {
        let typed = self.name.to_lowercase();
        let similarity = |known: &str| (100.0 * strsim::jaro(&typed, &known.to_lowercase())) as u32;
        let closest = self.known.iter().max_by_key(|known| similarity(known))?;
        if similarity(closest) > SIMILAR_PERCENT {
            Some(format!("did you mean {closest:?}?"))
        } else {
            Some(format!("choose from: {}", self.known.join(", ")))
        }
    }
}

impl Explain for UnknownName {
    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<String> {
        let Some(suggestion) = self.suggestion() else {
            let command = self.what.added_by?;
            return Some(format!(
                "there is none yet; `meshnode {command} --help` shows how to add one"
            ));
        };
        match self.what.note {
            Some(note) => Some(format!("{suggestion} ({note})")),
            None => Some(suggestion),
        }
    }
}
