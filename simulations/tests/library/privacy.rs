//! What a context, another agent or an outside model is shown, by every query.

use meshnode_memory::{
    Edit, Error, Field, Filter, Kind, Lens, Reader, Stack, anxiety, brief, diagnosis, export,
    reflection,
    search::{self, Query},
};
use meshnode_proto::EntityId;
use meshnode_simulations::{Device, fields};

use crate::household;

fn in_context(device: &mut Device, context: &str) -> Lens {
    Lens { context: Some(context.into()), ..device.lens() }
}

fn texts(device: &mut Device, lens: &Lens) -> Vec<String> {
    let entries =
        device.recall_as(lens, |reader| reader.newest(&Filter::default(), false, 99)).unwrap();
    entries.iter().rev().map(|entry| entry.memory.text().to_owned()).collect()
}

#[test]
fn a_context_sees_what_is_granted_and_consented_to_and_marks_what_it_writes() {
    let (_household, [mut a]) = household();
    a.remember("private");
    a.add(Kind::Note, "for the park", &[(Field::Grants, "Park")]);
    a.add(Kind::Note, "for all", &[(Field::Grants, "*")]);
    a.add(Kind::Note, "for the vet", &[(Field::Grants, "vet")]);
    let about_two = [
        (Field::Grants, "park"),
        (Field::Subjects, "Ines"),
        (Field::Subjects, "Tom"),
        (Field::Consents, "ines"),
    ];
    let saved = a.author(|author| author.add(Kind::Note, fields("about two", &about_two))).unwrap();
    let park = in_context(&mut a, "park");
    a.author_as(&park, |author| author.add(Kind::Note, fields("private", &[]))).unwrap();
    assert_eq!(
        (saved.awaits_consent, texts(&mut a, &park)),
        (true, ["for the park", "for all", "private"].map(String::from).to_vec())
    );

    a.try_edit(saved.id, Edit::setting(Field::Consents, Field::Consents.list(["Tom"]))).unwrap();
    assert_eq!((texts(&mut a, &park).len(), a.texts().len()), (4, 6));
}

#[test]
fn another_agent_reads_only_what_is_granted_to_it_and_changes_nothing() {
    let (_household, [mut a]) = household();
    let private = a.remember("private");
    let shared = a.add(Kind::Note, "shared", &[(Field::Grants, "wren")]);
    let stack = a.write(|writer| Ok(Stack::ensure(writer, private, "main")?));
    let wren = Lens {
        agent_name: "Wren".into(),
        sees_local: false,
        reaches_all: false,
        ..Lens::owner(private, stack)
    };
    assert_eq!(texts(&mut a, &wren), ["shared"]);
    assert!(matches!(
        a.recall_as(&wren, |reader| reader.find(&private.into())),
        Err(Error::NotFound(_))
    ));
    assert!(matches!(
        a.author_as(&wren, |author| author.forget(&shared.into(), None)),
        Err(Error::OnlyShared(_))
    ));
}

/// Every query's answer, as text.
fn answers(reader: &Reader, ids: &[EntityId]) -> Result<String, Error> {
    let query = Query { explains: true, ..Query::new("frost alarm heron Ines", 10) };
    let request = brief::Request { budget: 8000, about: Some(query.clone()), external: true };
    let mut all = format!(
        "{:?}",
        (
            (
                search::search(reader, &query, None)?,
                brief::load(reader, &request, None)?,
                reflection::scaffold(reader)?
            ),
            (
                reader.count()?,
                reader.conflicts()?,
                reader.orphans(&[], 9)?,
                reader.trust("Ines", "general")?
            ),
            (anxiety::measure(reader, None)?, diagnosis::examine(reader)?),
            reader.sweep(&Filter { about: Some("Ines".into()), ..Filter::default() }, true)?,
        )
    );
    for &id in ids {
        all += &format!("{:?}", (reader.find(&id.into()).ok(), reader.history(id)?));
        if reader.resolve(&id.into()).is_ok() {
            all += &format!("{:?}", reader.lineage(id)?);
        }
    }
    reader.each(&Filter::default(), |entry| {
        export::line(reader, &Default::default(), &entry).map(|line| all += &line)
    })?;
    Ok(all)
}

