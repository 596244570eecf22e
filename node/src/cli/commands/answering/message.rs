use std::{io, thread, time::Duration};

use meshnode_operations::ops::{
    AllowSender, Consciousness, CorrespondentEntry, Correspondents, DisallowSender, HeldFile,
    HeldFiles, MessageEntry, Messages, RetryMessage, RouteContact, SendMessage, ShowMessage,
};
use meshnode_session::Session;

use super::{super::Worded, Done};
use crate::{
    cli::{
        Failure, Ui, text,
        ui::{BOLD, DIM},
    },
    daemon,
};

const STEP: Duration = Duration::from_millis(100);
/// Ten minutes' worth.
const STEPS: u32 = 6000;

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

fn show(ui: &mut Ui, it: &MessageEntry) -> io::Result<()> {
    let marks =
        [it.id.short(), text::local(it.time), format!("{} to {}", it.from, it.to), status(it)];
    ui.line(format!("{DIM}{}{DIM:#}", text::inert(&marks.join("  "))))?;
    text::inert_lines(&it.text)
        .lines()
        .try_for_each(|line| ui.line(format!("{BOLD}> {line}{BOLD:#}")))?;
    for answer in &it.answers {
        let by = answer
            .model
            .as_ref()
            .map_or(it.to.clone(), |model| format!("{model} on {}", answer.device));
        ui.line(format!("\n{DIM}{}  {}{DIM:#}", text::local(answer.time), text::inert(&by)))?;
        ui.block(&answer.text)?;
    }
    it.trouble.iter().try_for_each(|why| ui.say(format!("Trouble: {why}")))
}

fn status(it: &MessageEntry) -> String {
    let is_stuck = it.undelivered && it.status == "answered";
    [
        it.status,
        if is_stuck { ", unsent" } else { "" },
        if it.local_only { ", local-only" } else { "" },
    ]
    .concat()
}

/// Says that nothing moves without a daemon, if none is running.
pub(super) fn note_daemon(session: &Session, ui: &mut Ui) {
    if !daemon::is_running(&session.home) {
        ui.note("No daemon is running here. `meshnode daemon start` starts one.");
    }
}

fn send(input: SendMessage, wait: bool, session: &mut Session, ui: &mut Ui) -> Done {
    let mut it = session.call(input)?;
    let is_open = |it: &MessageEntry| {
        it.trouble.is_none() && ["pending", "unsent", "sent", "received"].contains(&it.status)
    };
    let may_come = wait && daemon::is_running(&session.home);
    for _ in (0..STEPS).take_while(|_| may_come) {
        // One device's failure is not the end of it while others have yet to try.
        if !is_open(&it) && (it.status != "pending" || it.stalled) {
            break;
        }
        thread::sleep(STEP);
        it = session.call(ShowMessage { id: it.id.into() })?;
    }
    let id = it.id.short();
    if wait && it.answers.is_empty() {
        let why = it.trouble.as_deref().unwrap_or(if may_come {
            it.status
        } else {
            "no daemon is running here"
        });
        return Err(Failure::new(
            format!("the message {id} has no answer yet: {why}"),
            &format!("it is kept; see `meshnode message show {id}`"),
        ));
    }
    ui.result(&it, |ui, it| match it.answers.first() {
        Some(answer) => ui.block(&answer.text),
        None => ui.advise(format!(
            "The message {id} to {} is {}. `meshnode message show {id}` has any answer.",
            it.to, it.status
        )),
    })?;
    it.trouble.iter().for_each(|why| ui.warn(why));
    note_daemon(session, ui);
    Ok(())
}

fn list(input: Messages, session: &mut Session, ui: &mut Ui) -> Done {
    let row = |it: &MessageEntry| {
        [
            it.id.short(),
            text::local(it.time),
            it.from.clone(),
            it.to.clone(),
            status(it),
            text::cut(&it.text, 200),
        ]
    };
    let all = session.call(input)?;
    ui.result(&all, |ui, all| {
        ui.table(["ID", "TIME", "FROM", "TO", "STATUS", "TEXT"], all.iter().map(row))
    })?;
    match session.call(HeldFiles)?.len() {
        0 if all.is_empty() => ui.note("There are no messages."),
        0 => {}
        held => ui.note(&format!(
            "Not taken in: {}. `meshnode message held` says why.",
            text::count(held as u64, "file")
        )),
    }
    Ok(())
}

fn added(it: CorrespondentEntry, start: String, session: &Session, ui: &mut Ui) -> Done {
    ui.result(&it, |ui, it| {
        ui.say(start)?;
        ui.say(format!(
            "Its answers draw only on memories with --grant {}.",
            it.context.as_deref().unwrap_or_default()
        ))
    })?;
    note_daemon(session, ui);
    Ok(())
}

pub(in crate::cli) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    let now_is = |ui: &mut Ui, it: &MessageEntry| {
        ui.say(format!("The message {} is {}.", it.id.short(), it.status))
    };
    match command {
        Command::Send { input, wait } => {
            send(input.joined(|input| &mut input.text)?, wait, session, ui)
        }
        Command::List(input) => list(input, session, ui),
        Command::Show(input) => ui.result(&session.call(input)?, show),
        Command::Retry(input) => ui.result(&session.call(input)?, now_is),
        Command::Drop(input) => {
            ui.result(&session.call(RetryMessage { drops: true, ..input })?, now_is)
        }
        Command::Status => ui.result(&session.call(Consciousness)?, |ui, it| {
            let counts = Vec::from_iter(
                it.messages
                    .iter()
                    .map(|(status, count)| format!("{} {status}", text::number(*count))),
            );
            let devices = if it.devices.is_empty() {
                "none: that takes a daemon and a model".to_owned()
            } else {
                it.devices.join(", ")
            };
            ui.fields(&[
                ("Loop", if it.enabled { "running here" } else { "not running here" }.to_owned()),
                ("Answering", devices),
                (
                    "Inbox",
                    format!(
                        "{}, with {}",
                        it.inbox.display(),
                        text::count(it.files as u64, "file")
                    ),
                ),
                ("Messages", counts.join(", ")),
                ("Channels", it.channels.join(", ")),
            ])
        }),
        Command::Held => {
            let all = session.call(HeldFiles)?;
            ui.result(&all, |ui, all| {
                all.iter().try_for_each(|it: &HeldFile| {
                    ui.say(format!("{}: {}", it.file.display(), it.reason))
                })
            })?;
            ui.note(if all.is_empty() { "No file is held." } else { "`meshnode message allow SENDER` lets unsigned files in. Delete any that you do not want." });
            Ok(())
        }
        Command::Allow(input) => {
            let it = session.call(input)?;
            let start = format!(
                "Files in {} from {} are answered in {}. Whoever can write there can pass for it.",
                it.inbox.display(),
                it.peer,
                it.to
            );
            added(it, start, session, ui)
        }
        Command::Route(input) => {
            let it = session.call(input)?;
            let start = format!("Messages to {} go to {}.", it.peer, it.to);
            added(it, start, session, ui)
        }
        Command::Disallow(input) => ui.result(&session.call(input)?, |ui, it| {
            ui.say(format!("Took {} off the list.", it.peer))
        }),
        Command::Peers => ui.result(&session.call(Correspondents)?, |ui, all| {
            ui.list(
                "There are none. `meshnode message allow` and `message route` add them.",
                ["PEER", "TO"],
                all.iter().map(|it| [it.peer.clone(), it.to.clone()]),
            )
        }),
    }
}
