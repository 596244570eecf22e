use meshnode_proto::{
    Admission, Certificate, CertificateError, Event, HouseholdId, Proof, ProofError, RawEvent,
    SigningKey, Statement, cbor, verify_signatures,
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use rand::{SeedableRng, rngs::StdRng};

use crate::{
    fixture::{Fixture, NOW, admit},
    weak_key::weak_key_and_signature,
};

fn is_genuine_event(bytes: &[u8]) -> bool {
    cbor::decode::<RawEvent>(bytes)
        .is_ok_and(|raw| Event::parse(raw).is_ok_and(|event| event.is_signed()))
}

fn is_genuine_proof(bytes: &[u8], household: HouseholdId) -> bool {
    Proof::from_bytes(bytes).and_then(|proof| proof.verify(household)).is_ok()
}

type Check = Box<dyn Fn(&[u8]) -> bool>;

/// An event, its proof and its redacted proof, each with how to check it.
fn signed_things() -> Vec<(Vec<u8>, Check)> {
    let Fixture { household, events: [_, event], membership, .. } = Fixture::new();
    let proof = Proof::new(&event, &membership);
    vec![
        (cbor::encode(event.raw()), Box::new(is_genuine_event)),
        (proof.to_bytes(), Box::new(move |bytes| is_genuine_proof(bytes, household))),
        (proof.redacted().to_bytes(), Box::new(move |bytes| is_genuine_proof(bytes, household))),
    ]
}

#[test]
fn flipping_any_bit_or_cutting_anywhere_is_caught() {
    for (mut bytes, is_genuine) in signed_things() {
        assert!(is_genuine(&bytes));
        for index in 0..bytes.len() {
            assert!(!is_genuine(&bytes[..index]), "cut at {index}");
            for bit in 0..8 {
                bytes[index] ^= 1 << bit;
                assert!(!is_genuine(&bytes), "bit {bit} of byte {index}");
                bytes[index] ^= 1 << bit;
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn replacing_inserting_or_deleting_bytes_is_caught(
        at: prop::sample::Index,
        deleted in 0..3_usize,
        inserted in prop::collection::vec(any::<u8>(), 0..3),
    ) {
        for (bytes, is_genuine) in signed_things() {
            let mut changed = bytes.clone();
            let start = at.index(bytes.len() + 1);
            changed.splice(start..bytes.len().min(start + deleted), inserted.iter().copied());
            prop_assert_eq!(is_genuine(&changed), changed == bytes);
        }
    }
}

#[test]
fn a_batch_names_exactly_the_forged_events() {
    let f = Fixture::new();
    let forged =
        Event::sign(f.events[0].header().clone(), f.events[0].body().unwrap().into(), &f.laptop)
            .unwrap();
    let rng = &mut StdRng::seed_from_u64(1);
    assert_eq!(verify_signatures(&f.events, rng), [0; 0]);
    assert_eq!(verify_signatures(&[f.events[0].clone(), forged, f.events[1].clone()], rng), [1]);
}

#[test]
fn a_proof_holds_only_for_its_own_household_and_an_unbroken_line() {
    let f = Fixture::new();
    let proof = Proof::new(&f.events[0], &f.membership);
    assert!(!is_genuine_proof(&proof.to_bytes(), HouseholdId([3; 32])));

    let stranger = SigningKey::from_seed(&[3; 32]);
    let line = f.membership.admissions_of(f.desktop.public());
    let self_made = admit(f.household, &stranger, &f.desktop, "desktop");
    for admissions in
        [vec![], line[..1].to_vec(), line[1..].to_vec(), vec![line[0].clone(), self_made]]
    {
        let bytes = cbor::encode(&(1, f.events[0].raw(), admissions));
        assert_eq!(
            Proof::from_bytes(&bytes).unwrap().verify(f.household).err(),
            Some(ProofError::BrokenLine)
        );
    }
}

#[test]
fn a_key_that_anyone_can_sign_for_is_not_admitted() {
    let f = Fixture::new();
    let (device, consent) = weak_key_and_signature();
    let admission = Admission { device, recipient: String::new(), name: "weak".into(), consent };
    let certificate =
        Certificate::issue(f.household, &f.laptop, NOW, Statement::Admission(admission));
    assert_eq!(certificate.verify(f.household), Err(CertificateError::WeakKey));
}

#[test]
fn consent_to_one_inviter_does_not_serve_another() {
    let f = Fixture::new();
    let for_laptop = f.membership.admissions_of(f.desktop.public())[1].statement().clone();
    let taken_over = Certificate::issue(f.household, &f.root.key, NOW, for_laptop);
    assert_eq!(taken_over.verify(f.household), Err(CertificateError::NoConsent));
}
