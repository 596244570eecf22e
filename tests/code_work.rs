//! The agent at work on code, with scripted replies.

use std::fs;

use serde_json::{Value, json};

use crate::{
    code_map::{Repository, each},
    outside,
    running::{Process, eventually},
    stand_in::{StandIn, Turn},
    world::{World, files_in},
};

const FILES: [(&str, &str); 2] = [
    ("sums.py", "def add(a, b):\n    return a + b\n\ndef double(n):\n    return add(n)\n"),
    ("check.py", "from sums import double\nassert double(2) == 4\n"),
];

fn edit(old: &str, new: &str) -> Turn {
    Turn::Call(vec![(
        "file_edit",
        json!({ "path": "sums.py", "old": old, "new": new }).to_string(),
    )])
}

fn set_up(world: &World) -> Option<(Repository, StandIn)> {
    outside::sandbox()?;
    let python = outside::python_with("sys")?;
    let laptop = world.founder("laptop");
    let repo = Repository::new(world, &laptop, &FILES)?;
    repo.world(&["scan"]);
    repo.world(&["set", "--test", &format!("touch left-by-test; {} check.py", python.display())]);
    Some((repo, laptop.answering(&[])))
}

impl Repository {
    /// All that the user has: the files, the index, the branches and the worktrees.
    fn everything(&self) -> (Vec<Vec<u8>>, String) {
        let files = files_in(&self.top).into_iter().filter(|file| {
            file.ends_with(".git/index") || !file.starts_with(self.top.join(".git"))
        });
        (
            files.map(|file| fs::read(file).unwrap()).collect(),
            self.git(&["for-each-ref"]) + &self.git(&["worktree", "list"]),
        )
    }
}

#[test]
fn a_goal_goes_from_its_proposal_to_a_branch_whose_tests_pass() {
    let world = World::new();
    let Some((repo, model)) = set_up(&world) else { return };
    repo.run(&["remember", "zqcanary private", "--local-only"]).expect(0);
    let id = repo.each(&["goals"], "id").remove(0);
    let done = || Turn::Say("Done.");
    assert!(repo.run(&["world", "run", &id]).expect(2).err.contains("--yes"));
    model.will([
        Turn::Say("Sure.\n## Phase 1\n1. Give add both arguments"),
        edit("add(n)", "add(n, 1)"),
        done(),
        edit("n, 1", "n, n"),
        done(),
    ]);
    let run = repo.world(&["run", &id, "--yes"]);
    assert_eq!(
        each(&run["steps"], "tool"),
        ["plan", "subtask", "file_edit", "tests", "subtask", "file_edit", "tests"]
    );
    let branch = run["branch"].as_str().unwrap();
    let prompts = Value::from(model.heard());
    assert!(
        prompts[0].to_string().contains("does not give `b`")
            && prompts[3].to_string().contains("AssertionError")
            && !prompts.to_string().contains("zqcanary")
    );
    assert_eq!(repo.git(&["diff", "main", branch]), run["diff"]);
    assert!(
        run["diff"].as_str().unwrap().contains("+    return add(n, n)")
            && !run["diff"].to_string().contains("left-by")
    );
    assert_eq!(
        (repo.git(&["status", "--porcelain"]), repo.world(&["goals"])),
        (String::new(), json!([]))
    );
    assert!(repo.run(&["search", "fit its parameters"]).out.contains("Make the calls"));
}

#[test]
fn a_failure_a_limit_or_a_crash_leaves_the_checkout_as_it_was() {
    let world = World::new();
    let Some((repo, model)) = set_up(&world) else { return };
    repo.write("check.py", "# not yet committed");
    let before = repo.everything();
    let plan = world.path("plan.md");
    model.will([Turn::Say("## Phase 1\n- Mend it")]);
    fs::write(&plan, repo.run(&["spec", "Mend", "double"]).expect(0).out.replace('\n', "\r\n"))
        .unwrap();
    let args = ["--yes", "agent", "run", "--plan", plan.to_str().unwrap()];
    let escape =
        Turn::Call(vec![("file_delete", json!({ "path": repo.top.join("sums.py") }).to_string())]);
    for (turns, flags, why) in [
        (
            vec![edit("add(n)", "add(n, 1)"), Turn::Say("Done.")],
            &[][..],
            "still fail after 2 rounds",
        ),
        (
            vec![edit("add(n)", "0"), Turn::Say("Done.")],
            &["--test", "sleep 600", "--time", "2s"],
            "limit of time",
        ),
        (vec![escape.clone(), Turn::Say("Done.")], &[], "changed nothing"),
        (
            vec![edit("add(n)", "0"), Turn::Say("Done.")],
            &["--test", "no-such-program"],
            "cannot be run",
        ),
        (vec![escape.clone()], &["--steps", "2"], "limit of steps"),
        (vec![escape], &["--tokens", "200"], "limit of tokens"),
    ] {
        model.will(turns);
        let said = repo.run(&[&args, flags].concat()).expect(1).err;
        assert!(said.contains(why) && repo.everything() == before, "{why}: {said}");
    }
    assert!(repo.each(&["goals"], "task").concat().contains("`file_delete` keeps failing"));

    model.heard();
    model.will([edit("add(n)", "0"), Turn::Hang]);
    let crashing = Process::spawn(repo.device.command(&args).current_dir(&repo.top));
    eventually(&[], || model.count() == 2);
    drop(crashing);
    assert_eq!(
        (repo.everything().0, repo.device.column(&["agent", "runs"], "status").remove(0)),
        (before.0.clone(), "interrupted".to_owned())
    );
    model.will([Turn::Say("Done.")]);
    repo.run(&args).expect(1);
    assert_eq!(repo.everything(), before);
}

