//! Proofs that every verifier must refuse. Each has one fault, and is otherwise properly signed.

use ciborium::Value;
use meshnode_proto::{
    Admission, Body, Certificate, Digest, Domain, Event, EventId, Header, HouseholdId, Proof,
    RawEvent, Signature, SigningKey, Statement, cbor,
};

use crate::{
    fixture::{Fixture, NOW, admit},
    weak_key::weak_key_and_signature,
};

/// Each fault's name, and its proof.
pub fn proofs(f: &Fixture) -> Vec<(&'static str, Vec<u8>)> {
    let event = &f.events[1];
    let line = f.membership.admissions_of(f.desktop.public());
    let proof = |raw: &RawEvent, line: &[Certificate]| cbor::encode(&(1, raw, line));
    let genuine = proof(event.raw(), &line);
    let signed = |header: Vec<u8>| {
        let signature = EventId::of_header(&header).sign(&f.desktop);
        proof(&RawEvent { header: header.into(), signature, ..event.raw().clone() }, &line)
    };
    let altered = |alter: fn(&mut Header)| {
        let mut header = event.header().clone();
        alter(&mut header);
        signed(cbor::encode(&header))
    };
    let with_signature = |signature| proof(&RawEvent { signature, ..event.raw().clone() }, &line);
    let with_last = |last| proof(event.raw(), &[line[0].clone(), last]);
    let stranger = SigningKey::from_seed(&[3; 32]);
    let by_laptop = |statement| Certificate::issue(f.household, &f.laptop, NOW, statement);

    let other_body = RawEvent { body: f.events[0].raw().body.clone(), ..event.raw().clone() };
    let malformed = cbor::encode(&Value::Null);
    let header = Header { body: Body::hash(&malformed), ..event.header().clone() };
    let malformed = Event::sign(header, malformed, &f.desktop).unwrap();
    let admission = line[1].admission().unwrap().clone();
    let redirected = Admission { recipient: "age1pq1other".into(), ..admission.clone() };

    let (weak, anyones) = weak_key_and_signature();
    let header = cbor::encode(&Header { author: weak, ..event.header().clone() });
    let by_weak = RawEvent { header: header.into(), signature: anyones, ..event.raw().clone() };
    let weak =
        by_laptop(Statement::Admission(Admission { device: weak, consent: anyones, ..admission }));

    vec![
        ("a byte after the end", [&genuine[..], &[0]].concat()),
        ("a later version", [&[genuine[0], 2], &genuine[2..]].concat()),
        (
            "a number that is not in its shortest form",
            [&[genuine[0], 0x18], &genuine[1..]].concat(),
        ),
        ("an array of no stated length", [&[0x9f], &genuine[1..], &[0xff]].concat()),
        (
            "a signed header that is not canonical",
            signed([&[0x8b, 0x18], &event.raw().header[1..]].concat()),
        ),
        ("a header of a later version", altered(|header| header.version = 2)),
        ("another household's event", altered(|header| header.household = HouseholdId([3; 32]))),
        ("sequence number 0", altered(|header| header.seq = 0)),
        ("a second event with no previous one", altered(|header| header.previous = None)),
        ("one parent twice", altered(|header| header.parents.push(header.parents[0]))),
        ("a rule in capitals", altered(|header| header.rule = "Example.set".into())),
        (
            "a commitment of 65 bytes",
            altered(|header| header.commitment = Some(vec![0; 65].into())),
        ),
        ("another event's body", proof(&other_body, &line)),
        ("a signed body that is malformed", proof(malformed.raw(), &line)),
        ("another member's signature", with_signature(event.id().sign(&f.laptop))),
        (
            "a signature for another purpose",
            with_signature(f.desktop.sign(Domain::new("seed"), &Digest(event.id().0))),
        ),
        (
            "a signature whose scalar is not reduced",
            with_signature(unreduced(event.raw().signature)),
        ),
        ("no admissions", proof(event.raw(), &[])),
        ("admissions that stop above the author", proof(event.raw(), &line[..1])),
        ("admissions that do not start at the root", proof(event.raw(), &line[1..])),
        (
            "an admission by a stranger",
            with_last(admit(f.household, &stranger, &f.desktop, "desktop")),
        ),
        (
            "an admission to another household",
            with_last(admit(HouseholdId([3; 32]), &f.laptop, &f.desktop, "desktop")),
        ),
        (
            "an admission that the device did not consent to",
            with_last(by_laptop(Statement::Admission(redirected))),
        ),
        ("an author whose key has small order", proof(&by_weak, &[line[0].clone(), weak])),
    ]
}

/// The same signature, with the order of the group added to its scalar.
fn unreduced(mut signature: Signature) -> Signature {
    let order = [
        0x14de_f9de_a2f7_9cd6_5812_631a_5cf5_d3ed_u128.to_le_bytes(),
        (1_u128 << 124).to_le_bytes(),
    ];
    let mut carry = 0;
    for (byte, added) in signature.0[32..].iter_mut().zip(order.as_flattened()) {
        let sum = u16::from(*byte) + u16::from(*added) + carry;
        *byte = sum as u8;
        carry = sum >> 8;
    }
    signature
}

#[test]
fn each_is_refused() {
    let f = Fixture::new();
    for (fault, bytes) in proofs(&f) {
        assert!(
            Proof::from_bytes(&bytes).and_then(|proof| proof.verify(f.household)).is_err(),
            "{fault}"
        );
    }
}
