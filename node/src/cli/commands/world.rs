//! `world`: mapping a project's code, and asking about it.

use std::io;

use meshnode_operations::ops::{
    BelieveOfCode, CallEntry, Calls, CodeBeliefEntry, CodeBeliefs, CodeGoals, Cycle, Cycles,
    DecideGoal, Draw, Gap, Gaps, GoalEntry, HotSpot, HotSpots, Impact, Impacted, Misfit, Misfits,
    ProjectEntry, Projects, ReadReport, RemoveProject, RunGoal, ScanWorld, SetProject, Spot,
    Touched, WeighCodeBelief,
};
use meshnode_session::Session;
use meshnode_world::{goal::Goal, project::Decision};

use super::{Done, working};
use crate::cli::{
    Ui,
    bounds::Honours,
    text,
    ui::{DIM, ID},
};

/// The most files that are warned of one by one.
const MAX_WARNINGS: usize = 20;
/// The most changed or removed symbols that are named.
const MAX_NAMED: usize = 8;
/// The most lines of evidence that are shown for a goal.
const MAX_EVIDENCE: usize = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Map a project's Python, Rust, TypeScript and JavaScript
    Scan(ScanWorld),
    /// List who calls a symbol
    Callers(Calls),
    /// List what a symbol calls
    Callees(Calls),
    /// Say what may break if a symbol changes, or by the uncommitted diff
    Impact(Impact),
    /// List the calls that do not fit their callees
    Contracts(Misfits),
    /// List the cycles of imports and of calls
    Cycles(Cycles),
    /// List the functions that are most complex, called and changed
    Hotspots(HotSpots),
    /// List the unstable tests, and what is untested
    Gaps(Gaps),
    /// Draw the calls, as Mermaid or DOT
    Graph(Draw),
    /// Read test results or coverage: JUnit XML, LCOV or Cobertura
    Read(ReadReport),
    /// Record a belief about a symbol
    Believe(BelieveOfCode),
    /// List those
    Beliefs(CodeBeliefs),
    /// Say that one was borne out
    Reinforce(WeighCodeBelief),
    /// Say that it was not
    Contradict(WeighCodeBelief),
    /// List what could be better, with the reasons
    Goals(CodeGoals),
    /// Accept a goal
    Accept(DecideGoal),
    /// Dismiss one
    Dismiss(DecideGoal),
    /// Have the agent work on one
    Run(RunGoal),
    /// List the household's projects
    List,
    /// Set this device's test command and autonomy for this project
    Set(SetProject),
    /// Take a project off the list
    Remove(RemoveProject),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours::NONE;

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Scan(input) => scan(input, session, ui),
        Command::Read(input) => read(input, session, ui),
        Command::Callers(input) => ui.result(&session.call(input)?, |ui, calls| {
            ui.list("No call of it was found.", ["CALL", "CALLER"], calls.iter().map(call_row))
        }),
        Command::Callees(input) => {
            ui.result(&session.call(Calls { is_caller: true, ..input })?, |ui, calls| {
                let rows = calls.iter().map(call_row);
                ui.list("It calls nothing in the project.", ["DEFINED", "CALLEE"], rows)
            })
        }
        Command::Impact(input) => ui.result(&session.call(input)?, impact),
        Command::Contracts(input) => ui.result(&session.call(input)?, |ui, all| misfits(ui, all)),
        Command::Cycles(input) => ui.result(&session.call(input)?, |ui, all| cycles(ui, all)),
        Command::Hotspots(input) => ui.result(&session.call(input)?, |ui, all| hot_spots(ui, all)),
        Command::Gaps(input) => ui.result(&session.call(input)?, |ui, all| gaps(ui, all)),
        Command::Graph(input) => {
            ui.result(&session.call(input)?, |ui, drawing| ui.line(drawing.graph.trim_end()))
        }
        Command::Believe(input) => ui.result(&session.call(input)?, confidence),
        Command::Reinforce(input) => {
            ui.result(&session.call(WeighCodeBelief { holds: true, ..input })?, confidence)
        }
        Command::Contradict(input) => ui.result(&session.call(input)?, confidence),
        Command::Beliefs(input) => ui.result(&session.call(input)?, |ui, all| beliefs(ui, all)),
        Command::Goals(input) => list_goals(input, session, ui),
        Command::Accept(input) => {
            ui.result(&session.call(DecideGoal { accepts: true, ..input })?, goal)
        }
        Command::Dismiss(input) => ui.result(&session.call(input)?, goal),
        Command::Run(input) => working::run_goal(input, session, ui),
        Command::List => ui.result(&session.call(Projects)?, |ui, all| projects(ui, all)),
        Command::Set(input) => ui.result(&session.call(input)?, project_terms),
        Command::Remove(input) => ui.result(&session.call(input)?, |ui, project| {
            ui.say(format!("Took {} off the list. Its stack stays.", project.name))
        }),
    }
}

