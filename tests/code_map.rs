//! The map of code: scanning, resolving, and questions on any device.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    outside,
    session::Session,
    world::{Device, Ran, World, settle},
};

/// A git repository, and a device that works in it.
pub struct Repository {
    pub top: PathBuf,
    pub device: Device,
    git: PathBuf,
}

impl Repository {
    /// One with these files committed, or `None` after saying that the test is skipped.
    pub fn new(world: &World, device: &Device, files: &[(&str, &str)]) -> Option<Self> {
        let mut it = Self {
            top: world.path("orchard"),
            device: device.clone(),
            git: outside::program("git")?,
        };
        it.device
            .environment
            .push(("PATH", format!("{}:/usr/bin:/bin", it.git.parent().unwrap().display()).into()));
        files.iter().for_each(|(path, text)| it.write(path, text));
        it.git(&["init", "--initial-branch=main"]);
        it.commit("now");
        Some(it)
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.top.join(path).parent().unwrap()).unwrap();
        fs::write(self.top.join(path), text).unwrap();
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.device.outside(&self.git);
        Ran::of(
            git.current_dir(&self.top)
                .args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"])
                .args(args),
            b"",
        )
        .expect(0)
        .out
    }

    /// Commits everything, `now` or at an ISO date.
    pub fn commit(&mut self, when: &str) {
        self.device
            .environment
            .extend((when != "now").then(|| ("GIT_COMMITTER_DATE", when.into())));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message=work"]);
        self.device.environment.retain(|(name, _)| *name != "GIT_COMMITTER_DATE");
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(self.device.command(args).current_dir(&self.top), b"")
    }

    /// The result of `meshnode world`.
    #[track_caller]
    pub fn world(&self, args: &[&str]) -> Value {
        self.run(&[&["--json", "world"], args].concat()).expect(0).json()
    }

    /// One field of each item of that, with a `?` after a guess.
    #[track_caller]
    pub fn each(&self, args: &[&str], field: &str) -> Vec<String> {
        each(&self.world(args), field)
    }
}

pub fn each(list: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| {
        format!(
            "{}{}",
            value[field].to_string().trim_matches('"'),
            if value["guess"] == true { "?" } else { "" }
        )
    };
    list.as_array().unwrap().iter().map(text).collect()
}

const PYTHON: [(&str, &str); 5] = [
    ("src/farm/__init__.py", "from .trees import Pear as Fruit\nfrom . import tools\n"),
    (
        "src/farm/tools.py",
        "def cut(depth, *, clean=True):\n    return depth\n\ndef idle():\n    pass\n",
    ),
    (
        "src/farm/trees.py",
        "from .tools import cut as snip\n\nclass Tree:\n    def __init__(self, age):\n        self.age = age\n    def prune(self):\n        return snip(1)\n\nclass Pear(Tree):\n    def ripen(self):\n        self.prune()\n",
    ),
    (
        "src/farm/year.py",
        "import farm.tools\nfrom farm import Fruit\n\ndef spring(trees: list['Fruit'], snip, stray):\n    for tree in trees:\n        tree.ripen()\n    snip(2)\n    stray.prune()\n    farm.tools.cut(3)\n    return Fruit(1)\n",
    ),
    (
        "tests/test_year.py",
        "from farm.year import spring\n\ndef test_spring():\n    spring([], None, None).ripen()\n",
    ),
];

