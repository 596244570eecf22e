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

pub(super) fn completions(Completions { shell }: Completions, ui: &mut Ui) -> Done {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::command(), help::program(), &mut script);
    let script = String::from_utf8_lossy(&script);
    ui.result(&json!({ "script": script }), |ui, _| ui.line(script.trim_end()))
}

pub(super) fn man(Man { dir }: Man, ui: &mut Ui) -> Done {
    fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(help::command(), &dir))
        .map_err(meshnode_store::Error::at(&dir))
        .map_err(meshnode_error::Error::from)?;
    ui.result(&json!({ "dir": dir.to_string_lossy() }), |ui, _| {
        ui.say(format!("Wrote a page for each command in {}.", dir.display()))
    })
}
