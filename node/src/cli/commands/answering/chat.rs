//! A conversation at the terminal.

use std::io;

use clap::Parser;
use meshnode_error::{Error, Result};
use meshnode_inference::{Privacy, Settings};
use meshnode_memory::{Field, Value};
use meshnode_operations::ops::{
    Ask, Choice, CodeGoals, Load, Remember, RouteMessage, ShowConversation, StaysLocal,
};
use meshnode_session::Session;
use rustyline::{DefaultEditor, error::ReadlineError};

use super::{Conversation, Done, Lending, ask_aloud, message, transcript};
use crate::cli::{
    Failure, Ui,
    args::Args,
    commands::{
        daemon,
        groups::{Command, devices, working as working_group},
        jobs, memories, model, status, working, world,
    },
    help, text,
};

/// How many exchanges are shown on entering a conversation.
const RECAP_EXCHANGES: usize = 2;
/// How many of the project's goals are shown when the chat opens.
const OPENING_GOALS: usize = 3;
/// How many items `/history` and `/goals` show.
const LIST_LENGTH: usize = 20;

const HELP: [(&str, &str); 16] = [
    ("/model [NAME]", "list the models, or ask only this one; `auto` goes by the route again"),
    ("/local", "let only the household's own models have the rest of this conversation"),
    ("/consensus TEXT", "ask two models, and compare their answers"),
    ("/context", "show what a model is told of the agent and its memories"),
    ("/tools", "list the tools that a model is lent"),
    ("/remember TEXT", "save a memory"),
    ("/switch [NAME]", "list the conversations, or go on with another"),
    ("/history", "show this one"),
    ("/goals", "list what could be better in this project's code"),
    ("/agent TASK", "have the agent work on that code, in a worktree"),
    ("/jobs", "list the jobs"),
    ("/job COMMAND", "run a command of `job`, such as `logs NAME`"),
    ("/daemon [COMMAND]", "say whether the daemon is running, or `start` or `stop` it"),
    ("/consciousness", "give the figures of the loop that answers messages"),
    ("/status", "describe this device"),
    ("/quit", "leave, as Ctrl-D does"),
];

#[derive(clap::Args)]
pub struct Chat {
    /// The conversation to go on with, or to start
    #[arg(default_value = "main")]
    name: String,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    lending: Lending,
}

/// Says how many goals the latest call left out.
fn note_other_goals(session: &mut Session, ui: &mut Ui) {
    let others = session.take_left_out();
    if others > 0 {
        ui.note(&format!("{others} more not shown. `meshnode world goals` has them."));
    }
}

fn goals(limit: usize) -> CodeGoals {
    CodeGoals { all: false, limit, whence: Default::default() }
}

/// Runs a command of `job` or `daemon`, as the command line would.
fn run_command(name: &str, line: &str, session: &mut Session, ui: &mut Ui) -> Done {
    let words = shlex::split(line).ok_or(Failure::misuse("a quote is not closed", "close it"))?;
    let typed = [help::program(), name].map(str::to_owned).into_iter().chain(words);
    match Args::try_parse_from(typed).map(|args| args.command) {
        Ok(Command::Working(working_group::Command::Job(command))) => {
            jobs::run(command, session, ui)
        }
        Ok(Command::Devices(devices::Command::Daemon(daemon::Command::Run { .. }))) => {
            Err(Failure::misuse("the daemon needs a process of its own", "use /daemon start"))
        }
        Ok(Command::Devices(devices::Command::Daemon(command))) => {
            daemon::run(command, session, ui)
        }
        Ok(_) => unreachable!("the first word is one of those"),
        Err(error) => {
            error.print()?;
            if error.use_stderr() { Err(Failure::Reported) } else { Ok(()) }
        }
    }
}

impl Chat {
    /// Prints the conversation's last `limit` exchanges.
    fn recap(&self, limit: usize, session: &mut Session, ui: &mut Ui) -> Done {
        let exchanges = session.call(ShowConversation { name: Some(self.name.clone()), limit })?;
        let earlier = session.take_left_out();
        if earlier > 0 && limit > 0 {
            ui.note(&format!(
                "{earlier} earlier not shown. `meshnode conversation show` has them."
            ));
        }
        Ok(transcript(ui, &exchanges)?)
    }

    fn say(&mut self, text: &str, consensus: bool, session: &mut Session, ui: &mut Ui) -> Done {
        let ask = Ask {
            text: text.to_owned(),
            conversation: Some(self.name.clone()),
            choice: self.choice.clone(),
            consensus,
            unmasked: false,
        };
        ask_aloud(ask, &mut self.lending, session, ui)
    }

    /// Has only the model `name` answer from now on, or for `auto` those of the route.
    fn choose_model(&mut self, name: &str, session: &mut Session) -> Done {
        let models = if name == "auto" { Vec::new() } else { vec![name.to_owned()] };
        // Routing fails for a model that is unknown, or that may not have this conversation.
        let trial = Choice {
            models: models.clone(),
            tier: None,
            local_only: self.choice.privacy() > Privacy::Open,
            this_device: self.choice.this_device,
        };
        session.call(RouteMessage { text: String::new(), choice: trial })?;
        self.choice.models = models;
        Ok(())
    }

