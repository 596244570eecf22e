//! What a model made from a memory follows it: when it is marked local-only, erased or withdrawn.

use serde_json::{Value, json};

use crate::{
    inbox::{drop_file, envelope, replies_in},
    running::{TCP, eventually},
    stand_in::{StandIn, Turn},
    world::{Device, World, settle},
};

const SECRET: &str = "The safe behind the clock opens with zq4711";
const MARK: &str = "zq4711";

/// Checks that neither the brief, nor an agent's tools, nor the next prompt to `cloud` has the secret.
#[track_caller]
fn assert_kept_back(device: &Device, cloud: &StandIn) {
    let mut agent = device.mcp(&["--tools", "all"]);
    let mut shown = vec![device.ok(&["load"])];
    for (tool, input) in [
        ("search", json!({ "query": "safe clock" })),
        ("dump", json!({})),
        ("messages", json!({})),
        ("suggestions", json!({})),
        ("conversation_show", json!({ "name": "main" })),
    ] {
        shown.push(agent.call(tool, input).to_string());
    }
    cloud.heard();
    cloud.will([Turn::Say("Fine.")]);
    device.ok(&["ask", "And the safe?", "--conversation", "main", "--model", "far"]);
    shown.push(Value::from(cloud.heard()).to_string());
    for text in shown {
        assert!(!text.contains(MARK), "{text}");
    }
}

fn with_cloud(device: &Device) -> StandIn {
    device.add_stand_in("openai", "far", &[])
}

fn searching() -> Turn {
    Turn::Call(vec![("search", json!({ "query": "safe" }).to_string())])
}

#[test]
fn the_mark_reaches_the_note_of_a_message_that_quoted_it() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let cloud = with_cloud(&laptop);
    let id = laptop.remember(SECRET);
    cloud.will([Turn::Say("It opens with zq4711.")]);
    let daemon = laptop.daemon(TCP);
    laptop.ok(&["message", "send", "assistant", "How does the safe open?", "--wait"]);
    drop(daemon);
    assert_eq!(laptop.ok(&["load"]).matches(MARK).count(), 2);
    laptop.ok(&["edit", &id, "--local-only"]);
    assert_kept_back(&laptop, &cloud);

    // It is worked out when read, so it goes with the source's own mark.
    laptop.ok(&["edit", &id, "--clear", "local_only"]);
    assert_eq!(laptop.ok(&["load"]).matches(MARK).count(), 2);
    laptop.ok(&["verify"]);
}

#[test]
fn the_mark_reaches_what_a_model_found_with_a_tool_and_what_it_then_saved() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let cloud = with_cloud(&laptop);
    let local = laptop.add_stand_in("llamacpp", "own", &[]);
    // A raw capture is in no brief, so only the tool can have shown it.
    let id = laptop.field(&["raw", "add", SECRET], "id");
    let saving =
        Turn::Call(vec![("remember", json!({ "text": "The code is zq4711" }).to_string())]);
    local.will([
        searching(),
        saving,
        Turn::Say("It opens with zq4711."),
        Turn::Say("Still zq4711."),
    ]);
    for question in ["How does the safe open?", "Again?"] {
        laptop.ok(&["ask", question, "--conversation", "main", "--model", "own", "--yes"]);
    }
    assert!(laptop.ok(&["load"]).contains(MARK));
    laptop.ok(&["edit", &id, "--local-only"]);
    assert_kept_back(&laptop, &cloud);

    // The cloud's own turns, which never saw it, stay in its history.
    laptop.ok(&["ask", "And now?", "--conversation", "main", "--model", "far"]);
    assert!(Value::from(cloud.heard()).to_string().contains("And the safe?"));
}

#[test]
fn the_mark_reaches_a_belief_that_another_device_derived_meanwhile() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let id = laptop.remember(SECRET);
    settle(&[&laptop, &desktop]);
    laptop.ok(&["edit", &id, "--local-only"]);
    let belief = desktop.field(&["belief", "add", "zq4711 opens the safe", "--from", &id], "id");
    desktop.ok(&["value", "add", "Guard zq4711", "--from", &belief]);
    settle(&[&laptop, &desktop]);
    let cloud = with_cloud(&desktop);
    assert_kept_back(&desktop, &cloud);
    assert_eq!(desktop.json(&["show", &belief])["local_only"], true);

    // Erasing the source does not release what has its mark through it. The owner can.
    laptop.ok(&["erase", &id, "--yes"]);
    settle(&[&laptop, &desktop]);
    assert_kept_back(&desktop, &cloud);
    desktop.ok(&["edit", &belief, "--clear", "local_only"]);
    assert!(desktop.ok(&["load"]).contains("zq4711 opens the safe"));
}

