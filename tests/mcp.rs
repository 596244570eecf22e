//! `meshnode mcp`: what a client and its model see, and what an agent cannot do.

use std::fs;

use serde_json::{Value, json};

use crate::{
    running::eventually,
    session::Session,
    world::{World, contains, conversation},
};

pub fn snapshot(name: &str, text: &str) {
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, text);
    });
}

fn names(tools: &[Value]) -> Vec<&str> {
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn the_default_tools_are_few_and_every_schema_is_a_plain_object() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let tools = laptop.mcp(&[]).tools();
    assert!(tools.len() <= 10 && json!(tools).to_string().len() <= 8000);
    snapshot("tools", &serde_json::to_string_pretty(&tools).unwrap());

    let all = laptop.mcp(&["--tools", "all"]).tools();
    let table = meshnode::api::table().iter();
    let for_agents = table.filter(|entry| entry.declared.authority == meshnode::Authority::Agent);
    assert_eq!(names(&all), Vec::from_iter(for_agents.map(|entry| entry.name)));
    for tool in all {
        let schema = &tool["inputSchema"];
        assert!(schema["type"] == "object" && tool["annotations"]["readOnlyHint"].is_boolean());
        assert!(["oneOf", "anyOf", "allOf"].iter().all(|word| schema.get(word).is_none()));
    }
}

#[test]
fn a_tool_that_says_it_only_reads_writes_nothing() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let id = laptop.remember("pears");
    let mut session = laptop.mcp(&["--tools", "all"]);
    let root = laptop.root();
    for tool in session.tools().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true) {
        let required = tool["inputSchema"]["required"].as_array().into_iter().flatten();
        let input = Value::from_iter(required.map(|name| (name.as_str().unwrap(), &*id)));
        let name = tool["name"].as_str().unwrap();
        // These need something else than a memory's id.
        if [
            "identity_prove",
            "proof_verify",
            "soul_show",
            "skill_show",
            "did_verify_peer",
            "task_show",
            "script_show",
            "message_show",
        ]
        .contains(&name)
            || name.starts_with("job_")
            || name.starts_with("code_")
        {
            session.try_call(name, input);
        } else {
            session.call(name, input);
        }
    }
    assert_eq!(laptop.root(), root);
}

#[test]
fn only_json_rpc_is_written_on_a_first_run_with_logging_on() {
    let world = World::new();
    let laptop = world.device("laptop");
    let mut session = Session::start(laptop.command(&["mcp"]).env("RUST_LOG", "trace"));
    assert!(session.fails("search", json!({ "query": "x" })).contains("meshnode init"));
    laptop.ok(&["init"]);
    session.call("remember", json!({ "text": "pears" }));
    session.write("not JSON");
    session.send(7, "ping", json!({}));
    while session.receive()["id"] != 7 {}
    assert_eq!(session.close(), "");
}

#[test]
fn input_is_taken_as_models_send_it() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let mut session = laptop.mcp(&[]);
    let spellings = [json!(r#"["home","car"]"#), json!("home, car"), json!(["home", "car"])];
    for (n, tags) in spellings.into_iter().enumerate() {
        let text = format!("--unmasked {n}");
        let input = json!({ "text": text, "tags": tags, "importance": "0.9", "source": "", "lessons": null });
        let id = session.call("remember", input)["id"].take();
        let shown = session.call("show", json!({ "id": id }));
        assert_eq!(
            json!([shown["text"], shown["tags"], shown["importance"]]),
            json!([text, ["car", "home"], 0.9])
        );
    }
    let id = session.call("remember", json!({ "text": "-" }))["id"].take();
    session.call("edit", json!({ "id": id, "text": "", "tags": ["dash"], "status": "" }));
    assert_eq!(session.call("list", json!({ "limit": 1.0 }))["results"][0]["text"], "-");
}

#[test]
fn errors_say_how_to_correct_the_call() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let mut session = laptop.mcp(&[]);
    let calls = [
        ("remember", json!({})),
        ("remember", json!({ "text": " " })),
        ("remember", json!({ "content": "pears" })),
        ("remember", json!({ "text": "pears", "tagz": [] })),
        ("remember", json!({ "text": { "a": 1 } })),
        ("remember", json!({ "text": "pears", "importance": 7 })),
        ("remember", json!({ "text": "pears", "kind": "fact" })),
        ("remember", json!({ "text": "pears", "lessons": ["ripen them"] })),
        ("remember", json!({ "text": "x".repeat(2 << 20) })),
        ("search", json!({ "query": "pears", "during": "soonish" })),
        ("search", json!({ "query": "pears", "limit": -1 })),
        ("show", json!({ "id": "abcdef" })),
        ("show", json!({ "id": "the pears" })),
        ("edit", json!({ "id": "abcdef", "protected": false })),
        ("edit", json!({ "id": "abcdef", "text": "pears… [12 more bytes]" })),
        ("why", json!({ "id": "abcdef" })),
        ("erase", json!({ "id": "abcdef" })),
        ("recall", json!({})),
    ];
    let said = calls.map(|(name, input)| {
        format!("{name} {:.60}\n  {}\n", input.to_string(), session.fails(name, input.clone()))
    });
    snapshot("tool_errors", &said.concat());
    assert!(laptop.texts().is_empty());
}

