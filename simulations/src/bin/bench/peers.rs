//! Running other programs on the same text. `docs/performance.md` says how to install them.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use serde_json::Value;

use crate::{
    corpus::Corpus,
    measure::{Bench, Cost, measure},
};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");
/// Runs of a Kernle command, of which the median is reported.
const RUNS: usize = 21;

/// The programs that run the peers, where they are installed.
pub struct Peers {
    kernle: Option<PathBuf>,
    node: Option<PathBuf>,
}

impl Peers {
    /// Finds the peers that are installed, or none unless they are `wanted`.
    pub fn find(wanted: bool) -> Self {
        let on_path = |name| {
            let path = env::var_os("PATH").filter(|_| wanted)?;
            env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
        };
        let has_packages = Path::new(SCRIPTS).join("node_modules").is_dir();
        Self { kernle: on_path("kernle"), node: on_path("node").filter(|_| has_packages) }
    }

    /// The median costs of `kernle search` and `kernle note`, among the notes of `file`.
    pub fn kernle(&self, bench: &Bench, corpus: &Corpus, file: &str) -> Option<[Cost; 2]> {
        let kernle = self.kernle.as_ref()?;
        let mut python = command(&kernle.with_file_name("python"), bench);
        let source = measure(python.arg(format!("{SCRIPTS}/fill_kernle.py")).arg(file)).1;
        let run =
            |args: &[&str]| measure(command(kernle, bench).args(["--stack", "bench"]).args(args)).0;
        let note = |n| run(&["note", "--derived-from", source.trim(), "--", &corpus.new_text(n)]);
        let search = |n| run(&["search", "--", &corpus.query(n)]);
        Some([Cost::median((0..RUNS).map(search)), Cost::median((0..RUNS).map(note))])
    }

    /// The reference MCP memory server, on the graph in `file`.
    pub fn memory_server(&self, bench: &Bench, file: &str) -> Option<Command> {
        let mut node = command(self.node.as_ref()?, bench);
        node.arg(format!(
            "{SCRIPTS}/node_modules/@modelcontextprotocol/server-memory/dist/index.js"
        ));
        node.env("MEMORY_FILE_PATH", bench.path(file));
        Some(node)
    }

    /// The cost that the script called `name` reports for the records of `file`.
    pub fn node(&self, name: &str, bench: &Bench, file: &str) -> Option<Cost> {
        let mut node = command(self.node.as_ref()?, bench);
        let said = measure(node.arg(format!("{SCRIPTS}/{name}.mjs")).arg(file).arg(name)).1;
        let said: Value = serde_json::from_str(&said).unwrap();
        let seconds = |name| Duration::from_secs_f64(said[name].as_f64().unwrap());
        Some(Cost {
            wall: seconds("wall"),
            cpu: seconds("cpu"),
            peak_bytes: said["peak"].as_u64()?,
        })
    }
}

fn command(program: &Path, bench: &Bench) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", bench.path("")).current_dir(bench.path(""));
    command
}
