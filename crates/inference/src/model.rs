//! The models that the owner has added. They are one device's own records, and are never synced.

use std::{collections::BTreeSet, fmt, str::FromStr};

use meshnode_identity::web;
use meshnode_proto::is_valid_name;
use meshnode_store::{View, Writer};
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Tier};

/// The space, and the name in it, of the local record that lists the models.
const SPACE: &str = "models";
const MAX_MODELS: usize = 256;
const MAX_KEY_BYTES: usize = 4096;
const OLLAMA_PORT: u16 = 11434;

/// Who serves a model, in the order in which they are tried as a last resort.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Provider {
    Ollama,
    LlamaCpp,
    /// Any server that speaks OpenAI's dialect.
    Compatible,
    Xai,
    Moonshot,
    Nvidia,
    Anthropic,
    OpenAi,
}

impl Provider {
    const ALL: [Self; 8] = [
        Self::Ollama,
        Self::LlamaCpp,
        Self::Compatible,
        Self::Xai,
        Self::Moonshot,
        Self::Nvidia,
        Self::Anthropic,
        Self::OpenAi,
    ];
    /// The providers' names, in the order of the variants.
    pub const NAMES: [&str; 8] =
        ["ollama", "llamacpp", "compatible", "xai", "moonshot", "nvidia", "anthropic", "openai"];

    /// The provider's URL, unless the owner gives another.
    pub fn url(self) -> Option<&'static str> {
        Some(match self {
            Self::Ollama => "http://127.0.0.1:11434",
            Self::LlamaCpp => "http://127.0.0.1:8080/v1",
            Self::Compatible => return None,
            Self::Xai => "https://api.x.ai/v1",
            Self::Moonshot => "https://api.moonshot.ai/v1",
            Self::Nvidia => "https://integrate.api.nvidia.com/v1",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::OpenAi => "https://api.openai.com/v1",
        })
    }

    /// Whether it is a company's service, which needs a key and is never local.
    pub fn is_cloud(self) -> bool {
        !matches!(self, Self::Ollama | Self::LlamaCpp | Self::Compatible)
    }

    /// The dialect that it speaks best.
    pub fn dialect(self) -> Dialect {
        match self {
            Self::Ollama => Dialect::Ollama,
            Self::Anthropic => Dialect::Anthropic,
            _ => Dialect::OpenAi,
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize])
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let plain = name.trim().to_lowercase().replace(['.', '-', '_'], "");
        let found = Self::ALL.into_iter().find(|provider| provider.to_string() == plain);
        found.ok_or_else(|| format!("write one of {}", Self::NAMES.join(", ")))
    }
}

/// The shape of a server's requests and answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Dialect {
    Ollama,
    OpenAi,
    Anthropic,
}

impl FromStr for Dialect {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.parse() {
            Ok(provider @ (Provider::Ollama | Provider::OpenAi | Provider::Anthropic)) => {
                Ok(provider.dialect())
            }
            _ => Err("write ollama, openai or anthropic"),
        }
    }
}

/// One model at one server. It cannot be printed, since it holds a key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    /// The owner's name for the model.
    pub name: String,
    /// The server's name for the model.
    pub id: String,
    /// Who serves the model.
    pub provider: Provider,
    /// The dialect that its server is spoken to in.
    pub dialect: Dialect,
    /// What its server's paths start with.
    pub url: String,
    pub(crate) key: Option<String>,
    /// Whether it is the household's own, and may have what is local-only.
    pub is_local: bool,
    /// The tiers that it serves.
    pub tiers: BTreeSet<Tier>,
    /// Whether it was found at this device's Ollama, and not added.
    #[serde(skip)]
    pub is_found: bool,
}

/// Reads a server's URL as people type it. An Ollama's may be as bare as `0.0.0.0` or `:11434`.
fn base_url(typed: &str, dialect: Dialect) -> Result<Url> {
    let typed = typed.trim().trim_end_matches('/');
    let host = if typed.starts_with(':') { "127.0.0.1" } else { "" };
    let spelt =
        if typed.contains("://") { typed.to_owned() } else { format!("http://{host}{typed}") };
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    let why = "write it like http://server:11434, with no user, password or query";
    let mut url =
        spelt.parse().ok().filter(is_plain).ok_or(Error::Invalid("the URL", why.into()))?;
    if dialect == Dialect::Ollama && !typed.contains("://") && url.port().is_none() {
        let _ = url.set_port(Some(OLLAMA_PORT));
    }
    // These are addresses to listen on, which people copy from `OLLAMA_HOST`.
    if [Some("0.0.0.0"), Some("[::]")].contains(&url.host_str()) {
        let _ = url.set_host(Some("127.0.0.1"));
    }
    match (dialect, url.path()) {
        (Dialect::Ollama, "/v1" | "/api") => url.set_path(""),
        (Dialect::OpenAi | Dialect::Anthropic, "/") => url.set_path("/v1"),
        _ => {}
    }
    Ok(url)
}

