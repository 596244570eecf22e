//! `meshnode invite` and `meshnode join`.

use std::{collections::BTreeSet, io, thread, time::Duration};

use meshnode_operations::ops::{
    CancelJoin, Invite, Invited, Join, JoinError, Joined, Sync, SyncStatus,
};
use meshnode_proto::{DeviceId, sync::Direction};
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
const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// The columns of blank border that a QR code needs, on its two sides together.
const QR_BORDER: usize = 8;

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
        && ui.width.is_some_and(|columns| columns >= code.width() + QR_BORDER)
    {
        let paper = anstyle::AnsiColor::Black.on(anstyle::AnsiColor::BrightWhite);
        for row in code.render::<Dense1x2>().build().lines() {
            ui.line(format!("{paper}{row}{paper:#}"))?;
        }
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
    let _listener = if needs_listener { Some(Temporary::start(session)?) } else { None };
    let known: Vec<_> = session.call(SyncStatus)?.devices.iter().map(|device| device.id).collect();
    let invited = session.call(args.input)?;
    init::remind(session, ui)?;
    ui.result(&invited, show_ticket)?;
    if waits {
        return await_new_device(&invited, &known, needs_listener, session, ui);
    }
    if !invited.listening {
        match invited.folder {
            Some(_) => ui.note("After that, run `meshnode sync` here, and then there."),
            None => ui.warn("nothing is listening for the new device; run `meshnode daemon start` here, or pair with --folder"),
        }
    }
    Ok(())
}

/// Waits until the household has a member that is not in `known`, or the ticket expires.
fn await_new_device(
    invited: &Invited,
    known: &[DeviceId],
    has_own_listener: bool,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    ui.note("Waiting for it. Ctrl-C stops the wait, and the ticket stays good.");
    let mut reported_files = BTreeSet::new();
    while session.ambient.now() <= invited.expires {
        if !invited.listening {
            let mut synced = session.call(Sync(Direction::Both))?;
            synced.skipped.retain(|skipped| reported_files.insert(skipped.file.clone()));
            sync::conclude(synced, ui)?;
        }
        for device in session.call(SyncStatus)?.devices {
            // A listener of this command's own must stay until the new device has everything.
            let is_served = !has_own_listener || device.behind == 0;
            if !known.contains(&device.id) && is_served {
                return Ok(ui.say(format!("Admitted {}.", device.name))?);
            }
        }
        thread::sleep(POLL_INTERVAL);
    }
    Err(JoinError::TicketExpired.into())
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
        Err(error)
            if matches!(error.find(), Some(JoinError::WouldLeave { .. })) && ui.is_attended() =>
        {
            ui.warn(&error.to_string());
            ui.require("Go on?")?;
            session.call(Join { may_leave: true, ..args.input })?
        }
        joined => joined?,
    };
    if is_unanswered(&joined) && !args.no_wait && ui.is_attended() {
        ui.note("Waiting for the inviting device. If you stop with Ctrl-C, a later `meshnode sync` completes it.");
        while is_unanswered(&joined) {
            thread::sleep(POLL_INTERVAL);
            joined.synced = session.call(Sync(Direction::Both))?;
        }
    }
    let is_member = joined.synced.joined;
    ui.result(&joined, |ui, joined| {
        if is_member && joined.synced.joined_as.is_none() {
            ui.line("This device is already a member.")?;
        }
        sync::summary(ui, &joined.synced)
    })?;
    sync::conclude(joined.synced, ui)?;
    if is_member { daemon::offer(session, ui) } else { Ok(()) }
}

/// Whether the request lies in the folder, and nothing has come of it yet.
fn is_unanswered(joined: &Joined) -> bool {
    !joined.synced.joined && joined.synced.failures.is_empty()
}
