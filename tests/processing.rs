//! A model's suggestions of episodes, beliefs and values.

use serde_json::{Value, json};

use crate::{
    session::Session,
    stand_in::Turn,
    world::{Device, World, settle},
};

impl Device {
    /// The short ids of `count` new memories of `kind`.
    pub fn add_some(&self, kind: &str, count: usize) -> Vec<String> {
        (0..count)
            .map(|n| {
                self.field(&[kind, "add", &format!("Frost, {kind} {n}")], "id")[..12].to_owned()
            })
            .collect()
    }
}

fn reply(proposals: Value) -> Turn {
    Turn::Tell(format!("Here:\n```json\n{proposals}\n```"))
}

#[test]
fn only_a_suggestion_that_cites_enough_is_kept_and_it_is_settled_on_any_device() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    assert_eq!(laptop.json(&["process", "run"])["capture_only"], true);
    let server = laptop.add_stand_in("openai", "cloud", &[]);
    let episodes = laptop.add_some("episode", 4);
    laptop.ok(&["episode", "add", "zqcanaryprivate", "--local-only"]);
    laptop.ok(&["episode", "add", "zqcanaryweb", "--source-type=external"]);
    assert!(
        laptop.run(&["process", "run"]).err.contains("4 of the 5") && server.heard().is_empty()
    );
    server.will([Turn::Say("I would rather not.")]);
    assert!(laptop.fails(&["process", "run", "--now"]).contains("no JSON list"));
    server.will([reply(json!([
        { "text": "Cold kills batteries", "sources": episodes[..3], "confidence": 0.7 },
        { "text": "Frost is common", "sources": episodes[1..] },
        { "text": "Thin", "sources": [episodes[0], episodes[0], episodes[0]] },
        { "text": "Unsure", "sources": episodes, "confidence": 0.5 },
        { "text": "Made up", "sources": [episodes[0], episodes[1], "0123456789ab"] },
        "nonsense",
    ]))]);
    let done = laptop.json(&["process", "run", "--now"]);
    assert_eq!(done["passed_over"].to_string().matches("a proposed belief").count(), 4, "{done}");
    assert!(
        !json!(server.heard()).to_string().contains("zqcanary")
            && laptop.json(&["belief", "list"]) == json!([])
    );
    laptop.ok(&["process", "run", "--now"]);
    assert!(server.heard().is_empty());

    settle(&[&laptop, &desktop]);
    let [first, second] = [0, 1].map(|place| done["suggestions"][place]["id"].as_str().unwrap());
    assert_eq!(desktop.json(&["process", "list", "--context=work"]), json!([]));
    let belief = desktop.json(&["show", &desktop.field(&["process", "accept", first], "id")]);
    assert_eq!(
        json!([
            belief["kind"],
            belief["confidence"],
            belief["derived_from"].as_array().unwrap().len()
        ]),
        json!(["belief", 0.7, 3])
    );
    laptop.ok(&["process", "dismiss", first]);
    desktop.ok(&["forget", &episodes[3]]);
    settle(&[&laptop, &desktop]);
    assert!(laptop.fails(&["process", "accept", second]).contains("no open suggestion"));
    assert_eq!(
        [laptop.json(&["process", "list"]), json!(laptop.root())],
        [json!([]), json!(desktop.root())]
    );
}

#[test]
fn a_value_takes_a_settled_belief_and_what_a_local_prompt_yields_is_local_only() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = laptop.add_stand_in("llamacpp", "own", &[]);
    let notes = laptop.add_some("note", 5);
    let from = Vec::from_iter(notes.iter().flat_map(|id| ["--from", id.as_str()]));
    let belief = |flags: &[&str]| laptop.field(&[&["belief", "add"], flags, &from].concat(), "id");
    let settled = belief(&["Checks pay", "--protect"]);
    belief(&["zqcanaryloose"]);
    belief(&["Private", "--protect", "--local-only"]);
    server.will([reply(json!([{ "text": "Check first", "sources": [settled[..12]] }]))]);
    let suggestion = laptop.json(&["process", "run"])["suggestions"][0].take();
    assert!(
        suggestion["kind"] == "value" && !json!(server.heard()).to_string().contains("zqcanary")
    );
    assert_eq!(
        laptop.mcp(&["--tools=models"]).call("suggestions", json!({}))["results"],
        json!([])
    );
    let value = laptop.field(&["process", "accept", suggestion["id"].as_str().unwrap()], "id");
    assert_eq!(laptop.json(&["show", &value])["local_only"], true);
}

#[test]
fn with_no_model_the_client_s_is_asked_if_it_offers_that() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let raw = laptop.add_some("raw", 10);
    assert_eq!(
        laptop.mcp(&["--tools=models"]).call("process_run", json!({}))["capture_only"],
        true
    );
    let mut client = Session::offering(
        &mut laptop.command(&["mcp", "--tools=models"]),
        json!({ "sampling": {} }),
    );
    let request = client.try_call("process_run", json!({}));
    assert!(
        request["method"] == "sampling/createMessage" && request.to_string().contains(&raw[0]),
        "{request}"
    );
    let text = json!([{ "text": "Fought the frost", "sources": raw[..2] }]).to_string();
    let result =
        json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": text } });
    client.write(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }).to_string());
    let id = client.receive()["result"]["structuredContent"]["suggestions"][0]["id"].take();
    client.call("suggestion_accept", json!({ "id": id }));
    assert_eq!(laptop.json(&["show", &raw[0]])["processed"], true);
}

#[test]
fn the_threshold_and_the_batch_can_be_chosen() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = laptop.add_stand_in("openai", "cloud", &[]);
    let raw = laptop.add_some("raw", 6);
    server.will([reply(json!([]))]);
    assert!(laptop.run(&["process", "run", "--threshold", "7"]).err.contains("6 of the 7"));
    laptop.ok(&["process", "run", "--threshold", "6", "--batch", "4"]);
    let prompt = json!(server.heard()).to_string();
    assert_eq!(raw.iter().filter(|id| prompt.contains(*id)).count(), 4);
    laptop.run(&["process", "run", "--batch", "2"]).expect(2);
}
