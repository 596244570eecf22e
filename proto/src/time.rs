//! Claimed and local times.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970-01-01T00:00:00Z.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Time(pub i64);

impl Time {
    /// This time, moved by `millis`.
    pub fn plus(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }
}

/// Spans of time, in milliseconds.
pub mod millis {
    /// One second.
    pub const SECOND: i64 = 1000;
    /// One minute.
    pub const MINUTE: i64 = 60 * SECOND;
    /// One hour.
    pub const HOUR: i64 = 60 * MINUTE;
    /// 24 hours. A calendar day may be an hour longer or shorter.
    pub const DAY: i64 = 24 * HOUR;
    /// Seven such days.
    pub const WEEK: i64 = 7 * DAY;
}
