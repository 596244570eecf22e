use std::{io, thread, time::Duration};

use meshnode_operations::{
    Legacy,
    ops::{CancelJoin, Invite, Invited, Join, Sync, SyncStatus},
};
use meshnode_proto::sync::Direction;
use meshnode_session::Session;
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::json;

use super::{Done, daemon, init, sync};
use crate::{
    cli::{
        Ui, help, text,
        ui::{BOLD, fill_from_stdin},
    },
    daemon::{Temporary, is_running},
};

/// How often a waiting command looks for the other device.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct InviteArgs {
    #[command(flatten)]
    input: Invite,
    /// Do not wait for the new device; the daemon, or a later `sync`, admits it
    #[arg(long)]
    no_wait: bool,
}

#[derive(clap::Args, Default)]
pub struct JoinArgs {
    #[command(flatten)]
    pub input: Join,
    /// Do not wait for an answer in the folder; a later `sync` completes the join
    #[arg(long)]
    no_wait: bool,
    /// Give up the join that is under way
    #[arg(long, conflicts_with = "ticket")]
    cancel: bool,
}

fn show_ticket(ui: &mut Ui, invited: &Invited) -> io::Result<()> {
    // Capitals make a smaller code, and a ticket's case does not matter.
    if let Ok(code) = QrCode::with_error_correction_level(invited.ticket.to_uppercase(), EcLevel::L)
        && ui.width.is_some_and(|columns| columns >= code.width() + 8)
    {
        let paper = anstyle::AnsiColor::Black.on(anstyle::AnsiColor::BrightWhite);
        code.render::<Dense1x2>()
            .build()
            .lines()
            .try_for_each(|row| ui.line(format!("{paper}{row}{paper:#}")))?;
    }
    let (advice, flag) = match invited.folder {
        Some(_) => (", with DIR as the path of the same folder there", " --folder DIR"),
        None => ("", ""),
    };
    ui.line(format!(
        "On the new device, run this{advice}:\n\n  {BOLD}{} join {}{flag}{BOLD:#}\n",
        help::program(),
        invited.ticket
    ))?;
    ui.say(format!(
        "The ticket admits one device, until {}. Keep it private.",
        text::local(invited.expires)
    ))
}

pub(super) fn invite(args: InviteArgs, session: &mut Session, ui: &mut Ui) -> Done {
    let waits = ui.is_attended() && !args.no_wait;
    let needs_listener = waits && args.input.folder.is_none() && !is_running(&session.home);
    let _listener = needs_listener.then(|| Temporary::start(session)).transpose()?;
    let known: Vec<_> = session.call(SyncStatus)?.devices.iter().map(|device| device.id).collect();
    let invited = session.call(args.input)?;
    init::remind(session, ui)?;
    ui.result(&invited, show_ticket)?;
    if !waits {
        match (invited.listening, &invited.folder) {
            (true, _) => {}
            (false, Some(_)) => ui.note("After that, run `meshnode sync` here, and then there."),
            (false, None) => ui.warn("nothing is listening for the new device; run `meshnode daemon start` here, or pair with --folder"),
        }
        return Ok(());
    }
    ui.note("Waiting for it. Ctrl-C stops the wait, and the ticket stays good.");
    let mut told = std::collections::BTreeSet::new();
    while session.ambient.now() <= invited.expires {
        if !invited.listening {
            let mut synced = session.call(Sync(Direction::Both))?;
            synced.skipped.retain(|it| told.insert(it.file.clone()));
            sync::conclude(synced, ui)?;
        }
        // A listener of this command's own must stay until the new device has everything.
        let is_served = |behind| !needs_listener || behind == 0;
        if let Some(new) = session
            .call(SyncStatus)?
            .devices
            .iter()
            .find(|new| !known.contains(&new.id) && is_served(new.behind))
        {
            return Ok(ui.say(format!("Admitted {}.", new.name))?);
        }
        thread::sleep(PATIENCE);
    }
    Err(Legacy::TicketExpired.into())
}

pub(super) fn join(mut args: JoinArgs, session: &mut Session, ui: &mut Ui) -> Done {
    if args.cancel {
        let cancelled = session.call(CancelJoin)?;
        return ui.result(&json!({ "cancelled": cancelled }), |ui, _| {
            ui.line(if cancelled { "Gave up the join." } else { "No join was under way." })
        });
    }
    fill_from_stdin(&mut args.input.ticket)?;
    let mut joined = match session.call(Join { may_leave: ui.yes, ..args.input.clone() }) {
        Err(error) if matches!(error.find(), Some(Legacy::WouldLeave(_))) && ui.is_attended() => {
            ui.warn(&error.to_string());
            ui.require("Go on?")?;
            session.call(Join { may_leave: true, ..args.input })?
        }
        joined => joined?,
    };
    if !joined.synced.joined
        && joined.synced.failures.is_empty()
        && !args.no_wait
        && ui.is_attended()
    {
        ui.note("Waiting for the inviting device. If you stop with Ctrl-C, a later `meshnode sync` completes it.");
        while !joined.synced.joined && joined.synced.failures.is_empty() {
            thread::sleep(PATIENCE);
            joined.synced = session.call(Sync(Direction::Both))?;
        }
    }
    ui.result(&joined, |ui, joined| match &joined.synced {
        synced if synced.joined && synced.joined_as.is_none() => {
            ui.line("This device is already a member.").and_then(|()| sync::summary(ui, synced))
        }
        synced => sync::summary(ui, synced),
    })?;
    let is_in = joined.synced.joined;
    sync::conclude(joined.synced, ui)?;
    if is_in { daemon::offer(session, ui) } else { Ok(()) }
}
