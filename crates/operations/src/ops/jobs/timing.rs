//! When a job runs, as people and agents write it.

use jiff::tz::TimeZone;
use meshnode_error::Result;
use meshnode_jobs::{Schedule, Trigger};
use meshnode_memory::timestamp;
use meshnode_proto::Time;
use meshnode_session::moment;

use super::{JobInputError, Terms};

impl Terms {
    /// The trigger that these terms give to a job whose trigger was `old`, unless they keep that.
    pub(super) fn trigger(&self, old: Option<&Trigger>, now: Time) -> Result<Option<Trigger>> {
        if self.persistent {
            return Ok(Some(Trigger::Persistent));
        }
        if let Some(at) = &self.at {
            let zone = match &self.tz {
                Some(name) => Schedule::zone(name)?,
                None => TimeZone::system(),
            };
            return Ok(Some(Trigger::Once(future_time(at, &zone, now)?)));
        }
        if old.is_some() && self.cron.is_none() && self.tz.is_none() {
            return Ok(None);
        }

        // A schedule's expression and its zone can each be changed without the other.
        let (old_cron, old_zone) = match old {
            Some(Trigger::Cron(cron, zone)) => (Some(cron), Some(zone)),
            _ => (None, None),
        };
        let cron = self.cron.as_ref().or(old_cron).ok_or(JobInputError::NoTrigger)?;
        let zone = match self.tz.as_ref().or(old_zone) {
            Some(zone) => zone.clone(),
            None => own_zone()?,
        };
        Ok(Some(Schedule::cron(cron, &zone, now)?))
    }
}

/// The name of this device's time zone.
pub(super) fn own_zone() -> Result<String, JobInputError> {
    let zone = TimeZone::system();
    let name = if zone.is_unknown() { Some("UTC") } else { zone.iana_name() };
    name.map(str::to_owned).ok_or(JobInputError::NamelessZone)
}

/// Reads a time that has not passed, such as `in 2 hours`, `2027-03-01 09:00` or `09:00`.
fn future_time(typed: &str, zone: &TimeZone, now: Time) -> Result<Time, JobInputError> {
    let time = moment::ahead(typed, zone, now)
        .or_else(|| timestamp::parse(typed, zone).ok())
        .or_else(|| next_time_of_day(typed.trim(), zone, now));
    match time {
        Some(time) if time >= now => Ok(time),
        Some(_) => Err(JobInputError::TimePassed(typed.to_owned())),
        None => Err(JobInputError::NotATime(typed.to_owned())),
    }
}

/// When the clocks of `zone` next show `typed`, such as `09:00`.
fn next_time_of_day(typed: &str, zone: &TimeZone, now: Time) -> Option<Time> {
    let time = jiff::civil::Time::strptime("%H:%M", typed).ok()?;
    let daily = format!("{} {} * * *", time.minute(), time.hour());
    let trigger = Trigger::Cron(daily, zone.iana_name()?.to_owned());
    Schedule::of(&trigger).ok()?.next(now)
}
