//! `bond`: the signed record of how the agent and its owner stand.

use std::{io, path::PathBuf};

use meshnode_error::Error;
use meshnode_identity::bond::BondState;
use meshnode_operations::ops::{
    BondHistory, BondShown, Entangle, RecordBond, ShowBond, SnapshotEntry,
};
use meshnode_session::Session;

use super::{Done, read_small};
use crate::cli::{Ui, bounds::Honours, help::as_called, text};

const ENTANGLE: &str = "meshnode bond statement | gpg --detach-sign | meshnode bond entangle -";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the latest snapshot, and who has signed it
    Show,
    /// Record a snapshot, signed by the agent
    #[command(
        after_help = "Example:\n  meshnode bond record --depth 4 --trust 0.8 --warmth 0.7 --feeling settled"
    )]
    Record(RecordBond),
    /// List the snapshots
    History,
    /// Print the text that the agent and the owner sign
    Statement,
    /// Add your own signature of the statement
    #[command(after_help = format!("Example:\n  {ENTANGLE}"))]
    Entangle {
        /// The detached signature; `-` reads standard input
        signature: PathBuf,
    },
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours::NONE;

fn row(snapshot: &SnapshotEntry) -> [String; 5] {
    [
        text::local(snapshot.time),
        snapshot.depth.to_string(),
        snapshot.trust.to_string(),
        snapshot.warmth.to_string(),
        snapshot.feeling.clone(),
    ]
}

fn print_bond(ui: &mut Ui, bond: &BondShown) -> io::Result<()> {
    let meaning = match bond.state {
        BondState::Missing => "there is no snapshot; `meshnode bond record` makes one",
        BondState::Degraded => "the agent has not signed it; `meshnode bond record` has it do so",
        BondState::Active => {
            "the agent has signed it; `meshnode bond entangle --help` shows how you can"
        }
        BondState::Entangled => "the agent's and the owner's keys have both signed it",
    };
    let [time, depth, trust, warmth, feeling] = bond.snapshot.as_ref().map(row).unwrap_or_default();
    let state = format!("{}: {}", bond.state.name(), as_called(meaning));
    ui.fields(&[
        ("Bond", state),
        ("Taken", time),
        ("Depth", depth),
        ("Trust", trust),
        ("Warmth", warmth),
        ("Feeling", feeling),
    ])
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Show => ui.result(&session.call(ShowBond)?, print_bond),
        Command::Record(input) => ui.result(&session.call(input)?, print_bond),
        Command::History => ui.result(&session.call(BondHistory)?, |ui, snapshots| {
            ui.list(
                "There are no snapshots. `meshnode bond record` takes one.",
                ["TIME", "DEPTH", "TRUST", "WARMTH", "FEELING"],
                snapshots.iter().map(row),
            )
        }),
        Command::Statement => {
            let bond = session.call(ShowBond)?;
            let statement =
                bond.statement.clone().ok_or(Error::from(meshnode_identity::Error::NoBond))?;
            ui.result(&bond, |ui, _| ui.block(&statement))
        }
        Command::Entangle { signature } => {
            let signature = read_small(&signature)?;
            ui.result(&session.call(Entangle(signature))?, print_bond)
        }
    }
}
