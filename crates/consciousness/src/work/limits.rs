//! How far a run may go.

use std::fmt;

/// How far a run may go.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The longest that it may take, in milliseconds.
    pub time: i64,
    /// The most calls of tools.
    pub steps: u16,
    /// The most tokens.
    pub tokens: u64,
}

/// One of a run's [`Limits`]. It is displayed as the name of its flag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// How long the run may take.
    Time,
    /// How many calls of tools the run may make.
    Steps,
    /// How many tokens the run may use.
    Tokens,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Time => "time",
            Self::Steps => "steps",
            Self::Tokens => "tokens",
        })
    }
}

/// What a run has used so far.
#[derive(Default)]
pub(super) struct Spent {
    pub steps: u16,
    pub tokens: u64,
}

impl Limits {
    /// The first limit that a run has gone past, after `elapsed` milliseconds.
    pub(super) fn exceeded_by(&self, spent: &Spent, elapsed: i64) -> Option<Limit> {
        if elapsed > self.time {
            Some(Limit::Time)
        } else if spent.steps > self.steps {
            Some(Limit::Steps)
        } else if spent.tokens > self.tokens {
            Some(Limit::Tokens)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::work::RunError;

    const LIMITS: Limits = Limits { time: 1000, steps: 10, tokens: 500 };

    #[test]
    fn a_run_may_use_all_of_each_limit_and_no_more() {
        let all = Spent { steps: 10, tokens: 500 };
        assert_eq!(LIMITS.exceeded_by(&all, 1000), None);
        assert_eq!(LIMITS.exceeded_by(&all, 1001), Some(Limit::Time));
        assert_eq!(LIMITS.exceeded_by(&Spent { steps: 11, ..all }, 0), Some(Limit::Steps));
        assert_eq!(LIMITS.exceeded_by(&Spent { tokens: 501, ..all }, 0), Some(Limit::Tokens));
    }

    #[test]
    fn the_failure_names_the_flag_that_raises_the_limit() {
        let failure = RunError::LimitReached(Limit::Steps).to_string();
        assert_eq!(failure, "it reached its limit of steps, which --steps raises");
    }
}
