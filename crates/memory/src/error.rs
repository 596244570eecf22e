//! Why a memory cannot be read or changed.

use meshnode_proto::{EntityId, IdPrefix};

use crate::{
    Field, Kind, Shape, Sighting, search::MAX_QUERY_BYTES, timestamp::BadTime, trust::Gate,
};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation on memories.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home failed.
    #[error(transparent)]
    Store(#[from] meshnode_store::Error),
    /// The embedding model failed.
    #[error(transparent)]
    Embedding(#[from] meshnode_embedding::Error),
    /// A memory was given a field or value that it cannot have.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// No memory that the caller may see has an id that starts so.
    #[error("no memory has the id {0}")]
    NotFound(IdPrefix),
    /// The id is that of an entity of this kind.
    #[error("{0} is not the id of a memory")]
    NotAMemory(IdPrefix, String),
    /// The caller sees nothing of that kind and name.
    #[error("there is no {0} called {1:?}")]
    NotNamed(Kind, String),
    /// The memory is of the first kind, and only the second will do.
    #[error("memory {} is among the {}, and not the {}", .0.short(), .1.plural(), .2.plural())]
    OtherKind(EntityId, Kind, Kind),
    /// The memory was erased.
    #[error("memory {} was erased", .0.short())]
    Erased(EntityId),
    /// Only its headers are here.
    #[error("the content of memory {} has not arrived yet", .0.short())]
    NotArrived(EntityId),
    /// The memory is only shared with the caller.
    #[error("memory {} is another stack's, and can only be read from here", .0.short())]
    OnlyShared(EntityId),
    /// A context may not pass on what it was given.
    #[error("memory {} cannot be shared further from within a privacy context", .0.short())]
    Widens(EntityId),
    /// The memory is protected.
    #[error("memory {} is protected", .0.short())]
    Protected(EntityId),
    /// An agent would change what the owner has protected.
    #[error("memory {} is protected by the user, and only they can change or forget it", .0.short())]
    OwnerProtected(EntityId),
    /// An agent would save again what the owner has forgotten.
    #[error("the user had that forgotten, and only they can save it again")]
    OwnerForgot,
    /// The edit is of a version that its caller has not seen. This has the present one, if it is short.
    #[error("memory {} may have changed since you read it{}", .0.short(), match .1 {
        Some((present, _)) => format!("; it now has the {present}"),
        None => String::new(),
    })]
    Unseen(EntityId, Option<(String, Sighting)>),
    /// The new text seems to be made from a cut copy of the old, which has so many bytes.
    #[error("memory {} has {} bytes, and that would drop an end that was cut off where you read it", .0.short(), .1)]
    CutShort(EntityId, usize),
    /// The part to replace occurs so many times, and not once.
    #[error("the part to replace is {} memory {}", match .1 {
        0 => "not in".to_owned(),
        count => format!("{count} times in"),
    }, .0.short())]
    PartNotUnique(EntityId, usize),
    /// A source is not trusted enough for what it asks.
    #[error("{0:?} is not trusted enough to {act}: that takes {needs}", act = .1.act(), needs = .1.needs())]
    Untrusted(String, Gate),
    /// There is nothing to settle.
    #[error("memory {} has no conflict", .0.short())]
    NoConflict(EntityId),
    /// The conflict has only this many versions.
    #[error("there is no such version: choose one from 1 to {0}")]
    NoSuchVersion(usize),
    /// No epoch is open.
    #[error("no epoch is open")]
    NoEpoch,
    /// No episode says how dealing with them went.
    #[error("no episode with a result names {0:?} as its source or subject")]
    NoEpisodes(String),
    /// The query is past its limit.
    #[error("the query is longer than {} KiB", MAX_QUERY_BYTES >> 10)]
    QueryTooLong,
    /// The file to import stopped being readable.
    #[error("the file cannot be read: {0}")]
    Read(std::io::Error),
    /// The file to import is in no format that is read.
    #[error("this is not a JSON Lines file: {0}")]
    NotJsonLines(String),
    /// What is to be imported is not what it seemed to be.
    #[error("{0}")]
    NotImportable(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}

/// Something that a memory cannot have or be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    /// No text.
    #[error("the {0} is empty")]
    Blank(Field),
    /// Too much text.
    #[error("{} longer than the limit of {}", match .0.shape().is_list() {
        true => format!("one of the {} is", .0),
        false => format!("the {} is", .0),
    }, size(.0.shape().max_bytes()))]
    TooLong(Field),
    /// Too many items.
    #[error("a memory can have at most {most} {0}", most = .0.shape().max_items().0)]
    TooMany(Field),
    /// Too much in all.
    #[error("its fields and conflicts are too large together")]
    TooLarge,
    /// Not what the field holds.
    #[error("{0} must be {what}", what = match .0.shape() {
        Shape::Fraction => "a number from 0 to 1".to_owned(),
        Shape::Signed => "a number from -1 to 1".to_owned(),
        Shape::Integer(_) if .0.name() == "priority" => "from 0 to 100, or low, medium, high or critical".to_owned(),
        Shape::Integer(most) => format!("a whole number from 0 to {most}"),
        Shape::Count => "a whole number".to_owned(),
        Shape::Flag => "true or false".to_owned(),
        Shape::Links => "a memory's id".to_owned(),
        _ => "text".to_owned(),
    })]
    Shape(Field),
    /// Not one of the words allowed.
    #[error("{0} must be one of: {words}", words = .1.join(", "))]
    NotAmong(&'static str, Vec<&'static str>),
    /// Not a time.
    #[error(transparent)]
    Time(#[from] BadTime),
    /// A field of another kind.
    #[error("{kinds} have no {1}", kinds = .0.plural())]
    NoSuchField(Kind, Field),
    /// A field that only meshnode sets.
    #[error("{0} cannot be changed by hand")]
    Derived(Field),
    /// It claims to be derived, and names no source.
    #[error("a memory that comes of {0} must name what it was made from")]
    NoSources(String),
    /// A source of the wrong kind.
    #[error("{} are made from {}, not from {}", .0.plural(),
        Vec::from_iter(.0.parents().iter().map(|kind| kind.plural())).join(" or "), .1.plural())]
    Lineage(Kind, Kind),
    /// It would end before it starts.
    #[error("its end is before its start")]
    Backwards,
    /// It would rest on itself.
    #[error("a memory cannot rest on itself, or on what was made from it")]
    Cycle,
    /// A filter that would take everything.
    #[error("the filter is empty, and would take every memory")]
    EmptyFilter,
}

fn size(bytes: usize) -> String {
    match bytes {
        ..=1024 => format!("{bytes} bytes"),
        1025..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ => format!("{} MiB", bytes >> 20),
    }
}
