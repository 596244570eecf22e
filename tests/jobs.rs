//! Jobs, with real processes and daemons.

use std::{fs, os::unix::fs::symlink};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    other_languages::source,
    outside,
    running::{Process, TCP, eventually},
    world::{Device, Ran, World, contains, files_in, settle},
};

/// A schedule that does not come while a test runs.
const RARELY: &str = "--cron=0 0 29 2 *";

impl Device {
    /// Adds a job that has `sh` run `script`, in the world's directory.
    pub fn add_job(&self, name: &str, flags: &[&str], script: &str) -> Value {
        self.json(&[&["job", "add", name], flags, &["--", "sh", "-c", script]].concat())
    }

    pub fn job(&self, name: &str) -> Value {
        self.run(&["--json", "job", "show", name]).out.parse().unwrap_or_default()
    }

    /// How its runs went, oldest first, each as `DEVICE OUTCOME`.
    fn outcomes(&self, name: &str) -> Vec<String> {
        let runs = self.job(name)["runs"].as_array().cloned().unwrap_or_default();
        let word = |run: &Value, field: &str| run[field].as_str().unwrap().to_owned();
        runs.iter()
            .rev()
            .map(|run| format!("{} {}", word(run, "device"), word(run, "outcome")))
            .collect()
    }
}

fn lines(world: &World, name: &str) -> Vec<String> {
    fs::read_to_string(world.path(name)).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn is_alive(pid: &String) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_year_of_schedules_in_several_zones_agrees_with_an_independent_library() {
    let world = World::new();
    let Some(python) = outside::python_with("cronsim") else { return };
    let laptop = world.founder("laptop");
    let zones = [
        "Europe/Berlin",
        "America/New_York",
        "America/Santiago",
        "Australia/Lord_Howe",
        "Asia/Kathmandu",
    ];
    let schedules = [
        "30 2 * * *",
        "0 0 * * SUN",
        "*/20 * * 3,4,9-11 0",
        "15 1-3 * * sat,sun",
        "0 9 13 * fri",
        "0 6 */2 jan-jun mon",
        "59 23 31 * *",
    ];
    for (number, (zone, schedule)) in
        zones.iter().flat_map(|zone| schedules.map(|schedule| (zone, schedule))).enumerate()
    {
        let name = number.to_string();
        laptop.add_job(&name, &["--cron", schedule, "--tz", zone], "true");
        let mut theirs = laptop.outside(&python);
        let theirs =
            Ran::of(theirs.arg(source("tests/clients/cron_times.py")).args([schedule, zone]), b"")
                .expect(0)
                .json();
        let count = (theirs.as_array().unwrap().len() + 1).to_string();
        let mut ours =
            laptop.json(&["job", "next", &name, "--after", "2027-01-01T00:00Z", "--count", &count]);
        assert!(
            ours.as_array_mut().unwrap().pop().unwrap().as_str().unwrap().starts_with("2028"),
            "{schedule} in {zone}"
        );
        let differing =
            ours.as_array().unwrap().iter().zip(theirs.as_array().unwrap()).find(|(a, b)| a != b);
        assert_eq!(differing, None, "{schedule} in {zone}");
    }
}

#[test]
fn what_could_never_run_is_refused_with_the_reason_and_the_rest_is_told_in_words() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let root = laptop.root();
    for (args, why, code) in [
        ("x|--cron|0 0 30 2 *|true", "never comes", 2),
        ("x|--cron|0 22-2 * * *|true", "its hour is \"22-2\"; write 0 to 23", 2),
        ("x|--cron|@often|true", "the macros are", 2),
        ("x|--cron|* * * * * *|true", "five fields", 2),
        ("x|--cron|@daily|--tz|Mars/Olympus|true", "no time zone called \"Mars/Olympus\"", 2),
        ("x|--cron|@daily|no-such-program", "no program \"no-such-program\"", 1),
        ("x|--cron|@daily|echo hi", "no shell reads", 1),
        ("x|--cron|@daily|--dir|gone|true", "no directory", 1),
        ("x|--cron|@daily|--script|gone", "no script", 1),
        ("x|--cron|@daily|--secret|GONE|true", "no secret GONE", 1),
        ("x|--cron|@daily|--on|attic|true", "no device is named", 1),
        ("x|--cron|@daily|--env|DB_PASSWORD=hunter2hunter2|true", "looks like a credential", 1),
        ("x|--cron|@daily", "no command", 2),
        ("x|--at|2001-01-01|true", "has passed", 2),
        ("x|true", "say when", 2),
        ("../x|--cron|@daily|true", "name is not valid", 2),
    ] {
        let typed = Vec::from_iter(["job", "add"].into_iter().chain(args.split('|')));
        let said = laptop.run(&typed).expect(code).err;
        assert!(said.contains(why), "{args}: {said}");
    }
    assert_eq!(laptop.root(), root);
    let added = laptop
        .run(&["job", "add", "Nightly", "--cron", " 30  2 * * * ", "--tz", "europe/berlin", "true"])
        .expect(0);
    assert!(
        added.out.contains("At 02:30 (Europe/Berlin), on laptop.\nIt is next due "),
        "{added:?}"
    );
    assert!(added.err.contains("while the daemon does not"));
    let next = |after| laptop.json(&["job", "next", "nightly", "--after", after, "--count", "1"]);
    assert_eq!(
        [next("2027-03-27T12:00Z"), next("2027-10-30T12:00Z"), next("2027-10-31T00:30Z")],
        [
            json!(["2027-03-28T01:00:00Z"]),
            json!(["2027-10-31T00:30:00Z"]),
            json!(["2027-11-01T01:30:00Z"])
        ]
    );
    assert!(
        laptop.fails(&["job", "add", "nightly", "--cron", "@daily", "true"]).contains("already")
    );
    let either = laptop.add_job("either", &["--cron", "0 9 1-7 * sat-sun"], "true");
    assert!(either["described"].as_str().unwrap().contains("; and also at 09:00, on "), "{either}");
    assert!(
        laptop.add_job("soon", &["--at", "9:30"], "true")["at"]
            .as_str()
            .unwrap()
            .ends_with("T09:30:00Z")
    );
}

