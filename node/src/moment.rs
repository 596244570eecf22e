//! Points in the past, as people name them.

use std::str::FromStr;

use jiff::{Span, SpanRelativeTo, Unit, tz::TimeZone};
use meshnode_memory::timestamp;
use meshnode_proto::{IdPrefix, Time};
use meshnode_store::{Moment, View};

use crate::{Error, Result};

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

impl FromStr for When {
    type Err = &'static str;

    /// A time with no offset is local.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words = text.trim().to_lowercase();
        let ago = match words.as_str() {
            "now" => Some(Span::new()),
            "yesterday" => Some(Span::new().days(1)),
            _ => words.strip_suffix("ago").and_then(|span| span.trim().parse().ok()),
        };
        let time = || timestamp::parse(text, &TimeZone::system()).ok().map(Self::Time);
        let when = ago.map(Self::Ago).or_else(time).or_else(|| text.parse().ok().map(Self::Event));
        when.ok_or("write a time like \"2026-05-08 13:56\" or \"2 hours ago\", or an event's hash")
    }
}

impl When {
    pub(crate) fn moment(&self, view: &View, now: Time) -> Result<Moment> {
        Ok(match self {
            Self::Time(time) => Moment::Time(*time),
            Self::Ago(span) => {
                let then = timestamp::instant(now)
                    .to_zoned_datetime(TimeZone::system())
                    .saturating_sub(span);
                Moment::Time(Time(then.timestamp().as_millisecond()))
            }
            Self::Event(id) => {
                Moment::Event(view.find_event(id)?.ok_or_else(|| Error::NoSuchEvent(id.clone()))?)
            }
        })
    }
}

/// Reads a span, such as `10m` or `3 days`, as milliseconds.
pub(crate) fn span_millis(text: &str) -> Result<i64, &'static str> {
    let span = text.trim().to_lowercase().parse::<Span>().ok();
    let millis = span
        .and_then(|span| span.total((Unit::Millisecond, SpanRelativeTo::days_are_24_hours())).ok());
    millis
        .filter(|&millis| millis >= 1.0)
        .map(|millis| millis as i64)
        .ok_or("write a span like 10m, 2h or 3d")
}