#[test]
fn calls_are_resolved_through_imports_aliases_reexports_and_inheritance_in_each_language() {
    let world = World::new();
    let mut files = PYTHON.to_vec();
    files.extend([
        ("shed/Cargo.toml", "[package]\nname = 'tool-shed'"),
        ("shed/src/lib.rs", "mod saw;\npub use saw::{Saw as Blade, Sharp};\n"),
        ("shed/src/saw.rs", "pub struct Saw { pub hone: u8 }\npub trait Sharp { fn hone(&self); fn keep(&self) { self.hone() } }\nimpl Sharp for Saw { fn hone(&self) {} }\nimpl Saw { pub fn new() -> Option<Self> { None } }\n"),
        ("app/src/main.rs", "use tool_shed::*;\nfn main() {\n let saw = Blade::new().unwrap();\n saw.keep();\n assert!(Some(saw).map(|it| it.hone).is_some(), \"{:?}\", saw.hone());\n}\n"),
        ("web/base.ts", "export class Base { constructor(protected n: number) {} draw(): this { return this } }\nexport default function tidy(a: number, b?: string) {}\n"),
        ("web/index.ts", "export * from './base.js';\nexport { default as sweep } from './base';\n"),
        ("web/view.tsx", "import { Base as B, sweep } from '.';\nclass View extends B { show() { super.draw() } }\nconst Row = () => <p/>;\nexport const page = () => { new View(1).draw().show(); sweep(1); return <Row/> };\n"),
        ("web/old.js", "const { help } = require('./helpers');\nfunction go() { help(1, 2) }\n"),
        ("web/helpers.js", "function help() {}\nmodule.exports = { help };\n"),
    ]);
    let Some(repo) = Repository::new(&world, &world.founder("laptop"), &files) else { return };
    assert_eq!(repo.world(&["scan", "."])["files"], 13);
    for (caller, callees) in [
        (
            "spring",
            "farm.trees.Pear.ripen farm.tools.cut farm.trees.Pear farm.trees.Tree.__init__ farm.trees.Tree.prune?",
        ),
        ("Pear.ripen", "farm.trees.Tree.prune"),
        ("test_spring", "farm.trees.Pear.ripen farm.year.spring"),
        (
            "app/src/main.rs:main",
            "tool_shed::saw::Saw::new tool_shed::saw::Sharp::keep tool_shed::saw::Saw::hone",
        ),
        (
            "page",
            "web/view.View.show web/base.Base.draw web/view.View web/base.Base.constructor web/base.tidy web/view.Row",
        ),
        ("View.show", "web/base.Base.draw"),
        ("web/old.js:2", "web/helpers.help"),
    ] {
        assert_eq!(repo.each(&["callees", caller], "symbol").join(" "), callees, "{caller}");
    }
    assert_eq!(
        repo.each(&["callers", "Saw::hone"], "symbol"),
        ["app::src::main::main", "tool_shed::saw::Sharp::keep?"]
    );
    let first = repo.world(&["callers", "cut"])[0].take();
    assert_eq!(
        json!([first["symbol"], first["file"], first["line"]]),
        json!(["farm.trees.Tree.prune", "src/farm/trees.py", 7])
    );
    assert_eq!(
        [repo.world(&["contracts"]), repo.world(&["goals"]), repo.world(&["cycles"])],
        [json!([]), json!([]), json!([])]
    );
    assert!(
        repo.run(&["world", "callers", "hone"])
            .expect(1)
            .err
            .contains("tool_shed::saw::Saw::hone, tool_shed::saw::Sharp::hone")
    );
    assert!(repo.world(&["graph", "spring"])["graph"].as_str().unwrap().contains("-.->"));
    assert!(
        repo.world(&["graph", "--format", "dot"])["graph"]
            .as_str()
            .unwrap()
            .contains("[label=\"farm.tools\"]")
    );
}

