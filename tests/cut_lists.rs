//! Every list that is cut says how many items remain.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::world::{Device, World, conversation};

fn with_35_memories(world: &World) -> Device {
    let laptop = world.founder("laptop");
    laptop.ok(&["import", world.file("turns.jsonl", conversation(35))]);
    laptop
}

#[test]
fn a_command_says_so_on_standard_error_and_its_output_keeps_its_shape() {
    let world = World::new();
    let laptop = with_35_memories(&world);
    let piped = laptop.run(&["list"]).expect(0);
    assert_eq!(piped.out.lines().count(), 20);
    assert!(piped.err.starts_with("15 more not shown"), "{}", piped.err);
    let as_json = laptop.run(&["search", "marmalade", "--json"]).expect(0);
    assert_eq!(as_json.json().as_array().unwrap().len(), 10);
    assert!(as_json.err.starts_with("25 more not shown"), "{}", as_json.err);
    assert!(laptop.run(&["list", "--limit", "0"]).err.starts_with("35 more not shown"));
    assert_eq!(laptop.run(&["list", "--limit", "35"]).err, "");
    // What a context hides is not counted.
    assert!(!laptop.run(&["list", "--context", "work", "--limit", "0"]).err.contains("35"));
}

#[test]
fn mcp_and_http_say_so() {
    let world = World::new();
    let laptop = with_35_memories(&world);
    let mut session = laptop.mcp(&[]);
    assert_eq!(session.call("list", json!({}))["left_out"], 15);
    assert_eq!(session.call("search", json!({ "query": "marmalade" }))["left_out"], 25);
    assert_eq!(session.call("list", json!({ "limit": 35 })).get("left_out"), None);

    let site = laptop.serve();
    let token = &laptop.token(&["mine"]);
    let header =
        |path| site.get(path, token).send().unwrap().headers().get("meshnode-left-out").cloned();
    assert_eq!(header("/api/v1/list").unwrap(), "15");
    assert_eq!(header("/api/v1/list?limit=35"), None);
}

/// The list in an operation's `output`.
fn items(output: &Value) -> &Vec<Value> {
    let inner = ["runs", "lines", "events"].iter().find_map(|name| output[name].as_array());
    output.as_array().or(inner).unwrap()
}

#[test]
fn every_operation_with_a_limit_counts_what_it_leaves_out() {
    let world = World::new();
    let laptop = with_35_memories(&world);
    let _model = laptop.add_stand_in("openai", "model", &[]);
    laptop.ok(&["agent", "add", "heron"]);
    laptop.ok(&["job", "add", "hello", "--cron", "@daily", "--", "/bin/echo", "hello"]);
    std::fs::create_dir(world.path("code")).unwrap();
    let function = |n| format!("def f{n}(x):\n{}    return x\n", "    if x: x += 1\n".repeat(30));
    world.file("code/a.py", String::from_iter((0..3).map(function)));
    laptop.ok(&["world", "scan", "code"]);
    for word in ["one", "two", "three"] {
        laptop.ok(&["belief", "add", word]);
        laptop.ok(&["identity", "process", word]);
        laptop.ok(&["ask", word]);
        laptop.ok(&["message", "send", "heron", word]);
        laptop.ok(&["job", "run", "hello"]);
    }
    let project = json!({ "project": "code" });
    let inputs = [
        ("search", json!({ "query": "marmalade" })),
        ("list", json!({})),
        ("orphans", json!({})),
        ("dump", json!({})),
        ("events", json!({ "after": 0 })),
        ("log", json!({})),
        ("audit", json!({})),
        ("identity_history", json!({})),
        ("job_show", json!({ "name": "hello" })),
        ("job_logs", json!({ "name": "hello" })),
        ("conversation_show", json!({})),
        ("messages", json!({})),
        ("code_hotspots", project.clone()),
        ("code_gaps", project.clone()),
        ("code_goals", project),
    ];
    for (name, input) in &inputs {
        let call = |limit: usize| {
            let mut input = input.clone();
            input[if *name == "job_logs" { "lines" } else { "limit" }] = limit.into();
            let line = json!({ "operation": name, "input": input }).to_string();
            laptop.piped(&["call", "--owner"], &line).json()
        };
        let whole = call(1000);
        assert!(whole["error"].is_null() && whole["left_out"].is_null(), "{name}: {whole}");
        let total = items(&whole["output"]).len();
        let cut = call(1);
        assert_eq!(items(&cut["output"]).len(), 1, "{name}");
        assert_eq!(cut["left_out"], total - 1, "{name}");
    }

    // A new operation with a limit must be tried above. The last two need a channel and a run on code.
    let tried = inputs.iter().map(|(name, _)| *name).chain(["channel_log", "agent_runs"]);
    let limited = meshnode::api::table().iter().filter(|entry| {
        let properties = &entry.schema(|_| true)["properties"];
        properties.get("limit").or(properties.get("lines")).is_some()
    });
    assert_eq!(BTreeSet::from_iter(limited.map(|entry| entry.name)), BTreeSet::from_iter(tried));
}

#[test]
fn the_scaffold_for_reflection_says_so() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let capture = |n| {
        format!(
            "{}\n",
            json!({ "meshnode": 1, "id": format!("{n:032x}"), "kind": "raw", "text": format!("capture{n}") })
        )
    };
    laptop.ok(&["import", world.file("raw.jsonl", String::from_iter((1..=35).map(capture)))]);
    let scaffold = laptop.ok(&["promote"]);
    let shown = scaffold.matches("\"capture").count();
    assert!(scaffold.contains(&format!("({} more are not shown.)", 35 - shown)), "{scaffold}");
}
