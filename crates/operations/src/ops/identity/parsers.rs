//! Reading the values of flags and properties that are not plain text.

use std::{error::Error, str::FromStr};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use meshnode_identity::Thousandths;
use serde::Deserializer;

use crate::entry::parsed;

/// Parses a number from 0 to `MAX`.
pub(super) fn parse_score<const MAX: u8>(typed: &str) -> Result<Thousandths, String> {
    // What is no number gets the same message as one that is out of range.
    let number = typed.trim().parse().unwrap_or(f64::NAN);
    Thousandths::within(number, 0.0, MAX.into())
}

/// For `deserialize_with`: reads an optional number from 0 to `MAX`.
pub(super) fn optional_score<'de, const MAX: u8, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Thousandths>, D::Error> {
    parsed(from, parse_score::<MAX>).map(Some)
}

/// A flag's parser for one of `names`, which its help then lists.
pub(super) fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err: Into<Box<dyn Error + Send + Sync>>> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}
