//! Evidence about code, and the goals that follow from it.

use serde_json::json;

use crate::{
    code_map::Repository,
    outside,
    world::{Ran, World},
};

/// A function with `count` branches.
fn branchy(name: &str, count: usize) -> String {
    format!(
        "def {name}(n):\n{}    return 0\n",
        String::from_iter((0..count).map(|n| format!("    if n == {n}:\n        return {n}\n")))
    )
}

#[test]
fn pytests_own_reports_show_what_ran_until_it_changes() {
    let world = World::new();
    let Some(python) = outside::python_with("pytest, coverage") else {
        return;
    };
    let code = branchy("sort", 16) + "\ndef spare():\n    return 1\n";
    let test = "from crop import sort\nimport pytest\n\n@pytest.mark.parametrize('n', [0, 1])\ndef test_sort(n):\n    assert sort(n) == 0\n";
    let Some(mut repo) = Repository::new(
        &world,
        &world.founder("laptop"),
        &[("crop.py", &code), ("test_crop.py", test)],
    ) else {
        return;
    };
    repo.world(&["scan"]);
    assert_eq!(
        (repo.each(&["gaps"], "kind"), repo.each(&["goals"], "kind")),
        (vec!["unreached".into(), "unseen".into()], vec!["complexity".into()])
    );
    for args in
        ["run --branch -m pytest --junitxml=junit.xml", "lcov -o lcov.info", "xml -o cobertura.xml"]
    {
        Ran::of(
            repo.device
                .outside(&python)
                .current_dir(&repo.top)
                .args(["-m", "coverage"])
                .args(args.split(' ')),
            b"",
        );
    }
    let [lcov, cobertura] = ["lcov.info", "cobertura.xml"].map(|report| {
        let read = repo.world(&["read", report]);
        json!([read["ran"], read["not_run"], repo.world(&["gaps"])])
    });
    assert!(
        lcov == cobertura && lcov[0] == 2 && lcov[1] == 1 && lcov[2][1]["untested"] == 29,
        "{lcov}\n{cobertura}"
    );
    assert_eq!(repo.each(&["goals"], "kind"), ["coverage_gap"]);
    for _ in 0..2 {
        repo.write("crop.py", code.clone() + &format!("# {}", repo.git(&["rev-parse", "HEAD"])));
        repo.commit("now");
    }
    repo.world(&["scan"]);
    assert!(repo.each(&["goals"], "evidence").concat().contains("three commits in 30 days"));

    // A report counts once. Three failures make a test unstable, and three passes mend that.
    let failing = std::fs::read_to_string(repo.top.join("junit.xml")).unwrap();
    assert!(
        repo.world(&["read", "junit.xml"])["failed"] == 1
            && repo.world(&["read", "junit.xml"])["repeated"] == true
    );
    let passing =
        "\u{feff}<testsuite><testcase classname='test_crop' name='test_sort[0]'/></testsuite>";
    let confidences = [&*failing, &failing, passing, passing, passing].into_iter().enumerate().map(
        |(run, report)| {
            repo.write("junit.xml", format!("{report}<!-- {run} -->"));
            repo.world(&["read", "junit.xml"]);
            repo.each(&["callers", "sort"], "confidence").concat()
        },
    );
    assert_eq!(Vec::from_iter(confidences), ["1.0", "0.6", "0.6", "0.6", "1.0"]);

    repo.write("crop.py", branchy("sort", 2));
    assert_eq!(
        (repo.each(&["gaps"], "kind"), repo.world(&["read", "lcov.info"])["stale"].take()),
        (vec!["unseen".into()], json!(["crop.py"]))
    );
    assert!(
        repo.run(&["world", "read", "crop.py"])
            .expect(1)
            .err
            .contains("not JUnit XML, LCOV or Cobertura")
    );
}

#[test]
fn a_change_is_felt_for_three_hops_and_what_has_stood_still_or_was_given_up_becomes_a_goal() {
    let world = World::new();
    let chain =
        "from root import f0\ndef f1(): f0()\ndef f2(): f1()\ndef f3(): f2()\ndef f4(): f3()\n";
    let Some(mut repo) = Repository::new(
        &world,
        &world.founder("laptop"),
        &[("root.py", "def f0(): pass\ndef old(): pass\n")],
    ) else {
        return;
    };
    repo.write("chain.py", chain);
    repo.commit("2020-01-01T00:00:00Z");
    repo.world(&["scan"]);
    let near = repo.world(&["believe", "f3", "It is quick"])["id"].take();
    repo.world(&["believe", "f4", "It is quick", "--from", "dynamic"]);
    let edit = |round: usize| {
        repo.write("root.py", format!("def f0(): return {round}\ndef old(): pass\n"));
        repo.world(&["scan"]);
    };
    edit(0);
    assert_eq!(repo.each(&["callees", "chain.py"], "confidence"), ["0.9", "0.9", "0.9", "1.0"]);
    assert_eq!(
        (repo.each(&["beliefs"], "confidence"), repo.world(&["goals"])),
        (vec!["0.855".into(), "0.8".into()], json!([]))
    );
    assert_eq!(
        ["contradict", "reinforce"]
            .map(|verb| repo.world(&[verb, near.as_str().unwrap()])["confidence"].take()),
        [json!(0.5985), json!(0.6386)]
    );
    (1..9).for_each(edit);
    assert_eq!(repo.each(&["goals"], "kind"), ["stale_artifact"]);

    (0..6).for_each(|number| drop(repo.world(&["believe", "old", &format!("Belief {number}")])));
    repo.write("root.py", "def f0(): return 8\n");
    repo.world(&["scan"]);
    assert!(
        repo.each(&["goals"], "kind").contains(&"decay_alert".to_owned())
            && repo.each(&["beliefs"], "id").len() == 2
    );
}

#[test]
fn a_goal_shows_its_reasons_goes_with_its_cause_and_is_not_proposed_once_its_like_are_dismissed() {
    let world = World::new();
    let code =
        String::from_iter((0..21).map(|n| format!("def f{n}(a): pass\ndef g{n}(): f{n}()\n")))
            + "def h(): g0()\n";
    let Some(repo) = Repository::new(&world, &world.founder("laptop"), &[("calls.py", &code)])
    else {
        return;
    };
    repo.world(&["scan"]);
    let first = repo.world(&["goals"])[0].take();
    assert_eq!(
        json!([first["kind"], first["target"], first["priority"], first["reasons"]]),
        json!(["contract_violation", "calls.f0", 6.0, { "impact": 2, "severity": 3.0, "likelihood": 1.0, "effort": 1 }])
    );
    for id in repo.each(&["goals", "--limit", "20"], "id") {
        assert_ne!(repo.world(&["goals"]), json!([]));
        repo.world(&["dismiss", &id]);
    }
    assert_eq!(
        (repo.world(&["goals"]), repo.each(&["goals", "--all", "--limit", "99"], "id").len()),
        (json!([]), 21)
    );
    repo.write("calls.py", code.replace("(a)", "()"));
    assert_eq!(repo.world(&["goals", "--all"]), json!([]));
}
