use std::{io, path::PathBuf};

use meshnode_identity::vector::{DIMENSIONS, Pattern, Values};
use meshnode_operations::ops::{
    self, AddPattern, ListPatterns, Process, Processed, ProveStep, RemovePattern, SettleVector,
    StepEntry, VectorHistory, VectorState,
};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, commands::Worded, text};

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

pub fn spelt(values: &Values) -> String {
    let parts =
        DIMENSIONS.iter().zip(values).map(|(name, value)| format!("{name} {:.3}", value.to_f64()));
    Vec::from_iter(parts).join(", ")
}

pub fn mode(state: &VectorState) -> String {
    match &*state.protocols.join(", ") {
        "" => state.mode.to_owned(),
        protocols => format!("{} ({protocols})", state.mode),
    }
}

fn moved(ui: &mut Ui, it: &Processed) -> io::Result<()> {
    ui.fields(&[
        (
            "Matched",
            it.rule.clone().unwrap_or_else(|| "nothing, since the input is blank".to_owned()),
        ),
        ("Vector", spelt(&it.state.vector)),
        ("Mode", mode(&it.state)),
        ("Event", it.event.map(|event| event.short()).unwrap_or_default()),
    ])
}

fn history(ui: &mut Ui, steps: &[StepEntry]) -> io::Result<()> {
    let Some(last) = steps.last() else { return ui.line("Nothing has moved the vector yet.") };
    let row = |step: &StepEntry| {
        let input = step.input.map(|_| text::cut(step.text.as_deref().unwrap_or("(erased)"), 200));
        [step.event.short(), text::local(step.time), step.rule.clone(), input.unwrap_or_default()]
    };
    ui.table(["EVENT", "TIME", "MATCHED", "INPUT"], steps.iter().map(row))?;
    ui.line("")?;
    let shown =
        &steps[steps.len().saturating_sub(ui.width.unwrap_or(80).saturating_sub(20).max(10))..];
    let plot = |dimension: usize| {
        let bar = |step: &StepEntry| {
            ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█']
                [(step.state.vector[dimension].to_f64() * 7.0).round() as usize]
        };
        let now = last.state.vector[dimension].to_f64();
        (DIMENSIONS[dimension], format!("{} {now:.3}", String::from_iter(shown.iter().map(bar))))
    };
    ui.fields(&[0, 1, 2, 3].map(plot))
}

fn pattern(it: &Pattern) -> [String; 4] {
    let delta = it.effect.delta.map(|part| part.to_string()).join(",");
    [it.name.clone(), delta, it.effect.protocols.join(", "), it.regex.clone()]
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Process(args) => {
            ui.result(&session.call(args.joined(|input| &mut input.text)?)?, moved)
        }
        Command::Settle(input) => ui.result(&session.call(input)?, moved),
        Command::History(input) => ui.result(&session.call(input)?, |ui, steps| history(ui, steps)),
        Command::Pattern(Patterns::Add(input)) => ui.result(&session.call(input)?, |ui, it| {
            ui.say(format!("Added the pattern {}. Past transitions stay as they are.", it.name))
        }),
        Command::Pattern(Patterns::List) => ui.result(&session.call(ListPatterns)?, |ui, all| {
            ui.list(
                "The agent has no patterns of its own. `meshnode identity pattern add` makes one.",
                ["NAME", "DELTA", "PROTOCOLS", "MATCHES"],
                all.iter().map(pattern),
            )
        }),
        Command::Pattern(Patterns::Remove(input)) => ui.result(&session.call(input)?, |ui, it| {
            ui.say(format!("Removed the pattern {}.", it.name))
        }),
        Command::Prove { input, export } => {
            let proven = session.call(input)?;
            ops::write_proof(&export, &proven.proof)?;
            ui.result(&proven, |ui, it| {
                ui.say(format!(
                    "Wrote {}, the proof of {}. Anyone can check it with:",
                    export.display(),
                    it.event.short()
                ))?;
                ui.say(format!("  meshnode verify --proof FILE --household {}", it.household))
            })
        }
    }
}