#[test]
fn hidden_memories_change_no_answer() {
    for is_by_context in [true, false] {
        let (_household, [mut a]) = household();
        let (lens, shown, hidden) = match is_by_context {
            true => (in_context(&mut a, "park"), (Field::Grants, "park"), (Field::Grants, "vet")),
            false => (
                Lens { sees_local: false, ..a.lens() },
                (Field::Role, "dev"),
                (Field::LocalOnly, ""),
            ),
        };
        let thread = (Field::Thread, "t");
        let episode = a.add(Kind::Episode, "Fixed the frost alarm", &[shown, thread]);
        let belief = a.add(
            Kind::Belief,
            "Frost is hard on alarms",
            &[shown, (Field::DerivedFrom, &episode.short())],
        );
        let now = a.store.ambient.now();
        let ask =
            |a: &mut Device, ids: &[_]| a.read(|view| answers(&Reader::new(view, &lens, now), ids));
        let before = ask(&mut a, &[episode, belief]);

        let secret = "heron frost alarm, says Ines";
        let mut secrets = Vec::from_iter(
            Kind::ALL
                .map(|kind| a.add(kind, secret, &[hidden, (Field::Evidence, &belief.short())])),
        );
        secrets.push(a.add(
            Kind::Episode,
            secret,
            &[hidden, thread, (Field::Source, "Ines"), (Field::Result, "success")],
        ));
        a.author(|author| author.set_trust(fields("Ines", &[hidden]), "general", Some(0.9)))
            .unwrap();
        assert_eq!(ask(&mut a, &[episode, belief]), before);
        assert!(!ask(&mut a, &secrets).contains("says Ines"));

        // Nor does a link to one show, or get through to it.
        let cited = Edit::setting(Field::Evidence, Field::Evidence.list([secrets[0].short()]));
        let refused = a.author_as(&lens, |author| {
            author.edit(&belief.into(), Edit { values: cited.values.clone(), ..Edit::default() })
        });
        assert!(matches!(refused, Err(Error::NotFound(_))));
        a.try_edit(belief, cited).unwrap();
        assert!(!ask(&mut a, &[episode, belief]).contains(&secrets[0].short()));
        let twin =
            a.author_as(&lens, |author| author.add(Kind::Note, fields(secret, &[]))).unwrap();
        assert!(!twin.existed && twin.similar.is_empty());
    }
}

#[test]
fn a_history_shows_nothing_from_before_it_was_shared() {
    let (_household, [mut a]) = household();
    let id = a.add(Kind::Note, "Rex has heartworm", &[(Field::Tags, "heartworm")]);
    let values = fields("Rex is resting", &[(Field::Grants, "park")]);
    a.try_edit(id, Edit { values, clear: vec![Field::Tags], ..Edit::default() }).unwrap();
    let park = in_context(&mut a, "park");
    let history = format!("{:?}", a.recall_as(&park, |reader| reader.history(id)).unwrap());
    assert!(history.contains("Rex is resting") && !history.contains("heartworm"), "{history}");
}

#[test]
fn what_is_made_from_a_local_only_memory_is_local_only() {
    let (_household, [mut a]) = household();
    let note = a.add(Kind::Note, "Blood pressure is high", &[(Field::LocalOnly, "")]);
    let belief =
        a.add(Kind::Belief, "Less salt would help", &[(Field::DerivedFrom, &note.short())]);
    assert!(a.memory(belief).unwrap().has(Field::LocalOnly));
}

#[test]
fn a_turn_lends_words_to_its_neighbours_only_while_both_are_in_view() {
    let (_household, [mut a]) = household();
    let [question, answer] = ["Which instrument does your sister play?", "The bassoon"]
        .map(|text| a.add(Kind::Note, text, &[(Field::Thread, "t")]));
    assert!(a.search("sister instrument").contains(&"The bassoon".to_owned()));
    assert_eq!(a.search("sister").len(), 1, "one word finds only what holds it");
    a.set_forgotten(answer, true).unwrap();
    assert_eq!(a.search("sister instrument").len(), 1);
    a.set_forgotten(answer, false).unwrap();
    a.erase(question);
    assert_eq!(a.search("sister instrument"), [""; 0]);
}

