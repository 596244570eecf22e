//! Functions for `deserialize_with`, which read a property as loosely as its flag is read.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use meshnode_session::moment::span_millis;
use serde::{Deserialize, Deserializer, de};

use crate::entry::parsed;

/// Reads a value by its `FromStr`.
pub(super) fn one<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    from: D,
) -> Result<T, D::Error> {
    parsed(from, str::parse)
}

/// Reads an optional value by its `FromStr`.
pub(super) fn optional<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    one(from).map(Some)
}

/// Reads each item of a list by its `FromStr`.
pub(super) fn list<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    let items = Vec::<String>::deserialize(from)?;
    items.iter().map(|item| item.parse().map_err(de::Error::custom)).collect()
}

/// Reads a span such as `10m`, as milliseconds.
pub(super) fn span<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
    parsed(from, span_millis)
}

/// Reads a whole number that must be in `range`.
pub(super) fn number_in<'de, D: Deserializer<'de>, T: TryFrom<i64>>(
    from: D,
    range: RangeInclusive<i64>,
) -> Result<T, D::Error> {
    let number: i64 = one(from)?;
    match T::try_from(number) {
        Ok(narrowed) if range.contains(&number) => Ok(narrowed),
        _ => Err(de::Error::custom(format!("{number} is not in {range:?}"))),
    }
}
