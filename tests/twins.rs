//! One fact is one memory, however often and wherever it was saved. Different texts never are.

use serde_json::json;

use crate::world::{Device, World, settle};

const FACT: &str = "The ladder is in the barn";

/// Two devices that have each saved the fact, and of which one has also imported it under a heading.
fn with_three_copies(world: &World) -> (Device, Device, String) {
    let (laptop, desktop) = world.pair();
    let id = laptop.remember(FACT);
    desktop.ok(&["remember", FACT, "--tag", "tools"]);
    desktop.ok(&["import", world.file("notes.md", format!("# Barn\n- {FACT}\n"))]);
    settle(&[&laptop, &desktop]);
    (laptop, desktop, id)
}

#[test]
fn twins_are_shown_and_counted_once() {
    let world = World::new();
    let (laptop, desktop, _) = with_three_copies(&world);
    assert_eq!(laptop.texts(), [FACT]);
    assert_eq!(laptop.column(&["search", "ladder"], "id"), desktop.column(&["list"], "id"));
    assert_eq!(laptop.column(&["list", "--tag", "tools"], "text"), [FACT]);
    assert_eq!(laptop.json(&["status"])["memories"], 1);
    assert_eq!(laptop.ok(&["load"]).matches(FACT).count(), 1);
}

#[test]
fn an_erase_takes_a_twin_that_still_waits_in_the_folder() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let id = laptop.remember(FACT);
    desktop.remember(FACT);
    desktop.ok(&["sync"]);
    laptop.ok(&["erase", &id, "--yes"]);
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.ok(&["export"]), "");
}

#[test]
fn each_change_takes_every_twin() {
    for (change, left) in [
        (&["erase", "--yes"][..], None),
        (&["forget"], None),
        (&["edit", "--local-only"], None),
        (&["edit", "The ladder is in the loft"], Some("The ladder is in the loft")),
    ] {
        let world = World::new();
        let (laptop, desktop, id) = with_three_copies(&world);
        laptop.ok(&[&[change[0], &id], &change[1..]].concat());
        settle(&[&laptop, &desktop]);
        assert_eq!(desktop.mcp(&[]).found("ladder"), Vec::from_iter(left), "{change:?}");
        match change[0] {
            "erase" => assert_eq!(desktop.ok(&["export"]), ""),
            "forget" => {
                desktop.ok(&["recover", &id]);
                assert_eq!(desktop.texts(), [FACT]);
            }
            _ => {}
        }
    }
}

#[test]
fn a_twin_that_arrives_later_is_forgotten_or_local_only_too() {
    for change in [&["forget"][..], &["edit", "--local-only"]] {
        let world = World::new();
        let (laptop, desktop) = world.pair();
        let id = laptop.remember(FACT);
        laptop.ok(&[&[change[0], &id], &change[1..]].concat());
        let twin = desktop.remember(FACT);
        settle(&[&laptop, &desktop]);
        let mut agent = desktop.mcp(&[]);
        assert_eq!(agent.found("ladder"), [""; 0]);
        agent.fails("show", json!({ "id": twin }));
    }
}

#[test]
fn saying_it_again_records_when() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let npm = laptop.remember("uses npm");
    assert_eq!(laptop.json(&["remember", "uses npm"])["event"], json!(null));
    laptop.remember("uses pnpm");
    assert_eq!(laptop.remember("uses npm"), npm);
    assert_eq!(laptop.column(&["list"], "text"), ["uses npm", "uses pnpm"]);
    let brief = laptop.ok(&["load"]);
    assert!(brief.find("uses npm") < brief.find("uses pnpm"), "{brief}");

    for day in ["2026-04-01", "2026-03-01"] {
        laptop.ok(&["remember", "Watered the pears", "--time", day]);
    }
    let elsewhere = world.founder("elsewhere");
    elsewhere.ok(&["import", world.file("all.jsonl", laptop.ok(&["export"]))]);
    for device in [&laptop, &elsewhere] {
        for (day, count) in [("2026-03-01", 1), ("2026-03-15", 0), ("2026-04-01", 1)] {
            assert_eq!(
                device.column(&["list", "--during", day], "time"),
                vec!["2026-04-01T00:00:00Z"; count]
            );
        }
    }
    assert_eq!(laptop.json(&["import", "all.jsonl"])["unchanged"], 3);
}

#[test]
fn texts_that_differ_are_never_taken_for_the_same() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let texts = ["a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2", "Wren", "wren", "wren.", "1  2", "1 2"];
    let ids = texts.map(|text| laptop.remember(text));
    assert_eq!(laptop.json(&["load"])["memories"].as_array().unwrap().len(), texts.len());
    laptop.ok(&["forget", &ids[2]]);
    assert_eq!(laptop.texts().len(), texts.len() - 1);
}
