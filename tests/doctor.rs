//! Each test breaks something, and sees the doctor fix or report it.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::Value;

use crate::{
    outside,
    running::{Process, TCP, eventually},
    world::{BINARY, Device, Ran, World, conversation, files_in, settle},
};

/// The checks that are not ok, each as `STATE NAME: DETAIL`.
fn findings(ran: &Ran) -> Vec<String> {
    let report = ran.json();
    assert_eq!(ran.code, Some(i32::from(report["ok"] == false)), "{ran:?}");
    let word = |check: &Value, field: &str| check[field].as_str().unwrap().to_owned();
    let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["state"] != "ok");
    checks
        .map(|check| {
            format!("{} {}: {}", word(check, "state"), word(check, "name"), word(check, "detail"))
        })
        .collect()
}

#[track_caller]
fn assert_finds(ran: &Ran, expected: &[(&str, &str)]) {
    let found = findings(ran);
    let fits = |(found, (start, part)): (&String, &(&str, &str))| {
        found.starts_with(start) && found.contains(part)
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}");
}

impl Device {
    fn doctor(&self) -> Ran {
        self.run(&["doctor", "--json"])
    }

    /// The same device, with its clock set by `faketime`.
    pub fn at(&self, offset: &str, args: &[&str]) -> Option<Ran> {
        let mut command = self.outside(outside::program("faketime")?);
        Some(Ran::of(command.args(["-f", offset, BINARY]).args(args), b""))
    }

    pub fn database(&self) -> rusqlite::Connection {
        let keys = fs::read_to_string(self.home.join("device.key")).unwrap();
        let key = keys.lines().find_map(|line| line.strip_prefix("# database key: ")).unwrap();
        let db = rusqlite::Connection::open(self.home.join("log.db")).unwrap();
        let settings = format!(
            "PRAGMA cipher_default_hmac_algorithm = HMAC_SHA256; PRAGMA key = \"x'{key}'\""
        );
        db.execute_batch(&settings).map(|()| db).unwrap()
    }

    /// Flips a bit on the disk, in the middle page of a table.
    fn rot(&self, table: &str) {
        let sql = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path";
        let db = self.database();
        let pages = db
            .prepare(sql)
            .unwrap()
            .query_map([table], |row| row.get(0))
            .unwrap()
            .collect::<Result<Vec<usize>, _>>()
            .unwrap();
        drop(db);
        let mut bytes = fs::read(self.home.join("log.db")).unwrap();
        bytes[pages[pages.len() / 2] * 4096 - 2000] ^= 1;
        fs::write(self.home.join("log.db"), bytes).unwrap();
        self.fails(&["verify"]);
    }
}

fn filled(world: &World) -> Device {
    let laptop = world.founder("laptop");
    laptop.ok(&["import", world.file("turns.jsonl", conversation(200))]);
    laptop
}

