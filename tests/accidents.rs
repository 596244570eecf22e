//! Many processes at once, sudden deaths, full disks, and homes that must not be touched.

use std::{
    fs,
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    outside,
    world::{BINARY, World, conversation, files_in, settle},
};

#[test]
fn four_processes_write_a_hundred_memories_each_while_a_sync_runs() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let writing = AtomicBool::new(true);
    thread::scope(|scope| {
        scope.spawn(|| {
            while writing.load(Ordering::Relaxed) {
                for device in [&laptop, &desktop] {
                    assert_eq!(device.run(&["sync"]).expect(0).err, "");
                }
            }
        });
        let laptop = &laptop;
        let write = |writer| {
            (0..100).for_each(|n| drop(laptop.remember(&format!("writer {writer}, memory {n}"))))
        };
        let writers = [0, 1, 2, 3]
            .map(|writer| scope.spawn(move || write(writer)))
            .map(|writer| writer.join());
        writing.store(false, Ordering::Relaxed);
        assert!(writers.iter().all(Result::is_ok));
    });
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.texts().len(), 400);
}

/// `MESHNODE_KILLS` sets how many processes are killed.
#[test]
fn kill_9_at_any_moment_loses_nothing_acknowledged() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    world.file("turns.jsonl", conversation(1500));
    let mut rng = StdRng::seed_from_u64(1);
    let mut acknowledged = Vec::new();
    let rounds = std::env::var("MESHNODE_KILLS").map_or(90, |count| count.parse().unwrap());
    for round in 0..rounds {
        let text = format!("round {round}");
        let (device, args, millis): (_, &[&str], _) = match round % 6 {
            0 => (&laptop, &["import", "turns.jsonl"], 250),
            1 => (&laptop, &["sync"], 60),
            2 => (&desktop, &["sync"], 200),
            3 => (&desktop, &["replay"], 60),
            _ => (&laptop, &["remember", &text], 25),
        };
        let mut child =
            device.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        thread::sleep(Duration::from_micros(rng.random_range(0..millis * 1000)));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        acknowledged.extend(output.stdout.starts_with(b"Remembered").then_some(text));
    }
    laptop.ok(&["import", "turns.jsonl"]);
    settle(&[&laptop, &desktop]);
    let texts = desktop.texts();
    assert!(acknowledged.iter().all(|text| texts.contains(text)));
    assert_eq!(
        desktop.json(&["search", "marmalade", "--limit", "5000"]).as_array().unwrap().len(),
        1500
    );
}

#[test]
fn a_killed_init_leaves_a_whole_home_or_room_for_one() {
    for millis in 0..25 {
        let world = World::new();
        let laptop = world.device("laptop");
        let mut child = laptop.command(&["init"]).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(Duration::from_millis(millis));
        child.kill().and_then(|()| child.wait()).unwrap();
        laptop.run(&["init"]);
        laptop.remember("works");
        laptop.ok(&["verify"]);
    }
}

#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    let world = World::new();
    let laptop = world.device("laptop");
    world.file("turns.jsonl", conversation(5000));
    let script = r#"mkdir laptop; mount -t tmpfs -o size=2m tmpfs laptop
        "$M" init >/dev/null; "$M" remember kept >/dev/null
        if "$M" import turns.jsonl; then exit 9; fi
        cat /dev/zero >laptop/filler 2>/dev/null || true
        if "$M" remember lost; then exit 9; fi
        rm laptop/filler; "$M" remember later >/dev/null; "$M" verify >/dev/null; "$M" list | cut -f3"#;
    let Some(ran) = outside::with_own_mounts(laptop.outside("unshare").env("M", BINARY), script)
    else {
        return;
    };
    let ran = ran.expect(0);
    assert_eq!(
        (&*ran.out, ran.err.matches("Error: the disk is full").count()),
        ("later\nkept\n", 2),
        "{ran:?}"
    );
}

#[test]
fn init_never_overwrites() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let snapshot =
        || files_in(&laptop.home).iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let before = snapshot();
    assert!(laptop.fails(&["init", "--yes"]).contains("already holds a meshnode home"));
    assert!(snapshot() == before);
    assert!(laptop.fails(&["init", "--home", "."]).contains("already holds other files"));

    let racing = world.device("racing");
    let runs = thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| racing.run(&["init", "--json"])))
            .map(|run| run.join().unwrap())
    });
    let winners: Vec<_> = runs
        .iter()
        .filter(|run| run.code == Some(0))
        .map(|run| run.json()["household"].clone())
        .collect();
    assert_eq!(winners, [racing.field(&["status"], "household")]);
}

#[test]
fn a_newer_home_is_refused_and_a_damaged_one_fails_verification() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["import", world.file("turns.jsonl", conversation(200))]);
    world.file("laptop/format", "meshnode home 4\n");
    assert!(
        laptop
            .fails(&["status"])
            .contains("format 4, and this meshnode reads only up to format 3\nHint: upgrade")
    );
    world.file("laptop/format", "meshnode home 3\n");

    let whole = fs::read(laptop.home.join("log.db")).unwrap();
    for index in (100..whole.len()).step_by(3 * 4096) {
        let mut bytes = whole.clone();
        bytes[index] ^= 1;
        world.file("laptop/log.db", bytes);
        assert_eq!(laptop.run(&["verify", "--json"]).expect(1).json()["ok"], false, "byte {index}");
    }
}