#[test]
fn a_job_from_another_device_runs_only_once_approved_there_and_again_after_each_edit() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = world.device("server");
    let _first = laptop.daemon(TCP);
    server.join_live(&laptop);
    let _second = server.daemon(TCP);
    let both = [&laptop, &server];
    assert_eq!(
        laptop.add_job("backup", &["--at", "now", "--on", "server"], "echo one | tee -a ran")["state"],
        "waiting"
    );
    assert!(laptop.fails(&["job", "approve", "backup", "--yes"]).contains("only there"));
    assert!(laptop.fails(&["job", "run", "backup"]).contains("not approved"));
    eventually(&both, || server.ok(&["status"]).contains("here (1): backup"));
    assert!(
        server
            .run(&["job", "approve", "backup"])
            .expect(2)
            .out
            .contains("sh -c 'echo one | tee -a ran'")
    );
    assert!(!world.path("ran").exists());

    server.ok(&["job", "approve", "backup", "--yes"]);
    eventually(&both, || laptop.job("backup")["state"] == "succeeded");
    assert_eq!(laptop.json(&["job", "logs", "backup"])["lines"][1], "one");
    assert_eq!(laptop.json(&["job", "run", "backup"])["asked"], json!(["server"]));
    eventually(&both, || laptop.outcomes("backup") == ["server succeeded"; 2]);

    let digest = server.job("backup")["digest"].take();
    laptop.ok(&["job", "edit", "backup", "--at", "now", "--", "sh", "-c", "echo two >> ran"]);
    eventually(&both, || server.job("backup")["state"] == "waiting");
    let stale =
        json!({ "operation": "job_approve", "input": { "name": "backup", "digest": digest } });
    assert!(
        server.piped(&["call", "--owner"], &format!("{stale}\n")).out.contains("has changed since")
    );
    server.ok(&["replay"]);
    assert_eq!(lines(&world, "ran"), ["one", "one"]);
    server.ok(&["job", "approve", "backup", "--yes"]);
    eventually(&both, || lines(&world, "ran") == ["one", "one", "two"]);
    assert!(laptop.ok(&["audit"]).contains("approved the job backup"));
}