#[test]
fn a_sound_home_is_left_as_it_is_and_modes_links_and_leftovers_are_fixed() {
    let world = World::new();
    assert!(world.device("none").fails(&["doctor"]).contains("meshnode init"));
    let (laptop, desktop) = world.pair();
    let job = laptop.add_job("once", &["--at", "in 1d", "--paused"], "echo said")["id"].take();
    laptop.ok(&["job", "run", "once"]);
    settle(&[&laptop, &desktop]);
    let events = laptop.json(&["status"])["events"].take();
    assert_finds(&laptop.doctor(), &[]);
    assert_eq!(laptop.json(&["status"])["events"], events);

    for (file, mode) in [("", 0o755), ("device.key", 0o644)] {
        fs::set_permissions(laptop.home.join(file), Permissions::from_mode(mode)).unwrap();
    }
    symlink(world.path("folder"), laptop.home.join("scripts")).unwrap();
    world.file("laptop/draft.db", "");
    fs::create_dir(world.path("laptop/outbox")).unwrap();
    let file = |name| fs::File::create(laptop.home.join(name)).unwrap();
    for old in [".tmpOLD", "outbox/old.skc.json", "outbox/notes.txt"] {
        file(old).set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    drop([".tmpNEW", "outbox/new.skc.json"].map(file));
    assert_finds(
        &laptop.doctor(),
        &[("fixed directories", "device.key had the mode 644"), ("fixed housekeeping", "(3)")],
    );
    assert!(
        laptop.home.join(".tmpNEW").exists()
            && !laptop.home.join("scripts").exists()
            && world.path("folder").exists()
    );
    assert_eq!(fs::metadata(&laptop.home).unwrap().permissions().mode() & 0o777, 0o700);

    desktop.ok(&["job", "remove", "once"]);
    settle(&[&desktop, &laptop]);
    assert_finds(&laptop.doctor(), &[]);
    desktop.ok(&["erase", job.as_str().unwrap(), "--yes"]);
    laptop.ok(&["sync"]);
    assert_finds(&laptop.doctor(), &[("fixed housekeeping", "(1)")]);
    assert!(files_in(&laptop.home.join("job-logs")).is_empty());
}

#[test]
fn what_stays_broken_is_raised_once_to_the_owner_on_every_device_until_it_is_mended() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    world.file("laptop/config.toml", "agent = \"nobody\"\n");
    assert_finds(&laptop.doctor(), &[("broken config", "no agent is named")]);
    world.file("laptop/config.toml", "mdns = false\nrescna = \"1m\"\n");
    assert_finds(&laptop.doctor(), &[("broken config", "line 2")]);
    world.file("laptop/config.toml", "");
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.ok(&["log"]).matches("alarm.set").count(), 1);
    assert!(desktop.ok(&["status"]).contains("The doctor on laptop says: config.toml"));
    assert_eq!(desktop.doctor().expect(0).json()["elsewhere"][0]["check"], "config");
    assert!(
        !desktop
            .mcp(&["--tools", "device"])
            .call("status", serde_json::json!({}))
            .to_string()
            .contains("doctor")
    );
    assert_finds(&laptop.doctor(), &[]);
    settle(&[&laptop, &desktop]);
    assert!(!desktop.ok(&["status"]).contains("doctor"));
}

#[test]
fn projections_and_indexes_are_rebuilt() {
    let world = World::new();
    let laptop = filled(&world);
    let root = laptop.root();
    for (sql, check) in [
        ("DELETE FROM listed", "fixed projections"),
        ("DELETE FROM states WHERE n = 50", "fixed projections"),
    ] {
        laptop.database().execute_batch(sql).unwrap();
        assert_finds(&laptop.doctor(), &[(check, "rebuilt")]);
    }
    for table in ["states", "events_by_place"] {
        laptop.rot(table);
        assert_finds(&laptop.doctor(), &[("fixed log", "built anew")]);
    }
    assert_eq!(laptop.field(&["verify"], "state_root"), root);
    assert_eq!(laptop.column(&["search", "shelf47", "--limit", "1"], "ref"), ["r47"]);
}

