//! Search and `load` in a process that stays running, as an MCP server does.

use std::path::Path;

use meshnode::{
    Node,
    ops::{Load, Search},
};
use meshnode_store::Home;

use crate::{
    corpus::Corpus,
    measure::{Bench, Cost, RUNS, in_process},
    table,
};

const MEMORIES: usize = 100_000;

/// Searches for some of the `questions`, or for words of the corpus if there are none.
pub fn report(corpus: &Corpus, questions: &[String], model: Option<&Path>) {
    let bench = Bench::new();
    bench.run("a", &["init"]);
    bench.run("a", &["import", &corpus.write(&bench, 0..MEMORIES)]);
    let mut node = Node::new(Home::new(bench.path("a"))).unwrap();
    let query = |n: usize| {
        questions.get(n * questions.len() / RUNS).cloned().unwrap_or_else(|| corpus.query(n))
    };
    let search = |node: &mut Node| {
        let search = |n| Search { query: query(n), limit: 10, ..Search::default() };
        Cost::median((0..RUNS).map(|n| in_process(|| drop(node.call(search(n)).unwrap()))))
    };
    table::heading("in a running process, at 100,000 memories");
    table::row("search by words", search(&mut node), "");
    table::row(
        "`load`",
        Cost::median((0..RUNS).map(|_| in_process(|| drop(node.call(Load::default()).unwrap())))),
        "",
    );
    let about = |n| Load { about: Some(query(n)), ..Load::default() };
    table::row(
        "`load --about`",
        Cost::median((0..RUNS).map(|n| in_process(|| drop(node.call(about(n)).unwrap())))),
        "",
    );
    if let Some(model) = model {
        bench.pull_model("a", model);
        let whole = (0..11).map(|n| bench.run("a", &["search", &query(n)]).0);
        table::row("a whole `search`, which loads the model", Cost::median(whole), "");
        table::row("search with the model", search(&mut node), "");
    }
}
