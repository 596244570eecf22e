//! What people see.

use std::{fmt::Write, fs, io::Read, process::Stdio};

use crate::{
    pairing::on_terminal,
    world::{Device, Ran, World, conversation},
};

/// Commands and all that they print.
#[derive(Default)]
pub struct Transcript(String);

impl Transcript {
    pub fn run(&mut self, device: &Device, args: &[&str]) {
        let ran = device.run(args);
        let exit = ran
            .code
            .filter(|&code| code != 0)
            .map(|code| format!("[exit {code}]\n"))
            .unwrap_or_default();
        let printed =
            format!("{}$ meshnode {}\n{}{}{exit}", device.name, args.join(" "), ran.out, ran.err);
        writeln!(
            self.0,
            "{}",
            printed.replace(device.home.parent().unwrap().to_str().unwrap(), "~")
        )
        .unwrap();
    }

    pub fn check(self, name: &str) {
        let filters = vec![
            (r"mesh[a-z2-7]{100,}", "[ticket]"),
            (r"\b[0-9a-f]{32,}\b", "[hash]"),
            (r"\b[0-9A-F]{40}\b", "[fingerprint]"),
            (r"\b[0-9a-f]{12}\b", "[id]"),
            (r"\d{4}-\d\d-\d\d \d\d:\d\d", "[time]"),
            (r"\d{4}-\d\d-\d\d", "[date]"),
            (r"(?m)^    ([a-z]+ ){7}[a-z]+$", "    [eight words]"),
        ];
        insta::with_settings!({ filters => filters, omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(name, self.0);
        });
    }
}

#[test]
fn the_first_five_minutes_read_well() {
    let world = World::new();
    let mut seen = Transcript::default();
    let laptop = world.device("laptop");
    let desktop = world.device("desktop");
    seen.run(&laptop, &["init", "--device", "laptop"]);
    seen.run(&laptop, &["remember", "The boiler is a BX-20417", "--tag", "home"]);
    let id = &laptop.column(&["search", "boiler"], "id")[0][..12];
    seen.run(&laptop, &["search", "boiler"]);
    seen.run(&laptop, &["invite", "--folder", "folder"]);
    seen.run(&desktop, &["join", &laptop.ticket(), "--folder", "folder", "--device", "desktop"]);
    seen.run(&laptop, &["sync"]);
    seen.run(&desktop, &["sync"]);
    seen.run(&laptop, &["edit", id, "The boiler is a BX-20418"]);
    seen.run(
        &desktop,
        &["edit", id, "The boiler is a BX-20419", "--importance", "0.9", "--tag", "heat"],
    );
    seen.run(&desktop, &["sync"]);
    seen.run(&laptop, &["sync", "pull"]);
    for args in [
        &["sync", "status"][..],
        &["device", "list"],
        &["status"],
        &["conflicts"],
        &["show", id],
        &["conflicts", "settle", id, "--keep", "2"],
        &["forget", id],
        &["search", "boiler"],
        &["recover", id],
        &["history", id],
        &["log", "--limit", "7"],
        &["verify", id],
        &["verify"],
        &["replay"],
    ] {
        seen.run(&laptop, args);
    }
    seen.check("first_five_minutes");
}

#[test]
fn errors_say_what_to_do() {
    let world = World::new();
    let mut seen = Transcript::default();
    seen.run(&world.device("nobody"), &["search", "anything"]);
    let laptop = world.founder("laptop");
    for args in [
        &["init"][..],
        &["show", "0123abcd"],
        &["show", "boiler"],
        &["remember", "x", "--importance", "7"],
        &["remember", "x", "--agent", "asistant"],
        &["list", "--stack", "work"],
        &["search", "x", "--at", "01/02/2024"],
        &["import", "missing.jsonl"],
        &["import", world.file("bad.jsonl", "{\"text\": \"good\", \"mood\": 1}\n{\"text\": \"cut")],
        &["sync"],
        &["verify", "0123abcd"],
    ] {
        seen.run(&laptop, args);
    }
    world.file("laptop/config.toml", "# mine\r\n\r\nstack = \"main\"\r\nagnet = \"assistant\"\r\n");
    seen.run(&laptop, &["status"]);
    seen.check("errors");
}

