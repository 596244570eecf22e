//! Each command: which operations it calls, and how their results read.

pub mod answering;
mod belief;
pub mod conflicts;
pub mod connect;
pub mod daemon;
pub mod dashboard;
pub mod demo;
pub mod device;
mod doctor;
pub mod dump;
pub mod erase;
mod health;
mod history;
pub mod identity;
mod init;
pub mod jobs;
pub mod keys;
pub mod kinds;
pub mod lineage;
pub mod log;
pub mod manuals;
pub mod memories;
pub mod model;
pub mod pairing;
pub mod quarantine;
mod reading;
pub mod serving;
pub mod stack;
mod status;
pub mod sync;
pub mod token;
pub mod transfer;
mod trust;
mod unmask;
pub mod vault;
pub mod verify;
pub mod working;
pub mod world;

use meshnode_identity::blueprint::Sort;

use super::{
    Failure, Ui,
    args::{Command, Global},
    bounds::Bounds,
    ui::fill_from_stdin,
};

use crate::{
    Config, Node,
    ops::{Anxiety, Audit, Import},
};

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
        fill_from_stdin(text(&mut self.input))?;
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

pub(super) fn run(command: Command, global: &Global, bounds: &Bounds, ui: &mut Ui) -> Done {
    bounds.check_flags()?;
    // These must work with no home, or with a broken one.
    let command = match command {
        Command::Demo(args) => return demo::run(args, ui),
        Command::Completions(args) => return manuals::completions(args, ui),
        Command::Man(args) => return manuals::man(args, ui),
        Command::Verify(args) => return verify::run(args, global, ui),
        Command::Channel(answering::channel::Command::TelegramAdapter) => {
            return answering::channel::adapt();
        }
        Command::Doctor => {
            let home = global.home()?;
            let mut node = Node::with(home.clone(), Config::load(&home).unwrap_or_default());
            (node.config.context, node.front, node.progress) =
                (None, "cli".to_owned(), ui.progress.reporter());
            return doctor::run(&mut node, ui);
        }
        Command::Daemon(command) if !command.needs_settings() => {
            return daemon::run(command, &mut Node::with(global.home()?, Config::default()), ui);
        }
        command => command,
    };
    let node = &mut global.node(ui)?;
    if !matches!(command, Command::Daemon(_)) {
        super::upgrade::migrate_if_due(node, ui)?;
    }
    bounds.check_settings(node)?;
    let is_embedding =
        matches!(command, Command::Model(model::Command::Index(_)) | Command::Daemon(_));
    let done = dispatch(command, global, bounds, node, ui);
    if done.is_ok() {
        ui.left_out(node.take_left_out());
    }
    if !is_embedding && let Err(error) = node.embed_later() {
        ui.warn(&format!("new memories are not being embedded: {error}"));
    }
    done
}

fn dispatch(
    command: Command,
    global: &Global,
    bounds: &Bounds,
    node: &mut Node,
    ui: &mut Ui,
) -> Done {
    match command {
        Command::Init(input) => init::init(input, node, ui),
        Command::Connect(args) => connect::connect(args, node, ui),
        Command::Disconnect(input) => connect::disconnect(input, node, ui),
        Command::Mcp(args) => serving::serve_mcp(args, node, ui),
        Command::Hook(args) => serving::hook(args, node, ui),
        Command::Call(args) => serving::call(args, bounds.has_stack_flag(), node, ui),
        Command::Token(command) => token::run(command, node, ui),
        Command::Dashboard(args) => dashboard::run(args, node, ui),
        Command::Phrase => init::phrase(node, ui),
        Command::Status => status::status(node, ui),
        Command::Replay(input) => status::replay(input, node, ui),
        Command::Remember(args) => {
            memories::remember(args.joined(|input| &mut input.text)?, node, ui)
        }
        Command::Search(args) => reading::search(args.joined(|input| &mut input.query)?, node, ui),
        Command::List(input) => reading::list(input, node, ui),
        Command::Show(input) => reading::show(input, node, ui),
        Command::Edit(input) => memories::edit(input, node, ui),
        Command::Forget(input) => memories::forget(input, node, ui),
        Command::Recover(input) => memories::recover(input, node, ui),
        Command::Unmask(input) => unmask::run(input, node, ui),
        Command::History(input) => history::run(input, node, ui),
        Command::Conflicts(args) => conflicts::run(args, node, ui),
        Command::Protect(args) => memories::protect(args, node, ui),
        Command::Kind(typed) => kinds::run(typed, node, ui),
        Command::Load(input) => {
            ui.result(&node.call(input)?, |ui, brief| ui.line(brief.text.trim_end()))
        }
        Command::Promote(input) => {
            ui.result(&node.call(input)?, |ui, scaffold| ui.line(scaffold.text.trim_end()))
        }
        Command::Anxiety(input) => {
            health::anxiety(Anxiety { stack_only: global.names_stack(), ..input }, node, ui)
        }
        Command::Why(input) => lineage::why(input, node, ui),
        Command::Orphans(input) => lineage::orphans(input, node, ui),
        Command::Link(args) => lineage::link(args, node, ui),
        Command::Dump(args) => dump::run(args, node, ui),
        Command::Stack(command) => stack::run(command, node, ui),
        Command::Ask(args) => answering::ask(args, node, ui),
        Command::Process(command) => answering::process::run(command, node, ui),
        Command::Plugin(command) => answering::plugin::run(command, node, ui),
        Command::Message(command) => answering::message::run(command, node, ui),
        Command::Channel(command) => answering::channel::run(command, node, ui),
        Command::World(command) => world::run(command, node, ui),
        Command::Spec(args) => working::spec(args, node, ui),
        Command::Chat(chat) => answering::chat::run(chat, node, ui),
        Command::Conversation(command) => answering::conversation(command, node, ui),
        Command::Consensus(command) => answering::consensus(command, node, ui),
        Command::Model(command) => model::run(command, node, ui),
        Command::Import(input) => {
            transfer::import(Import { one_stack: global.names_stack(), ..input }, node, ui)
        }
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
        Command::Agent(command) => identity::agent::run(command, node, ui),
        Command::Identity(command) => identity::run(command, node, ui),
        Command::Did(command) => identity::did::run(command, node, ui),
        Command::Contact(command) => identity::did::contact(command, node, ui),
        Command::Soul(command) => identity::soul::run(command, node, ui),
        Command::Skill(command) => identity::soul::library(command, Sort::Skill, node, ui),
        Command::Bond(command) => identity::bond::run(command, node, ui),
        Command::Task(command) => identity::task::run(command, node, ui),
        Command::Job(command) => jobs::run(command, node, ui),
        Command::Script(command) => jobs::script::run(command, node, ui),
        Command::Secret(command) => jobs::secret::run(command, node, ui),
        Command::Audit(input) => {
            identity::audit::run(Audit { agent: global.named_agent(), ..input }, node, ui)
        }
        Command::Log(args) => log::run(args, node, ui),
        Command::Completions(_)
        | Command::Man(_)
        | Command::Demo(_)
        | Command::Doctor
        | Command::Verify(_) => {
            unreachable!("they were run above")
        }
    }
}
