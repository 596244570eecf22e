//! The recovery phrase: 24 English BIP-39 words.

use std::{fmt, str::FromStr};

use bip39::Mnemonic;
use meshnode_error::{Class, Explain};
use meshnode_proto::{Digest, Root};
use rand::CryptoRng;
use zeroize::Zeroizing;

use crate::DeviceKey;

/// The secret behind a household's root and recovery keys.
pub struct Phrase(Zeroizing<[u8; 32]>);

/// Why some text is not a recovery phrase.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PhraseError {
    /// It has the wrong number of words.
    #[error("a recovery phrase has 24 words, and this has {0}")]
    Length(usize),
    /// This word, counted from 1, is not on the list.
    #[error("word {0} of the recovery phrase is misspelt")]
    Word(usize),
    /// All words are on the list, but they do not fit together.
    #[error("a word of the recovery phrase is wrong or out of order")]
    Checksum,
}

/// The recovery phrase that was given is another household's.
#[derive(Debug, thiserror::Error)]
#[error("that recovery phrase is not this household's")]
pub struct ForeignPhrase;

impl Explain for ForeignPhrase {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        Some("check it against the 24 words that `meshnode init` showed".to_owned())
    }
}

impl Phrase {
    /// A new phrase.
    pub fn generate(rng: &mut impl CryptoRng) -> Self {
        Self(Digest::random(rng).0.into())
    }

    /// The keys that it yields.
    pub fn root(&self) -> Root {
        Root::from_entropy(&self.0)
    }

    /// The age key that every seed is also addressed to.
    pub fn recovery_key(&self) -> DeviceKey {
        DeviceKey(self.root().recovery)
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Mnemonic::from_entropy(&*self.0).expect("BIP-39 takes 32 bytes").fmt(f)
    }
}

impl FromStr for Phrase {
    type Err = PhraseError;

    /// Takes the words as people write them down: in any case, numbered, or with commas.
    fn from_str(text: &str) -> Result<Self, PhraseError> {
        let text = text.to_lowercase();
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphabetic()).filter(|w| !w.is_empty()).collect();
        if words.len() != 24 {
            return Err(PhraseError::Length(words.len()));
        }
        let mnemonic =
            Mnemonic::parse_normalized(&words.join(" ")).map_err(|error| match error {
                bip39::Error::UnknownWord(index) => PhraseError::Word(index + 1),
                _ => PhraseError::Checksum,
            })?;
        let entropy: [u8; 32] = mnemonic.to_entropy().try_into().expect("24 words hold 32 bytes");
        Ok(Self(entropy.into()))
    }
}

impl Explain for PhraseError {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        Some("check it against the 24 words that `meshnode init` showed".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_read_as_people_write_it() {
        let phrase = Phrase([7; 32].into());
        let text = phrase.to_string();
        let numbered =
            text.split(' ').enumerate().map(|(i, word)| format!("{}. {word},\r\n", i + 1));
        let written = format!("\u{feff}{}", numbered.collect::<String>().to_uppercase());
        assert_eq!(
            written.parse::<Phrase>().unwrap().root().household(),
            phrase.root().household()
        );

        let (first, rest) = text.split_once(' ').unwrap();
        assert_eq!(rest.parse::<Phrase>().err(), Some(PhraseError::Length(23)));
        assert_eq!(format!("{first}x {rest}").parse::<Phrase>().err(), Some(PhraseError::Word(1)));
        assert_eq!(format!("zoo {rest}").parse::<Phrase>().err(), Some(PhraseError::Checksum));
    }
}
