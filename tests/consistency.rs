//! What all commands have in common.

use crate::{running::avoid_midnight, world::World};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn an_empty_list_prints_nothing_for_a_script_and_says_so_to_a_person() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let nobody = world.device("nobody");
    let lists =
        "task contact token secret script plugin channel skill soul conversation job model world \
        goal belief message process conflicts quarantine"
            .split(' ')
            .map(|noun| format!("{noun} list"));
    let others = [
        "soul history",
        "bond history",
        "agent runs",
        "identity pattern list",
        "message peers",
        "message held",
    ];
    for command in lists.chain(others.map(str::to_owned)) {
        let ran = laptop.run(&words(&command)).expect(0);
        assert!(ran.out.is_empty() && !ran.err.is_empty(), "{command}: {ran:?}");
        assert_eq!(laptop.json(&words(&command)), serde_json::json!([]), "{command}");
        assert!(nobody.fails(&words(&command)).contains("`meshnode init`"), "{command}");
    }
    laptop.remember("The gate squeaks");
    assert!(laptop.run(&words("list --context work")).err.contains("granted to the context"));
}

#[test]
fn wrong_arguments_exit_with_2_and_wrong_names_with_1_and_a_next_step() {
    let world = World::new();
    let laptop = world.founder("laptop");
    for command in [
        "job add j -- true",
        "job add j --cron 61 -- true",
        "job add j --at soon -- true",
        "bond record",
        "consensus compare --question q a",
        "model add compatible",
        "list --context=",
        "summary add May --start 2026-05-31 --end 2026-05-01",
    ] {
        laptop.run(&words(command)).expect(2);
    }
    let may = laptop.field(&words("summary add May --start 2026-05-02 --end 2026-05-31"), "id");
    for change in ["--end 2026-05-01", "--start 2026-06-01"] {
        laptop.run(&words(&format!("edit {may} {change}"))).expect(2);
    }
    let mut abroad = laptop.clone();
    abroad.environment.push(("TZ", "EST5".into()));
    abroad
        .run(&words(&format!("edit {may} --start 2026-05-07T18:00 --end 2026-05-07T09:00")))
        .expect(2);
    abroad.ok(&words(&format!("edit {may} --start 2026-05-07T18:00 --end 2026-05-07")));
    laptop.ok(&words(&format!("edit {may} --start 2026-06-01 --clear end")));
    let note = laptop.remember("The gate squeaks");
    let task = laptop.field(&words("task add Oil"), "id");
    world.file("tool.json", r#"{"description": "Sing", "parameters": {"type": "object"}}"#);
    for (command, next) in [
        ("job show x", "job add"),
        ("plugin add x --schema tool.json -- ./gone", "its command"),
        ("skill show x", "skill install"),
        ("token remove x", "token add"),
        ("conversation show x", "meshnode chat"),
        ("agent show dead", "agent runs"),
        ("soul install x", "path exists"),
        ("device remove laptop", "meshnode invite"),
        (&format!("belief revise {note} Other"), "belief list"),
        (&format!("show {task}"), "a task's"),
        (&format!("show {task} --context work"), "meshnode search"),
        (&format!("goal complete {note}"), "goal list"),
    ] {
        let said = laptop.fails(&words(command));
        assert!(
            said.split_once("\nHint: ").is_some_and(|(_, hint)| hint.contains(next)),
            "{command}: {said}"
        );
    }
    world.file("laptop/config.toml", "\nrescan = 60\n");
    let said = laptop.fails(&["status"]);
    assert!(said.contains("line 2") && said.contains(r#"rescan = "1m""#), "{said}");
}

#[test]
fn times_and_names_are_read_alike_by_every_command() {
    avoid_midnight();
    let world = World::new();
    let laptop = world.founder("laptop");
    assert!(laptop.ok(&words("audit --since today --until today")).contains("laptop"));
    assert_eq!(laptop.ok(&["audit", "--until", "last year"]), "");
    let goal = laptop.field(&words("goal add Prune --end tomorrow --priority critical"), "id");
    assert_eq!(laptop.json(&["show", &goal])["priority"], 100);
    laptop.ok(&["job", "add", "once", "--at", "tomorrow 09:00", "--", "/bin/true"]);
    assert!(
        laptop.json(&words("job next once --limit 1"))[0].as_str().unwrap().ends_with("T09:00:00Z")
    );
    assert!(laptop.run(&words("agent add marlin --model typo")).expect(0).err.contains("typo"));
    world.file("laptop/models.toml", "typo = 1");
    laptop.ok(&words("agent add wren --model any"));
    world.file("laptop/models.toml", "");
    laptop.ok(&words("message send marlin Hello"));
    laptop.ok(&words("message send assistant Goodbye"));
    assert_eq!(laptop.column(&words("message list --with Marlin"), "text"), ["Hello"]);
    assert!(!laptop.ok(&words("edit --help")).contains("[default: 0.5]"));
}
