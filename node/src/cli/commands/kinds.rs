//! A command for each kind of memory, made from the table of kinds: one verb to write it, `list`,
//! and whatever else is particular to it.

use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use meshnode_memory::{Field, Kind};
use meshnode_operations::ops::{
    CloseEpoch, CountUse, Diagnose, Edit, Fields, List, Remember, Show,
};
use meshnode_proto::IdPrefix;
use meshnode_session::Session;

use super::{Done, Worded, belief, health, memories, reading, trust};
use crate::cli::Ui;

/// How the command line writes one kind of memory.
struct Writing {
    verb: &'static str,
    /// The help for its text.
    text_help: &'static str,
    /// An example of what follows the verb.
    example: &'static str,
}

#[rustfmt::skip]
fn writing(kind: Kind) -> Writing {
    let (verb, text_help, example) = match kind {
        Kind::Raw => ("add", "What to capture", r#""Frost alarm silent again in row 3""#),
        Kind::Note => ("add", "What to remember", r#""Use drip lines" --type decision --reason "Spray brings blight""#),
        Kind::Episode => ("add", "What was tried", r#""Fix the frost alarm" --result success --lesson "Check batteries first""#),
        Kind::Checkpoint => ("save", "The task at hand", r#""Plan the pruning" --pending "Sharpen the loppers""#),
        Kind::Diagnostic => ("run", "", ""),
        Kind::Playbook => ("set", "Its name", r#""Frost night" --trigger "Frost is forecast" --step "Check batteries" --step "Start the fan""#),
        Kind::Relationship => ("set", "Who it is with", r#""The nursery" --description "Slow but sure" --sentiment 0.6"#),
        Kind::Summary => ("add", "What the time came to", r#""A month of repairs" --scale month --start 2026-11-01 --end 2026-11-30"#),
        Kind::Epoch => ("start", "The new era's name", r#""First season""#),
        Kind::Trust => ("set", "", r#""The nursery" 0.8 --domain trees"#),
        Kind::Goal => ("add", "What to reach", r#""Graft forty trees" --priority high"#),
        Kind::Belief => ("add", "What is believed", r#""Batteries fail sooner in the cold" --confidence 0.7 --from 3f9a"#),
        Kind::Drive => ("set", "Its name", "curiosity --intensity 0.7 --focus grafting"),
        Kind::Narrative => ("set", "The account", r#""I look after a small orchard" --type identity"#),
        Kind::Value => ("add", "The principle", r#""Leave the soil richer" --name Stewardship --priority 90"#),
    };
    Writing { verb, text_help, example }
}

#[derive(Args)]
struct Complete {
    /// The goal's id, or its first digits
    id: IdPrefix,
}

/// The command of `kind`. Its verbs are built only if it is the one that was typed.
fn command_for(kind: Kind) -> Command {
    let Writing { verb, example, .. } = writing(kind);
    let example = format!("meshnode {kind} {verb} {example}");
    let mut about = format!("{}: {}", kind.plural(), kind.about());
    about[..1].make_ascii_uppercase();
    let more = "`show`, `edit`, `forget` and `why` work on every kind.";
    Command::new(kind.name())
        .about(about)
        .after_help(format!(
            "{more}\n\nExamples:\n  {}\n  meshnode {kind} list",
            example.trim_end()
        ))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .defer(add_verbs)
}

/// The verb that saves a memory of `kind`.
fn saving_verb(kind: Kind) -> Command {
    let Writing { verb, text_help, .. } = writing(kind);
    let about = match kind {
        Kind::Epoch => "Start one, and end the one before",
        _ if kind.is_named() => "Save one, or change the one that is there",
        _ => "Save one",
    };
    let command = Command::new(verb).args(Fields::particular(Some(kind)));
    // `mut_arg` would move the text behind the other arguments.
    let command = Worded::<Remember>::augment_args(command).mut_args(|arg| {
        if arg.get_id() == "text" {
            arg.help(format!("{text_help}; `-` reads standard input"))
        } else {
            arg
        }
    });
    let command = if verb == "add" { command } else { command.alias("add") };
    command.about(about)
}

/// Gives a kind's `command` its verbs.
fn add_verbs(command: Command) -> Command {
    let Ok(kind) = command.get_name().parse::<Kind>() else { return command };
    // Adding derived subcommands may replace this, so it is put back at the end.
    let about = command.get_about().cloned().unwrap_or_default();
    let write = saving_verb(kind);
    let uses = |verb, about| CountUse::augment_args(Command::new(verb)).about(about);
    let command = match kind {
        Kind::Trust => trust::Command::augment_subcommands(command),
        Kind::Diagnostic => command.subcommand(
            Diagnose::augment_args(Command::new(writing(kind).verb))
                .about("Look over the memory, and save a report"),
        ),
        Kind::Belief => belief::Command::augment_subcommands(command.subcommand(write)),
        Kind::Epoch => command.subcommands([
            write,
            CloseEpoch::augment_args(Command::new("close")).about("End the open one"),
        ]),
        Kind::Goal => command.subcommands([
            write,
            Complete::augment_args(Command::new("complete")).about("Mark one as reached"),
        ]),
        Kind::Playbook => command.subcommands([write, uses("use", "Count a use of one")]),
        Kind::Relationship => {
            command.subcommands([write, uses("log", "Count a dealing with someone")])
        }
        _ => command.subcommand(write),
    };
    let list = List::augment_args(Command::new("list")).mut_arg("kinds", |arg| arg.hide(true));
    command.subcommand(list.about("List them, newest first")).about(about).long_about(None)
}

/// A kind's command, with what was typed after it.
pub struct Typed {
    kind: Kind,
    matches: ArgMatches,
}

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let typed = matches.subcommand().and_then(|(name, rest)| {
            Some(Self { kind: name.parse().ok()?, matches: rest.clone() })
        });
        typed.ok_or_else(|| clap::Error::new(clap::error::ErrorKind::MissingSubcommand))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Subcommand for Typed {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(Kind::ALL.map(command_for))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Kind::ALL.iter().any(|kind| kind.name() == name)
    }
}

/// What clap has already checked, as its own type.
fn parsed<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).unwrap_or_else(|error| error.exit())
}

pub(super) fn run(Typed { kind, matches }: Typed, session: &mut Session, ui: &mut Ui) -> Done {
    let (verb, rest) = matches.subcommand().expect("a verb is required");
    match (kind, verb) {
        (_, "list") => {
            let mut list: List = parsed(rest);
            list.which.kinds = vec![kind];
            reading::list(list, session, ui)
        }
        (Kind::Trust, _) => trust::run(parsed(&matches), session, ui),
        (Kind::Diagnostic, _) => health::diagnose(parsed(rest), session, ui),
        _ if verb == writing(kind).verb => {
            let input = parsed::<Worded<Remember>>(rest).joined(|input| &mut input.text)?;
            memories::remember(Remember { kind, ..input }, session, ui)
        }
        (Kind::Belief, _) => belief::run(parsed(&matches), session, ui),
        (Kind::Goal, _) => complete_goal(parsed(rest), session, ui),
        (Kind::Epoch, _) => {
            let closed = session.call(parsed::<CloseEpoch>(rest))?;
            memories::changed(ui, &closed, "Closed ID.", "")
        }
        // What is left is `playbook use` and `relationship log`.
        _ => {
            let counted = session.call(CountUse { kind, ..parsed(rest) })?;
            memories::changed(ui, &counted, "Counted for ID.", "")
        }
    }
}

fn complete_goal(Complete { id }: Complete, session: &mut Session, ui: &mut Ui) -> Done {
    let found = session.call(Show { id: id.clone(), peek: true, at: None })?.record.entry;
    if found.memory.kind != Kind::Goal {
        let other = meshnode_memory::Error::OtherKind(found.id, found.memory.kind, Kind::Goal);
        return Err(meshnode_error::Error::from(other).into());
    }
    let completed = session.call(Edit::setting(id, [(Field::Status, "completed".into())]))?;
    memories::changed(ui, &completed, "Completed ID.", "ID was already completed.")
}
