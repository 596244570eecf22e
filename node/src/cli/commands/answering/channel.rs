//! `channel`: talking with the agent through a chat service.

use std::path::PathBuf;

use meshnode_consciousness::{
    channel::{ChannelEvent, telegram},
    delivery::DeliveryError,
};
use meshnode_operations::ops::{
    AddChannel, AddChannelError, ChannelEntry, ChannelLog, Channels, NewPin, NoteEntry, PinMade,
    RemoveChannel,
};
use meshnode_platform::socket::Stream;
use meshnode_session::Session;

use super::{Done, message::note_daemon};
use crate::cli::{Ui, bounds::Honours, files::read_text, text};

const MAX_TOKEN_BYTES: usize = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a Telegram bot, or an adapter of your own, to this device
    #[command(after_help = "\
Examples:
  meshnode channel add telegram
  meshnode channel add matrix --secret MATRIX_TOKEN -- python3 matrix.py")]
    Add {
        #[command(flatten)]
        input: AddChannel,
        /// A file with the bot's token; `-` reads standard input [default: it is asked for]
        #[arg(long, value_name = "FILE", conflicts_with = "command")]
        token_file: Option<PathBuf>,
    },
    /// List them
    List,
    /// Make a new PIN, which ends any login or lock-out
    Pin(NewPin),
    /// Print one's audit trail
    Log(ChannelLog),
    /// Remove one, with its token and its trail; its messages stay
    Remove(RemoveChannel),
    #[command(hide = true)]
    TelegramAdapter,
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours =
    Honours { reveals_nothing: &["channel telegram-adapter"], ..Honours::NONE };

/// Runs the built-in adapter, on the socket that is standard input.
pub(in crate::cli) fn adapt() -> Done {
    Ok(telegram::serve(Stream::to_parent()?).map_err(DeliveryError::Adapter)?)
}

fn tell_pin(made: PinMade, session: &Session, ui: &mut Ui) -> Done {
    ui.result(&made, |ui, PinMade { channel, pin, bot }| {
        let place =
            bot.as_ref().map_or(format!("on {}", channel.name), |bot| format!("with @{bot}"));
        ui.say(format!(
            "To talk with {}, send this in a private chat {place}. It is not shown again.",
            channel.agent
        ))?;
        ui.line(format!("\n  /login {pin}\n"))?;
        ui.line(
            "The service can read all that is said. No answer there draws on what is local-only.",
        )?;
        if channel.public {
            ui.say(format!(
                "Anyone else is answered only from memories with --grant public:{}.",
                channel.name
            ))?;
        }
        Ok(())
    })?;
    note_daemon(session, ui);
    Ok(())
}

fn describe(event: ChannelEvent) -> &'static str {
    match event {
        ChannelEvent::OwnerMessage => "the owner wrote",
        ChannelEvent::PublicMessage => "the public wrote",
        ChannelEvent::Refused => "a message was refused",
        ChannelEvent::Sent => "an answer or a notice was sent",
        ChannelEvent::NewPin => "a PIN was made",
        ChannelEvent::Login => "the owner logged in",
        ChannelEvent::Logout => "the owner logged out",
        ChannelEvent::WrongPin => "a PIN was wrong",
        ChannelEvent::LockOut => "a PIN was wrong, and logins were locked",
    }
}

fn add(
    mut input: AddChannel,
    token_file: Option<PathBuf>,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    input.token = token_file.map(|file| read_text(&file, MAX_TOKEN_BYTES)).transpose()?;
    let added = match session.call(input.clone()) {
        Err(error)
            if matches!(error.find(), Some(AddChannelError::NeedsToken)) && ui.is_attended() =>
        {
            let token = rpassword::prompt_password(
                "The bot's token from @BotFather, which is not shown: ",
            )?;
            session.call(AddChannel { token: Some(token), ..input })
        }
        added => added,
    };
    tell_pin(added?, session, ui)
}

fn channel_row(channel: &ChannelEntry) -> [String; 5] {
    let login = if channel.logged_in { "in" } else { "out" };
    let owner = channel.owner.as_ref().map(|id| format!("{id}, logged {login}"));
    let open = if channel.public { "public" } else { "private" };
    let state = channel.problem.as_deref().unwrap_or("running");
    [
        channel.name.clone(),
        channel.agent.clone(),
        open.to_owned(),
        text::or_dash(owner),
        state.to_owned(),
    ]
}

fn note_row(note: &NoteEntry) -> [String; 4] {
    [
        text::local(note.time),
        text::or_dash(note.user.clone()),
        text::or_dash(note.message.map(|id| id.short())),
        describe(note.what).to_owned(),
    ]
}

pub(in crate::cli) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add { input, token_file } => add(input, token_file, session, ui),
        Command::Pin(input) => tell_pin(session.call(input)?, session, ui),
        Command::List => ui.result(&session.call(Channels)?, |ui, channels| {
            ui.list(
                "This device has no channels. `meshnode channel add telegram` adds one.",
                ["NAME", "AGENT", "OPEN", "OWNER", "STATE"],
                channels.iter().map(channel_row),
            )
        }),
        Command::Log(input) => ui.result(&session.call(input)?, |ui, notes| {
            ui.list(
                "Nobody has written yet.",
                ["TIME", "USER", "MESSAGE", "WHAT"],
                notes.iter().map(note_row),
            )
        }),
        Command::Remove(input) => ui.result(&session.call(input)?, |ui, channel| {
            ui.say(format!("Removed {}.", channel.name))
        }),
        Command::TelegramAdapter => adapt(),
    }
}
