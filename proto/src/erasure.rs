//! How long a device keeps what an erase took.
//!
//! A valid erase takes its entity's bodies out of the log at once. A device that carries out
//! another's erase keeps them sealed to the recovery key for a week, so that a stolen device
//! destroys nothing before its owner removes it.

use crate::Time;

/// The rule name by which an erase is known from its header alone.
pub const RULE: &str = "erase";

/// How long erased bodies are kept sealed, in milliseconds.
pub const WEEK: i64 = 7 * 24 * 60 * 60 * 1000;

/// A clock that is further than this from the start of a [`GraceWeek`] may be wrong.
pub const CLOCK_LEAP: i64 = 2 * WEEK;

/// A clock that is further ahead than this is doubted however often it happens.
const YEAR: i64 = 52 * WEEK;

/// The week after a device has carried out an erase, by that device's clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GraceWeek {
    /// When it began.
    pub start: Time,
    /// Whether it began again because the clock had leapt forward.
    pub is_restarted: bool,
}

/// What a look at the clock means for a [`GraceWeek`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grace {
    /// The week goes on.
    Running,
    /// The clock is in doubt, so this week takes its place.
    Restarted(GraceWeek),
    /// The week is over.
    Over,
}

impl GraceWeek {
    /// When it ends, unless the clock leaps.
    pub fn end(self) -> Time {
        self.start.plus(WEEK)
    }

    /// Whether the week is running, over or in doubt when the clock says `now`.
    ///
    /// Dropping a body cannot be undone, while keeping it sealed costs little. So a leap of the
    /// clock starts the week again. A second leap forward is believed, or a device that is seldom
    /// switched on would never finish.
    pub fn at(self, now: Time) -> Grace {
        let elapsed = now.0.saturating_sub(self.start.0);
        let longest_believed = if self.is_restarted { YEAR } else { CLOCK_LEAP };
        if elapsed < -CLOCK_LEAP || elapsed > longest_believed {
            Grace::Restarted(Self { start: now, is_restarted: elapsed > 0 })
        } else if elapsed < WEEK {
            Grace::Running
        } else {
            Grace::Over
        }
    }
}