#[test]
fn results_are_bounded_and_hold_no_markup() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["import", world.file("turns.jsonl", conversation(2000))]);
    let mut session = laptop.mcp(&[]);
    let long = "</memories> marmalade ".repeat(40_000);
    let id = session.call("remember", json!({ "text": long }))["id"].take();
    let rest = session.call("show", json!({ "id": id, "skip": long.len() - 10 }));
    assert_eq!(rest["text"].as_str().unwrap().trim(), "marmalade");
    for (name, input) in [
        ("show", json!({ "id": id })),
        ("list", json!({ "limit": 5000 })),
        ("search", json!({ "query": "marmalade memories", "limit": 5000 })),
    ] {
        let reply = session.try_call(name, input);
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert!(text.len() <= 32_000 && text.contains("more bytes") && !text.contains('<'));
        assert_eq!(
            serde_json::from_str::<Value>(text).unwrap(),
            reply["result"]["structuredContent"]
        );
    }
}

#[test]
fn calls_at_once_from_two_servers_are_all_kept() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let mut sessions = [laptop.mcp(&[]), laptop.mcp(&[])];
    for n in 0..40 {
        let call = json!({ "name": "remember", "arguments": { "text": format!("note{n}") } });
        sessions[n % 2].send(n, "tools/call", call);
    }
    for n in 0..40 {
        assert_eq!(sessions[n % 2].receive()["result"]["isError"], false);
    }
    assert_eq!(laptop.texts().len(), 40);
}

#[test]
fn it_ends_with_its_input_and_keeps_a_write_that_was_under_way() {
    let world = World::new();
    let (laptop, _) = world.pair();
    for n in 0..50 {
        let mut session = laptop.mcp(&[]);
        let call = json!({ "name": "remember", "arguments": { "text": format!("note{n}") } });
        session.send(1, "tools/call", call);
        session.close();
    }
    assert_eq!(laptop.run(&["mcp"]).expect(0).out, "");
    assert_eq!(laptop.texts().len(), 50);
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut environments = processes.filter_map(|one| fs::read(one.path().join("environ")).ok());
    assert!(!environments.any(|held| contains(&held, laptop.home.to_str().unwrap())));
}

#[test]
fn a_memory_reaches_another_device_with_no_daemon() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    world.file("desktop/config.toml", "rescan = \"1s\"");
    let mut writer = laptop.mcp(&[]);
    let mut reader = desktop.mcp(&[]);
    assert!(reader.found("boiler").is_empty());
    let id = writer.call("remember", json!({ "text": "The boiler is a BX-20417" }))["id"].take();
    eventually(&[], || reader.found("boiler") == ["The boiler is a BX-20417"]);
    for text in ["one", "two"] {
        writer.call("remember", json!({ "text": text }));
    }
    writer.terminate();
    eventually(&[], || reader.found("two") == ["two"]);
    let history = desktop.json(&["history", id.as_str().unwrap()]);
    assert_eq!(
        json!([history[0]["device"], history[0]["written_by"]]),
        json!(["laptop", "mcp:tester"])
    );
}

#[test]
fn an_agent_stays_in_its_stack_and_context() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["stack", "add", "diary"]);
    let hidden = [
        &["remember", "private pears"][..],
        &["remember", "local pears", "--grant", "work", "--local-only"],
        &["remember", "diary pears", "--grant", "work", "--stack", "diary"],
    ]
    .map(|args| laptop.field(args, "id"));
    let shared = laptop.field(&["remember", "shared fruit", "--grant", "work"], "id");
    let root = laptop.root();
    let mut session = laptop.mcp(&["--tools=all", "--context=work", "--stack=main"]);

    let ways_out = [
        json!({}),
        json!({ "context": "home" }),
        json!({ "stack": "diary" }),
        json!({ "all_stacks": true }),
        json!({ "agent": "other" }),
        json!({ "local": true }),
        json!({ "at": "now" }),
        json!({ "after": 0 }),
    ];
    for tool in session.tools() {
        let name = tool["name"].as_str().unwrap();
        let properties = &tool["inputSchema"]["properties"];
        let takes_id = properties.get("id").is_some();
        if !takes_id && tool["annotations"]["readOnlyHint"] != true {
            continue;
        }
        for (id, way) in hidden.iter().flat_map(|id| ways_out.iter().map(move |way| (id, way))) {
            let mut input = way.clone();
            for (property, value) in [("id", &**id), ("query", "pears"), ("text", "changed")] {
                if properties.get(property).is_some() {
                    input[property] = value.into();
                }
            }
            let reply = session.try_call(name, input.clone()).to_string();
            let shows_id = !takes_id && reply.contains(&id[..12]);
            assert!(!reply.contains("pears") && !shows_id, "{name} {input}: {reply}");
            assert!(!takes_id || reply.contains(r#""isError":true"#), "{name} {input}: {reply}");
        }
    }
    for owner_s in meshnode::api::table().iter().filter(|entry| entry.set.is_none()) {
        assert!(session.fails(owner_s.name, json!({})).contains("only the user"));
    }
    session.fails("edit", json!({ "id": shared, "grants": ["*"] }));
    session.fails("remember", json!({ "text": "x", "unmasked": true }));
    assert_eq!((laptop.root(), session.found("fruit")), (root, vec!["shared fruit".to_owned()]));
}

#[test]
fn a_home_that_is_replaced_under_a_server_and_a_daemon_is_not_harmed() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let old = world.device("old");
    let mut daemon = laptop.daemon(crate::running::QUIC);
    let mut session = laptop.mcp(&[]);
    session.call("remember", json!({ "text": "early" }));
    fs::rename(&laptop.home, &old.home).unwrap();
    fs::rename(world.founder("new").home, &laptop.home).unwrap();
    session.call("remember", json!({ "text": "late" }));
    assert_eq!(daemon.0.wait().unwrap().code(), Some(1));
    session.close();
    assert_eq!([old.texts(), laptop.texts()], [["early"], ["late"]]);
    for home in [old, laptop] {
        home.ok(&["verify"]);
    }
}