#[test]
fn a_damaged_event_is_fetched_from_a_seed_a_vault_or_a_peer_and_nothing_is_changed_without_one() {
    let world = World::new();
    let laptop = filled(&world);
    let whole = fs::read(laptop.home.join("log.db")).unwrap();
    laptop.rot("events");
    assert_finds(&laptop.doctor(), &[("broken log", "no backend, vault or device")]);
    assert!(!laptop.home.join("draft.db").exists());
    for part in [0, whole.len() / 2] {
        world.file("laptop/log.db", &whole[..part]);
        assert_finds(&laptop.doctor(), &[("broken log", "`meshnode restore`")]);
    }
    world.file("laptop/log.db", whole);

    let is_mended = |unsynced: &str, spoil: &dyn Fn()| {
        laptop.remember(unsynced);
        let root = laptop.root();
        let device = laptop.field(&["status"], "device_id");
        spoil();
        assert_finds(&laptop.doctor(), &[("fixed log", "with every event")]);
        assert_eq!(laptop.field(&["verify"], "state_root"), root);
        laptop.remember(&format!("after {unsynced}"));
        assert_eq!(laptop.field(&["status"], "device_id"), device);
    };
    laptop.piped(&["secret", "set", "DOOR"], "sesame").expect(0);
    laptop.ok(&["sync", "add-backend", "folder", "folder"]);
    laptop.ok(&["sync"]);
    is_mended("by a seed", &|| laptop.rot("events"));
    is_mended("of a row", &|| {
        laptop.database().execute_batch("UPDATE events SET body = x'00' WHERE n = 99").unwrap()
    });
    laptop.ok(&["sync", "remove-backend", "folder"]);
    laptop.ok(&["sync", "vault", "add-backend", "folder", "vaults"]);
    laptop.ok(&["sync", "vault", "push"]);
    is_mended("by a vault", &|| laptop.rot("events"));
    laptop.ok(&["sync", "vault", "remove-backend", "vaults"]);

    let daemon = laptop.daemon(TCP);
    let server = world.device("server");
    server.join_live(&laptop);
    let _other = server.daemon(TCP);
    laptop.await_path(&server, "");
    laptop.ok(&["sync"]);
    laptop.ok(&["daemon", "stop"]);
    drop(daemon);
    is_mended("by a peer", &|| laptop.rot("events"));
    assert_eq!(laptop.column(&["secret", "list"], "name"), ["DOOR"]);
}

#[test]
fn the_daemon_finds_damage_by_itself_mends_it_from_a_peer_and_goes_on() {
    let world = World::new();
    let laptop = filled(&world);
    let server = world.device("server");
    world.file("laptop/config.toml", "doctor_every = \"500ms\"");
    let daemon = laptop.daemon(TCP);
    server.join_live(&laptop);
    let _other = server.daemon(TCP);
    laptop.await_path(&server, "");
    laptop.add_job(
        "slow",
        &["--persistent"],
        "trap 'sleep 4; exit' TERM; echo >> starts; sleep 600 & wait",
    );
    eventually(&[&laptop], || world.path("starts").exists());
    laptop
        .database()
        .execute_batch("UPDATE events SET signature = zeroblob(64) WHERE n = 99")
        .unwrap();
    let both = [&laptop, &server];
    eventually(&both, || {
        laptop.run(&["daemon", "logs"]).out.matches("started meshnode").count() == 2
    });
    laptop.ok(&["verify"]);
    laptop.remember("afterwards");
    eventually(&both, || server.texts().contains(&"afterwards".to_owned()));
    assert_eq!(laptop.json(&["daemon", "status"])["pid"], daemon.0.id());
    eventually(&both, || fs::read(world.path("starts")).unwrap().len() == 2);

    laptop.piped(&["secret", "set", "DOOR"], "sesame").expect(0);
    laptop.add_job("locked", &["--cron", "@yearly", "--secret", "DOOR"], "true");
    laptop.run(&["secret", "remove", "DOOR"]).expect(2);
    laptop.ok(&["secret", "remove", "DOOR", "--yes"]);
    eventually(&both, || {
        server.ok(&["status"]).contains("The doctor on laptop says: locked cannot start")
    });
}

#[test]
fn a_rotten_seed_is_written_again_and_a_folder_that_is_gone_is_reported() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    settle(&[&laptop, &desktop]);
    let own = world.path("folder").join(&laptop.field(&["status"], "device_id")[..16]);
    let seed = files_in(&own)
        .into_iter()
        .find(|file| file.extension().is_some_and(|extension| extension == "seed"))
        .unwrap();
    let mut bytes = fs::read(&seed).unwrap();
    let modified = fs::metadata(&seed).unwrap().modified().unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&seed, bytes).and_then(|()| fs::File::open(&seed)?.set_modified(modified)).unwrap();
    assert_finds(&laptop.doctor(), &[("fixed backends", "written again")]);
    assert_finds(&laptop.doctor(), &[]);
    fs::rename(world.path("folder"), world.path("away")).unwrap();
    assert_finds(&laptop.doctor(), &[("broken backends", "mount it")]);
}

