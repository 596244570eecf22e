//! When a device destroys the bodies of an erased entity.
//!
//! A valid erase always hides its entity at once. Destruction is rationed, so that a stolen
//! device cannot wipe the household before its owner removes it.

use crate::Time;

/// The rule name by which an erase is known from its header alone.
pub const RULE: &str = "erase";

/// How many of other devices' erases are carried out at once within [`WEEK`].
pub const AT_ONCE_PER_WEEK: u64 = 20;

/// In milliseconds. Also how long a held-back erase waits for the owner.
pub const WEEK: i64 = 7 * 24 * 60 * 60 * 1000;

/// When an erase that was held back at `held` is carried out unasked.
pub fn due(held: Time) -> Time {
    held.plus(WEEK)
}
