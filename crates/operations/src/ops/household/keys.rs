//! How a home's keys are protected at rest.

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session};
use meshnode_store::{Home, Passphrase, Protection};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Legacy, control};

/// Says how the keys are protected.
pub struct Keys;

/// The protection in use.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KeyState {
    /// `file`, `keyring` or `passphrase`.
    pub protection: &'static str,
    /// What that does and does not protect against.
    pub meaning: &'static str,
}

impl KeyState {
    pub(crate) fn of(home: &Home) -> Result<Self> {
        let (protection, meaning) = match home.protection()? {
            Protection::File => (
                "file",
                "safe from other users, but not from whoever has the disk or a backup of the home",
            ),
            Protection::Keyring => (
                "keyring",
                "safe from whoever has only the disk or a backup, but not from programs in your session",
            ),
            Protection::Passphrase => (
                "passphrase",
                "safe from whoever lacks the passphrase, except while a daemon or command is running",
            ),
        };
        Ok(Self { protection, meaning })
    }
}

impl Operation for Keys {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = KeyState;

    fn run(self, session: &mut Checked<Self>) -> Result<KeyState> {
        if !session.home.exists() {
            session.store()?;
        }
        KeyState::of(&session.home)
    }
}

/// Changes how the keys are protected.
pub struct Protect(pub Protection, pub Option<Passphrase>);

impl Operation for Protect {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = KeyState;

    fn run(self, session: &mut Checked<Self>) -> Result<KeyState> {
        session.store()?;
        // It would go on trying what it was started with.
        if control::is_running(&session.home) {
            return Err(Legacy::DaemonRunning.into());
        }
        let Session { home, ambient, .. } = &mut **session;
        home.protect(self.0, self.1, &mut ambient.rng)?;
        KeyState::of(&session.home)
    }
}
