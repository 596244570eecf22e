//! The daemon's settings that can be given on the command line.

use std::net::SocketAddr;

use meshnode_mesh::net::Multiaddr;
use meshnode_session::Config;
use serde::{Deserialize, Serialize};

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
    /// `config`, with these flags in place of its own settings.
    pub fn over(&self, mut config: Config) -> Config {
        if !self.listen.is_empty() {
            config.listen.clone_from(&self.listen);
        }
        config.http = self.http.unwrap_or(config.http);
        config.mdns &= !self.no_mdns;
        config.consciousness &= !self.no_consciousness;
        config
    }

    /// These flags as the arguments of a command.
    pub(super) fn to_args(&self) -> Vec<String> {
        let mut args: Vec<String> =
            self.listen.iter().map(|address| format!("--listen={address}")).collect();
        if let Some(http) = self.http {
            args.push(format!("--http={http}"));
        }
        if self.no_mdns {
            args.push("--no-mdns".to_owned());
        }
        if self.no_consciousness {
            args.push("--no-consciousness".to_owned());
        }
        args
    }
}
