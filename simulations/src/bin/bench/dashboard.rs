//! How soon the dashboard shows things in Chromium, which a script drives.

use std::{env, process::Command};

use crate::{corpus::Corpus, daemons::Daemon, measure::Bench};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/clients/dashboard-times.mjs");
const RUNS: usize = 21;

pub fn report(corpus: &Corpus) {
    let path = env::var_os("PATH").unwrap_or_default();
    let chromium =
        env::split_paths(&path).map(|folder| folder.join("chromium")).find(|file| file.is_file());
    let Some(chromium) = chromium else {
        println!("\nThe dashboard was not measured, since there is no chromium.");
        return;
    };
    let bench = &Bench::new();
    bench.run("a", &["init"]);
    bench.run("a", &["import", &corpus.write(bench, 0..100_000)]);
    let _daemon = Daemon::start(bench, "a");
    let mut script = Command::new("node");
    script.env_clear().env("PATH", path).env("HOME", bench.path("")).arg(SCRIPT).arg(chromium);
    for n in 0..RUNS {
        let link = bench.run("a", &["dashboard"]).1;
        script.arg(link["url"].as_str().unwrap()).arg(corpus.query(n));
    }
    println!(
        "\n| the dashboard at 100,000 memories, {RUNS} times | median | most |\n|---|---|---|"
    );
    assert!(script.status().unwrap().success(), "run `npm install` in tests/clients");
}
