//! Arbitrary values, for the examples that rules give to the simulator.

use rand::{RngExt, SeedableRng, rngs::StdRng};

/// A repeatable source of choices.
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
        ["heron", "boiler", "Crème", "北京", "C++", "running"][self.roll(6) as usize].to_owned()
    }
}
