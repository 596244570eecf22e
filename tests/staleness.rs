//! Sync, backups and jobs that have stopped are reported, and those that have not are not.

use std::fs;

use serde_json::json;

use crate::{
    backends::with_git,
    outside,
    running::{TCP, eventually},
    world::{Device, World, settle},
};

const NOTICE: &str = "Tell the user to run `meshnode status`";

/// What `status` warns of and what the brief says, with the clock moved by `offset`.
struct Said {
    warnings: String,
    brief: String,
}

impl Said {
    fn by(device: &Device, offset: &str) -> Option<Self> {
        let status = device.at(offset, &["status", "--json"])?.expect(0).json();
        let brief = device.at(offset, &["load"])?.expect(0).out;
        Some(Self { warnings: status["warnings"].to_string(), brief })
    }

    #[track_caller]
    fn assert_warns(&self, warning: &str, notice: &str) {
        assert!(self.warnings.contains(warning), "{}", self.warnings);
        let lines = Vec::from_iter(self.brief.lines().filter(|line| line.contains(NOTICE)));
        assert!(lines.len() == 1 && lines[0].contains(notice), "{}", self.brief);
    }

    #[track_caller]
    fn assert_quiet(&self) {
        assert_eq!(self.warnings, "[]");
        assert!(!self.brief.contains(NOTICE), "{}", self.brief);
    }
}

#[track_caller]
fn assert_doctor_finds(device: &Device, offset: &str, finding: &str) {
    let found = device.at(offset, &["doctor"]).unwrap().expect(1).out;
    assert!(found.contains(finding), "{found}");
}

#[test]
fn a_healthy_household_that_slept_for_a_month_is_told_nothing() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    laptop.remember("before the holiday");
    laptop.ok(&["sync", "vault", "add-backend", "folder", "backup"]);
    settle(&[&laptop, &desktop]);
    laptop.ok(&["sync", "vault", "push"]);
    let Some(said) = Said::by(&laptop, "+30d") else { return };
    said.assert_quiet();
    laptop.at("+30d", &["remember", "after the holiday"]).unwrap().expect(0);
    Said::by(&laptop, "+30d").unwrap().assert_quiet();

    let alone = world.founder("alone");
    alone.remember("on its own");
    assert!(!Said::by(&alone, "+30d").unwrap().brief.contains(NOTICE));
}

#[test]
fn a_sync_folder_that_has_been_gone_for_a_month_is_reported_until_it_is_back() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    settle(&[&laptop, &desktop]);
    fs::rename(world.path("folder"), world.path("away")).unwrap();
    let Some(said) = Said::by(&laptop, "+1d") else { return };
    said.assert_quiet();
    Said::by(&laptop, "+30d").unwrap().assert_warns("the folder is missing", "sync has stopped");

    let hook = laptop.at("+30d", &["hook", "start", "claude-code"]).unwrap().expect(0).out;
    assert!(hook.contains(NOTICE) && !hook.contains("folder is"), "{hook}");
    let brief = laptop.at("+30d", &["load", "--json", "--budget", "200"]).unwrap().json();
    assert!(brief["text"].as_str().unwrap().contains(NOTICE));
    assert!(brief["tokens"].as_u64().unwrap() <= 200);
    assert_doctor_finds(&desktop, "+30d", "is missing");

    fs::rename(world.path("away"), world.path("folder")).unwrap();
    laptop.at("+30d", &["sync"]).unwrap().expect(0);
    Said::by(&laptop, "+30d").unwrap().assert_quiet();
}

#[test]
fn a_git_remote_that_keeps_failing_is_reported() {
    let world = World::new();
    let mut laptop = world.founder("laptop");
    let Some(()) = with_git([&mut laptop]) else { return };
    laptop.ok(&["sync", "add-backend", "git", "remote.git"]);
    laptop.ok(&["sync"]);
    fs::remove_dir_all(world.path("remote.git")).unwrap();
    laptop.fails(&["sync"]);
    let Some(said) = Said::by(&laptop, "+0d") else { return };
    said.assert_quiet();
    Said::by(&laptop, "+5d").unwrap().assert_warns("it keeps failing", "sync has stopped");
}

