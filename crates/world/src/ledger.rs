//! The evidence about a project's symbols: changes, coverage, test results and the agent's own runs.
//!
//! Coverage holds only for the text that it was measured on, so an edit voids it and an undo brings it back.

use std::collections::BTreeMap;

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule};
use meshnode_store::{Result, View};
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::graph::{Edge, Graph, Ref};

/// A confidence of 1.
pub const SURE: u32 = 10_000;
/// How many calls away a change is felt.
pub const HOPS: u32 = 3;
/// After this many reinforcements, a change nearby no longer lowers confidence.
pub(crate) const STABLE: u32 = 30;
/// This many failures in a row make a test unstable, and this many passes make it stable again.
const STREAK: i8 = 3;
/// How many reports are remembered.
const REPORTS: usize = 32;

/// What an edge's confidence is multiplied by, for each reason to doubt it.
const GUESS_FACTOR: f64 = 0.5;
const CONDITIONAL_FACTOR: f64 = 0.8;
const UNSTABLE_FACTOR: f64 = 0.6;

/// Moves `confidence` a tenth of the way towards [`SURE`].
pub(crate) fn reinforced(confidence: u32) -> u32 {
    confidence + (SURE - confidence.min(SURE)) / 10
}

/// The measured coverage of one symbol.
#[derive(Debug, Clone, Copy, Serialize_tuple, Deserialize_tuple)]
struct Coverage {
    /// The digest of the text that was measured.
    digest: u32,
    ran: bool,
    /// How many of its branches were not taken.
    untested: u32,
}

/// What is known of one symbol.
#[derive(Debug, Clone, Copy, Serialize_tuple, Deserialize_tuple)]
pub struct Standing {
    /// The confidence in the calls that it makes, out of [`SURE`].
    weight: u32,
    /// How often it has run or passed since it was last edited.
    reinforcements: u32,
    coverage: Option<Coverage>,
    /// For a test, its passes in a row, or its failures as a negative number.
    pub streak: i8,
    /// Whether it has failed three times in a row, and not passed three times since.
    pub is_unstable: bool,
}

impl Default for Standing {
    fn default() -> Self {
        Self { weight: SURE, reinforcements: 0, coverage: None, streak: 0, is_unstable: false }
    }
}

/// A project's evidence.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// The standing of each symbol, by its [key](crate::graph::Sources::key).
    symbols: BTreeMap<u64, Standing>,
    /// Fingerprints of the latest reports, so that none counts twice.
    pub reports: Vec<u64>,
}

/// One finding about one symbol.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finding {
    /// Its text has changed.
    Edited,
    /// The text of a symbol within [`HOPS`] calls of it has changed.
    Near,
    /// It is no longer there.
    Gone,
    /// Its coverage was measured. The fields are its text's digest, whether it ran, and its untested branches.
    Covered(u32, bool, u32),
    /// It is a test, which passed or failed.
    Tested(bool),
    /// A run worked on it, and the tests passed.
    Confirmed,
}

/// The event that adds findings to a ledger.
#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    /// The fingerprint of the report that the findings are from, if they are from one.
    pub report: Option<u64>,
    /// Each finding, with the key of its symbol.
    pub findings: Vec<(u64, Finding)>,
}

impl Kind for Ledger {
    const NAME: &'static str = "ledger";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Note>()]
    }
}

impl Standing {
    fn reinforce(&mut self) {
        self.weight = reinforced(self.weight);
        self.reinforcements = self.reinforcements.saturating_add(1);
    }

    fn record(&mut self, finding: Finding) {
        match finding {
            Finding::Edited => {
                self.weight /= 2;
                self.reinforcements = 0;
            }
            Finding::Near if self.reinforcements < STABLE => self.weight = self.weight * 9 / 10,
            Finding::Near | Finding::Gone => {}
            Finding::Covered(digest, ran, untested) => {
                self.record_coverage(Coverage { digest, ran, untested })
            }
            Finding::Tested(passed) => self.record_test(passed),
            Finding::Confirmed => self.reinforce(),
        }
    }

    fn record_coverage(&mut self, new: Coverage) {
        // A suite that did not run the symbol does not undo another's report on the same text.
        let is_measured = self.coverage.is_some_and(|old| old.digest == new.digest);
        if new.ran || !is_measured {
            self.coverage = Some(new);
        }
        if new.ran {
            self.reinforce();
        }
    }

