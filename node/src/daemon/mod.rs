//! The daemon: one process per home that keeps it in sync. Nothing else needs it to be running.
//!
//! It sleeps until something happens: a write by any process of the home, a peer's message, a
//! file in a folder, or a signal. Each part is restarted, with back-off, if it fails.

mod backends;
mod consciousness;
pub(crate) mod control;
mod doctor;
mod embedding;
mod http;
mod jobs;
mod launch;
mod log;
mod network;
mod run;
mod service;
mod sessions;
mod shared;
mod thread;

use std::net::SocketAddr;

pub use control::{Running, is_running, status};
pub(crate) use launch::spawn_own;
pub use launch::{Temporary, restart, start, stop};
pub use log::read_log;
use meshnode_mesh::net::Multiaddr;
pub use run::run;
use serde::{Deserialize, Serialize};
pub use service::Service;
pub(crate) use sessions::Outlook;

/// Settings given on the command line, which outlast a reload of `config.toml`.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
pub struct Flags {
    /// Where to listen; may be repeated [default: QUIC and TCP on every interface, port 7747]
    #[arg(long, value_name = "MULTIADDR")]
    pub listen: Vec<Multiaddr>,
    /// Where to serve HTTP [default: 127.0.0.1:7777]
    #[arg(long, value_name = "ADDR")]
    pub http: Option<SocketAddr>,
    /// Do not look for devices on the local network
    #[arg(long)]
    pub no_mdns: bool,
    /// Do not take in, answer or send messages
    #[arg(long)]
    pub no_consciousness: bool,
}

impl Flags {
    fn over(&self, mut config: crate::Config) -> crate::Config {
        if !self.listen.is_empty() {
            config.listen.clone_from(&self.listen);
        }
        config.http = self.http.unwrap_or(config.http);
        config.mdns &= !self.no_mdns;
        config.consciousness &= !self.no_consciousness;
        config
    }

    fn to_args(&self) -> Vec<String> {
        let listen = self.listen.iter().map(|address| format!("--listen={address}"));
        listen
            .chain(self.http.map(|http| format!("--http={http}")))
            .chain(self.no_mdns.then(|| "--no-mdns".to_owned()))
            .chain(self.no_consciousness.then(|| "--no-consciousness".to_owned()))
            .collect()
    }
}
