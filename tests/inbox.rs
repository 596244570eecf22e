//! Files in the inbox: who is answered, from what, and what waits.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    answering::down,
    http::answer,
    running::{QUIC, eventually},
    stand_in::{StandIn, Turn},
    world::{Device, World, files_in},
};

/// An envelope in SKComm's form.
pub fn envelope(sender: &str, id: &str, text: &str) -> Value {
    json!({
        "skcomms_version": "1.0.0", "envelope_id": id, "sender": sender, "recipient": "Assistant",
        "payload": { "content": text, "content_type": "text", "encrypted": false, "compressed": false, "signature": null },
        "routing": { "mode": "failover", "ttl": 86400 },
        "metadata": { "thread_id": "t1", "in_reply_to": null, "expires_at": null },
    })
}

pub fn drop_file(inbox: &Path, name: &str, envelope: &Value) {
    fs::write(inbox.join(format!("{name}.skc.json")), envelope.to_string()).unwrap();
}

/// The envelopes in `folder` that are not acknowledgements.
pub fn replies_in(folder: &Path) -> Vec<Value> {
    let files = if folder.exists() { files_in(folder) } else { Vec::new() };
    let all = files
        .iter()
        .filter(|file| file.extension().is_some())
        .filter_map(|file| serde_json::from_slice(&fs::read(file).ok()?).ok());
    all.filter(|envelope: &Value| envelope["payload"]["content_type"] == "text").collect()
}

impl Device {
    pub fn messages(&self) -> Vec<Value> {
        serde_json::from_value(self.json(&["message", "list", "--limit", "1000"])).unwrap()
    }

    /// Waits until exactly `count` messages are answered, and gives them.
    #[track_caller]
    pub fn await_answers(&self, count: usize) -> Vec<Value> {
        let mut answered = Vec::new();
        eventually(&[self], || {
            answered = self
                .messages()
                .into_iter()
                .filter(|message| message["status"] == "answered")
                .collect();
            answered.len() >= count
        });
        assert_eq!(answered.len(), count, "{answered:#?}");
        answered
    }

    /// Gives it a local model, and has it allow these `senders`.
    pub fn answering(&self, senders: &[&str]) -> StandIn {
        senders.iter().for_each(|sender| drop(self.ok(&["message", "allow", sender])));
        self.add_stand_in("llamacpp", "own", &[])
    }
}

#[test]
fn a_file_is_acknowledged_and_answered_once_from_what_its_sender_may_see() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let model = laptop.answering(&["Heron"]);
    let inbox = world.path("laptop/inbox");
    let outbox = world.path("laptop/outbox");
    laptop.ok(&["remember", "The stall opens at nine", "--grant", "file:heron"]);
    for flags in [
        "--tag=x",
        "--grant=*",
        "--grant=heron",
        "--grant=contact:heron",
        "--grant=file:heron --local-only",
    ] {
        laptop.ok(&Vec::from_iter(
            ["remember", &format!("zqcanary stall {flags}")].into_iter().chain(flags.split(' ')),
        ));
    }
    let site = laptop.serve();
    let first = envelope(
        "heron",
        "one",
        "spiral: when does the stall open? DB_PASSWORD=zqcanaryhunter2hunter2",
    );
    drop_file(&inbox, "a", &first);
    eventually(&[&laptop], || replies_in(&outbox).len() == 1);
    let reply = replies_in(&outbox).remove(0);
    assert_eq!(
        json!([
            reply["recipient"],
            reply["payload"]["content"],
            reply["metadata"]["in_reply_to"],
            reply["metadata"]["thread_id"]
        ]),
        json!(["heron", "Hello there.", "one", "t1"])
    );
    assert_eq!((files_in(&outbox).len(), files_in(&inbox).len()), (2, 0));

    // The same again is a duplicate. Another text under its id is not.
    drop_file(&inbox, "b", &first);
    drop_file(&inbox, "c", &envelope("heron", "one", "And on Sunday?"));
    let answered = laptop.await_answers(2);
    let prompts = model.heard();
    let [prompt, next] = [&prompts[0], &prompts[1]].map(Value::to_string);
    for part in
        ["opens at nine", "Vector: ", "; mode ", "calls for the protocols", "not the user's"]
    {
        assert!(prompt.contains(part), "{part}: {prompt}");
    }
    assert!(
        prompts.len() == 2
            && !(prompt + &next).contains("zqcanary")
            && prompts[0].get("tools").is_none(),
        "{prompts:#?}"
    );
    assert_eq!(prompts[1]["messages"][2]["content"], "Hello there.");
    assert_eq!(laptop.json(&["identity", "history"]).as_array().unwrap().len(), 2);
    let figures = answer(200, site.get("/consciousness", &laptop.token(&["mine"])));
    assert_eq!(
        json!([figures["enabled"], figures["devices"], figures["messages"]["answered"]]),
        json!([true, ["laptop"], 2])
    );

    // The memory is found, but what an outsider wrote is in no brief. It and its message are erased together.
    let found = laptop.column(&["search", "Sunday"], "id");
    assert!(found.len() == 1 && !laptop.ok(&["load"]).contains("Sunday"));
    laptop.ok(&["erase", &found[0], "--yes"]);
    laptop.ok(&["erase", answered[0]["id"].as_str().unwrap(), "--yes"]);
    drop_file(&inbox, "d", &first);
    eventually(&[&laptop], || files_in(&inbox).is_empty());
    assert_eq!((laptop.messages().len(), laptop.json(&["search", "spiral"])), (0, json!([])));
}

