use std::{io, os::fd::AsFd, path::PathBuf};

use meshnode_consciousness::channel::{Deed, telegram};

use super::{Done, message::note_daemon};
use crate::{
    Error, Node,
    cli::{Ui, files::read_text, text},
    ops::{
        AddChannel, ChannelEntry, ChannelLog, Channels, NewPin, NoteEntry, PinMade, RemoveChannel,
    },
};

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
    Ok(telegram::serve(io::stdin().as_fd().try_clone_to_owned()?.into()).map_err(Error::Daemon)?)
}

fn tell_pin(it: PinMade, node: &Node, ui: &mut Ui) -> Done {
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
    note_daemon(node, ui);
    Ok(())
}

fn words(deed: Deed) -> &'static str {
    match deed {
        Deed::OwnerMessage => "the owner wrote",
        Deed::PublicMessage => "the public wrote",
        Deed::Refused => "a message was refused",
        Deed::Sent => "an answer or a notice was sent",
        Deed::NewPin => "a PIN was made",
        Deed::Login => "the owner logged in",
        Deed::Logout => "the owner logged out",
        Deed::WrongPin => "a PIN was wrong",
        Deed::LockOut => "a PIN was wrong, and logins were locked",
    }
}

pub(in crate::cli) fn run(command: Command, node: &mut Node, ui: &mut Ui) -> Done {
    match command {
        Command::Add { mut input, token_file } => {
            input.token = token_file.map(|file| read_text(&file, 16 << 10)).transpose()?;
            let added = match node.call(input.clone()) {
                Err(Error::NeedsToken) if ui.is_attended() => {
                    let token = rpassword::prompt_password(
                        "The bot's token from @BotFather, which is not shown: ",
                    )?;
                    node.call(AddChannel { token: Some(token), ..input })
                }
                added => added,
            };
            tell_pin(added?, node, ui)
        }
        Command::Pin(input) => tell_pin(node.call(input)?, node, ui),
        Command::List => ui.result(&node.call(Channels)?, |ui, all| {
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
        Command::Log(input) => ui.result(&node.call(input)?, |ui, all| {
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
            ui.result(&node.call(input)?, |ui, it| ui.say(format!("Removed {}.", it.name)))
        }
        Command::TelegramAdapter => adapt(),
    }
}
