//! What can be wrong with an HTTP request itself.

use axum::http::Method;
use meshnode_error::{Class, Explain};

/// Why a request is refused before any operation has run.
#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    #[error("the request's Host or Origin is not this daemon's")]
    ForeignSite,
    #[error("there is nothing at that path")]
    NoSuchPath,
    #[error("that path does not take {0}")]
    WrongMethod(Method),
    #[error("{operation} writes, so it takes POST")]
    NeedsPost { operation: &'static str },
    #[error("{0}")]
    BadQuery(String),
    #[error("\"tools\" is not valid: {0}")]
    BadTools(String),
    #[error("the body is cut short, or over 16 MiB")]
    UnreadableBody,
    #[error("the body is not a JSON object: {0}")]
    NotAnObject(serde_json::Error),
    #[error("the body is not valid: {0}")]
    InvalidBody(serde_json::Error),
    #[error("\"input\" is required")]
    MissingInput,
}

impl Explain for RequestError {
    fn class(&self) -> Class {
        match self {
            Self::ForeignSite => Class::Forbidden,
            Self::NoSuchPath => Class::NotFound,
            _ => Class::Invalid,
        }
    }

    fn hint(&self) -> Option<String> {
        matches!(self, Self::NoSuchPath).then(|| "/openapi.json lists the paths".to_owned())
    }

    fn is_misuse(&self) -> bool {
        self.class() == Class::Invalid
    }
}
