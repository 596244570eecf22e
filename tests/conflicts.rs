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
    let (id, versions) = (listed[0]["id"].as_str().unwrap(), &listed[0]["versions"]);
    assert_eq!(listed, desktop.json(&["conflicts"]));
    assert_eq!(
        json!([listed[0]["of"], versions[0]["text"], versions[1]["device"], versions[2]]),
        json!(["script", "echo apples", "desktop", null])
    );
    assert!(laptop.json(&["status"])["warnings"].to_string().contains("scripts, souls or skills"));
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
