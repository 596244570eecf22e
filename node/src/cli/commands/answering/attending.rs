//! Following an answer at the terminal, and asking the owner about its tools.

use std::{io, path::PathBuf};

use meshnode_consciousness::tools::{ConsentRequest, Toolbox};
use meshnode_error::{Noun, Result, UnknownName};
use meshnode_inference::{Call, Tool};
use meshnode_operations::{
    HOST,
    ops::{Listener, News, Turn},
};
use meshnode_platform::terminal;
use meshnode_session::Session;

use crate::cli::{Ui, text};

/// What the owner lends a model.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Tools")]
pub struct Lending {
    /// Let it use this tool without asking; may be repeated
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    allow: Vec<String>,
    /// The folder whose files it may reach [default: the git repository that you are in]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Lend it none
    #[arg(long, conflicts_with_all = ["allow", "project"])]
    no_tools: bool,
}

/// The terminal, as the listener to one answer.
pub(super) struct Attending<'a> {
    ui: &'a mut Ui,
    lending: &'a mut Lending,
    toolbox: Toolbox,
    /// Whether the answer is printed as it comes.
    pub is_live: bool,
    is_mid_line: bool,
}

impl Lending {
    /// The tools to lend. Fails if `--allow` names one that is not among them.
    pub(super) fn open(&self, session: &mut Session) -> Result<Toolbox> {
        let toolbox = if self.no_tools {
            Toolbox::default()
        } else {
            Toolbox::open(session, HOST, self.project.as_deref())?
        };
        let known: Vec<_> = toolbox.tools().into_iter().map(|tool| tool.name).collect();
        if let Some(name) = self.allow.iter().find(|name| !known.contains(name)) {
            return Err(
                UnknownName { what: Noun::new("tool here"), name: name.clone(), known }.into()
            );
        }
        Ok(toolbox)
    }

    /// Whether the owner lets `model` make this call, by a flag or else by answering a question.
    fn consents(&mut self, ui: &mut Ui, model: &str, request: ConsentRequest) -> io::Result<bool> {
        let ConsentRequest { tool, may_leak, .. } = request;
        let is_allowed_by_flag = ui.yes || self.allow.iter().any(|name| name == tool);
        if is_allowed_by_flag && !may_leak {
            return Ok(true);
        }
        if ui.is_attended() {
            return self.ask_owner(ui, request);
        }
        let why = if may_leak {
            "it has local-only text, and there is no terminal to ask on".to_owned()
        } else {
            format!("--allow {tool} would let it")
        };
        ui.warn(&format!("{model} may not use {tool}: {why}"));
        Ok(false)
    }

    /// Shows the call's whole input, and asks whether it is allowed.
    fn ask_owner(&mut self, ui: &mut Ui, request: ConsentRequest) -> io::Result<bool> {
        let ConsentRequest { tool, input, effect, may_leak } = request;
        // What was typed while the model thought is no answer to this.
        terminal::discard_typed_input();
        for (name, value) in input {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let indented = text::inert_lines(&value).replace('\n', "\n  │ ");
            ui.line(format!("  {}: {indented}", text::inert(name)))?;
        }
        let question = if may_leak {
            format!("That would {effect}. It has been told local-only text. Allow it? [y/N]")
        } else {
            format!("That would {effect}. Allow it? [y/N/always]")
        };
        match ui.ask(&question)?.to_lowercase().as_str() {
            "y" | "yes" => Ok(true),
            "a" | "always" if !may_leak => {
                self.allow.push(tool.to_owned());
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}

impl<'a> Attending<'a> {
    pub fn new(
        session: &mut Session,
        ui: &'a mut Ui,
        lending: &'a mut Lending,
        consensus: bool,
    ) -> Result<Self> {
        let is_live = !ui.json && ui.width.is_some() && !consensus;
        Ok(Self { toolbox: lending.open(session)?, ui, lending, is_live, is_mid_line: false })
    }

    fn warn(&mut self, warning: &str) -> io::Result<()> {
        self.end_line()?;
        self.ui.warn(warning);
        Ok(())
    }

    /// Ends the line that a streamed answer has left open, if there is one.
    pub fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_mid_line) { self.ui.line("") } else { Ok(()) }
    }
}

impl Listener for Attending<'_> {
    fn hear(&mut self, news: News) -> io::Result<()> {
        match news {
            News::Text(text) if self.is_live && !text.is_empty() => {
                self.is_mid_line = !text.ends_with('\n');
                self.ui.piece(text)
            }
            News::Text(_) => Ok(()),
            News::Toolless(name, why) => self.warn(&format!("{name} has no tools, since {why}")),
            News::Failed(name, why) => self.warn(&format!("{name} gave no answer: {why}")),
        }
    }

    fn tools(&self) -> Vec<Tool> {
        self.toolbox.tools()
    }

    fn serve(&mut self, session: &mut Session, call: &Call, turn: &Turn) -> Result<String> {
        self.end_line()?;
        self.ui.note(&format!("{} calls {}.", turn.model.name, text::cut(&call.name, 64)));
        self.toolbox.serve(session, call, turn, &mut |request| {
            self.lending.consents(self.ui, &turn.model.name, request)
        })
    }
}
