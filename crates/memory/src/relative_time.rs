//! Times that are named by how they stand to the present, such as `last week` or `2 hours ago`.
//!
//! Every flag that takes such words reads them here. Each accepts the forms that make sense for it.

use std::ops::Range;

use jiff::{
    Span, SpanRelativeTo, ToSpan, Unit,
    civil::{Date, DateTime},
    tz::TimeZone,
};
use meshnode_proto::Time;

use crate::timestamp;

/// The present, or a time before it.
#[derive(Debug, Clone, Copy)]
pub enum RelativeTime {
    /// `now`.
    Now,
    /// A moment, such as `2 hours ago`.
    Ago(Span),
    /// A stretch that ends now, such as `3 days` or `last 3 days`.
    UpToNow(Span),
    /// A whole day, week, month or year, such as `yesterday` or `this month`.
    Calendar(CalendarPeriod),
}

impl RelativeTime {
    /// Reads `text`, in any letter case.
    pub fn parse(text: &str) -> Option<Self> {
        let words = text.trim().to_lowercase();
        if words == "now" {
            return Some(Self::Now);
        }
        if let Some(period) = CalendarPeriod::parse(&words) {
            return Some(Self::Calendar(period));
        }
        if let Some(span) = words.strip_suffix("ago").and_then(parse_span) {
            return Some(Self::Ago(span));
        }
        let length = words.trim_start_matches("last").trim_start_matches("past");
        parse_span(length).map(Self::UpToNow)
    }

    /// The times that it stands for at `now`. A moment lasts one millisecond.
    pub(crate) fn range(self, now: Time, zone: &TimeZone) -> Option<Range<Time>> {
        match self {
            Self::Now => Some(now..now.plus(1)),
            Self::Ago(span) => {
                let then = before(now, span, zone);
                Some(then..then.plus(1))
            }
            Self::UpToNow(span) => Some(before(now, span, zone)..now.plus(1)),
            Self::Calendar(period) => period.range(now, zone),
        }
    }

    /// How long ago it was, if it can stand for one moment. `yesterday` is then this time of day.
    pub fn as_span_ago(self) -> Option<Span> {
        match self {
            Self::Now => Some(Span::new()),
            Self::Ago(span) => Some(span),
            Self::Calendar(CalendarPeriod::YESTERDAY) => Some(1.day()),
            Self::Calendar(_) | Self::UpToNow(_) => None,
        }
    }
}

/// The present day, week, month or year, or the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CalendarPeriod {
    unit: CalendarUnit,
    is_previous: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum CalendarUnit {
    Day,
    Week,
    Month,
    Year,
}

impl CalendarPeriod {
    const TODAY: Self = Self { unit: CalendarUnit::Day, is_previous: false };
    const YESTERDAY: Self = Self { unit: CalendarUnit::Day, is_previous: true };

    /// Reads `words`, which are in lower case.
    pub(crate) fn parse(words: &str) -> Option<Self> {
        let (is_previous, unit) = match words.split_once(' ') {
            None if words == "today" => return Some(Self::TODAY),
            None if words == "yesterday" => return Some(Self::YESTERDAY),
            Some(("this", unit)) => (false, unit),
            Some(("last", unit)) => (true, unit),
            _ => return None,
        };
        let unit = match unit {
            "day" => CalendarUnit::Day,
            "week" => CalendarUnit::Week,
            "month" => CalendarUnit::Month,
            "year" => CalendarUnit::Year,
            _ => return None,
        };
        Some(Self { unit, is_previous })
    }

    /// The times in it. Days begin at midnight in `zone`, and weeks on Monday.
    pub(crate) fn range(self, now: Time, zone: &TimeZone) -> Option<Range<Time>> {
        let today = local_date(now, zone);
        let (mut first_day, length) = match self.unit {
            CalendarUnit::Day => (today, 1.day()),
            CalendarUnit::Week => {
                let since_monday = i64::from(today.weekday().to_monday_zero_offset());
                (today.checked_sub(since_monday.days()).ok()?, 7.days())
            }
            CalendarUnit::Month => (today.first_of_month(), 1.month()),
            CalendarUnit::Year => (today.first_of_year(), 1.year()),
        };
        if self.is_previous {
            first_day = first_day.checked_sub(length).ok()?;
        }
        days_from(first_day, length, zone)
    }
}

/// Reads the present or a time after it: `now`, `in 2 hours`, `tomorrow` or `today 18:00`.
pub fn ahead(text: &str, zone: &TimeZone, now: Time) -> Option<Time> {
    let words = text.trim().to_lowercase();
    let (first, rest) = words.split_once(' ').unwrap_or((&words, ""));
    let day = match first {
        "now" if rest.is_empty() => return Some(now),
        "in" => return span_millis(rest).ok().map(|millis| now.plus(millis)),
        "today" => local_date(now, zone),
        "tomorrow" => local_date(now, zone).tomorrow().ok()?,
        _ => return None,
    };
    let time_of_day = rest.trim_start_matches("at ");
    timestamp::parse(&format!("{day} {time_of_day}"), zone).ok()
}

/// Reads a span, such as `10m` or `3 days`, as milliseconds.
pub fn span_millis(text: &str) -> Result<i64, &'static str> {
    const ADVICE: &str = "write a span like 10m, 2h or 3d";
    let span = parse_span(&text.to_lowercase()).ok_or(ADVICE)?;
    match span.total((Unit::Millisecond, SpanRelativeTo::days_are_24_hours())) {
        Ok(millis) if millis >= 1.0 => Ok(millis as i64),
        _ => Err(ADVICE),
    }
}

/// The moment that is `span` before `now`, by the calendar of `zone`.
pub fn before(now: Time, span: Span, zone: &TimeZone) -> Time {
    let then = timestamp::instant(now).to_zoned_datetime(zone.clone()).saturating_sub(span);
    Time(then.timestamp().as_millisecond())
}

/// The times from the start of the day `first`, for `length`.
pub(crate) fn days_from(first: Date, length: Span, zone: &TimeZone) -> Option<Range<Time>> {
    let start =
        |day: Date| Some(Time(zone.to_timestamp(DateTime::from(day)).ok()?.as_millisecond()));
    Some(start(first)?..start(first.checked_add(length).ok()?)?)
}

/// The day in `zone` that `time` is on.
pub(crate) fn local_date(time: Time, zone: &TimeZone) -> Date {
    zone.to_datetime(timestamp::instant(time)).date()
}

fn parse_span(words: &str) -> Option<Span> {
    words.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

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

    #[test]
    fn only_some_relative_times_stand_for_one_moment() {
        let zone = TimeZone::UTC;
        let at = |text| timestamp::parse(text, &zone).ok();
        let now = at("2026-05-08 12:00").unwrap();
        let read = |text| Some(before(now, RelativeTime::parse(text)?.as_span_ago()?, &zone));
        assert_eq!(read(" Now "), Some(now));
        assert_eq!(read("yesterday"), at("2026-05-07 12:00"));
        assert_eq!(read("2 hours ago"), at("2026-05-08 10:00"));
        assert_eq!(read("last week"), None);
        // This may be the start of an event's hash.
        assert_eq!(read("123d"), None);
    }
}
