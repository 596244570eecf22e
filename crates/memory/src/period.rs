//! Stretches of time, as people name them.

use std::{ops::Range, str::FromStr};

use jiff::{
    Span, ToSpan,
    civil::{Date, DateTime},
    fmt::strtime,
    tz::TimeZone,
};
use meshnode_proto::Time;

use crate::timestamp;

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

/// From the start of the day `first`, for `length`.
pub(crate) fn days_from(first: Date, length: Span, zone: &TimeZone) -> Option<Range<Time>> {
    let start =
        |day: Date| Some(Time(zone.to_timestamp(DateTime::from(day)).ok()?.as_millisecond()));
    Some(start(first)?..start(first.checked_add(length).ok()?)?)
}

/// The times that `text`, in lower case, stands for by the calendar alone.
pub(crate) fn relative(text: &str, now: Time, zone: &TimeZone) -> Option<Range<Time>> {
    let today = zone.to_datetime(timestamp::instant(now)).date();
    let monday =
        today.checked_sub(i64::from(today.weekday().to_monday_zero_offset()).days()).ok()?;
    let (back, unit) = match text.split_once(' ') {
        None if text == "today" => (0, "day"),
        None if text == "yesterday" => (1, "day"),
        Some(("this", unit)) => (0, unit),
        Some(("last", unit)) => (1, unit),
        _ => return None,
    };
    let (first, length) = match unit {
        "day" => (today, 1.day()),
        "week" => (monday, 7.days()),
        "month" => (today.first_of_month(), 1.month()),
        "year" => (today.first_of_year(), 1.year()),
        _ => return None,
    };
    days_from(first.checked_sub(length * back).ok()?, length, zone)
}

fn one(text: &str, now: Time, zone: &TimeZone) -> Option<Range<Time>> {
    let (words, moment) = (text.trim().to_lowercase(), |time: Time| time..time.plus(1));
    let before_now = |span: &str| {
        let then = timestamp::instant(now)
            .to_zoned_datetime(zone.clone())
            .saturating_sub(span.trim().parse::<Span>().ok()?);
        Some(Time(then.timestamp().as_millisecond()))
    };
    let first_day = |format, day| {
        strtime::parse(format, format!("{words}{day}"))
            .ok()?
            .to_date()
            .ok()
            .filter(|day| day.year() > 999)
    };
    let month = || {
        ["%Y-%m %d", "%Y/%m %d", "%B %Y %d", "%b %Y %d"]
            .into_iter()
            .find_map(|format| first_day(format, " 1"))
    };
    let day_or_moment = || {
        let time = timestamp::parse(text, zone).ok()?;
        if text.contains(':') {
            Some(moment(time))
        } else {
            days_from(zone.to_datetime(timestamp::instant(time)).date(), 1.day(), zone)
        }
    };
    relative(&words, now, zone)
        .or_else(|| (words == "now").then(|| moment(now)))
        .or_else(|| days_from(first_day("%Y %m %d", " 1 1")?, 1.year(), zone))
        .or_else(|| days_from(month()?, 1.month(), zone))
        .or_else(day_or_moment)
        .or_else(|| before_now(words.strip_suffix("ago")?).map(moment))
        .or_else(|| {
            Some(
                before_now(words.trim_start_matches("last").trim_start_matches("past"))?
                    ..now.plus(1),
            )
        })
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