#[test]
fn a_persistent_job_for_any_one_moves_when_its_device_dies() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = world.device("server");
    let first = laptop.daemon(TCP);
    server.join_live(&laptop);
    world.file("server/config.toml", "failover = \"2s\"");
    let _second = server.daemon(TCP);
    let both = [&laptop, &server];
    laptop.add_job("tunnel", &["--persistent", "--on", "any"], "echo $$ >> pids; exec sleep 600");
    eventually(&both, || server.outcomes("tunnel") == ["laptop running"]);
    server.await_path(&laptop, "");
    server.ok(&["job", "approve", "tunnel", "--yes"]);
    server.add_job("later", &["--at", "in 5s"], "true");
    eventually(&both, || server.job("later")["state"] == "succeeded");
    assert_eq!(lines(&world, "pids").len(), 1);

    drop(first);
    eventually(&both, || {
        Vec::from_iter(lines(&world, "pids").iter().map(is_alive)) == [false, true]
    });
    server.ok(&["job", "cancel", "tunnel"]);
    eventually(&both, || server.outcomes("tunnel") == ["laptop running", "server cancelled"]);
    assert!(!lines(&world, "pids").iter().any(is_alive));
}

#[test]
fn kill_9_of_the_daemon_leaves_no_orphan_and_no_second_run() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let daemon = laptop.daemon(TCP);
    let script =
        "sleep 600 & echo $! >> pids; setsid sleep 600 & echo $! >> pids; echo $$ >> pids; wait";
    laptop.add_job("long", &["--at", "now"], script);
    eventually(&[&laptop], || lines(&world, "pids").len() == 3);
    let name = format!("/proc/{}/comm", lines(&world, "pids")[1]);
    eventually(&[&laptop], || fs::read_to_string(&name).unwrap() == "sleep\n");
    drop(daemon);
    // The one that left the group is found by its mark, once a daemon runs again.
    eventually(&[&laptop], || {
        Vec::from_iter(lines(&world, "pids").iter().map(is_alive)) == [false, true, false]
    });
    let mut bystander = Process::spawn(laptop.outside("/bin/sleep").arg("600"));
    let daemon = laptop.daemon(TCP);
    eventually(&[&laptop], || laptop.outcomes("long") == ["laptop interrupted"]);
    assert!(
        !lines(&world, "pids").iter().any(is_alive) && bystander.0.try_wait().unwrap().is_none()
    );

    // A shutdown signals a job and its daemon together.
    laptop.add_job(
        "next",
        &["--persistent"],
        "trap 'exit 0' TERM; echo $$ >> pids; sleep 600 & wait",
    );
    eventually(&[&laptop], || lines(&world, "pids").len() == 4);
    kill_process(Pid::from_raw(lines(&world, "pids")[3].parse().unwrap()).unwrap(), Signal::TERM)
        .unwrap();
    daemon.signal(Signal::TERM);
    eventually(&[&laptop], || laptop.outcomes("next") == ["laptop interrupted"]);
    assert_eq!(laptop.outcomes("long").len(), 1);
    assert!(!lines(&world, "pids").iter().any(is_alive));
}

#[test]
fn a_time_out_ends_the_whole_group_even_if_it_ignores_term() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.add_job(
        "deaf",
        &[RARELY, "--timeout", "1s"],
        "trap '' TERM; sleep 600 & echo $! $$ | tr ' ' '\n' > pids; wait",
    );
    let run = laptop.run(&["--json", "job", "run", "deaf"]).expect(1).json();
    assert_eq!(json!([run["outcome"], run["signal"]]), json!(["timed_out", 9]));
    assert_eq!(Vec::from_iter(lines(&world, "pids").iter().map(is_alive)), [false, false]);
}

