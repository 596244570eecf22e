//! `agent run`, `spec` and the commands that read runs back.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::{Args, FromArgMatches};
use meshnode_error::Error;
use meshnode_operations::ops::{Bounds, Choice, DraftPlan, RunGoal, RunTask, Runs, WorkEntry};
use meshnode_session::Session;
use meshnode_world::{git, plan::Plan, work::Step};

use super::Done;
use crate::cli::{Failure, Ui, files::read_text, text, ui::fill_from_stdin};

const MAX_PLAN_BYTES: usize = 64 << 10;
/// A step is cut to this many characters.
const STEP_WIDTH: usize = 160;

#[derive(clap::Args)]
pub struct Run {
    /// What to do; `-` reads standard input
    #[arg(required_unless_present = "plan")]
    task: Vec<String>,
    /// Follow this plan, such as `meshnode spec` drafts
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    bounds: Bounds,
}

#[derive(clap::Args)]
pub struct Spec {
    /// What to do; `-` reads standard input
    #[arg(required = true)]
    task: Vec<String>,
    #[command(flatten)]
    bounds: Bounds,
}

pub(super) fn run(Run { task, plan, bounds }: Run, session: &mut Session, ui: &mut Ui) -> Done {
    let plan = plan.as_deref().map(read_plan).transpose()?;
    let mut task = task.join(" ");
    fill_from_stdin(&mut task)?;
    if task.is_empty()
        && let Some(plan) = &plan
    {
        task = plan.task.clone();
    }
    ask_consent(&bounds, session, ui)?;
    let run = session.call(RunTask { task, plan, bounds: watched(bounds, ui) })?;
    report(&run, ui)
}

fn read_plan(file: &Path) -> Result<Plan, Failure> {
    let text = read_text(file, MAX_PLAN_BYTES)?;
    Ok(Plan::read(&text).map_err(Error::from)?)
}

fn has_uncommitted_changes(directory: &Path) -> bool {
    let status = git::run(directory, &["status", "--porcelain", "--untracked-files=no"]);
    status.is_ok_and(|changes| !changes.is_empty())
}

/// Says what a run involves, and fails unless the user agrees.
fn ask_consent(bounds: &Bounds, session: &mut Session, ui: &mut Ui) -> Done {
    // A home that cannot be opened should fail before the question, not after it.
    session.store()?;
    if session.caller().directory.as_deref().is_some_and(has_uncommitted_changes) {
        ui.warn("it starts from the last commit, without what you have changed since");
    }
    let how = if bounds.no_sandbox { "as you, with no sandbox" } else { "in a sandbox" };
    ui.require(&format!(
        "Your models will read this repository, and its tests will run what they write, {how}. Go on?"
    ))
}

fn step_line(step: &Step) -> String {
    let error = step.error.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    text::cut(&text::inert(&format!("{} {}{error}", step.tool, step.subject)), STEP_WIDTH)
}

fn print_step(step: &Step) {
    // A run does not fail because its progress cannot be shown.
    let _ = writeln!(io::stderr(), "  {}", step_line(step));
}

/// `bounds`, set to print each step if a person is waiting.
fn watched(mut bounds: Bounds, ui: &Ui) -> Bounds {
    if ui.is_attended() {
        bounds.watcher = Some(print_step);
    }
    bounds
}

/// Prints the diff of a run that has just passed, or fails with why it did not.
fn report(run: &WorkEntry, ui: &mut Ui) -> Done {
    ui.result(run, |ui, run| {
        let Some(branch) = &run.branch else { return Ok(()) };
        ui.block(&run.diff)?;
        ui.say(format!("The tests pass. `git merge {branch}` takes this."))
    })?;
    let Some(why) = &run.failure else { return Ok(()) };
    let hint = format!(
        "your files are as they were; `meshnode agent show {}` has what it tried",
        run.id.short()
    );
    Err(Failure::new(format!("the run failed: {why}"), &hint))
}

pub(super) fn show(ui: &mut Ui, run: &WorkEntry) -> io::Result<()> {
    let status = match &run.failure {
        Some(why) => format!("{}: {why}", run.status),
        None => run.status.to_string(),
    };
    ui.fields(&[
        ("Run", run.id.short()),
        ("Task", run.task.clone()),
        ("Status", status),
        ("Branch", run.branch.clone().unwrap_or_default()),
        ("Device", run.device.clone()),
    ])?;
    for step in &run.steps {
        ui.line(format!("  {}", step_line(step)))?;
    }
    ui.block(run.diff.trim_end())
}

pub(super) fn run_goal(input: RunGoal, session: &mut Session, ui: &mut Ui) -> Done {
    ask_consent(&input.bounds, session, ui)?;
    match session.call(RunGoal { bounds: watched(input.bounds, ui), ..input })? {
        Some(run) => report(&run, ui),
        None => ui.result(&(), |ui, ()| ui.line("No goal may run unasked here.")),
    }
}

/// The arguments for `task`, with the usual limits.
pub(super) fn typed(task: &str, choice: &Choice) -> Result<Run, Failure> {
    let matches =
        Run::augment_args(clap::Command::new("agent")).try_get_matches_from(["agent", "--", task]);
    let mut run =
        matches.and_then(|matches| Run::from_arg_matches(&matches)).map_err(io::Error::other)?;
    run.bounds.choice = choice.clone();
    Ok(run)
}

pub(super) fn spec(Spec { task, bounds }: Spec, session: &mut Session, ui: &mut Ui) -> Done {
    let mut task = task.join(" ");
    fill_from_stdin(&mut task)?;
    ui.result(&session.call(DraftPlan { task, bounds: watched(bounds, ui) })?, |ui, drafted| {
        ui.block(drafted.plan.trim_end())
    })
}

pub(super) fn list(input: Runs, session: &mut Session, ui: &mut Ui) -> Done {
    let row = |run: &WorkEntry| {
        [
            run.id.short(),
            text::local(run.time),
            run.project.clone(),
            run.status.to_string(),
            text::cut(&run.task, 200),
        ]
    };
    ui.result(&session.call(input)?, |ui, all| {
        ui.list(
            "There are no runs. `meshnode agent run TASK` starts one.",
            ["ID", "TIME", "PROJECT", "STATUS", "TASK"],
            all.iter().map(row),
        )
    })
}
