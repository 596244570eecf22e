//! What it costs to map code, and to ask the map.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    measure::{Bench, Cost},
    table,
};

/// Copies the Python files below `from`, and returns how many lines they have. Each copy ends in
/// a comment with `mark`, so that no two copies have the same text.
fn copy(from: &Path, to: &Path, mark: usize) -> usize {
    fs::create_dir_all(to).unwrap();
    let mut lines = 0;
    for entry in fs::read_dir(from).unwrap().flatten() {
        let source = entry.path();
        let target = to.join(entry.file_name());
        if source.is_dir() {
            lines += copy(&source, &target, mark);
        } else if source.extension().is_some_and(|extension| extension == "py") {
            let text = fs::read_to_string(source).unwrap();
            fs::write(target, format!("{text}# {mark}\n")).unwrap();
            lines += text.lines().count();
        }
    }
    lines
}

/// A folder of code to scan.
struct Project {
    folder: &'static str,
    lines: usize,
    /// The file that is edited between scans.
    edited_file: PathBuf,
    /// How often each thing is measured.
    runs: usize,
}

pub fn report(package: &Path) {
    let bench = Bench::new();
    let name = package.file_name().unwrap();
    let single = bench.path("one").join(name);
    let lines = copy(package, &single, 0);
    let copies = 1_000_000_usize.div_ceil(lines);
    for mark in 0..copies {
        copy(package, &bench.path(&format!("many/{mark}")).join(name), mark);
    }

    let edited_file = single.join("__init__.py");
    measure(&bench, Project { folder: "one", lines, edited_file, runs: 11 });
    let edited_file = bench.path("many/0").join(name).join("__init__.py");
    measure(&bench, Project { folder: "many", lines: lines * copies, edited_file, runs: 3 });
}

fn measure(bench: &Bench, project: Project) {
    let Project { folder, lines, edited_file, runs } = project;
    table::heading(&format!("{lines} lines, median of {runs}"));
    let scan = |home: &str| bench.run(home, &["world", "scan", folder]).0;
    let homes: Vec<_> = (0..runs).map(|run| format!("{folder}-{run}")).collect();
    for home in &homes {
        bench.run(home, &["init"]);
    }
    table::row("the first scan", Cost::median(homes.iter().map(|home| scan(home))), "");

    let home = &homes[0];
    let rescan = |run| {
        let text = fs::read_to_string(&edited_file).unwrap();
        fs::write(&edited_file, format!("{text}\ndef edited():\n    return {run}\n")).unwrap();
        scan(home)
    };
    table::row("a scan after one edit", Cost::median((0..runs).map(rescan)), "");
    let callers = |_| bench.run(home, &["world", "callers", "edited", "--project", folder]).0;
    table::row("`world callers`, from the log", Cost::median((0..runs).map(callers)), "");
}
