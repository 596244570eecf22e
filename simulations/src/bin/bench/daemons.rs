//! Daemons on loopback: how soon a write is visible on another, and what idling costs.

use std::{
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use meshnode::{Node, ops};
use meshnode_store::{Ambient, Error, Home, Store};

use crate::{
    corpus::Corpus,
    measure::{Bench, Cost, in_process, memory_of},
};

const MEMORIES: usize = 100_000;
const WRITES: usize = 200;
const IDLE: Duration = Duration::from_secs(60);

/// A running daemon, which is killed when this is dropped.
pub struct Daemon {
    child: Child,
    home: String,
    /// Where it listens.
    pub address: String,
}

impl Daemon {
    pub fn start(bench: &Bench, home: &str) -> Self {
        Self::start_at(bench, home, "/ip4/127.0.0.1/udp/0/quic-v1")
    }

    /// Starts the daemon of `home`, and waits until it listens at `address`.
    pub fn start_at(bench: &Bench, home: &str, address: &str) -> Self {
        let args = ["daemon", "run", "--listen", address, "--http", "127.0.0.1:0"];
        let child = bench.command(home, &args).stderr(Stdio::null()).spawn().unwrap();
        let mut daemon = Self { child, home: home.to_owned(), address: String::new() };
        loop {
            if let Some(address) = bench.run(home, &["daemon", "status"]).1["listen"][0].as_str() {
                daemon.address = address.split("/p2p/").next().unwrap().to_owned();
                return daemon;
            }
        }
    }

    /// Has a new `home` join and clone, and returns what that cost the joiner.
    pub fn admit(&self, bench: &Bench, home: &str) -> Cost {
        let ticket = bench.run(&self.home, &["invite"]).1["ticket"].take();
        bench.run(home, &["join", ticket.as_str().unwrap(), "--device", home]).0
    }

    /// The daemon's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its CPU time and peak memory so far.
    pub fn used(&self) -> Cost {
        Cost::so_far(self.child.id())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// How many events `home` holds.
pub fn events(bench: &Bench, home: &str) -> u64 {
    bench.run(home, &["status"]).1["events"].as_u64().unwrap()
}

/// Waits until each of `homes` holds at least `count` events.
pub fn await_events(bench: &Bench, homes: &[&str], count: u64) {
    for home in homes.iter().map(|home| Home::new(bench.path(home))) {
        let mut store = Store::open(home, meshnode::registry(), Ambient::system()).unwrap();
        while store.read(|view| Ok::<_, Error>(view.event_count())).unwrap() < count {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

pub fn report(corpus: &Corpus) {
    let bench = &Bench::new();
    bench.run("a", &["init"]);
    bench.run("a", &["import", &corpus.write(bench, 0..MEMORIES)]);
    let daemon = Daemon::start(bench, "a");
    daemon.admit(bench, "b");
    let _other = Daemon::start(bench, "b");
    while bench.run("a", &["daemon", "status"]).1["online"] != 1 {}
    let [mut writer, mut reader] =
        ["a", "b"].map(|home| Node::new(Home::new(bench.path(home))).unwrap());
    let mut times = Vec::new();
    for n in 0..WRITES {
        thread::sleep(Duration::from_millis(100));
        let seen = in_process(|| {
            let remember = ops::Remember { text: corpus.new_text(n), ..Default::default() };
            let id = writer.call(remember).unwrap().id;
            while reader.call(ops::History { id: id.into() }).is_err() {
                thread::sleep(Duration::from_micros(200));
            }
        });
        times.push(seen.wall);
    }
    times.sort();
    println!("\n| two daemons, at 100,000 memories | |\n|---|---|");
    println!(
        "| from the start of a write until the other device reads it | median {:.1?}, 99th percentile {:.1?} |",
        times[WRITES / 2],
        times[WRITES * 99 / 100]
    );

    let held = events(bench, "a");
    let before = daemon.used();
    thread::sleep(IDLE);
    let share = 100.0 * (daemon.used().cpu - before.cpu).div_duration_f64(IDLE);
    println!(
        "| an idle daemon, over a minute | {share:.2}% of a core, {} MB of which {} are heap, {} new events |",
        memory_of(daemon.child.id(), "VmRSS") / 1_000_000,
        memory_of(daemon.child.id(), "RssAnon") / 1_000_000,
        events(bench, "a") - held
    );
}
