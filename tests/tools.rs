//! The tools and plugins that a model is lent, and the owner's consent.

use std::{
    fs,
    io::{BufReader, Read, Write},
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
};

use serde_json::{Value, json};

use crate::{
    lab::Lab,
    other_languages::source,
    outside,
    running::{Process, eventually},
    stand_in::{StandIn, Turn},
    world::{BINARY, Device, World, files_in},
};

fn calls(all: &[(&'static str, Value)]) -> [Turn; 2] {
    [
        Turn::Call(all.iter().map(|(name, input)| (*name, input.to_string())).collect()),
        Turn::Say("Done."),
    ]
}

/// What a model in OpenAI's dialect was last told of its calls.
fn results(server: &StandIn) -> Vec<String> {
    let last = server.heard().pop().unwrap();
    let told =
        last["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    told.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

impl Device {
    /// What the model of `server` is told, when it makes these calls for `ask` with `flags`.
    fn lend(&self, server: &StandIn, flags: &[&str], all: &[(&'static str, Value)]) -> Vec<String> {
        server.will(calls(all));
        self.ok(&[&["ask", "go"], flags].concat());
        results(server)
    }
}

#[track_caller]
fn assert_each_has(results: Vec<String>, parts: &[&str]) {
    assert!(
        results.len() == parts.len()
            && results.iter().zip(parts).all(|(result, part)| result.contains(part)),
        "{results:#?}"
    );
}

#[test]
fn each_dialect_carries_calls_and_a_malformed_one_is_told_back() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["raw", "add", "The boiler is a BX-20417"]);
    for (provider, mark) in [
        ("ollama", r#""tool_name":"search""#),
        ("anthropic", r#""tool_use_id":"id0""#),
        ("openai", r#""tool_call_id":"id0""#),
    ] {
        let server = laptop.add_stand_in(provider, "model", &[]);
        let all = [
            ("search", r#"{"query": "boiler"}"#),
            ("search", r#"{"query": "#),
            ("erase", "{}"),
            ("show", "[]"),
            ("search", if provider == "ollama" { "{}" } else { "" }),
        ];
        server.will([
            Turn::Call(all.map(|(name, input)| (name, input.to_owned())).into()),
            Turn::Say("A BX."),
        ]);
        assert_eq!(laptop.json(&["ask", "boiler?"])["text"], "A BX.");
        let told = server.heard().pop().unwrap().to_string();
        for part in [mark, "BX-20417", "not a JSON object", "no such tool", "is required"] {
            assert!(told.contains(part), "{provider} lacks {part}: {told}");
        }
        server.will([
            Turn::Refuse(400, "", json!({ "error": "it does not support tools" })),
            Turn::Say("Without."),
        ]);
        assert_eq!(laptop.ok(&["ask", "hi"]), "Without.\n");
        assert_eq!(
            Vec::from_iter(server.heard().iter().map(|prompt| prompt.get("tools").is_some())),
            [true, false]
        );
    }
    let endless = laptop.add_stand_in("xai", "endless", &["--tier=fast"]);
    let spare = laptop.add_stand_in("xai", "spare", &[]);
    endless.will([Turn::Call(vec![("list", "{}".into())])]);
    assert!(laptop.fails(&["ask", "hi"]).contains("after 16 rounds") && spare.heard().is_empty());
}

#[test]
fn a_write_needs_consent_and_what_is_local_only_stays_so() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = laptop.add_stand_in("llamacpp", "own", &[]);
    let note = |text| ("remember", json!({ "text": text }));
    let job = ("job_add", json!({ "name": "tidy", "cron": "@daily", "command": ["true"] }));
    assert_each_has(laptop.lend(&server, &[], &[note("one"), job.clone()]), &["not allowed"; 2]);
    assert_each_has(
        laptop.lend(&server, &["--allow=remember"], &[note("two"), job.clone()]),
        &["event", "not allowed"],
    );
    let fetch = ("web_fetch", json!({ "url": server.url }));
    assert_each_has(
        laptop.lend(&server, &["--local-only", "--yes"], &[note("three"), job.clone(), fetch]),
        &["event", "not allowed", "not allowed"],
    );
    assert_eq!([laptop.texts().len(), laptop.mcp(&[]).found("one two three").len()], [2, 1]);
    laptop.ok(&["forget", &laptop.column(&["search", "three"], "id")[0]]);
    assert_each_has(laptop.lend(&server, &["--yes"], &[job]), &["waiting"]);
    assert!(laptop.fails(&["ask", "hi", "--allow=remembr"]).contains("did you mean"));

    let Some(script) = outside::program("script") else { return };
    server.will(calls(&[note("four\u{1b}[2J"), note("five"), note("six")]));
    let mut command = laptop.outside(script);
    command
        .args(["-qec", &format!("{BINARY} ask go"), "/dev/null"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut terminal = command.spawn().unwrap();
    let mut said = Vec::new();
    let mut answers = ["n\n", "always\n"].into_iter();
    // What is typed before a question is no answer to it.
    let mut keys = terminal.stdin.take().unwrap();
    keys.write_all(b"always\n").unwrap();
    for byte in BufReader::new(terminal.stdout.take().unwrap()).bytes() {
        said.push(byte.unwrap());
        if said.ends_with(b"[y/N/always]") {
            keys.write_all(answers.next().unwrap().as_bytes()).unwrap();
        }
    }
    let said = String::from_utf8(said).unwrap();
    assert!(terminal.wait().unwrap().success());
    assert!(
        said.contains("four\\u{1b}")
            && said.matches("Allow it?").count() == 2
            && said.contains("Done."),
        "{said}"
    );
    assert_each_has(results(&server), &["not allowed", "event", "event"]);
}

#[test]
fn files_are_confined_to_the_project() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = laptop.add_stand_in("llamacpp", "own", &[]);
    fs::create_dir_all(world.path("project/.git")).unwrap();
    let script =
        world.path(world.file("project/run.sh", "one\r\ntwo\r\nDB_PASSWORD=hunter2hunter2\r\n"));
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let private = world.path(world.file("private", "zqcanary"));
    for (target, link) in
        [("..", "up"), ("../private", "link"), ("../nothing", "dangling"), (".git", "hidden")]
    {
        symlink(target, world.path("project").join(link)).unwrap();
    }
    let flags = ["--project=project", "--yes"];
    let at = |name, path: &str| {
        (name, json!({ "path": path, "text": "x", "old": "zqcanary", "new": "x" }))
    };
    for path in [
        "../private",
        private.to_str().unwrap(),
        "link",
        "up/private",
        "up/new",
        "new/../../new",
        "dangling",
        ".git/config",
        "hidden/config",
        ".GIT/x",
    ] {
        let all = ["file_list", "file_read", "file_create", "file_edit", "file_delete"]
            .map(|name| at(name, path));
        assert_each_has(laptop.lend(&server, &flags, &all), &["outside the project"; 5]);
    }
    assert_each_has(
        laptop.lend(&server, &["--project=.", "--yes"], &[at("file_read", "laptop/device.key")]),
        &["outside the project"],
    );
    let edit = ("file_edit", json!({ "path": "run.sh", "old": "one\ntwo", "new": "three\nfour" }));
    let all = [
        at("file_read", "run.sh"),
        at("file_create", "run.sh"),
        edit,
        at("file_create", "a/b"),
        at("file_list", "."),
        at("file_delete", "a"),
        at("file_delete", "a/b"),
    ];
    assert_each_has(
        laptop.lend(&server, &flags, &all),
        &["[masked", "exists", "Done", "Done", "a/", "not empty", "Done"],
    );
    assert_eq!(
        fs::read_to_string(&script).unwrap(),
        "three\r\nfour\r\nDB_PASSWORD=hunter2hunter2\r\n"
    );
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o755);

    fs::create_dir(world.path(".git")).unwrap();
    assert_each_has(
        laptop.lend(&server, &["--yes"], &[at("file_read", "private")]),
        &["no such tool"],
    );
    let cloud = laptop.add_stand_in("openai", "cloud", &[]);
    assert_each_has(
        laptop.lend(&cloud, &["--model=cloud", "--project=project"], &[at("file_read", "run.sh")]),
        &["not allowed"],
    );
}

#[test]
fn a_fetch_reaches_only_the_open_internet_and_what_follows_it_is_external() {
    let world = World::new();
    let (Some(mut lab), Some(python)) = (Lab::new(), outside::program("python3")) else {
        return;
    };
    let mut laptop = lab.device(&world, "laptop");
    lab.network("net", &[("laptop", "11.0.0.1")]);
    laptop.ok(&["init"]);
    let _site = Process::spawn(laptop.outside(python).arg(source("tests/clients/small_web.py")));
    eventually(&[], || {
        laptop.run(&["model", "add", "llamacpp", "--url=127.0.0.1:80"]).code == Some(0)
    });
    world.file("laptop/models.toml", "search_url = 'http://127.0.0.1/search'");
    let browser = world.path(world.file("browser", "#!/bin/sh\necho \"$@\" >opened"));
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    laptop.environment.push(("BROWSER", browser));
    // That model makes the call that it is sent, and repeats the result.
    let run = |calls: Value| laptop.ok(&["ask", "--yes", &calls.to_string()]);
    let fetch = |url: &str| run(json!([["web_fetch", { "url": url }]]));
    let page = fetch("http://11.0.0.1/to/11.0.0.1/page");
    assert!(
        page.contains("Pears & plums")
            && !page.contains("hidden")
            && page.contains("more bytes")
            && page.len() < 30_000,
        "{page:.300}"
    );
    for url in [
        "http://127.0.0.1/page",
        "http://localhost/page",
        "http://0x7f.1/page",
        "http://11.0.0.1/to/127.0.0.1/page",
    ] {
        assert!(fetch(url).contains("not on the open internet"), "{url}");
    }
    assert!(fetch("file:///etc/hostname").contains("only http"));
    let found = run(
        json!([["web_search", { "query": "a&b=c" }], ["remember", { "text": "Pears are ripe" }]]),
    );
    assert!(
        found.contains("About a&b=c") && laptop.json(&["list"])[0]["source_type"] == "external",
        "{found}"
    );
    assert!(run(json!([["browser_open", { "url": "file:///etc/hostname" }]])).contains("error"));
    run(json!([["browser_open", { "url": "http://11.0.0.1/page" }]]));
    eventually(&[], || {
        fs::read_to_string(world.path("opened"))
            .is_ok_and(|opened| opened == "http://11.0.0.1/page\n")
    });
}

#[test]
fn a_plugin_gets_only_its_secrets_and_leaves_nothing_but_its_memories() {
    let world = World::new();
    let mut laptop = world.founder("laptop");
    laptop.environment.push(("UNRELATED", "zqcanary".into()));
    let server = laptop.add_stand_in("llamacpp", "own", &[]);
    laptop.piped(&["secret", "set", "TOKEN"], "swordfish").expect(0);
    let schema = world.file(
        "tool.json",
        "\u{feff}{\"description\": \"Echo\", \"parameters\": {\"type\": \"object\"}}",
    );
    let script = format!(
        "read -r input; echo \"$input $TOKEN$UNRELATED\" | tee ~/state; {BINARY} remember 'From a plugin' >/dev/null"
    );
    laptop.ok(&[
        "plugin",
        "add",
        "Echo",
        "--schema",
        schema,
        "--secret=TOKEN",
        "--",
        "/bin/sh",
        "-c",
        &script,
    ]);
    laptop.ok(&[
        "plugin",
        "add",
        "sour",
        "--schema",
        schema,
        "--",
        "/bin/sh",
        "-c",
        "echo no fruit >&2; exit 3",
    ]);
    assert!(
        laptop
            .fails(&["plugin", "add", "mute", "--", "/bin/sh", "-c", "echo no luck >&2"])
            .contains("no luck")
    );
    assert!(
        laptop.json(&["plugin", "add", "own", "--", BINARY, "mcp"])["tools"]
            .to_string()
            .contains("own__search")
    );
    let all = [
        ("echo__run", json!({ "a": "$(id)" })),
        ("sour__run", json!({})),
        ("own__search", json!({ "query": "plugin" })),
    ];
    assert_each_has(laptop.lend(&server, &[], &all), &["not allowed"; 3]);
    assert_each_has(
        laptop.lend(&server, &["--yes"], &all),
        &[r#"$(id)\"} [masked secret]\n"#, "no fruit", "From a plugin"],
    );
    ["echo", "sour", "own"].iter().for_each(|name| drop(laptop.ok(&["plugin", "remove", name])));
    assert!(
        files_in(&laptop.home.join("plugins")).is_empty() && laptop.texts() == ["From a plugin"]
    );
}

#[test]
fn the_reference_memory_server_works_as_a_plugin() {
    let world = World::new();
    let Some(node) = outside::program("node") else { return };
    let program =
        source("simulations/peers/node_modules/@modelcontextprotocol/server-memory/dist/index.js");
    if !program.exists() {
        return outside::skip("the packages of simulations/peers are not installed");
    }
    let laptop = world.founder("laptop");
    let server = laptop.add_stand_in("llamacpp", "own", &[]);
    let file = format!("MEMORY_FILE_PATH={}", world.path("graph").display());
    laptop.ok(&[
        "plugin",
        "add",
        "graph",
        "--",
        "/usr/bin/env",
        &file,
        node.to_str().unwrap(),
        program.to_str().unwrap(),
    ]);
    let entity =
        json!({ "entities": [{ "name": "Pip", "entityType": "cat", "observations": [] }] });
    let all = [
        ("graph__create_entities", entity),
        ("graph__read_graph", json!({})),
        ("graph__open_nodes", json!({})),
    ];
    assert_each_has(laptop.lend(&server, &["--yes"], &all), &["Pip", "Pip", "error"]);
}
