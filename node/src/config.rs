//! The optional `config.toml` in a home.

use std::{fs, io};

use meshnode_store::Home;
use serde::Deserialize;

use crate::{Error, Result};

/// A device's settings. Flags and the environment override them.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The agent to act as.
    pub agent: Option<String>,
    /// The stack to use.
    pub stack: Option<String>,
}

impl Config {
    /// Reads the home's settings. No file means the defaults.
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.path().join("config.toml");
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(meshnode_store::Error::at(&path))?,
        };
        toml::from_str(&text).map_err(|error| Error::Config {
            line: error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1),
            problem: error.message().to_owned(),
            path,
        })
    }
}
