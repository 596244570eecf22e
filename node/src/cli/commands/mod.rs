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
pub(super) mod groups;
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

use super::{Failure, ui::fill_from_stdin};

/// How a command ends.
pub(super) type Done = Result<(), Failure>;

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
