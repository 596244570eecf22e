//! Finding a model on its server, so that it can be added to this device.

use meshnode_error::{Class, Explain, Noun, Result, UnknownName};
use meshnode_inference::{Dialect, Error as ModelError, Model, Provider, Tier};
use meshnode_session::Session;

use super::pool::ollama_host;

/// A name that is taken from the server is cut to this length.
const MAX_NAME_BYTES: usize = 64;

/// What the owner says of a model to add.
pub struct NewModel {
    /// Who serves it.
    pub provider: Provider,
    /// What its server calls it. With none, the server must have only one model.
    pub id: Option<String>,
    /// Where the server is, if not at the provider's usual place.
    pub url: Option<String>,
    /// What to call it here, if not as its server does.
    pub name: Option<String>,
    /// The tiers that it serves.
    pub tiers: Vec<Tier>,
    /// Whether it is the household's own. With none, its address decides.
    pub is_local: Option<bool>,
    /// The shape of its requests, if not the provider's own.
    pub dialect: Option<Dialect>,
    /// Its key. With none, it takes that of a model from the same server.
    pub key: Option<String>,
}

impl NewModel {
    /// Asks the server for the model, and gives it ready to save.
    pub fn look_up(self, session: &mut Session) -> Result<Model> {
        let provider = self.provider;
        let is_said_local = self.is_local == Some(true);
        let usual = if provider == Provider::Ollama {
            Some(ollama_host())
        } else {
            provider.url().map(str::to_owned)
        };
        let url = self.url.or(usual).ok_or(AddModelError::NoUrl)?;
        // The URL is completed for the provider's own dialect, whichever is then spoken.
        let own = Model::at(provider, provider.dialect(), &url)?;
        let mut model = Model::at(provider, self.dialect.unwrap_or(own.dialect), &own.url)?;
        model.is_local = self.is_local.unwrap_or(model.is_local);
        session.read(|view| Ok(model.set_key(view, self.key)?))?;
        if provider.is_cloud() && is_said_local {
            return Err(AddModelError::CloudIsNotLocal(provider).into());
        }
        if provider.is_cloud() && !model.has_key() {
            return Err(AddModelError::NeedsKey(provider).into());
        }
        let offered = model.offered().map_err(|why| ModelError::Listing(model.url.clone(), why))?;
        let known = offered.iter().map(|offer| offer.id.clone()).collect();
        let chosen = match (self.id, &offered[..]) {
            (Some(name), _) => offered
                .iter()
                .find(|offer| offer.is_called(name.trim()))
                .ok_or(UnknownName { what: Noun::new("model of that server"), name, known })?,
            (None, [only]) => only,
            (None, []) => {
                return Err(AddModelError::NoneOffered(model.url).into());
            }
            (None, _) => {
                return Err(AddModelError::SeveralOffered(known).into());
            }
        };
        if chosen.is_remote && is_said_local {
            return Err(AddModelError::RemoteIsNotLocal(chosen.id.clone()).into());
        }
        model.name = match self.name {
            Some(name) => name.trim().to_owned(),
            None => short_name(&chosen.id).to_owned(),
        };
        model.id = chosen.id.clone();
        model.tiers = self.tiers.into_iter().collect();
        model.is_local &= !chosen.is_remote;
        Ok(model)
    }
}

/// A model's `id` without its publisher, and without Ollama's usual tag.
fn short_name(id: &str) -> &str {
    let name = id.trim_end_matches(":latest").rsplit('/').next().unwrap_or_default();
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// Why a model cannot be added.
#[derive(Debug, thiserror::Error)]
pub enum AddModelError {
    /// The provider has no usual place.
    #[error("say where the server is, with --url")]
    NoUrl,
    /// A company's service was said to be the household's own.
    #[error("{0} is a company's service, and cannot be local")]
    CloudIsNotLocal(Provider),
    /// A cloud's model was added without a key.
    #[error("{0} needs a key")]
    NeedsKey(Provider),
    /// The server at this URL has no model.
    #[error("{0} has no model yet")]
    NoneOffered(String),
    /// The server has these models, and none was named.
    #[error("name one of its models: {}", .0.join(", "))]
    SeveralOffered(Vec<String>),
    /// This model only passes through the household's Ollama.
    #[error("{0} runs in Ollama's cloud, and cannot be local")]
    RemoteIsNotLocal(String),
}

impl Explain for AddModelError {
    fn class(&self) -> Class {
        match self {
            Self::NoUrl | Self::CloudIsNotLocal(_) | Self::NeedsKey(_) => Class::Invalid,
            Self::NoneOffered(_) | Self::SeveralOffered(_) | Self::RemoteIsNotLocal(_) => {
                Class::Refused
            }
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NeedsKey(_) => "give it with --key-file FILE; none is taken from the environment",
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::NoUrl | Self::CloudIsNotLocal(_))
    }
}