fn count(number: usize, noun: &str) -> String {
    text::count(number as u64, noun)
}

fn scan(input: ScanWorld, session: &mut Session, ui: &mut Ui) -> Done {
    let scanned = session.call(input)?;
    for skipped in scanned.skipped.iter().take(MAX_WARNINGS) {
        ui.warn(&format!("{}: {}", skipped.file, skipped.reason));
    }
    if scanned.skipped.len() > MAX_WARNINGS {
        ui.warn(&format!("--json lists all {} files that were passed over", scanned.skipped.len()));
    }
    ui.result(&scanned, |ui, scanned| {
        let branch = scanned.branch.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        let files = count(scanned.files, "file");
        let symbols = count(scanned.symbols, "symbol");
        let calls = count(scanned.calls, "call");
        ui.say(format!(
            "Mapped {}{branch}: {files} ({} changed), {symbols} and {calls}.",
            scanned.project, scanned.changed
        ))?;
        let resolved = text::number(scanned.calls_resolved as u64);
        let guessed = text::number(scanned.calls_guessed as u64);
        ui.say(format!(
            "{resolved} of those stay in the project, of which {guessed} are guesses."
        ))?;
        if let Some(name) = &scanned.new_stack {
            ui.say(format!("What is remembered in its folder now goes to the stack {name}."))?;
        }
        Ok(())
    })
}

fn read(input: ReadReport, session: &mut Session, ui: &mut Ui) -> Done {
    let report = session.call(input)?;
    for file in report.stale.iter().take(MAX_WARNINGS) {
        ui.warn(&format!("{file} has changed since that report, and is left out"));
    }
    let more = report.stale.len().saturating_sub(MAX_WARNINGS);
    if more > 0 {
        ui.warn(&format!("so have {more} more files, which --json lists"));
    }
    if let Some(first) = report.unknown.first() {
        let unknown = report.unknown.len();
        ui.warn(&format!("{unknown} of its names are not in the map, such as {first}"));
    }
    let summary = if report.repeated {
        "That report was read before.".to_owned()
    } else if report.passed + report.failed == 0 {
        format!("{} ran, and {} did not.", count(report.ran, "function"), report.not_run)
    } else {
        format!("{} passed, and {} failed.", count(report.passed, "test"), report.failed)
    };
    ui.result(&report, |ui, _| ui.say(summary))
}

fn place(spot: &Spot) -> String {
    format!("{}:{}", spot.file, spot.line)
}

fn guess_mark(is_guess: bool) -> &'static str {
    if is_guess { " (a guess)" } else { "" }
}

fn call_row(call: &CallEntry) -> [String; 2] {
    [place(&call.spot), format!("{}{}", call.spot.symbol, guess_mark(call.guess))]
}

fn impact(ui: &mut Ui, impacted: &Impacted) -> io::Result<()> {
    let symbols = count(impacted.affected.len(), "symbol");
    let tests = count(impacted.affected.iter().filter(|touched| touched.test).count(), "test");
    ui.fields(&[
        ("Changed", first_few(&impacted.changed)),
        ("Removed", first_few(&impacted.removed)),
        ("Affected", format!("{symbols}, with {tests}")),
    ])?;
    let row = |touched: &Touched| {
        let test_mark = if touched.test { " (test)" } else { "" };
        let caller = format!("{}{test_mark}{}", touched.spot.symbol, guess_mark(touched.guess));
        [place(&touched.spot), touched.hops.to_string(), caller]
    };
    ui.table(["CALL", "HOPS", "CALLER"], impacted.affected.iter().map(row))?;
    for Misfit { spot, callee, problem, .. } in &impacted.misfits {
        ui.say(format!("The call of {callee} at {} does not fit: {problem}.", place(spot)))?;
    }
    Ok(())
}

fn first_few(names: &[String]) -> String {
    if names.len() <= MAX_NAMED {
        return names.join(", ");
    }
    format!("{} and {} more", names[..MAX_NAMED].join(", "), names.len() - MAX_NAMED)
}

fn misfits(ui: &mut Ui, all: &[Misfit]) -> io::Result<()> {
    let row =
        |misfit: &Misfit| [place(&misfit.spot), misfit.callee.clone(), misfit.problem.clone()];
    let headings = ["CALL", "CALLEE", "PROBLEM"];
    ui.list("Every call that can be checked fits.", headings, all.iter().map(row))
}

fn cycles(ui: &mut Ui, all: &[Cycle]) -> io::Result<()> {
    let row = |cycle: &Cycle| [cycle.kind.name().to_owned(), cycle.symbols.join(", ")];
    ui.list("There are none.", ["OF", "SYMBOLS"], all.iter().map(row))
}

