//! How a home's keys are protected at rest.

use meshnode_store::{Home, Passphrase, Protection};
use serde::Serialize;

use crate::{Authority, Error, Node, Operation, Result, daemon};

/// Says how the keys are protected.
pub struct Keys;

/// The protection in use.
#[derive(Debug, Serialize)]
pub struct KeyState {
    /// `file`, `keyring` or `passphrase`.
    pub protection: &'static str,
    /// What that does and does not protect against.
    pub meaning: &'static str,
}

impl KeyState {
    pub(super) fn of(home: &Home) -> Result<Self> {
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
    type Output = KeyState;

    fn run(self, node: &mut Node) -> Result<KeyState> {
        if !node.home.exists() {
            node.store()?;
        }
        KeyState::of(&node.home)
    }
}

/// Changes how the keys are protected.
pub struct Protect(pub Protection, pub Option<Passphrase>);

impl Operation for Protect {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = KeyState;

    fn run(self, node: &mut Node) -> Result<KeyState> {
        node.store()?;
        // It would go on trying what it was started with.
        if daemon::is_running(&node.home) {
            return Err(Error::DaemonRunning);
        }
        node.home.protect(self.0, self.1, &mut node.ambient.rng)?;
        KeyState::of(&node.home)
    }
}
