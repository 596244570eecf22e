//! Files as people really save them.

use meshnode_memory::{
    Error, Filter, MAX_TEXT_BYTES, export,
    import::{self, Options, Place, Report},
};
use meshnode_simulations::{Device, Household, assert_same_state, sync};
use serde_json::{Value, json};

use crate::household;

const CLEAN: &str = r#"{"text": "Fed the cat", "tags": ["home", "pets"], "importance": 0.8, "time": "2026-05-08T13:56:00Z", "source": "Wren", "thread": "t", "ref": "1"}
{"text": "Crème for Sunday", "time": "2026-05-09T00:00:00Z"}
"#;

fn try_import(device: &mut Device, file: impl AsRef<[u8]>, dry_run: bool) -> Result<Report, Error> {
    let lens = device.lens();
    import::import(
        &mut device.store,
        &lens,
        Options { dry_run, ..Options::default() },
        file.as_ref(),
    )
}

pub fn import(device: &mut Device, file: impl AsRef<[u8]>) -> Report {
    try_import(device, file, false).unwrap()
}

/// How many were imported, unchanged and skipped.
pub fn counts(report: Report) -> (u64, u64, Vec<Place>) {
    (
        report.imported,
        report.unchanged,
        report.skipped.into_iter().map(|skipped| skipped.place).collect(),
    )
}

pub fn exported(device: &mut Device) -> String {
    let mut lines = String::new();
    device.recall(|reader| {
        reader.each_record(|entry| {
            export::line(reader, &Default::default(), &entry)
                .map(|line| lines.extend([&line, "\n"]))
        })
    });
    lines
}

#[test]
fn every_way_of_saving_one_file_is_the_same_records() {
    let (_household, [mut a]) = household();
    assert_eq!(counts(import(&mut a, CLEAN)), (2, 0, vec![]));
    let texts = [
        CLEAN.to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "  \n\n \t\n"),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        format!("[{}]", CLEAN.trim_end().replace('\n', ",")),
        CLEAN.replace("\"text\"", "\"Text\"").replace("\"ref\"", "\"REF \""),
        CLEAN.replace("T00:00:00Z", "").replace("2026-05-08T13:56:00Z", "8 May 2026 13:56"),
        CLEAN.replace("\"2026-05-08T13:56:00Z\"", "1778248560"),
        CLEAN
            .replace(r#"["home", "pets"]"#, r#""pets, home""#)
            .replace("0.8", "\"0,8\"")
            .replace("\"1\"", "1"),
        CLEAN.replace("Sunday\",", "Sunday\", \"tags\": null, \"source\": \"\","),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            counts(import(&mut a, &file)),
            (0, 2, vec![]),
            "{}",
            String::from_utf8_lossy(&file)
        );
    }
}

