use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::{Args, FromArgMatches};
use meshnode_error::Error;
use meshnode_operations::ops::{Bounds, Choice, DraftPlan, RunGoal, RunTask, Runs, WorkEntry};
use meshnode_session::Session;
use meshnode_world::{git, plan::Plan, work::Step};

use super::Done;
use crate::cli::{Failure, Ui, files::read_text, text, ui::fill_from_stdin};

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

fn line(step: &Step) -> String {
    let error = step.error.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    text::cut(&text::inert(&format!("{} {}{error}", step.tool, step.subject)), 160)
}

/// Has a person who is waiting shown each step.
fn watched(bounds: Bounds, ui: &Ui) -> Bounds {
    let watcher: fn(&Step) = |step| drop(writeln!(io::stderr(), "  {}", line(step)));
    Bounds { watcher: ui.is_attended().then_some(watcher), ..bounds }
}

fn consent(bounds: &Bounds, session: &mut Session, ui: &mut Ui) -> Done {
    session.store()?;
    let changes =
        session.caller().directory.as_ref().and_then(|here| {
            git::run(here, &["status", "--porcelain", "--untracked-files=no"]).ok()
        });
    changes.filter(|it| !it.is_empty()).inspect(|_| {
        ui.warn("it starts from the last commit, without what you have changed since")
    });
    let how = if bounds.no_sandbox { "as you, with no sandbox" } else { "in a sandbox" };
    ui.require(&format!(
        "Your models will read this repository, and its tests will run what they write, {how}. Go on?"
    ))
}

pub(super) fn show(ui: &mut Ui, it: &WorkEntry) -> io::Result<()> {
    let status =
        it.failure.as_ref().map_or(it.status.to_owned(), |why| format!("{}: {why}", it.status));
    ui.fields(&[
        ("Run", it.id.short()),
        ("Task", it.task.clone()),
        ("Status", status),
        ("Branch", it.branch.clone().unwrap_or_default()),
        ("Device", it.device.clone()),
    ])?;
    it.steps.iter().try_for_each(|step| ui.line(format!("  {}", line(step))))?;
    ui.block(it.diff.trim_end())
}

fn report(it: &WorkEntry, ui: &mut Ui) -> Done {
    ui.result(it, |ui, it| {
        it.branch.iter().try_for_each(|branch| {
            ui.block(&it.diff)?;
            ui.say(format!("The tests pass. `git merge {branch}` takes this."))
        })
    })?;
    let hint = format!(
        "your files are as they were; `meshnode agent show {}` has what it tried",
        it.id.short()
    );
    it.failure
        .as_ref()
        .map_or(Ok(()), |why| Err(Failure::new(format!("the run failed: {why}"), &hint)))
}

pub(super) fn run(Run { task, plan, bounds }: Run, session: &mut Session, ui: &mut Ui) -> Done {
    let plan = plan.map(|file| read_text(&file, 64 << 10)).transpose()?;
    let plan = plan.as_deref().map(Plan::read).transpose().map_err(Error::from)?;
    let mut task = task.join(" ");
    fill_from_stdin(&mut task)?;
    let task = plan.as_ref().filter(|_| task.is_empty()).map_or(task, |plan| plan.task.clone());
    consent(&bounds, session, ui)?;
    report(&session.call(RunTask { task, plan, bounds: watched(bounds, ui) })?, ui)
}

pub(super) fn run_goal(input: RunGoal, session: &mut Session, ui: &mut Ui) -> Done {
    consent(&input.bounds, session, ui)?;
    match session.call(RunGoal { bounds: watched(input.bounds, ui), ..input })? {
        Some(it) => report(&it, ui),
        None => ui.result(&(), |ui, ()| ui.line("No goal may run unasked here.")),
    }
}

/// The arguments for `task`, with the usual limits.
pub(super) fn typed(task: &str, choice: &Choice) -> Result<Run, Failure> {
    let matches =
        Run::augment_args(clap::Command::new("agent")).try_get_matches_from(["agent", "--", task]);
    let mut it =
        matches.and_then(|matches| Run::from_arg_matches(&matches)).map_err(io::Error::other)?;
    it.bounds.choice = choice.clone();
    Ok(it)
}

pub(super) fn spec(Spec { task, bounds }: Spec, session: &mut Session, ui: &mut Ui) -> Done {
    let mut task = task.join(" ");
    fill_from_stdin(&mut task)?;
    ui.result(&session.call(DraftPlan { task, bounds: watched(bounds, ui) })?, |ui, it| {
        ui.block(it.plan.trim_end())
    })
}

pub(super) fn list(input: Runs, session: &mut Session, ui: &mut Ui) -> Done {
    let row = |it: &WorkEntry| {
        [
            it.id.short(),
            text::local(it.time),
            it.project.clone(),
            it.status.to_owned(),
            text::cut(&it.task, 200),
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
