//! Why a memory cannot be read or changed.

use meshnode_proto::{EntityId, IdPrefix};

use crate::{
    note::{MAX_LABEL_BYTES, MAX_TAG_BYTES, MAX_TAGS, MAX_TEXT_BYTES},
    search::MAX_QUERY_BYTES,
};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation on memories.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home failed.
    #[error(transparent)]
    Store(#[from] meshnode_store::Error),
    /// See [`Invalid`].
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// No memory's id starts so.
    #[error("no memory has the id {0}")]
    NotFound(IdPrefix),
    /// The memory was erased.
    #[error("memory {} was erased", .0.short())]
    Erased(EntityId),
    /// Only its headers are here.
    #[error("the content of memory {} has not arrived yet", .0.short())]
    NotArrived(EntityId),
    /// There is nothing to settle.
    #[error("memory {} has no conflict", .0.short())]
    NoConflict(EntityId),
    /// The conflict has only this many versions.
    #[error("there is no such version: choose one from 1 to {0}")]
    NoSuchVersion(usize),
    /// The query is past its limit.
    #[error("the query is longer than {} KiB", MAX_QUERY_BYTES >> 10)]
    QueryTooLong,
    /// The file to import stopped being readable.
    #[error("the file cannot be read: {0}")]
    Read(std::io::Error),
    /// The file to import is in no format that is read.
    #[error("this is not a JSON Lines file: {0}")]
    NotJsonLines(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}

/// A value that a memory cannot have.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    /// No text.
    #[error("the text is empty")]
    Blank,
    /// Too much text.
    #[error("the text is longer than the limit of {} MiB", MAX_TEXT_BYTES >> 20)]
    TextTooLong,
    /// Too many tags.
    #[error("a memory can have at most {MAX_TAGS} tags")]
    TooManyTags,
    /// An overlong tag.
    #[error("a tag is longer than {MAX_TAG_BYTES} bytes")]
    TagTooLong,
    /// An overlong source, thread or ref.
    #[error("its {0} is longer than {MAX_LABEL_BYTES} bytes")]
    LabelTooLong(&'static str),
    /// An importance out of range.
    #[error("importance must be a number from 0 to 1")]
    Importance,
    /// More conflicting values than are kept.
    #[error("it lists too many conflicts")]
    TooManyRivals,
}
