//! This device's count of the tokens that each model has used, by day in UTC.

use std::collections::BTreeMap;

use meshnode_proto::Time;
use meshnode_store::{View, Writer};
use serde::{Deserialize, Serialize};

use crate::{Model, Result, Tokens};

const SPACE: &str = "model use";
const DAY: i64 = 24 * 60 * 60 * 1000;

/// One day's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Day {
    number: i64,
    /// Each model's, by its name.
    pub models: BTreeMap<String, Tokens>,
    /// What counts against the budget: unattended calls to models that are not local.
    budgeted: u64,
}

impl Day {
    /// That of `now`.
    pub fn of(view: &View, now: Time) -> Result<Self> {
        let number = now.0.div_euclid(DAY);
        let held = view.local::<Self>(SPACE, SPACE)?.filter(|day| day.number == number);
        Ok(held.unwrap_or(Self { number, ..Self::default() }))
    }

    fn change<T>(writer: &Writer, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let mut day = Self::of(writer, writer.now())?;
        let output = change(&mut day);
        Ok(writer.put_local(SPACE, SPACE, &day).map(|()| output)?)
    }
}

/// Sets aside the `most` that a call may use, unless that would pass `budget`. Says whether it did.
pub fn reserve(writer: &Writer, most: u64, budget: u64) -> Result<bool> {
    Day::change(writer, |day| {
        let fits = day.budgeted.saturating_add(most) <= budget;
        day.budgeted += if fits { most } else { 0 };
        fits
    })
}

/// Counts what `model` has `used`, in place of what was `reserved` for it.
pub fn settle(writer: &Writer, model: &Model, reserved: Option<u64>, used: Tokens) -> Result<()> {
    Day::change(writer, |day| {
        let own = day.models.entry(model.name.clone()).or_default();
        *own = own.plus(used);
        if let Some(reserved) = reserved {
            day.budgeted = day
                .budgeted
                .saturating_sub(reserved)
                .saturating_add(used.input.saturating_add(used.output));
        }
    })
}
