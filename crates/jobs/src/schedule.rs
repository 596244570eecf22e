//! The times at which a job is due, which are called its slots.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};
use meshnode_proto::Time;

use crate::{Error, Result, Trigger};

/// A [`Trigger`] that has been parsed, so that its slots can be worked out.
#[derive(Debug, Clone)]
pub enum Schedule {
    /// A cron expression, in a time zone.
    Cron(Box<Cron>, TimeZone),
    /// A single slot.
    Once(Time),
    /// No slots, as for a persistent job.
    Never,
}

const MAX_EXPRESSION_BYTES: usize = 1000;

// The position of each field in a cron expression.
const MINUTE: usize = 0;
const HOUR: usize = 1;
const DAY: usize = 2;
const WEEKDAY: usize = 4;

/// The name of each field, and the values that it takes.
const FIELDS: [(&str, &str); 5] = [
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("day", "1 to 31"),
    ("month", "1 to 12 or jan to dec"),
    ("weekday", "0 to 7 or sun to sat"),
];

fn parse(expression: &str) -> Result<Cron> {
    let fields: Vec<&str> = expression.split_whitespace().collect();
    let is_macro = expression.trim().starts_with('@');
    let has_right_shape = is_macro || fields.len() == FIELDS.len();
    if !has_right_shape || expression.len() > MAX_EXPRESSION_BYTES {
        return Error::invalid(
            "the schedule",
            "write five fields, for minute, hour, day, month and weekday, or one such as @daily",
        );
    }
    if fields[0].eq_ignore_ascii_case("@reboot") {
        return Error::invalid(
            "the schedule",
            "there is no @reboot; `job add --persistent` keeps a program running",
        );
    }
    // As in Vixie cron, whether a field starts with a star decides two things: how the job meets a
    // change to or from summer time, and whether a date must fit both the day and the weekday.
    let is_wild = |index: usize| fields.get(index).is_some_and(|field| field.starts_with('*'));
    let is_interval = is_wild(MINUTE) || is_wild(HOUR) || fields[0].eq_ignore_ascii_case("@hourly");
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .fixed_time_rule(if is_interval { FixedTimeRule::NoWildcard } else { FixedTimeRule::All })
        .dom_and_dow(is_wild(DAY) || is_wild(WEEKDAY))
        .build();
    parser.parse(expression).or_else(|_| Error::invalid("the schedule", fault(&parser, &fields)))
}

/// What is wrong with the `fields` that `parser` has refused, found by trying each alone.
fn fault(parser: &CronParser, fields: &[&str]) -> String {
    let is_bad = |&index: &usize| {
        let mut alone = ["*"; FIELDS.len()];
        alone[index] = fields[index];
        parser.parse(&alone.join(" ")).is_err()
    };
    let bad_field =
        if fields.len() == FIELDS.len() { (0..fields.len()).find(is_bad) } else { None };
    let Some(index) = bad_field else {
        return "the macros are @hourly, @daily, @weekly, @monthly and @yearly".to_owned();
    };
    let (name, range) = FIELDS[index];
    format!(
        "its {name} is {:?}; write {range}, alone, in a list, or as a rising range with perhaps a step, as in 1,3-7/2",
        fields[index]
    )
}

fn zoned(time: Time, zone: &TimeZone) -> Option<ZonedDateTime> {
    let timestamp = Timestamp::from_second(time.0.div_euclid(1000)).ok()?;
    Some(timestamp.to_zoned_datetime(zone.clone()))
}

impl Schedule {
    /// Parses `trigger`, using this device's list of time zones.
    pub fn of(trigger: &Trigger) -> Result<Self> {
        Ok(match trigger {
            Trigger::Cron(expression, zone) => {
                Self::Cron(parse(expression)?.into(), Self::zone(zone)?)
            }
            Trigger::Once(time) => Self::Once(*time),
            Trigger::Persistent => Self::Never,
        })
    }

    /// The zone called `name`.
    pub fn zone(name: &str) -> Result<TimeZone> {
        let zone = TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown());
        zone.ok_or_else(|| Error::NoZone(name.to_owned()))
    }

    /// The trigger for `expression` in `zone`. It is an error if that has no slot after `now`.
    pub fn cron(expression: &str, zone: &str, now: Time) -> Result<Trigger> {
        let expression = expression.split_whitespace().collect::<Vec<_>>().join(" ");
        let zone = Self::zone(zone)?.iana_name().unwrap_or(zone).to_owned();
        let trigger = Trigger::Cron(expression.clone(), zone);
        if Self::of(&trigger)?.next(now).is_none() {
            return Err(Error::Never(expression));
        }
        Ok(trigger)
    }

    /// The first slot after `time`.
    pub fn next(&self, time: Time) -> Option<Time> {
        match self {
            Self::Cron(cron, zone) => {
                let found = cron.find_next_occurrence(&zoned(time, zone)?, false).ok()?;
                let slot = Time(found.timestamp().as_millisecond());
                (slot > time).then_some(slot)
            }
            Self::Once(slot) => (*slot > time).then_some(*slot),
            Self::Never => None,
        }
    }

    /// All the slots after `time`, in order.
    pub fn after(&self, time: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.next(time), |&slot| self.next(slot))
    }

    /// A cron `expression` in words.
    pub fn describe(expression: &str) -> Option<String> {
        let words = |fields: &[&str]| {
            let words = parse(&fields.join(" ")).ok()?.describe();
            Some(words.trim_end_matches('.').replace("At every", "Every"))
        };
        let fields: Vec<&str> = expression.split_whitespace().collect();
        match fields[..] {
            // The library's words for either of two days can be read as needing both.
            [minute, hour, day, month, weekday]
                if !day.starts_with(['*', '?']) && !weekday.starts_with(['*', '?', '+']) =>
            {
                let by_day = words(&[minute, hour, day, month, "*"])?;
                let by_weekday = words(&[minute, hour, "*", month, weekday])?;
                let (initial, rest) = by_weekday.split_at(1);
                Some(format!("{by_day}; and also {}{rest}", initial.to_lowercase()))
            }
            _ => words(&fields),
        }
    }
}
