//! Importing other programs' memories, and Markdown.

use std::{collections::BTreeMap, fs, path::Path};

use meshnode_memory::{
    Entry, Error, Field, Filter, Kind, Tier,
    import::{self, Options, Report},
};
use meshnode_simulations::{Device, Household};
use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

use crate::{household, import::exported, provenance::record};

fn try_import(device: &mut Device, path: &Path) -> Result<Report, Error> {
    let lens = device.lens();
    import::import_path(
        &mut device.store,
        &lens,
        Options { one_stack: true, ..Options::default() },
        path,
        &mut |_, _| {},
    )
}

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let inside = |path: &Path| {
        if path.is_dir() {
            files(path)
        } else {
            [(path.display().to_string(), fs::read(path).unwrap())].into()
        }
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| inside(&entry.unwrap().path())).collect()
}

/// Imports `path` twice, and checks that neither the second run nor the source changes.
fn import(device: &mut Device, source: &TempDir, path: &str) -> Report {
    let before = files(source.path());
    let report = try_import(device, &source.path().join(path)).unwrap();
    let root = device.root();
    let again = try_import(device, &source.path().join(path)).unwrap();
    assert_eq!((again.imported, again.updated, device.root()), (0, 0, root));
    assert!(files(source.path()) == before);
    report
}

fn write(source: &TempDir, name: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(source.path().join(name).parent().unwrap()).unwrap();
    fs::write(source.path().join(name), content).unwrap();
}

fn by_ref(device: &mut Device, reference: &str) -> Entry {
    let all = [false, true]
        .map(|forgotten| device.recall(|reader| reader.newest(&Filter::default(), forgotten, 99)))
        .concat();
    all.into_iter().find(|entry| entry.memory.word(Field::Ref) == Some(reference)).unwrap()
}

const KERNLE: &str = r#"
PRAGMA journal_mode = WAL;
CREATE TABLE raw_entries (id, stack_id, blob, captured_at, deleted);
CREATE TABLE notes (id, stack_id, content, created_at, derived_from, strength, deleted, subject_ids, access_grants, consent_grants, context);
CREATE TABLE beliefs (id, stack_id, statement, confidence, created_at, derived_from, supersedes, is_active, source_type, source_entity);
CREATE TABLE goals (id, stack_id, title, status, priority);
CREATE TABLE trust_assessments (id, stack_id, entity, dimensions, last_updated);
CREATE TABLE boot_config (id, key, value);
INSERT INTO raw_entries VALUES ('raw-00001', 's', 'limping', '2026-03-01T10:00:00+00:00', 0);
INSERT INTO notes VALUES
  ('note-0001', 's', 'Rex has a sore paw', '2026-03-02T10:00:00+00:00', '["raw:raw-0000", "context:cli"]', 1, 0, '["rex"]', '["vet"]', '["rex"]', 'care'),
  ('note-0002', 's', 'faded away', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL),
  ('note-0003', 's', 'deleted there', NULL, NULL, 1, 1, NULL, NULL, NULL, NULL),
  ('note-0004', 's', 'unreadable privacy', NULL, NULL, 1, 0, '[{"a": 1}]', '["*"]', NULL, NULL);
INSERT INTO beliefs VALUES
  ('old-00001', 's', 'Ines lives in Leeds', 0.6, NULL, NULL, NULL, 0, 'legacy', NULL),
  ('new-00001', 's', 'Ines lives in Porto', 0.9, NULL, '["note:note-0001"]', 'old-00001', 1, 'external', 'web-search');
INSERT INTO goals VALUES ('goal-0001', 's', 'Walk daily', 'archived', 'high');
INSERT INTO trust_assessments VALUES ('trust-001', 's', 'vet', '{"general": {"score": 0.9}, "cars": {"score": 0.1}}', '2027-01-01T00:00:00Z');
INSERT INTO boot_config VALUES (1, 'site', 'hill');
"#;

