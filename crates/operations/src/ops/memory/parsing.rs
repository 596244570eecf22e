//! Reading the values that several of this folder's inputs take, from flags and from JSON alike.

use std::fmt::Display;

use meshnode_memory::Kind;
use serde::{Deserialize, Deserializer, de};

use crate::entry::parsed;

/// Reads a number from 0 to 1, with a point or a comma.
pub(super) fn fraction(typed: &str) -> Result<f64, &'static str> {
    match typed.trim().replace(',', ".").parse() {
        Ok(fraction) if (0.0..=1.0).contains(&fraction) => Ok(fraction),
        _ => Err("write a number from 0 to 1"),
    }
}

/// For `deserialize_with`: reads a [`fraction`] that may be left out.
pub(super) fn some_fraction<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    parsed(from, fraction).map(Some)
}

/// For `deserialize_with`: reads how many items to give.
pub(super) fn limit<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    parsed(from, |typed| {
        let number = typed.parse::<i64>().map_err(|why| why.to_string())?;
        u32::try_from(number).map_err(|_| format!("{number} is not in 0..={}", u32::MAX))
    })
}

/// For `deserialize_with`: reads kinds by their names or plurals. An item may hold several, with
/// commas between.
pub(super) fn kinds<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Kind>, D::Error> {
    let items = Vec::<String>::deserialize(from)?;
    let names = items.iter().flat_map(|item| item.split(','));
    names.map(|name| name.parse().map_err(de::Error::custom)).collect()
}

/// Like [`parsed`], for each item of a list.
pub(super) fn parsed_items<'de, D: Deserializer<'de>, T, E: Display>(
    from: D,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<T>, D::Error> {
    let items = Vec::<String>::deserialize(from)?;
    items.iter().map(|item| parse(item).map_err(de::Error::custom)).collect()
}
