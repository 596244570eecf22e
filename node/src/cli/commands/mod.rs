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
use meshnode_operations::{
    control, open_session,
    ops::{Anxiety, Audit, Import},
};
use meshnode_session::{Caller, Config, Session};

use super::{
    Failure, Ui,
    args::{Command, Global},
    bounds::Bounds,
    ui::fill_from_stdin,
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
            let config = Config::load(&home).unwrap_or_default();
            let caller = Caller { context: None, ..Caller::owner("cli", &config) };
            let mut session = open_session(home, config, caller);
            session.progress = ui.progress.reporter();
            return doctor::run(&mut session, ui);
        }
        Command::Daemon(command) if !command.needs_settings() => {
            let config = Config::default();
            let caller = Caller::owner("cli", &config);
            return daemon::run(command, &mut open_session(global.home()?, config, caller), ui);
        }
        command => command,
    };
    let session = &mut global.session(ui)?;
    if !matches!(command, Command::Daemon(_)) {
        super::upgrade::migrate_if_due(session, ui)?;
    }
    bounds.check_settings(session)?;
    let is_embedding =
        matches!(command, Command::Model(model::Command::Index(_)) | Command::Daemon(_));
    let done = dispatch(command, global, bounds, session, ui);
    if done.is_ok() {
        ui.left_out(session.take_left_out());
    }
    if !is_embedding && let Err(error) = control::embed_later(session) {
        ui.warn(&format!("new memories are not being embedded: {error}"));
    }
    done
}

fn dispatch(
    command: Command,
    global: &Global,
    bounds: &Bounds,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    match command {
        Command::Init(input) => init::init(input, session, ui),
        Command::Connect(args) => connect::connect(args, session, ui),
        Command::Disconnect(input) => connect::disconnect(input, session, ui),
        Command::Mcp(args) => serving::serve_mcp(args, session, ui),
        Command::Hook(args) => serving::hook(args, session, ui),
        Command::Call(args) => serving::call(args, bounds.has_stack_flag(), session, ui),
        Command::Token(command) => token::run(command, session, ui),
        Command::Dashboard(args) => dashboard::run(args, session, ui),
        Command::Phrase => init::phrase(session, ui),
        Command::Status => status::status(session, ui),
        Command::Replay(input) => status::replay(input, session, ui),
        Command::Remember(args) => {
            memories::remember(args.joined(|input| &mut input.text)?, session, ui)
        }
        Command::Search(args) => {
            reading::search(args.joined(|input| &mut input.query)?, session, ui)
        }
        Command::List(input) => reading::list(input, session, ui),
        Command::Show(input) => reading::show(input, session, ui),
        Command::Edit(input) => memories::edit(input, session, ui),
        Command::Forget(input) => memories::forget(input, session, ui),
        Command::Recover(input) => memories::recover(input, session, ui),
        Command::Unmask(input) => unmask::run(input, session, ui),
        Command::History(input) => history::run(input, session, ui),
        Command::Conflicts(args) => conflicts::run(args, session, ui),
        Command::Protect(args) => memories::protect(args, session, ui),
        Command::Kind(typed) => kinds::run(typed, session, ui),
        Command::Load(input) => {
            ui.result(&session.call(input)?, |ui, brief| ui.line(brief.text.trim_end()))
        }
        Command::Promote(input) => {
            ui.result(&session.call(input)?, |ui, scaffold| ui.line(scaffold.text.trim_end()))
        }
        Command::Anxiety(input) => {
            health::anxiety(Anxiety { stack_only: global.names_stack(), ..input }, session, ui)
        }
        Command::Why(input) => lineage::why(input, session, ui),
        Command::Orphans(input) => lineage::orphans(input, session, ui),
        Command::Link(args) => lineage::link(args, session, ui),
        Command::Dump(args) => dump::run(args, session, ui),
        Command::Stack(command) => stack::run(command, session, ui),
        Command::Ask(args) => answering::ask(args, session, ui),
        Command::Process(command) => answering::process::run(command, session, ui),
        Command::Plugin(command) => answering::plugin::run(command, session, ui),
        Command::Message(command) => answering::message::run(command, session, ui),
        Command::Channel(command) => answering::channel::run(command, session, ui),
        Command::World(command) => world::run(command, session, ui),
        Command::Spec(args) => working::spec(args, session, ui),
        Command::Chat(chat) => answering::chat::run(chat, session, ui),
        Command::Conversation(command) => answering::conversation(command, session, ui),
        Command::Consensus(command) => answering::consensus(command, session, ui),
        Command::Model(command) => model::run(command, session, ui),
        Command::Import(input) => {
            transfer::import(Import { one_stack: global.names_stack(), ..input }, session, ui)
        }
        Command::Export(args) => transfer::export(args, session, ui),
        Command::Invite(args) => pairing::invite(args, session, ui),
        Command::Join(args) => pairing::join(args, session, ui),
        Command::Sync(args) => sync::run(args, session, ui),
        Command::Device(command) => device::run(command, session, ui),
        Command::Daemon(command) => daemon::run(command, session, ui),
        Command::Erase(args) => erase::run(args, session, ui),
        Command::Quarantine(args) => quarantine::run(args, session, ui),
        Command::Restore(args) => vault::restore(args, session, ui),
        Command::Keys(args) => keys::run(args, session, ui),
        Command::Agent(command) => identity::agent::run(command, session, ui),
        Command::Identity(command) => identity::run(command, session, ui),
        Command::Did(command) => identity::did::run(command, session, ui),
        Command::Contact(command) => identity::did::contact(command, session, ui),
        Command::Soul(command) => identity::soul::run(command, session, ui),
        Command::Skill(command) => identity::soul::library(command, Sort::Skill, session, ui),
        Command::Bond(command) => identity::bond::run(command, session, ui),
        Command::Task(command) => identity::task::run(command, session, ui),
        Command::Job(command) => jobs::run(command, session, ui),
        Command::Script(command) => jobs::script::run(command, session, ui),
        Command::Secret(command) => jobs::secret::run(command, session, ui),
        Command::Audit(input) => {
            identity::audit::run(Audit { agent: global.named_agent(), ..input }, session, ui)
        }
        Command::Log(args) => log::run(args, session, ui),
        Command::Completions(_)
        | Command::Man(_)
        | Command::Demo(_)
        | Command::Doctor
        | Command::Verify(_) => {
            unreachable!("they were run above")
        }
    }
}
