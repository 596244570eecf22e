//! Points in the past, as people name them.

use std::{ops::Range, str::FromStr};

use jiff::{Span, tz::TimeZone};
use meshnode_error::{Class, Explain, Result};
pub use meshnode_memory::relative_time::{ahead, span_millis};
use meshnode_memory::{
    Period,
    relative_time::{self, RelativeTime},
    timestamp,
};
use meshnode_proto::{IdPrefix, Time};
use meshnode_store::{Logged, Moment, View};

/// No event or memory has an id that starts with these digits.
#[derive(Debug, thiserror::Error)]
#[error("no event or memory has the id {0}")]
pub struct NoSuchEvent(pub IdPrefix);

impl Explain for NoSuchEvent {
    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<String> {
        let hint =
            "`meshnode log` lists events; one from another device needs `meshnode sync` first";
        Some(hint.to_owned())
    }
}

/// A time, a span before now, or an event.
#[derive(Debug, Clone)]
pub enum When {
    /// This time.
    Time(Time),
    /// This long ago.
    Ago(Span),
    /// Just after this event.
    Event(IdPrefix),
}

meshnode_proto::deserialize_from_text!(When);

impl FromStr for When {
    type Err = &'static str;

    /// A time with no offset is local.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(span) = RelativeTime::parse(text).and_then(RelativeTime::as_span_ago) {
            return Ok(Self::Ago(span));
        }
        if let Ok(time) = timestamp::parse(text, &TimeZone::system()) {
            return Ok(Self::Time(time));
        }
        let advice =
            "write a time like \"2026-05-08 13:56\" or \"2 hours ago\", or an event's hash";
        text.parse().map(Self::Event).map_err(|_| advice)
    }
}

impl When {
    /// The point in the log that this names at `now`.
    pub fn moment(&self, view: &View, now: Time) -> Result<Moment> {
        Ok(match self {
            Self::Time(time) => Moment::Time(*time),
            Self::Ago(span) => Moment::Time(relative_time::before(now, *span, &TimeZone::system())),
            Self::Event(id) => Moment::Event(find_event(view, id)?),
        })
    }
}

fn find_event(view: &View, id: &IdPrefix) -> Result<Logged> {
    view.find_event(id)?.ok_or_else(|| NoSuchEvent(id.clone()).into())
}

/// An end of a stretch of time: whatever `list` takes, or an event.
#[derive(Debug, Clone)]
pub enum Bound {
    /// The start or the end of this.
    Period(Period),
    /// When this event says that it was made.
    Event(IdPrefix),
}

meshnode_proto::deserialize_from_text!(Bound);

impl FromStr for Bound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(period) => Ok(Self::Period(period)),
            Err(advice) => text.parse().map(Self::Event).map_err(|_| advice),
        }
    }
}

impl Bound {
    /// The times that this stands for at `now`.
    pub fn range(&self, view: &View, now: Time) -> Result<Range<Time>> {
        match self {
            Self::Period(period) => {
                let zone = TimeZone::system();
                Ok(period.range(now, &zone).start..period.end(now, &zone))
            }
            Self::Event(id) => {
                let time = find_event(view, id)?.header()?.time;
                Ok(time..time.plus(1))
            }
        }
    }
}