#[test]
fn a_kernle_database_keeps_its_times_lineage_privacy_and_forgetting() {
    let (_household, [mut a]) = household();
    let source = TempDir::new().unwrap();
    // It stays open, so its rows are only in the write-ahead log.
    let db = Connection::open(source.path().join("memories.db")).unwrap();
    db.execute_batch(KERNLE).unwrap();
    write(
        &source,
        "checkpoints/s.json",
        r#"[{"timestamp": "2026-03-03T00:00:00Z", "current_task": "Call the vet", "pending": ["find the number"]}]"#,
    );
    let report = import(&mut a, &source, "");
    let kinds = [
        (Kind::Raw, 1),
        (Kind::Note, 2),
        (Kind::Checkpoint, 1),
        (Kind::Trust, 1),
        (Kind::Goal, 1),
        (Kind::Belief, 2),
    ];
    assert_eq!(
        (report.kinds, report.skipped[0].place.to_string()),
        (kinds.into(), "notes note-0004".to_owned())
    );
    assert_eq!(Vec::from_iter(report.not_carried), ["boot_config (1): not memories"]);

    let [raw, note, old, new, goal] =
        ["raw-00001", "note-0001", "old-00001", "new-00001", "goal-0001"]
            .map(|id| by_ref(&mut a, id));
    assert_eq!(
        (note.memory.time.0, Vec::from_iter(note.memory.audience())),
        (1_772_445_600_000, vec!["vet".to_owned()])
    );
    assert_eq!(note.memory.items(Field::Details), ["derived_from: context:cli", "context: care"]);
    assert!(note.memory.links(Field::DerivedFrom).eq([raw.id]));
    assert!(
        new.memory.is_external()
            && [old.id, note.id]
                .iter()
                .all(|id| new.memory.links(Field::DerivedFrom).any(|link| link == *id))
    );
    assert_eq!(
        (a.search("Ines"), a.search("faded deleted")),
        (vec!["Ines lives in Porto".to_owned()], vec![])
    );
    assert_eq!(
        (goal.memory.word(Field::Status), a.recall(|reader| reader.trust("vet", "cars")).score),
        (Some("paused"), 0.1)
    );

    // Every kind of field survives an export to another household, and back.
    let mut others = Household::new(2);
    let file = exported(&mut a);
    let mut elsewhere = others.found("elsewhere");
    crate::import::import(&mut elsewhere, &file);
    let raw_there = by_ref(&mut elsewhere, "raw-00001");
    let note_there = by_ref(&mut elsewhere, "note-0001");
    assert!(
        raw_there.memory.fields == raw.memory.fields
            && note_there.memory.links(Field::DerivedFrom).eq([raw_there.id])
    );
    assert_eq!(crate::import::import(&mut a, exported(&mut elsewhere)).unchanged, 8);

    // What changes there later follows, unless it was changed here too.
    a.edit(goal.id, "Walk twice daily");
    db.execute_batch("UPDATE beliefs SET confidence = 0.95 WHERE is_active; UPDATE raw_entries SET deleted = 1; UPDATE goals SET title = 'Run'").unwrap();
    assert_eq!(import(&mut a, &source, "memories.db").updated, 3);
    assert_eq!(
        (a.memory(new.id).unwrap().fraction(Field::Confidence), a.search("limping")),
        (0.95, vec![])
    );
    assert_eq!(
        Vec::from_iter(a.recall(|reader| reader.conflicts()).iter().map(|conflict| conflict.id)),
        [goal.id]
    );

    let export = json!({ "stack_id": "s", "exported_at": "", "beliefs": [{ "id": "new-00001", "statement": "Ines lives in Porto" }] });
    write(&source, "export.json", format!("\u{feff}{export:#}").replace('\n', "\r\n"));
    let report = import(&mut a, &source, "export.json");
    assert!(
        report.unchanged == 1 && report.not_carried.first().unwrap().contains("no privacy fields")
    );
}

