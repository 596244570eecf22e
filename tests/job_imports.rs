//! Importing crontabs and Kognisant's jobs.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::json;

use crate::{outside, world::World};

#[test]
fn a_crontab_comes_in_paused_however_it_was_saved_and_names_what_it_cannot_keep() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let crontab = "# m h dom mon dow\n\nMAILTO=me\nCRON_TZ=Asia/Tokyo\nGREETING = 'hi there'\nDB_PASSWORD=hunter2hunter2\n\
        5 4 * * SUN\techo $GREETING $DB_PASSWORD 100\\%\n@reboot true\n0 0 30 2 * true\n@Daily date +%F\n";
    let report = laptop.piped(&["--json", "import", "-"], crontab).expect(1).json();
    assert_eq!(report["also"], json!({ "job": 1, "secret": 1 }));
    assert_eq!(
        Vec::from_iter(
            report["skipped"].as_array().unwrap().iter().map(|skip| skip["line"].clone())
        ),
        [8, 9, 10]
    );
    let root = laptop.root();
    let windows = format!("\u{feff}{}", crontab.replace('\n', "\r\n"));
    let file = world.file("tab", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(laptop.run(&["--json", "import", file]).json()["unchanged"], 1);
    assert_eq!(laptop.root(), root);
    let job = laptop.job("echo");
    assert_eq!(
        json!([job["state"], job["tz"], job["secrets"]]),
        json!(["paused", "Asia/Tokyo", ["DB_PASSWORD"]])
    );
    assert!(laptop.fails(&["job", "run", "echo"]).contains("not approved"));
    laptop.ok(&["job", "approve", "echo", "--yes"]);
    assert_eq!(laptop.ok(&["job", "run", "echo"]), "hi there [masked secret] 100%\n");

    let counts = |crontab: &[u8]| {
        let report = laptop.run(&["--json", "import", world.file("tab", crontab)]).json();
        json!([report["also"]["job"], report["skipped"].as_array().unwrap().len()])
    };
    assert_eq!(
        counts(b"# caf\xe9\nexport A=b\n0 9 * * * date\nCRON_TZ=Asia/Tokyo\n0 9 * * * date\n"),
        json!([2, 1])
    );
    assert_eq!(counts(b"17 * * * * root cd /\n0 1 * * * backup tidy\n"), json!([0, 2]));
    assert_eq!(counts(b"0 0 2 * * * six\n0 1 * * * echo \\\n  more\n"), json!([0, 3]));
}

#[test]
fn kognisant_s_jobs_keep_their_meaning_and_come_along_to_another_household() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let mut desktop = world.founder("desktop");
    fs::create_dir_all(world.path("k/scripts")).unwrap();
    world.file("k/scripts/report.py", "#!/usr/bin/env python\nprint('report')\n");
    symlink(Path::new("../../laptop.phrase"), world.path("k/scripts/link.sh")).unwrap();
    let job = |name, sort, script| json!({ "name": name, "type": sort, "state": "running", "script_path": script, "cron_expression": "0 9 13 * 5", "scheduler_policy": "catchup_once" });
    let jobs = [
        job("friday", "scheduled", "report.py"),
        job("watch", "persistent", "/home/else/.kognisant_core/scripts/report.py"),
        job("lost", "agent", ""),
        json!({ "name": "think", "type": "agent", "task": "--mend the tests", "project_root": "/srv/code" }),
        job("up", "scheduled", "../../laptop.phrase"),
        job("link", "scheduled", "link.sh"),
    ];
    world.file("k/jobs.json", json!({ "schema_version": 1, "jobs": jobs }).to_string());
    let root = desktop.root();
    let planned = desktop.run(&["--json", "import", "k", "--dry-run"]).expect(1).json();
    assert_eq!(desktop.root(), root);
    assert_eq!(desktop.run(&["--json", "import", "k/jobs.json"]).json(), planned);
    assert_eq!(planned["also"], json!({ "job": 3, "script": 1 }));
    assert_eq!(planned["skipped"].to_string().matches("outside the scripts folder").count(), 2);

    assert!(planned["skipped"].to_string().contains("no project_root"));
    let think = desktop.ok(&["job", "show", "think"]);
    assert!(
        think.contains("agent run -- '--mend the tests'") && think.contains("/srv/code"),
        "{think}"
    );

    desktop.piped(&["secret", "set", "DOOR"], "sesame").expect(0);
    desktop.join(&laptop);
    assert_eq!(desktop.column(&["job", "list"], "state"), ["paused"; 3]);
    assert_eq!(desktop.column(&["secret", "list"], "name"), ["DOOR"]);
    let fridays = desktop.json(&["job", "next", "friday", "--after", "2027-01-01", "--count", "2"]);
    assert_eq!(fridays, json!(["2027-08-13T09:00:00Z", "2028-10-13T09:00:00Z"]));
    let Some(python) = outside::program("python3") else { return };
    desktop.environment.push(("PATH", python.with_file_name("")));
    desktop.ok(&["job", "approve", "friday", "--yes"]);
    assert_eq!(desktop.ok(&["job", "run", "friday"]), "report\n");
}