    fn stays_local(&self, session: &mut Session) -> Result<bool> {
        session.call(StaysLocal(Some(&self.name), &self.choice))
    }

    fn keep_local(&self, session: &mut Session, ui: &mut Ui) -> Done {
        let local = Choice { local_only: true, ..Choice::default() };
        session.call(StaysLocal(Some(&self.name), &local))?;
        Ok(ui.line("From the next message on, this conversation stays local.")?)
    }

    fn list_tools(&self, session: &mut Session, ui: &mut Ui) -> Done {
        let tools = self.lending.open(session)?.tools();
        let rows = tools.into_iter().map(|tool| [tool.name, tool.description]);
        Ok(ui.table(["TOOL", "DOES"], rows)?)
    }

    fn remember(&self, text: &str, session: &mut Session, ui: &mut Ui) -> Done {
        let mut input = Remember { text: text.to_owned(), ..Remember::default() };
        if self.stays_local(session)? {
            input.fields.0.extend([(Field::LocalOnly, Value::SET)]);
        }
        memories::remember(input, session, ui)
    }

    fn switch_to(&mut self, name: &str, session: &mut Session, ui: &mut Ui) -> Done {
        // This fails for a name that no conversation can have.
        session.call(ShowConversation { name: Some(name.to_owned()), limit: 0 })?;
        self.name = name.to_owned();
        self.recap(RECAP_EXCHANGES, session, ui)
    }

    fn run_task(&self, task: &str, session: &mut Session, ui: &mut Ui) -> Done {
        let choice = Choice { local_only: self.stays_local(session)?, ..self.choice.clone() };
        working::run(working::typed(task, &choice)?, session, ui)
    }

    /// Runs `line` if it is a command, and otherwise has the agent answer it.
    fn handle_line(&mut self, line: &str, session: &mut Session, ui: &mut Ui) -> Done {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        // A path is no command.
        let command = word.strip_prefix('/').filter(|name| name.chars().all(char::is_alphabetic));
        let Some(command) = command else { return self.say(line, false, session, ui) };
        match (command.to_lowercase().as_str(), rest.trim()) {
            ("help" | "", _) => Ok(ui.fields(&HELP.map(|(name, about)| (name, about.to_owned())))?),
            ("model", "") => model::run(model::Command::List, session, ui),
            ("model", name) => self.choose_model(name, session),
            ("local", _) => self.keep_local(session, ui),
            ("consensus", text) => self.say(text, true, session, ui),
            ("context", _) => show_context(session, ui),
            ("tools", _) => self.list_tools(session, ui),
            ("remember", text) => self.remember(text, session, ui),
            ("switch", "") => super::conversation(Conversation::List, session, ui),
            ("switch", name) => self.switch_to(name, session, ui),
            ("history", _) => self.recap(LIST_LENGTH, session, ui),
            ("goals", _) => {
                world::run(world::Command::Goals(goals(LIST_LENGTH)), session, ui)?;
                note_other_goals(session, ui);
                Ok(())
            }
            ("agent", task) => self.run_task(task, session, ui),
            ("jobs", _) => jobs::run(jobs::Command::List, session, ui),
            ("daemon", "") => daemon::run(daemon::Command::Status, session, ui),
            (name @ ("job" | "daemon"), arguments) => run_command(name, arguments, session, ui),
            ("consciousness", _) => message::run(message::Command::Status, session, ui),
            ("status", _) => status::status(session, ui),
            _ => Err(Failure::new(format!("there is no command {word}"), "/help lists them")),
        }
    }
}

/// Prints the brief that a model's prompt opens with.
fn show_context(session: &mut Session, ui: &mut Ui) -> Done {
    let budget = Settings::load(&session.home).map_err(Error::from)?.memory_tokens;
    let brief = session.call(Load { budget, ..Load::default() })?;
    Ok(ui.line(text::inert_lines(&brief.text))?)
}

pub(in crate::cli) fn run(mut chat: Chat, session: &mut Session, ui: &mut Ui) -> Done {
    if ui.json {
        return Err(Failure::misuse(
            "chat has no JSON",
            "use `meshnode ask --conversation NAME --json`",
        ));
    }
    chat.recap(if ui.is_attended() { RECAP_EXCHANGES } else { 0 }, session, ui)?;
    if ui.is_attended() {
        // Outside a project there are none.
        world::goals(ui, &session.call(goals(OPENING_GOALS)).unwrap_or_default())?;
        note_other_goals(session, ui);
        ui.say(format!(
            "This is the conversation {:?}. /help lists the commands, and Ctrl-D leaves.",
            chat.name
        ))?;
    }
    let mut editor = DefaultEditor::new().map_err(io::Error::other)?;
    let mut has_failed = false;
    loop {
        ui.flush()?;
        let line = match editor.readline(if ui.is_attended() { "> " } else { "" }) {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            line => line.map_err(io::Error::other)?,
        };
        let _ = editor.add_history_entry(&line);
        match line.trim() {
            "" => {}
            "/quit" | "/exit" => break,
            line => match chat.handle_line(line, session, ui) {
                Err(Failure::ClosedPipe) => break,
                Err(failure) => has_failed |= failure.report(ui) != 0,
                Ok(()) => {}
            },
        }
    }
    if has_failed && !ui.is_attended() { Err(Failure::Reported) } else { Ok(()) }
}
