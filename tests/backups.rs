//! Vaults, and losing every device.

use std::fs;

use crate::{
    backends::with_git,
    running::{TCP, eventually},
    world::{Device, World, conversation, files_in, settle},
};

const PHRASE: [&str; 2] = ["--phrase-file", "laptop.phrase"];

fn warns_of_one_copy(device: &Device) -> bool {
    device.ok(&["status"]).contains("no second copy")
}

#[test]
fn with_every_device_deleted_the_phrase_and_the_folder_give_back_the_same_memories() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    laptop.ok(&["import", world.file("turns.jsonl", conversation(300))]);
    desktop.ok(&["forget", &desktop.remember("forgotten")]);
    settle(&[&laptop, &desktop]);
    let exported = laptop.ok(&["export"]);
    let root = laptop.root();
    for device in [&laptop, &desktop] {
        fs::remove_dir_all(&device.home).unwrap();
    }
    // Another household's seeds lie in the folder too.
    let other = world.founder("other");
    other.ok(&["sync", "add-backend", "folder", "folder"]);
    other.ok(&["sync"]);

    let restored =
        laptop.json(&[&["restore", "folder", "--device", "laptop"][..], &PHRASE].concat());
    assert_eq!(
        (&restored["device"], &restored["members"]),
        (&"laptop-2".into(), &serde_json::json!(["desktop", "laptop"]))
    );
    assert!(restored["newest_event"].is_string());
    assert_eq!((laptop.ok(&["export"]), laptop.root()), (exported, root));
    assert!(
        laptop
            .fails(&[&["restore", "folder"][..], &PHRASE].concat())
            .contains("already holds a meshnode home")
    );

    laptop.ok(&[&["device", "remove", "laptop"][..], &PHRASE].concat());
    desktop.join(&laptop);
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.texts().len(), 300);
}

#[test]
fn vaults_are_kept_to_a_number_and_pulling_one_never_rolls_back() {
    let world = World::new();
    let laptop = world.founder("laptop");
    world.file("laptop/config.toml", "vault_keep = 2");
    assert!(laptop.fails(&["sync", "vault", "push"]).contains("add-backend"));
    laptop.ok(&["sync", "vault", "add-backend", "folder", "vaults"]);
    assert!(warns_of_one_copy(&laptop));
    let id = laptop.remember("first");
    let backup = world.copy(&laptop, "backup");
    for text in ["second", "third", "fourth"] {
        laptop.ok(&["edit", &id, text]);
        laptop.ok(&["sync", "vault", "push"]);
    }
    assert!(!warns_of_one_copy(&laptop));
    laptop.ok(&["edit", &id, "newer than any vault"]);
    let status = &laptop.json(&["sync", "vault", "status"])[0];
    assert_eq!(
        (status["files"].as_array().unwrap().len(), &status["events_since"]),
        (2, &1.into())
    );
    laptop.ok(&["sync", "vault", "pull"]);
    assert_eq!(laptop.texts(), ["newer than any vault"]);

    let older = status["files"][0].as_str().unwrap();
    let plain = world
        .device("nobody")
        .run(&[&["sync", "vault", "export", older][..], &PHRASE].concat())
        .expect(0);
    assert_eq!(plain.json()["text"], "third");

    // A home from before the vaults takes a new key, which they are not addressed to.
    backup.remember("on the backup");
    assert!(backup.fails(&["sync", "vault", "pull", older]).contains("--phrase-file"));
    backup.ok(&[&["sync", "vault", "pull"][..], &PHRASE].concat());
    assert_eq!(backup.texts(), ["fourth", "on the backup"]);
}

#[test]
fn a_bad_vault_or_phrase_is_an_error_that_leaves_every_home_as_it_was() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let new = world.device("new");
    let _other = world.founder("other");
    laptop.ok(&["import", world.file("turns.jsonl", conversation(6000))]);
    laptop.ok(&["sync", "vault", "add-backend", "folder", "vaults"]);
    laptop.ok(&["sync", "vault", "push"]);
    let whole = fs::read(&files_in(&world.path("vaults"))[0]).unwrap();
    let root = laptop.root();
    world.file("whole.vault", &whole);
    world.file("typo.phrase", fs::read_to_string(world.path("laptop.phrase")).unwrap() + "x");
    for (vault, phrase, said) in [
        (world.file("cut.vault", &whole[..whole.len() - 10]), "laptop.phrase", "cannot be used"),
        (world.file("empty.vault", ""), "laptop.phrase", "cut short"),
        ("whole.vault", "other.phrase", "is not addressed"),
        ("vaults", "other.phrase", "holds nothing of this recovery phrase's household"),
        ("whole.vault", "typo.phrase", "word 24"),
        ("missing", "laptop.phrase", "No such file"),
    ] {
        let said_instead = new.fails(&["restore", vault, "--phrase-file", phrase]);
        assert!(said_instead.contains(said), "{said_instead}");
        assert!(new.fails(&["status"]).contains("there is no meshnode home"));
    }
    laptop.fails(&["restore", "cut.vault", "--phrase-file", "laptop.phrase"]);
    laptop.fails(&["sync", "vault", "pull", "cut.vault"]);
    new.ok(&["restore", "whole.vault", "--phrase-file", "laptop.phrase"]);
    assert_eq!(
        [laptop.field(&["verify"], "state_root"), new.field(&["verify"], "state_root")],
        [root.clone(), root]
    );
}