#[test]
fn another_device_answers_from_the_log_for_each_branch_and_for_the_past() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let Some(mut repo) = Repository::new(&world, &laptop, &PYTHON) else { return };
    let events = || laptop.json(&["status"])["events"].as_u64().unwrap();
    assert_eq!(repo.world(&["scan"])["new_stack"], "orchard");
    let before = events();
    let then = laptop.column(&["log", "--limit", "1"], "id").remove(0);
    repo.write("src/farm/tools.py", PYTHON[1].1.replace('\n', "\r\n"));
    assert_eq!((repo.world(&["scan", "src"])["changed"].take(), events()), (json!(0), before));

    repo.git(&["switch", "--create=lazy"]);
    repo.write("src/farm/year.py", "from .tools import idle\ndef spring(*all):\n    idle()\n");
    repo.commit("now");
    repo.world(&["scan"]);
    // One outline, the branch's tree, and the project's list of branches.
    assert_eq!(events(), before + 3);
    repo.git(&["clone", "--branch=main", ".", "../elsewhere"]);
    repo.top = world.path("elsewhere");
    assert_eq!(repo.world(&["scan"])["project"], "orchard");
    fs::remove_dir_all(world.path("orchard")).unwrap();

    settle(&[&laptop, &desktop]);
    let callers = |flags: &[&str]| {
        desktop.column(
            &[&["world", "callers", "idle", "--project", "Orchard"], flags].concat(),
            "symbol",
        )
    };
    assert_eq!(callers(&["--branch", "lazy"]), ["farm.year.spring"]);
    assert!(callers(&["--branch", "main"]).is_empty() && callers(&["--at", &then]).is_empty());
    assert!(
        desktop.fails(&["world", "callers", "idle"]).contains("--project with one of: orchard")
    );
}

#[test]
fn the_impact_of_a_diff_has_its_callers_its_tests_and_the_calls_that_no_longer_fit() {
    let world = World::new();
    let Some(repo) = Repository::new(&world, &world.founder("laptop"), &PYTHON) else { return };
    repo.world(&["scan"]);
    assert_eq!(repo.world(&["impact"])["affected"], json!([]));
    repo.write("src/farm/tools.py", PYTHON[1].1.replace("depth, *", "depth, angle, *"));
    let mut agent =
        Session::start(repo.device.command(&["mcp", "--tools", "code"]).current_dir(&repo.top));
    let impact = agent.call("code_impact", json!({}));
    assert_eq!(impact["changed"], json!(["farm.tools.cut"]));
    assert_eq!(
        each(&impact["affected"], "symbol"),
        [
            "farm.trees.Tree.prune",
            "farm.year.spring",
            "farm.trees.Pear.ripen",
            "tests.test_year.test_spring"
        ]
    );
    assert_eq!(each(&impact["misfits"], "problem"), ["it does not give `angle`"; 2]);

    repo.write("src/farm/tools.py", "from .year import spring\ndef idle():\n    pass\n");
    let impact = repo.world(&["impact", "--depth", "1"]);
    assert_eq!(
        (impact["removed"].clone(), each(&impact["affected"], "line")),
        (json!(["farm.tools.cut"]), vec!["7".to_owned(), "9".to_owned()])
    );
    assert!(
        repo.world(&["cycles"])[0]["symbols"].as_array().unwrap().contains(&json!("farm.year"))
    );
    assert_eq!(repo.each(&["hotspots", "--limit", "1"], "symbol"), ["farm.year.spring"]);
}

#[test]
fn what_is_not_sound_code_is_reported_and_passed_over() {
    let world = World::new();
    let files = [
        ("good.py", "def one():\n    two()\ndef two(): pass\n"),
        (".gitignore", "made/\n"),
        ("made/x.py", "def hidden(): pass"),
    ];
    let Some(repo) = Repository::new(&world, &world.founder("laptop"), &files) else { return };
    let odd: [(_, Vec<u8>, _); 5] = [
        ("binary.rs", b"fn \0".into(), "binary"),
        ("broken.py", b"def fine(): pass\ndef (:\n".into(), "line 2 does not parse"),
        ("huge.ts", "a;\n".repeat(400_000).into(), "over 1 MiB"),
        ("latin.py", b"# caf\xe9".into(), "not UTF-8"),
        ("loop", Vec::new(), "link"),
    ];
    odd[..4].iter().for_each(|(path, bytes, _)| repo.write(path, bytes));
    symlink(".", repo.top.join("loop")).unwrap();
    repo.write("deep.js", format!("{}1{}", "f(\n".repeat(5000), ")".repeat(5000)));
    repo.write("chain.rs", format!("fn f() {{ a{} }}", "\n.b()".repeat(5000)));
    let scanned = repo.world(&["scan"]);
    assert_eq!(each(&scanned["skipped"], "file"), odd.each_ref().map(|case| case.0));
    assert!(
        each(&scanned["skipped"], "reason")
            .iter()
            .zip(&odd)
            .all(|(reason, case)| reason.contains(case.2)),
        "{scanned}"
    );
    assert_eq!(repo.each(&["callers", "two"], "symbol"), ["good.one"]);
    assert!(
        repo.world(&["callers", "fine"]) == json!([])
            && repo.run(&["world", "callers", "hidden"]).code == Some(1)
    );
}

