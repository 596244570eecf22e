//! The identity vector's transitions and proofs, in a process that stays running.

use meshnode::{
    Node,
    ops::{CheckProof, Process, ProveStep},
};
use meshnode_store::Home;

use crate::{
    corpus::Corpus,
    measure::{Bench, Cost, RUNS, in_process},
    table,
};

const TRANSITIONS: usize = 10_000;

pub fn report(corpus: &Corpus) {
    let bench = Bench::new();
    bench.run("a", &["init"]);
    let mut node = Node::new(Home::new(bench.path("a"))).unwrap();
    let process = |n| in_process(|| drop(node.call(Process { text: corpus.query(n) }).unwrap()));
    let costs: Vec<_> = (0..TRANSITIONS + RUNS).map(process).collect();
    table::heading("the identity vector in a running process, after 10,000 transitions");
    table::row("a transition", Cost::median(costs.into_iter().skip(TRANSITIONS)), "");
    let mut proof = Vec::new();
    let proving = Cost::median(
        (0..RUNS).map(|_| in_process(|| proof = node.call(ProveStep::default()).unwrap().proof)),
    );
    table::row("proving one", proving, &format!("{} bytes", proof.len()));
    let check = |_| in_process(|| assert!(node.call(CheckProof(proof.clone())).unwrap().ok));
    table::row("checking that", Cost::median((0..RUNS).map(check)), "");
}
