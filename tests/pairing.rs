//! Joining through a folder.

use std::{
    fs::File,
    io::{self, Read, Write},
    process::Stdio,
};

use crate::{
    outside,
    world::{BINARY, Device, Ran, World, settle},
};

#[test]
fn a_ticket_works_once() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let first = world.device("first");
    let second = world.device("second");
    let ticket = laptop.ticket();
    let join = ["join", &ticket, "--folder", "folder", "--device", "laptop"];
    first.ok(&join);
    assert!(first.fails(&["remember", "too early"]).contains("has not been admitted yet"));
    laptop.ok(&["sync"]);
    assert_eq!(first.json(&join)["joined_as"], "laptop-2", "repeating the join completes it");
    assert!(
        first.ok(&join).contains("already a member")
            && laptop.fails(&join).contains("already a member")
    );

    second.ok(&join);
    laptop.ok(&["sync"]);
    assert!(second.fails(&["sync"]).contains("already used by another device"));
    second.join(&first);
    settle(&[&laptop, &first, &second]);
    assert_eq!(laptop.column(&["device", "list"], "name"), ["laptop", "laptop-2", "second"]);
}

#[test]
fn bad_tickets_are_named_and_make_no_home() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.device("desktop");
    assert!(laptop.run(&["invite"]).expect(0).err.contains("nothing is listening"));
    let expired = laptop.field(&["invite", "--folder", "folder", "--expires", "1ms"], "ticket");
    for (ticket, said) in
        [("hello", "not a ticket"), (&expired[..100], "cut short"), (&expired, "has expired")]
    {
        assert!(desktop.fails(&["join", ticket, "--folder", "folder"]).contains(said), "{said}");
    }
    assert!(!desktop.home.exists());
}

#[test]
fn a_home_begun_as_another_household_brings_its_memories_along() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.founder("desktop");
    for device in [&laptop, &desktop] {
        device.ok(&["import", world.file("both.jsonl", r#"{"text": "on both"}"#)]);
    }
    desktop.ok(&["remember", "only on the desktop", "--tag", "old"]);
    desktop.ok(&["forget", &desktop.remember("forgotten there")]);
    desktop.join(&laptop);
    settle(&[&desktop, &laptop]);
    assert_eq!(laptop.texts(), ["on both", "only on the desktop"]);
    assert_eq!(laptop.column(&["search", "old"], "text"), ["only on the desktop"]);
    assert_eq!(laptop.column(&["list", "--forgotten"], "text"), ["forgotten there"]);
}

#[test]
fn what_was_changed_in_a_shared_import_comes_along_too() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.founder("desktop");
    let file = world.file(
        "both.jsonl",
        ["Leeds", "secret", "tagged"].map(|text| format!("{{\"text\": \"{text}\"}}\n")).concat(),
    );
    for device in [&laptop, &desktop] {
        device.ok(&["import", file]);
    }
    let id = |word| desktop.column(&["search", word], "id").remove(0);
    desktop.ok(&["edit", &id("Leeds"), "Porto"]);
    desktop.ok(&["forget", &id("secret")]);
    desktop.ok(&["edit", &id("tagged"), "--tag", "kept", "--importance", "0.9"]);
    desktop.remember("\u{a0}");
    desktop.join(&laptop);
    settle(&[&desktop, &laptop]);
    assert_eq!(laptop.texts(), ["Porto", "tagged", "\u{a0}"]);
    assert_eq!(laptop.json(&["search", "kept"])[0]["importance"], 0.9);
    assert_eq!(laptop.json(&["conflicts"]), serde_json::json!([]));
}

#[test]
fn leaving_other_devices_needs_consent_and_a_join_under_way_blocks_nothing() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let other = world.founder("other");
    let ticket = other.field(&["invite", "--folder", "stick"], "ticket");
    assert!(
        desktop
            .fails(&["join", &ticket, "--folder", "stick"])
            .contains("in a household with laptop")
    );
    desktop.ok(&["join", &ticket, "--folder", "stick", "--yes"]);
    std::fs::remove_dir_all(world.path("stick")).unwrap();
    laptop.remember("still arrives");
    laptop.ok(&["sync"]);
    assert!(desktop.fails(&["sync"]).contains("stick is missing"));
    assert_eq!(desktop.texts(), ["still arrives"]);
    desktop.ok(&["join", "--cancel"]);
    settle(&[&laptop, &desktop]);
}

