use std::{thread, time::Duration};

use meshnode_proto::sync::Direction;

use super::{Done, init, sync};
use crate::{
    Error, Node,
    cli::{
        Ui, text,
        ui::{BOLD, fill_from_stdin},
    },
    ops::{Invite, Join, Sync},
};

/// How often a waiting command looks in the folder.
const PATIENCE: Duration = Duration::from_millis(500);

/// A pairing step that, on a terminal, waits for the other device.
#[derive(clap::Args)]
pub struct Waiting<T: clap::Args> {
    #[command(flatten)]
    input: T,
    /// Do not wait for the other device; a later `sync` completes the pairing
    #[arg(long)]
    no_wait: bool,
}

pub(super) fn invite(args: Waiting<Invite>, node: &mut Node, ui: &mut Ui) -> Done {
    let invited = node.call(args.input)?;
    init::remind(node, ui)?;
    ui.result(&invited, |ui, invited| {
        ui.line("On the new device, run this, with DIR as the path of the same folder there:\n")?;
        ui.line(format!("  {BOLD}meshnode join {} --folder DIR{BOLD:#}\n", invited.ticket))?;
        ui.say(format!(
            "The ticket admits one device, until {}. Keep it private.",
            text::local(invited.expires)
        ))
    })?;
    if args.no_wait || !ui.is_attended() {
        ui.note("After that, run `meshnode sync` here, and then there.");
        return Ok(());
    }
    ui.note("Waiting for it. If you stop with Ctrl-C, a later `meshnode sync` admits it.");
    while node.ambient.now() <= invited.expires {
        let synced = node.call(Sync(Direction::Both))?;
        if !synced.admitted.is_empty() || !synced.failures.is_empty() {
            return sync::report(synced, ui);
        }
        sync::warn(&synced, ui);
        thread::sleep(PATIENCE);
    }
    Err(Error::TicketExpired.into())
}

pub(super) fn join(mut args: Waiting<Join>, node: &mut Node, ui: &mut Ui) -> Done {
    fill_from_stdin(&mut args.input.ticket)?;
    let mut joined = node.call(args.input)?;
    if !joined.synced.joined && !args.no_wait && ui.is_attended() {
        ui.note("Waiting for the inviting device. If you stop with Ctrl-C, a later `meshnode sync` completes it.");
        while !joined.synced.joined {
            thread::sleep(PATIENCE);
            joined.synced = node.call(Sync(Direction::Both))?;
        }
    }
    ui.result(&joined, |ui, joined| sync::summary(ui, &joined.synced))?;
    sync::conclude(joined.synced, ui)
}
