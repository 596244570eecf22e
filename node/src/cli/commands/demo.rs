//! A tour that runs this very program, as two devices, in a scratch directory.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use meshnode_platform::process::own_program;
use serde_json::{Value, json};

use super::Done;
use crate::cli::{
    Failure, Ui, text,
    ui::{BOLD, DIM, GOOD},
};

#[derive(clap::Args)]
pub struct Args {
    /// A file to import on the first device
    file: Option<PathBuf>,
}

/// Arguments that are wider than this are shown cut short.
const MAX_ARGUMENT_WIDTH: usize = 60;

/// The tour under way. Each device is a home in `scratch`, in a folder of the device's name.
struct Tour<'a> {
    ui: &'a mut Ui,
    scratch: &'a Path,
}

/// What a command printed.
struct Printed {
    stdout: String,
    stderr: String,
}

impl Tour<'_> {
    /// Prints a line at once, unless the result is to be JSON.
    fn show(&mut self, line: &str) -> Done {
        if !self.ui.json {
            self.ui.line(line)?;
        }
        Ok(self.ui.flush()?)
    }

    fn heading(&mut self, heading: &str) -> Done {
        self.show(&format!("\n{BOLD}{heading}{BOLD:#}"))
    }

    /// Shows a command as if it had been typed on `device`.
    fn show_command(&mut self, device: &str, args: &[&str]) -> Done {
        let words: Vec<_> = args.iter().map(|arg| as_typed(arg)).collect();
        self.show(&format!("{DIM}{device}${DIM:#} meshnode {}", words.join(" ")))
    }

    /// Runs a command as `device` without showing it. The tour ends if the command fails.
    fn run_quietly(&self, device: &str, args: &[&str]) -> Result<Printed, Failure> {
        let mut command = Command::new(own_program()?);
        command.env_clear().env("HOME", self.scratch);
        if let Some(zone) = env::var_os("TZ") {
            command.env("TZ", zone);
        }
        command.args(["--home", device]).args(args);
        let output = command.current_dir(self.scratch).stdin(Stdio::null()).output()?;
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() {
            let reason = stderr.trim().replace("Error: ", "").replace('\n', "; ");
            let message = format!("the demo stopped at `meshnode {}`: {reason}", args[0]);
            return Err(Failure::Failed(message, None));
        }
        Ok(Printed { stdout, stderr })
    }

    /// Runs a command with `--json` without showing it, and returns its result.
    fn json(&self, device: &str, args: &[&str]) -> Result<Value, Failure> {
        let printed = self.run_quietly(device, &[&["--json"], args].concat())?;
        Ok(serde_json::from_str(&printed.stdout).map_err(io::Error::from)?)
    }

    /// Shows a command and its output, and returns that output.
    fn run(&mut self, device: &str, args: &[&str]) -> Result<String, Failure> {
        self.show_command(device, args)?;
        let Printed { stdout, stderr } = self.run_quietly(device, args)?;
        let scratch_prefix = format!("{}/", self.scratch.display());
        let printed = (stdout + &stderr).replace(&scratch_prefix, "");
        for line in printed.lines() {
            let indented = format!("  {}", text::inert_lines(line).replace('\t', "  "));
            self.show(indented.trim_end())?;
        }
        Ok(printed)
    }

    /// Shows a command whose output is too long or too secret to show, and returns one `field` of it.
    fn run_and_read_field(
        &mut self,
        device: &str,
        args: &[&str],
        field: &str,
    ) -> Result<String, Failure> {
        self.show_command(device, args)?;
        let result = self.json(device, args)?;
        Ok(result[field].as_str().unwrap_or_default().to_owned())
    }

    fn state_root(&self, device: &str) -> Result<String, Failure> {
        let status = self.json(device, &["status"])?;
        Ok(status["state_root"].as_str().unwrap_or("none").to_owned())
    }

    /// The seed files in the shared folder.
    fn seeds(&self) -> Result<Vec<PathBuf>, Failure> {
        let mut seeds = Vec::new();
        for subfolder in fs::read_dir(self.scratch.join("shared"))? {
            for file in fs::read_dir(subfolder?.path())? {
                seeds.push(file?.path());
            }
        }
        Ok(seeds)
    }

    /// Steps 1 and 2. Returns the household's id.
    fn pair(&mut self, file: Option<&Path>) -> Result<String, Failure> {
        self.heading("1. A laptop starts a household")?;
        let household =
            self.run_and_read_field("laptop", &["init", "--device", "laptop"], "household")?;
        self.run("laptop", &["remember", "The spare key is under the terracotta heron"])?;
        if let Some(file) = file {
            self.run("laptop", &["import", &file.to_string_lossy()])?;
        }

        self.heading("2. A desktop joins through a shared folder")?;
        let ticket =
            self.run_and_read_field("laptop", &["invite", "--folder", "shared"], "ticket")?;
        self.run("desktop", &["join", &ticket, "--folder", "shared", "--device", "desktop"])?;
        self.run("laptop", &["sync"])?;
        self.run("desktop", &["sync"])?;
        Ok(household)
    }

    /// Steps 3 and 4. Returns the id of a memory that the laptop wrote and the desktop found.
    fn write_and_find(&mut self) -> Result<String, Failure> {
        self.heading("3. Both write while they are apart, and then sync")?;
        self.run("laptop", &["remember", "The boiler is a Calderon BX-20417", "--tag", "home"])?;
        self.run("desktop", &["remember", "我们周末去北京看奶奶"])?;
        for device in ["desktop", "laptop", "desktop"] {
            self.run(device, &["sync"])?;
        }
        self.run("desktop", &["sync", "status"])?;

        self.heading("4. Each finds what the other wrote")?;
        let found = self.run("laptop", &["search", "北京", "--limit", "3"])?;
        ensure(found.contains("奶奶"), "the laptop did not find the desktop's memory")?;
        let found = self.run("desktop", &["search", "BX-20417", "--limit", "3"])?;
        let Some(row) = found.lines().find(|line| line.contains("Calderon")) else {
            return Err(bug("the desktop did not find the laptop's memory"));
        };
        let id = row.split('\t').next().unwrap_or_default();
        Ok(id.to_owned())
    }

    /// Step 5.
    fn prove(&mut self, id: &str, household: &str) -> Done {
        self.heading("5. The desktop checks who wrote it, and a stranger checks a redacted proof")?;
        self.run("desktop", &["verify", id])?;
        self.run_and_read_field(
            "desktop",
            &["verify", id, "--export", "boiler.proof", "--redact"],
            "exported",
        )?;
        self.run("stranger", &["verify", "--proof", "boiler.proof", "--household", household])?;
        Ok(())
    }

    /// Step 6.
    fn tamper(&mut self) -> Done {
        self.heading("6. One bit of a seed is flipped on its way")?;
        self.run("laptop", &["remember", "Bins go out on Tuesday night"])?;
        let before = self.seeds()?;
        self.run("laptop", &["sync", "push"])?;
        for seed in self.seeds()?.iter().filter(|seed| !before.contains(seed)) {
            let mut bytes = fs::read(seed)?;
            if let Some(last) = bytes.last_mut() {
                *last ^= 1;
            }
            fs::write(seed, bytes)?;
        }
        let printed = self.run("desktop", &["sync"])?;
        ensure(
            printed.contains("damaged") && !printed.contains("Received"),
            "the tampered seed was not caught",
        )?;
        // The laptop replaces the damaged seed, and the desktop then takes it in.
        self.run("laptop", &["sync"])?;
        self.run("desktop", &["sync"])?;
        Ok(())
    }

    /// Step 7. Returns the state root that they share.
    fn replay(&mut self) -> Result<String, Failure> {
        self.heading("7. Both devices, and a replay from the log alone, reach one state")?;
        let laptop = self.state_root("laptop")?;
        let desktop = self.state_root("desktop")?;
        let verified = self.run("laptop", &["verify"])?;
        let replayed = self.run("desktop", &["replay"])?;
        ensure(
            laptop == desktop && verified.contains(&laptop) && replayed.contains(&laptop),
            "the state roots differ",
        )?;
        Ok(laptop)
    }
}

