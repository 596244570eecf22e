//! The text that is stored and searched for.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    ops::Range,
    path::Path,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::measure::Bench;

const MADE_UP_RECORDS: usize = 5000;
const WORDS_A_RECORD: usize = 24;

/// Draws one of 20,000 words by Zipf's law, and spells its rank in syllables.
fn made_up_word(rng: &mut StdRng) -> String {
    const CONSONANTS: &[u8] = b"bdklmnrt";
    const VOWELS: &[u8] = b"aeiou";
    const SYLLABLES: usize = CONSONANTS.len() * VOWELS.len();
    // The offset gives every word at least two syllables.
    let mut rank = 20_000_f64.powf(rng.random()) as usize + SYLLABLES;
    let mut word = String::new();
    while rank > 0 {
        let syllable = rank % SYLLABLES;
        word.push(CONSONANTS[syllable % CONSONANTS.len()].into());
        word.push(VOWELS[syllable / CONSONANTS.len()].into());
        rank /= SYLLABLES;
    }
    word
}

/// Records in the form that `meshnode import` reads.
pub struct Corpus(Vec<Value>);

impl Corpus {
    /// The records of `file`, or else sentences of made-up words with the frequencies of real ones.
    pub fn new(file: Option<&Path>) -> Self {
        if let Some(file) = file {
            let lines = fs::read_to_string(file).unwrap();
            return Self(lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect());
        }
        let mut rng = StdRng::seed_from_u64(1);
        let mut records = Vec::new();
        for _ in 0..MADE_UP_RECORDS {
            let words: Vec<_> = (0..WORDS_A_RECORD).map(|_| made_up_word(&mut rng)).collect();
            records.push(json!({ "text": words.join(" ") }));
        }
        Self(records)
    }

    /// Writes these distinct records to a file to import, and returns its name.
    pub fn write(&self, bench: &Bench, records: Range<usize>) -> String {
        let name = format!("{records:?}.jsonl");
        let mut file = BufWriter::new(File::create(bench.path(&name)).unwrap());
        for n in records {
            let mut record = self.0[n % self.0.len()].clone();
            record["ref"] = n.to_string().into();
            if let Some(thread) = record["thread"].as_str() {
                record["thread"] = format!("{thread}/{}", n / self.0.len()).into();
            }
            writeln!(file, "{record}").unwrap();
        }
        name
    }

    /// The mean length of a text.
    pub fn text_bytes(&self) -> u64 {
        (self.texts().len() / self.0.len()) as u64
    }

    /// The mean length of a text when it is compressed as sync does. A repeat of the corpus within
    /// zstd's window would shorten it, but events of 256 bytes and more keep the repeats apart.
    pub fn compressed_text_bytes(&self) -> u64 {
        (zstd::bulk::compress(self.texts().as_bytes(), 2).unwrap().len() / self.0.len()) as u64
    }

    fn texts(&self) -> String {
        self.0.iter().map(|record| record["text"].as_str().unwrap()).collect()
    }

    /// The text of some record.
    pub fn text(&self, n: usize) -> &str {
        self.0[n * 7919 % self.0.len()]["text"].as_str().unwrap()
    }

    /// A text like the records', but not among them.
    pub fn new_text(&self, n: usize) -> String {
        format!("{} ({n})", self.text(n))
    }

    /// Four words in a row from the middle of some record.
    pub fn query(&self, n: usize) -> String {
        let words: Vec<_> = self.text(n).split(' ').collect();
        words.iter().skip(words.len() / 2).take(4).copied().collect::<Vec<_>>().join(" ")
    }
}
