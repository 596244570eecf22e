//! The same work on homes of each size.

use std::{fs, path::Path};

use crate::{
    commands,
    corpus::Corpus,
    daemons::Daemon,
    floors,
    measure::{Bench, Cost, median},
    peers::Peers,
    table,
};

/// The size at which the peers run, and the folder is used.
const COMPARED: usize = 100_000;
/// Syncs of one event, of which the median is reported.
const SYNCS: usize = 21;

/// Each size, with the cost of each kind of work.
pub type Measured = Vec<(usize, Vec<(&'static str, Cost)>)>;

pub fn report(corpus: &Corpus, peers: &Peers, sizes: &[usize]) -> Measured {
    let mut measured = Measured::new();
    for &size in sizes {
        table::heading(&format!("at {size} memories"));
        let mut costs = Vec::new();
        work(corpus, peers, size, |work, cost, remark| {
            let growth = measured.last().and_then(|(smaller, costs)| {
                let (_, before) = costs.iter().find(|(other, _)| *other == work)?;
                Some(format!("{:.1} times the CPU at {smaller}", cost.times(*before)))
            });
            let remarks: Vec<_> = [remark, growth].into_iter().flatten().collect();
            table::row(work, cost, &remarks.join("; "));
            costs.push((work, cost));
        });
        measured.push((size, costs));
    }
    measured
}

/// Measures each kind of work on a home of `size` memories, and passes `row` its name, cost and remark.
fn work(
    corpus: &Corpus,
    peers: &Peers,
    size: usize,
    mut row: impl FnMut(&'static str, Cost, Option<String>),
) {
    let bench = Bench::new();
    let [signing, checking] = floors::measure(size);
    let file = corpus.write(&bench, 0..size);
    let beyond = |bytes: u64, text: u64| {
        format!("{} bytes an event beyond its text's {text}", bytes / size as u64 - text)
    };
    let over = |cost: Cost, floor: Cost, work| {
        format!("{:.1} times the {:.1?} of {work} alone", cost.times(floor), floor.cpu)
    };

    bench.run("a", &["init"]);
    let import = bench.run("a", &["import", &file]).0;
    let stored = beyond(bytes_in(&bench.path("a")), corpus.text_bytes());
    let remark = format!("{}; on disk, {stored}", over(import, signing, "signing"));
    row("`import`", import, Some(remark));
    let (verify, verified) = bench.run("a", &["verify"]);
    row("`verify`", verify, Some(over(verify, checking, "batch verification")));
    let (replay, replayed) = bench.run("a", &["replay"]);
    assert_eq!(replayed["state_root"], verified["state_root"]);
    row("`replay`", replay, None);

    let daemon = Daemon::start(&bench, "a");
    let idle = daemon.used();
    let sent = loopback_bytes();
    let joiner = daemon.admit(&bench, "b");
    let served = daemon.used();
    let sent = loopback_bytes() - sent;
    let clone = joiner.beside(Cost { cpu: served.cpu - idle.cpu, ..served });
    assert_eq!(bench.run("b", &["status"]).1["memories"], size);
    row("clone over QUIC, both ends", clone, Some(beyond(sent, corpus.compressed_text_bytes())));

    let mut syncs = Vec::new();
    for n in 0..SYNCS {
        bench.run("b", &["remember", &format!("one more, number {n}")]);
        let before = daemon.used();
        let sent = loopback_bytes();
        let cost = bench.run("b", &["sync"]).0;
        let cpu = daemon.used().cpu - before.cpu;
        syncs.push((Cost { cpu: cost.cpu + cpu, ..cost }, loopback_bytes() - sent));
    }
    let sent = median(syncs.iter().map(|(_, bytes)| *bytes));
    let sync = Cost::median(syncs.into_iter().map(|(cost, _)| cost));
    row("`sync` of one event, both ends", sync, Some(format!("{sent} bytes sent")));
    drop(daemon);

    let [search, remember] = commands::measure(&bench, corpus, "a");
    row("`search`", search, None);
    row("`remember`", remember, None);
    if size == COMPARED {
        let doomed = bench.run("b", &["remember", "to be erased"]).1["id"].take();
        row("`erase`", bench.run("b", &["erase", doomed.as_str().unwrap(), "--yes"]).0, None);
        let ticket = bench.run("a", &["invite", "--folder", "folder"]).1["ticket"].take();
        bench.run("c", &["join", ticket.as_str().unwrap(), "--folder", "folder"]);
        let push = bench.run("a", &["sync"]).0;
        let seeds = beyond(bytes_in(&bench.path("folder")), corpus.compressed_text_bytes());
        row("first `sync` to a folder", push, Some(seeds));
        row("clone from the folder, and push", bench.run("c", &["sync"]).0, None);
        table::peer("Hypercore's clone, both ends", peers.node("hypercore", &bench, &file), clone);
    }
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

/// All that has crossed loopback, IP headers included. Other programs' traffic counts too.
fn loopback_bytes() -> u64 {
    fs::read_to_string("/sys/class/net/lo/statistics/tx_bytes").unwrap().trim().parse().unwrap()
}
