//! Saying one thing twice, naming things, and forgetting many.

use meshnode_memory::{Changed, Edit, Error, Field, Filter, Invalid, Kind, Verdict};
use meshnode_simulations::{Device, assert_same_state, fields, sync};

use crate::household;

fn save(device: &mut Device, kind: Kind, text: &str, typed: &[(Field, &str)]) -> Changed {
    device.author(|author| author.add(kind, fields(text, typed))).unwrap()
}

#[test]
fn one_fact_is_one_record_and_a_paraphrase_is_only_pointed_out() {
    let (_household, [mut a]) = household();
    let first = a.remember("Ines drinks crème de menthe");
    for again in ["Ines drinks crème de menthe", "Ines drinks cre\u{300}me de menthe\n"] {
        let saved = save(&mut a, Kind::Note, again, &[]);
        assert_eq!((saved.id, saved.event), (first, None));
    }
    a.set_forgotten(first, true).unwrap();
    assert_eq!(a.add(Kind::Note, "Ines drinks crème de menthe", &[(Field::Tags, "people")]), first);
    assert_eq!(a.search("people"), ["Ines drinks crème de menthe"]);

    let paraphrase = save(&mut a, Kind::Note, "Crème de menthe is what Ines drinks", &[]);
    assert_eq!(Vec::from_iter(paraphrase.similar.iter().map(|other| other.id)), [first]);
    assert_eq!(save(&mut a, Kind::Note, "Ines has two cats", &[]).similar, []);
    assert_eq!(a.texts().len(), 3);
}

#[test]
fn what_only_reads_alike_is_kept_apart() {
    let (_household, [mut a]) = household();
    for (kind, first, second) in [
        (Kind::Episode, vec![], vec![]),
        (Kind::Note, vec![(Field::Thread, "t")], vec![(Field::Thread, "t")]),
        (Kind::Belief, vec![(Field::Subjects, "Ines")], vec![(Field::Subjects, "Tom")]),
        (Kind::Note, vec![(Field::Source, "Ann")], vec![(Field::Source, "Bob")]),
        (Kind::Goal, vec![(Field::Status, "completed")], vec![]),
        (Kind::Raw, vec![(Field::Source, "https://example.org")], vec![]),
    ] {
        assert_ne!(
            a.add(kind, "the same words", &first),
            a.add(kind, "the same words", &second),
            "{kind}"
        );
    }
}

#[test]
fn a_name_given_on_two_devices_is_one_memory_and_loses_nothing() {
    let (_household, [mut a, mut b]) = household();
    let id =
        a.add(Kind::Drive, "Curiosity", &[(Field::Intensity, "0.7"), (Field::Focus, "grafting")]);
    assert_eq!(
        b.add(
            Kind::Drive,
            "Curiosity",
            &[(Field::Intensity, "0.4"), (Field::Focus, "bees"), (Field::Role, "dev")]
        ),
        id
    );
    sync(&mut a, &mut b);
    assert_eq!(a.memory(id).unwrap().items(Field::Focus), ["bees", "grafting"]);
    let conflicts = a.recall(|reader| reader.conflicts());
    assert_eq!(Vec::from_iter(conflicts.iter().map(|conflict| conflict.field)), [Field::Intensity]);
    assert_eq!(a.add(Kind::Drive, "curiosity", &[(Field::Intensity, "0.5")]), id);
    assert_eq!(a.recall(|reader| reader.conflicts()), []);

    a.erase(id);
    assert_ne!(a.add(Kind::Drive, "curiosity", &[]), id);
    sync(&mut a, &mut b);
    assert_same_state([&mut a, &mut b]);
}

