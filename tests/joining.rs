//! A home that was used as a household of its own joins another, and all of it comes along.

use std::{collections::BTreeSet, fs, thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    code_map::Repository,
    other_languages::source,
    running::{Process, QUIC, converge, eventually},
    session::Session,
    stand_in::Turn,
    world::{Device, World, conversation, settle},
};

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

/// The result of `command`, without the fields that name events, devices and stacks, whose ids are new.
fn content_of(device: &Device, command: &str) -> Value {
    fn strip(value: &mut Value) {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|name, _| !["event", "device", "stack"].contains(&&**name));
            fields.values_mut().for_each(strip);
        }
        value.as_array_mut().into_iter().flatten().for_each(strip);
    }
    let mut result = device.json(&words(command));
    strip(&mut result);
    result
}

/// A laptop whose default agent has another name than the joiner's.
fn household_of_wren(world: &World) -> Device {
    let laptop = world.device("laptop");
    let phrase = laptop.field(&words("init --name wren --device laptop"), "recovery_phrase");
    world.file("laptop.phrase", phrase);
    laptop
}

/// Like [`Device::join`], for a device that leaves others behind, and so needs another folder.
fn move_over(device: &Device, inviter: &Device) {
    let ticket = inviter.field(&["invite", "--folder", "stick"], "ticket");
    device.ok(&["join", &ticket, "--folder", "stick", "--device", device.name, "--yes"]);
    inviter.ok(&["sync"]);
    device.ok(&["sync"]);
}