#[test]
fn a_later_import_follows_its_source_but_gives_no_access_back() {
    let (_household, [mut a]) = household();
    let source = TempDir::new().unwrap();
    let db = Connection::open(source.path().join("memories.db")).unwrap();
    db.execute_batch(KERNLE).unwrap();
    let mut after = |sql: &str| {
        db.execute_batch(sql).unwrap();
        let report = import(&mut a, &source, "");
        let [note, faded, belief] =
            ["note-0001", "note-0002", "new-00001"].map(|id| by_ref(&mut a, id));
        let reopened = report.not_carried.iter().filter(|what| what.contains("again")).count();
        assert!(
            faded.memory.has(Field::Forgotten) && a.recall(|reader| reader.conflicts()).is_empty()
        );
        let trust = a.recall(|reader| reader.trust("vet", "cars")).score;
        (belief.memory.fraction(Field::Confidence), trust, note.memory.audience().count(), reopened)
    };
    assert_eq!(after(""), (0.9, 0.1, 1, 0));
    let changed = r#"UPDATE beliefs SET confidence = 0.8; UPDATE notes SET access_grants = '[]';
        UPDATE trust_assessments SET dimensions = '{"cars": {"score": 0.7}}'"#;
    assert_eq!(after(changed), (0.8, 0.7, 0, 0));
    let back = r#"UPDATE beliefs SET confidence = 0.9; UPDATE notes SET strength = 1;
        UPDATE notes SET access_grants = '["vet"]' WHERE id = 'note-0001'"#;
    assert_eq!(after(back), (0.9, 0.7, 0, 2));
}