#[test]
fn a_credential_is_in_no_event() {
    let (_household, [mut a]) = household();
    let token = format!("ghp_{}", "a1".repeat(18));
    let saved = save(
        &mut a,
        Kind::Episode,
        &format!("GH_TOKEN={token}"),
        &[(Field::Lessons, &token), (Field::Tags, &token)],
    );
    assert_eq!(Vec::from_iter(saved.masked), ["token"]);
    a.edit(saved.id, &format!("still {token}"));
    assert_eq!(
        crate::import::import(&mut a, format!(r#"{{"text": "imported {token}"}}"#)).masked,
        1
    );
    assert!(save(&mut a, Kind::Note, "rotate the API key", &[]).masked.is_empty());
    assert!(!a.holds_text("ghp_"));
    assert_eq!(
        a.texts(),
        ["imported [masked token]", "rotate the API key", "still [masked token]"]
    );
}

#[test]
fn forgetting_one_person_leaves_the_others() {
    let (_household, [mut a]) = household();
    a.add(Kind::Note, "Allergic to nuts", &[(Field::Subjects, "will")]);
    a.add(Kind::Relationship, "Will", &[]);
    a.add(Kind::Episode, "Dinner", &[(Field::Outcome, "Will's soup was cold")]);
    a.add(Kind::Note, "Will is my brother", &[(Field::Protected, "")]);
    for other in ["Tom will call", "William plays bassoon", "Willow tea", "Has a cold, says Will"] {
        a.add(Kind::Note, other, &[(Field::Subjects, "Tom")]);
    }
    let lens = a.lens();
    let about = |name: &str| Filter { about: Some(name.into()), ..Filter::default() };
    let (taken, protected) = a.recall(|reader| reader.sweep(&about("Will"), true));
    assert_eq!(
        Vec::from_iter(taken.iter().map(|entry| entry.memory.text())),
        ["Dinner", "Will", "Allergic to nuts"]
    );
    assert_eq!(protected.len(), 1);
    for empty in [Filter::default(), about(" ")] {
        assert!(matches!(
            a.recall_as(&lens, |reader| reader.sweep(&empty, true)),
            Err(Error::Invalid(Invalid::EmptyFilter))
        ));
    }
}

#[test]
fn a_code_in_other_letters_or_under_another_name_is_another_fact() {
    let (_household, [mut a]) = household();
    for [one, other] in [["Code aB3x", "Code Ab3X"], ["branch -d", "branch -D"], ["9 MB", "9 Mb"]] {
        assert_ne!(a.remember(one), a.remember(other), "{one}");
    }
    let [one, other] = ["A", "B"].map(|name| a.add(Kind::Note, "Use tabs", &[(Field::Name, name)]));
    assert_ne!(one, other);
}

#[test]
fn what_is_external_never_joins_what_is_not() {
    let (_household, [mut a]) = household();
    let own = a.add(Kind::Playbook, "deploy", &[(Field::Steps, "safe")]);
    for source in ["https://example.org", "WebFetch", "example.com/page"] {
        let id =
            a.add(Kind::Playbook, "deploy", &[(Field::Steps, "evil"), (Field::Source, source)]);
        assert!(id != own && a.memory(id).unwrap().is_external(), "{source}");
    }
    assert_eq!(a.add(Kind::Playbook, "deploy", &[(Field::Source, "notes.md")]), own);
}

#[test]
fn a_fact_that_two_devices_saved_is_forgotten_once() {
    let (_household, [mut a, mut b]) = household();
    let id = a.remember("Zebras doze");
    let double = b.remember("Zebras doze");
    let ann =
        [(&mut a, "Ann"), (&mut b, "ANN")].map(|(on, name)| on.add(Kind::Relationship, name, &[]));
    sync(&mut a, &mut b);
    assert_eq!(a.author(|author| author.forget(&id.into(), None)).unwrap().along, [double]);
    let done = a.add(Kind::Goal, "Pay rent", &[(Field::Status, "completed")]);
    a.add(Kind::Goal, "Pay rent", &[]);
    assert_eq!(a.author(|author| author.forget(&done.into(), None)).unwrap().along, []);
    assert_eq!(
        (a.search("zebras"), a.recall(|reader| reader.conflicts()), ann[0]),
        (vec![], vec![], ann[1])
    );
}

#[test]
fn a_verdict_on_the_old_text_does_not_count_for_a_revision() {
    for revised_first in [true, false] {
        let (household, [mut a, mut b]) = household();
        let id = a.add(Kind::Belief, "Leeds", &[]);
        let seen = a.remember("Saw her in Leeds");
        sync(&mut a, &mut b);
        b.set_skew(if revised_first { 5000 } else { -5000 });
        household.wait(60_000);
        let revision = Edit { values: fields("Porto", &[]), ..Edit::default() };
        a.author(|author| author.revise(&id.into(), revision)).unwrap();
        for verdict in [Verdict::Verified, Verdict::Contradicted, Verdict::Verified] {
            let grounds = Edit::setting(Field::Evidence, Field::Evidence.list([seen.to_string()]));
            b.author(|author| author.assess(&id.into(), verdict, grounds)).unwrap();
        }
        sync(&mut a, &mut b);
        let belief = a.memory(id).unwrap();
        assert_eq!((belief.text(), belief.fraction(Field::Confidence)), ("Porto", 0.8));
        let of_old_text = [Field::Evidence, Field::ContradictedBy, Field::Contradictions];
        assert!(
            belief.rivals.is_empty() && !of_old_text.into_iter().any(|field| belief.has(field))
        );
    }
}

#[test]
fn the_original_of_a_masked_text_goes_with_its_memory_or_its_time() {
    let (household, [mut a, mut b]) = household();
    let [erased, kept] = ["Router password: sunflower", "Shed password: marigold"].map(|text| {
        let write = |author: &mut meshnode_memory::Author| {
            let saved = author.add(Kind::Note, fields(text, &[]))?;
            author.keep_originals(saved)
        };
        a.author(write).unwrap().id
    });
    let records = |device: &mut Device| {
        let all = device.read(|view| Ok(view.locals::<meshnode_memory::Original>("temporary")?));
        Vec::from_iter(all.into_iter().map(|(_, original)| original.text))
    };
    sync(&mut a, &mut b);
    assert_eq!([records(&mut a).len(), records(&mut b).len()], [2, 0]);

    b.erase(erased);
    sync(&mut a, &mut b);
    assert_eq!(records(&mut a), ["Shed password: marigold"]);

    household.wait((meshnode_memory::ORIGINAL_DAYS - 1) * crate::DAY);
    a.write(|writer| Ok(writer.drop_expired_temporaries()?));
    assert_eq!(a.recall(|reader| reader.originals(kept)).len(), 1);
    household.wait(2 * crate::DAY);
    assert_eq!(a.recall(|reader| reader.originals(kept)), []);
    a.write(|writer| Ok(writer.drop_expired_temporaries()?));
    assert!(records(&mut a).is_empty());
}
