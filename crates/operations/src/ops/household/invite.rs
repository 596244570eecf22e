//! Inviting a device to the household.

use std::path::PathBuf;

use meshnode_error::Result;
use meshnode_identity::Device;
use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Use, net};
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, moment::span_millis};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{control, entry};

/// How long a ticket lasts, if nothing else is asked for.
const DEFAULT_LIFETIME: &str = "24h";

/// Makes a one-time ticket for a new device.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Invite {
    /// Pair through this folder, which both devices see; it also becomes a backend
    #[arg(long, value_name = "DIR")]
    #[schemars(extend("x-path" = true))]
    pub folder: Option<PathBuf>,
    /// How long the ticket lasts, such as 10m or 3d
    #[arg(long, value_name = "SPAN", default_value = DEFAULT_LIFETIME, value_parser = span_millis)]
    #[serde(default = "default_lifetime_millis", deserialize_with = "lifetime_millis")]
    #[schemars(with = "String", default = "default_lifetime")]
    pub expires: i64,
}

fn default_lifetime() -> &'static str {
    DEFAULT_LIFETIME
}

fn default_lifetime_millis() -> i64 {
    span_millis(DEFAULT_LIFETIME).expect("the default is a span")
}

fn lifetime_millis<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
    entry::parsed(from, span_millis)
}

/// An invitation.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Invited {
    /// What to give to `join`.
    pub ticket: String,
    /// When it stops working.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub expires: Time,
    /// The folder that was given.
    pub folder: Option<String>,
    /// Whether a daemon is listening for the new device.
    pub listening: bool,
}

impl Operation for Invite {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::WholeHousehold;
    type Output = Invited;

    fn run(self, session: &mut Checked<Self>) -> Result<Invited> {
        session.store()?;
        let folder =
            self.folder.map(|folder| Backend::folder(&folder, &session.home)).transpose()?;
        let daemon = control::status(&session.home)?;
        let listening = daemon.is_some();
        session.write(|writer| {
            if let Some(folder) = &folder {
                folder.add(writer, Use::Sync)?;
            }
            let addresses = match daemon {
                Some(daemon) => daemon.network.listen,
                None if folder.is_some() => Vec::new(),
                // A daemon that is started later most likely listens where the last one did.
                None => last_addresses(writer)?,
            };
            let ticket = writer.invite(self.expires, net::addresses_for_ticket(&addresses))?;
            Ok(Invited {
                ticket: ticket.to_string(),
                expires: ticket.expires,
                folder: folder.map(|folder| folder.to_string()),
                listening,
            })
        })
    }
}

/// Where this device's daemon last said that it listens.
fn last_addresses(view: &View) -> Result<Vec<String>> {
    let daemon = Device::of(view, view.device)?.daemon;
    Ok(daemon.map(|daemon| daemon.addresses).unwrap_or_default())
}

#[test]
fn the_schema_gives_the_lifetime_as_it_is_typed() {
    let schema = crate::api::find("invite").unwrap().schema(|_| true);
    assert_eq!(schema["properties"]["expires"]["type"], "string");
    assert_eq!(schema["properties"]["expires"]["default"], "24h");
    let invite: Invite = serde_json::from_str("{}").unwrap();
    assert_eq!(invite.expires, meshnode_proto::millis::DAY);
}
