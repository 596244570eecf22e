//! The optional `config.toml` in a home.

use std::{
    fmt::Display, io, net::SocketAddr, num::NonZeroUsize, path::PathBuf, str::FromStr,
    time::Duration,
};

use meshnode_error::{Class, Explain, Result};
use meshnode_mesh::net::{Address, Multiaddr};
use meshnode_platform::text;
use meshnode_store::Home;
use serde::{Deserialize, Deserializer, de};

use crate::moment::span_millis;

/// The home in the platform's data directory, if there is such a directory.
pub fn default_home() -> Option<Home> {
    Some(Home::new(dirs::data_local_dir()?.join("meshnode")))
}

/// A device's settings. Flags and the environment override them.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The agent to act as.
    pub agent: Option<String>,
    /// The stacks to use, with commas between. New memories go to the first.
    pub stack: Option<String>,
    /// The privacy context to work in.
    pub context: Option<String>,
    /// Where the daemon listens. With none, it takes every interface.
    #[serde(deserialize_with = "addresses")]
    pub listen: Vec<Multiaddr>,
    /// Addresses at which members can be found.
    #[serde(deserialize_with = "addresses")]
    pub peers: Vec<Address>,
    /// Whether to look for members on the local network.
    pub mdns: bool,
    /// Whether to relay for members that cannot reach each other.
    pub relay: bool,
    /// Where the daemon serves HTTP.
    pub http: SocketAddr,
    /// How often the daemon looks at a backend unprompted.
    #[serde(deserialize_with = "span")]
    pub rescan: Duration,
    /// How often the daemon pushes a vault, if anything has changed.
    #[serde(deserialize_with = "span")]
    pub vault_every: Duration,
    /// How many vaults of each device are kept in each place.
    pub vault_keep: NonZeroUsize,
    /// How long a device waits for another to answer a message, or to run a job that is for any one.
    #[serde(deserialize_with = "span")]
    pub failover: Duration,
    /// How often the daemon has the doctor make a pass.
    #[serde(deserialize_with = "span")]
    pub doctor_every: Duration,
    /// Whether the daemon takes in, answers and sends messages.
    pub consciousness: bool,
    /// The folder that it watches for them, if not `inbox` in the home.
    pub inbox: Option<PathBuf>,
    /// How much the daemon writes to its log.
    pub log_level: LogLevel,
}

/// How much the daemon writes to its log. Each level includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    /// What needs a person.
    Error,
    /// What has failed, and will be tried again.
    Warn,
    /// Starts, stops and connections.
    Info,
    /// Each sync, operation and restart of a part.
    Debug,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            agent: None,
            stack: None,
            context: None,
            listen: Vec::new(),
            peers: Vec::new(),
            mdns: true,
            relay: true,
            http: ([127, 0, 0, 1], 7777).into(),
            rescan: Duration::from_secs(60),
            vault_every: Duration::from_hours(24),
            vault_keep: const { NonZeroUsize::new(7).unwrap() },
            failover: Duration::from_secs(60),
            doctor_every: Duration::from_secs(5 * 60),
            consciousness: true,
            inbox: None,
            log_level: LogLevel::Info,
        }
    }
}

/// Reads a list of network addresses.
fn addresses<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    let parse = |text: String| {
        text.trim()
            .parse()
            .map_err(|why| de::Error::custom(format!("{text:?} is not an address: {why}")))
    };
    Vec::deserialize(from)?.into_iter().map(parse).collect()
}

/// Reads a span, such as `10m`.
fn span<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    let millis = span_millis(&String::deserialize(from)?).map_err(de::Error::custom)?;
    Ok(Duration::from_millis(millis as u64))
}

impl Config {
    /// Reads the home's settings. No file means the defaults.
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.path().join("config.toml");
        let text = match text::read_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(meshnode_store::Error::at(&path))?,
        };
        toml::from_str(&text).map_err(|error| ConfigError::new(path, &text, &error).into())
    }
}

/// A line of `config.toml` is not valid.
#[derive(Debug, thiserror::Error)]
#[error("{path}, line {line}: {problem}")]
pub struct ConfigError {
    /// The file.
    pub path: PathBuf,
    /// The line, from 1.
    pub line: usize,
    /// The key on that line.
    pub key: String,
    /// What is wrong there.
    pub problem: String,
}

impl ConfigError {
    /// Finds the line of `text`, the content of the file at `path`, that `error` is about.
    fn new(path: PathBuf, text: &str, error: &toml::de::Error) -> Self {
        let lines_before = error.span().map_or(0, |span| text[..span.start].matches('\n').count());
        let line = text.lines().nth(lines_before).unwrap_or_default();
        let key = line.split('=').next().unwrap_or_default().trim().to_owned();
        Self { path, line: lines_before + 1, key, problem: error.message().to_owned() }
    }
}

/// A good line for each setting.
const EXAMPLES: &str = r#"agent = "assistant"
stack = "main,work"
context = "work"
listen = ["/ip4/0.0.0.0/udp/7747/quic-v1"]
peers = ["server.example:7747"]
mdns = false
relay = false
http = "127.0.0.1:7777"
rescan = "1m"
vault_every = "24h"
vault_keep = 7
failover = "1m"
doctor_every = "5m"
consciousness = false
inbox = "~/Sync/inbox"
log_level = "debug""#;

/// A good line for the setting `key`.
fn example(key: &str) -> Option<&'static str> {
    EXAMPLES.lines().find(|line| line.split(' ').next() == Some(key))
}

impl Explain for ConfigError {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        match example(&self.key) {
            Some(line) => Some(format!("write it like `{line}`, or delete that line")),
            None => Some("correct or delete that line".to_owned()),
        }
    }
}

#[test]
fn the_examples_are_valid() {
    assert!(!toml::from_str::<Config>(EXAMPLES).unwrap().mdns);
}
