//! The few kinds of failure that a program tells apart.

/// The kind of a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The input is wrong.
    Invalid,
    /// The caller has not shown who it is.
    Unauthenticated,
    /// The caller may not do that.
    Forbidden,
    /// What was named is not there, or may not be seen.
    NotFound,
    /// It cannot be done as things stand.
    Refused,
    /// The disk, the network or another program failed.
    Failed,
}

impl Class {
    /// The kind's name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Unauthenticated => "unauthenticated",
            Self::Forbidden => "forbidden",
            Self::NotFound => "not_found",
            Self::Refused => "refused",
            Self::Failed => "failed",
        }
    }
}
