//! Runs the simulator, and prints the command that repeats each failure, shrunk.
#![allow(clippy::print_stdout)]

use std::process::ExitCode;

use clap::Parser;
use meshnode_simulations::simulation::{Story, run_all};

/// How many failures are shrunk. The rest are only listed.
const MAX_SHRUNK: usize = 3;

/// Simulates households under faults.
#[derive(Parser)]
struct Args {
    /// How many seeds to run
    #[arg(long, default_value_t = 300, conflicts_with = "seed")]
    seeds: u64,
    /// The first of them
    #[arg(long, default_value_t = 0, conflicts_with = "seed")]
    from: u64,
    /// Run this one seed, and print its trace
    #[arg(long)]
    seed: Option<u64>,
    /// Play only these steps of it
    #[arg(long, requires = "seed", value_delimiter = ',', num_args = 0..)]
    steps: Option<Vec<String>>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    match args.seed {
        Some(seed) => run_one(seed, args.steps),
        None => run_many(args.from, args.seeds),
    }
}

/// Plays the story of `seed`, or only some of its steps, and prints its trace.
fn run_one(seed: u64, steps: Option<Vec<String>>) -> ExitCode {
    let mut story = Story::new(seed);
    if let Some(steps) = steps {
        let numbers: Vec<usize> = steps.iter().filter_map(|step| step.parse().ok()).collect();
        story = story.only(&numbers);
    }
    let outcome = story.run();
    for line in &outcome.trace {
        println!("{line}");
    }
    let Some(failure) = outcome.failure else { return ExitCode::SUCCESS };
    println!("{failure}");
    ExitCode::FAILURE
}

/// Plays the stories of `count` seeds from `first` on, and lists those that fail.
fn run_many(first: u64, count: u64) -> ExitCode {
    let failures = run_all(first..first + count);
    // Shrinking repeats each failure many times, and those panics are not worth printing.
    std::panic::set_hook(Box::new(|_| {}));
    for (index, (seed, failure)) in failures.iter().enumerate() {
        println!("seed {seed}: {failure}");
        if index < MAX_SHRUNK {
            println!("  {}", Story::new(*seed).shrunk().command());
        }
    }
    println!("{} passed, {} failed", count - failures.len() as u64, failures.len());
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