#[test]
fn a_job_gets_its_context_and_its_own_secrets_and_its_output_shows_none() {
    let world = World::new();
    let (mut laptop, desktop) = world.pair();
    laptop.environment.push(("OPENAI_API_KEY", "of-the-daemon".into()));
    laptop.piped(&["secret", "set", "DOOR"], "zqcanary-open-sesame\r\n").expect(0);
    laptop.piped(&["secret", "set", "OTHER"], "zqcanary-not-named").expect(0);
    assert!(
        laptop
            .fails(&["job", "add", "x", RARELY, "echo", "zqcanary-not-named"])
            .contains("credential")
    );
    let _daemon = laptop.daemon(TCP);
    let flags = ["--at", "now", "--secret", "DOOR", "--env", "COLOUR=a b"];
    laptop.add_job(
        "spill",
        &flags,
        "cat > context; env > variables; printf '\\033[2J%s\\n' $DOOR >&2; exit 3",
    );
    eventually(&[&laptop], || laptop.job("spill")["last"]["code"] == 3);
    let context: Value = lines(&world, "context")[0].parse().unwrap();
    assert_eq!(
        json!([context["job_name"], context["job_type"], context["env_vars"]]),
        json!(["spill", "once", { "COLOUR": "a b", "DOOR": "zqcanary-open-sesame" }])
    );
    let variables = lines(&world, "variables");
    assert!(
        variables.contains(&"DOOR=zqcanary-open-sesame".into())
            && !variables
                .iter()
                .any(|variable| variable.contains("OPENAI") || variable.contains("OTHER"))
    );

    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.json(&["secret", "list"]), json!([]));
    for device in [&laptop, &desktop] {
        assert!(device.ok(&["job", "logs", "spill"]).ends_with("\n\\u{1b}[2J[masked secret]\n"));
    }
    let seeds = crate::erasing::seeds_open_to(&desktop, &world.path("folder"));
    let logs =
        files_in(&laptop.home.join("job-logs")).into_iter().map(|file| fs::read(file).unwrap());
    assert!(!logs.chain(seeds).any(|bytes| contains(&bytes, "zqcanary-")));

    laptop.ok(&["erase", laptop.job("spill")["id"].as_str().unwrap(), "--yes"]);
    assert!(files_in(&laptop.home.join("job-logs")).is_empty());
    assert!(
        !crate::erasing::seeds_open_to(
            &laptop,
            &world.path("folder").join(&laptop.field(&["status"], "device_id")[..16])
        )
        .iter()
        .any(|seed| contains(seed, "masked secret"))
    );
}

#[test]
fn a_flood_of_output_fills_neither_the_disk_nor_the_log_and_can_be_followed() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let _daemon = laptop.daemon(TCP);
    laptop.add_job(
        "flood",
        &["--at", "now"],
        "head -c 40000000 /dev/zero | tr '\\0' x; echo; echo done",
    );
    eventually(&[&laptop], || laptop.job("flood")["state"] == "succeeded");
    let size = |file: &_| fs::metadata(file).unwrap().len();
    assert!(files_in(&laptop.home.join("job-logs")).iter().map(size).sum::<u64>() < 9 << 20);
    let tail = laptop.job("flood")["last"]["output"].take();
    assert!(tail.as_str().is_some_and(|tail| tail.len() == 2048 && tail.ends_with("x\ndone\n")));

    laptop.add_job(
        "slow",
        &["--persistent"],
        "echo first; until [ -e go ]; do sleep 0.1; done; echo second",
    );
    let mut follow = laptop.command(&["job", "logs", "slow", "--follow"]);
    let _following =
        Process(follow.stdout(fs::File::create(world.path("seen")).unwrap()).spawn().unwrap());
    eventually(&[&laptop], || lines(&world, "seen").len() == 2);
    world.file("go", "");
    eventually(&[&laptop], || lines(&world, "seen")[1..] == ["first", "second"]);
}

