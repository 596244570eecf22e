//! The clock and the randomness that a store runs on.

use std::{sync::Arc, time::SystemTime};

use meshnode_proto::Time;
use rand::{SeedableRng, rngs::StdRng};

/// Everything that would otherwise make two runs differ.
pub struct Ambient {
    clock: Arc<dyn Fn() -> Time + Send + Sync>,
    /// The source of keys, salts and ids.
    pub rng: StdRng,
}

impl Ambient {
    /// The system's clock and randomness.
    pub fn system() -> Self {
        #[expect(clippy::disallowed_methods, reason = "this is the one clock")]
        let clock = || {
            let since = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
            Time(since.map_or(0, |since| since.as_millis() as i64))
        };
        Self { clock: Arc::new(clock), rng: rand::make_rng() }
    }

    /// A given clock, and randomness that anyone can repeat. For tests and simulation only.
    pub fn simulated(clock: impl Fn() -> Time + Send + Sync + 'static, seed: u64) -> Self {
        Self { clock: Arc::new(clock), rng: StdRng::seed_from_u64(seed) }
    }

    /// The same clock, with a separate stream of randomness.
    pub fn fork(&mut self) -> Self {
        Self { clock: self.clock.clone(), rng: StdRng::from_rng(&mut self.rng) }
    }

    /// The time by this device's clock.
    pub fn now(&self) -> Time {
        (self.clock)()
    }
}
