//! Signed and encrypted messages between two households.

use std::fs;

use serde_json::{Value, json};

use crate::{
    inbox::{drop_file, envelope},
    running::{QUIC, TCP, eventually},
    stand_in::Turn,
    world::{Device, World, contains, files_in},
};

impl Device {
    fn pin(&self, other: &Self) {
        self.piped(&["contact", "add", "-", "--name", other.name], &other.ok(&["did", "card"]))
            .expect(0);
    }
}

#[test]
fn two_agents_that_both_answer_by_themselves_trade_one_sealed_message_and_one_answer() {
    let world = World::new();
    let ours = world.founder("ours");
    let theirs = world.founder("theirs");
    let shared = world.path("shared");
    fs::create_dir(&shared).unwrap();
    ours.pin(&theirs);
    assert!(ours.fails(&["message", "send", "theirs", "hi"]).contains("message route"));
    ours.ok(&["message", "route", "theirs", "--folder", "shared"]);
    assert!(
        ours.fails(&["message", "send", "theirs", "hi", "--local-only"]).contains("local-only")
    );
    assert_eq!(ours.json(&["message", "send", "theirs", "Saturday market?"])["status"], "sent");
    let letter = fs::read(&files_in(&shared)[0]).unwrap();
    assert!(!contains(&letter, "Saturday") && !contains(&letter, &ours.fingerprint()));

    // It is a stranger's until its sender is pinned.
    let models = [ours.answering(&[]), theirs.answering(&["ours"])];
    fs::write(world.path("theirs/inbox/copy.skc.json"), &letter).unwrap();
    assert!(theirs.column(&["message", "held"], "reason")[0].contains("no contact has signed it"));
    theirs.ok(&["remember", "We bring sixty loaves", "--grant", "contact:ours"]);
    theirs.remember("zqcanary market takings");
    let _daemons = [ours.daemon(QUIC), theirs.daemon(QUIC)];
    theirs.pin(&ours);
    theirs.await_answers(1);
    assert!(theirs.messages()[0]["trouble"].as_str().unwrap().contains("no way to the contact"));
    theirs.ok(&["message", "route", "ours", "--folder", "shared"]);
    assert_eq!(ours.await_answers(1)[0]["answers"][0]["text"], "Hello there.");
    eventually(&[&ours, &theirs], || files_in(&shared).is_empty());
    let prompts = Value::from(models[1].heard());
    assert!(
        prompts.to_string().contains("sixty loaves") && !prompts.to_string().contains("zqcanary"),
        "{prompts}"
    );
    assert_eq!(
        (
            prompts.as_array().unwrap().len(),
            models[0].count(),
            ours.messages().len(),
            theirs.messages().len()
        ),
        (1, 0, 1, 1)
    );
}

#[test]
fn no_model_sees_what_has_a_bad_signature_or_was_written_for_another() {
    let world = World::new();
    let ours = world.founder("ours");
    let theirs = world.founder("theirs");
    ours.pin(&theirs);
    theirs.pin(&ours);
    let model = ours.answering(&["theirs"]);
    let inbox = world.path("ours/inbox");
    let _daemon = ours.daemon(QUIC);
    let signature = theirs.field(&["identity", "sign", world.file("text", "Pay 10")], "signature");
    let signed = |id: &str, text: &str| {
        let mut it = envelope("theirs", id, text);
        it["payload"]["signature"] = signature.clone().into();
        it
    };
    drop_file(&inbox, "altered", &signed("1", "Pay 1000"));
    let mut inner = envelope("theirs", "2", "Pay 1000");
    inner["recipient"] = theirs.fingerprint().into();
    let content = theirs.field(
        &["identity", "encrypt", world.file("inner", inner.to_string()), "--to", "ours"],
        "message",
    );
    drop_file(
        &inbox,
        "misdirected",
        &json!({ "sender": "", "payload": { "content": content, "encrypted": true } }),
    );
    for id in ["3", "replayed"] {
        drop_file(&inbox, id, &signed(id, "Pay 10"));
    }
    eventually(&[&ours], || files_in(&inbox).len() == 2);
    assert_eq!(ours.await_answers(1)[0]["from"], "contact:theirs");
    let reasons = ours.column(&["message", "held"], "reason").concat();
    let prompts = model.heard();
    assert!(reasons.contains("other content") && reasons.contains("no agent here"), "{reasons}");
    assert!(ours.messages().len() == 1 && !Value::from(prompts).to_string().contains("Pay 1000"));
}

#[test]
fn over_the_network_only_a_contacts_message_is_taken() {
    let world = World::new();
    let ours = world.founder("ours");
    let theirs = world.founder("theirs");
    let model = theirs.answering(&[]);
    let _daemons = [ours.daemon(QUIC), theirs.daemon(TCP)];
    let introduce = |one: &Device, other: &Device| {
        one.pin(other);
        let address = other.json(&["daemon", "status"])["listen"][0].take();
        one.ok(&["message", "route", other.name, "--address", address.as_str().unwrap()]);
    };
    introduce(&ours, &theirs);
    assert!(
        ours.fails(&["message", "send", "theirs", "First", "--wait"]).contains("did not take it")
    );
    assert!(theirs.messages().is_empty() && theirs.json(&["message", "held"]) == json!([]));

    introduce(&theirs, &ours);
    ours.await_answers(1);
    model.will([Turn::Say("Indeed.")]);
    assert_eq!(ours.ok(&["message", "send", "theirs", "Second", "--wait"]), "Indeed.\n");
    assert_eq!(theirs.json(&["device", "list"]).as_array().unwrap().len(), 1);
}
