//! Measures the release binary, as whole processes with its safe defaults, and prints a table.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

mod corpus;
mod daemons;
mod measure;

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::Parser;
use corpus::Corpus;
use measure::{Bench, Cost};

/// Measures meshnode. Build it first with `cargo build --release`.
#[derive(Parser)]
struct Args {
    /// A JSON Lines file of real text, which is repeated as needed [default: generated text]
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// How many memories to work with
    #[arg(long, default_value_t = 100_000)]
    memories: usize,
}

/// Runs of a quick command, of which the median is reported.
const RUNS: usize = 101;

fn main() {
    let args = Args::parse();
    let (bench, corpus) = (Bench::new(), Corpus::new(args.text.as_deref()));
    corpus.write(&bench.path("memories.jsonl"), args.memories);
    println!(
        "| work, at {} memories | wall | CPU | peak memory |\n|---|---|---|---|",
        args.memories
    );
    let row = |work: &str, cost: Cost| println!("| {work} | {cost} |");

    bench.run("a", &["init"]);
    row("`import`", bench.run("a", &["import", "memories.jsonl"]).0);
    let ticket = bench.run("a", &["invite", "--folder", "folder"]).1["ticket"].take();
    bench.run("b", &["join", ticket.as_str().unwrap(), "--folder", "folder"]);
    row("first `sync`, which writes the seeds", bench.run("a", &["sync"]).0);
    row(
        "clone: the joiner's first `sync`, until searchable and pushed",
        bench.run("b", &["sync"]).0,
    );
    let (cost, replayed) = bench.run("b", &["replay"]);
    row("`replay`", cost);
    let (cost, verified) = bench.run("a", &["verify"]);
    row("`verify`", cost);
    assert_eq!(replayed["state_root"], verified["state_root"]);
    row(
        "`search`",
        Cost::median((0..RUNS).map(|n| bench.run("a", &["search", &corpus.query(n)]).0)),
    );
    row(
        "`remember`",
        Cost::median((0..RUNS).map(|n| bench.run("a", &["remember", corpus.text(n)]).0)),
    );

    let (folder, text) = (bytes_in(&bench.path("folder")) / 2, corpus.text_bytes(args.memories));
    let beyond_text = |bytes: u64| (bytes - text) / args.memories as u64;
    let (sent, stored) = (beyond_text(folder), beyond_text(bytes_in(&bench.path("a"))));
    println!("| bytes for each event beyond its text: {sent} in seeds, {stored} on disk | | | |");
    daemons::report(&bench, &corpus);
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}