#[test]
fn bad_lines_are_named_and_good_ones_kept() {
    let (_household, [mut a]) = household();
    let longest = json!({ "text": "\u{1}".repeat(MAX_TEXT_BYTES) }).to_string();
    let too_long = json!({ "text": "x".repeat(MAX_TEXT_BYTES + 1) }).to_string();
    let endless = "x".repeat(17 << 20);
    let lines: [(&[u8], &str); 12] = [
        (br#"{"text": "good"}"#, ""),
        (br#"{"txet": "typo"}"#, r#"its "text" is missing or empty"#),
        (br#"{"text": "a", "importance": 7}"#, "importance must be a number from 0 to 1"),
        (
            br#"{"text": "a", "time": "01/02/2024"}"#,
            r#""01/02/2024" is not a time that can be read only one way"#,
        ),
        (br#"{"text": ["a"]}"#, r#"its "text" is not text"#),
        (b"{\"text\": \"cr\xe8me\"}", "it is not UTF-8 text"),
        (b"text,tags", "it is not valid JSON at column 2"),
        (br#"{"text": "a", "meshnode": 4}"#, "it is in export format 4"),
        (longest.as_bytes(), ""),
        (too_long.as_bytes(), "the text is longer than the limit of 1 MiB"),
        (endless.as_bytes(), "the line is longer than 16 MiB"),
        (br#"{"text": "cut off in the mid"#, "it is cut off before its end"),
    ];
    let report = import(&mut a, lines.map(|(line, _)| line).join(&b'\n'));
    let expected: Vec<_> = (1..).zip(lines).filter(|(_, (_, why))| !why.is_empty()).collect();
    assert_eq!((report.imported, report.skipped.len()), (2, expected.len()));
    for (skipped, (line, (_, why))) in report.skipped.iter().zip(expected) {
        assert!(
            skipped.place == Place::Line(line) && skipped.reason.starts_with(why),
            "{skipped:?}"
        );
    }
}

#[test]
fn a_file_of_something_else_is_refused_at_its_start() {
    let (_household, [mut a]) = household();
    let refused = try_import(&mut a, "# Notes\n".repeat(1000), false);
    assert!(matches!(refused, Err(Error::NotJsonLines(why)) if why.starts_with("line 1:")));
}

#[test]
fn records_that_only_look_alike_are_all_kept() {
    let (_household, [mut a]) = household();
    import(&mut a, r#"{"text": "Daily: fed cat", "ref": "1"}"#);
    import(&mut a, r#"{"text": "Daily: paid rent", "ref": "1"}"#);
    let talk = [("Yes", "t"), ("Sure?", "t"), ("Yes", "t")]
        .map(|(text, thread)| json!({ "text": text, "thread": thread }).to_string());
    assert_eq!(counts(import(&mut a, talk.join("\n"))), (3, 0, vec![]));
    assert_eq!(counts(import(&mut a, talk.join("\n"))), (0, 3, vec![]));
    let report =
        import(&mut a, "{\"text\": \"Paid\", \"month\": 1}\n{\"text\": \"Paid\", \"month\": 2}");
    assert_eq!(
        (report.imported, Vec::from_iter(report.ignored_fields)),
        (2, vec!["month".to_owned()])
    );
    let order: Vec<_> = exported(&mut a)
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].clone())
        .collect();
    assert_eq!(
        order,
        ["Daily: fed cat", "Daily: paid rent", "Yes", "Sure?", "Yes", "Paid", "Paid"]
    );
}

#[test]
fn two_devices_that_import_one_file_get_one_copy_and_erased_records_stay_erased() {
    let (_household, [mut a, mut b]) = household();
    import(&mut a, CLEAN);
    import(&mut b, CLEAN);
    sync(&mut a, &mut b);
    assert_eq!(a.texts().len(), 2);
    let newest = a.recall(|reader| reader.newest(&Filter::default(), false, 1))[0].id;
    a.erase(newest);
    sync(&mut a, &mut b);
    assert_eq!(counts(import(&mut b, CLEAN)), (0, 2, vec![]));
    assert_eq!(b.texts(), ["Fed the cat"]);
    assert_same_state([&mut a, &mut b]);
}

#[test]
fn an_export_round_trips_with_every_field() {
    let (_household, [mut a, mut b]) = household();
    import(&mut a, CLEAN);
    let forgotten = a.remember("line one\nline two \u{1b}");
    let disputed = a.remember("Leeds");
    a.set_forgotten(forgotten, true).unwrap();
    sync(&mut a, &mut b);
    let before_the_edits = exported(&mut a);
    a.edit(disputed, "York");
    b.edit(disputed, "Porto");
    sync(&mut a, &mut b);
    let file = exported(&mut a);
    assert_eq!(exported(&mut b), file);

    let mut others = Household::new(2);
    let mut elsewhere = others.found("elsewhere");
    assert_eq!(counts(import(&mut elsewhere, &file)), (4, 0, vec![]));
    let without_ids = |file: &str| {
        file.lines()
            .map(|line| line[line.find("\"kind\"").unwrap()..].to_owned())
            .collect::<Vec<_>>()
    };
    let again = exported(&mut elsewhere);
    assert_eq!(without_ids(&again), without_ids(&file));

    for same in [&file, &again, &before_the_edits] {
        assert_eq!(counts(import(&mut a, same)), (0, 4, vec![]));
    }
    assert_eq!(counts(import(&mut elsewhere, CLEAN)), (0, 2, vec![]));

    // A later export brings what has changed, once.
    a.edit(disputed, "Lisbon");
    a.set_forgotten(disputed, true).unwrap();
    let later = exported(&mut a);
    assert_eq!([(); 2].map(|()| import(&mut elsewhere, &later).updated), [1, 0]);
    assert!(
        elsewhere.search("Porto Lisbon").is_empty() && exported(&mut elsewhere).contains("Lisbon")
    );
}

#[test]
fn the_mcp_memory_graph_becomes_notes_that_stand_alone() {
    let (_household, [mut a]) = household();
    let file = r#"{"type":"entity","name":"Pip","entityType":"pet","observations":["Eats at six"," ","Eats at six"]}
{"type":"entity","name":"Pip","entityType":"pet","observations":["Hates rain"]}
{"type":"entity","name":"Shed","entityType":"place","observations":[]}
{"type":"relation","from":"Pip","to":"Nowhere_Listed","relationType":"sleeps_in"}"#;
    assert_eq!(counts(try_import(&mut a, file, true).unwrap()), (4, 1, vec![]));
    assert!(a.texts().is_empty());
    assert_eq!(counts(import(&mut a, file)), (4, 1, vec![]));
    assert_eq!(
        a.texts(),
        [
            "Pip (pet): Eats at six",
            "Pip (pet): Hates rain",
            "Pip sleeps_in Nowhere_Listed",
            "Shed (place)"
        ]
    );
    assert_eq!(a.search("where does pip sleep")[0], "Pip sleeps_in Nowhere_Listed");
}

#[test]
fn an_export_in_the_first_format_keeps_every_field() {
    let old = json!({
        "id": "3f9a1c07be42aa55bb66019400000001", "kind": "note", "text": "Porto", "tags": ["ines"],
        "importance": 0.8, "time": "2026-05-08T13:56:00Z", "source": "Wren", "thread": "t",
        "ref": "1", "forgotten": true, "conflicts": [{ "text": "Leeds" }, { "importance": 0.2 }],
        "position": 7, "origin": "3f9a1c07be42aa55bb66019400000002", "meshnode": 1,
    });
    let (_household, [mut a]) = household();
    assert_eq!(counts(import(&mut a, old.to_string())), (1, 0, vec![]));
    let new: Value = serde_json::from_str(&exported(&mut a)).unwrap();
    for (name, value) in old.as_object().unwrap() {
        assert_eq!(new[name] == *value, !["id", "meshnode"].contains(&name.as_str()), "{name}");
    }
}
