//! Times as people and files write them.

use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::{rfc2822, strtime},
    tz::TimeZone,
};
use meshnode_proto::{Time, millis::DAY};
use serde::Serializer;

/// Spellings in which the day and the month cannot be confused.
const DATES: [&str; 8] = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d %b %Y", "%d-%b-%Y", "%B %d %Y", "%b %d %Y",
];
const CLOCKS: [&str; 5] = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"];
/// How much of a text that is no time an error quotes.
const MAX_QUOTED_CHARS: usize = 40;

/// The text is not a time, or could be more than one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a time that can be read only one way; write it like 2026-05-08T13:56:00Z")]
pub struct BadTime(String);

/// Reads a time. One with no offset is in `zone`.
pub fn parse(text: &str, zone: &TimeZone) -> Result<Time, BadTime> {
    let text = text.trim();
    let instant = match text.strip_suffix(" UTC") {
        Some(text) => parse_instant(text, &TimeZone::UTC),
        None => parse_instant(text, zone),
    };
    match instant {
        Some(instant) => Ok(Time(instant.as_millisecond())),
        None => Err(BadTime(text.chars().take(MAX_QUOTED_CHARS).collect())),
    }
}

/// Tries RFC 3339 and RFC 2822, which have an offset, and then local times in `zone`.
fn parse_instant(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    if let Ok(instant) = text.parse() {
        return Some(instant);
    }
    if let Ok(zoned) = rfc2822::parse(text) {
        return Some(zoned.timestamp());
    }
    let local = text.parse().ok().or_else(|| parse_informal(text))?;
    zone.to_timestamp(local).ok()
}

/// Tries each of [`DATES`] with each of [`CLOCKS`].
fn parse_informal(text: &str) -> Option<DateTime> {
    let text = text.replace(',', "");
    let mut formats = DATES.iter().flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}")));
    formats.find_map(|format| {
        let time = strtime::parse(format, &text).ok()?.to_datetime().ok()?;
        // A year of under four digits could as well be a day.
        (time.year() > 999).then_some(time)
    })
}

/// Reads Unix time, in seconds or milliseconds. A number that would be a date between 1973 and
/// 5138 in neither is refused: it is more likely a year, or a spreadsheet's day.
pub(crate) fn from_unix(number: f64) -> Result<Time, BadTime> {
    let millis = [number * 1000.0, number].into_iter().find(|millis| (1e11..1e14).contains(millis));
    millis.map(|millis| Time(millis.round() as i64)).ok_or_else(|| BadTime(number.to_string()))
}

/// Converts `time`, clamped to the calendar's range, since a device can claim any time at all.
pub fn instant(time: Time) -> Timestamp {
    Timestamp::from_millisecond(time.0).unwrap_or(if time.0 < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

/// Whether a memory's `time` stands for a date alone. A date is stored as its midnight in UTC, so
/// that it is the same day on every device, whatever its zone.
pub(crate) fn is_date(time: Time) -> bool {
    time.0 % DAY == 0
}

/// A memory's `time` as it is in `zone`, where a [date](is_date) starts at the local midnight.
pub(crate) fn in_zone(time: Time, zone: &TimeZone) -> Time {
    if !is_date(time) {
        return time;
    }
    let midnight = zone.to_timestamp(TimeZone::UTC.to_datetime(instant(time)));
    midnight.map_or(time, |midnight| Time(midnight.as_millisecond()))
}

/// `time` in `zone`, for a model to read: the date, and the time of day unless that is midnight.
pub(crate) fn spell(time: Time, zone: &TimeZone) -> String {
    let spelt = zone.to_datetime(instant(time)).strftime("%Y-%m-%d %H:%M").to_string();
    spelt.trim_end_matches(" 00:00").to_owned()
}

/// `time` by this device's clock and with its offset, for a log. Format it with a precision.
pub fn for_log(time: Time) -> impl std::fmt::Display {
    instant(time).display_with_offset(TimeZone::system().to_offset(instant(time)))
}

/// For `#[serde(serialize_with)]`: writes RFC 3339.
pub fn rfc3339<S: Serializer>(time: &Time, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&instant(*time))
}

/// Like [`rfc3339`], for a time that may be absent.
pub fn rfc3339_or_null<S: Serializer>(time: &Option<Time>, to: S) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => rfc3339(time, to),
        None => to.serialize_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_moment_agree() {
        let expected = Ok(Time(1_683_554_160_000));
        for text in [
            "2023-05-08T13:56:00Z",
            " 2023-05-08t15:56:00.000+02:00 ",
            "2023-05-08 13:56",
            "2023-05-08 13:56:00 UTC",
            "2023/5/8 13:56:00",
            "8 May 2023 13:56",
            "May 8, 2023 1:56 PM",
            "Mon, 8 May 2023 13:56:00 GMT",
        ] {
            assert_eq!(parse(text, &TimeZone::UTC), expected, "{text}");
        }
        assert_eq!(from_unix(1_683_554_160.0), expected);
        assert_eq!(from_unix(1_683_554_160_000.0), expected);
    }

    #[test]
    fn what_could_be_two_dates_is_refused() {
        for text in ["01/02/2024", "01/02/24", "1.2.24", "01-02-24", "2023-02-30", "soon", ""] {
            assert!(parse(text, &TimeZone::UTC).is_err(), "{text}");
        }
        assert!(from_unix(45054.0).is_err());
    }
}
