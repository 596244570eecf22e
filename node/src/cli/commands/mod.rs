//! Each command: which operations it calls, and how their results read.

pub mod conflicts;
pub mod daemon;
pub mod demo;
pub mod device;
pub mod erase;
mod history;
mod init;
pub mod keys;
pub mod log;
mod notes;
pub mod pairing;
pub mod quarantine;
mod status;
pub mod sync;
pub mod transfer;
pub mod vault;
pub mod verify;

use super::{
    Failure, Ui,
    args::{Command, Global},
};

use crate::{Config, Node};

type Done = Result<(), Failure>;

/// An operation whose text may be typed as several words, without quotes.
#[derive(clap::Args)]
pub struct Worded<T: clap::Args> {
    #[command(flatten)]
    input: T,
    #[arg(hide = true)]
    more: Vec<String>,
}

impl<T: clap::Args> Worded<T> {
    fn joined(mut self, text: impl Fn(&mut T) -> &mut String) -> Result<T, Failure> {
        refuse_flag(text(&mut self.input))?;
        text(&mut self.input).extend(self.more.iter().flat_map(|word| [" ", word]));
        super::ui::fill_from_stdin(text(&mut self.input))?;
        Ok(self.input)
    }
}

/// A text may start with a hyphen, so a mistyped flag would otherwise be taken for one.
fn refuse_flag(text: &str) -> Done {
    let is_name = |name: &str| name.starts_with(char::is_alphabetic) && !name.contains(' ');
    if text.strip_prefix("--").is_some_and(is_name) && !std::env::args_os().any(|arg| arg == "--") {
        return Err(Failure::misuse(
            &format!("there is no flag {text}"),
            "see --help; to use it as text, put -- before it",
        ));
    }
    Ok(())
}

pub(super) fn run(command: Command, global: &Global, ui: &mut Ui) -> Done {
    // These must work with no home, or with a broken one.
    let command = match command {
        Command::Demo(args) => return demo::run(args, ui),
        Command::Verify(args) => return verify::run(args, global, ui),
        Command::Daemon(command) if !command.needs_settings() => {
            return daemon::run(command, &mut Node::with(global.home()?, Config::default()), ui);
        }
        command => command,
    };
    let node = &mut global.node(ui)?;
    match command {
        Command::Init(input) => init::init(input, node, ui),
        Command::Phrase => init::phrase(node, ui),
        Command::Status => status::status(node, ui),
        Command::Replay(input) => status::replay(input, node, ui),
        Command::Remember(args) => notes::remember(args.joined(|input| &mut input.text)?, node, ui),
        Command::Search(args) => notes::search(args.joined(|input| &mut input.query)?, node, ui),
        Command::List(input) => notes::list(input, node, ui),
        Command::Show(input) => notes::show(input, node, ui),
        Command::Edit(input) => notes::edit(input, node, ui),
        Command::Forget(input) => notes::forget(input, node, ui),
        Command::Recover(input) => notes::recover(input, node, ui),
        Command::History(input) => history::run(input, node, ui),
        Command::Conflicts(args) => conflicts::run(args, node, ui),
        Command::Import(input) => transfer::import(input, node, ui),
        Command::Export(args) => transfer::export(args, node, ui),
        Command::Invite(args) => pairing::invite(args, node, ui),
        Command::Join(args) => pairing::join(args, node, ui),
        Command::Sync(args) => sync::run(args, node, ui),
        Command::Device(command) => device::run(command, node, ui),
        Command::Daemon(command) => daemon::run(command, node, ui),
        Command::Erase(args) => erase::run(args, node, ui),
        Command::Quarantine(args) => quarantine::run(args, node, ui),
        Command::Restore(args) => vault::restore(args, node, ui),
        Command::Keys(args) => keys::run(args, node, ui),
        Command::Log(args) => log::run(args, node, ui),
        Command::Demo(_) | Command::Verify(_) => unreachable!("they were run above"),
    }
}