    fn record_test(&mut self, passed: bool) {
        let streak = if passed { self.streak.max(0) + 1 } else { self.streak.min(0) - 1 };
        self.streak = streak.clamp(-STREAK, STREAK);
        if self.streak == -STREAK {
            self.is_unstable = true;
        } else if self.streak == STREAK {
            self.is_unstable = false;
        }
        if passed {
            self.reinforce();
        }
    }
}

impl Rule for Note {
    type State = Ledger;
    const NAME: &'static str = "ledger.note";

    fn apply(self, state: Option<Ledger>, _: &Header) -> Option<Ledger> {
        let mut ledger = state.unwrap_or_default();
        if let Some(report) = self.report {
            if ledger.reports.contains(&report) {
                return None;
            }
            ledger.reports.push(report);
        }
        let excess = ledger.reports.len().saturating_sub(REPORTS);
        ledger.reports.drain(..excess);
        for (key, finding) in self.findings {
            if matches!(finding, Finding::Gone) {
                ledger.symbols.remove(&key);
            } else {
                ledger.symbols.entry(key).or_default().record(finding);
            }
        }
        Some(ledger)
    }

    fn example(_: Option<&Ledger>, dice: &mut Dice) -> Self {
        let all = [
            Finding::Edited,
            Finding::Near,
            Finding::Gone,
            Finding::Covered(dice.roll(2), dice.flip(), 1),
            Finding::Tested(dice.flip()),
            Finding::Confirmed,
        ];
        Self {
            report: dice.flip().then(|| dice.roll(3).into()),
            findings: vec![(dice.roll(2).into(), all[dice.roll(6) as usize])],
        }
    }
}

impl Ledger {
    /// The entity of a project's ledger.
    pub fn id(view: &View, project: EntityId) -> Result<EntityId> {
        Ok(view.named_id::<Self>(&project)?.0)
    }

    /// A project's ledger, which is empty until something is noted.
    pub fn of(view: &View, project: EntityId) -> Result<Self> {
        Ok(view.state(Self::id(view, project)?)?.unwrap_or_default())
    }

    /// What is known of `symbol`.
    pub fn standing(&self, graph: &Graph, symbol: Ref) -> Standing {
        // An empty ledger spares the work of hashing the key.
        if self.symbols.is_empty() {
            return Standing::default();
        }
        self.symbols.get(&graph.sources.key(symbol)).copied().unwrap_or_default()
    }

    /// Whether `symbol` ran, and how many of its branches did not, if its present text was measured.
    pub fn coverage(&self, graph: &Graph, symbol: Ref) -> Option<(bool, u32)> {
        let measured = self.standing(graph, symbol).coverage?;
        let is_current = measured.digest == graph.sources[symbol].digest;
        is_current.then_some((measured.ran, measured.untested))
    }

    /// How far `edge` is believed, from 0 to 1, to three decimal places.
    pub fn confidence(&self, graph: &Graph, edge: &Edge) -> f64 {
        let caller = self.standing(graph, edge.from);
        let mut confidence = f64::from(caller.weight);
        if edge.is_guess {
            confidence *= GUESS_FACTOR;
        }
        if graph.call(edge).is_conditional {
            confidence *= CONDITIONAL_FACTOR;
        }
        if caller.is_unstable {
            confidence *= UNSTABLE_FACTOR;
        }
        (confidence / 10.0).round() / f64::from(SURE / 10)
    }
}

#[cfg(test)]
mod tests {
    use meshnode_proto::cbor;

    use super::*;

    #[test]
    fn thirty_reinforcements_spare_a_symbol_from_changes_nearby_but_not_from_its_own() {
        let mut standing = Standing::default();
        for _ in 0..STABLE {
            standing.record(Finding::Confirmed);
        }
        let findings = [Finding::Near, Finding::Edited, Finding::Near, Finding::Confirmed];
        let weights = findings.map(|finding| {
            standing.record(finding);
            standing.weight
        });
        assert_eq!(weights, [10_000, 5000, 4500, 5050]);
    }

    #[test]
    fn a_test_is_unstable_from_three_failures_until_three_passes() {
        let mut standing = Standing::default();
        let unstable = [false, false, false, true, true, true].map(|passed| {
            standing.record(Finding::Tested(passed));
            standing.is_unstable
        });
        assert_eq!(unstable, [false, false, true, true, true, false]);
    }

    #[test]
    fn coverage_is_stored_as_an_array_and_a_miss_does_not_undo_it() {
        let mut standing = Standing::default();
        standing.record(Finding::Covered(7, true, 2));
        standing.record(Finding::Covered(7, false, 5));
        assert_eq!(cbor::encode(&standing.coverage), cbor::encode(&Some((7_u32, true, 2_u32))));
    }
}
