//! How commands talk to the daemon: one line of JSON each way, on a socket in the home.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    time::Duration,
};

use meshnode_error::Result;
use meshnode_mesh::net::{Overview, Transfer};
use meshnode_platform::socket::Stream;
use meshnode_proto::{DeviceId, Time, sync::Direction};
use meshnode_store::Home;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{DaemonError, Flags};

/// The name of the daemon's socket in the home.
pub const SOCKET: &str = "daemon.sock";

/// How long the daemon gets for a request that it can answer at once.
const QUICK_ANSWER: Duration = Duration::from_secs(10);

/// What a command asks of the daemon.
///
/// Where a request names this device, the daemon first waits until its network runs under that
/// device's key, since it may not have taken up a new one yet.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Describe yourself, as a [`Running`].
    Status,
    /// Stop.
    Stop,
    /// Sync this device with every member that can be reached.
    Sync(DeviceId, Direction),
    /// Move a vault between this device, which is named first, and another member.
    Transfer(DeviceId, DeviceId, Transfer),
    /// Give a link that signs in to the dashboard.
    Dashboard(Outlook),
}

/// What the owner chose to look at in the dashboard.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    /// The agent, if not the first.
    pub agent: Option<String>,
    /// The stacks, with commas between, if not all.
    pub stack: Option<String>,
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
fn connect(home: &Home) -> Option<Stream> {
    Stream::connect(home.path(), SOCKET).ok()
}

/// Whether a daemon is running for `home`.
pub fn is_running(home: &Home) -> bool {
    connect(home).is_some()
}

/// Sends `request`, and reads until the daemon closes the connection.
fn exchange(mut stream: &Stream, request: &Request) -> io::Result<String> {
    let timeout = match request {
        Request::Status | Request::Stop => Some(QUICK_ANSWER),
        Request::Sync(..) | Request::Transfer(..) | Request::Dashboard(_) => None,
    };
    stream.set_read_timeout(timeout)?;
    let line = format!("{}\n", serde_json::to_string(request)?);
    stream.write_all(line.as_bytes())?;
    io::read_to_string(stream)
}

/// The daemon's answer to `request`, or `None` if there is no daemon.
pub fn ask<T: DeserializeOwned>(home: &Home, request: &Request) -> Result<Option<T>> {
    let Some(stream) = connect(home) else { return Ok(None) };
    let text = match exchange(&stream, request) {
        Ok(text) if !text.is_empty() => text,
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            return Err(DaemonError::NoAnswer.into());
        }
        // It stopped while it was being asked.
        Ok(_) | Err(_) => return Ok(None),
    };
    let answer: Result<T, String> =
        serde_json::from_str(&text).map_err(|_| DaemonError::OtherVersion)?;
    Ok(Some(answer.map_err(DaemonError::Failed)?))
}

/// The daemon of `home`, if one is running.
pub fn status(home: &Home) -> Result<Option<Running>> {
    ask(home, &Request::Status)
}