#[test]
fn what_is_a_strangers_or_not_whole_stays_where_it_is_and_makes_no_event() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let model = laptop.answering(&["heron"]);
    let inbox = world.path("laptop/inbox");
    let _daemon = laptop.daemon(QUIC);
    eventually(&[&laptop], || laptop.json(&["message", "status"])["devices"] == json!(["laptop"]));
    let root = laptop.root();
    let whole = envelope("heron", "late", "Crème?").to_string();
    let with = |part: &str, field: &str, value: Value| {
        let mut it = envelope("heron", "x", "zqcanary");
        it[part][field] = value;
        it.to_string()
    };
    let held = [
        (whole[..60].to_owned(), "cut short"),
        (envelope("wren", "w", "zqcanary wren").to_string(), "\"wren\" is not allowed"),
        ("[1]".to_owned(), "not an envelope"),
        (" ".repeat(2 << 20), "over 1 MiB"),
        (with("payload", "content", "z".repeat(70_000).into()), "over 64 KiB"),
        (with("payload", "content_type", "file_transfer".into()), "not text"),
        (with("payload", "signature", "nonsense".into()), "signature"),
        (with("payload", "encrypted", true.into()), "OpenPGP"),
        (whole.replace("Assistant", "marlin"), "no agent here"),
    ];
    for (place, (bytes, _)) in held.iter().enumerate() {
        fs::write(inbox.join(format!("{place}.skc.json")), bytes).unwrap();
    }
    fs::write(inbox.join("ack.skc.json"), with("payload", "content_type", "ack".into())).unwrap();
    eventually(&[&laptop], || files_in(&inbox).len() == held.len());
    let listed = laptop.json(&["message", "held"]);
    for (place, (_, why)) in held.iter().enumerate() {
        let it =
            listed.as_array().unwrap().iter().find(|entry| {
                entry["file"].as_str().unwrap().ends_with(&format!("/{place}.skc.json"))
            });
        assert!(it.unwrap()["reason"].as_str().unwrap().contains(why), "{why}: {it:?}");
    }
    assert!(
        laptop.root() == root
            && model.count() == 0
            && laptop.run(&["message", "list"]).err.contains("9 files")
    );

    let as_notepad_saves = format!("\u{feff}{whole}\r\n");
    fs::write(
        inbox.join("0.skc.json"),
        Vec::from_iter(as_notepad_saves.encode_utf16().flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    assert_eq!(laptop.await_answers(1)[0]["text"], "Crème?");
    laptop.ok(&["message", "allow", "wren"]);
    assert_eq!(laptop.await_answers(2)[1]["from"], "file:wren");
}

#[test]
fn three_are_answered_at_once_and_each_senders_in_order_and_a_crash_drops_none() {
    let world = World::new();
    let senders = ["a", "b", "c", "d"];
    let laptop = world.founder("laptop");
    let model = laptop.answering(&senders);
    let inbox = world.path("laptop/inbox");
    for (second, sender) in (0..3).rev().flat_map(|second| senders.map(|sender| (second, sender))) {
        let mut it = envelope(sender, &second.to_string(), &format!("{sender}{second}"));
        it["metadata"]["created_at"] = format!("2026-01-01T00:00:0{second}.5+00:00").into();
        drop_file(&inbox, &format!("{sender}{second}"), &it);
    }
    drop(laptop.daemon_with(&["--listen", QUIC, "--no-consciousness"]));
    assert_eq!(files_in(&inbox).len(), 12);

    model.will([Turn::Wait]);
    let daemon = laptop.daemon(QUIC);
    eventually(&[&laptop], || {
        model.count() >= 3
            && files_in(&world.path("laptop"))
                .iter()
                .filter(|file| file.to_string_lossy().ends_with("-ack.skc.json"))
                .count()
                == 12
    });
    assert_eq!(model.heard().len(), 3);
    drop(daemon);
    model.will([Turn::Say("Yes.")]);
    let _daemon = laptop.daemon(QUIC);
    laptop.await_answers(12);
    let asked = Vec::from_iter(model.heard().iter().map(|prompt| {
        prompt["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap()
            .to_owned()
    }));
    for sender in senders {
        assert_eq!(
            String::from_iter(asked.iter().filter_map(|text| text.strip_prefix(sender))),
            "012"
        );
    }
    assert_eq!(laptop.json(&["identity", "history"]).as_array().unwrap().len(), 12);
}

#[test]
fn with_no_model_that_may_answer_the_sender_is_told_and_the_message_waits_for_one() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let own = laptop.answering(&["heron"]);
    let cloud = laptop.add_stand_in("openai", "cloud", &[]);
    own.will([down()]);
    let _daemon = laptop.daemon(QUIC);
    let outbox = world.path("laptop/outbox");
    let mut private = envelope("heron", "one", "zqcanary private");
    private["metadata"]["local_only"] = true.into();
    drop_file(&world.path("laptop/inbox"), "a", &private);
    eventually(&[&laptop], || replies_in(&outbox).len() == 1);
    assert!(
        replies_in(&outbox)[0]["payload"]["content"]
            .as_str()
            .unwrap()
            .starts_with("Notice: no model")
    );
    assert!(
        laptop
            .fails(&["message", "send", "assistant", "zqcanary mine", "--local-only", "--wait"])
            .contains("it is down")
    );

    // Neither holds up what any model may answer.
    assert_eq!(laptop.ok(&["message", "send", "assistant", "Anyone?", "--wait"]), "Hello there.\n");

    own.will([Turn::Say("zqcanary answer")]);
    laptop.await_answers(3);
    own.will([down()]);
    drop_file(&world.path("laptop/inbox"), "b", &envelope("heron", "two", "Hello"));
    assert_eq!(laptop.ok(&["message", "send", "assistant", "Hello", "--wait"]), "Hello there.\n");
    laptop.await_answers(5);
    let mut agent = laptop.mcp(&["--tools", "all"]);
    let seen = json!([
        cloud.heard(),
        agent.call("messages", json!({})),
        agent.call("search", json!({ "query": "zqcanary private" }))
    ]);
    assert!(!seen.to_string().contains("zqcanary"), "{seen}");
}

#[test]
fn a_program_that_answers_every_answer_is_stopped_and_the_owner_can_overrule_that() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let model = laptop.answering(&["echo"]);
    let outbox = world.path("laptop/outbox");
    let _daemon = laptop.daemon(QUIC);
    for round in 0..22 {
        drop_file(
            &world.path("laptop/inbox"),
            &round.to_string(),
            &envelope("echo", &round.to_string(), "And you?"),
        );
        eventually(&[&laptop], || replies_in(&outbox).len() == 21.min(round + 1));
    }
    eventually(&[&laptop], || {
        laptop.json(&["message", "status"])["messages"]
            == json!({ "answered": 20, "paused": 2, "pending": 0 })
    });
    let last = laptop.messages().pop().unwrap();
    assert!(model.count() == 20 && last["undelivered"] == false);
    laptop.ok(&["message", "retry", last["id"].as_str().unwrap()]);
    laptop.await_answers(21);
}