#[test]
fn history_conversations_and_the_rest_of_the_log_reach_every_device() {
    let world = World::new();
    let laptop = household_of_wren(&world);
    let desktop = world.founder("desktop");
    let id = desktop.remember("Lives in Leeds");
    desktop.ok(&["edit", &id, "Lives in Porto"]);
    desktop.ok(&["import", world.file("in.jsonl", r#"{"text": "Speaks Portuguese"}"#)]);
    let import = desktop.column(&["search", "Speaks"], "id").remove(0);
    let belief =
        desktop.field(&["belief", "add", "Is settled", "--from", &id, "--from", &import], "id");
    let model = desktop.add_stand_in("llamacpp", "own", &[]);
    model.will([Turn::Say("In Porto.")]);
    desktop.ok(&["ask", "Where do I live?", "--conversation", "home"]);
    desktop.ok(&["agent", "add", "heron"]);
    desktop.ok(&["remember", "The heron's own", "--agent", "heron"]);
    desktop.ok(&["message", "send", "heron", "Good morning"]);
    desktop.ok(&["identity", "process", "a thought"]);
    desktop.ok(&words("bond record --depth 4 --trust 0.8 --warmth 0.7"));
    desktop.ok(&["task", "add", "Prune the pears"]);
    let sealed = desktop.piped(&words("identity encrypt - --to assistant"), "for the old key").out;

    let commands = [
        &format!("history {id}"),
        "conversation show home",
        "message list --agent heron",
        "list --agent heron",
        "identity history",
        "bond history",
    ];
    let before = commands.map(|command| content_of(&desktop, command));
    let fingerprint = laptop.field(&["identity", "show"], "fingerprint");
    desktop.join(&laptop);
    settle(&[&desktop, &laptop]);

    for device in [&desktop, &laptop] {
        assert_eq!(commands.map(|command| content_of(device, command)), before);
        assert_eq!(device.column(&["task", "list"], "title"), ["Prune the pears"]);
        let why = device.ok(&["why", &belief]);
        assert!(why.contains("Porto") && why.contains("Speaks Portuguese"), "{why}");
        assert_eq!(device.piped(&words("identity decrypt -"), &sealed).out, "for the old key");
        assert_eq!(device.field(&["identity", "show"], "fingerprint"), fingerprint);
        device.ok(&words("identity export-pgp --agent heron"));
        assert_eq!(device.json(&["import", "in.jsonl"])["unchanged"], 1);
    }
    assert!(!desktop.home.join("former").exists());
}

#[test]
fn what_belongs_to_the_device_goes_on_working() {
    let world = World::new();
    let laptop = household_of_wren(&world);
    let desktop = world.founder("desktop");
    let model = desktop.add_stand_in("llamacpp", "own", &[]);
    desktop.ok(&words("sync add-backend folder own-folder"));
    desktop.ok(&words("sync vault add-backend folder backups"));
    desktop.remember("private pears");
    desktop.ok(&["remember", "shared pears", "--grant", "work"]);
    desktop.ok(&["sync"]);
    desktop.ok(&words("sync vault push"));
    let token = desktop.token(&["script"]);
    world.file("schema.json", r#"{"description": "Greet", "parameters": {"type": "object"}}"#);
    desktop.ok(&words("plugin add greet --schema schema.json -- /bin/echo hello"));
    desktop.piped(&words("secret set DOOR"), "open sesame").expect(0);
    let check = r#"test "$DOOR" && echo opened"#;
    desktop
        .ok(&[&words("job add door --cron @yearly --secret DOOR -- sh -c")[..], &[check]].concat());
    fs::create_dir(world.path("job")).unwrap();
    desktop.ok(&words("connect claude-code"));
    desktop.ok(&words("connect claude-code --project job --context work"));

    desktop.join(&laptop);

    let found_in = |folder| {
        let settings = fs::read_to_string(world.path(".claude.json")).unwrap();
        let settings: Value = serde_json::from_str(&settings).unwrap();
        let args = settings["mcpServers"]["meshnode"]["args"].as_array().unwrap();
        let mut server = desktop.command(&Vec::from_iter(args.iter().filter_map(Value::as_str)));
        Session::start(server.current_dir(world.path(folder))).found("pears").len()
    };
    assert_eq!(["", "job"].map(found_in), [2, 1]);
    assert_eq!(desktop.ok(&words("job run door")), "opened\n");
    assert_eq!(desktop.column(&words("plugin list"), "name"), ["greet"]);
    model.will([Turn::Say("Still here.")]);
    assert!(desktop.ok(&["ask", "Are you there?"]).contains("Still here."));

    desktop.ok(&words("sync vault push"));
    assert_eq!(desktop.run(&words("sync vault pull")).expect(0).err, "");
    let served = desktop.serve();
    let found = crate::http::answer(200, served.get("/api/v1/search?query=pears", &token));
    assert!(found.to_string().contains("private pears"), "{found}");
    drop(served);

    // Each of its own places now restores the new household.
    for (name, place) in [("from-backups", "backups"), ("from-folder", "own-folder")] {
        let restored = world.device(name);
        restored.ok(&["restore", place, "--phrase-file", "laptop.phrase"]);
        assert_eq!(restored.texts(), ["private pears", "shared pears"]);
    }
}

#[test]
fn a_code_map_comes_along_with_its_beliefs_and_terms() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.founder("desktop");
    let code = "def add(a, b):\n    return a + b\n\ndef double(n):\n    return add(n, n)\n";
    let Some(repo) = Repository::new(&world, &desktop, &[("sums.py", code)]) else { return };
    repo.world(&["scan"]);
    repo.world(&["set", "--test", "make check"]);
    repo.world(&["believe", "add", "It commutes"]);
    let listed = repo.world(&["list"]);
    let callers = repo.world(&["callers", "add"]);
    desktop.join(&laptop);
    settle(&[&desktop, &laptop]);
    assert_eq!(repo.world(&["list"]), listed);
    assert_eq!(laptop.json(&words("world callers add --project orchard")), callers);
    assert!(laptop.ok(&words("world beliefs --project orchard")).contains("It commutes"));
}

#[test]
fn erased_stays_erased_and_local_only_stays_local() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.founder("desktop");
    let erased = desktop.remember("zqerased");
    desktop.ok(&["erase", &erased, "--yes"]);
    let file = world.file("both.jsonl", r#"{"text": "The safe is behind the clock"}"#);
    laptop.ok(&["import", file]);
    desktop.ok(&["import", file]);
    let import = desktop.column(&["search", "safe"], "id").remove(0);
    desktop.ok(&["edit", &import, "The safe opens with zqlocal", "--local-only"]);
    desktop.ok(&["remember", "Another safe, zqlocal", "--local-only"]);
    let own = desktop.add_stand_in("llamacpp", "own", &[]);
    own.will([Turn::Say("Noted.")]);
    desktop.ok(&words("ask zqlocal --local-only --conversation private"));

    desktop.join(&laptop);
    settle(&[&desktop, &laptop]);
    let cloud = laptop.add_stand_in("openai", "cloud", &[]);
    cloud.will([Turn::Say("Hello.")]);
    laptop.fails(&words("ask hello --conversation private"));
    laptop.ok(&["ask", "Where is the safe?"]);
    assert!(!Value::from(cloud.heard()).to_string().contains("zqlocal"));
    for device in [&laptop, &desktop] {
        assert_eq!(device.column(&["search", "zqlocal"], "id").len(), 2);
        assert_eq!(device.mcp(&[]).found("safe"), [""; 0]);
        assert!(device.fails(&["show", &erased]).contains("erased"));
        assert!(!device.ok(&["log", "--limit", "1000"]).contains("zqerased"));
    }
}

#[test]
fn the_households_own_names_and_settings_stand() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.founder("desktop");
    for device in [&laptop, &desktop] {
        let friend = world.founder(if device.name == "laptop" { "first" } else { "second" });
        let card = friend.ok(&["did", "card"]);
        device.piped(&words("contact add - --name bob"), &card).expect(0);
        device.piped(&words("script add greet.sh -"), &format!("echo {}", device.name)).expect(0);
        device.ok(&words("job add greet --cron @yearly --script greet.sh"));
        device.ok(&["soul", "anchor", "--phrase", device.name]);
    }
    desktop.ok(&["remember", "For my Bob", "--grant", "contact:bob"]);
    let contact = laptop.json(&words("contact list"))[0].clone();
    desktop.join(&laptop);
    settle(&[&desktop, &laptop]);

    assert_eq!(laptop.ok(&words("job run greet")), "laptop\n");
    assert_eq!(desktop.ok(&words("job run greet-2")), "desktop\n");
    assert_eq!(laptop.column(&words("script list"), "name"), ["greet-2.sh", "greet.sh"]);
    assert_eq!(laptop.json(&words("contact list"))[0], contact);
    assert_eq!(laptop.json(&words("list --context contact:bob")), json!([]));
    assert_eq!(laptop.column(&words("list --context contact:bob-2"), "text"), ["For my Bob"]);
    assert_eq!(laptop.field(&["soul", "anchor"], "phrase"), "laptop");
}

#[test]
fn two_devices_of_one_household_move_over_with_their_conflicts_and_nothing_twice() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let server = world.founder("server");
    let id = laptop.remember("Tea");
    laptop.piped(&words("script add brew -"), "echo one").expect(0);
    desktop.ok(&words("job add own --cron @yearly -- echo ran"));
    settle(&[&laptop, &desktop]);
    for device in [&laptop, &desktop] {
        device.ok(&["edit", &id, &format!("Tea on the {}", device.name)]);
        device.piped(&words("script edit brew -"), &format!("echo {}", device.name)).expect(0);
    }
    settle(&[&laptop, &desktop]);
    let conflicts = laptop.column(&["conflicts"], "field");
    assert_eq!(conflicts.len(), 2);
    let history = content_of(&laptop, &format!("history {id}"));
    desktop.remember("Only the desktop has this");

    move_over(&laptop, &server);
    move_over(&desktop, &server);
    settle(&[&laptop, &desktop, &server]);
    assert_eq!(server.column(&["conflicts"], "field"), conflicts);
    assert_eq!(content_of(&server, &format!("history {id}")), history);
    assert_eq!(server.texts(), ["Only the desktop has this", "Tea on the desktop"]);
    assert_eq!(server.column(&words("script list"), "name"), ["brew"]);
    assert_eq!(desktop.ok(&words("job run own")), "ran\n");
}

#[test]
fn a_released_home_with_every_rule_comes_along() {
    let world = World::new();
    let fixture = source("tests/released/home-2");
    let laptop = world.copy(&Device { home: fixture.join("laptop"), ..world.device("") }, "laptop");
    world.file("laptop/config.toml", "mdns = false\n");
    laptop.ok(&words("sync remove-backend /srv/household/folder"));
    let lists = [
        ("list --limit 100 --all-stacks", "text"),
        ("list --forgotten", "text"),
        ("list --context vet", "text"),
        ("list --agent heron", "text"),
        ("conflicts", "field"),
        ("agent runs", "task"),
        ("soul history", "reason"),
        ("contact list", "did"),
        ("task list", "title"),
        ("job list", "name"),
        ("script list", "name"),
        ("conversation show private", "id"),
        ("message list", "id"),
    ];
    let answers = |device: &Device| {
        lists.map(|(command, field)| BTreeSet::from_iter(device.column(&words(command), field)))
    };
    let before = answers(&laptop);
    assert!(before.iter().all(|answer| !answer.is_empty()), "{before:?}");

    let server = world.founder("server");
    move_over(&laptop, &server);
    settle(&[&laptop, &server]);
    assert_eq!(answers(&server), before);
    let letter = fixture.join("letter.asc");
    let decrypted = server.run(&["identity", "decrypt", letter.to_str().unwrap()]);
    assert!(decrypted.out.contains("For the first key"), "{decrypted:?}");
    assert!(server.ok(&["audit"]).contains("from a former household"));
    assert!(!laptop.home.join("former").exists());
}

#[test]
fn a_home_whose_daemon_is_running_joins_over_the_network() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.founder("desktop");
    world.file("desktop/config.toml", format!("mdns = false\nlisten = [{QUIC:?}]\n"));
    let id = desktop.remember("first");
    desktop.ok(&["edit", &id, "second"]);
    let _daemons = [laptop.daemon(QUIC), desktop.daemon(QUIC)];
    desktop.join_live(&laptop);
    converge(&[&laptop, &desktop], 1);
    assert_eq!(laptop.column(&["history", &id], "text"), ["first", "second"]);
    eventually(&[&desktop], || !desktop.home.join("former").exists());
}

#[test]
fn a_join_that_is_killed_again_and_again_loses_nothing() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.founder("desktop");
    desktop.ok(&["import", world.file("turns.jsonl", conversation(300))]);
    let id = desktop.remember("first");
    desktop.ok(&["edit", &id, "second"]);
    let texts = desktop.texts();
    desktop.ok(&["join", &laptop.ticket(), "--folder", "folder", "--device", "desktop"]);
    laptop.ok(&["sync"]);

    // Each try gets a little further, until one ends by itself.
    for attempt in 0.. {
        let mut sync = Process::spawn(&mut desktop.command(&["sync"]));
        thread::sleep(Duration::from_millis(10 * attempt));
        if sync.0.try_wait().unwrap().is_some() {
            break;
        }
    }
    settle(&[&desktop, &laptop]);
    assert_eq!(laptop.texts(), texts);
    assert_eq!(laptop.column(&["history", &id], "rule").len(), 2);
    assert!(!desktop.home.join("former").exists());
}
