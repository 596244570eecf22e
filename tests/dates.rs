//! Dates in other zones, spans as limits, and wrong clocks.

use crate::{
    pairing::on_terminal,
    world::{Device, World, settle},
};

fn in_zone(device: &Device, zone: &str) -> Device {
    let mut moved = device.clone();
    moved.environment.push(("TZ", zone.into()));
    moved
}

#[test]
fn a_date_with_no_time_is_that_day_in_every_zone() {
    let world = World::new();
    let laptop = world.founder("laptop");
    // These rules need no files of zones.
    let [berlin, new_york, auckland] =
        ["CET-2", "EST5", "NZDT-13"].map(|zone| in_zone(&laptop, zone));
    berlin.ok(&["remember", "Pruned the pears", "--time", "2026-05-08"]);
    new_york.ok(&["import", world.file("2026-03-04.md", "Mended the gate\n")]);
    auckland
        .ok(&["import", world.file("a.jsonl", r#"{"text": "Sowed beans", "time": "2026-04-01"}"#)]);
    for device in [&berlin, &new_york, &auckland] {
        let brief = device.ok(&["load"]);
        for (day, text) in [
            ("2026-05-08", "Pruned the pears"),
            ("2026-03-04", "Mended the gate"),
            ("2026-04-01", "Sowed beans"),
        ] {
            assert!(brief.contains(&format!("{day}: \"{text}\"")), "{brief}");
            assert_eq!(device.column(&["list", "--during", day], "text"), [text]);
            assert!(device.ok(&["search", text]).contains(day));
        }
    }

    // This moment is midnight in UTC, and is no date.
    new_york.ok(&["remember", "Shut the hens in", "--time", "2026-06-01 19:00"]);
    assert!(new_york.ok(&["load"]).contains("2026-06-01: \"Shut the hens in\""));
    berlin.ok(&["goal", "add", "Net the cherries", "--end", "2126-06-15"]);
    assert!(berlin.ok(&["load"]).contains("end 2126-06-15\n"));
}

#[test]
fn until_a_span_means_that_long_ago_and_a_terminal_is_asked() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.remember("Today's");
    laptop.ok(&["remember", "Old", "--time", "40 days ago"]);
    for span in ["30 days", "last 30 days", "30 days ago"] {
        assert_eq!(laptop.column(&["list", "--until", span], "text"), ["Old"], "{span}");
    }
    assert_eq!(laptop.column(&["list", "--during", "50 days..30 days"], "text"), ["Old"]);
    if let Some(declined) = on_terminal(&laptop, "forget --until '30 days'", "n\n") {
        assert!(declined.out.contains("Forget 1 memory?"), "{declined:?}");
        assert_eq!(laptop.texts().len(), 2);
    }
    laptop.ok(&["forget", "--until", "30 days"]);
    assert_eq!(laptop.texts(), ["Today's"]);
}

#[test]
fn a_checkpoint_comes_after_those_that_its_writer_had_seen_whatever_the_clocks_say() {
    for wrong in ["+70y", "+1d", "-7d", "-25y"] {
        let world = World::new();
        let (laptop, desktop) = world.pair();
        laptop.ok(&["checkpoint", "save", "First"]);
        settle(&[&laptop, &desktop]);
        let Some(saved) = desktop.at(wrong, &["checkpoint", "save", "Second"]) else { return };
        saved.expect(0);
        settle(&[&desktop, &laptop]);
        assert!(laptop.ok(&["load"]).contains("Second"), "{wrong}");
        laptop.ok(&["checkpoint", "save", "Third"]);
        settle(&[&laptop, &desktop]);
        // That still holds once the wrong time has come.
        for brief in [desktop.ok(&["load"]), desktop.at("+2d", &["load"]).unwrap().out] {
            assert!(brief.contains("Third") && !brief.contains("Second"), "{wrong}: {brief}");
        }
    }
}

#[test]
fn a_time_that_cannot_be_true_moves_no_strength_and_no_place_in_a_list() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let opened = laptop.remember("Opened long ago");
    let Some(shown) = laptop.at("-25y", &["show", &opened]) else { return };
    shown.expect(0);
    for (wrong, text) in [("-25y", "Written long ago"), ("+70y", "Written far ahead")] {
        laptop.at(wrong, &["remember", text]).unwrap().expect(0);
    }
    laptop.remember("Written last");
    let listed = laptop.json(&["list"]);
    let listed = listed.as_array().unwrap();
    assert!(listed.iter().all(|memory| memory["strength"].as_f64() > Some(0.99)), "{listed:?}");
    assert_eq!(
        laptop.column(&["list"], "text"),
        ["Written last", "Written far ahead", "Written long ago", "Opened long ago"]
    );

    let old = laptop.field(&["remember", "Of another age", "--time", "2010"], "id");
    laptop.at("+70y", &["show", &old]).unwrap().expect(0);
    assert_eq!(laptop.column(&["list", "--weak"], "id"), [old]);
}
