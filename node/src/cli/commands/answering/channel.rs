use std::path::PathBuf;

use meshnode_consciousness::channel::{ChannelEvent, telegram};
use meshnode_operations::{
    Legacy,
    ops::{
        AddChannel, ChannelEntry, ChannelLog, Channels, NewPin, NoteEntry, PinMade, RemoveChannel,
    },
};
use meshnode_platform::socket::Stream;
use meshnode_session::Session;

use super::{Done, message::note_daemon};
use crate::cli::{Ui, files::read_text, text};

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

/// Runs the built-in adapter, on the socket that is standard input.
pub(in crate::cli) fn adapt() -> Done {
    Ok(telegram::serve(Stream::to_parent()?).map_err(Legacy::Daemon)?)
}

fn tell_pin(it: PinMade, session: &Session, ui: &mut Ui) -> Done {
    ui.result(&it, |ui, PinMade { channel, pin, bot }| {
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
        let public = channel.public.then(|| {
            format!(
                "Anyone else is answered only from memories with --grant public:{}.",
                channel.name
            )
        });
        public.iter().try_for_each(|line| ui.say(line))
    })?;
    note_daemon(session, ui);
    Ok(())
}

fn words(deed: ChannelEvent) -> &'static str {
    match deed {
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

pub(in crate::cli) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add { mut input, token_file } => {
            input.token = token_file.map(|file| read_text(&file, 16 << 10)).transpose()?;
            let added = match session.call(input.clone()) {
                Err(error)
                    if matches!(error.find(), Some(Legacy::NeedsToken)) && ui.is_attended() =>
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
        Command::Pin(input) => tell_pin(session.call(input)?, session, ui),
        Command::List => ui.result(&session.call(Channels)?, |ui, all| {
            let row = |it: &ChannelEntry| {
                let owner = it
                    .owner
                    .as_ref()
                    .map(|id| format!("{id}, logged {}", if it.logged_in { "in" } else { "out" }));
                let open = if it.public { "public" } else { "private" };
                [
                    it.name.clone(),
                    it.agent.clone(),
                    open.to_owned(),
                    text::or_dash(owner),
                    it.problem.clone().unwrap_or_else(|| "running".to_owned()),
                ]
            };
            ui.list(
                "This device has no channels. `meshnode channel add telegram` adds one.",
                ["NAME", "AGENT", "OPEN", "OWNER", "STATE"],
                all.iter().map(row),
            )
        }),
        Command::Log(input) => ui.result(&session.call(input)?, |ui, all| {
            let row = |it: &NoteEntry| {
                [
                    text::local(it.time),
                    text::or_dash(it.user.clone()),
                    text::or_dash(it.message.map(|id| id.short())),
                    words(it.what).to_owned(),
                ]
            };
            ui.list(
                "Nobody has written yet.",
                ["TIME", "USER", "MESSAGE", "WHAT"],
                all.iter().map(row),
            )
        }),
        Command::Remove(input) => {
            ui.result(&session.call(input)?, |ui, it| ui.say(format!("Removed {}.", it.name)))
        }
        Command::TelegramAdapter => adapt(),
    }
}