#[test]
fn vaults_go_to_git_and_to_another_member_and_the_daemon_keeps_the_schedule() {
    let world = World::new();
    let mut laptop = world.founder("laptop");
    let server = world.device("server");
    let Some(()) = with_git([&mut laptop]) else { return };
    world.file("laptop/config.toml", "rescan = '1s'\nvault_every = '1s'");
    let daemon = laptop.daemon(TCP);
    server.join_live(&laptop);
    let _server = server.daemon(TCP);
    laptop.ok(&["sync", "vault", "add-backend", "git", "remote.git"]);
    laptop.ok(&["sync", "vault", "add-backend", "device", "server"]);
    laptop.remember("backed up unasked");
    let is_current = |place: &serde_json::Value| place["events_since"] == 0;
    eventually(&[&laptop, &server], || {
        laptop.json(&["sync", "vault", "status"]).as_array().unwrap().iter().all(is_current)
    });

    drop(daemon);
    laptop.remember("backed up by hand");
    assert_eq!(laptop.json(&["sync", "vault", "push"])["pushed"].as_array().unwrap().len(), 2);
    assert_eq!(laptop.json(&["sync", "vault", "pull"])["received"], 0);
    for (name, source) in
        [("from-git", &["--git", "remote.git"][..]), ("from-server", &["server/vaults"])]
    {
        let new = Device { environment: laptop.environment.clone(), ..world.device(name) };
        new.ok(&[&["restore"], source, &PHRASE].concat());
        assert_eq!(new.texts(), laptop.texts());
    }
}

#[test]
fn a_home_from_a_file_backup_gets_its_later_writes_however_late_the_folder_comes() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["sync", "add-backend", "folder", "folder"]);
    laptop.remember("before the backup");
    laptop.ok(&["sync"]);
    let backup = world.copy(&laptop, "backup");
    laptop.remember("after the backup");
    laptop.ok(&["sync"]);

    // First the folder is missing, and then its files are.
    fs::rename(world.path("folder"), world.path("away")).unwrap();
    backup.fails(&["sync"]);
    fs::create_dir(world.path("folder")).unwrap();
    backup.ok(&["sync"]);
    for subfolder in fs::read_dir(world.path("away")).unwrap().map(Result::unwrap) {
        fs::rename(subfolder.path(), world.path("folder").join(subfolder.file_name())).unwrap();
    }
    backup.ok(&["sync"]);
    assert_eq!(backup.texts(), laptop.texts());
}

#[test]
fn a_restored_device_cuts_a_thief_off_without_voiding_the_past() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let new = world.device("new");
    laptop.ok(&["sync", "add-backend", "folder", "folder"]);
    laptop.ok(&["sync", "vault", "add-backend", "folder", "vaults"]);
    laptop.remember("kept");
    let erased = laptop.remember("erased by the thief");
    laptop.ok(&["sync", "vault", "push"]);
    let theft = laptop.column(&["log", "--limit", "1"], "time").remove(0);
    laptop.remember("planted");
    laptop.ok(&["erase", &erased, "--yes"]);

    new.ok(&[&["restore", "folder"][..], &PHRASE].concat());
    assert_eq!(
        new.json(&[&["device", "remove", "laptop", "--since", &theft][..], &PHRASE].concat())["went_by_claims"],
        true
    );
    assert_eq!(new.texts(), ["kept"]);
    assert_eq!(
        new.json(&[&["sync", "vault", "pull", "vaults"][..], &PHRASE].concat())["regained"],
        1
    );
    assert_eq!(new.texts(), ["erased by the thief", "kept"]);

    fs::remove_dir_all(files_in(&world.path("vaults"))[0].with_file_name("")).unwrap();
    assert!(laptop.json(&["sync", "vault", "status"])[0]["last_pushed"].is_null());
}
