//! Fixed-point numbers. State holds them as integers, and JSON shows them as decimals.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

/// A fixed-point number, in which the integer `ONE` stands for 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Fixed<const ONE: i32>(pub i32);

/// The precision of an identity vector.
pub type Billionths = Fixed<1_000_000_000>;
/// The precision of a bond or an anchor.
pub type Thousandths = Fixed<1000>;

impl<const ONE: i32> Fixed<ONE> {
    /// Rounds `number` to this precision. Fails unless it is from `least` to `most`.
    pub fn within(number: f64, least: f64, most: f64) -> Result<Self, String> {
        if !(least..=most).contains(&number) {
            return Err(format!("write a number from {least} to {most}"));
        }
        Ok(Self((number * f64::from(ONE)).round() as i32))
    }

    /// Whether the number is from 0 to `most`.
    pub(crate) fn is_up_to(self, most: i32) -> bool {
        (0..=most * ONE).contains(&self.0)
    }

    /// The number as a float.
    pub fn to_f64(self) -> f64 {
        f64::from(self.0) / f64::from(ONE)
    }
}

impl<const ONE: i32> fmt::Display for Fixed<ONE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_f64().fmt(f)
    }
}

impl<const ONE: i32> schemars::JsonSchema for Fixed<ONE> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Fixed".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        f64::json_schema(generator)
    }
}

impl<const ONE: i32> Serialize for Fixed<ONE> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            to.serialize_f64(self.to_f64())
        } else {
            to.serialize_i32(self.0)
        }
    }
}
