//! How a home's keys are protected at rest.

use std::fmt;

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session};
use meshnode_store::{Home, Passphrase, Protection};
use schemars::JsonSchema;
use serde::Serialize;

use crate::control;

/// Says how the keys are protected.
pub struct Keys;

/// The protection in use.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KeyState {
    /// What protects the keys.
    pub protection: KeyProtection,
    /// What that does and does not protect against.
    pub meaning: &'static str,
}

/// What protects a home's keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyProtection {
    /// Only the file's permissions.
    File,
    /// A secret in the system's keyring.
    Keyring,
    /// A passphrase.
    Passphrase,
}

impl KeyProtection {
    fn meaning(self) -> &'static str {
        match self {
            Self::File => {
                "safe from other users, but not from whoever has the disk or a backup of the home"
            }
            Self::Keyring => {
                "safe from whoever has only the disk or a backup, but not from programs in your session"
            }
            Self::Passphrase => {
                "safe from whoever lacks the passphrase, except while a daemon or command is running"
            }
        }
    }
}

impl fmt::Display for KeyProtection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::File => "file",
            Self::Keyring => "keyring",
            Self::Passphrase => "passphrase",
        })
    }
}

impl KeyState {
    pub(super) fn of(home: &Home) -> Result<Self> {
        let protection = match home.protection()? {
            Protection::File => KeyProtection::File,
            Protection::Keyring => KeyProtection::Keyring,
            Protection::Passphrase => KeyProtection::Passphrase,
        };
        Ok(Self { protection, meaning: protection.meaning() })
    }
}

impl Operation for Keys {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = KeyState;

    fn run(self, session: &mut Checked<Self>) -> Result<KeyState> {
        if !session.home.exists() {
            // Opening the store gives the error that says why there is no home.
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
        // A daemon would go on trying the secret that it was started with.
        if control::is_running(&session.home) {
            return Err(control::DaemonError::Running.into());
        }
        let Self(protection, passphrase) = self;
        let Session { home, ambient, .. } = &mut **session;
        home.protect(protection, passphrase, &mut ambient.rng)?;
        KeyState::of(&session.home)
    }
}
