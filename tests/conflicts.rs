//! What two devices change while apart.

use serde_json::json;

use crate::world::{Device, World, settle};

#[test]
fn a_conflict_is_listed_on_both_devices_until_one_settles_it() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let id = laptop.remember("Dentist on Monday");
    settle(&[&laptop, &desktop]);
    laptop.ok(&["edit", &id, "Dentist on Tuesday"]);
    desktop.ok(&["edit", &id, "Dentist on Friday"]);
    settle(&[&laptop, &desktop]);
    assert_eq!(laptop.json(&["conflicts"]), desktop.json(&["conflicts"]));
    assert!(desktop.fails(&["conflicts", "settle", &id, "--keep", "3"]).contains("from 1 to 2"));
    desktop.ok(&["conflicts", "settle", &id, "--keep", "2"]);
    settle(&[&desktop, &laptop]);
    assert_eq!(
        (laptop.texts(), laptop.json(&["conflicts"])),
        (vec!["Dentist on Tuesday".to_owned()], json!([]))
    );
}

fn write_script(device: &Device, verb: &str, text: &str) {
    device.piped(&["script", verb, "prune.sh", "-"], text).expect(0);
}

#[test]
fn the_script_that_lost_can_be_read_and_kept_and_then_waits_for_approval() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    write_script(&laptop, "add", "echo first");
    settle(&[&laptop, &desktop]);
    write_script(&desktop, "edit", "echo draft");
    write_script(&desktop, "edit", "echo pears\necho \x1b[2J plums");
    write_script(&laptop, "edit", "echo apples");
    settle(&[&laptop, &desktop]);
    let listed = laptop.json(&["conflicts"]);
    let id = listed[0]["id"].as_str().unwrap();
    let versions = &listed[0]["versions"];
    assert_eq!(listed, desktop.json(&["conflicts"]));
    assert_eq!(
        json!([listed[0]["of"], versions[0]["text"], versions[1]["device"], versions[2]]),
        json!(["script", "echo apples", "desktop", null])
    );
    assert!(laptop.json(&["status"])["warnings"].to_string().contains("Some scripts"));
    let shown = laptop.ok(&["conflicts", "show", &id[..8]]);
    assert!(shown.contains("\necho pears\necho ") && !shown.contains('\x1b'), "{shown}");

    // Neither a context nor an agent is shown it, or can settle it.
    assert_eq!(laptop.json(&["conflicts", "--context", "work"]), json!([]));
    laptop.fails(&["conflicts", "settle", id, "--keep", "2", "--context", "work"]);
    let mut agent = laptop.mcp(&["--tools", "upkeep"]);
    assert!(!agent.call("conflicts", json!({})).to_string().contains("pears"));
    assert!(
        agent.fails("conflict_settle", json!({ "id": id, "keep": 2 })).contains("no memory has")
    );

    assert!(laptop.fails(&["conflicts", "settle", id, "--keep", "3"]).contains("from 1 to 2"));
    laptop.ok(&["conflicts", "settle", id, "--keep", "2"]);
    settle(&[&laptop, &desktop]);
    assert!(desktop.field(&["script", "show", "prune.sh"], "text").contains("plums"));
    assert_eq!(desktop.json(&["conflicts"]), json!([]));
    for again in [&["conflicts", "show", id][..], &["conflicts", "settle", id, "--keep", "2"]] {
        assert!(laptop.fails(again).contains("no conflict"));
    }
    laptop.ok(&["job", "add", "prune", "--cron", "@yearly", "--script", "prune.sh"]);
    assert!(laptop.json(&["status"])["warnings"].to_string().contains("job approve"));
}

#[test]
fn a_removal_or_a_grant_is_a_version_of_a_soul_and_the_same_change_twice_is_no_conflict() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let install = |device: &Device, text: &str, flags: &[&str]| {
        device.ok(&[&["soul", "install", world.file("keeper.md", text)], flags].concat());
    };
    install(&laptop, "Be calm.", &[]);
    install(&desktop, "Be calm.", &[]);
    settle(&[&laptop, &desktop]);
    assert_eq!(laptop.json(&["conflicts"]), json!([]));

    install(&laptop, "Be brief.", &[]);
    install(&desktop, "Be brief.", &["--grant", "work"]);
    settle(&[&laptop, &desktop]);
    assert_eq!(laptop.json(&["conflicts"])[0]["versions"][0]["detail"], "granted to work");

    install(&desktop, "Be brief.", &["--grant", "work"]);
    settle(&[&desktop, &laptop]);
    assert_eq!(laptop.json(&["conflicts"]), json!([]));

    install(&laptop, "Be kind.", &[]);
    desktop.ok(&["soul", "remove", "keeper"]);
    settle(&[&laptop, &desktop]);
    assert!(laptop.ok(&["conflicts"]).contains("soul keeper of assistant: (removed)"));
    let id = laptop.column(&["conflicts"], "id").remove(0);
    desktop.ok(&["conflicts", "settle", &id, "--keep", "2"]);
    settle(&[&desktop, &laptop]);
    assert_eq!(laptop.field(&["soul", "show", "keeper"], "text"), "Be kind.");

    // Keeping a removal takes the soul off, as the removal itself would have.
    laptop.ok(&["soul", "remove", "keeper"]);
    install(&desktop, "Be firm.", &[]);
    desktop.ok(&["soul", "switch", "keeper"]);
    settle(&[&laptop, &desktop]);
    desktop.ok(&["conflicts", "settle", &id, "--keep", "2"]);
    install(&desktop, "Be firm.", &[]);
    assert_eq!(desktop.json(&["soul", "show", "keeper"])["active"], false);
}

