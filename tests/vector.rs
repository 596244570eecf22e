//! The identity vector, and its proofs.

use std::fs;

use serde_json::{Value, json};

use crate::{
    http::answer,
    world::{Device, World, settle},
};

#[track_caller]
fn assert_near(vector: &Value, expected: [f64; 4]) {
    let is_near = |(index, expected): (usize, &f64)| {
        (vector[index].as_f64().unwrap() - expected).abs() < 1e-6
    };
    assert!(expected.iter().enumerate().all(is_near), "{vector} is not {expected:?}");
}

impl Device {
    fn process(&self, text: &str) -> Value {
        self.json(&["identity", "process", text])
    }
}

#[test]
fn each_layer_gives_what_the_published_formulas_do_in_javascript() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let steps = [
        ("Crème 北京 🦆", "hash", [0.4892157, 0.4747059, 0.4735294, 0.4892157], "analytical"),
        (
            "\u{feff} DAEMON\n",
            "symbolic:daemon",
            [0.4892157, 0.5747059, 0.4235294, 0.4892157],
            "creative",
        ),
        (
            "\u{85}daemon",
            "semantic:protection",
            [0.4892157, 0.6547059, 0.3935294, 0.5292157],
            "creative",
        ),
        (
            "a tired friendship",
            "semantic:stress",
            [0.5392157, 0.8047059, 0.4935294, 0.5092157],
            "creative",
        ),
        (
            "Analyse it",
            "semantic:analysis",
            [0.6892157, 0.7847059, 0.5435294, 0.5892157],
            "creative",
        ),
        ("ΟΔΟΣ İ", "hash", [0.6792157, 0.7370588, 0.5601961, 0.5792157], "creative"),
        ("imagery", "semantic:creative", [0.7492157, 0.7970588, 0.6801961, 0.6092157], "creative"),
        ("analyze", "symbolic:analyze", [1.0000000, 0.7970588, 0.7301961, 0.7092157], "analytical"),
    ];
    for (text, rule, vector, mode) in steps {
        let moved = laptop.process(text);
        assert_eq!([&moved["rule"], &moved["mode"]], [rule, mode], "{text}");
        assert_near(&moved["vector"], vector);
    }
    assert_eq!(
        laptop.process("spiral")["protocols"],
        json!(["tone_guard", "emotional_stabilizer"])
    );
    let root = laptop.root();
    let blank = laptop.process("\u{feff} \n");
    assert!(blank["event"].is_null() && laptop.root() == root);
    let settled = laptop.json(&["identity", "settle", "--by", "1"]);
    assert_near(&settled["vector"], [0.5; 4]);
    assert_eq!(settled["protocols"], json!(["analytical_processing", "contextual_adaptation"]));
}

#[test]
fn patterns_change_only_what_follows_and_concurrent_transitions_merge() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    assert_eq!(laptop.process("design a trellis")["rule"], "semantic:creative");
    for (regex, delta, code) in
        [("(", "0,0,0,0", 1), ("a*", "0,0,0,0", 1), ("a", "0.31,0,0,0", 2), ("a", "0,0,0", 2)]
    {
        laptop.run(&["identity", "pattern", "add", "bad", regex, "--delta", delta]).expect(code);
    }
    laptop.ok(&[
        "identity",
        "pattern",
        "add",
        "Garden",
        "TRELLIS|prun(e|ing)",
        "--delta",
        "-0.1,0,0,0.2",
        "--protocol",
        "weeding",
    ]);
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.process("design a trellis")["protocols"], json!(["weeding"]));
    laptop.process("daemon");
    laptop.ok(&["identity", "pattern", "remove", "garden"]);
    settle(&[&laptop, &desktop]);
    for device in [&laptop, &desktop] {
        assert_near(&device.json(&["identity", "show"])["vector"], [0.47, 0.66, 0.57, 0.73]);
        assert_eq!(
            device.column(&["identity", "history"], "rule"),
            ["semantic:creative", "pattern:garden", "symbolic:daemon"]
        );
    }
    assert!(laptop.ok(&["identity", "history"]).contains("coherence  ▅▆▆ 0.730"));
}

