//! What the release of home format 2 stored opens whole. `released/make` made the fixture.

use std::{
    collections::BTreeSet,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Stdio,
    thread,
    time::Duration,
};

use ciborium::Value as Cbor;
use meshnode::Home;
use serde_json::{Value, json};

use crate::{
    outside,
    world::{BINARY, Device, World, files_in, settle},
};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/released/home-2");
/// Where the fixture's homes have their sync folder.
const FORMER_FOLDER: &str = "/srv/household/folder";
/// The fields of an answer that change as time passes, or with the machine.
const VARYING: [&str; 5] = ["trust", "confidence", "strength", "next", "in_settings"];

fn text_of(name: &str) -> String {
    fs::read_to_string(Path::new(FIXTURE).join(name)).unwrap().trim().to_owned()
}

/// A world with a copy of the fixture, and its laptop and desktop.
fn released() -> (World, Device, Device) {
    let world = World::new();
    for file in files_in(Path::new(FIXTURE)) {
        let copy = world.path(file.strip_prefix(FIXTURE).unwrap().to_str().unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::set_permissions(copy.parent().unwrap(), Permissions::from_mode(0o700)).unwrap();
        fs::copy(&file, &copy).unwrap();
        fs::set_permissions(&copy, Permissions::from_mode(0o600)).unwrap();
    }
    let [laptop, desktop] = ["laptop", "desktop"].map(|name| world.device(name));
    for device in [&laptop, &desktop] {
        pass_for_the_original(device);
        fs::write(device.home.join("config.toml"), "mdns = false\n").unwrap();
    }
    (world, laptop, desktop)
}

/// A copied home would take a new key, and lose its approvals. An upgraded one is no copy.
fn pass_for_the_original(device: &Device) {
    let db = device.database();
    let select = "SELECT value FROM local WHERE name = 'seat'";
    let stored: Vec<u8> = db.query_row(select, [], |row| row.get(0)).unwrap();
    let mut seat: Cbor = ciborium::from_reader(stored.as_slice()).unwrap();
    let fields = seat.as_map_mut().unwrap();
    let (_, birthmark) =
        fields.iter_mut().find(|(name, _)| name.as_text() == Some("birthmark")).unwrap();
    *birthmark = Cbor::serialized(&Home::new(&device.home).birthmark().unwrap()).unwrap();
    let mut changed = Vec::new();
    ciborium::into_writer(&seat, &mut changed).unwrap();
    db.execute("UPDATE local SET value = ? WHERE name = 'seat'", [changed]).unwrap();
}

/// Checks that `now` has all that `then` had. It may have further fields.
#[track_caller]
fn assert_still_has(now: &Value, then: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            for (name, value) in fields.iter().filter(|(name, _)| !VARYING.contains(&name.as_str()))
            {
                assert_still_has(&now[name], value, &format!("{place}: {name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{place}: {now}");
            for (index, item) in items.iter().enumerate() {
                assert_still_has(&now[index], item, &format!("{place}: {index}"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn format_of(device: &Device) -> String {
    fs::read_to_string(device.home.join("format")).unwrap()
}

#[test]
fn the_homes_have_their_state_root_and_give_the_answers_that_they_gave() {
    let (_world, laptop, desktop) = released();
    assert_eq!(format_of(&laptop), "meshnode home 2\n");
    assert_eq!(laptop.field(&["verify"], "state_root"), text_of("state-root.txt"));
    assert_eq!(laptop.field(&["replay"], "state_root"), text_of("state-root.txt"));
    assert_eq!(format_of(&laptop), "meshnode home 3\n");

    // The desktop wrote this after it had given its answers.
    let last = desktop.column(&["search", "Only the folder"], "id").remove(0);
    desktop.ok(&["forget", &last]);
    for line in text_of("answers.jsonl").lines() {
        let asked: Value = serde_json::from_str(line).unwrap();
        let device = if asked["device"] == "laptop" { &laptop } else { &desktop };
        let arguments = asked["arguments"].as_str().unwrap();
        let answer = device.json(&Vec::from_iter(arguments.split(' ')));
        assert_still_has(&answer, &asked["answer"], arguments);
    }
    assert!(laptop.ok(&["identity", "decrypt", "letter.asc"]).contains("For the first key"));
}

#[test]
fn the_fixture_has_every_released_rule() {
    let (_world, laptop, _) = released();
    let held = BTreeSet::from_iter(laptop.column(&["log", "--limit", "1000"], "rule"));
    for line in text_of("rule-vectors.jsonl").lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        assert!(held.contains(vector["rule"].as_str().unwrap()), "{}", vector["rule"]);
    }
    assert!(held.contains("erase") && held.contains("removal"));
}

#[test]
fn the_records_of_one_device_still_work() {
    let (_world, laptop, _) = released();
    assert!(laptop.ok(&["sync", "status", "--json"]).contains(FORMER_FOLDER));
    assert!(laptop.ok(&["sync", "vault", "status", "--json"]).contains("/srv/household/vaults"));
    assert!(laptop.ok(&["model", "route", "hello", "--json"]).contains("first"));
    assert!(laptop.ok(&["job", "logs", "prune"]).contains("pruned"));
    // It needs its approval and its secret.
    assert_eq!(laptop.json(&["job", "run", "prune"])["outcome"], "succeeded");
    let leak = laptop.run(&["job", "add", "leak", "--cron", "@daily", "--", "echo", "sesame-seed"]);
    assert!(leak.err.contains("credential"), "{leak:?}");
    assert_eq!(laptop.field(&["status"], "device"), "laptop");
}

#[test]
fn the_folder_is_read_and_the_homes_go_on_together() {
    let (_world, laptop, desktop) = released();
    for device in [&laptop, &desktop] {
        device.ok(&["sync", "remove-backend", FORMER_FOLDER]);
        device.ok(&["sync", "add-backend", "folder", "folder"]);
    }
    laptop.ok(&["sync", "pull"]);
    assert!(laptop.texts().contains(&"Only the folder has this".to_owned()));
    laptop.remember("Written after the upgrade");
    settle(&[&laptop, &desktop]);
    assert!(desktop.texts().contains(&"Written after the upgrade".to_owned()));
}

#[test]
fn the_vault_the_proofs_and_the_export_open() {
    let (world, laptop, _) = released();
    let vault = files_in(&world.path("vaults")).remove(0);
    let restored = world.device("restored");
    restored.ok(&["restore", vault.to_str().unwrap(), "--phrase-file", "phrase.txt"]);
    assert_eq!(restored.texts(), laptop.texts());
    restored.ok(&["verify"]);

    let stranger = world.device("stranger");
    let household = text_of("household.txt");
    for proof in ["memory.proof", "redacted.proof"] {
        stranger.ok(&["verify", "--proof", proof, "--household", &household]);
    }
    let step = text_of("step.txt");
    stranger.ok(&["verify", &step, "--proof", "step.proof", "--household", &household]);

    let lines = text_of("export.jsonl").lines().count();
    let newcomer = world.founder("newcomer");
    assert_eq!(newcomer.json(&["import", "export.jsonl"])["imported"], lines);
    assert_eq!(laptop.json(&["import", "export.jsonl"])["unchanged"], lines);
}

#[test]
fn a_migration_that_is_killed_at_any_moment_is_completed_later() {
    for millis in (0..120).step_by(6) {
        let (_world, laptop, _) = released();
        let mut first = laptop.command(&["list"]).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(Duration::from_millis(millis));
        first.kill().unwrap();
        first.wait().unwrap();
        assert_eq!(laptop.field(&["verify"], "state_root"), text_of("state-root.txt"));
    }
    // The crash may also come between the database's commit and the change of the format file.
    let (world, laptop, _) = released();
    laptop.ok(&["list"]);
    world.file("laptop/format", "meshnode home 2\n");
    assert_eq!(laptop.field(&["verify"], "state_root"), text_of("state-root.txt"));
    assert_eq!(format_of(&laptop), "meshnode home 3\n");
}

#[test]
fn a_full_disk_leaves_the_home_in_its_former_format() {
    let (_world, laptop, _) = released();
    // The journal's index fits in what is left free, and the migration's pages do not.
    let script = r#"mv laptop source; mkdir laptop; mount -t tmpfs -o size=2m tmpfs laptop
        cp -r source/* laptop; head -c 50000 /dev/zero >laptop/spare
        cat /dev/zero >laptop/filler 2>/dev/null || true; rm laptop/spare
        if "$M" list; then exit 9; fi
        cmp source/log.db laptop/log.db; cat laptop/format
        rm laptop/filler; "$M" verify --json"#;
    let Some(ran) = outside::with_own_mounts(laptop.outside("unshare").env("M", BINARY), script)
    else {
        return;
    };
    let ran = ran.expect(0);
    assert!(ran.err.contains("the disk is full"), "{ran:?}");
    assert!(ran.out.starts_with("meshnode home 2\n"), "{ran:?}");
    assert!(ran.out.contains(&text_of("state-root.txt")), "{ran:?}");
}

#[test]
fn an_older_process_is_told_to_restart_and_cannot_write() {
    let (_world, laptop, _) = released();
    // A process of format 2 has a connection like this one.
    let older = laptop.database();
    older.execute("REPLACE INTO local VALUES ('test', 'before', x'00')", []).unwrap();
    let mut session = laptop.mcp(&[]);
    session.call("remember", json!({ "text": "Written before the next upgrade" }));
    for write in ["REPLACE INTO local VALUES ('test', 'after', x'00')", "DELETE FROM events"] {
        let refusal = older.execute(write, []).unwrap_err().to_string();
        assert!(refusal.contains("restart it"), "{refusal}");
    }

    // This build is the older one once a later format has come.
    older.pragma_update(None, "user_version", 4).unwrap();
    assert!(session.fails("remember", json!({ "text": "Too late" })).contains("restart it"));
    assert!(session.fails("search", json!({ "query": "boiler" })).contains("restart it"));
}
