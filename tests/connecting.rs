//! `connect` and `disconnect`, on the files of each client, and the hooks that they set.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use serde_json::{Value, json};

use crate::{
    running::eventually,
    session::Session,
    world::{BINARY, Device, Ran, World, files_in},
};

const CONFIG: &str =
    if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };

/// Each client, with its file of servers for the user and for a project.
fn clients() -> [(&'static str, String, Option<&'static str>); 6] {
    [
        ("claude-code", ".claude.json".into(), Some(".mcp.json")),
        ("claude-desktop", format!("{CONFIG}/Claude/claude_desktop_config.json"), None),
        ("cursor", ".cursor/mcp.json".into(), Some(".cursor/mcp.json")),
        ("vscode", format!("{CONFIG}/Code/User/mcp.json"), Some(".vscode/mcp.json")),
        ("codex", ".codex/config.toml".into(), Some(".codex/config.toml")),
        ("gemini-cli", ".gemini/settings.json".into(), Some(".gemini/settings.json")),
    ]
}

impl World {
    fn put(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.file(name, text);
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A file of plain JSON or TOML.
    fn settings(&self, name: &str) -> Value {
        match name.ends_with("toml") {
            true => toml::from_str(&self.text(name)).unwrap(),
            false => serde_json::from_str(&self.text(name)).unwrap(),
        }
    }

    /// Every file outside `device`'s home.
    fn all_but(&self, device: &Device) -> BTreeMap<PathBuf, Vec<u8>> {
        let files =
            files_in(&self.path("")).into_iter().filter(|file| !file.starts_with(&device.home));
        files.map(|file| (file.clone(), fs::read(file).unwrap())).collect()
    }

    /// Runs Claude Code's hook for `event`, as it does.
    fn hook(&self, device: &Device, event: &str, told: Value) -> Value {
        let settings = self.settings(".claude/settings.json");
        let command = settings["hooks"][event][0]["hooks"][0]["command"].as_str().unwrap();
        let mut shell = device.outside("/bin/sh");
        shell.env_remove("MESHNODE_HOME").current_dir("/").args(["-c", command]);
        Ran::of(&mut shell, told.to_string().as_bytes()).expect(0).json()
    }

    fn brief(&self, device: &Device, told: Value) -> String {
        let said = self.hook(device, "SessionStart", told);
        said["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned()
    }
}

#[test]
fn each_client_is_given_a_server_that_starts_from_anywhere() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.remember("pears");
    fs::create_dir(world.path("orchard")).unwrap();
    for (client, user_s, project_s) in clients() {
        let in_project =
            project_s.map(|file| (format!("orchard/{file}"), &["--project", "orchard"][..]));
        for (file, flags) in [(user_s, &[][..])].into_iter().chain(in_project) {
            let run = |words: &[&str]| {
                laptop.json(&[words, &[client, "--home", "laptop"], flags].concat())
            };
            let before = (world.all_but(&laptop), laptop.root());
            assert_eq!(
                run(&["connect", "--dry-run"])["files"][0]["path"],
                json!(world.path(&file))
            );
            assert_eq!((world.all_but(&laptop), laptop.root()), before);

            run(&["connect"]);
            let once = (world.all_but(&laptop), laptop.root());
            assert_eq!(run(&["connect"])["files"], json!([]));
            assert_eq!((world.all_but(&laptop), laptop.root()), once);
            assert_eq!(laptop.column(&["connect", "--list"], "client"), [client]);

            let key = match client {
                "vscode" => "servers",
                "codex" => "mcp_servers",
                _ => "mcpServers",
            };
            let server = &world.settings(&file)[key]["meshnode"];
            let mut command = std::process::Command::new(server["command"].as_str().unwrap());
            command.args(server["args"].as_array().unwrap().iter().filter_map(Value::as_str));
            assert_eq!(
                Session::start(command.env_clear().current_dir("/")).found("pears"),
                ["pears"]
            );

            run(&["disconnect"]);
            assert_eq!(run(&["disconnect"])["files"], json!([]));
            assert!(
                !world.all_but(&laptop).values().any(|text| crate::world::contains(text, BINARY))
            );
            assert_eq!(laptop.json(&["connect", "--list"]), json!([]));
        }
    }
    let rules = laptop.column(&["log", "--limit", "22"], "rule");
    assert_eq!(rules, ["connection.close", "connection.open"].repeat(11));
}

#[test]
fn all_else_in_a_file_is_kept_to_the_byte() {
    let json = "// Mine\n{\n\t\"cut\": \"\\ud83d \\\\udo\",\n\t\"big\": 12345678901234567890123, /* exact */\n\t\"mcpServers\": {\n\t\t// Keep\n\t\t\"other\": { \"env\": { \"KEY\": \"s3cret\" } },\n\t},\n\t\"hooks\": {\n\t\t\"SessionStart\": [\n\t\t\t{ \"hooks\": [{ \"command\": \"echo meshnode\" }] }\n\t\t]\n\t}\n}\n";
    let toml = "# Mine\nmodel = 'x' # exact\n\n[mcp_servers.other] # Keep\nenv = { KEY = \"s3cret\" }\n# args = []\n\n[profiles.a]\nb = 1\n# Last\n";
    let world = World::new();
    let laptop = world.founder("laptop");
    for (client, file, plain) in
        [("gemini-cli", ".gemini/settings.json", json), ("codex", ".codex/config.toml", toml)]
    {
        world.put(file, "");
        fs::remove_file(world.path(file)).unwrap();
        symlink(format!("../{client}"), world.path(file)).unwrap();
        laptop.ok(&["connect", client]);
        for text in [plain.to_owned(), format!("\u{feff}{}", plain.replace('\n', "\r\n"))] {
            world.put(client, &text);
            fs::set_permissions(world.path(client), Permissions::from_mode(0o640)).unwrap();
            assert!(!laptop.ok(&["connect", client, "--dry-run", "--json"]).contains("s3cret"));
            laptop.ok(&["connect", client]);
            let connected = world.text(client);
            assert!(connected.contains(BINARY) && world.path(file).is_symlink());
            assert_eq!(
                connected.matches('\r').count(),
                connected.matches('\n').count() * usize::from(text != plain)
            );
            laptop.ok(&["connect", client, "--tools", "beliefs", "--context", "work"]);
            laptop.ok(&["disconnect", client]);
            assert_eq!(world.text(client), text);
            assert_eq!(world.path(client).metadata().unwrap().permissions().mode() & 0o777, 0o640);
        }
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_refused_and_nothing_changes() {
    let world = World::new();
    let laptop = world.founder("laptop");
    for (client, file, text) in [
        ("claude-code", ".claude/settings.json", "{\"hooks\": "),
        ("claude-code", ".claude/settings.json", "{\"hooks\": {\"PreCompact\": 1}}"),
        ("cursor", ".cursor/mcp.json", "[]"),
        ("cursor", ".cursor/mcp.json", "{\"a\": 1 \"b\": 2}"),
        ("gemini-cli", ".gemini/settings.json", "{\"mcpServers\": []}"),
        ("gemini-cli", ".gemini/settings.json", "{\"mcpServers\": {}, \"mcpServers\": {}}"),
        ("codex", ".codex/config.toml", "a = 1\n[b"),
    ] {
        world.put(file, text);
        let before = (world.all_but(&laptop), laptop.root());
        assert!(laptop.fails(&["connect", client]).contains(file));
        assert_eq!((world.all_but(&laptop), laptop.root()), before);
    }
    world.put(".claude/settings.json", "{}");
    fs::set_permissions(world.path(".claude/settings.json"), Permissions::from_mode(0o444))
        .unwrap();
    assert!(laptop.fails(&["connect", "claude-code"]).contains("read-only"));
    assert!(laptop.fails(&["connect", "vscode", "--project"]).contains("no project"));
    assert!(world.device("new").fails(&["connect", "vscode"]).contains("meshnode init"));
}

#[test]
fn a_conversation_starts_with_what_another_device_learned() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.device("desktop");
    let desktop = Device { home: world.path("it's $(a) home"), ..desktop };
    desktop.join(&laptop);
    desktop.ok(&["connect", "claude-code"]);
    let mut session = laptop.mcp(&[]);
    session.call("remember", json!({ "text": "The boiler is a BX-20417" }));
    session.call("checkpoint", json!({ "text": "Bleeding radiators", "pending": ["the attic"] }));
    eventually(&[], || world.brief(&desktop, json!({})).contains("the attic"));

    world.file("transcript.jsonl", "what was said");
    let told = json!({ "transcript_path": world.path("transcript.jsonl"), "custom_instructions": "what was said" });
    world.hook(&desktop, "PreCompact", told);
    let brief = world.brief(&desktop, json!({}));
    assert!(
        ["BX-20417", "Bleeding radiators", "the attic"].iter().all(|text| brief.contains(text))
    );
    assert_eq!(desktop.column(&["list", "--kind", "checkpoint"], "text").len(), 2);
    let real = desktop.field(&["checkpoint", "save", "Draining the tank"], "id");
    assert!(!world.brief(&desktop, json!({})).contains("compacted"));
    world.hook(&desktop, "PreCompact", json!({}));
    desktop.ok(&["forget", &real]);
    let brief = world.brief(&desktop, json!({}));
    assert!(brief.contains("compacted") && !brief.contains("Draining"));
    assert!(!desktop.ok(&["export"]).contains("what was said"));
    eventually(&[], || {
        laptop.json(&["sync"]).is_object()
            && laptop.json(&["connect", "--list"])[0]["device"] == "desktop"
    });
}

#[test]
fn a_hook_s_brief_fits_and_is_the_project_s() {
    let world = World::new();
    let laptop = world.founder("laptop");
    fs::create_dir(world.path("orchard")).unwrap();
    laptop.ok(&["stack", "add", "orchard", "--project", "orchard"]);
    laptop.ok(&["import", world.file("turns.jsonl", crate::world::conversation(2000))]);
    laptop.ok(&["remember", "Prune in March", "--stack", "orchard", "--importance", "1"]);
    laptop.ok(&["remember", "The safe's code", "--local-only", "--importance", "1"]);
    laptop.ok(&["connect", "claude-code"]);
    let inside = world.brief(&laptop, json!({ "cwd": world.path("orchard") }));
    assert!(inside.contains("Prune") && !inside.contains("safe's") && inside.len() < 10_000);
    assert!(!world.brief(&laptop, json!({ "cwd": world.path("") })).contains("Prune"));
}

#[test]
fn a_project_s_context_holds_beside_the_user_s_connection_and_when_connected_again() {
    let world = World::new();
    let laptop = world.founder("laptop");
    fs::create_dir_all(world.path("job/src")).unwrap();
    laptop.remember("private pears");
    laptop.ok(&["remember", "shared pears", "--grant", "work"]);
    laptop.ok(&["connect", "claude-code"]);
    laptop.ok(&["connect", "claude-code", "--project", "job", "--context", "work"]);
    let again = laptop.ok(&["connect", "claude-code", "--project", "job", "--tools", "trust"]);
    assert!(
        again.contains("context work") && world.text("job/.mcp.json").contains("--context=work")
    );

    let found_in = |folder| {
        let settings = world.settings(".claude.json");
        let args = settings["mcpServers"]["meshnode"]["args"].as_array().unwrap();
        let mut server = laptop.command(&Vec::from_iter(args.iter().filter_map(Value::as_str)));
        Session::start(server.current_dir(world.path(folder))).found("pears").len()
    };
    assert_eq!(["", "job", "job/src"].map(found_in), [2, 1, 1]);
    let below = world.brief(&laptop, json!({ "cwd": world.path("job/src") }));
    assert!(below.contains("shared") && !below.contains("private"));
    for told in [json!({ "cwd": world.path("job") }), json!({ "cursor_version": "2" })] {
        assert_eq!(world.hook(&laptop, "SessionStart", told), json!({}));
    }

    fs::remove_dir_all(world.path("job")).unwrap();
    assert_eq!(laptop.json(&["connect", "--list"])[1]["in_settings"], false);
    laptop.ok(&["disconnect", "claude-code", "--project", "job/"]);
    assert_eq!(laptop.column(&["connect", "--list"], "client").len(), 1);
    fs::remove_dir_all(&laptop.home).unwrap();
    laptop.ok(&["disconnect", "claude-code"]);
    assert!(!world.text(".claude.json").contains(BINARY));
}

#[test]
fn comments_in_and_above_codex_s_table_stay_in_place() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let file = ".codex/config.toml";
    world.put(
        file,
        "# Servers\n[mcp_servers.meshnode]\n# Why\ncommand = 'old' # Moved\n\n[a]\nb = 1\n",
    );
    laptop.ok(&["connect", "codex"]);
    assert!(world.text(file).contains(&format!("# Why\ncommand = \"{BINARY}\" # Moved")));
    laptop.ok(&["disconnect", "codex"]);
    assert_eq!(world.text(file), "# Servers\n\n[a]\nb = 1\n");
}