#[test]
fn a_source_is_known_again_by_another_path_or_stack() {
    let (_household, [mut a]) = household();
    let source = TempDir::new().unwrap();
    write(&source, "agents/wren/memory/long-term/a.json", r#"{"id": "a", "content": "fact"}"#);
    write(&source, "agents/wren/journal.md", "not a memory");
    write(&source, "vault/memory/long-term/a.md", "a note");
    assert_eq!(
        (import(&mut a, &source, "").imported, import(&mut a, &source, "vault").imported),
        (1, 1)
    );
    for path in ["", "agents", "agents/wren", "agents/wren/memory"] {
        let lens = a.lens();
        let path = source.path().join(path);
        let report =
            import::import_path(&mut a.store, &lens, Options::default(), &path, &mut |_, _| {});
        assert_eq!(report.map(|report| (report.imported, report.unchanged)).unwrap(), (0, 1));
    }
}

#[test]
fn a_new_heading_does_not_bring_back_a_forgotten_note() {
    let (_household, [mut a]) = household();
    let source = TempDir::new().unwrap();
    write(&source, "a.md", "# T\n- Secret plan");
    import(&mut a, &source, "a.md");
    let id = by_ref(&mut a, "a.md").id;
    a.set_forgotten(id, true).unwrap();
    write(&source, "a.md", "# Title\n- Secret plan\n- Open plan");
    import(&mut a, &source, "a.md");
    assert_eq!(a.texts(), ["Open plan"]);
    write(&source, "b.md", "# Other\n- Secret plan");
    import(&mut a, &source, "b.md");
    assert_eq!(a.texts(), ["Open plan", "Secret plan"]);
}

#[test]
fn another_database_is_refused() {
    let (_household, [mut a]) = household();
    let source = TempDir::new().unwrap();
    Connection::open(source.path().join("x.db"))
        .unwrap()
        .execute_batch("CREATE TABLE notes (content)")
        .unwrap();
    assert!(
        try_import(&mut a, &source.path().join("x.db"))
            .unwrap_err()
            .to_string()
            .ends_with("is a database, but not Kernle's")
    );
}

#[test]
fn a_skcapstone_home_is_merged_by_id_in_both_schemas() {
    let (_household, [mut a]) = household();
    let source = TempDir::new().unwrap();
    let own = |id: &str, opens: u32| json!({ "memory_id": id, "content": format!("fact {id}"), "access_count": opens, "created_at": "2020-01-01T00:00:00Z" });
    let promoted = json!({
        "id": "c", "title": "Storm", "content": "A shutter tore off", "parent_id": "a", "context_tag": "@public", "role": "ops",
        "emotional": { "intensity": 8.5, "valence": -0.7, "labels": ["fear"] }, "metadata": { "importance": 0.6 },
    });
    for (file, memory) in [
        ("memory/short-term/a.json", own("a", 1)),
        ("memory/short-term/b.json", own("b", 0)),
        ("memory/short-term/gone.json", own("gone", 0)),
        ("agents/wren/memory/short-term/a.json", own("a", 4)),
        ("agents/wren/memory/long-term/c.json", promoted),
        ("agents/wren/memory/tombstones/gone.json", json!({})),
        ("seeds/one.json", json!({})),
    ] {
        write(&source, file, memory.to_string());
    }
    write(&source, "memory/mid-term/cut.json", "{\"memory_id\": ");
    let report = import(&mut a, &source, "");
    assert_eq!(
        (report.imported, report.skipped[0].place.to_string()),
        (4, "memory/mid-term/cut.json".to_owned())
    );
    assert_eq!(
        (a.texts(), Vec::from_iter(report.not_carried)),
        (
            ["Storm\n\nA shutter tore off", "fact a", "fact b"].map(String::from).to_vec(),
            vec!["seeds: not memories, souls, bonds or tasks".to_owned()]
        )
    );
    let [first, second, storm] =
        ["a", "b", "c"].map(|id| by_ref(&mut a, id).id).map(|id| record(&mut a, id));
    assert_eq!(
        [(first.tier, first.expired), (second.tier, second.expired), (storm.tier, false)],
        [(Tier::Mid, false), (Tier::Short, false), (Tier::Long, false)]
    );
    let storm = storm.entry.memory;
    assert!(storm.links(Field::DerivedFrom).eq([first.entry.id]) && storm.audience().eq(["*"]));
    assert_eq!(
        [Field::Arousal, Field::Valence, Field::Importance].map(|field| storm.fraction(field)),
        [0.85, -0.7, 0.6]
    );

    fs::rename(
        source.path().join("memory/short-term/b.json"),
        source.path().join("agents/wren/memory/tombstones/b.json"),
    )
    .unwrap();
    assert_eq!(
        (import(&mut a, &source, "").updated, a.search("fact")),
        (1, vec!["fact a".to_owned()])
    );
}

const MARKDOWN: &str = "---\nname: orchard\n---\n# Orchard\nTwo lines\nof prose.\n\n<!-- hidden -->\n\n## Build\n- Use `make`\n  - not as root\n1. Numbered\n\nRun these:\n- a\n- b\n\n```sh\n# no heading\n```\n\n## 2026-05-08\n* Frost\n";

#[test]
fn markdown_becomes_a_note_for_each_paragraph_and_item_however_it_was_saved() {
    let (_household, [mut a]) = household();
    let source = TempDir::new().unwrap();
    write(&source, "CLAUDE.md", MARKDOWN);
    import(&mut a, &source, "CLAUDE.md");
    assert_eq!(
        a.texts(),
        [
            "Frost",
            "Numbered",
            "Run these:\n- a",
            "Run these:\n- b\n```sh\n# no heading\n```",
            "Two lines\nof prose.",
            "Use `make`\n- not as root"
        ]
    );
    assert_eq!(a.search("build").len(), 4);
    assert!(exported(&mut a).contains(
        r#""time":"2026-05-08T00:00:00Z","forgotten":false,"name":"Orchard > 2026-05-08""#
    ));

    let utf16 =
        Vec::from_iter(format!("\u{feff}{MARKDOWN}").encode_utf16().flat_map(u16::to_le_bytes));
    write(&source, "deep/wide.MD", utf16);
    write(&source, "windows.md", format!("\u{feff}\r\n{}", MARKDOWN.replace('\n', "  \r\n")));
    write(&source, "latin.md", b"cr\xe8me");
    write(&source, ".git/hidden.md", "not a note");
    let report = import(&mut a, &source, "");
    assert_eq!((report.imported, report.unchanged), (0, 18));
    assert!(report.skipped.len() == 1 && report.skipped[0].reason.contains("not UTF-8"));
}
