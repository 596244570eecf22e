//! Measures the release binary with its safe defaults, beside its peers, and prints tables.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

mod code;
mod commands;
mod corpus;
mod daemons;
mod dashboard;
mod floors;
mod inbox;
mod integrity;
mod jobs;
mod late;
mod load;
mod mcp;
mod measure;
mod merge;
mod peers;
mod plot;
mod recall;
mod running;
mod sizes;
mod soak;
mod table;
mod vector;

use std::{env, path::PathBuf, process::Command, time::Duration};

use clap::{Parser, ValueEnum};
use corpus::Corpus;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// `remember` and `search` at 10,000 memories, beside Kernle
    Commands,
    /// The MCP server at 10,000 memories, beside the reference memory server
    Mcp,
    /// Import, clone, replay, verify and more at each size, beside Hypercore
    Sizes,
    /// Three devices that wrote while apart, beside Autobase
    Merge,
    /// An event that is a day late
    Late,
    /// Two daemons: how soon a write is seen, and what idling costs
    Daemons,
    /// Search and `load` in a running process
    Running,
    /// The identity vector's transitions and proofs
    Vector,
    /// How soon jobs start, and what a year of runs costs
    Jobs,
    /// From a file in the inbox to the request for a model
    Inbox,
    /// Scanning the --code folder, and a million lines of copies of it
    Code,
    /// How well a consensus tells whether answers agree
    Integrity,
    /// How soon the dashboard shows its first page and a search, in Chromium
    Dashboard,
    /// Recall on the --locomo file
    Recall,
    /// Three daemons under mixed load, with restarts, for --minutes
    Soak,
}

/// Measures meshnode. Build it first with `cargo build --release`.
#[derive(Parser)]
struct Args {
    /// What to measure [default: everything but the soak]
    parts: Vec<Part>,
    /// A JSON Lines file of real text, which is repeated as needed [default: generated text]
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// A file of LoCoMo conversations, for their questions
    #[arg(long, value_name = "FILE")]
    locomo: Option<PathBuf>,
    /// A file of Skyla's results for some answers, to compare style and quality with
    #[arg(long, value_name = "FILE")]
    skyla: Option<PathBuf>,
    /// The folder of a Python package
    #[arg(long, value_name = "DIR")]
    code: Option<PathBuf>,
    /// A folder with the embedding model [default: only search by words is measured]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Numbers of memories, in ascending order
    #[arg(long, value_delimiter = ',', default_values_t = [1_000, 10_000, 100_000, 1_000_000])]
    sizes: Vec<usize>,
    /// Draw cost against size into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// How long the soak lasts
    #[arg(long, default_value_t = 60)]
    minutes: u64,
    /// Leave out the peers, even where they are installed
    #[arg(long)]
    alone: bool,
    /// The one of the parts that this process is for
    #[arg(long, hide = true)]
    only: Option<Part>,
}

/// Gives each part a process of its own, since a child's peak memory is never less than its parent's.
fn main() {
    let args = Args::parse();
    if let Some(part) = args.only {
        return measure(part, &args);
    }
    for part in Part::value_variants() {
        let is_asked =
            if args.parts.is_empty() { *part != Part::Soak } else { args.parts.contains(part) };
        if !is_asked {
            continue;
        }
        let mut child = Command::new(meshnode_platform::process::own_program().unwrap());
        child.args(["--only", part.to_possible_value().unwrap().get_name()]);
        assert!(child.args(env::args_os().skip(1)).status().unwrap().success());
    }
}

fn measure(part: Part, args: &Args) {
    let corpus = Corpus::new(args.text.as_deref());
    let peers = peers::Peers::find(!args.alone);
    match part {
        Part::Commands => commands::report(&corpus, &peers),
        Part::Mcp => mcp::report(&corpus, &peers),
        Part::Sizes => {
            let measured = sizes::report(&corpus, &peers, &args.sizes);
            if let Some(file) = &args.plot {
                plot::draw(file, &measured);
            }
        }
        Part::Merge => merge::report(&corpus, &peers),
        Part::Late => late::report(),
        Part::Daemons => daemons::report(&corpus),
        Part::Running => {
            let questions = args.locomo.as_deref().map(recall::questions).unwrap_or_default();
            running::report(&corpus, &questions, args.model.as_deref());
        }
        Part::Vector => vector::report(&corpus),
        Part::Jobs => jobs::report(),
        Part::Inbox => inbox::report(&corpus),
        Part::Code => match &args.code {
            Some(package) => code::report(package),
            None => println!("\nScanning was not measured, since there is no --code folder."),
        },
        Part::Integrity => integrity::report(args.skyla.as_deref()),
        Part::Dashboard => dashboard::report(&corpus),
        Part::Soak => soak::report(&corpus, Duration::from_secs(60 * args.minutes)),
        Part::Recall => match &args.locomo {
            Some(locomo) => recall::report(locomo, args.model.as_deref()),
            None => println!("\nRecall was not measured, since there is no --locomo file."),
        },
    }
}
