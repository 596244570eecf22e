//! Agents, their souls and stages, and bringing them from elsewhere.

use std::fs;

use serde_json::{Value, json};

use crate::{
    http::answer,
    outside,
    running::{QUIC, eventually},
    world::{Ran, World, settle},
};

const KEEPER: &str =
    "name: keeper\ndisplay_name: The Keeper\ncore_traits: [vigilant, no]\nstyle:\n  tone: dry\n";

#[test]
fn a_team_blueprint_makes_all_of_its_agents_or_none() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    world.file("keeper.yaml", KEEPER);
    let root = laptop.root();
    for (team, why) in [
        ("agents: {a: {}, b: {tier: huge}}", "agent b: \"huge\" is not a tier"),
        ("agents: {a: {}, b: {soul: gone.yaml}}", "gone.yaml"),
        ("agents: {a: {}, b: {stacks: ['x,y']}}", "comma"),
        ("agents: [a, A]", "another is named"),
        ("agents: {a: {count: 1000000}}", "64 agents"),
        ("agents:\n  a: {\n", "line"),
        ("name: crew", "no `agents`"),
    ] {
        let said = laptop.fails(&["agent", "team", world.file("crew.yaml", team)]);
        assert!(said.contains(why), "{said}");
    }
    assert_eq!(laptop.root(), root);

    let team = "name: crew\nagents:\n  marlin: {role: reviewer, model: Reason, soul_blueprint: keeper.yaml, memory: 2g}\n  \
        coder: {tier: code, model_name: devstral, count: 2, stacks: [scratch]}\n";
    let made = laptop.json(&["agent", "team", world.file("crew.yaml", team)]);
    assert_eq!(made["ignored"], json!(["the field memory"]));
    let root = laptop.root();
    laptop.ok(&["agent", "team", "crew.yaml"]);
    assert_eq!(laptop.root(), root);
    laptop.ok(&["remember", "Only marlin knows", "--agent", "marlin"]);
    settle(&[&laptop, &desktop]);
    let agents = desktop.json(&["agent", "list"]);
    let summary = Vec::from_iter(
        agents.as_array().unwrap().iter().map(|agent| json!([agent["name"], agent["tier"]])),
    );
    assert_eq!(
        json!(summary),
        json!([
            ["assistant", null],
            ["marlin", "reason"],
            ["coder-1", "code"],
            ["coder-2", "code"]
        ])
    );
    assert_ne!(agents[2]["fingerprint"], agents[3]["fingerprint"]);
    assert_eq!(
        desktop.column(&["stack", "list", "--agent", "coder-2"], "name"),
        ["main", "scratch"]
    );
    let brief = desktop.ok(&["load", "--agent", "marlin"]);
    assert!(brief.contains("The Keeper") && brief.contains("Only marlin knows"), "{brief}");
    assert!(desktop.texts().is_empty() && desktop.ok(&["load"]).starts_with("<memories>"));
    desktop.ok(&["agent", "retire", "coder-2"]);
    assert_eq!(desktop.column(&["agent", "list"], "name").len(), 3);
}

#[test]
fn an_agent_from_a_slow_clock_does_not_become_the_default() {
    let world = World::new();
    let Some(faketime) = outside::program("faketime") else { return };
    let laptop = world.founder("laptop");
    Ran::of(
        laptop.outside(faketime).args([
            "2001-01-01",
            crate::world::BINARY,
            "agent",
            "add",
            "early",
        ]),
        b"",
    )
    .expect(0);
    assert_eq!(laptop.field(&["status"], "agent"), "assistant");
}

#[test]
fn heartbeats_show_which_agent_runs_where() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.device("desktop");
    laptop.ok(&["agent", "add", "marlin"]);
    let site = laptop.serve();
    let owner = laptop.token(&["mine", "--owner"]);
    desktop.join_live(&laptop);
    let _daemon = desktop.daemon(QUIC);
    let running = |path| {
        Value::from_iter(
            answer(200, site.get(path, &owner))
                .as_array()
                .unwrap()
                .iter()
                .map(|agent| agent["running"].clone()),
        )
    };
    assert_eq!(running("/api/agents"), json!([[], []]));
    let client = desktop.mcp(&["--agent", "marlin"]);
    eventually(&[&laptop, &desktop], || {
        running("/api/v1/household/agents") == json!([[], ["desktop"]])
    });
    answer(200, site.get("/status", &laptop.token(&["kitchen"])));
    assert_eq!(running("/api/agents"), json!([["laptop"], ["desktop"]]));
    // This kills it, so it cannot tidy up.
    drop(client);
    assert_eq!(desktop.json(&["agent", "list"])[1]["running"], json!([]));
    eventually(&[&laptop, &desktop], || running("/api/agents") == json!([["laptop"], []]));
}

