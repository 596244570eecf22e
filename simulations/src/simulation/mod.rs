//! The simulator: one seed gives one story of work and faults, and then everything is checked.
//!
//! It runs the real `proto`, `store`, seed and sync code. Only time, randomness, the connections
//! and whatever carries the folder are simulated.

mod carrier;
mod checks;
mod model;
mod story;
mod thief;
mod workload;
mod world;

use std::{
    any::Any,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::Mutex,
    thread,
};

pub use story::Story;
pub use workload::{newer_registry, write as write_examples};
use world::World;

/// What a run did, step by step, and what was wrong at its end.
#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    /// One line for each step.
    pub trace: Vec<String>,
    /// The first check that failed.
    pub failure: Option<String>,
}

impl Story {
    /// Plays the story, lets the faults stop, and checks the result.
    pub fn run(&self) -> Outcome {
        let mut trace = Vec::new();
        let played = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut world = World::new(self.seed, self.devices);
            for step in &self.steps {
                let said = world.play(step);
                trace.push(format!("{:3} {said}", step.number));
            }
            let root = world.settle_and_check()?;
            trace.push(format!("state root {root}"));
            Ok(())
        }));
        let message = |panic: Box<dyn Any + Send>| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            format!("panic: {}", text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default())
        };
        Outcome { trace, failure: played.map_err(message).flatten().err() }
    }

    /// A shorter story that also fails, from which no one step can be left out.
    pub fn shrunk(mut self) -> Self {
        let mut chunk = self.steps.len();
        while chunk > 0 {
            let mut start = 0;
            let before = self.steps.len();
            while start < self.steps.len() {
                let mut shorter = self.clone();
                shorter.steps.drain(start..self.steps.len().min(start + chunk));
                if shorter.run().failure.is_some() { self = shorter } else { start += chunk }
            }
            if chunk > 1 || self.steps.len() == before {
                chunk /= 2;
            }
        }
        self
    }

    /// The command that plays just this story.
    pub fn command(&self) -> String {
        let numbers: Vec<_> = self.steps.iter().map(|step| step.number.to_string()).collect();
        format!(
            "cargo run --release --bin simulate -- --seed {} --steps={}",
            self.seed,
            numbers.join(",")
        )
    }
}

/// Runs the `seeds` on every core, and returns those that fail, in order, with why.
pub fn run_all(seeds: Range<u64>) -> Vec<(u64, String)> {
    let seeds = Mutex::new(seeds);
    let failures = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                // The braces release the lock before the story runs.
                while let Some(seed) = { seeds.lock().unwrap().next() } {
                    if let Some(failure) = Story::new(seed).run().failure {
                        failures.lock().unwrap().push((seed, failure));
                    }
                }
            });
        }
    });
    let mut failures = failures.into_inner().unwrap();
    failures.sort();
    failures
}
