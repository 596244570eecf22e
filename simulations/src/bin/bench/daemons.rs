//! Two daemons on loopback: how soon a write is visible on the other, and what idling costs.

use std::{
    fs,
    process::{Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use meshnode::{Node, ops};
use meshnode_store::Home;

use crate::{
    corpus::Corpus,
    measure::{Bench, Cost},
};

const WRITES: usize = 200;
const IDLE: Duration = Duration::from_secs(60);

pub struct Daemon(Child);

impl Daemon {
    pub fn start(bench: &Bench, home: &str) -> Self {
        let args =
            ["daemon", "run", "--listen", "/ip4/127.0.0.1/udp/0/quic-v1", "--http", "127.0.0.1:0"];
        let daemon = Self(bench.command(home, &args).stderr(Stdio::null()).spawn().unwrap());
        while bench.run(home, &["daemon", "status"]).1["running"] != true {}
        daemon
    }

    /// Its CPU time so far, and its resident memory now, as Linux reports them.
    pub fn used(&self) -> Cost {
        let read =
            |name: &str| fs::read_to_string(format!("/proc/{}/{name}", self.0.id())).unwrap();
        let stat = read("stat");
        let ticks: u64 = stat
            .rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .skip(11)
            .take(2)
            .map(|n| n.parse::<u64>().unwrap())
            .sum();
        let pages: u64 = read("statm").split(' ').nth(1).unwrap().parse().unwrap();
        Cost {
            wall: Duration::ZERO,
            cpu: Duration::from_millis(10 * ticks),
            peak_bytes: 4096 * pages,
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Measures the paired homes `a` and `b`.
#[expect(clippy::disallowed_methods, reason = "this measures real time")]
pub fn report(bench: &Bench, corpus: &Corpus) {
    let daemons = ["a", "b"].map(|home| Daemon::start(bench, home));
    while bench.run("a", &["daemon", "status"]).1["online"] != 1 {}
    // From here on, only the network carries events.
    for home in ["a", "b"] {
        bench.run(home, &["sync", "remove-backend", "folder"]);
        bench.run(home, &["sync"]);
    }
    let [mut writer, mut reader] =
        ["a", "b"].map(|home| Node::new(Home::new(bench.path(home))).unwrap());
    let mut times: Vec<_> = (0..WRITES)
        .map(|n| {
            thread::sleep(Duration::from_millis(100));
            let start = Instant::now();
            let id = writer
                .call(ops::Remember { text: corpus.text(n).to_owned(), ..Default::default() })
                .unwrap()
                .id;
            while reader.call(ops::Show { id: id.to_string().parse().unwrap(), at: None }).is_err()
            {
                thread::sleep(Duration::from_micros(200));
            }
            start.elapsed()
        })
        .collect();
    times.sort();
    println!(
        "| from the start of a write until another device reads it: median, 99th percentile | {:.1?}, {:.1?} | | |",
        times[WRITES / 2],
        times[WRITES * 99 / 100]
    );

    let events = || bench.run("a", &["status"]).1["events"].as_u64().unwrap();
    let (held, before) = (events(), daemons[0].used());
    thread::sleep(IDLE);
    let after = daemons[0].used();
    let share = 100.0 * (after.cpu - before.cpu).as_secs_f64() / IDLE.as_secs_f64();
    println!(
        "| an idle daemon with one peer; its log grew by {} events | {IDLE:?} | {share:.2}% | {} MB |",
        events() - held,
        after.peak_bytes / 1_000_000
    );
}