#[test]
fn every_command_has_help_with_an_example() {
    let world = World::new();
    let nobody = world.device("nobody");
    let mut seen = Transcript::default();
    seen.run(&nobody, &["--help"]);
    let help = nobody.ok(&["--help"]);
    let listed = help.lines().take_while(|line| *line != "Options:");
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split_once(' '));
    for (command, summary) in commands.filter(|(command, _)| !command.is_empty()) {
        let help = nobody.ok(&[command, "--help"]);
        assert!(help.starts_with(summary.trim()), "{help}");
        assert!(help.contains(&format!("  meshnode {command}")), "{help}");
    }
    seen.check("help");
}

#[test]
fn flags_beat_the_environment_which_beats_the_config() {
    let world = World::new();
    let laptop = world.founder("laptop");
    world.file("laptop/config.toml", "\u{feff}agent = 'from-config'\n");
    let said = |env: &[(&str, &str)], args: &[&str]| {
        Ran::of(laptop.command(args).envs(env.iter().copied()), b"").err
    };
    assert!(said(&[], &["list"]).contains("from-config"));
    assert!(said(&[("MESHNODE_AGENT", "from-env")], &["list"]).contains("from-env"));
    assert!(
        said(&[("MESHNODE_AGENT", "from-env")], &["list", "--agent", "from-flag"])
            .contains("from-flag")
    );
    laptop.ok(&["list", "--agent", "ASSISTANT"]);
}

#[test]
fn the_default_home_is_the_same_from_any_directory() {
    let world = World::new();
    let nobody = world.device("nobody");
    fs::create_dir(world.path("elsewhere")).unwrap();
    let run = |directory, args| {
        Ran::of(
            nobody.command(args).env_remove("MESHNODE_HOME").current_dir(world.path(directory)),
            b"",
        )
        .expect(0)
    };
    run(".", &["init"]);
    run(".", &["sync", "add-backend", "folder", "relative"]);
    run("elsewhere", &["remember", "one home"]);
    run("elsewhere", &["sync"]);
    assert!(run(".", &["search", "home"]).out.contains("one home"));
    assert_eq!(fs::read_dir(world.path("elsewhere")).unwrap().count(), 0);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let nasty = "alarm \x1b]0;owned\x07 \x1b[2J \u{9b}31m \r \x08 \x7f \u{202e}";
    let line = serde_json::json!({ "text": nasty, "tags": [nasty], "source": nasty, "thread": nasty, "ref": nasty, nasty: 1 });
    let file = world.file(
        "nasty.jsonl",
        format!("{line}\n{}", serde_json::json!({ "text": "x", "time": nasty })),
    );
    let mut printed = vec![laptop.run(&["import", file])];
    let id = laptop.column(&["search", "alarm"], "id").remove(0);
    crate::world::settle(&[&laptop, &desktop]);
    for device in [&laptop, &desktop] {
        device.ok(&["edit", &id, &format!("{nasty} {}", device.name)]);
    }
    crate::world::settle(&[&laptop, &desktop]);
    let commands =
        ["search alarm", "list", "show ID", "history ID", "conflicts", "verify ID", "export"];
    for command in commands.map(|command| command.replace("ID", &id)) {
        for command in [format!("{command} --json"), command] {
            printed.push(laptop.run(&command.split(' ').collect::<Vec<_>>()).expect(0));
            printed.extend(on_terminal(&laptop, &command, ""));
        }
    }
    for ran in printed {
        let text = format!("{}{}", ran.out, ran.err).replace("\r\n", "\n");
        let raw = ["\x1b]", "\x1b[2J", "\x07", "\u{9b}", "\r", "\x08", "\x7f", "\u{202e}"];
        assert!(text.contains("owned") && !raw.iter().any(|raw| text.contains(raw)), "{text:?}");
    }
    assert_eq!(laptop.json(&["show", &id])["source"], nasty);
}

#[test]
fn colour_and_tables_are_for_terminals_only() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let id = laptop.remember(&"long ".repeat(100));
    let piped = laptop.ok(&["list"]);
    assert!(
        piped.starts_with(&format!("{}\t", &id[..12]))
            && piped.len() > 500
            && !piped.contains('\x1b')
    );
    let Some(shown) = on_terminal(&laptop, "list", "") else { return };
    assert!(["\x1b[", "TIME", "…"].iter().all(|part| shown.out.contains(part)), "{shown:?}");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.ok(&["import", world.file("turns.jsonl", conversation(3000))]);
    for args in
        [&["export"][..], &["log"], &["log", "--json"], &["search", "marmalade", "--limit", "3000"]]
    {
        let mut child =
            laptop.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}
