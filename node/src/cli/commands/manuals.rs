//! `meshnode completions` and `meshnode man`, which are generated from the command line's definition.

use std::{fs, path::PathBuf};

use clap_complete::Shell;
use serde_json::json;

use super::Done;
use crate::cli::{Ui, help};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// The folder to write them in
    dir: PathBuf,
}

/// Prints a shell's completion script.
pub(super) fn completions(Completions { shell }: Completions, ui: &mut Ui) -> Done {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::command(), help::program(), &mut script);
    let script = String::from_utf8_lossy(&script);
    ui.result(&json!({ "script": script }), |ui, _| ui.line(script.trim_end()))
}

/// Writes a manual page for each command.
pub(super) fn man(Man { dir }: Man, ui: &mut Ui) -> Done {
    fs::create_dir_all(&dir).map_err(meshnode_store::Error::at(&dir))?;
    clap_mangen::generate_to(help::command(), &dir).map_err(meshnode_store::Error::at(&dir))?;
    ui.result(&json!({ "dir": dir.to_string_lossy() }), |ui, _| {
        ui.say(format!("Wrote a page for each command in {}.", dir.display()))
    })
}
