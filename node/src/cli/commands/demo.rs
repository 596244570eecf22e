//! A tour that runs this very program, as two devices, in a scratch directory.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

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

/// Longer arguments are shown cut short.
const SHOWN_ARGUMENT: usize = 60;

struct Tour<'a> {
    ui: &'a mut Ui,
    scratch: &'a Path,
}

impl Tour<'_> {
    fn show(&mut self, line: String) -> Done {
        if !self.ui.json {
            self.ui.line(line)?;
        }
        Ok(self.ui.flush()?)
    }

    fn heading(&mut self, heading: &str) -> Done {
        self.show(format!("\n{BOLD}{heading}{BOLD:#}"))
    }

    /// Runs a command as `device`, and returns its standard output and error.
    fn quietly(&self, device: &str, args: &[&str]) -> Result<(String, String), Failure> {
        let mut command = Command::new(meshnode_store::own_program()?);
        command
            .env_clear()
            .envs(env::var_os("TZ").map(|zone| ("TZ", zone)))
            .env("HOME", self.scratch);
        let output = command
            .current_dir(self.scratch)
            .args(["--home", device])
            .args(args)
            .stdin(Stdio::null())
            .output()?;
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if output.status.success() {
            return Ok((out, err));
        }
        let said = err.trim().replace("Error: ", "").replace('\n', "; ");
        Err(Failure::Failed(format!("the demo stopped at `meshnode {}`: {said}", args[0]), None))
    }

    fn json(&self, device: &str, args: &[&str]) -> Result<Value, Failure> {
        let (out, _) = self.quietly(device, &[&["--json"], args].concat())?;
        Ok(serde_json::from_str(&out).map_err(std::io::Error::from)?)
    }

    fn prompt(&mut self, device: &str, args: &[&str]) -> Done {
        let spelt = |arg: &&str| {
            let arg = text::cut(&text::inert(arg), SHOWN_ARGUMENT);
            if arg.contains(' ') { format!("\"{arg}\"") } else { arg }
        };
        self.show(format!(
            "{DIM}{device}${DIM:#} meshnode {}",
            args.iter().map(spelt).collect::<Vec<_>>().join(" ")
        ))
    }

    /// Shows a command and what it prints, which it returns.
    fn run(&mut self, device: &str, args: &[&str]) -> Result<String, Failure> {
        self.prompt(device, args)?;
        let (out, err) = self.quietly(device, args)?;
        let printed = (out + &err).replace(&format!("{}/", self.scratch.display()), "");
        for line in printed.lines() {
            self.show(
                format!("  {}", text::inert_lines(line).replace('\t', "  ")).trim_end().to_owned(),
            )?;
        }
        Ok(printed)
    }

    /// Shows a command whose own output is too long or too secret to show.
    fn run_for(&mut self, device: &str, args: &[&str], field: &str) -> Result<String, Failure> {
        self.prompt(device, args)?;
        Ok(self.json(device, args)?[field].as_str().unwrap_or_default().to_owned())
    }

    fn seeds(&self) -> Result<Vec<PathBuf>, Failure> {
        let mut seeds = Vec::new();
        for subfolder in fs::read_dir(self.scratch.join("shared"))? {
            for file in fs::read_dir(subfolder?.path())? {
                seeds.push(file?.path());
            }
        }
        Ok(seeds)
    }

    fn pair(&mut self, file: Option<&str>) -> Result<String, Failure> {
        self.heading("1. A laptop starts a household")?;
        let household = self.run_for("laptop", &["init", "--device", "laptop"], "household")?;
        self.run("laptop", &["remember", "The spare key is under the terracotta heron"])?;
        file.map(|file| self.run("laptop", &["import", file])).transpose()?;

        self.heading("2. A desktop joins through a shared folder")?;
        let ticket = self.run_for("laptop", &["invite", "--folder", "shared"], "ticket")?;
        self.run("desktop", &["join", &ticket, "--folder", "shared", "--device", "desktop"])?;
        self.run("laptop", &["sync"])?;
        self.run("desktop", &["sync"])?;
        Ok(household)
    }

    /// Returns the id of a memory that the laptop wrote and the desktop found.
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
        let id = found
            .lines()
            .find(|line| line.contains("Calderon"))
            .and_then(|line| line.split('\t').next());
        ensure(id.is_some(), "the desktop did not find the laptop's memory")?;
        Ok(id.unwrap_or_default().to_owned())
    }

    fn prove(&mut self, id: &str, household: &str) -> Done {
        self.heading("5. The desktop checks who wrote it, and a stranger checks a redacted proof")?;
        self.run("desktop", &["verify", id])?;
        self.run_for(
            "desktop",
            &["verify", id, "--export", "boiler.proof", "--redact"],
            "exported",
        )?;
        self.run("stranger", &["verify", "--proof", "boiler.proof", "--household", household])
            .map(drop)
    }

    fn tamper(&mut self) -> Done {
        self.heading("6. One bit of a seed is flipped on its way")?;
        self.run("laptop", &["remember", "Bins go out on Tuesday night"])?;
        let before = self.seeds()?;
        self.run("laptop", &["sync", "push"])?;
        for seed in self.seeds()?.iter().filter(|seed| !before.contains(seed)) {
            let mut bytes = fs::read(seed)?;
            bytes.last_mut().into_iter().for_each(|byte| *byte ^= 1);
            fs::write(seed, bytes)?;
        }
        let printed = self.run("desktop", &["sync"])?;
        ensure(
            printed.contains("damaged") && !printed.contains("Received"),
            "the tampered seed was not caught",
        )?;
        self.run("laptop", &["sync"])?;
        self.run("desktop", &["sync"]).map(drop)
    }

    /// Returns the one state root.
    fn replay(&mut self) -> Result<String, Failure> {
        self.heading("7. Both devices, and a replay from the log alone, reach one state")?;
        let root = |device| {
            Ok::<_, Failure>(
                self.json(device, &["status"])?["state_root"].as_str().unwrap_or("none").to_owned(),
            )
        };
        let (laptop, desktop) = (root("laptop")?, root("desktop")?);
        let (verified, replayed) =
            (self.run("laptop", &["verify"])?, self.run("desktop", &["replay"])?);
        ensure(
            laptop == desktop && verified.contains(&laptop) && replayed.contains(&laptop),
            "the state roots differ",
        )?;
        Ok(laptop)
    }
}

fn ensure(holds: bool, otherwise: &str) -> Done {
    if holds {
        Ok(())
    } else {
        Err(Failure::new(format!("the demo failed: {otherwise}"), "this is a bug in meshnode"))
    }
}

pub(super) fn run(args: Args, ui: &mut Ui) -> Done {
    let file = args.file.map(|file| file.canonicalize().map_err(meshnode_store::Error::at(&file)));
    let file = file.transpose().map_err(meshnode_error::Error::from)?;
    let scratch = tempfile::Builder::new().prefix("meshnode-demo-").tempdir()?;
    let mut tour = Tour { ui, scratch: &scratch.path().canonicalize()? };
    tour.show(
        "Two devices, played by two homes in a scratch directory. Your own home is not touched."
            .to_owned(),
    )?;
    let household = tour.pair(file.as_ref().map(|file| file.to_string_lossy()).as_deref())?;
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
