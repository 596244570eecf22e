//! A conversation at the terminal.

use std::io;

use clap::Parser;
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
fn steer(name: &str, line: &str, session: &mut Session, ui: &mut Ui) -> Done {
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

    fn hear(&mut self, line: &str, session: &mut Session, ui: &mut Ui) -> Done {
        let (word, rest) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(word, rest)| (word, rest.trim()));
        // A path is no command.
        let command = word
            .strip_prefix('/')
            .filter(|name| name.chars().all(char::is_alphabetic))
            .map(str::to_lowercase);
        match (command.as_deref(), rest) {
            (None, _) => self.say(line, false, session, ui),
            (Some("help" | ""), _) => {
                Ok(ui.fields(&HELP.map(|(name, about)| (name, about.to_owned())))?)
            }
            (Some("model"), "") => model::run(model::Command::List, session, ui),
            (Some("model"), name) => {
                let choice = Choice {
                    models: Vec::from_iter((name != "auto").then(|| name.to_owned())),
                    ..self.choice.clone()
                };
                session.call(RouteMessage { text: String::new(), choice: choice.clone() })?;
                self.choice = choice;
                Ok(())
            }
            (Some("local"), _) => {
                session.call(StaysLocal(
                    Some(&self.name),
                    &Choice { local_only: true, ..Choice::default() },
                ))?;
                Ok(ui.line("From the next message on, this conversation stays local.")?)
            }
            (Some("consensus"), text) => self.say(text, true, session, ui),
            (Some("context"), _) => {
                let budget = meshnode_inference::Settings::load(&session.home)
                    .map_err(meshnode_error::Error::from)?
                    .memory_tokens;
                Ok(ui.line(text::inert_lines(
                    &session.call(Load { budget, ..Load::default() })?.text,
                ))?)
            }
            (Some("tools"), _) => {
                let rows = self
                    .lending
                    .open(session)?
                    .tools()
                    .into_iter()
                    .map(|tool| [tool.name, tool.description]);
                Ok(ui.table(["TOOL", "DOES"], rows)?)
            }
            (Some("remember"), text) => {
                let mut input = Remember { text: text.to_owned(), ..Remember::default() };
                let stays_local = session.call(StaysLocal(Some(&self.name), &self.choice))?;
                input.fields.0.extend(stays_local.then_some((Field::LocalOnly, Value::SET)));
                memories::remember(input, session, ui)
            }
            (Some("switch"), "") => super::conversation(Conversation::List, session, ui),
            (Some("switch"), name) => {
                session.call(ShowConversation { name: Some(name.to_owned()), limit: 0 })?;
                self.name = name.to_owned();
                self.recap(2, session, ui)
            }
            (Some("history"), _) => self.recap(20, session, ui),
            (Some("goals"), _) => {
                world::run(world::Command::Goals(goals(20)), session, ui)?;
                note_other_goals(session, ui);
                Ok(())
            }
            (Some("agent"), task) => {
                let local_only = session.call(StaysLocal(Some(&self.name), &self.choice))?;
                working::run(
                    working::typed(task, &Choice { local_only, ..self.choice.clone() })?,
                    session,
                    ui,
                )
            }
            (Some("jobs"), _) => jobs::run(jobs::Command::List, session, ui),
            (Some("daemon"), "") => daemon::run(daemon::Command::Status, session, ui),
            (Some(name @ ("job" | "daemon")), line) => steer(name, line, session, ui),
            (Some("consciousness"), _) => message::run(message::Command::Status, session, ui),
            (Some("status"), _) => status::status(session, ui),
            _ => Err(Failure::new(format!("there is no command {word}"), "/help lists them")),
        }
    }
}

pub(in crate::cli) fn run(mut chat: Chat, session: &mut Session, ui: &mut Ui) -> Done {
    if ui.json {
        return Err(Failure::misuse(
            "chat has no JSON",
            "use `meshnode ask --conversation NAME --json`",
        ));
    }
    chat.recap(if ui.is_attended() { 2 } else { 0 }, session, ui)?;
    if ui.is_attended() {
        // Outside a project there are none.
        world::goals(ui, &session.call(goals(3)).unwrap_or_default())?;
        note_other_goals(session, ui);
        ui.say(format!(
            "This is the conversation {:?}. /help lists the commands, and Ctrl-D leaves.",
            chat.name
        ))?;
    }
    let (mut editor, mut has_failed) = (DefaultEditor::new().map_err(io::Error::other)?, false);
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
            line => match chat.hear(line, session, ui) {
                Err(Failure::ClosedPipe) => break,
                Err(failure) => has_failed |= failure.report(ui) != 0,
                Ok(()) => {}
            },
        }
    }
    if has_failed && !ui.is_attended() { Err(Failure::Reported) } else { Ok(()) }
}