/// An argument as it would be typed in a shell, cut short if it is long.
fn as_typed(arg: &str) -> String {
    let arg = text::cut(&text::inert(arg), MAX_ARGUMENT_WIDTH);
    if arg.contains(' ') { format!("\"{arg}\"") } else { arg }
}

/// Ends the tour with `problem` unless `condition` holds.
fn ensure(condition: bool, problem: &str) -> Done {
    if condition { Ok(()) } else { Err(bug(problem)) }
}

fn bug(problem: &str) -> Failure {
    Failure::new(format!("the demo failed: {problem}"), "this is a bug in meshnode")
}

/// Runs the tour.
pub(super) fn run(args: Args, ui: &mut Ui) -> Done {
    // The commands run in the scratch directory, so they need the file's whole path.
    let file = match args.file {
        Some(file) => Some(file.canonicalize().map_err(meshnode_store::Error::at(&file))?),
        None => None,
    };
    let scratch = tempfile::Builder::new().prefix("meshnode-demo-").tempdir()?;
    let mut tour = Tour { ui, scratch: &scratch.path().canonicalize()? };
    tour.show(
        "Two devices, played by two homes in a scratch directory. Your own home is not touched.",
    )?;
    let household = tour.pair(file.as_deref())?;
    let id = tour.write_and_find()?;
    tour.prove(&id, &household)?;
    tour.tamper()?;
    let state_root = tour.replay()?;
    let events = tour.json("desktop", &["status"])?["events"].clone();
    ui.result(&json!({ "ok": true, "state_root": state_root, "events": events }), |ui, _| {
        ui.line(format!(
            "\n{GOOD}Done.{GOOD:#} To start a household of your own, run `meshnode init`."
        ))
    })
}