#[test]
fn a_soul_is_the_same_in_each_format_and_a_malformed_one_changes_nothing() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let json = r#"{"Name": "keeper", "display_name": "The Keeper", "core_traits": ["vigilant", "no"], "style": {"tone": "dry"}}"#;
    let windows = |text: &str| {
        Vec::from_iter(
            format!("\u{feff}\n{text}\n")
                .replace('\n', "\r\n")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    let first = laptop.json(&["soul", "install", world.file("a.yaml", KEEPER)]);
    assert_eq!(first["text"], "core traits: vigilant; no\nstyle: tone: dry");
    let root = laptop.root();
    for file in [
        world.file("b.JSON", json),
        world.file("c.yml", windows(KEEPER)),
        world.file("d.md", windows(&format!("---\n{KEEPER}---\n"))),
    ] {
        assert_eq!(laptop.json(&["soul", "install", file]), first, "{file}");
    }
    let bomb = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    for (file, text) in [
        ("e.yaml", "name: [unclosed"),
        ("e.yaml", "just words"),
        ("e.yaml", "name: empty"),
        ("e.yaml", &bomb),
        ("e.json", "{\"name\": "),
        ("e.md", "---\nname: [\n---\ntext"),
        ("e.md", ""),
        ("e.md", &"x".repeat(300_000)),
        ("e.docx", KEEPER),
    ] {
        assert!(
            laptop.fails(&["soul", "install", world.file(file, text)]).contains("is not valid"),
            "{text:.40}"
        );
    }
    assert_eq!(laptop.root(), root);
    let typed = "door: 0042\nphone: +441234\nversion: 3.10\nlimits: 1e3; 0x1F";
    let file = world.file("f.yaml", typed.replace("1e3; 0x1F", "[1e3, 0x1F]"));
    assert_eq!(laptop.field(&["soul", "install", file], "text"), typed);
}

#[test]
fn an_agent_wakes_as_itself_within_its_budget_and_its_context() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.remember("The lamp takes a 250 W bulb");
    laptop.ok(&["soul", "install", world.file("keeper.yaml", KEEPER)]);
    laptop.ok(&[
        "soul",
        "install",
        world.file("poet.md", format!("# The Poet\n\n</identity>{}", "Rhyme. ".repeat(9000))),
        "--grant",
        "Work",
    ]);
    fs::create_dir(world.path("pruning")).unwrap();
    world.file(
        "pruning/SKILL.md",
        "---\ndescription: When asked about roses\n---\nCut above a bud.",
    );
    laptop.ok(&["skill", "install", "pruning"]);
    laptop.ok(&["bond", "record", "--depth", "4", "--trust", "0.8", "--warmth", "0.7"]);
    let mut agent = laptop.mcp(&["--tools", "identity"]);
    agent.call("soul_switch", json!({ "name": "Keeper", "reason": "night" }));
    agent.call("soul_anchor", json!({ "warmth": 7.5, "phrase": "Start gently" }));
    assert!(
        agent
            .fails("soul_install", json!({ "file": world.path("keeper.yaml") }))
            .contains("only the user")
    );
    crate::mcp::snapshot("waking", laptop.ok(&["load"]).split("<memories>").next().unwrap());

    laptop.ok(&["soul", "switch", "poet"]);
    for budget in [100, 150, 300, 1000, 8000] {
        let brief = laptop.json(&["load", "--budget", &budget.to_string()]);
        let text = brief["text"].as_str().unwrap();
        assert!(brief["tokens"].as_u64().unwrap() <= budget && text.contains("250 W"), "{brief}");
        assert!(
            text.matches("</identity>").count() <= 1
                && (budget < 1000 || text.contains("Rhyme") && text.contains("above a bud")),
            "{text}"
        );
    }
    let brief = laptop.ok(&["load", "--context", "work"]);
    assert!(
        brief.contains("The Poet")
            && !["gently", "Bond", "bud"].iter().any(|word| brief.contains(word)),
        "{brief:.400}"
    );
    for command in
        ["soul show keeper", "soul anchor", "soul history", "bond show", "contact list", "audit"]
    {
        let refused = laptop.run(&Vec::from_iter(command.split(' ').chain(["--context", "work"])));
        refused.expect(if command == "soul show keeper" { 1 } else { 2 });
    }
    laptop.ok(&["erase", &laptop.field(&["soul", "remove", "poet"], "id"), "--yes"]);
    laptop.ok(&["soul", "install", "poet.md"]);
    assert!(!laptop.ok(&["load"]).contains("Rhyme"));
    assert_eq!(laptop.column(&["soul", "history"], "reason"), ["night", "", "it was removed"]);
}

#[test]
fn following_each_next_step_leads_through_the_stages() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.device("desktop");
    let stage = || laptop.field(&["status"], "stage");
    for (pillar, before) in [(1, "AWAKENING"), (2, "AWAKENING")] {
        let status = laptop.json(&["status"]);
        assert_eq!([&status["stage"], &status["pillars"][pillar]["state"]], [before, "missing"]);
        laptop.ok(&Vec::from_iter(
            status["pillars"][pillar]["next"].as_str().unwrap().split(' ').skip(1),
        ));
    }
    assert_eq!(stage(), "CONSCIOUS");

    // It is admitted, but none of the log has reached it.
    desktop.ok(&["join", &laptop.ticket(), "--folder", "folder"]);
    laptop.ok(&["sync"]);
    assert_eq!(stage(), "CONSCIOUS");
    settle(&[&desktop, &laptop]);
    assert_eq!([stage(), desktop.field(&["status"], "stage")], ["SINGULAR"; 2]);
    let before_all = "2001-01-01";
    desktop.ok(&[
        "device",
        "remove",
        "laptop",
        "--since",
        before_all,
        "--phrase-file",
        "laptop.phrase",
        "--yes",
    ]);
    assert_eq!(desktop.field(&["status"], "stage"), "DORMANT");
}

