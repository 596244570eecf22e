//! Asking a server which models it has, and finding this device's Ollama.

use std::{
    io::{BufReader, Read},
    time::Duration,
};

use serde_json::Value as Json;

use crate::{Dialect, Failure, Model, Provider};

const MAX_BYTES: u64 = 8 << 20;
/// How long a server on this device may take to list its models.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long any other server may take.
const REMOTE_TIMEOUT: Duration = Duration::from_secs(15);

/// A model that a server has.
#[derive(Debug, Clone)]
pub struct Offered {
    /// What the server calls it.
    pub id: String,
    /// Whether the server only relays this model's prompts to another server, as Ollama does for
    /// its cloud models. This says nothing of where the server itself runs.
    pub is_remote: bool,
}

impl Offered {
    /// Whether it is the one that people mean by `id`.
    pub fn is_called(&self, id: &str) -> bool {
        self.id.eq_ignore_ascii_case(id)
            || self.id.strip_suffix(":latest").is_some_and(|short| short.eq_ignore_ascii_case(id))
    }

    /// Reads one `entry` of a server's list.
    fn read(entry: &Json) -> Option<Self> {
        let id = entry["id"].as_str().or(entry["name"].as_str())?;
        let has_cloud_name = id.ends_with(":cloud") || id.ends_with("-cloud");
        let has_remote_host = entry["remote_host"].as_str().is_some_and(|host| !host.is_empty());
        Some(Self { id: id.to_owned(), is_remote: has_cloud_name || has_remote_host })
    }
}

/// Whether an `entry` of a server's list is a chat model, and not one that only makes embeddings.
fn can_chat(entry: &Json) -> bool {
    match entry["capabilities"].as_array() {
        Some(capabilities) => capabilities.iter().any(|capability| capability == "completion"),
        None => !entry["details"]["family"].as_str().is_some_and(|family| family.contains("bert")),
    }
}

impl Model {
    /// The models of its server that can hold a conversation, as far as the list tells.
    pub fn offered(&self) -> Result<Vec<Offered>, Failure> {
        let timeout = if self.is_on_this_device() { LOCAL_TIMEOUT } else { REMOTE_TIMEOUT };
        let (server, path) = match (self.provider, self.dialect) {
            // Ollama's own list is the only one that says which models are a cloud's.
            (Provider::Ollama, _) | (_, Dialect::Ollama) => (
                &Self { url: self.url.trim_end_matches("/v1").to_owned(), ..self.clone() },
                "/api/tags",
            ),
            (Provider::Anthropic, _) => (self, "/models?limit=1000"),
            _ => (self, "/models"),
        };
        let body = BufReader::new(server.send(path, None, timeout)?.take(MAX_BYTES));
        let json: Json = serde_json::from_reader(body).unwrap_or_default();
        let listed = json["data"].as_array().or(json["models"].as_array());
        let listed =
            listed.ok_or_else(|| Failure::BrokeOff("it is not a list of models".into()))?;
        Ok(listed.iter().filter(|entry| can_chat(entry)).filter_map(Offered::read).collect())
    }

    /// Whether the model's server relays its prompts to another server.
    pub(crate) fn is_passed_on(&self) -> Result<bool, Failure> {
        Ok(self.offered()?.iter().any(|offered| offered.is_called(&self.id) && offered.is_remote))
    }
}

/// The models of the Ollama at `host`, without those whose prompts it relays to a cloud.
///
/// There are none unless that Ollama counts as the household's own ([`Model::is_local`]). Nobody
/// has vouched for `host`, so it counts only if its address is on this device.
pub fn found_models(host: &str) -> Vec<Model> {
    let server = match Model::at(Provider::Ollama, Dialect::Ollama, host) {
        Ok(server) if server.is_local => server,
        _ => return Vec::new(),
    };
    let mut models = Vec::new();
    for Offered { id, is_remote } in server.offered().unwrap_or_default() {
        if !is_remote {
            let name = id.trim_end_matches(":latest").to_owned();
            models.push(Model { name, id, is_found: true, ..server.clone() });
        }
    }
    models.sort_by(|a, b| a.name.cmp(&b.name));
    models
}
