//! Stretches of time, as people name them.

use std::{ops::Range, str::FromStr};

use jiff::{
    ToSpan,
    civil::{Date, DateTime},
    fmt::strtime,
    tz::TimeZone,
};
use meshnode_proto::Time;

use crate::{
    relative_time::{RelativeTime, days_from, local_date},
    timestamp,
};

/// The spellings of a month, each followed by a day.
const MONTHS: [&str; 4] = ["%Y-%m %d", "%Y/%m %d", "%B %Y %d", "%b %Y %d"];

/// A day, a month, a year, `last week`, `3 days` up to now, a moment, or `FROM..TO`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Period(String);

meshnode_proto::deserialize_from_text!(Period);

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let period = Self(text.trim().to_owned());
        let advice = "write a time like yesterday, \"last week\", \"3 days\", 2026-05, 2026-05-08 or 2026-05-01..2026-05-08";
        period.try_range(Time(0), &TimeZone::UTC).map(|_| period).ok_or(advice)
    }
}

/// The times that `text` stands for, where it is not of the form `FROM..TO`.
fn one(text: &str, now: Time, zone: &TimeZone) -> Option<Range<Time>> {
    absolute(text, zone).or_else(|| RelativeTime::parse(text)?.range(now, zone))
}

/// The times in the year, month, day or moment that `text` names.
fn absolute(text: &str, zone: &TimeZone) -> Option<Range<Time>> {
    let words = text.trim().to_lowercase();
    // A year or a month is read as a date, by adding its first day.
    if let Some(first) = parse_date("%Y %m %d", &format!("{words} 1 1")) {
        return days_from(first, 1.year(), zone);
    }
    let first_of_month = format!("{words} 1");
    if let Some(first) = MONTHS.iter().find_map(|format| parse_date(format, &first_of_month)) {
        return days_from(first, 1.month(), zone);
    }
    let time = timestamp::parse(text, zone).ok()?;
    if text.contains(':') {
        Some(time..time.plus(1))
    } else {
        days_from(local_date(time, zone), 1.day(), zone)
    }
}

fn parse_date(format: &str, text: &str) -> Option<Date> {
    let date = strtime::parse(format, text).ok()?.to_date().ok()?;
    // A year of under four digits could as well be a day.
    (date.year() > 999).then_some(date)
}

/// The end of a period, as a limit. "Until 30 days" can only mean until 30 days ago.
fn end_of(text: &str, now: Time, zone: &TimeZone) -> Option<Time> {
    let range = one(text, now, zone)?;
    let runs_up_to_now = range.end == now.plus(1);
    Some(if runs_up_to_now { range.start.plus(1) } else { range.end })
}

impl Period {
    fn try_range(&self, now: Time, zone: &TimeZone) -> Option<Range<Time>> {
        match self.0.split_once("..") {
            Some((from, to)) => Some(one(from, now, zone)?.start..end_of(to, now, zone)?),
            None => one(&self.0, now, zone),
        }
    }

    /// Where "until" this period stops.
    pub fn end(&self, now: Time, zone: &TimeZone) -> Time {
        let last = self.0.rsplit("..").next().unwrap_or_default();
        end_of(last, now, zone).unwrap_or(now)
    }

    /// The time to store for a memory that is from this period: its first day, or its very moment.
    pub fn stored_time(&self, now: Time, zone: &TimeZone) -> Time {
        let range = self.range(now, zone);
        let start = zone.to_datetime(timestamp::instant(range.start));
        let is_moment = range.end == range.start.plus(1) || range.end == now.plus(1);
        if !is_moment && let Ok(date) = TimeZone::UTC.to_timestamp(DateTime::from(start.date())) {
            return Time(date.as_millisecond());
        }
        // A moment that happens to be midnight in UTC must not be read back as a date.
        if timestamp::in_zone(range.start, zone) == range.start {
            range.start
        } else {
            range.start.plus(1)
        }
    }

    /// The times in it. Days begin at midnight in `zone`, and weeks on Monday.
    pub fn range(&self, now: Time, zone: &TimeZone) -> Range<Time> {
        self.try_range(now, zone).unwrap_or(now..now)
    }
}

#[test]
fn periods_follow_the_local_calendar() {
    let zone = TimeZone::fixed(jiff::tz::offset(2));
    let at = |text: &str| timestamp::parse(text, &zone).unwrap();
    for (text, from, to) in [
        ("Yesterday", "2026-05-07", "2026-05-08"),
        ("last week", "2026-04-27", "2026-05-04"),
        ("this month", "2026-05-01", "2026-06-01"),
        ("2025", "2025-01-01", "2026-01-01"),
        ("feb 2026", "2026-02-01", "2026-03-01"),
        ("2026-02", "2026-02-01", "2026-03-01"),
        ("1 May 2026", "2026-05-01", "2026-05-02"),
        ("2026-05-01..yesterday", "2026-05-01", "2026-05-08"),
        ("last 3 days", "2026-05-05 00:30", "2026-05-08T00:30:00.001"),
        ("2 hours ago", "2026-05-07 22:30", "2026-05-07T22:30:00.001"),
    ] {
        assert_eq!(
            text.parse::<Period>().unwrap().range(at("2026-05-08 00:30"), &zone),
            at(from)..at(to),
            "{text}"
        );
    }
    assert!(["01/02/2024", "soon", "", "5"].iter().all(|text| text.parse::<Period>().is_err()));
}
