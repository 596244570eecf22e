//! Runs the simulator, and prints the command that repeats each failure, shrunk.
#![allow(clippy::print_stdout)]

use std::process::ExitCode;

use clap::Parser;
use meshnode_simulations::simulation::{Story, run_all};

/// Failures beyond these are listed, but not shrunk.
const SHRUNK: usize = 3;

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
    if let Some(seed) = args.seed {
        let mut story = Story::new(seed);
        if let Some(steps) = args.steps {
            story = story.only(&Vec::from_iter(steps.iter().filter_map(|step| step.parse().ok())));
        }
        let outcome = story.run();
        outcome.trace.iter().chain(&outcome.failure).for_each(|line| println!("{line}"));
        return u8::from(outcome.failure.is_some()).into();
    }
    let failures = run_all(args.from..args.from + args.seeds);
    std::panic::set_hook(Box::new(|_| {}));
    for (index, (seed, failure)) in failures.iter().enumerate() {
        println!("seed {seed}: {failure}");
        if index < SHRUNK {
            println!("  {}", Story::new(*seed).shrunk().command());
        }
    }
    println!("{} passed, {} failed", args.seeds - failures.len() as u64, failures.len());
    u8::from(!failures.is_empty()).into()
}
