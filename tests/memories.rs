//! Each memory command, through the binary.

use serde_json::{Value, json};

use crate::world::{Ran, World, conversation};

#[test]
fn the_past_can_be_read_without_changing_the_present() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let first = laptop.json(&["remember", "Ines lives in Leeds"]);
    let id = first["id"].as_str().unwrap();
    let event = first["event"].as_str().unwrap();
    let then = laptop.root();
    let time = laptop.column(&["log"], "time").remove(0);
    laptop.ok(&["edit", id, "Ines lives in Porto"]);
    let later = laptop.remember("later");
    let now = laptop.root();

    for at in [event, &event[..12], &time] {
        assert_eq!(laptop.field(&["replay", "--until", at], "state_root"), then);
        assert_eq!(laptop.field(&["show", id, "--at", at], "text"), "Ines lives in Leeds");
        assert_eq!(laptop.column(&["search", "Leeds", "--at", at], "id"), [id]);
        assert_eq!(laptop.run(&["export", "--at", at]).json()["text"], "Ines lives in Leeds");
        assert!(laptop.fails(&["show", &later, "--at", at]).contains("did not exist at that time"));
    }
    assert_eq!(laptop.json(&["replay", "--until", "2 days ago"])["events"], 0);
    assert_eq!((laptop.root(), laptop.json(&["search", "Leeds"])), (now, json!([])));
    assert_eq!(
        laptop.column(&["history", id], "text"),
        ["Ines lives in Leeds", "Ines lives in Porto"]
    );
}

#[test]
fn similar_memories_are_both_kept() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.remember("Daily: fed cat");
    laptop.ok(&["remember", "Daily:", "paid", "rent"]);
    laptop.remember("-5 degrees tonight");
    laptop.run(&["remember", "--tga", "home", "a mistyped flag"]).expect(2);
    laptop.ok(&["remember", "--json", "--", "--force"]);
    assert_eq!(
        laptop.texts(),
        ["--force", "-5 degrees tonight", "Daily: fed cat", "Daily: paid rent"]
    );
}

#[test]
fn a_memory_may_hold_a_mebibyte_and_no_more() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let remember = |text: &[u8]| Ran::of(&mut laptop.command(&["remember", "-", "--json"]), text);
    let text = "a word ".repeat(1 << 18);
    let id = remember(format!("{}\n", &text[..1 << 20]).as_bytes()).expect(0).json()["id"].clone();
    assert!(laptop.field(&["show", id.as_str().unwrap()], "text") == text[..1 << 20]);
    for (input, said) in [
        (&text.as_bytes()[..(1 << 20) + 1], "1 MiB"),
        (text.as_bytes(), "1 MiB"),
        (b" \n", "empty"),
        (b"\xff", "UTF-8"),
    ] {
        assert!(remember(input).expect(1).err.contains(said), "{said}");
    }
    assert_eq!(laptop.json(&["status"])["memories"], 1);
}

#[test]
fn a_cut_off_import_keeps_its_good_lines_and_a_second_doubles_nothing() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let whole = conversation(5);
    let cut = world.file("cut.jsonl", &whole[..whole.len() - 20]);
    let counts = |report: Value| {
        [
            report["imported"].clone(),
            report["unchanged"].clone(),
            report["skipped"][0]["line"].clone(),
        ]
    };
    assert_eq!(
        counts(laptop.run(&["import", cut, "--dry-run", "--json"]).expect(1).json()),
        [4, 0, 5]
    );
    assert!(laptop.texts().is_empty());
    assert!(laptop.fails(&["import", cut]).contains("line 5"));
    assert_eq!(
        counts(laptop.json(&["import", world.file("whole.jsonl", whole)])),
        [json!(1), json!(4), json!(null)]
    );

    let elsewhere = world.founder("elsewhere");
    Ran::of(&mut elsewhere.command(&["import", "-"]), laptop.ok(&["export"]).as_bytes()).expect(0);
    assert_eq!(elsewhere.texts(), laptop.texts());
}