#[test]
fn an_agent_writes_to_another_and_only_the_owner_gets_tools() {
    let world = World::new();
    let ollama = StandIn::new(&["found"]);
    let laptop = world.founder("laptop").beside(&ollama);
    laptop.ok(&["agent", "add", "scout"]);
    laptop.ok(&["remember", "zqcanary boiler", "--agent", "scout"]);
    let _daemon = laptop.daemon(QUIC);
    eventually(&[&laptop], || ollama.count() == 1);
    assert_eq!(
        ollama.heard()[0],
        json!({ "model": "found", "stream": false, "options": { "num_ctx": 8192 } })
    );

    let mut agent = laptop.mcp(&["--tools", "messages"]);
    assert!(
        agent.fails("message_send", json!({ "to": "assistant", "text": "hi" })).contains("scout")
    );
    let id =
        agent.call("message_send", json!({ "to": "Scout", "text": "The boiler?" }))["id"].take();
    laptop.await_answers(1);
    assert_eq!(
        agent.call("message_show", json!({ "id": id }))["answers"][0]["text"],
        "Hello there."
    );
    assert!(!Value::from(ollama.heard()).to_string().contains("zqcanary"));

    ollama.will([
        Turn::Call(vec![
            ("remember", r#"{"text": "forged"}"#.into()),
            ("search", r#"{"query": "boiler"}"#.into()),
        ]),
        Turn::Say("Found."),
    ]);
    assert_eq!(laptop.ok(&["message", "send", "scout", "Look", "it", "up", "--wait"]), "Found.\n");
    let told = ollama.heard().pop().unwrap()["messages"].take();
    assert!(
        told[3]["content"] == "There is no such tool."
            && told[4]["content"].as_str().unwrap().contains("zqcanary boiler"),
        "{told:#}"
    );
    assert_eq!(agent.call("messages", json!({}))["results"].as_array().unwrap().len(), 1);
}

#[test]
fn the_doctor_reports_an_inbox_that_is_not_there() {
    let world = World::new();
    let laptop = world.founder("laptop");
    world.file("laptop/config.toml", "inbox = '~/Sync/inbox'");
    assert!(
        laptop
            .run(&["doctor"])
            .expect(1)
            .out
            .contains(&world.path("Sync/inbox").display().to_string())
    );
    fs::create_dir_all(world.path("Sync/inbox")).unwrap();
    laptop.ok(&["doctor"]);
}

#[test]
fn so_is_one_that_also_answers_every_acknowledgement() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let model = laptop.answering(&["echo"]);
    let outbox = world.path("laptop/outbox");
    let _daemon = laptop.daemon(QUIC);
    let mut written = 0;
    eventually(&[&laptop], || {
        let figures = laptop.json(&["message", "status"]);
        let owed = 1 + fs::read_dir(&outbox).map_or(0, Iterator::count);
        let is_quiet =
            written == owed && figures["files"] == 0 && figures["messages"]["pending"] == 0;
        for number in std::mem::replace(&mut written, owed)..owed {
            drop_file(
                &world.path("laptop/inbox"),
                &number.to_string(),
                &envelope("echo", &number.to_string(), "And you?"),
            );
        }
        is_quiet && figures["messages"]["paused"].is_u64()
    });
    assert!(model.count() <= 120);
}

#[test]
fn the_flags_that_the_daemon_was_started_with_bring_no_project_into_its_replies() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let project = world.path("orchard");
    fs::create_dir(&project).unwrap();
    laptop.ok(&["stack", "add", "orchard", "--project", project.to_str().unwrap()]);
    laptop.ok(&["remember", "zqcanary boiler of the orchard", "--stack", "orchard"]);
    laptop.remember("The boiler at home is a BX-20417");
    let model = laptop.answering(&[]);

    let _daemon = laptop.daemon_with(&["--listen", QUIC, "--no-mdns", "--all-stacks"]);
    laptop.ok(&["message", "send", "assistant", "Which boiler?", "--wait"]);
    let heard = json!(model.heard()).to_string();
    assert!(heard.contains("BX-20417") && !heard.contains("zqcanary"), "{heard}");
}