impl Model {
    /// A server with no model chosen yet. A server of another kind than Ollama and llama.cpp may
    /// pass prompts on, so it is local only if the owner says so.
    pub fn at(provider: Provider, dialect: Dialect, url: &str) -> Result<Self> {
        let url = base_url(url, dialect)?.as_str().trim_end_matches('/').to_owned();
        let mut model = Self {
            name: String::new(),
            id: String::new(),
            provider,
            dialect,
            url,
            key: None,
            is_local: false,
            tiers: BTreeSet::new(),
            is_found: false,
        };
        let runs_models_itself = matches!(provider, Provider::Ollama | Provider::LlamaCpp);
        model.is_local = runs_models_itself && model.is_on_this_device();
        Ok(model)
    }

    /// Whether its server is on this very device.
    pub(crate) fn is_on_this_device(&self) -> bool {
        self.url.parse().is_ok_and(|url| web::is_loopback(&url))
    }

    /// Gives the model `key`, or else the key of a model that was added from the same server.
    pub fn set_key(&mut self, view: &View, key: Option<String>) -> Result<()> {
        let held = Self::added(view)?
            .into_iter()
            .filter(|other| other.url == self.url)
            .find_map(|other| other.key);
        self.key = key.map(|key| key.trim().to_owned()).or(held);
        let Some(key) = &self.key else { return Ok(()) };
        let refuse = |why: &str| Err(Error::Invalid("the key", why.into()));
        if key.is_empty()
            || key.len() > MAX_KEY_BYTES
            || !key.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return refuse("it should be one word of ASCII");
        }
        if self.url.starts_with("http:") && !self.is_local && !self.is_on_this_device() {
            return refuse("it would cross the network unencrypted; use https");
        }
        Ok(())
    }

    /// Whether it is the one that people mean by `name`.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.trim();
        self.name.eq_ignore_ascii_case(name) || self.id.eq_ignore_ascii_case(name)
    }

    /// Whether it has a key.
    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// The models that were added, oldest first.
    pub fn added(view: &View) -> Result<Vec<Self>> {
        Ok(view.local(SPACE, SPACE)?.unwrap_or_default())
    }

    /// Adds the model, in place of any of the same name. Its key becomes that of its server's other
    /// models too.
    pub fn save(&self, writer: &Writer) -> Result<()> {
        let mut all = Self::added(writer)?;
        if !is_valid_name(&self.name) || all.len() >= MAX_MODELS {
            return Err(Error::Invalid(
                "the model",
                "its name may have 64 bytes, and there may be 256 models".into(),
            ));
        }
        let had_keys = all.iter().any(Self::has_key);
        for other in all.iter_mut().filter(|other| other.url == self.url) {
            other.key.clone_from(&self.key);
        }
        match all.iter_mut().find(|other| other.name.eq_ignore_ascii_case(&self.name)) {
            Some(other) => other.clone_from(self),
            None => all.push(self.clone()),
        }
        Self::store(writer, &all, had_keys)
    }

    /// Takes the model off the list.
    pub fn remove(&self, writer: &Writer) -> Result<()> {
        let mut all = Self::added(writer)?;
        all.retain(|other| other.name != self.name);
        Self::store(writer, &all, self.has_key())
    }

    /// Stores the list. A key that was dropped must not linger in the database's files.
    fn store(writer: &Writer, all: &[Self], may_drop_a_key: bool) -> Result<()> {
        writer.put_local(SPACE, SPACE, &all)?;
        if may_drop_a_key {
            writer.scrub_afterwards()?;
        }
        Ok(())
    }
}

#[test]
fn only_a_model_server_on_loopback_is_local_unasked() {
    for (provider, typed, url, is_local) in [
        (Provider::Ollama, "0.0.0.0", "http://127.0.0.1:11434", true),
        (Provider::Ollama, ":9000", "http://127.0.0.1:9000", true),
        (Provider::Ollama, "http://[::1]:1/v1/", "http://[::1]:1", true),
        (Provider::Ollama, "localhost.example.org", "http://localhost.example.org:11434", false),
        (Provider::Ollama, "https://ollama.com", "https://ollama.com", false),
        (Provider::LlamaCpp, "LOCALHOST:8080", "http://localhost:8080/v1", true),
        (Provider::Compatible, "127.0.0.1:4000", "http://127.0.0.1:4000/v1", false),
    ] {
        let model = Model::at(provider, provider.dialect(), typed).unwrap();
        assert_eq!((&*model.url, model.is_local), (url, is_local), "{typed}");
    }
    assert!(Model::at(Provider::Ollama, Dialect::Ollama, "http://localhost@example.org").is_err());
}