#[test]
fn ordinary_idioms_break_no_contract_and_hide_no_impact() {
    let python = "from dataclasses import dataclass\nLIMIT = 3\ndef deco(f):\n    def wrapper(): return f()\n    return wrapper\n@deco\ndef lim(): return LIMIT\n\
        class Base:\n    def __init__(self): pass\n    def step(self): pass\nclass A(Base): pass\nclass B(Base):\n    def step(self, n): pass\nclass C(A, B): pass\n\
        @dataclass\nclass D(Base):\n    x: int\ndef use():\n    D(1)\n    C().step([lim for lim in ()])\n    lim()\n";
    let rust = "enum E { A }\nstruct S;\nimpl E { fn name(&self) {} }\nimpl S { fn take(&self, n: u8) {} fn go(&self, n: u8) {} }\n\
        fn all(o: Option<S>) { E::A.name(); S.go(1); o.take(); }\n";
    let script = "import { f } from './index';\nit('a', () => { const f = () => 1; f() });\nexport const Button = memo(() => { f(1) });\nfunction Page() { return <Button/> }\n";
    let world = World::new();
    let modules = Vec::from_iter((0..40).map(|n| format!("src/m{n}.rs")));
    let library =
        String::from_iter((0..40).map(|n| format!("mod m{n}; pub use m{n}::*;\n"))) + rust;
    let mut files = vec![
        ("app.py", python),
        ("test_app.py", "from app import lim\ndef test_lim(): lim()\n"),
        ("src/lib.rs", &library),
    ];
    files.extend([
        ("ui.tsx", script),
        ("index.ts", "export { f } from './f'"),
        ("f.ts", "export function f(n: number) {}"),
    ]);
    files.extend(modules.iter().map(|module| {
        (
            &**module,
            "use crate::*; use a::b::*; use c::d::*; use e::f::*;\nfn own() { all(None); other() }",
        )
    }));
    let Some(repo) = Repository::new(&world, &world.founder("laptop"), &files) else { return };
    repo.world(&["scan"]);
    assert_eq!(
        (repo.world(&["contracts"]), repo.each(&["callers", "all"], "symbol").len()),
        (json!([]), 40)
    );
    assert_eq!(
        repo.each(&["callees", "app.use"], "symbol"),
        ["app.D", "app.B.step", "app.C", "app.Base.__init__", "app.lim"]
    );
    for (path, old, new, affected) in [
        ("app.py", "= 3", "= 4", "test_app.test_lim?"),
        ("app.py", "@deco", "@other", "test_app.test_lim"),
        ("app.py", "return f()", "return 1", "test_app.test_lim?"),
        ("index.ts", "export { f }", "export { g }", "ui.Page"),
    ] {
        repo.write(path, fs::read_to_string(repo.top.join(path)).unwrap().replace(old, new));
        let found = each(&repo.world(&["impact"])["affected"], "symbol");
        assert!(found.iter().any(|name| name == affected), "{new}: {found:?}");
        repo.git(&["checkout", "."]);
    }
}
