//! The sets of tools that a client's model can be offered.

use std::{collections::BTreeSet, fmt, str::FromStr};

/// A set of tools that the user turns on as a whole. They sort as their names do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ToolSet {
    /// Checking and revising beliefs.
    Beliefs,
    /// The household's agents and tasks.
    Board,
    /// The map of a project's code.
    Code,
    /// Saving and finding memories. It is always on.
    Core,
    /// This device's status, sync and log.
    Device,
    /// DIDs and contacts.
    Did,
    /// No more tools, but every property of the others.
    Fields,
    /// The agent's soul, bond and vector.
    Identity,
    /// Scheduled jobs and their scripts.
    Jobs,
    /// Messages between agents.
    Messages,
    /// Asking the household's language models.
    Models,
    /// Signing and encrypting with OpenPGP.
    Pgp,
    /// Looking over the memory and its sources.
    Reflection,
    /// How far sources are believed.
    Trust,
    /// Recovering, sweeping and settling conflicts.
    Upkeep,
}

impl ToolSet {
    const ALL: [Self; 15] = [
        Self::Beliefs,
        Self::Board,
        Self::Code,
        Self::Core,
        Self::Device,
        Self::Did,
        Self::Fields,
        Self::Identity,
        Self::Jobs,
        Self::Messages,
        Self::Models,
        Self::Pgp,
        Self::Reflection,
        Self::Trust,
        Self::Upkeep,
    ];

    /// The name that `--tools` takes: the variant's, in lower case.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The sets of tools that are offered besides [`ToolSet::Core`]. As text, their names with commas between.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tools(BTreeSet<ToolSet>);

impl Tools {
    /// Whether the tools of `set` are offered.
    pub fn has(&self, set: ToolSet) -> bool {
        set == ToolSet::Core || self.0.contains(&set)
    }
}

impl FromStr for Tools {
    type Err = String;

    fn from_str(names: &str) -> Result<Self, String> {
        let mut sets = BTreeSet::new();
        for name in names.to_lowercase().split([',', ' ']).filter(|name| !name.is_empty()) {
            if name == "all" {
                sets.extend(ToolSet::ALL);
            } else if let Some(set) = ToolSet::ALL.into_iter().find(|set| set.name() == name) {
                sets.insert(set);
            } else {
                let names = ToolSet::ALL.map(ToolSet::name);
                return Err(format!("choose from: all, {}", names.join(", ")));
            }
        }
        sets.remove(&ToolSet::Core);
        Ok(Self(sets))
    }
}

impl fmt::Display for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(|set| set.name()).collect();
        f.write_str(&names.join(","))
    }
}

meshnode_proto::deserialize_from_text!(Tools);

#[test]
fn sets_are_read_in_any_case_and_written_in_order() {
    let tools: Tools = "Trust, core beliefs".parse().unwrap();
    assert_eq!(tools.to_string(), "beliefs,trust");
    assert!(tools.has(ToolSet::Core) && !tools.has(ToolSet::Jobs));
    assert!("all".parse::<Tools>().unwrap().has(ToolSet::Fields));
    assert!("jbos".parse::<Tools>().unwrap_err().starts_with("choose from: all, beliefs, board"));
}
