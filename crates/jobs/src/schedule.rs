//! The times at which a job is due, which are called its slots.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};
use meshnode_proto::Time;

use crate::{Error, Result, Trigger};

/// A trigger, ready to be asked.
#[derive(Debug, Clone)]
pub enum Schedule {
    /// Cron, in a zone.
    Cron(Box<Cron>, TimeZone),
    /// One time.
    Once(Time),
    /// None.
    Never,
}

const FIELDS: [(&str, &str); 5] = [
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("day", "1 to 31"),
    ("month", "1 to 12 or jan to dec"),
    ("weekday", "0 to 7 or sun to sat"),
];

fn parse(expression: &str) -> Result<Cron> {
    let fields = Vec::from_iter(expression.split_whitespace());
    if fields.len() != 5 && !expression.trim().starts_with('@') || expression.len() > 1000 {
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
    // Vixie cron goes by whether a field starts with a star, in both of these.
    let is_wild = |index: usize| fields.get(index).is_some_and(|field| field.starts_with('*'));
    let is_interval = is_wild(0) || is_wild(1) || fields[0].eq_ignore_ascii_case("@hourly");
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .fixed_time_rule(if is_interval { FixedTimeRule::NoWildcard } else { FixedTimeRule::All })
        .dom_and_dow(is_wild(2) || is_wild(4));
    let parser = parser.build();
    parser.parse(expression).or_else(|_| Error::invalid("the schedule", fault(&parser, &fields)))
}

/// What is wrong with the `fields` that `parser` has refused, found by trying each alone.
fn fault(parser: &CronParser, fields: &[&str]) -> String {
    let is_bad = |&index: &usize| {
        let mut alone = ["*"; 5];
        alone[index] = fields[index];
        parser.parse(&alone.join(" ")).is_err()
    };
    let Some(index) = (0..5).filter(|_| fields.len() == 5).find(is_bad) else {
        return "the macros are @hourly, @daily, @weekly, @monthly and @yearly".to_owned();
    };
    let (name, range) = FIELDS[index];
    format!(
        "its {name} is {:?}; write {range}, alone, in a list, or as a rising range with perhaps a step, as in 1,3-7/2",
        fields[index]
    )
}

fn zoned(time: Time, zone: &TimeZone) -> Option<ZonedDateTime> {
    Some(Timestamp::from_second(time.0.div_euclid(1000)).ok()?.to_zoned_datetime(zone.clone()))
}

impl Schedule {
    /// Reads `trigger`, by this device's list of zones.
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

    /// The trigger for `expression` in `zone`, unless it never comes after `now`.
    pub fn cron(expression: &str, zone: &str, now: Time) -> Result<Trigger> {
        let expression = Vec::from_iter(expression.split_whitespace()).join(" ");
        let zone = Self::zone(zone)?.iana_name().unwrap_or(zone).to_owned();
        let trigger = Trigger::Cron(expression.clone(), zone);
        Self::of(&trigger)?.next(now).map(|_| trigger).ok_or(Error::Never(expression))
    }

    /// The first slot after `time`.
    pub fn next(&self, time: Time) -> Option<Time> {
        match self {
            Self::Cron(cron, zone) => {
                let found = cron.find_next_occurrence(&zoned(time, zone)?, false).ok()?;
                Some(Time(found.timestamp().as_millisecond())).filter(|found| *found > time)
            }
            Self::Once(only) => Some(*only).filter(|only| *only > time),
            Self::Never => None,
        }
    }

    /// Its slots after `time`.
    pub fn after(&self, time: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.next(time), |&slot| self.next(slot))
    }

    /// A cron `expression` in words.
    pub fn describe(expression: &str) -> Option<String> {
        let words = |fields: &[&str]| {
            let words = parse(&fields.join(" ")).ok()?.describe();
            Some(words.trim_end_matches('.').replace("At every", "Every"))
        };
        match Vec::from_iter(expression.split_whitespace())[..] {
            // The library's words for either of two days can be read as needing both.
            [minute, hour, day, month, weekday]
                if !day.starts_with(['*', '?']) && !weekday.starts_with(['*', '?', '+']) =>
            {
                let (by_day, by_weekday) = (
                    words(&[minute, hour, day, month, "*"])?,
                    words(&[minute, hour, "*", month, weekday])?,
                );
                Some(format!(
                    "{by_day}; and also {}",
                    by_weekday[..1].to_lowercase() + &by_weekday[1..]
                ))
            }
            ref fields => words(fields),
        }
    }
}
