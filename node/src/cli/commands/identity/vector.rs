//! The `identity` commands that move, list and prove the identity vector.

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_identity::vector::{DIMENSIONS, Pattern, Values};
use meshnode_operations::ops::{
    self, AddPattern, ListPatterns, Process, Processed, ProveStep, RemovePattern, SettleVector,
    StepEntry, VectorHistory, VectorState,
};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, bounds::Honours, commands::Worded, text};

/// The most characters of an input that the history shows.
const MAX_INPUT_CHARACTERS: usize = 200;
/// The bars of a plot, for values from 0 to 1.
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The columns that a plot is given where there is no terminal.
const DEFAULT_WIDTH: usize = 80;
/// The columns that a plot leaves for its label and its last value.
const PLOT_MARGIN: usize = 20;
const MIN_PLOT_WIDTH: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Move the identity vector by a text
    #[command(after_help = "Example:\n  meshnode identity process \"Let's build something\"")]
    Process(Worded<Process>),
    /// Move the vector back toward the centre
    #[command(after_help = "Example:\n  meshnode identity settle --by 1")]
    Settle(SettleVector),
    /// List and plot the vector's latest transitions
    History(VectorHistory),
    /// Add, list or remove your own patterns
    #[command(subcommand)]
    Pattern(Patterns),
    /// Write a zero-knowledge proof that a transition kept within bounds
    #[command(after_help = "\
Example:
  meshnode identity prove 3f9a1c07be42 --export step.proof
  meshnode verify --proof step.proof --household ID")]
    Prove {
        #[command(flatten)]
        input: ProveStep,
        /// The file to write
        #[arg(long, value_name = "FILE")]
        export: PathBuf,
    },
}

#[derive(clap::Subcommand)]
pub enum Patterns {
    /// Add one, which is tried before the built-in ones
    #[command(
        after_help = "Example:\n  meshnode identity pattern add garden 'prune|compost' --delta 0,0.1,-0.05,0"
    )]
    Add(AddPattern),
    /// List them
    List,
    /// Remove one
    Remove(RemovePattern),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    context: &["identity process", "identity settle"],
    reveals_nothing: &["identity prove"],
    ..Honours::NONE
};

/// Each dimension's name and value, with commas between.
pub fn spelt(values: &Values) -> String {
    let parts: Vec<_> = DIMENSIONS
        .iter()
        .zip(values)
        .map(|(name, value)| format!("{name} {:.3}", value.to_f64()))
        .collect();
    parts.join(", ")
}

/// The vector's mode, with any protocols in brackets.
pub(super) fn describe_mode(state: &VectorState) -> String {
    let protocols = state.protocols.join(", ");
    if protocols.is_empty() {
        state.mode.to_owned()
    } else {
        format!("{} ({protocols})", state.mode)
    }
}

fn print_transition(ui: &mut Ui, processed: &Processed) -> io::Result<()> {
    let matched = processed.rule.as_deref().unwrap_or("nothing, since the input is blank");
    ui.fields(&[
        ("Matched", matched.to_owned()),
        ("Vector", spelt(&processed.state.vector)),
        ("Mode", describe_mode(&processed.state)),
        ("Event", processed.event.map(|event| event.short()).unwrap_or_default()),
    ])
}

fn step_row(step: &StepEntry) -> [String; 4] {
    let input = match step.input {
        Some(_) => text::cut(step.text.as_deref().unwrap_or("(erased)"), MAX_INPUT_CHARACTERS),
        None => String::new(),
    };
    [step.event.short(), text::local(step.time), step.rule.clone(), input]
}

/// One bar for each of `steps`, as high as its value in `dimension`.
fn plot(steps: &[StepEntry], dimension: usize) -> String {
    let highest = (BARS.len() - 1) as f64;
    let values = steps.iter().map(|step| step.state.vector[dimension].to_f64());
    values.map(|value| BARS[(value * highest).round() as usize]).collect()
}

fn print_history(ui: &mut Ui, steps: &[StepEntry]) -> io::Result<()> {
    let Some(last) = steps.last() else { return ui.line("Nothing has moved the vector yet.") };
    ui.table(["EVENT", "TIME", "MATCHED", "INPUT"], steps.iter().map(step_row))?;
    ui.line("")?;

    let width = ui.width.unwrap_or(DEFAULT_WIDTH).saturating_sub(PLOT_MARGIN).max(MIN_PLOT_WIDTH);
    let latest = &steps[steps.len().saturating_sub(width)..];
    let mut plots = Vec::new();
    for (dimension, name) in DIMENSIONS.into_iter().enumerate() {
        let present = last.state.vector[dimension].to_f64();
        plots.push((name, format!("{} {present:.3}", plot(latest, dimension))));
    }
    ui.fields(&plots)
}

fn pattern_row(pattern: &Pattern) -> [String; 4] {
    let delta = pattern.effect.delta.map(|part| part.to_string()).join(",");
    [pattern.name.clone(), delta, pattern.effect.protocols.join(", "), pattern.regex.clone()]
}

fn patterns(command: Patterns, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Patterns::Add(input) => ui.result(&session.call(input)?, |ui, added| {
            ui.say(format!("Added the pattern {}. Past transitions stay as they are.", added.name))
        }),
        Patterns::List => ui.result(&session.call(ListPatterns)?, |ui, patterns| {
            ui.list(
                "The agent has no patterns of its own. `meshnode identity pattern add` makes one.",
                ["NAME", "DELTA", "PROTOCOLS", "MATCHES"],
                patterns.iter().map(pattern_row),
            )
        }),
        Patterns::Remove(input) => ui.result(&session.call(input)?, |ui, removed| {
            ui.say(format!("Removed the pattern {}.", removed.name))
        }),
    }
}

fn prove(input: ProveStep, file: &Path, session: &mut Session, ui: &mut Ui) -> Done {
    let proven = session.call(input)?;
    ops::write_proof(file, &proven.proof)?;
    ui.result(&proven, |ui, proven| {
        ui.say(format!(
            "Wrote {}, the proof of {}. Anyone can check it with:",
            file.display(),
            proven.event.short()
        ))?;
        ui.say(format!("  meshnode verify --proof FILE --household {}", proven.household))
    })
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Process(args) => {
            let input = args.joined(|input| &mut input.text)?;
            ui.result(&session.call(input)?, print_transition)
        }
        Command::Settle(input) => ui.result(&session.call(input)?, print_transition),
        Command::History(input) => {
            ui.result(&session.call(input)?, |ui, steps| print_history(ui, steps))
        }
        Command::Pattern(command) => patterns(command, session, ui),
        Command::Prove { input, export } => prove(input, &export, session, ui),
    }
}
