//! This device's count of the tokens that each model has used, by day in UTC.

use std::collections::BTreeMap;

use meshnode_proto::{Time, millis::DAY};
use meshnode_store::{View, Writer};
use serde::{Deserialize, Serialize};

use crate::{Model, Result, Tokens};

const SPACE: &str = "model use";

/// The tokens that were used on one day.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Day {
    /// Days since the Unix epoch.
    number: i64,
    /// The tokens that each model has used, by its name.
    pub models: BTreeMap<String, Tokens>,
    /// What counts against the budget: unattended calls to models that are not local.
    budgeted: u64,
}

/// Tokens that were set aside, on one day.
#[derive(Debug, Clone, Copy)]
pub struct Reserved {
    day: i64,
    tokens: u64,
}

impl Day {
    /// The count for the day of `now`. Only the latest day is stored.
    pub fn of(view: &View, now: Time) -> Result<Self> {
        let number = now.0.div_euclid(DAY);
        let held = view.local::<Self>(SPACE, SPACE)?.filter(|day| day.number == number);
        Ok(held.unwrap_or(Self { number, ..Self::default() }))
    }

    /// Applies `change` to today's count, and stores it.
    fn change<T>(writer: &Writer, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let mut day = Self::of(writer, writer.now())?;
        let output = change(&mut day);
        writer.put_local(SPACE, SPACE, &day)?;
        Ok(output)
    }

    fn reserve(&mut self, tokens: u64, budget: u64) -> Option<Reserved> {
        self.budgeted = self.budgeted.checked_add(tokens).filter(|all| *all <= budget)?;
        Some(Reserved { day: self.number, tokens })
    }

    fn settle(&mut self, reserved: Reserved, used: u64) {
        // What was reserved yesterday is not in today's count.
        let held = if reserved.day == self.number { reserved.tokens } else { 0 };
        self.budgeted = self.budgeted.saturating_sub(held).saturating_add(used);
    }
}

/// Sets aside the `most` that a call may use, unless that would pass `budget`.
pub fn reserve(writer: &Writer, most: u64, budget: u64) -> Result<Option<Reserved>> {
    Day::change(writer, |day| day.reserve(most, budget))
}

/// Counts what `model` has `used`, in place of what was `reserved` for it.
pub fn settle(
    writer: &Writer,
    model: &Model,
    reserved: Option<Reserved>,
    used: Tokens,
) -> Result<()> {
    Day::change(writer, |day| {
        let own = day.models.entry(model.name.clone()).or_default();
        *own = own.plus(used);
        if let Some(reserved) = reserved {
            day.settle(reserved, used.input.saturating_add(used.output));
        }
    })
}

#[test]
fn a_call_that_passes_midnight_frees_none_of_the_new_day_s_budget() {
    let overnight = Day::default().reserve(80, 100).unwrap();
    let mut today = Day { number: 1, ..Day::default() };
    today.reserve(90, 100).unwrap();
    today.settle(overnight, 5);
    assert!(today.reserve(6, 100).is_none() && today.reserve(5, 100).is_some());
}
