use std::io;

use meshnode_operations::ops::{
    BelieveOfCode, CallEntry, Calls, CodeBeliefEntry, CodeBeliefs, CodeGoals, Cycle, Cycles,
    DecideGoal, Draw, Gap, Gaps, GoalEntry, HotSpot, HotSpots, Impact, Impacted, Misfit, Misfits,
    ProjectEntry, Projects, ReadReport, RemoveProject, RunGoal, ScanWorld, SetProject, Spot,
    Touched, WeighCodeBelief,
};
use meshnode_session::Session;
use serde::Serialize;

use super::{Done, working};
use crate::cli::{
    Ui, text,
    ui::{DIM, ID},
};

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

fn place(it: &Spot) -> String {
    format!("{}:{}", it.file, it.line)
}

fn marked(it: &Spot, guess: bool, test: bool) -> String {
    [&*it.symbol, if test { " (test)" } else { "" }, if guess { " (a guess)" } else { "" }].concat()
}

fn listed<T: Serialize, const N: usize>(
    ui: &mut Ui,
    all: Vec<T>,
    headings: [&str; N],
    row: impl Fn(&T) -> [String; N],
    if_none: &str,
) -> Done {
    ui.result(&all, |ui, all| ui.list(if_none, headings, all.iter().map(row)))
}

fn misfit(it: &Misfit) -> [String; 3] {
    [place(&it.spot), it.callee.clone(), it.problem.clone()]
}

fn impact(ui: &mut Ui, it: &Impacted) -> io::Result<()> {
    let some = |all: &[String]| {
        all[..all.len().min(8)].join(", ")
            + &all
                .len()
                .checked_sub(8)
                .filter(|more| *more > 0)
                .map(|more| format!(" and {more} more"))
                .unwrap_or_default()
    };
    let tests = it.affected.iter().filter(|it| it.test).count() as u64;
    let reach = format!(
        "{}, with {}",
        text::count(it.affected.len() as u64, "symbol"),
        text::count(tests, "test")
    );
    ui.fields(&[
        ("Changed", some(&it.changed)),
        ("Removed", some(&it.removed)),
        ("Affected", reach),
    ])?;
    let row =
        |it: &Touched| [place(&it.spot), it.hops.to_string(), marked(&it.spot, it.guess, it.test)];
    ui.table(["CALL", "HOPS", "CALLER"], it.affected.iter().map(row))?;
    it.misfits.iter().try_for_each(|it| {
        ui.say(format!(
            "The call of {} at {} does not fit: {}.",
            it.callee,
            place(&it.spot),
            it.problem
        ))
    })
}

pub(super) fn goals(ui: &mut Ui, all: &[GoalEntry]) -> io::Result<()> {
    for GoalEntry { id, goal, decision, .. } in all {
        let (it, decision) = (
            goal.reasons,
            decision.map(|it| format!(" ({it:?})").to_lowercase()).unwrap_or_default(),
        );
        if ui.width.is_none() {
            ui.table(["ID", "GOAL"], [[id.short(), format!("{}{decision}", goal.task)]])?;
            continue;
        }
        ui.line(format!("{ID}{}{ID:#}  {}{decision}", id.short(), text::inert(&goal.task)))?;
        let sum = format!(
            "priority {} = impact {} × severity {} × likelihood {} / effort {}",
            goal.priority, it.impact, it.severity, it.likelihood, it.effort
        );
        let more = goal.evidence.len().saturating_sub(3);
        let more = (more > 0).then(|| format!("and {more} more, which --json gives"));
        goal.evidence
            .iter()
            .take(3)
            .chain(&more)
            .chain([&sum])
            .try_for_each(|line| ui.line(format!("  {DIM}{}{DIM:#}", text::inert(line))))?;
    }
    Ok(())
}

fn scan(input: ScanWorld, session: &mut Session, ui: &mut Ui) -> Done {
    let it = session.call(input)?;
    it.skipped.iter().take(20).for_each(|it| ui.warn(&format!("{}: {}", it.file, it.reason)));
    (it.skipped.len() > 20).then(|| {
        ui.warn(&format!("--json lists all {} files that were passed over", it.skipped.len()))
    });
    ui.result(&it, |ui, it| {
        let [files, symbols, calls] =
            [(it.files, "file"), (it.symbols, "symbol"), (it.calls, "call")]
                .map(|(count, one)| text::count(count as u64, one));
        let branch = it.branch.as_ref().map(|it| format!(" on {it}")).unwrap_or_default();
        ui.say(format!(
            "Mapped {}{branch}: {files} ({} changed), {symbols} and {calls}.",
            it.project, it.changed
        ))?;
        ui.say(format!(
            "{} of those stay in the project, of which {} are guesses.",
            text::number(it.calls_resolved as u64),
            text::number(it.calls_guessed as u64)
        ))?;
        it.new_stack.iter().try_for_each(|name| {
            ui.say(format!("What is remembered in its folder now goes to the stack {name}."))
        })
    })
}

