//! One run of the program: its global flags, its terminal, and what surrounds every command.

use meshnode_operations::control;
use meshnode_session::Session;

use super::{Failure, Ui, args::Global, bounds::Bounds, commands::Done, upgrade};

/// What every command is given, besides its own arguments.
pub(super) struct Invocation<'a> {
    pub global: &'a Global,
    pub bounds: &'a Bounds,
    pub ui: &'a mut Ui,
}

impl Invocation<'_> {
    /// Opens the home for the caller that the flags describe, and migrates it if that is due.
    pub fn open_session(&mut self) -> Result<Session, Failure> {
        let mut session = self.global.session(self.ui)?;
        upgrade::migrate_if_due(&mut session, self.ui)?;
        self.bounds.check_settings(&mut session)?;
        Ok(session)
    }

    /// Runs `command` on the home. Then says how much of its list was cut, and has what it wrote embedded.
    pub fn with_session(mut self, command: impl FnOnce(&mut Session, &mut Ui) -> Done) -> Done {
        let mut session = self.open_session()?;
        let done = command(&mut session, self.ui);
        if done.is_ok() {
            self.ui.left_out(session.take_left_out());
        }
        if let Err(error) = control::embed_later(&session) {
            self.ui.warn(&format!("new memories are not being embedded: {error}"));
        }
        done
    }
}
