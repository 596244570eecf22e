//! A stack or a context that a command cannot keep to is refused, and never ignored.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    http::answer,
    mcp::snapshot,
    world::{Device, World},
};

/// Arguments that get `command` past the parser, going by the usage in its manual.
fn required_arguments(command: &str, usage: &str) -> Vec<&'static str> {
    let special: &[&str] = match command {
        "forget" | "recover" | "erase" | "join" | "agent run" | "identity owner" | "world run"
        | "channel add" => &["3f9a"],
        "identity encrypt" => &["3f9a", "--to", "wren"],
        "identity pattern add" => &["a", "b", "--delta", "0,0,0,0"],
        "identity prove" => &["3f9a", "--export", "there"],
        "message route" => &["wren", "--folder", "there"],
        "model add" => &["ollama", "model"],
        "plugin add" => &["name", "--", "true"],
        "link" => &["3f9a", "--from", "3f9b"],
        "connect" | "disconnect" => &["cursor"],
        "completions" => &["bash"],
        "keys protect" => &["file"],
        "sync add-backend" | "sync vault add-backend" => &["folder", "there"],
        "trust set" => &["3f9a", "0.5"],
        "trust chain" => &["3f9a", "3f9b"],
        "consensus compare" => &["--question", "q", "a", "b"],
        "conflicts settle" => &["3f9a", "--keep", "1"],
        "restore" => &["there", "--phrase-file", "none"],
        _ => return vec!["3f9a"; usage.matches(" <").count()],
    };
    special.to_vec()
}

/// Each command below `path` that can be run, with arguments for it.
fn commands(device: &Device, path: &[&str], all: &mut Vec<(String, Vec<&'static str>)>) {
    let help = device.ok(&[path, &["--help"]].concat());
    let (_, rest) = help.split_once("Usage:").unwrap();
    let usage = rest.lines().next().unwrap();
    if !usage.contains("<COMMAND>") || usage.contains("-- <COMMAND>") {
        let command = path.join(" ");
        all.push((command.clone(), required_arguments(&command, usage)));
    }
    let listing =
        rest.split("\nOptions:").next().unwrap().split("\nGlobal options:").next().unwrap();
    if path.is_empty() || listing.contains("\nCommands:") {
        let listing = listing.split("\nArguments:").next().unwrap();
        for line in listing.lines().filter_map(|line| line.strip_prefix("  ")) {
            let name = line.split(' ').next().unwrap();
            if !name.is_empty() && name != "help" {
                commands(device, &[path, &[name]].concat(), all);
            }
        }
    }
}

#[test]
fn every_command_keeps_to_a_bound_or_refuses_it_before_it_does_anything() {
    let world = World::new();
    // A command that takes the flag stops at this home's settings, so none of them runs.
    let broken = world.device("broken");
    std::fs::create_dir(&broken.home).unwrap();
    world.file("broken/config.toml", "stack = 3");
    let mut all = Vec::new();
    commands(&broken, &[], &mut all);
    assert!(all.len() > 200, "{}", all.len());

    let mut report = String::new();
    let mut unparsed = Vec::new();
    for flag in ["--stack", "--context"] {
        let mut taking = BTreeSet::new();
        for (command, arguments) in &all {
            let words =
                [flag, "shop"].into_iter().chain(command.split(' ')).chain(arguments.clone());
            let ran = broken.run(&Vec::from_iter(words));
            if ran.code == Some(1) && ran.err.contains("config.toml") {
                taking.insert(command.as_str());
            } else if ran.code != Some(2) || !ran.err.contains(&format!("does not take {flag}")) {
                unparsed.push(format!("{command}: {}", ran.err));
            }
        }
        report += &format!("These take {flag}:\n{}\n\n", Vec::from_iter(taking).join("\n"));
    }
    assert!(unparsed.is_empty(), "{unparsed:#?}");
    snapshot("bounds", &report);
}

#[test]
fn no_ticket_is_made_while_a_stack_or_a_context_is_in_force() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["stack", "add", "shop"]);
    let invite = ["invite", "--folder", "folder"];
    for flag in ["--stack=shop", "--context=work"] {
        let refusal = laptop.run(&[&invite[..], &[flag]].concat()).expect(2);
        assert!(refusal.out.is_empty() && refusal.err.contains("whole household"));
        let call = laptop.piped(&["call", "--owner", flag], r#"{"operation": "invite"}"#).json();
        assert!(call["error"].is_object(), "{call}");
    }
    let mut at_work = laptop.clone();
    at_work.environment.push(("MESHNODE_CONTEXT", "work".into()));
    for command in [&invite[..], &["sync", "vault", "export", "all.vault"], &["phrase"]] {
        assert!(at_work.fails(command).contains("not allowed in the context"), "{command:?}");
    }
    // What gives out nothing still works.
    at_work.ok(&["device", "list"]);

    world.file("laptop/config.toml", "stack = \"shop\"");
    assert!(laptop.run(&invite).expect(2).err.contains("--all-stacks"));
    assert!(!world.path("folder").exists() && !world.path("all.vault").exists());
    laptop.ok(&["device", "list"]);
    laptop.ok(&[&invite[..], &["--all-stacks"]].concat());
}

#[test]
fn programs_are_refused_too() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let call = |flag: &str, operation: &str| -> Value {
        let line = json!({ "operation": operation }).to_string();
        laptop.piped(&["call", "--owner", flag], &line).json()
    };
    assert_eq!(call("--stack=main", "log")["error"]["kind"], "invalid");
    assert_eq!(call("--context=work", "messages_held")["error"]["kind"], "forbidden");
    assert_eq!(call("--stack=main", "export"), json!({ "output": [] }));

    let site = laptop.serve();
    let token = &laptop.token(&["mine", "--owner"]);
    answer(400, site.post("/api/v1/invite?stack=main", token, json!({})));
    answer(403, site.post("/api/v1/invite?context=work", token, json!({})));
    answer(400, site.get("/api/v1/log?stack=main", token));
}

#[test]
fn an_id_does_not_reach_beyond_the_stacks_that_were_named() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["stack", "add", "shop"]);
    let id = &laptop.remember("pears");
    for command in ["show", "forget", "erase"] {
        let refusal = laptop.fails(&[command, id, "--stack", "shop", "--yes"]);
        assert!(refusal.contains("not in a stack that --stack names"), "{refusal}");
    }
    laptop.piped(&["import", "-", "--stack", "shop"], "@daily /bin/true\n").expect(2);
    assert_eq!(laptop.field(&["show", id, "--stack", "shop,main"], "text"), "pears");
}
