//! The times that a query names, such as "in May 2023" or "yesterday".

use std::{cell::LazyCell, ops::Range};

use jiff::{ToSpan, civil::Date, tz::TimeZone};
use meshnode_proto::Time;

use crate::{
    relative_time::{CalendarPeriod, days_from},
    timestamp,
};

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december",
];
/// A month with no year is looked for in at most this many years.
const MAX_YEARS: usize = 30;
const MAX_PERIODS: usize = 64;
/// The numbers that are taken for years.
const YEARS: Range<i16> = 1970..2200;

/// A month that a query names, with the day and year that stand beside it.
struct NamedMonth {
    /// From 1 to 12.
    month: i8,
    day: Option<i8>,
    year: Option<i16>,
}

fn parse_year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| YEARS.contains(year))
}

/// Reads a day of the month, such as "3" or "3rd".
fn parse_day(word: &str) -> Option<i8> {
    let digits = word.trim_end_matches(char::is_alphabetic);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

/// The word that is `steps` after the one at `at`, or "" if there is none.
fn word_near<'a>(words: &[&'a str], at: usize, steps: isize) -> &'a str {
    words.get(at.wrapping_add_signed(steps)).copied().unwrap_or_default()
}

/// The month that the word at `at` names, if it names one.
fn month_at(words: &[&str], at: usize) -> Option<NamedMonth> {
    let word = words[at];
    let is_named = |month: &&str| *month == word || (word.len() == 3 && month.starts_with(word));
    let index = MONTHS.iter().position(is_named)?;
    let before = word_near(words, at, -1);
    let after = word_near(words, at, 1);
    let mut day = parse_day(before).or(parse_day(after));
    if day.is_none() && before == "of" {
        // As in "the 3rd of May".
        day = parse_day(word_near(words, at, -2));
    }
    // "May", "march" and "Jan" are other words too, so a short name needs some sign of a date.
    let follows_preposition = ["in", "of", "during"].contains(&before) && word == MONTHS[index];
    let is_month =
        day.is_some() || parse_year(after).is_some() || word.len() > 5 || follows_preposition;
    if !is_month {
        return None;
    }
    let year = parse_year(after).or(parse_year(word_near(words, at, 2)));
    Some(NamedMonth { month: index as i8 + 1, day, year })
}

/// The periods that `query` names. A month with no year is that of each year in `held`, the span of
/// the memories that are searched.
pub(super) fn periods_in(
    query: &str,
    held: &Range<Time>,
    now: Time,
    zone: fn() -> TimeZone,
) -> Vec<Range<Time>> {
    // Finding the zone reads files, and most queries name no time.
    let zone = &LazyCell::new(zone);
    let year_of = |time| zone.to_datetime(timestamp::instant(time)).year();
    let query = query.to_lowercase();
    let is_separator = |c: char| !c.is_alphanumeric() && c != '-';
    let words: Vec<&str> = query.split(is_separator).filter(|word| !word.is_empty()).collect();
    let first_year = words.iter().find_map(|word| parse_year(word));

    let mut periods = Vec::new();
    for (at, &word) in words.iter().enumerate() {
        match word {
            "today" | "yesterday" => periods.extend(calendar_range(word, now, zone)),
            "this" | "last" => {
                let phrase = format!("{word} {}", word_near(&words, at, 1));
                periods.extend(calendar_range(&phrase, now, zone));
            }
            _ => {}
        }
        if word.contains('-')
            && let Ok(date) = word.parse::<Date>()
        {
            periods.extend(days_from(date, 1.day(), zone));
        }
        let Some(NamedMonth { month, day, year }) = month_at(&words, at) else { continue };
        let years = match year.or(first_year) {
            Some(year) => year..=year,
            None => year_of(held.start)..=year_of(held.end),
        };
        let length = if day.is_some() { 1.day() } else { 1.month() };
        for year in years.rev().take(MAX_YEARS) {
            if let Ok(first_day) = Date::new(year, month, day.unwrap_or(1)) {
                periods.extend(days_from(first_day, length, zone));
            }
        }
    }
    if periods.is_empty()
        && let Some(year) = first_year
        && let Ok(first_day) = Date::new(year, 1, 1)
    {
        periods.extend(days_from(first_day, 1.year(), zone));
    }
    periods.truncate(MAX_PERIODS);
    periods
}

/// The times that `words`, such as "last week", stand for by the calendar alone.
fn calendar_range(words: &str, now: Time, zone: &TimeZone) -> Option<Range<Time>> {
    CalendarPeriod::parse(words)?.range(now, zone)
}
