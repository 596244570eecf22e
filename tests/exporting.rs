//! The owner's commands cover the household, and an export keeps who and where each memory is for.

use std::fs;

use crate::world::{Device, Ran, World};

/// A household with two agents, and a project of each.
fn with_two_agents(world: &World) -> Device {
    let laptop = world.founder("laptop");
    fs::create_dir(world.path("shop")).unwrap();
    laptop.ok(&["agent", "add", "marlin"]);
    let source = laptop.remember("Ines likes pears");
    laptop.ok(&[
        "belief",
        "add",
        "Ines reviews on Fridays",
        "--agent",
        "marlin",
        "--from",
        &source,
    ]);
    for agent in ["assistant", "marlin"] {
        laptop.ok(&["stack", "add", "shop", "--project", "shop", "--agent", agent]);
        laptop.ok(&[
            "remember",
            &format!("The till is {agent}'s"),
            "--stack",
            "shop",
            "--agent",
            agent,
        ]);
    }
    laptop
}

#[test]
fn dump_export_and_a_sweep_cover_every_agent_unless_one_is_named() {
    let world = World::new();
    let laptop = with_two_agents(&world);
    assert_eq!(laptop.ok(&["export"]).lines().count(), 4);
    assert_eq!(laptop.ok(&["export", "--agent", "marlin"]).lines().count(), 2);
    assert_eq!(laptop.column(&["dump"], "id").len(), 4);
    assert_eq!(laptop.json(&["dump", "--kind", "belief"])[0]["agent"], "marlin");
    assert_eq!(
        laptop.mcp(&["--tools", "upkeep"]).call("dump", serde_json::json!({}))["results"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    laptop.ok(&["forget", "--about", "Ines"]);
    assert_eq!(laptop.column(&["list", "--agent", "marlin"], "text"), [""; 0]);
}

#[test]
fn an_import_keeps_agents_and_projects() {
    let world = World::new();
    let file = world.file("all.jsonl", with_two_agents(&world).ok(&["export"]));
    let other = world.device("other");
    other.ok(&["init", "--name", "wren"]);
    assert_eq!(other.json(&["import", file])["imported"], 4);
    assert_eq!(other.column(&["agent", "list"], "name"), ["wren", "marlin"]);
    assert_eq!(other.texts(), ["Ines likes pears"]);
    assert_eq!(other.column(&["list", "--agent", "marlin"], "text"), ["Ines reviews on Fridays"]);
    let belief = other.column(&["list", "--agent", "marlin"], "id").remove(0);
    assert!(other.ok(&["why", &belief]).contains("Ines likes pears"));
    let mut in_shop = other.command(&["list", "--agent", "marlin"]);
    let listed = Ran::of(in_shop.current_dir(world.path("shop")), b"").expect(0).out;
    assert!(listed.contains("marlin's") && !listed.contains("assistant's"), "{listed}");
    assert_eq!(other.json(&["import", file])["unchanged"], 4);

    let one = world.founder("one");
    one.ok(&["import", file, "--agent", "assistant"]);
    assert_eq!(one.texts(), ["Ines likes pears", "Ines reviews on Fridays"]);
}
