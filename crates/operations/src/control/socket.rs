//! How commands talk to the daemon: one line of JSON each way, on a socket in the home.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_mesh::net::{Overview, Transfer};
use meshnode_proto::{DeviceId, Time, sync::Direction};
use meshnode_store::Home;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Flags;
use crate::Legacy;

/// The name of the daemon's socket in the home.
pub const SOCKET: &str = "daemon.sock";

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Status,
    Stop,
    /// As the first device, since a daemon may not have taken up a new key yet.
    Sync(DeviceId, Direction),
    /// Likewise, to or from the second.
    Transfer(DeviceId, DeviceId, Transfer),
    /// For a link that signs in.
    Dashboard(Outlook),
}

/// A running daemon.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Running {
    /// Its process.
    pub pid: u32,
    /// Its version of meshnode.
    pub version: String,
    /// When it started.
    pub started: Time,
    /// What it was started with.
    pub flags: Flags,
    /// Where it listens, and who is online.
    pub network: Overview,
    /// The URL that it serves.
    pub http: Option<String>,
    /// Why each part that is down has failed. It is being tried again.
    pub problems: BTreeMap<String, String>,
}

/// A socket that nobody listens on is one that a dead daemon left, so there is no stale state.
fn connect(home: &Home) -> Option<UnixStream> {
    home.with_socket(SOCKET, |path| UnixStream::connect(path)).ok()
}

/// Whether a daemon is running for `home`.
pub fn is_running(home: &Home) -> bool {
    connect(home).is_some()
}

/// The daemon's answer, or `None` if there is no daemon.
pub fn ask<T: DeserializeOwned>(home: &Home, request: &Request) -> Result<Option<T>> {
    let Some(mut stream) = connect(home) else { return Ok(None) };
    let patience =
        matches!(request, Request::Status | Request::Stop).then_some(Duration::from_secs(10));
    let mut exchange = || {
        stream.set_read_timeout(patience)?;
        stream.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes())?;
        io::read_to_string(&mut stream)
    };
    match exchange() {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            Err(Legacy::Daemon("the daemon does not answer".to_owned()).into())
        }
        // It stopped while it was being asked.
        Err(_) => Ok(None),
        Ok(answer) if answer.is_empty() => Ok(None),
        Ok(answer) => {
            let strange = |_| {
                Err("the daemon is of another version; run `meshnode daemon restart`".to_owned())
            };
            serde_json::from_str(&answer)
                .unwrap_or_else(strange)
                .map(Some)
                .map_err(|why| Legacy::Daemon(why).into())
        }
    }
}

/// The daemon of `home`, if one is running.
pub fn status(home: &Home) -> Result<Option<Running>> {
    ask(home, &Request::Status)
}

/// What the owner chose to look at.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    pub agent: Option<String>,
    pub stack: Option<String>,
}