#[test]
fn a_script_is_run_as_it_was_approved_and_never_from_outside_its_folder() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    for name in ["../up", "/etc/passwd", ".hidden", "a b", "-x", ""] {
        laptop.piped(&["script", "add", "--", name, "-"], "true").expect(2);
    }
    laptop.ok(&[
        "script",
        "add",
        "Greet.sh",
        world.file("file", "\u{feff}#!/bin/sh -e\r\necho \"hello $1\"\r\n"),
    ]);
    laptop.ok(&["job", "add", "greet", RARELY, "--script", "greet.sh", "--", "$(id)"]);
    fs::create_dir(laptop.home.join("scripts")).unwrap();
    symlink(world.path(world.file("evil", "echo evil")), laptop.home.join("scripts/greet.sh"))
        .unwrap();
    assert_eq!(laptop.ok(&["job", "run", "greet"]), "hello $(id)\n");
    fs::remove_dir_all(laptop.home.join("scripts")).unwrap();
    symlink(world.path("folder"), laptop.home.join("scripts")).unwrap();
    assert!(laptop.run(&["job", "run", "greet"]).expect(1).out.contains("is a link"));
    fs::remove_file(laptop.home.join("scripts")).unwrap();

    settle(&[&laptop, &desktop]);
    assert_eq!(
        desktop.piped(&["--json", "script", "edit", "greet.sh", "-"], "echo bye").json()["waiting"],
        json!(["greet"])
    );
    settle(&[&desktop, &laptop]);
    assert!(laptop.fails(&["job", "run", "greet"]).contains("not approved"));
    assert_eq!(
        laptop.json(&["job", "add", "again", RARELY, "--script", "greet.sh"])["state"],
        "waiting"
    );
    assert!(laptop.ok(&["job", "approve", "greet", "--yes"]).contains("| echo bye"));
    assert_eq!(laptop.ok(&["job", "run", "greet"]), "bye\n");
    assert!(laptop.fails(&["script", "delete", "greet.sh"]).contains("still runs"));
    ["greet", "again"].iter().for_each(|job| drop(laptop.ok(&["job", "remove", job])));
    laptop.ok(&["script", "delete", "greet.sh"]);
    assert_eq!(
        [laptop.json(&["script", "list"]), laptop.json(&["job", "list"])],
        [json!([]), json!([])]
    );
}

#[test]
fn an_agent_s_job_waits_and_it_can_change_only_its_own() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let _daemon = laptop.daemon(TCP);
    laptop.add_job("backup", &[RARELY], "echo private");
    laptop.piped(&["script", "add", "own.sh", "-"], "echo private").expect(0);
    let mut agent = laptop.mcp(&["--tools", "jobs"]);
    agent.call("script_add", json!({ "name": "count.sh", "text": "echo $#" }));
    let input =
        json!({ "name": "count", "at": "now", "script": "count.sh", "command": ["--yes", ""] });
    assert_eq!(agent.call("job_add", input)["state"], "waiting");
    agent.fails("job_approve", json!({ "name": "count" }));
    agent.fails("job_run", json!({ "name": "count" }));
    for tool in ["job_pause", "job_remove", "job_run", "job_cancel"] {
        assert!(agent.fails(tool, json!({ "name": "backup" })).contains("that it made"), "{tool}");
    }
    agent.fails("script_edit", json!({ "name": "own.sh", "text": "true" }));
    assert_eq!(laptop.outcomes("count"), [""; 0]);
    laptop.ok(&["job", "approve", "count", "--yes"]);
    eventually(&[&laptop], || laptop.json(&["job", "show", "count"])["last"]["output"] == "2\n");
    assert_eq!(
        agent.call("job_edit", json!({ "name": "count", "cron": "@daily", "at": "" }))["state"],
        "waiting"
    );

    let key = format!(
        "-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----\n",
        format!("{}\n", "MIIEvQ".repeat(10)).repeat(9)
    );
    laptop.add_job("key", &[RARELY], &format!("cat {}", world.file("key", key)));
    laptop.ok(&["job", "run", "key"]);
    assert!(
        !agent.call("job_logs", json!({ "name": "key", "lines": 5 })).to_string().contains("MIIE")
    );

    let mut at_work = laptop.mcp(&["--tools", "jobs", "--context", "work"]);
    assert!(!at_work.try_call("jobs", json!({})).to_string().contains("backup"));
    assert!(!at_work.fails("job_logs", json!({ "name": "backup" })).contains("count"));
    at_work.fails("script_show", json!({ "name": "own.sh" }));
    at_work.fails("job_add", json!({ "name": "peek", "cron": "@daily", "script": "own.sh" }));
}
