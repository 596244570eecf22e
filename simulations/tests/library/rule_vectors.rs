//! A released rule gives the same bytes for ever. Each vector is a state, a payload and the result.

use std::{collections::BTreeSet, env, fs, path::Path};

use ciborium::Value as Cbor;
use data_encoding::HEXLOWER;
use meshnode_proto::{Body, Dice, Digest, EntityId, Header, PublicKey, Time, cbor};
use serde_json::{Value, json};

use crate::household;

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/released");
/// Longer examples only probe a limit, and would make the file large.
const MAX_VECTOR_BYTES: usize = 3000;

/// What `rule` makes of `state`, in an event whose header is always the same.
fn apply(rule: &str, state: Option<&[u8]>, payload: &[u8]) -> Option<Vec<u8>> {
    let header = Header {
        version: 1,
        household: meshnode_proto::HouseholdId([1; 32]),
        author: PublicKey([2; 32]),
        seq: 1,
        previous: None,
        entity: EntityId([3; 16]),
        parents: Vec::new(),
        rule: rule.to_owned(),
        time: Time(1_800_000_000_000),
        body: Digest([4; 32]),
        commitment: None,
    };
    meshnode::registry().rules()[rule](state, payload, &header)
}

#[test]
fn every_released_rule_gives_the_bytes_that_it_gave() {
    let vectors =
        fs::read_to_string(Path::new(RELEASES).join("home-2/rule-vectors.jsonl")).unwrap();
    let mut rules = BTreeSet::new();
    for line in vectors.lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        let bytes = |name: &str| Some(HEXLOWER.decode(vector[name].as_str()?.as_bytes()).unwrap());
        let rule = vector["rule"].as_str().unwrap();
        let after = apply(rule, bytes("before").as_deref(), &bytes("payload").unwrap());
        assert!(after == bytes("after"), "{rule} has changed: {line}");
        rules.insert(rule.to_owned());
    }
    assert_eq!(rules.len(), 69);
}

/// Adds the keys and short texts in `value`. The names of fields and variants are among them.
fn collect_names(value: &Cbor, names: &mut BTreeSet<String>) {
    let is_in_name = |c: char| c.is_ascii_alphabetic() || c == '_';
    match value {
        Cbor::Text(text) if text.len() < 32 && text.chars().all(is_in_name) => {
            names.insert(text.clone());
        }
        Cbor::Array(items) => items.iter().for_each(|item| collect_names(item, names)),
        Cbor::Map(entries) => {
            for (key, item) in entries {
                collect_names(key, names);
                collect_names(item, names);
            }
        }
        _ => {}
    }
}

/// Plays each rule's examples, and keeps those that bring a name which that kind has not shown yet.
#[test]
#[ignore = "it writes the vectors of a new release, to the file in RULE_VECTORS"]
fn write_the_vectors_of_this_build() {
    let (_household, [mut device]) = household();
    let registry = meshnode::registry();
    let kind_of = |rule: &'static str| rule.split_once('.').unwrap().0;
    let mut dice = Dice::new(1);
    let mut lines = String::new();
    let mut shown = BTreeSet::new();
    for first in registry.rules().keys().flat_map(|rule| [*rule; 60]) {
        let siblings = registry.rules().keys().filter(|rule| kind_of(rule) == kind_of(first));
        let siblings = Vec::from_iter(siblings.copied());
        let payloads = device.write(|writer| {
            let id = writer.new_id();
            let mut payloads = Vec::new();
            for _ in 0..12 {
                let rule = siblings[dice.roll(siblings.len() as u32) as usize];
                if let Ok(event) = writer.commit_example(id, rule, &mut dice) {
                    let body: Body = writer.event(event)?.unwrap().body().unwrap();
                    payloads.push((rule, body.payload.into_vec()));
                }
            }
            Ok(payloads)
        });
        let mut state: Option<Vec<u8>> = None;
        for (rule, payload) in payloads {
            let after = apply(rule, state.as_deref(), &payload);
            let mut names = BTreeSet::from([format!("{rule} applies: {}", after.is_some())]);
            for bytes in after.iter().chain([&payload]) {
                collect_names(&cbor::decode_own(bytes).unwrap(), &mut names);
            }
            let line = json!({
                "rule": rule,
                "before": state.as_deref().map(|bytes| HEXLOWER.encode(bytes)),
                "payload": HEXLOWER.encode(&payload),
                "after": after.as_deref().map(|bytes| HEXLOWER.encode(bytes)),
            })
            .to_string();
            let is_new = names.iter().any(|name| !shown.contains(&(kind_of(rule), name.clone())));
            if is_new && line.len() <= MAX_VECTOR_BYTES {
                shown.extend(names.into_iter().map(|name| (kind_of(rule), name)));
                lines += &(line + "\n");
            }
            state = after.or(state);
        }
    }
    for rule in registry.rules().keys() {
        assert!(lines.contains(&format!("\"{rule}\"")), "{rule} has no vector");
    }
    fs::write(env::var("RULE_VECTORS").unwrap(), lines).unwrap();
}