/// `args` on a terminal that `script` provides, with `typed` as the person's answers.
pub fn on_terminal(device: &Device, args: &str, typed: &str) -> Option<Ran> {
    let mut script = device.outside(outside::program("script")?);
    if cfg!(not(target_os = "linux")) {
        outside::skip("this needs util-linux's script");
        return None;
    }
    script.env("TERM", "xterm").args(["-qec", &format!("'{BINARY}' {args}"), "/dev/null"]);
    Some(Ran::of(&mut script, typed.as_bytes()))
}

#[test]
fn on_a_terminal_join_waits_for_the_answer_by_itself() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.device("desktop");
    laptop.remember("waited for");
    let join = format!("join {} --folder folder --device desktop", laptop.ticket());
    let joined = std::thread::scope(|scope| {
        let joining = scope.spawn(|| on_terminal(&desktop, &join, "n\n"));
        while !joining.is_finished() {
            laptop.ok(&["sync"]);
        }
        joining.join().unwrap()
    });
    let Some(joined) = joined else { return };
    assert!(joined.expect(0).out.contains("Joined the household as desktop."));
    assert_eq!(desktop.texts(), ["waited for"]);
}

#[test]
fn the_phrase_is_kept_only_until_the_owner_has_it() {
    let world = World::new();
    let scripted = world.device("scripted");
    let attended = world.device("attended");
    assert_eq!(scripted.field(&["init"], "recovery_phrase").split(' ').count(), 24);
    assert!(scripted.fails(&["phrase"]).contains("not kept"));

    let Some(put_off) = on_terminal(&attended, "init", "n\nn\nn\n") else { return };
    assert!(put_off.expect(0).out.contains("It stays on this device"));
    assert!(attended.ok(&["status"]).contains("meshnode phrase"));
    let invite = "invite --folder folder --no-wait";
    let unconfirmed = on_terminal(&attended, invite, "y\n\n").unwrap().expect(0);
    assert!(unconfirmed.out.contains("That is not the word"));
    assert!(attended.ok(&["status"]).contains("meshnode phrase"));
    assert_eq!(copy_the_phrase(&attended, invite), 2);
    attended.fails(&["phrase"]);
}

/// Runs `args` on a terminal, as a person who writes the phrase down. Gives how many words it asked for.
fn copy_the_phrase(device: &Device, args: &str) -> usize {
    let mut script = device.outside(outside::program("script").unwrap());
    script.env("NO_COLOR", "1").args(["-qec", &format!("'{BINARY}' {args}"), "/dev/null"]);
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    let mut screen = String::new();
    let mut asked = 0;
    for byte in io::BufReader::new(child.stdout.take().unwrap()).bytes() {
        screen.push(byte.unwrap().into());
        let line = screen.rsplit('\n').next().unwrap();
        if let Some(number) = line.strip_prefix("Word ").and_then(|rest| rest.strip_suffix(": ")) {
            let rows = screen.lines().filter(|row| row.starts_with("    "));
            let word =
                rows.flat_map(str::split_whitespace).nth(number.parse::<usize>().unwrap() - 1);
            writeln!(keyboard, "{}", word.unwrap()).unwrap();
            asked += 1;
        }
    }
    assert!(child.wait().unwrap().success(), "{screen}");
    asked
}

#[test]
fn the_phrase_is_kept_when_its_output_goes_nowhere() {
    let closed_pipe = || Stdio::from(io::pipe().unwrap().1);
    let full_disk =
        || File::options().write(true).open("/dev/full").map_or(Stdio::null(), Stdio::from);
    let outputs: [&dyn Fn() -> Stdio; 3] = [&Stdio::null, &closed_pipe, &full_disk];
    for (output, format) in
        outputs.iter().flat_map(|output| [(output, "--json"), (output, "--yes")])
    {
        let world = World::new();
        let laptop = world.device("laptop");
        for command in ["init", "phrase"] {
            let ran = laptop.command(&[command, format]).stdout(output()).output().unwrap();
            assert!(String::from_utf8_lossy(&ran.stderr).contains("`meshnode phrase`"), "{ran:?}");
        }
        let file = File::create(world.path("phrase.txt")).unwrap();
        assert!(laptop.command(&["phrase", "--json"]).stdout(file).status().unwrap().success());
        let saved: serde_json::Value =
            serde_json::from_reader(File::open(world.path("phrase.txt")).unwrap()).unwrap();
        assert_eq!(saved["recovery_phrase"].as_str().unwrap().split(' ').count(), 24);
        assert!(laptop.fails(&["phrase"]).contains("not kept"));
    }
}
