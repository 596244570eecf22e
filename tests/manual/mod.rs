//! The README and the docs: their examples run, and the commands that they name exist.

use std::{collections::BTreeSet, fs, os::unix::fs::symlink, path::PathBuf};

use crate::{
    lab::Lab,
    other_languages::source,
    outside,
    world::{BINARY, Ran, World, files_in},
};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let pages = files_in(&source("docs")).into_iter().chain([source("README.md")]);
    pages
        .filter(|page| page.extension() == Some("md".as_ref()))
        .map(|page| (page.clone(), fs::read_to_string(page).unwrap()))
}

#[test]
fn every_page_s_examples_run_in_order() {
    let needed = ["bash", "curl", "git", "gpg", "python3"].map(outside::program);
    let Some(needed) = needed.into_iter().collect::<Option<Vec<_>>>() else { return };
    let mut failures = String::new();
    for (page, text) in pages() {
        let blocks = text.split("```").filter_map(|block| block.strip_prefix("sh\n"));
        let examples = Vec::from_iter(blocks.flat_map(str::lines));
        if examples.is_empty() {
            continue;
        }
        let world = World::new();
        let Some(mut lab) = Lab::new() else { return };
        let laptop = lab.device(&world, "laptop");
        let bin = world.path("bin");
        fs::create_dir(&bin).unwrap();
        for program in needed.iter().chain([&BINARY.into()]) {
            symlink(program, bin.join(program.file_name().unwrap())).unwrap();
        }
        let mut stage = laptop.outside(&needed[0]);
        stage.env_remove("MESHNODE_HOME").env_remove("OLLAMA_HOST");
        stage.env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        let ran = Ran::of(stage.arg(source("tests/manual/stage.sh")).args(examples), b"");
        if ran.code != Some(0) {
            failures += &format!("{}:\n{}\n", page.display(), ran.err);
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// Whether `help` has a line for the subcommand `word`.
fn lists(help: &str, word: &str) -> bool {
    help.contains(&format!("\n  {word} "))
        && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
}

#[test]
fn the_commands_and_flags_that_pages_and_hints_name_exist() {
    let world = World::new();
    let nobody = world.device("nobody");
    let top = nobody.ok(&["--help"]);
    let mut named = BTreeSet::new();
    for (_, text) in pages() {
        let prose = text.split("```").step_by(2).collect::<String>();
        named.extend(prose.split('`').skip(1).step_by(2).map(|span| span.replace("meshnode ", "")));
    }
    for file in ["node/src", "crates"].into_iter().flat_map(|folder| files_in(&source(folder))) {
        let code = fs::read_to_string(file).unwrap();
        let hints = code.split("`meshnode ").skip(1).filter_map(|rest| rest.split_once('`'));
        named.extend(hints.map(|(hint, _)| hint.to_owned()));
    }
    let mut checked = 0;
    let mut missing = Vec::new();
    for mention in &named {
        let words = Vec::from_iter(mention.split_whitespace());
        if words.len() < 2 || !lists(&top, words[0]) {
            continue;
        }
        let mut depth = 1;
        let mut help = nobody.ok(&[words[0], "--help"]);
        while words.get(depth).is_some_and(|word| lists(&help, word)) {
            depth += 1;
            help = nobody.ok(&[&words[..depth], &["--help"]].concat());
        }
        let is_word = |word: &&str| word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        let is_flag = |word: &&&str| word.starts_with("--") && is_word(word);
        let stray = words.get(depth).filter(|word| is_word(word) && !word.starts_with('-'));
        checked += 1;
        if stray.is_some() && help.contains("\nCommands:")
            || words.iter().filter(is_flag).any(|flag| !help.contains(flag))
        {
            missing.push(mention);
        }
    }
    assert!(checked > 100 && missing.is_empty(), "of {checked}: {missing:#?}");
}
