use std::{env, fs};

use data_encoding::HEXLOWER;
use meshnode_proto::{
    Certificate, Proof, Removal, Statement, Ticket, Tip, cbor,
    fold::state_root,
    pairing::Joiner,
    sync::{Have, Hello, Message},
};
use rand_core::{Infallible, TryCryptoRng, TryRng};
use serde_json::{Value, json};

use crate::fixture::{Fixture, NOW};

/// "Randomness" that no release of any crate can change.
struct Sevens;

impl TryRng for Sevens {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(0x0707_0707)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(0x0707_0707_0707_0707)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        bytes.fill(7);
        Ok(())
    }
}

impl TryCryptoRng for Sevens {}

/// Each example's name, CDDL rule and bytes.
fn examples(f: &Fixture) -> Vec<(&'static str, &'static str, Vec<u8>)> {
    let [first, second] = &f.events;
    let removal =
        Removal { device: f.desktop.public(), events: vec![first.id()], certificates: vec![] };
    let removal = Certificate::issue(f.household, &f.laptop, NOW, Statement::Removal(removal));
    let overriding =
        Removal::new(f.desktop.public(), vec![second.id()], Vec::new(), vec![removal.id()]);
    let overriding =
        Certificate::issue(f.household, &f.root.key, NOW, Statement::Removal(overriding));
    let charter = f.membership.certificates().find(|c| c.admission().is_none()).unwrap();
    let tips = vec![Tip { author: f.desktop.public(), seq: 2, id: second.id() }];
    let hello = Hello { household: f.household, certificates: vec![charter.clone()] };
    let proof = Proof::new(second, &f.membership);
    vec![
        ("first event", "event", cbor::encode(first.raw())),
        ("second event", "event", cbor::encode(second.raw())),
        ("charter", "certificate", cbor::encode(charter)),
        ("removal", "certificate", cbor::encode(&removal)),
        ("removal that knew of another", "certificate", cbor::encode(&overriding)),
        ("proof", "proof", proof.to_bytes()),
        ("redacted proof", "proof", proof.redacted().to_bytes()),
        ("ticket", "ticket", cbor::encode(&ticket(f))),
        ("hello", "message", cbor::encode(&Message::Hello(hello))),
        ("certificates", "message", cbor::encode(&Message::Certificates(vec![removal]))),
        (
            "have",
            "message",
            cbor::encode(&Message::Have(Have { tips, wanted: vec![first.id()], fetch: true })),
        ),
        ("ask", "message", cbor::encode(&Message::Ask(vec![first.id()]))),
        ("held", "message", cbor::encode(&Message::Held(vec![true, false]))),
        ("events", "message", cbor::encode(&Message::Events(vec![first.raw().clone()]))),
        ("done", "message", cbor::encode(&Message::Done)),
    ]
}

fn ticket(f: &Fixture) -> Ticket {
    Ticket::new(f.household, f.laptop.public(), NOW, &mut Sevens)
}

/// Set `UPDATE_VECTORS` to rewrite the file after a deliberate change of format.
#[test]
fn the_vectors_file_is_what_this_build_writes() {
    let f = Fixture::new();
    let entity = f.events[0].header().entity;
    let joiner = Joiner::new(ticket(&f), &f.desktop, "age1pq1desktop".into(), "desktop".into());
    let encoded = examples(&f)
        .into_iter()
        .map(|(name, _, bytes)| (name.to_owned(), HEXLOWER.encode(&bytes).into()));
    let refused = crate::refused::proofs(&f).into_iter();
    let refused = refused.map(|(fault, bytes)| (fault.to_owned(), HEXLOWER.encode(&bytes).into()));
    let vectors = json!({
        "inputs": "phrase entropy: 32 bytes of 0; signing seeds: 32 of 1 (laptop) and of 2 (desktop); \
                   salts: 16 of the sequence number; other randomness: bytes of 7; \
                   the rule example.set makes its payload the state",
        "root key": f.root.key.public(),
        "id key": f.root.id_key,
        "household": f.household,
        "entity id, as text": entity,
        "event ids": f.events.each_ref().map(|event| event.id()),
        "state root": state_root([(entity, f.fold.root_entry().unwrap())]),
        "ticket, as text": ticket(&f).to_string(),
        "sealed request": HEXLOWER.encode(&joiner.sealed_request(&mut Sevens)),
        "cbor": Value::Object(encoded.collect()),
        "refused proofs": Value::Object(refused.collect()),
    });
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/vectors.json");
    if env::var_os("UPDATE_VECTORS").is_some() {
        fs::write(path, format!("{vectors:#}\n")).unwrap();
    }
    assert_eq!(vectors, serde_json::from_str::<Value>(&fs::read_to_string(path).unwrap()).unwrap());
}

#[test]
fn the_cddl_describes_every_example_and_not_just_anything() {
    let fits = |rule, bytes: &[u8]| {
        cddl_cat::validate_cbor_bytes(rule, include_str!("../../meshnode.cddl"), bytes)
    };
    for (name, rule, bytes) in examples(&Fixture::new()) {
        fits(rule, &bytes).unwrap_or_else(|why| panic!("{name}: {why}"));
        assert!(fits(if rule == "event" { "proof" } else { "event" }, &bytes).is_err(), "{name}");
    }
}
