//! Which operations are offered to a model as tools, and with which properties.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde_json::{Map, Value as Json};

use super::Entry;
use crate::Authority;

/// The set that is always there.
const CORE: &str = "core";
/// Not more tools, but every property of the first ones.
const FIELDS: &str = "fields";
/// Properties that would only be refused.
const OWNER_S: [&str; 5] = ["at", "local", "unmasked", "force", "out"];

/// The sets of tools that are offered besides the first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tools(BTreeSet<&'static str>);

fn for_agents() -> impl Iterator<Item = &'static Entry> {
    super::table().iter().filter(|entry| entry.authority == Authority::Agent)
}

impl FromStr for Tools {
    type Err = String;

    fn from_str(names: &str) -> Result<Self, String> {
        let (all, mut sets) = (
            BTreeSet::from_iter(for_agents().map(|entry| entry.set).chain([FIELDS])),
            BTreeSet::new(),
        );
        for name in names.to_lowercase().split([',', ' ']).filter(|name| !name.is_empty()) {
            match all.get(name) {
                Some(set) => sets.extend([*set]),
                None if name == "all" => sets.extend(&all),
                None => {
                    return Err(format!("choose from: all, {}", Vec::from_iter(all).join(", ")));
                }
            }
        }
        sets.remove(CORE);
        Ok(Self(sets))
    }
}

impl fmt::Display for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().copied()).join(","))
    }
}

impl Tools {
    pub(crate) fn entries(&self) -> impl Iterator<Item = &'static Entry> {
        for_agents().filter(|entry| entry.set == CORE || self.0.contains(entry.set))
    }

    /// The tool called `name`, or why there is none.
    pub(crate) fn find(&self, name: &str) -> Result<&'static Entry, String> {
        self.entries().find(|entry| entry.name == name).ok_or_else(|| match super::find(name) {
            Ok(Entry { authority: Authority::Owner, .. }) => {
                format!("only the user can use {name}, at the command line")
            }
            Ok(Entry { set, .. }) => {
                format!("{name} is off; the user can add it with --tools {set}")
            }
            Err(_) => {
                let names = Vec::from_iter(self.entries().map(|entry| entry.name));
                format!("there is no such tool; choose from: {}", names.join(", "))
            }
        })
    }

    /// The JSON Schema of the input of `entry`, as a tool.
    pub(crate) fn schema(&self, entry: &Entry) -> Map<String, Json> {
        let usual = entry.usual.filter(|_| !self.0.contains(FIELDS));
        entry.schema(|name| usual.map_or(!OWNER_S.contains(&name), |usual| usual.contains(&name)))
    }
}