#[test]
fn changes_that_nothing_carries_are_reported_at_both_ends() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    settle(&[&laptop, &desktop]);
    laptop.remember("not pushed");
    let Some(said) = Said::by(&laptop, "+5d") else { return };
    said.assert_warns("changes are waiting", "sync has stopped");
    laptop.ok(&["sync"]);
    Said::by(&desktop, "+5d").unwrap().assert_warns("changes are waiting", "sync has stopped");
}

#[test]
fn a_device_in_use_that_hears_from_nobody_is_told() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    settle(&[&laptop, &desktop]);
    let Some(written) = laptop.at("+20d", &["remember", "into the void"]) else { return };
    written.expect(0);
    laptop.at("+22d", &["sync"]).unwrap().expect(0);
    Said::by(&laptop, "+22d").unwrap().assert_warns("has been heard from", "sync has stopped");
}

#[test]
fn two_devices_with_no_daemon_and_no_folder_are_told_at_once() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    settle(&[&laptop, &desktop]);
    laptop.ok(&["sync", "remove-backend", "folder"]);
    let Some(said) = Said::by(&laptop, "+0d") else { return };
    said.assert_warns("no daemon and no sync folder", "sync has stopped");
    let mut agent = laptop.mcp(&[]);
    assert!(agent.try_call("load", json!({})).to_string().contains(NOTICE));
    agent.close();

    let daemon = laptop.daemon(TCP);
    assert!(!laptop.ok(&["load"]).contains(NOTICE));
    drop(daemon);
    assert_doctor_finds(&laptop, "+0d", "no daemon and no sync folder");
    assert_eq!(laptop.ok(&["status"]).matches("no daemon and no sync folder").count(), 1);
}

#[test]
fn a_vault_that_was_missed_all_week_is_reported() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["sync", "vault", "add-backend", "folder", "backup"]);
    laptop.ok(&["sync", "vault", "push"]);
    laptop.remember("not backed up");
    let Some(said) = Said::by(&laptop, "+1d") else { return };
    said.assert_quiet();
    Said::by(&laptop, "+7d").unwrap().assert_warns("lacks all that was", "backups have stopped");
}

#[test]
fn a_job_that_fails_is_reported_on_every_device_until_it_succeeds() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let Some(_) = outside::program("faketime") else { return };
    let disk = world.path("disk").display().to_string();
    laptop.ok(&["job", "add", "backup", "--cron", "@yearly", "--", "ls", &disk]);
    laptop.run(&["job", "run", "backup"]);
    let said = Said::by(&laptop, "+0d").unwrap();
    assert!(said.warnings.contains("backup is failing on laptop") && !said.brief.contains(NOTICE));

    laptop.run(&["job", "run", "backup"]);
    laptop.run(&["job", "run", "backup"]);
    settle(&[&laptop, &desktop]);
    for device in [&laptop, &desktop] {
        Said::by(device, "+0d").unwrap().assert_warns("backup is failing", "a job is failing");
    }
    let in_context = laptop.json(&["status", "--context", "work"])["warnings"].to_string();
    assert!(in_context.contains(NOTICE) && !in_context.contains("backup is"), "{in_context}");

    let _daemon = laptop.daemon(TCP);
    assert_doctor_finds(&laptop, "+0d", "backup is failing");
    fs::create_dir(&disk).unwrap();
    laptop.ok(&["job", "run", "backup"]);
    eventually(&[&laptop], || !laptop.ok(&["load"]).contains(NOTICE));
}

#[test]
fn a_job_that_was_missed_all_week_is_reported_where_that_is_known() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    laptop.ok(&["job", "add", "backup", "--cron", "@daily", "--", "true"]);
    settle(&[&laptop, &desktop]);
    let Some(said) = Said::by(&laptop, "+2d") else { return };
    said.assert_quiet();
    Said::by(&laptop, "+8d").unwrap().assert_warns("backup has not run", "not running");
    // For all that the desktop knows, it was the one that slept.
    Said::by(&desktop, "+8d").unwrap().assert_quiet();

    assert_doctor_finds(&laptop, "+8d", "backup has not run");
    laptop.ok(&["job", "pause", "backup"]);
    assert!(!Said::by(&laptop, "+8d").unwrap().brief.contains("not running"));
}