#[test]
fn one_name_in_a_context_and_outside_it_is_two_memories() {
    let (_household, [mut a]) = household();
    let work = in_context(&mut a, "work");
    let set = |a: &mut Device, name, said| {
        let values = fields(name, &[(Field::Description, said), (Field::Subjects, name)]);
        a.author_as(&work, |author| author.add(Kind::Relationship, values)).unwrap().id
    };
    let at_work = set(&mut a, "Ines", "colleague");
    assert_ne!(a.add(Kind::Relationship, "Ines", &[(Field::Description, "quitting")]), at_work);
    let for_all = a.add(Kind::Relationship, "Tom", &[(Field::Grants, "*")]);
    assert_ne!(set(&mut a, "Tom", "underpaid"), for_all);
    assert_eq!(set(&mut a, "Ines", "manager"), at_work, "it reads what it wrote about someone");

    let shared = a.add(Kind::Note, "plan", &[(Field::Grants, "work")]);
    let widening = Edit::setting(Field::Grants, Field::Grants.list(["*"]));
    let widened = a.author_as(&work, |author| author.edit(&shared.into(), widening));
    assert!(matches!(widened, Err(Error::Widens(_))));

    a.author(|author| author.set_trust(fields("Zack", &[]), "general", Some(0.1))).unwrap();
    a.author_as(&work, |author| author.set_trust(fields("Zack", &[]), "general", Some(1.0)))
        .unwrap();
    assert_eq!(a.recall(|reader| reader.trust("Zack", "general")).score, 0.1);
}

#[test]
fn a_project_keeps_its_playbooks_and_shares_its_trust() {
    let (_household, [mut a]) = household();
    let everywhere = a.lens();
    let global = a.add(Kind::Playbook, "release", &[]);
    let stack = a.write(|writer| {
        let stack = Stack::ensure(writer, everywhere.agent, "alpha")?;
        Ok(Stack::tie(writer, stack, &["/alpha".to_owned()].into()).map(|()| stack)?)
    });
    let project = Lens { stacks: vec![stack, everywhere.stacks[0]], ..everywhere };
    let saved = a.author_as(&project, |author| {
        author.set_trust(fields("Eve", &[]), "general", Some(0.1))?;
        author.add(Kind::Playbook, fields("release", &[(Field::Steps, "push to alpha")]))
    });
    assert_ne!(saved.unwrap().id, global);
    assert_eq!(a.recall(|reader| reader.trust("Eve", "general")).score, 0.1);
}

#[test]
fn making_a_source_local_only_reaches_all_that_was_made_from_it() {
    let (_household, [mut a]) = household();
    let note = a.remember("diagnosis");
    let belief = a.add(Kind::Belief, "needs pills", &[(Field::DerivedFrom, &note.to_string())]);
    a.add(Kind::Goal, "buy pills", &[(Field::DerivedFrom, &belief.to_string())]);
    a.remember("other");
    a.try_edit(note, Edit::setting(Field::LocalOnly, meshnode_memory::Value::SET)).unwrap();
    let outside = Lens { sees_local: false, ..a.lens() };
    assert_eq!(texts(&mut a, &outside), ["other"]);
}

#[test]
fn each_context_imports_for_itself() {
    let (_household, [mut a]) = household();
    for lens in [in_context(&mut a, "work"), a.lens(), in_context(&mut a, "home")] {
        let mut import = || {
            let line = br#"{"text": "fact"}"#.as_slice();
            meshnode_memory::import::import(&mut a.store, &lens, Default::default(), line).unwrap()
        };
        assert_eq!((import().imported, import().unchanged), (1, 1));
    }
    let work = in_context(&mut a, "work");
    assert_eq!(texts(&mut a, &work), ["fact"]);
}
