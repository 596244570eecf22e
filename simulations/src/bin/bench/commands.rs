//! The two commands that an agent runs most, as whole processes.

use crate::{
    corpus::Corpus,
    measure::{Bench, Cost, RUNS},
    peers::Peers,
    table,
};

const MEMORIES: usize = 10_000;

/// The median costs of `search` and `remember` in `home`.
pub fn measure(bench: &Bench, corpus: &Corpus, home: &str) -> [Cost; 2] {
    [
        Cost::median((0..RUNS).map(|n| bench.run(home, &["search", &corpus.query(n)]).0)),
        Cost::median((0..RUNS).map(|n| bench.run(home, &["remember", &corpus.new_text(n)]).0)),
    ]
}

pub fn report(corpus: &Corpus, peers: &Peers) {
    let bench = Bench::new();
    bench.run("a", &["init"]);
    let file = corpus.write(&bench, 0..MEMORIES);
    bench.run("a", &["import", &file]);
    let ours = measure(&bench, corpus, "a");
    let theirs = peers.kernle(&bench, corpus, &file);
    table::heading("at 10,000 memories");
    for (index, (command, peer)) in [("search", "search"), ("remember", "note")].iter().enumerate()
    {
        table::row(&format!("`{command}`"), ours[index], "");
        table::peer(&format!("`kernle {peer}`"), theirs.map(|costs| costs[index]), ours[index]);
    }
}
