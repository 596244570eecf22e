//! What could be better. Goals are worked out afresh from the map and the evidence, so none outlives its cause.

mod decisions;
mod detectors;

pub use decisions::{GoalEntry, NoSuchGoal};
pub use detectors::Detectors;
use schemars::JsonSchema;
use serde::Serialize;

use crate::project::SIGNALS;

/// How many acceptances one refusal or failure weighs.
const WEIGHT_OF_A_NO: f64 = 1.5;
/// The weighted shares of acceptances above which autonomy is earned, and below which goals are suppressed.
const EARNED_ABOVE: f64 = 0.85;
const SUPPRESSED_BELOW: f64 = 0.2;

/// Which detector found a goal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    /// Calls do not fit a function.
    ContractViolation,
    /// The agent's runs keep meeting one error.
    PatternDetection,
    /// A function has many branches, and changes often or was never seen to run.
    Complexity,
    /// A file has branches that no test takes.
    CoverageGap,
    /// Much that was believed of a file has just been given up.
    DecayAlert,
    /// A file has stood still while what it calls has changed.
    StaleArtifact,
}

impl Sort {
    /// The name of the sort, as it is in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::ContractViolation => "contract_violation",
            Self::PatternDetection => "pattern_detection",
            Self::Complexity => "complexity",
            Self::CoverageGap => "coverage_gap",
            Self::DecayAlert => "decay_alert",
            Self::StaleArtifact => "stale_artifact",
        }
    }

    fn severity(self) -> f64 {
        match self {
            Self::ContractViolation => 3.0,
            Self::PatternDetection => 2.8,
            Self::Complexity => 2.5,
            Self::CoverageGap => 2.0,
            Self::DecayAlert => 1.5,
            Self::StaleArtifact => 1.0,
        }
    }
}

/// The factors of a priority.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Reasons {
    /// How many symbols are within two calls.
    pub impact: usize,
    /// The weight of the goal's sort.
    pub severity: f64,
    /// The confidence of the surest call to or from the goal's symbols.
    pub likelihood: f64,
    /// How much work it is, from 1 to 10.
    pub effort: usize,
}

impl Reasons {
    /// The priority, to two decimal places.
    fn priority(&self) -> f64 {
        let hundredths =
            100.0 * self.impact as f64 * self.severity * self.likelihood / self.effort as f64;
        hundredths.round() / 100.0
    }
}

/// One goal.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Goal {
    /// Which detector found it.
    pub kind: Sort,
    /// The symbol, file or error that it is about.
    pub target: String,
    /// The file of its target. This is empty for an error.
    pub file: String,
    /// What to do.
    pub task: String,
    /// The facts that show the need for it.
    pub evidence: Vec<String>,
    /// Impact × severity × likelihood / effort.
    pub priority: f64,
    /// The factors of its priority.
    pub reasons: Reasons,
}

/// How much say the owner is taken to want in goals of one sort in one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Autonomy {
    /// Such goals are not proposed.
    Suppressed,
    /// Such goals are proposed, and wait for the owner.
    Ask,
    /// Such goals may run unasked, where that is switched on.
    Earned,
}

impl Autonomy {
    /// The autonomy that the owner's latest decisions grant. Each signal is `true` for an accepted goal.
    pub fn of(signals: &[bool]) -> Self {
        if signals.len() < SIGNALS {
            return Self::Ask;
        }
        let yes = signals.iter().filter(|accepted| **accepted).count() as f64;
        let no = signals.len() as f64 - yes;
        let acceptance = yes / (yes + WEIGHT_OF_A_NO * no);
        if acceptance > EARNED_ABOVE {
            Self::Earned
        } else if acceptance < SUPPRESSED_BELOW {
            Self::Suppressed
        } else {
            Self::Ask
        }
    }
}

impl Goal {
    /// The key under which the project keeps the signals for goals of this sort in this file.
    pub fn topic(&self) -> String {
        format!("{} {}", self.kind.name(), self.file)
    }
}

#[test]
fn autonomy_takes_twenty_signals_and_a_no_weighs_more() {
    let of = |yes: usize, no: usize| Autonomy::of(&[vec![true; yes], vec![false; no]].concat());
    let expected =
        [Autonomy::Ask, Autonomy::Earned, Autonomy::Ask, Autonomy::Ask, Autonomy::Suppressed];
    assert_eq!([of(19, 0), of(18, 2), of(17, 3), of(6, 14), of(5, 15)], expected);
}