#[test]
fn a_jobs_output_is_for_the_owner_alone() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let cloud = with_cloud(&laptop);
    laptop.ok(&["remember", SECRET, "--local-only"]);
    let search = [crate::world::BINARY, "search", "safe"];
    laptop.ok(&[&["job", "add", "report", "--cron", "@daily", "--"], &search[..]].concat());
    laptop.ok(&["job", "run", "report"]);
    assert!(laptop.ok(&["job", "logs", "report"]).contains(MARK));

    let mut agent = laptop.mcp(&["--tools", "jobs"]);
    for (tool, input) in [
        ("job_logs", json!({ "name": "report" })),
        ("job_show", json!({ "name": "report" })),
        ("jobs", json!({})),
    ] {
        let shown = agent.call(tool, input).to_string();
        assert!(shown.contains("succeeded") && !shown.contains(MARK), "{shown}");
    }
    cloud.will([
        Turn::Call(vec![("job_logs", json!({ "name": "report" }).to_string())]),
        Turn::Say("Done."),
    ]);
    laptop.ok(&["ask", "What did the report say?"]);
    let heard = Value::from(cloud.heard()).to_string();
    assert!(heard.contains("succeeded") && !heard.contains(MARK), "{heard}");
}

#[test]
fn an_erase_takes_what_repeats_it_on_every_device_and_lists_the_rest() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let id = laptop.field(&["raw", "add", SECRET, "--grant", "file:heron"], "id");
    let note = laptop.field(&["note", "add", "There is a safe", "--from", &id], "id");
    laptop.ok(&["remember", SECRET, "--grant", "file:heron"]);
    let secret = laptop.column(&["search", MARK, "--kind", "note"], "id").remove(0);
    settle(&[&laptop, &desktop]);

    let cloud = with_cloud(&desktop);
    cloud.will([Turn::Say("It is sunny."), Turn::Say("That is zq4711.")]);
    for question in ["How is the weather?", "What is the combination?"] {
        desktop.ok(&["ask", question, "--conversation", "main"]);
    }
    let proposal = json!([{ "text": "Learned that zq4711 opens the safe", "sources": [id[..12]] }]);
    cloud.will([Turn::Tell(proposal.to_string())]);
    desktop.ok(&["edit", &id, "--clear", "processed"]);
    desktop.ok(&["process", "run", "--now"]);
    assert_eq!(desktop.column(&["process", "list"], "id").len(), 1);
    cloud.will([Turn::Say("The safe opens with zq4711.")]);
    desktop.ok(&["message", "allow", "heron"]);
    let daemon = desktop.daemon(TCP);
    let inbox = world.path("desktop/inbox");
    eventually(&[&desktop], || inbox.exists());
    drop_file(&inbox, "a", &envelope("heron", "1", "How does the safe open?"));
    let outbox = world.path("desktop/outbox");
    eventually(&[&desktop], || replies_in(&outbox).len() == 1);
    desktop.ok(&["daemon", "stop"]);
    drop(daemon);
    settle(&[&laptop, &desktop]);

    let erased = laptop.json(&["erase", &id, "--yes"]);
    let listed = erased["made_from"].as_array().unwrap();
    assert!(listed.iter().any(|record| record["id"] == note), "{erased}");
    laptop.ok(&["erase", &secret, "--yes"]);
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.column(&["conversation", "show", "main"], "text"), ["It is sunny."]);
    assert_eq!((desktop.messages().len(), replies_in(&outbox).len()), (0, 0));
    assert_eq!(desktop.texts(), ["There is a safe"]);
    assert_kept_back(&desktop, &cloud);
    desktop.ok(&["ask", "And now?", "--conversation", "main"]);
    assert!(Value::from(cloud.heard()).to_string().contains("It is sunny."));
}

#[test]
fn an_answer_that_another_device_gave_before_it_heard_of_the_erase_is_kept_back() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let id = laptop.remember(SECRET);
    settle(&[&laptop, &desktop]);
    laptop.ok(&["erase", &id, "--yes"]);
    let cloud = with_cloud(&desktop);
    cloud.will([Turn::Say("That is zq4711.")]);
    desktop.ok(&["ask", "What is the combination?", "--conversation", "main"]);
    settle(&[&laptop, &desktop]);
    assert_kept_back(&desktop, &cloud);
}

#[test]
fn an_answer_that_repeats_what_the_owner_took_out_or_forgot_is_kept_back() {
    for withdrawal in [&["edit", "The safe is behind the clock"][..], &["forget"]] {
        let world = World::new();
        let laptop = world.founder("laptop");
        let id = laptop.remember(SECRET);
        let cloud = with_cloud(&laptop);
        cloud.will([Turn::Say("That is zq4711."), Turn::Say("It is sunny.")]);
        for question in ["What is the combination?", "How is the weather?"] {
            laptop.ok(&["ask", question, "--conversation", "main"]);
        }
        laptop.ok(&[&[withdrawal[0], &id], &withdrawal[1..]].concat());
        assert_kept_back(&laptop, &cloud);
        laptop.ok(&["ask", "And now?", "--conversation", "main"]);
        assert!(Value::from(cloud.heard()).to_string().contains("It is sunny."));
        assert!(laptop.ok(&["conversation", "show", "main"]).contains(MARK));
    }
}
