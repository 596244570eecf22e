//! A command's output and questions: results go to standard output, and all else to standard error.

use std::io::{self, BufWriter, IsTerminal, Read, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use meshnode_memory::MAX_TEXT_BYTES;
use serde::Serialize;

use super::{Failure, help::as_called, progress::Progress, text};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const ID: Style = AnsiColor::Cyan.on_default();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const ERROR: Style = AnsiColor::Red.on_default().bold();

/// The width that is assumed of a terminal that does not tell its own.
const DEFAULT_WIDTH: usize = 80;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The terminal, or the pipes that stand in for it.
pub(super) struct Ui {
    out: BufWriter<AutoStream<io::Stdout>>,
    /// Whether results are JSON.
    pub json: bool,
    /// Whether every question is answered with yes.
    pub yes: bool,
    /// The terminal's width, if results go to one.
    pub width: Option<usize>,
    /// The progress bar, which is cleared before anything is printed.
    pub progress: Progress,
}

impl Ui {
    pub fn new(json: bool, yes: bool) -> Self {
        Self {
            out: BufWriter::new(AutoStream::auto(io::stdout())),
            json,
            yes,
            width: terminal_width(),
            progress: Progress::default(),
        }
    }

    /// Whether a person is there to be asked and to wait.
    pub fn is_attended(&self) -> bool {
        !self.json && self.width.is_some() && io::stdin().is_terminal()
    }

    /// Prints `line` as it is. Any stored text in it must already be inert.
    pub fn line(&mut self, line: impl AsRef<str>) -> io::Result<()> {
        self.progress.clear();
        writeln!(self.out, "{}", line.as_ref())
    }

    /// Prints a stored text of several lines, such as an armoured key.
    pub fn block(&mut self, block: &str) -> io::Result<()> {
        self.line(text::inert_lines(block))
    }

    /// Prints a piece of a model's answer at once.
    pub fn piece(&mut self, piece: &str) -> io::Result<()> {
        let end = if piece.ends_with('\n') { "\n" } else { "" };
        write!(self.out, "{}{end}", text::inert_lines(piece))?;
        self.flush()
    }

    /// Prints a sentence, which may hold stored text.
    pub fn say(&mut self, sentence: impl AsRef<str>) -> io::Result<()> {
        self.line(text::inert(sentence.as_ref()))
    }

    /// Prints a sentence of ours that names commands, under the name that the program was called by.
    pub fn advise(&mut self, sentence: impl AsRef<str>) -> io::Result<()> {
        self.say(as_called(sentence.as_ref()))
    }

    /// Prints `value` as JSON, on one line unless a person is reading.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        let json = if self.width.is_some() {
            serde_json::to_string_pretty(value)
        } else {
            serde_json::to_string(value)
        };
        self.line(text::inert_json(json?))
    }

    /// Prints a result: as JSON if that was asked for, and otherwise with `render`.
    pub fn result<T: Serialize>(
        &mut self,
        value: &T,
        render: impl FnOnce(&mut Self, &T) -> io::Result<()>,
    ) -> Result<(), Failure> {
        if self.json {
            self.json(value)?;
        } else {
            render(self, value)?;
        }
        Ok(())
    }

    /// Clears the progress bar, and writes out the results that are buffered.
    pub fn flush(&mut self) -> io::Result<()> {
        self.progress.clear();
        self.out.flush()
    }

    /// Writes to standard error. If that fails, there is nowhere left to say so.
    fn aside(&mut self, style: Style, label: &str, message: &str) {
        // Results that are still buffered come first.
        let _ = self.flush();
        let message = as_called(message);
        let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{}", text::inert(&message));
    }

    /// Tells a person something that is not part of the result.
    pub fn note(&mut self, message: &str) {
        if !self.json {
            self.aside(Style::new(), "", message);
        }
    }

    /// Says that a list was cut, if `count` of its items are not shown. A script is told too.
    pub fn left_out(&mut self, count: usize) {
        if count > 0 {
            let message = format!(
                "{} more not shown. Raise --limit to see more.",
                text::number(count as u64)
            );
            self.aside(DIM, "", &message);
        }
    }

    /// Prints a warning, even when results are JSON.
    pub fn warn(&mut self, message: &str) {
        self.aside(WARNING, "Warning: ", message);
    }

    /// Prints an error and its hint, even when results are JSON.
    pub fn error(&mut self, message: &str, hint: Option<&str>) {
        self.aside(ERROR, "Error: ", message);
        if let Some(hint) = hint {
            self.aside(BOLD, "Hint: ", hint);
        }
    }

    /// Asks the person who [is there](Ui::is_attended) for a line.
    pub fn ask(&mut self, question: &str) -> io::Result<String> {
        self.flush()?;
        write!(anstream::stderr(), "{BOLD}{}{BOLD:#} ", text::inert(question))?;
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer)? == 0 {
            return Err(io::Error::other("there was no answer"));
        }
        Ok(answer.trim().to_owned())
    }

    /// Asks for a yes or a no. `--yes` answers for them.
    pub fn confirm(&mut self, question: &str, default: bool) -> io::Result<bool> {
        if self.yes {
            return Ok(true);
        }
        let choices = if default { "[Y/n]" } else { "[y/N]" };
        loop {
            let answer = self.ask(&format!("{question} {choices}"))?;
            match answer.to_lowercase().as_str() {
                "" => return Ok(default),
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => {}
            }
        }
    }

    /// Fails unless a person, or `--yes`, agrees.
    pub fn require(&mut self, question: &str) -> Result<(), Failure> {
        if !self.yes && !self.is_attended() {
            let why = format!("there is no terminal to ask this on: {question}");
            return Err(Failure::misuse(&why, "confirm with --yes"));
        }
        if !self.confirm(question, false)? {
            return Err(Failure::Failed("nothing was changed".to_owned(), None));
        }
        Ok(())
    }
}

/// The width of standard output, if that is a terminal.
fn terminal_width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let size = terminal_size::terminal_size_of(io::stdout());
    Some(size.map_or(DEFAULT_WIDTH, |(width, _)| usize::from(width.0)))
}

/// Replaces `-` with standard input, less its final line end.
pub(super) fn fill_from_stdin(text: &mut String) -> Result<(), Failure> {
    if text != "-" {
        return Ok(());
    }
    // A byte order mark and the final line end do not count towards the limit.
    let max_bytes = MAX_TEXT_BYTES + BYTE_ORDER_MARK.len() + "\r\n".len();
    let mut bytes = Vec::new();
    io::stdin().take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        return Err(Failure::new(
            "standard input is longer than the limit of 1 MiB",
            "give it in smaller pieces",
        ));
    }
    let input = String::from_utf8(bytes)
        .map_err(|_| Failure::new("standard input is not UTF-8 text", "convert it to UTF-8"))?;
    let input = input.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&input);
    *text = input.strip_suffix("\r\n").or(input.strip_suffix('\n')).unwrap_or(input).to_owned();
    Ok(())
}
