//! Three daemons under mixed load, two of which are restarted: do they agree, and does anything grow?

use std::{
    array,
    collections::BTreeSet,
    fs,
    net::TcpListener,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    corpus::Corpus,
    daemons::Daemon,
    inbox::{ANSWER, MODELS, accept},
    load::{HOMES, Load},
    measure::{Bench, median, memory_of},
};

const MEMORIES: usize = 30_000;
const PAUSE: Duration = Duration::from_millis(200);
const WINDOWS: u32 = 6;
const SAMPLES_A_WINDOW: u32 = 40;
/// After every this many samples, one daemon goes down until the next sample.
const RESTART_EVERY: u32 = 8;
/// Long enough for a daemon to free its caches, so that what is left shows a leak.
const REST: Duration = Duration::from_secs(150);

fn files_below(path: &Path) -> u64 {
    let Ok(entries) = fs::read_dir(path) else { return 1 };
    entries.flatten().map(|entry| files_below(&entry.path())).sum()
}

/// What one daemon uses at one moment.
struct Usage {
    heap_megabytes: u64,
    resident_megabytes: u64,
    descriptors: u64,
    threads: u64,
    files_in_home: u64,
}

impl Usage {
    fn of(daemon: &Daemon, home: &Path) -> Self {
        let count =
            |name| fs::read_dir(format!("/proc/{}/{name}", daemon.id())).unwrap().count() as u64;
        let megabytes = |name| memory_of(daemon.id(), name) / 1_000_000;
        Self {
            heap_megabytes: megabytes("RssAnon"),
            resident_megabytes: megabytes("VmRSS"),
            descriptors: count("fd"),
            threads: count("task"),
            files_in_home: files_below(home),
        }
    }
}

/// What the whole household uses at one moment.
struct Sample {
    daemons: [Usage; 3],
    files_in_folder: u64,
}

/// Prints the medians of the `samples` of the window that ended at `minute`.
fn print_window(minute: u64, samples: &[Sample]) {
    let cell = |figure: fn(&Usage) -> u64| {
        let median_of = |n: usize| median(samples.iter().map(|sample| figure(&sample.daemons[n])));
        format!("{} / {} / {}", median_of(0), median_of(1), median_of(2))
    };
    let cells = [
        cell(|usage| usage.heap_megabytes),
        cell(|usage| usage.resident_megabytes),
        cell(|usage| usage.descriptors),
        cell(|usage| usage.threads),
        cell(|usage| usage.files_in_home),
    ];
    let files_in_folder = median(samples.iter().map(|sample| sample.files_in_folder));
    println!("| {minute} | {} | {files_in_folder} |", cells.join(" | "));
}

/// A household whose devices sync live and through a folder, and answer messages and run jobs.
fn household(bench: &Bench, corpus: &Corpus) -> [Option<Daemon>; 3] {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    thread::spawn(move || {
        for _ in HOMES {
            accept(&server)(MODELS);
        }
        loop {
            accept(&server)(ANSWER);
        }
    });
    bench.run("a", &["init", "--device", "a"]);
    bench.run("a", &["import", &corpus.write(bench, 0..MEMORIES)]);
    let first = Daemon::start(bench, "a");
    for (job, on) in [("each", "every"), ("one", "any")] {
        bench.run("a", &["job", "add", job, "--cron", "* * * * *", "--on", on, "--", "/bin/date"]);
    }
    let [b, c] = ["b", "c"].map(|home| {
        first.admit(bench, home);
        Some(Daemon::start(bench, home))
    });
    for home in HOMES {
        bench.run(home, &["sync", "add-backend", "folder", "folder"]);
        bench.run(home, &["model", "add", "llamacpp", "--url", &url]);
        bench.run(home, &["message", "allow", home]);
        bench.run(home, &["job", "approve", "each", "--yes"]);
        bench.run(home, &["job", "approve", "one", "--yes"]);
    }
    [Some(first), b, c]
}

/// Waits for one state root, and checks that each home verifies and has every acknowledged memory.
fn check(bench: &Bench, kept: &BTreeSet<String>) -> String {
    let roots = || HOMES.map(|home| bench.run(home, &["status"]).1["state_root"].take());
    let agree = (0..120).any(|_| {
        thread::sleep(Duration::from_secs(1));
        let roots = roots();
        roots.iter().all(|root| *root == roots[0])
    });
    assert!(agree, "the state roots differ");
    for home in HOMES {
        bench.run(home, &["verify"]);
        let all = bench.run(home, &["dump"]).1;
        let held =
            all.as_array().unwrap().iter().map(|memory| memory["id"].as_str().unwrap().to_owned());
        assert!(BTreeSet::from_iter(held).is_superset(kept), "{home} lacks a memory");
    }
    let events = bench.run("a", &["status"]).1["events"].take();
    format!("one state root of {events} events, with all {} memories that were kept", kept.len())
}

#[expect(clippy::disallowed_methods, reason = "this measures real time")]
pub fn report(corpus: &Corpus, length: Duration) {
    let bench = &Bench::new();
    let mut rng = StdRng::seed_from_u64(1);
    let mut daemons = household(bench, corpus);
    let addresses = daemons.each_ref().map(|daemon| daemon.as_ref().unwrap().address.clone());
    let mut load = Load::new(bench, corpus);
    let start = Instant::now();
    let mut restarts = 0;
    let revive = |daemons: &mut [Option<Daemon>; 3]| {
        for (daemon, (home, address)) in daemons.iter_mut().zip(HOMES.iter().zip(&addresses)) {
            daemon.get_or_insert_with(|| Daemon::start_at(bench, home, address));
        }
    };
    println!(
        "\n| medians for the daemon that stays up / is stopped / is killed, until minute \
         | heap, MB | resident, MB | descriptors | threads | files in the home | in the folder |\n\
         |---|---|---|---|---|---|---|"
    );
    for window in 1..=WINDOWS {
        let mut samples = Vec::new();
        for step in (window - 1) * SAMPLES_A_WINDOW + 1..=window * SAMPLES_A_WINDOW {
            while start.elapsed() < length * step / (WINDOWS * SAMPLES_A_WINDOW) {
                load.step(&mut rng);
                thread::sleep(PAUSE.mul_f64(2.0 * rng.random::<f64>()));
            }
            if let [Some(a), Some(b), Some(c)] = &daemons {
                let running = [a, b, c];
                samples.push(Sample {
                    daemons: array::from_fn(|n| Usage::of(running[n], &bench.path(HOMES[n]))),
                    files_in_folder: files_below(&bench.path("folder")),
                });
            }
            revive(&mut daemons);
            if step % RESTART_EVERY == 0 {
                restarts += 1;
                // By turns, b's daemon is stopped in good order, and c's is killed by being dropped.
                if restarts % 2 == 1 {
                    bench.run("b", &["daemon", "stop"]);
                    daemons[1] = None;
                } else {
                    daemons[2] = None;
                }
            }
        }
        print_window(start.elapsed().as_secs() / 60, &samples);
    }
    revive(&mut daemons);
    let ended = check(bench, &load.kept);
    println!("\nAfter {} steps and {restarts} restarts: {ended}. {}", load.steps, load.outcome());
    thread::sleep(REST);
    let heap = |daemon: &Daemon| format!("{:.1}", memory_of(daemon.id(), "RssAnon") as f64 / 1e6);
    let heaps = daemons.iter().flatten().map(heap).collect::<Vec<_>>().join(" / ");
    println!("After {} seconds of rest, their heaps take {heaps} MB.", REST.as_secs());
}
