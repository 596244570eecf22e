//! The audit, and its alerts.

use crate::{
    running::{QUIC, avoid_midnight, eventually},
    world::{Device, World, conversation, settle},
};

fn alerts(device: &Device) -> Vec<String> {
    device.column(&["audit", "--alerts"], "kind")
}

#[test]
fn it_says_what_happened_by_time_device_and_agent() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    laptop.remember("No part of an audit");
    settle(&[&laptop, &desktop]);
    desktop.ok(&["agent", "add", "marlin"]);
    desktop.ok(&["did", "policy", "mesh", "--agent", "marlin"]);
    settle(&[&desktop, &laptop]);
    let kinds = |flags: &[&str]| laptop.column(&[&["audit"], flags].concat(), "kind");
    assert_eq!(kinds(&["--agent", "Marlin"]), ["policy.set", "key.create", "agent.add"]);
    assert_eq!(
        kinds(&["--device", "desktop"]),
        ["policy.set", "key.create", "agent.add", "admission"]
    );
    assert_eq!(kinds(&["--limit", "1"]), ["policy.set"]);
    let admitted =
        laptop.json(&["audit", "--device", "desktop"])[3]["time"].as_str().unwrap().to_owned();
    assert_eq!(kinds(&["--until", &admitted]).len(), 4);
    assert!(kinds(&["--since", "2999-01-01"]).is_empty() && alerts(&laptop).is_empty());
    let said = laptop.ok(&["audit"]);
    assert!(
        said.contains("laptop admitted the device desktop.")
            && said.contains("desktop set the DID policy of marlin: mesh."),
        "{said}"
    );
}

#[test]
fn a_burst_of_erasure_and_a_bad_signature_are_alerts() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["import", world.file("turns", conversation(10))]);
    for id in laptop.column(&["list"], "id") {
        assert!(alerts(&laptop).is_empty());
        laptop.ok(&["erase", &id, "--yes"]);
    }
    let signature = world.file("signature", laptop.ok(&["identity", "sign", "turns"]));
    laptop.fails(&["identity", "verify", signature, signature]);
    assert_eq!(alerts(&laptop), ["bad_signature", "erasure_burst"]);
}

#[test]
fn strangers_are_an_alert_and_do_not_make_the_log_grow() {
    avoid_midnight();
    let world = World::new();
    let laptop = world.founder("laptop");
    let guest = world.device("guest");
    let _daemon = laptop.daemon(QUIC);
    let ticket = laptop.field(&["invite"], "ticket");
    guest.ok(&["join", &ticket, "--device", "guest"]);
    eventually(&[&laptop], || laptop.column(&["log", "--limit", "1"], "rule") == ["key.seal"]);
    let before = laptop.json(&["log"]);
    for name in ["one", "two", "three"] {
        world.device(name).fails(&["join", &ticket]);
    }
    assert_eq!(laptop.column(&["audit", "--alerts"], "text"), ["turned away a stranger"]);
    assert_eq!(laptop.json(&["log"]), before);
}
