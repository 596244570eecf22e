//! Choosing memories.

use std::ops::Range;

use jiff::tz::TimeZone;
use meshnode_memory::{Field, Filter, Kind, Period, Tier};
use meshnode_proto::Time;
use schemars::JsonSchema;
use serde::Deserialize;

use super::parsing;

/// What a memory must be, all at once, to be chosen.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Which {
    /// Of this kind; may be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    #[serde(default, deserialize_with = "parsing::kinds")]
    #[schemars(extend("x-alias" = "kind", "x-commas" = true))]
    pub kinds: Vec<Kind>,
    /// With this tag; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "tag", "x-commas" = true))]
    pub tags: Vec<String>,
    /// From this source
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// With this subject
    #[arg(long, value_name = "NAME")]
    pub subject: Option<String>,
    /// With this subject or tag, or naming them
    #[arg(long, value_name = "NAME")]
    pub about: Option<String>,
    /// Of this role
    #[arg(long, value_name = "ROLE")]
    pub role: Option<String>,
    /// Of this tier: short, mid or long
    #[arg(long, value_name = "TIER")]
    pub tier: Option<Tier>,
    /// Of this time: yesterday, "last week", "3 days", 2026-05, or 2026-05-01..2026-05-08
    #[arg(long, value_name = "PERIOD")]
    pub during: Option<Period>,
    /// From the start of this time on
    #[arg(long, value_name = "TIME")]
    pub since: Option<Period>,
    /// Up to the end of this time; "30 days" is 30 days ago
    #[arg(long, value_name = "TIME")]
    pub until: Option<Period>,
    /// So long unopened that forgetting it is proposed
    #[arg(long)]
    #[serde(default)]
    pub weak: bool,
}

impl Which {
    /// The filter that this stands for at `now`.
    pub(crate) fn at(self, now: Time) -> Filter {
        let during = self.times(now);
        let single_keys = [
            (Field::Source, self.source),
            (Field::Subjects, self.subject),
            (Field::Role, self.role),
        ];
        let mut keys: Vec<_> =
            single_keys.into_iter().filter_map(|(field, key)| Some((field, key?))).collect();
        keys.extend(self.tags.into_iter().map(|tag| (Field::Tags, tag)));
        Filter {
            kinds: self.kinds,
            keys,
            about: self.about,
            tier: self.tier,
            during,
            weak: self.weak,
        }
    }

    /// The times that `during`, `since` and `until` all allow, if any of them is given.
    fn times(&self, now: Time) -> Option<Range<Time>> {
        if self.during.is_none() && self.since.is_none() && self.until.is_none() {
            return None;
        }
        let zone = TimeZone::system();
        let mut times = match &self.during {
            Some(during) => during.range(now, &zone),
            None => Time(i64::MIN)..Time(i64::MAX),
        };
        if let Some(since) = &self.since {
            times.start = times.start.max(since.range(now, &zone).start);
        }
        if let Some(until) = &self.until {
            times.end = times.end.min(until.end(now, &zone));
        }
        Some(times)
    }
}