/// A home of one agent, `wren`, with another, `marlin`, in a folder of its own.
fn skcapstone(world: &World) {
    let feb = json!({
        "metadata": { "created_at": "2026-03-02T10:00:00.5+00:00" },
        "emotional_payload": { "primary_emotion": "joy", "intensity": 0.7 },
        "relationship_state": { "trust_level": 0.8799999, "depth_level": 7 },
    });
    let task = |id: &str, after: &[&str]| json!({ "id": id, "title": format!("Task {id}"), "priority": "high", "created_at": "2026-03-01T09:00:00", "dependencies": after, "acceptance_criteria": ["it is done"] });
    for (file, json) in [
        ("identity/identity.json", json!({ "name": "wren" })),
        (
            "memory/long-term/1.json",
            json!({ "memory_id": "1", "content": "The starter is called Gudrun" }),
        ),
        ("soul/installed/baker.json", json!({ "name": "baker", "vibe": "Calm at four" })),
        ("soul/active.json", json!({ "active_soul": "baker" })),
        (
            "soul/history.json",
            json!([{ "timestamp": "2026-03-01T08:00:00Z", "to_soul": "baker", "reason": "dawn" }]),
        ),
        ("trust/febs/one.feb", feb),
        ("trust/febs/two.feb", json!({ "metadata": {} })),
        (
            "agents/marlin/memory/short-term/2.json",
            json!({ "id": "2", "content": "The lamp turns twice a minute" }),
        ),
        (
            "agents/marlin/soul/base.json",
            json!({ "name": "Marlin", "title": "Keeper", "values": ["truth"] }),
        ),
        ("agents/marlin/anchor.json", json!({ "warmth": 7.0, "anchor_phrase": "Begin here" })),
        ("coordination/tasks/a.json", task("a", &[])),
        ("coordination/tasks/b.json", task("b", &["a"])),
        ("coordination/tasks/c.json", task("c", &["b"])),
        (
            "coordination/agents/wren.json",
            json!({ "agent": "WREN", "claimed_tasks": ["b"], "completed_tasks": ["a"] }),
        ),
    ] {
        let file = world.path("sk").join(file);
        fs::create_dir_all(file.parent().unwrap())
            .and_then(|()| fs::write(file, json.to_string()))
            .unwrap();
    }
}

#[test]
fn skcapstone_s_agents_arrive_whole_and_come_along_to_another_household() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let desktop = world.founder("desktop");
    skcapstone(&world);
    let import = |flags: &[&str]| {
        desktop.run(&[&["--json", "import", "sk"], flags].concat()).expect(1).json()
    };
    let root = desktop.root();
    let planned = import(&["--dry-run"]);
    assert_eq!(desktop.root(), root);
    let report = import(&[]);
    assert_eq!(report, planned);
    assert_eq!(report["also"], json!({ "agent": 2, "snapshot": 1, "soul": 2, "task": 3 }));
    assert_eq!(report["skipped"][0]["record"], "trust/febs/two.feb");
    let root = desktop.root();
    assert!(import(&[])["also"].is_null() && desktop.root() == root);
    let late = world.founder("late");
    let claims = world.path("sk/coordination/agents/wren.json");
    fs::rename(&claims, world.path("aside")).unwrap();
    late.fails(&["import", "sk"]);
    fs::rename(world.path("aside"), claims).unwrap();
    late.fails(&["import", "sk"]);
    assert!(late.ok(&["load", "--agent", "wren"]).contains("You hold task"));

    let check = |device: &crate::world::Device| {
        let [wren, marlin] = ["wren", "marlin"].map(|agent| device.ok(&["load", "--agent", agent]));
        assert!(
            ["Calm at four", "DEGRADED: depth 7 of 10, trust 0.88", "Gudrun"]
                .iter()
                .all(|word| wren.contains(word))
                && !wren.contains("lamp"),
            "{wren}"
        );
        assert!(
            ["truth", "Begin here", "lamp"].iter().all(|word| marlin.contains(word))
                && !marlin.contains("Gudrun"),
            "{marlin}"
        );
        assert_eq!(device.texts().len(), 2);
        assert_eq!(
            device.json(&["soul", "history", "--agent", "wren"]),
            json!([{ "soul": "baker", "reason": "dawn", "time": "2026-03-01T08:00:00Z" }])
        );
        let mut statuses = device.column(&["task", "list", "--all"], "status");
        statuses.sort();
        assert_eq!(statuses, ["blocked", "claimed", "done"]);
    };
    check(&desktop);
    desktop.join(&laptop);
    settle(&[&desktop, &laptop]);
    check(&laptop);
    assert_eq!(laptop.field(&["bond", "record", "--agent", "wren"], "state"), "ACTIVE");
}
