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
/// Of the samples, every this many one daemon goes down until the next.
const RESTART_EVERY: u32 = 8;
/// Long enough for a daemon to free its caches, so that what is left shows a leak.
const REST: Duration = Duration::from_secs(150);

fn files_below(path: &Path) -> u64 {
    fs::read_dir(path).map_or(1, |all| all.flatten().map(|it| files_below(&it.path())).sum())
}

/// Its heap in MB, its resident memory in MB, its descriptors and threads, and its home's files.
fn sample(daemon: &Daemon, home: &Path) -> [u64; 5] {
    let count =
        |name| fs::read_dir(format!("/proc/{}/{name}", daemon.id())).unwrap().count() as u64;
    let megabytes = |name| memory_of(daemon.id(), name) / 1_000_000;
    [megabytes("RssAnon"), megabytes("VmRSS"), count("fd"), count("task"), files_below(home)]
}

/// A household whose devices sync live and through a folder, and answer messages and run jobs.
fn household(bench: &Bench, corpus: &Corpus) -> [Option<Daemon>; 3] {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    thread::spawn(move || {
        HOMES.iter().for_each(|_| accept(&server)(MODELS));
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
        let held = all.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned());
        assert!(BTreeSet::from_iter(held).is_superset(kept), "{home} lacks a memory");
    }
    let events = bench.run("a", &["status"]).1["events"].take();
    format!("one state root of {events} events, with all {} memories that were kept", kept.len())
}

#[expect(clippy::disallowed_methods, reason = "this measures real time")]
pub fn report(corpus: &Corpus, length: Duration) {
    let (bench, mut rng) = (&Bench::new(), StdRng::seed_from_u64(1));
    let mut daemons = household(bench, corpus);
    let addresses = daemons.each_ref().map(|it| it.as_ref().unwrap().address.clone());
    let (mut load, start, mut restarts) = (Load::new(bench, corpus), Instant::now(), 0);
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
                let each =
                    array::from_fn::<_, 3, _>(|n| sample([a, b, c][n], &bench.path(HOMES[n])));
                samples.push((each, files_below(&bench.path("folder"))));
            }
            revive(&mut daemons);
            if step % RESTART_EVERY == 0 {
                restarts += 1;
                if restarts % 2 == 1 {
                    bench.run("b", &["daemon", "stop"]);
                }
                daemons[2 - restarts % 2] = None;
            }
        }
        let cells = array::from_fn::<_, 5, _>(|figure| {
            [0, 1, 2]
                .map(|n| median(samples.iter().map(|it| it.0[n][figure])).to_string())
                .join(" / ")
        });
        let (minute, shared) = (start.elapsed().as_secs() / 60, samples.iter().map(|it| it.1));
        println!("| {minute} | {} | {} |", cells.join(" | "), median(shared));
    }
    revive(&mut daemons);
    let ended = check(bench, &load.kept);
    println!("\nAfter {} steps and {restarts} restarts: {ended}. {}", load.steps, load.outcome());
    thread::sleep(REST);
    let heaps = daemons.iter().flatten().map(|it| memory_of(it.id(), "RssAnon") as f64 / 1e6);
    let heaps = Vec::from_iter(heaps.map(|heap| format!("{heap:.1}"))).join(" / ");
    println!("After {} seconds of rest, their heaps take {heaps} MB.", REST.as_secs());
}