fn hot_spots(ui: &mut Ui, all: &[HotSpot]) -> io::Result<()> {
    let row = |HotSpot { spot, complexity, callers, commits }: &HotSpot| {
        [
            place(spot),
            complexity.to_string(),
            callers.to_string(),
            commits.to_string(),
            spot.symbol.clone(),
        ]
    };
    let headings = ["DEFINED", "COMPLEXITY", "CALLERS", "COMMITS", "FUNCTION"];
    ui.list("There are no functions.", headings, all.iter().map(row))
}

fn gaps(ui: &mut Ui, all: &[Gap]) -> io::Result<()> {
    let row = |gap: &Gap| [place(&gap.spot), gap.kind.name().to_owned(), gap.spot.symbol.clone()];
    let headings = ["DEFINED", "IS", "FUNCTION"];
    ui.list("Every function and branch was seen to run.", headings, all.iter().map(row))
}

fn confidence(ui: &mut Ui, belief: &CodeBeliefEntry) -> io::Result<()> {
    let CodeBeliefEntry { id, symbol, confidence, .. } = belief;
    ui.say(format!("The belief {} about {symbol} has a confidence of {confidence:.2}.", id.short()))
}

fn beliefs(ui: &mut Ui, all: &[CodeBeliefEntry]) -> io::Result<()> {
    let row = |CodeBeliefEntry { id, symbol, text, confidence, .. }: &CodeBeliefEntry| {
        [id.short(), format!("{confidence:.2}"), symbol.clone(), text.clone()]
    };
    ui.list("There are none.", ["ID", "SURE", "SYMBOL", "BELIEF"], all.iter().map(row))
}

fn list_goals(input: CodeGoals, session: &mut Session, ui: &mut Ui) -> Done {
    let all = session.call(input)?;
    ui.result(&all, |ui, all| goals(ui, all))?;
    if all.is_empty() {
        ui.note("There are no goals.");
    } else {
        ui.note(
            "`meshnode world run ID` has the agent work on one, and `world dismiss ID` hides it.",
        );
    }
    Ok(())
}

/// Prints `all`, each with its reasons on a terminal, and otherwise on one line.
pub(super) fn goals(ui: &mut Ui, all: &[GoalEntry]) -> io::Result<()> {
    all.iter().try_for_each(|entry| goal(ui, entry))
}

fn goal(ui: &mut Ui, entry: &GoalEntry) -> io::Result<()> {
    let id = entry.id.short();
    let task = &entry.goal.task;
    let decision = match entry.decision {
        None => "",
        Some(Decision::Accepted) => " (accepted)",
        Some(Decision::Dismissed) => " (dismissed)",
        Some(Decision::Done) => " (done)",
        Some(Decision::Failed) => " (failed)",
    };
    if ui.width.is_none() {
        return ui.table(["ID", "GOAL"], [[id, format!("{task}{decision}")]]);
    }
    ui.line(format!("{ID}{id}{ID:#}  {}{decision}", text::inert(task)))?;
    for line in reasons(&entry.goal) {
        ui.line(format!("  {DIM}{}{DIM:#}", text::inert(&line)))?;
    }
    Ok(())
}

/// The first of a goal's evidence, and how its priority comes about.
fn reasons(Goal { evidence, priority, reasons, .. }: &Goal) -> Vec<String> {
    let mut lines: Vec<_> = evidence.iter().take(MAX_EVIDENCE).cloned().collect();
    let more = evidence.len() - lines.len();
    if more > 0 {
        lines.push(format!("and {more} more, which --json gives"));
    }
    lines.push(format!(
        "priority {priority} = impact {} × severity {} × likelihood {} / effort {}",
        reasons.impact, reasons.severity, reasons.likelihood, reasons.effort
    ));
    lines
}

fn projects(ui: &mut Ui, all: &[ProjectEntry]) -> io::Result<()> {
    let row = |project: &ProjectEntry| {
        let stack = project.stack.clone().unwrap_or_default();
        let repository = project.repository.clone().unwrap_or_default();
        [project.name.clone(), stack, repository, project.branches.join(", ")].map(text::or_dash)
    };
    let headings = ["NAME", "STACK", "REPOSITORY", "BRANCHES"];
    ui.list("There are none. `meshnode world scan DIR` maps one.", headings, all.iter().map(row))
}

fn project_terms(ui: &mut Ui, project: &ProjectEntry) -> io::Result<()> {
    let autonomy = if project.autonomy {
        "on: an hourly job runs the goals that have earned it"
    } else {
        "off"
    };
    ui.fields(&[
        ("Project", project.name.clone()),
        ("Test", project.test.clone().unwrap_or_default()),
        ("Autonomy", autonomy.to_owned()),
    ])
}