#[test]
fn an_erased_input_leaves_its_transition_whole() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let moved = laptop.process("I am anxious about the biopsy");
    let event = moved["event"].as_str().unwrap();
    assert!(!laptop.ok(&["--json", "verify", event]).contains("biopsy"));
    assert!(laptop.ok(&["identity", "history"]).contains("biopsy"));
    laptop.run(&["identity", "history", "--context", "work"]).expect(2);
    laptop.ok(&["erase", &event[..12], "--yes"]);
    assert!(!laptop.ok(&["identity", "history"]).contains("biopsy"));

    let verdict = laptop.json(&["verify", event]);
    let envelope = &verdict["envelope"];
    assert_eq!(verdict["state"], "matches");
    for field in [
        "previousStateHash",
        "currentStateHash",
        "inputTrigger",
        "zkProof",
        "timestamp",
        "commitment",
    ] {
        assert!(envelope[field].is_string(), "{field}");
    }
    assert_eq!(
        json!([envelope["ruleApplied"], envelope["identityVector"], envelope["protocolsActive"]]),
        json!([moved["rule"], moved["vector"], moved["protocols"]])
    );
}

#[test]
fn a_proof_is_checked_with_no_home_and_holds_for_nothing_else() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let stranger = world.device("stranger");
    laptop.fails(&["identity", "prove", "--export", "none"]);
    let [first, second] = ["spiral", "analyze"]
        .map(|text| laptop.process(text)["event"].as_str().unwrap().to_owned());
    let household = laptop.field(&["identity", "prove", &first, "--export", "first"], "household");
    assert_eq!(laptop.field(&["identity", "prove", "--export", "second"], "event"), second);
    let check = |file, event: &[&str]| {
        stranger.run(
            &[&["--json", "verify", "--proof", file, "--household", &household], event].concat(),
        )
    };
    let verdict = check("first", &[&first]).expect(0).json();
    assert_eq!(verdict["zero_knowledge"]["bound"], 0.3);
    assert!(
        verdict["envelope"]["body"].is_null() && verdict["envelope"]["identityVector"].is_null()
    );
    check("first", &[&second]).expect(1);

    // A file is a version, an envelope, and the ranges, which take the same room in each.
    let [ours, other] = ["first", "second"].map(|file| fs::read(world.path(file)).unwrap());
    assert!(!crate::world::contains(&ours, "spiral"));
    let ranges = laptop.json(&["verify", &first])["envelope"]["zkProof"]
        .as_str()
        .unwrap()
        .trim_end_matches('=')
        .len()
        * 3
        / 4;
    let swapped = [&other[..other.len() - ranges], &ours[ours.len() - ranges..]].concat();
    assert!(check(world.file("bad", swapped), &[]).expect(1).err.contains("not of the vectors"));
    for at in (0..ours.len()).step_by(ours.len() / 24) {
        let mut flipped = ours.clone();
        flipped[at] ^= 1;
        check(world.file("bad", flipped), &[]).expect(1);
    }
    check(world.file("bad", &ours[..ours.len() - 1]), &[]).expect(1);
    laptop.ok(&["identity", "settle", "--by", "1"]);
    laptop.ok(&["identity", "prove", "--export", "first"]);
    assert_eq!(check("first", &[]).expect(0).json()["zero_knowledge"]["bound"], 0.5);
}

#[test]
fn http_and_mcp_move_the_vector_of_their_own_agent() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["agent", "add", "marlin"]);
    let site = laptop.serve();
    let token = laptop.token(&["web", "--agent", "marlin"]);
    let body = json!({ "input": "build", "currentState": { "identityVector": [0, 0, 0, 0] }, "sessionId": "s" });
    let moved = answer(200, site.post("/api/process", &token, body));
    assert_near(&moved["vector"], [0.7, 0.4, 0.6, 0.65]);

    let mut agent = laptop.mcp(&["--tools", "identity"]);
    agent.fails("identity_prove", json!({ "event": moved["event"] }));
    assert_near(
        &agent.call("identity_process", json!({ "text": "daemon" }))["vector"],
        [0.5, 0.6, 0.45, 0.5],
    );
    let proof = agent.call("identity_prove", json!({}))["proof"].take();
    assert_eq!(agent.call("proof_verify", json!({ "proof": proof }))["ok"], true);
}