fn read(input: ReadReport, session: &mut Session, ui: &mut Ui) -> Done {
    let it = session.call(input)?;
    it.stale.iter().take(20).for_each(|file| {
        ui.warn(&format!("{file} has changed since that report, and is left out"))
    });
    if it.stale.len() > 20 {
        ui.warn(&format!("so have {} more files, which --json lists", it.stale.len() - 20));
    }
    it.unknown.first().inspect(|first| {
        ui.warn(&format!("{} of its names are not in the map, such as {first}", it.unknown.len()))
    });
    ui.result(&it, |ui, it| {
        ui.say(match it.passed + it.failed {
            _ if it.repeated => "That report was read before.".to_owned(),
            0 => format!(
                "{} ran, and {} did not.",
                text::count(it.ran as u64, "function"),
                it.not_run
            ),
            _ => format!(
                "{} passed, and {} failed.",
                text::count(it.passed as u64, "test"),
                it.failed
            ),
        })
    })
}

fn project(it: &ProjectEntry) -> [String; 4] {
    let cells = [
        it.name.clone(),
        it.stack.clone().unwrap_or_default(),
        it.repository.clone().unwrap_or_default(),
        it.branches.join(", "),
    ];
    cells.map(text::or_dash)
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    let call = |it: &CallEntry| [place(&it.spot), marked(&it.spot, it.guess, false)];
    let belief = |it: &CodeBeliefEntry| {
        [it.id.short(), format!("{:.2}", it.confidence), it.symbol.clone(), it.text.clone()]
    };
    let weighed = |ui: &mut Ui, it: &CodeBeliefEntry| {
        ui.say(format!(
            "The belief {} about {} has a confidence of {:.2}.",
            it.id.short(),
            it.symbol,
            it.confidence
        ))
    };
    let decided = |ui: &mut Ui, it: &GoalEntry| goals(ui, std::slice::from_ref(it));
    match command {
        Command::Scan(input) => scan(input, session, ui),
        Command::Read(input) => read(input, session, ui),
        Command::Callers(input) => {
            listed(ui, session.call(input)?, ["CALL", "CALLER"], call, "No call of it was found.")
        }
        Command::Callees(input) => listed(
            ui,
            session.call(Calls { is_caller: true, ..input })?,
            ["DEFINED", "CALLEE"],
            call,
            "It calls nothing in the project.",
        ),
        Command::Impact(input) => ui.result(&session.call(input)?, impact),
        Command::Contracts(input) => listed(
            ui,
            session.call(input)?,
            ["CALL", "CALLEE", "PROBLEM"],
            misfit,
            "Every call that can be checked fits.",
        ),
        Command::Cycles(input) => listed(
            ui,
            session.call(input)?,
            ["OF", "SYMBOLS"],
            |it: &Cycle| [it.kind.to_owned(), it.symbols.join(", ")],
            "There are none.",
        ),
        Command::Hotspots(input) => {
            let row = |it: &HotSpot| {
                [
                    place(&it.spot),
                    it.complexity.to_string(),
                    it.callers.to_string(),
                    it.commits.to_string(),
                    it.spot.symbol.clone(),
                ]
            };
            listed(
                ui,
                session.call(input)?,
                ["DEFINED", "COMPLEXITY", "CALLERS", "COMMITS", "FUNCTION"],
                row,
                "There are no functions.",
            )
        }
        Command::Gaps(input) => {
            let row = |it: &Gap| [place(&it.spot), it.kind.to_owned(), it.spot.symbol.clone()];
            listed(
                ui,
                session.call(input)?,
                ["DEFINED", "IS", "FUNCTION"],
                row,
                "Every function and branch was seen to run.",
            )
        }
        Command::Graph(input) => {
            ui.result(&session.call(input)?, |ui, it| ui.line(it.graph.trim_end()))
        }
        Command::Believe(input) => ui.result(&session.call(input)?, weighed),
        Command::Reinforce(input) => {
            ui.result(&session.call(WeighCodeBelief { holds: true, ..input })?, weighed)
        }
        Command::Contradict(input) => ui.result(&session.call(input)?, weighed),
        Command::Beliefs(input) => listed(
            ui,
            session.call(input)?,
            ["ID", "SURE", "SYMBOL", "BELIEF"],
            belief,
            "There are none.",
        ),
        Command::Goals(input) => {
            let all = session.call(input)?;
            ui.result(&all, |ui, all| goals(ui, all))?;
            ui.note(if all.is_empty() { "There are no goals." } else { "`meshnode world run ID` has the agent work on one, and `world dismiss ID` hides it." });
            Ok(())
        }
        Command::Accept(input) => {
            ui.result(&session.call(DecideGoal { accepts: true, ..input })?, decided)
        }
        Command::Dismiss(input) => ui.result(&session.call(input)?, decided),
        Command::Run(input) => working::run_goal(input, session, ui),
        Command::List => listed(
            ui,
            session.call(Projects)?,
            ["NAME", "STACK", "REPOSITORY", "BRANCHES"],
            project,
            "There are none. `meshnode world scan DIR` maps one.",
        ),
        Command::Set(input) => ui.result(&session.call(input)?, |ui, it| {
            let autonomy = if it.autonomy {
                "on: an hourly job runs the goals that have earned it"
            } else {
                "off"
            };
            ui.fields(&[
                ("Project", it.name.clone()),
                ("Test", it.test.clone().unwrap_or_default()),
                ("Autonomy", autonomy.to_owned()),
            ])
        }),
        Command::Remove(input) => ui.result(&session.call(input)?, |ui, it| {
            ui.say(format!("Took {} off the list. Its stack stays.", it.name))
        }),
    }
}