#[test]
fn no_agent_writes_over_a_script_s_conflict_and_one_that_a_job_runs_is_not_settled_away() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    write_script(&laptop, "add", "echo owner");
    let mut agent = desktop.mcp(&["--tools", "jobs"]);
    let script = |text| json!({ "name": "prune.sh", "text": text });
    agent.call("script_add", script("echo agent"));
    settle(&[&laptop, &desktop]);
    assert!(desktop.ok(&["conflicts"]).contains("(written by assistant): echo agent"));
    assert!(agent.fails("script_edit", script("echo again")).contains("must first settle"));
    assert!(
        agent.fails("script_remove", json!({ "name": "prune.sh" })).contains("must first settle")
    );
    agent.close();

    laptop.ok(&["script", "remove", "prune.sh"]);
    write_script(&desktop, "edit", "echo kept");
    desktop.ok(&["job", "add", "prune", "--cron", "@yearly", "--script", "prune.sh"]);
    settle(&[&laptop, &desktop]);
    let id = desktop.column(&["conflicts"], "id").remove(0);
    assert!(desktop.fails(&["conflicts", "settle", &id, "--keep", "2"]).contains("still runs"));
    assert_eq!(desktop.field(&["script", "show", "prune.sh"], "text"), "echo kept");
}

#[test]
fn forgetting_what_another_device_protects_or_edits_is_a_conflict() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let [protected, edited, plain] =
        ["The key is under the pot", "The gate sticks", "The pump leaks"]
            .map(|text| laptop.remember(text));
    settle(&[&laptop, &desktop]);
    laptop.ok(&["protect", &protected]);
    for id in [&protected, &edited, &plain] {
        desktop.ok(&["forget", id]);
    }
    laptop.ok(&["edit", &edited, "The gate was oiled"]);
    laptop.ok(&["show", &plain]);
    settle(&[&laptop, &desktop]);
    // A later event of another sort settles nothing.
    laptop.ok(&["show", &edited]);
    for device in [&laptop, &desktop] {
        assert_eq!(device.column(&["conflicts"], "id"), [&*protected, &*edited]);
        assert_eq!(device.json(&["status"])["conflicts"], 2);
    }

    laptop.ok(&["conflicts", "settle", &protected, "--keep", "2"]);
    laptop.ok(&["conflicts", "settle", &edited, "--keep", "1"]);
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.column(&["conflicts"], "id"), [""; 0]);
    assert_eq!(desktop.texts(), ["The key is under the pot"]);
}

#[test]
fn a_job_or_an_anchor_that_both_devices_changed_is_a_conflict() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let job = laptop.field(&["job", "add", "backup", "--cron", "@daily", "--", "/bin/true"], "id");
    laptop.ok(&["soul", "anchor", "--phrase", "Start"]);
    settle(&[&laptop, &desktop]);
    laptop.ok(&["job", "edit", "backup", "--cron", "0 1 * * *", "--env", "A=1"]);
    desktop.ok(&["job", "edit", "backup", "--cron", "0 2 * * *", "--env", "B=2"]);
    laptop.ok(&["soul", "anchor", "--phrase", "Start gently", "--warmth", "7"]);
    desktop.ok(&["soul", "anchor", "--phrase", "Start boldly", "--trust", "5"]);
    settle(&[&laptop, &desktop]);
    laptop.ok(&["job", "pause", "backup"]);
    assert_eq!(laptop.column(&["conflicts"], "of"), ["job", "anchor"]);
    let listed = laptop.ok(&["conflicts"]);
    assert!(
        ["0 1 * * *", "0 2 * * *", "gently", "boldly"].iter().all(|side| listed.contains(side)),
        "{listed}"
    );

    let anchor = laptop.column(&["conflicts"], "id").remove(1);
    for id in [&job, &anchor] {
        laptop.ok(&["conflicts", "settle", id, "--keep", "2"]);
    }
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.column(&["conflicts"], "id"), [""; 0]);
    let shown = desktop.json(&["job", "show", "backup"]);
    assert_eq!(shown["cron"], "0 1 * * *");
    assert_eq!(shown["env"], serde_json::json!({ "A": "1", "B": "2" }));
    assert!(desktop.ok(&["load"]).contains("Start gently"));
}

#[test]
fn every_one_of_ten_fields_is_listed_and_the_brief_and_search_mark_the_memory() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let id = laptop.remember("The pear tree");
    settle(&[&laptop, &desktop]);
    for (device, word, number) in [(&laptop, "left", "0.6"), (&desktop, "right", "0.7")] {
        let text = format!("The pear tree on the {word}");
        let mut edit = vec!["edit", &id, &text];
        for flag in ["--name", "--reason", "--role", "--source", "--thread"] {
            edit.extend([flag, word]);
        }
        for flag in ["--importance", "--confidence", "--valence", "--arousal"] {
            edit.extend([flag, number]);
        }
        device.ok(&edit);
    }
    settle(&[&laptop, &desktop]);
    assert!(laptop.ok(&["load"]).contains(", in conflict"));
    assert!(laptop.ok(&["search", "pear"]).contains("[in conflict]"));
    for left in (1..=10).rev() {
        assert_eq!(laptop.column(&["conflicts"], "field").len(), left);
        laptop.ok(&["conflicts", "settle", &id, "--keep", "2"]);
    }
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.column(&["conflicts"], "id"), [""; 0]);
    assert_eq!(desktop.texts(), ["The pear tree on the left"]);
    assert!(!desktop.ok(&["load"]).contains("conflict"));
}
