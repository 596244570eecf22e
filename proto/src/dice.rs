//! Arbitrary values, for the examples that rules give to the simulator.

use rand::{RngExt, SeedableRng, rngs::StdRng};

const WORDS: [&str; 6] = ["heron", "boiler", "Crème", "北京", "C++", "running"];

/// A repeatable source of choices. Every choice follows from the seed that the caller gives.
pub struct Dice(StdRng);

impl Dice {
    /// The same `seed` gives the same rolls.
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    /// A number below `sides`.
    pub fn roll(&mut self, sides: u32) -> u32 {
        self.0.random_range(0..sides)
    }

    /// Heads or tails.
    pub fn flip(&mut self) -> bool {
        self.0.random()
    }

    /// One of a few words, so that two devices often pick the same.
    pub fn word(&mut self) -> String {
        let index = self.roll(WORDS.len() as u32);
        WORDS[index as usize].to_owned()
    }
}