#[test]
fn a_watcher_that_cannot_start_and_a_disk_that_is_nearly_full_are_reported() {
    let world = World::new();
    let laptop = world.device("laptop");
    let script = r#"mkdir laptop; mount -t tmpfs -o size=20m tmpfs laptop
        "$M" init >/dev/null; "$M" sync add-backend folder folder >/dev/null
        echo 0 > /proc/sys/user/max_inotify_instances; "$M" doctor --json"#;
    let Some(ran) = outside::with_own_mounts(laptop.outside("unshare").env("M", BINARY), script)
    else {
        return;
    };
    assert_finds(&ran, &[("broken disk", "make room"), ("broken watcher", "max_user_instances")]);
}

#[test]
fn a_fast_clock_a_silent_device_and_a_stale_vault_are_found() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let Some(_) = desktop.at("+10m", &["remember", "early"]) else { return };
    settle(&[&desktop, &laptop]);
    assert_finds(
        &laptop.doctor(),
        &[("broken clock", "the clock of desktop is 9 minutes or more ahead")],
    );
    assert_finds(&desktop.doctor(), &[("broken clock", "has gone back")]);
    settle(&[&desktop, &laptop]);
    assert_finds(&laptop.doctor(), &[]);

    laptop.ok(&["sync", "vault", "add-backend", "folder", "vaults"]);
    laptop.ok(&["sync", "vault", "push"]);
    laptop.remember("unheard");
    let later = |offset| laptop.at(offset, &["doctor", "--json"]).unwrap();
    assert_finds(&later("+3d"), &[("fixed vaults", "a new one is there")]);
    laptop.remember("unsaved");
    fs::rename(world.path("vaults"), world.path("away")).unwrap();
    assert_finds(
        &later("+8d"),
        &[("broken vaults", "is stale"), ("broken devices", "desktop has been silent")],
    );
}

#[test]
fn a_fork_is_reported_until_its_key_is_removed() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    settle(&[&laptop, &desktop]);
    let old = desktop.field(&["status"], "device_id");
    let before = fs::read(desktop.home.join("log.db")).unwrap();
    desktop.remember("one");
    settle(&[&desktop, &laptop]);
    world.file("desktop/log.db", before);
    desktop.remember("two");
    settle(&[&desktop, &laptop]);
    let new = desktop.field(&["status"], "device");
    assert_finds(
        &laptop.doctor(),
        &[("broken forks", &format!("device remove {} --keep", &old[..12]))],
    );
    laptop.ok(&["device", "remove", &old[..12], "--keep", &new, "--yes"]);
    assert_finds(&laptop.doctor(), &[]);
}

#[test]
fn jobs_that_cannot_run_and_a_daemon_s_part_that_is_down_are_reported() {
    let world = World::new();
    let (laptop, _) = world.pair();
    laptop.add_job("long", &["--cron", "@yearly"], "echo $$ > pid; exec sleep 600");
    let runner = Process::spawn(&mut laptop.command(&["job", "run", "long"]));
    eventually(&[], || world.path("pid").exists());
    world.copy(&laptop, "copy").doctor();
    assert_eq!(laptop.json(&["job", "show", "long"])["state"], "running");
    drop(runner);
    assert_finds(
        &laptop.doctor(),
        &[("broken jobs", "daemon install`\nended the runs whose process had died (1)")],
    );
    laptop.ok(&["job", "edit", "long", "--on", "desktop"]);
    laptop.ok(&["device", "remove", "desktop", "--yes"]);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.file("laptop/config.toml", format!("http = \"{}\"", taken.local_addr().unwrap()));
    let _daemon =
        Process::spawn(&mut laptop.command(&["daemon", "run", "--listen", TCP, "--no-mdns"]));
    eventually(&[&laptop], || laptop.json(&["daemon", "status"])["problems"]["http"].is_string());
    assert_finds(
        &laptop.doctor(),
        &[("broken jobs", "the device of long was removed"), ("broken daemon", "cannot serve on")],
    );
}
