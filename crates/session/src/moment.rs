//! Points in the past, as people name them.

use std::{ops::Range, str::FromStr};

use jiff::{Span, SpanRelativeTo, Unit, tz::TimeZone};
use meshnode_error::{Class, Explain, Result};
use meshnode_memory::{Period, timestamp};
use meshnode_proto::{IdPrefix, Time};
use meshnode_store::{Moment, View};

/// No event or memory has an id that starts with these digits.
#[derive(Debug, thiserror::Error)]
#[error("no event or memory has the id {0}")]
pub struct NoSuchEvent(pub IdPrefix);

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
    pub fn moment(&self, view: &View, now: Time) -> Result<Moment> {
        Ok(match self {
            Self::Time(time) => Moment::Time(*time),
            Self::Ago(span) => {
                let then = timestamp::instant(now)
                    .to_zoned_datetime(TimeZone::system())
                    .saturating_sub(span);
                Moment::Time(Time(then.timestamp().as_millisecond()))
            }
            Self::Event(id) => {
                Moment::Event(view.find_event(id)?.ok_or_else(|| NoSuchEvent(id.clone()))?)
            }
        })
    }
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
        text.parse().map(Self::Period).or_else(|why| text.parse().map(Self::Event).or(Err(why)))
    }
}

impl Bound {
    pub fn range(&self, view: &View, now: Time) -> Result<Range<Time>> {
        match self {
            Self::Period(period) => {
                let zone = TimeZone::system();
                Ok(period.range(now, &zone).start..period.end(now, &zone))
            }
            Self::Event(id) => {
                let event = view.find_event(id)?.ok_or_else(|| NoSuchEvent(id.clone()))?;
                Ok(event.header().map(|header| header.time..header.time.plus(1))?)
            }
        }
    }
}

/// Reads `now`, `in 2 hours`, `tomorrow` or `today 18:00`.
pub fn ahead(text: &str, zone: &TimeZone, now: Time) -> Option<Time> {
    let (words, today) =
        (text.trim().to_lowercase(), zone.to_datetime(timestamp::instant(now)).date());
    let (first, rest) = words.split_once(' ').unwrap_or((&words, ""));
    let day = match first {
        "now" if rest.is_empty() => return Some(now),
        "in" => return span_millis(rest).ok().map(|millis| now.plus(millis)),
        "today" => today,
        "tomorrow" => today.tomorrow().ok()?,
        _ => return None,
    };
    timestamp::parse(&format!("{day} {}", rest.trim_start_matches("at ")), zone).ok()
}

/// Reads a span, such as `10m` or `3 days`, as milliseconds.
pub fn span_millis(text: &str) -> Result<i64, &'static str> {
    let span = text.trim().to_lowercase().parse::<Span>().ok();
    let millis = span
        .and_then(|span| span.total((Unit::Millisecond, SpanRelativeTo::days_are_24_hours())).ok());
    millis
        .filter(|&millis| millis >= 1.0)
        .map(|millis| millis as i64)
        .ok_or("write a span like 10m, 2h or 3d")
}

impl Explain for NoSuchEvent {
    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<String> {
        Some(
            "`meshnode log` lists events; one from another device needs `meshnode sync` first"
                .into(),
        )
    }
}

#[test]
fn times_ahead_follow_the_local_calendar() {
    let zone = TimeZone::fixed(jiff::tz::offset(9));
    let at = |text| timestamp::parse(text, &zone).ok();
    let read = |text| ahead(text, &zone, at("2027-01-31 01:00").unwrap());
    assert_eq!(read("Tomorrow"), at("2027-02-01"));
    assert_eq!(read("tomorrow at 09:00"), at("2027-02-01 09:00"));
    assert_eq!(read("in 2 weeks"), at("2027-02-14 01:00"));
    assert_eq!(read("today or so"), None);
}
