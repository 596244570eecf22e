//! Choosing memories.

use jiff::tz::TimeZone;
use meshnode_memory::{Field, Filter, Kind, Period, Tier};
use meshnode_proto::Time;

/// What a memory must be, all at once, to be chosen.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Which {
    /// Of this kind; may be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    pub kinds: Vec<Kind>,
    /// With this tag; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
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
    pub weak: bool,
}

impl Which {
    pub(crate) fn at(self, now: Time) -> Filter {
        let range = |period: &Period| period.range(now, &TimeZone::system());
        let start = self.during.iter().chain(&self.since).map(|period| range(period).start).max();
        let until = self.until.as_ref().map(|period| period.end(now, &TimeZone::system()));
        let end = self.during.iter().map(|period| range(period).end).chain(until).min();
        let keys = [
            (Field::Source, self.source),
            (Field::Subjects, self.subject),
            (Field::Role, self.role),
        ];
        let keys = keys.into_iter().filter_map(|(field, key)| Some((field, key?)));
        Filter {
            kinds: self.kinds,
            keys: keys.chain(self.tags.into_iter().map(|tag| (Field::Tags, tag))).collect(),
            about: self.about,
            tier: self.tier,
            during: start
                .or(end)
                .map(|_| start.unwrap_or(Time(i64::MIN))..end.unwrap_or(Time(i64::MAX))),
            weak: self.weak,
        }
    }
}