#[test]
fn a_phases_subtasks_go_to_a_cloud_at_once_and_to_a_local_model_in_turn() {
    let world = World::new();
    let Some((repo, own)) = set_up(&world) else { return };
    let cloud = repo.device.add_stand_in("openai", "cloud", &[]);
    let plan = world.path(world.file("plan.md", "Tidy\n## 1\n- a\n- b\n- c\n## 2\n- d"));
    for (name, model, at_once) in [("cloud", &cloud, 3), ("own", &own, 1)] {
        model.will([Turn::Wait]);
        let mut run = Process::spawn(
            repo.device
                .command(&[
                    "--yes",
                    "agent",
                    "run",
                    "--model",
                    name,
                    "--plan",
                    plan.to_str().unwrap(),
                ])
                .current_dir(&repo.top),
        );
        let steps = || {
            repo.device.json(&["agent", "show", &repo.device.column(&["agent", "runs"], "id")[0]])["steps"].as_array().map_or(0, Vec::len)
        };
        eventually(&[], || model.count() >= at_once && steps() == 4);
        assert_eq!(model.count(), at_once);
        model.will([Turn::Say("Tidied.")]);
        run.0.wait().unwrap();
        assert!(model.heard()[3].to_string().contains("Already done: Tidied."));
    }
}

#[test]
fn a_goal_runs_unasked_only_once_that_is_earned_and_switched_on() {
    let world = World::new();
    let Some((mut repo, model)) = set_up(&world) else { return };
    repo.write(
        "sums.py",
        FILES[0].1.to_owned()
            + &String::from_iter(
                (0..20).map(|n| format!("def f{n}(a): pass\ndef g{n}(): f{n}()\n")),
            ),
    );
    repo.commit("now");
    let earned = || repo.world(&["run", "--earned", "--yes"]);
    repo.world(&["set", "--autonomy", "on"]);
    assert_eq!(earned(), Value::Null);
    for goal in repo
        .world(&["goals", "--limit", "99"])
        .as_array()
        .unwrap()
        .iter()
        .filter(|goal| goal["target"] != "sums.add")
    {
        repo.world(&["accept", goal["id"].as_str().unwrap()]);
    }
    repo.world(&["set", "--autonomy", "off"]);
    assert_eq!((earned(), model.count()), (Value::Null, 0));

    repo.world(&["set", "--autonomy", "on"]);
    repo.run(&["job", "add", "mend", "--cron", "@daily", "--task", "Mend double"]).expect(0);
    for job in repo.device.column(&["job", "list"], "name") {
        model.will([Turn::Say("No plan."), edit("add(n)", "add(n, n)"), Turn::Say("Done.")]);
        repo.run(&["job", "run", &job]).expect(0);
    }
    assert_eq!(repo.device.column(&["agent", "runs"], "status"), ["passed"; 2]);
}

#[test]
fn the_owner_s_program_can_plan_and_run_work_in_a_folder_that_it_names() {
    let world = World::new();
    let Some((repo, model)) = set_up(&world) else { return };
    let laptop = world.device("laptop");
    let directory = &repo.top;
    let python = outside::python_with("sys").unwrap();
    let test = format!("{} check.py", python.display());
    let set =
        laptop.call_as_owner("code_project_set", json!({ "directory": directory, "test": test }));
    assert_eq!(set["output"]["test"], test, "{set}");

    model.will([Turn::Say("## Phase 1\n- Mend it")]);
    let spec =
        laptop.call_as_owner("spec", json!({ "directory": directory, "task": "Mend double" }));
    let input = json!({ "directory": directory, "plan": spec["output"]["plan"] });

    let line = json!({ "operation": "agent_run", "input": input }).to_string();
    assert_eq!(laptop.piped(&["call"], &line).json()["error"]["kind"], "forbidden");
    let unsandboxed =
        laptop.call_as_owner("agent_run", json!({ "task": "Mend", "no_sandbox": true }));
    assert_eq!(unsandboxed["error"]["message"], "no property is named \"no_sandbox\"");

    model.will([edit("add(n)", "add(n, n)"), Turn::Say("Done.")]);
    let run = laptop.call_as_owner("agent_run", input);
    assert!(run["output"]["diff"].to_string().contains("+    return add(n, n)"), "{run}");

    let id = repo.each(&["goals", "--all"], "id").remove(0);
    model.will([
        Turn::Say("## Phase 1\n- Mend it"),
        edit("add(n)", "add(n, n)"),
        Turn::Say("Done."),
    ]);
    let runs = laptop.call_as_owner("code_goal_run", json!({ "directory": directory, "id": id }));
    assert!(runs["output"].to_string().contains("+    return add(n, n)"), "{runs}");
}
