//! `message`: writing to agents and contacts, and saying who may write here.

use std::{io, thread, time::Duration};

use meshnode_operations::ops::{
    AllowSender, Consciousness, CorrespondentEntry, Correspondents, DisallowSender, Figures,
    HeldFile, HeldFiles, MessageEntry, MessageStatus, Messages, RetryMessage, RouteContact,
    SendMessage, ShowMessage,
};
use meshnode_session::Session;

use super::{super::Worded, Done, quote};
use crate::{
    cli::{Failure, Ui, bounds::Honours, text, ui::DIM},
    daemon,
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// With that interval, `--wait` waits for ten minutes.
const MAX_POLLS: u32 = 6000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write to one of the household's agents, or signed and encrypted to a contact
    Send {
        #[command(flatten)]
        input: Worded<SendMessage>,
        /// Wait for the answer, and print it
        #[arg(long)]
        wait: bool,
    },
    /// List the latest
    List(Messages),
    /// Print one, with its answers
    Show(ShowMessage),
    /// Give the figures of the loop that answers them
    Status,
    /// List the files that are not taken in, and why
    Held,
    /// Answer a sender's unsigned files on this device
    Allow(AllowSender),
    /// Say how this device reaches a contact
    Route(RouteContact),
    /// Take back an `allow` or a `route`
    Disallow(DisallowSender),
    /// List the allowed senders and the routes
    Peers,
    /// Have one answered or sent after all
    Retry(RetryMessage),
    /// Have nothing more done with one
    Drop(RetryMessage),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours::NONE;

fn show(ui: &mut Ui, message: &MessageEntry) -> io::Result<()> {
    let heading = [
        message.id.short(),
        text::local(message.time),
        format!("{} to {}", message.from, message.to),
        status(message),
    ];
    ui.line(format!("{DIM}{}{DIM:#}", text::inert(&heading.join("  "))))?;
    quote(ui, &message.text)?;
    for answer in &message.answers {
        let author = match &answer.model {
            Some(model) => format!("{model} on {}", answer.device),
            None => message.to.clone(),
        };
        ui.line(format!("\n{DIM}{}  {}{DIM:#}", text::local(answer.time), text::inert(&author)))?;
        ui.block(&answer.text)?;
    }
    if let Some(why) = &message.trouble {
        ui.say(format!("Trouble: {why}"))?;
    }
    Ok(())
}

/// The message's status, with what else a reader must know of it.
fn status(message: &MessageEntry) -> String {
    let mut status = message.status.to_string();
    if message.undelivered && message.status == MessageStatus::Answered {
        status += ", unsent";
    }
    if message.local_only {
        status += ", local-only";
    }
    status
}

/// Says that nothing moves without a daemon, if none is running.
pub(super) fn note_daemon(session: &Session, ui: &mut Ui) {
    if !daemon::is_running(&session.home) {
        ui.note("No daemon is running here. `meshnode daemon start` starts one.");
    }
}

/// Whether an answer to `message` may yet come without anybody's help.
fn is_worth_waiting_for(message: &MessageEntry) -> bool {
    match message.status {
        // One device's failure is not the end of it while others have yet to try.
        MessageStatus::Pending => message.trouble.is_none() || !message.stalled,
        MessageStatus::Unsent | MessageStatus::Sent | MessageStatus::Received => {
            message.trouble.is_none()
        }
        MessageStatus::Answered
        | MessageStatus::Paused
        | MessageStatus::Kept
        | MessageStatus::Dropped => false,
    }
}

/// Reads `message` again and again, until it is answered or that is no longer to be expected.
fn wait_for_answer(
    mut message: MessageEntry,
    session: &mut Session,
) -> Result<MessageEntry, Failure> {
    for _ in 0..MAX_POLLS {
        if !is_worth_waiting_for(&message) {
            break;
        }
        thread::sleep(POLL_INTERVAL);
        message = session.call(ShowMessage { id: message.id.into() })?;
    }
    Ok(message)
}

fn send(input: SendMessage, wait: bool, session: &mut Session, ui: &mut Ui) -> Done {
    let mut message = session.call(input)?;
    let can_wait = wait && daemon::is_running(&session.home);
    if can_wait {
        message = wait_for_answer(message, session)?;
    }
    let id = message.id.short();
    if wait && message.answers.is_empty() {
        let why = match &message.trouble {
            Some(trouble) => trouble,
            None if can_wait => message.status.name(),
            None => "no daemon is running here",
        };
        return Err(Failure::new(
            format!("the message {id} has no answer yet: {why}"),
            &format!("it is kept; see `meshnode message show {id}`"),
        ));
    }
    ui.result(&message, |ui, message| match message.answers.first() {
        Some(answer) => ui.block(&answer.text),
        None => ui.advise(format!(
            "The message {id} to {} is {}. `meshnode message show {id}` has any answer.",
            message.to, message.status
        )),
    })?;
    if let Some(why) = &message.trouble {
        ui.warn(why);
    }
    note_daemon(session, ui);
    Ok(())
}

fn list(input: Messages, session: &mut Session, ui: &mut Ui) -> Done {
    let row = |message: &MessageEntry| {
        [
            message.id.short(),
            text::local(message.time),
            message.from.clone(),
            message.to.clone(),
            status(message),
            text::cut(&message.text, 200),
        ]
    };
    let messages = session.call(input)?;
    ui.result(&messages, |ui, messages| {
        ui.table(["ID", "TIME", "FROM", "TO", "STATUS", "TEXT"], messages.iter().map(row))
    })?;
    let held = session.call(HeldFiles)?.len();
    if held > 0 {
        let files = text::count(held as u64, "file");
        ui.note(&format!("Not taken in: {files}. `meshnode message held` says why."));
    } else if messages.is_empty() {
        ui.note("There are no messages.");
    }
    Ok(())
}

fn list_held(session: &mut Session, ui: &mut Ui) -> Done {
    let files = session.call(HeldFiles)?;
    ui.result(&files, |ui, files| {
        for HeldFile { file, reason } in files {
            ui.say(format!("{}: {reason}", file.display()))?;
        }
        Ok(())
    })?;
    ui.note(if files.is_empty() {
        "No file is held."
    } else {
        "`meshnode message allow SENDER` lets unsigned files in. Delete any that you do not want."
    });
    Ok(())
}

fn show_figures(ui: &mut Ui, figures: &Figures) -> io::Result<()> {
    let state = if figures.enabled { "running here" } else { "not running here" };
    let devices = if figures.devices.is_empty() {
        "none: that takes a daemon and a model".to_owned()
    } else {
        figures.devices.join(", ")
    };
    let files = text::count(figures.files as u64, "file");
    let counts: Vec<_> = figures
        .messages
        .iter()
        .map(|(status, count)| format!("{} {status}", text::number(*count)))
        .collect();
    ui.fields(&[
        ("Loop", state.to_owned()),
        ("Answering", devices),
        ("Inbox", format!("{}, with {files}", figures.inbox.display())),
        ("Messages", counts.join(", ")),
        ("Channels", figures.channels.join(", ")),
    ])
}

fn show_new_status(ui: &mut Ui, message: &MessageEntry) -> io::Result<()> {
    ui.say(format!("The message {} is {}.", message.id.short(), message.status))
}

/// Reports a new sender or route with `summary`, and says what its answers may draw on.
fn report_added(
    entry: CorrespondentEntry,
    summary: String,
    session: &Session,
    ui: &mut Ui,
) -> Done {
    ui.result(&entry, |ui, entry| {
        ui.say(summary)?;
        let context = entry.context.as_deref().unwrap_or_default();
        ui.say(format!("Its answers draw only on memories with --grant {context}."))
    })?;
    note_daemon(session, ui);
    Ok(())
}

pub(in crate::cli) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Send { input, wait } => {
            send(input.joined(|input| &mut input.text)?, wait, session, ui)
        }
        Command::List(input) => list(input, session, ui),
        Command::Show(input) => ui.result(&session.call(input)?, show),
        Command::Retry(input) => ui.result(&session.call(input)?, show_new_status),
        Command::Drop(input) => {
            ui.result(&session.call(RetryMessage { drops: true, ..input })?, show_new_status)
        }
        Command::Status => ui.result(&session.call(Consciousness)?, show_figures),
        Command::Held => list_held(session, ui),
        Command::Allow(input) => {
            let sender = session.call(input)?;
            let summary = format!(
                "Files in {} from {} are answered in {}. Whoever can write there can pass for it.",
                sender.inbox.display(),
                sender.peer,
                sender.to
            );
            report_added(sender, summary, session, ui)
        }
        Command::Route(input) => {
            let contact = session.call(input)?;
            let summary = format!("Messages to {} go to {}.", contact.peer, contact.to);
            report_added(contact, summary, session, ui)
        }
        Command::Disallow(input) => ui.result(&session.call(input)?, |ui, entry| {
            ui.say(format!("Took {} off the list.", entry.peer))
        }),
        Command::Peers => ui.result(&session.call(Correspondents)?, |ui, entries| {
            ui.list(
                "There are none. `meshnode message allow` and `message route` add them.",
                ["PEER", "TO"],
                entries.iter().map(|entry| [entry.peer.clone(), entry.to.clone()]),
            )
        }),
    }
}
