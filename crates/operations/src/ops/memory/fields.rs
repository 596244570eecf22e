//! A memory's fields as flags and as JSON properties, made from the memory crate's table of them.
//!
//! [`Fields`] offers the fields that every kind has. An input that also takes those of particular
//! kinds adds them: as flags with [`Fields::particular`], and as properties with
//! [`Fields::offer_particular`]. Either way, `Fields` reads all that were given.

use std::borrow::Cow;

use clap::{Arg, ArgAction, ArgMatches, Command};
use jiff::tz::TimeZone;
use meshnode_memory::{Field, Invalid, Kind, Shape, Value, Values, relative_time};
use meshnode_store::Ambient;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value as Json, json};

use super::schemas::properties_of;
use crate::entry::Object;

/// The values that a caller has given. As arguments, it has the flags that every kind takes, and
/// reads whichever others were added beside them.
#[derive(Debug, Clone, Default)]
pub struct Fields(pub Values);

impl<const N: usize> From<[(Field, Value); N]> for Fields {
    fn from(values: [(Field, Value); N]) -> Self {
        Self(values.into())
    }
}

impl Fields {
    /// The flags of the fields that only `kind` has, or with `None`, that only some kinds have.
    pub fn particular(kind: Option<Kind>) -> impl Iterator<Item = Arg> {
        Offer::particular(kind).map(Offer::to_arg)
    }

    /// Adds to an input's `schema` the properties that match [`Fields::particular`].
    pub(super) fn offer_particular(schema: &mut Schema, kind: Option<Kind>) {
        properties_of(schema).extend(Offer::particular(kind).map(Offer::to_property));
    }
}

/// A field that a caller may set, as one input offers it.
#[derive(Clone, Copy)]
struct Offer {
    field: Field,
    /// The name of its flag.
    flag: &'static str,
    /// The kind of memory that the input is for, if it is for only one.
    kind: Option<Kind>,
}

impl Offer {
    /// Those of `fields` that are not derived.
    fn among(fields: &'static [Field], kind: Option<Kind>) -> impl Iterator<Item = Self> {
        fields.iter().filter_map(move |&field| Some(Self { field, flag: field.flag()?, kind }))
    }

    fn all() -> impl Iterator<Item = Self> {
        Self::among(Field::ALL, None)
    }

    fn common() -> impl Iterator<Item = Self> {
        Self::all().filter(|offer| offer.field.is_common())
    }

    fn particular(kind: Option<Kind>) -> impl Iterator<Item = Self> {
        let fields = kind.map_or(Field::ALL, Kind::fields);
        Self::among(fields, kind).filter(|offer| !offer.field.is_common())
    }

    /// The words that its value must be one of, if any.
    fn choices(self) -> &'static [&'static str] {
        match (self.field.shape(), self.kind) {
            (Shape::Choice(words), _) => words,
            (_, Some(kind)) if self.field == Field::Type => kind.types(),
            _ => &[],
        }
    }

    /// The heading that `--help` lists its flag under.
    fn heading(self) -> Option<&'static str> {
        match self.field {
            Field::Role | Field::Emotions | Field::Valence | Field::Arousal | Field::Thread => {
                Some("More fields")
            }
            Field::Source | Field::SourceType | Field::DerivedFrom | Field::Evidence => {
                Some("Provenance")
            }
            Field::Subjects | Field::Grants | Field::Consents | Field::LocalOnly => Some("Privacy"),
            field if self.kind.is_none() && !field.is_common() => Some("Fields of some kinds"),
            _ => None,
        }
    }

    /// What `--help` calls its value.
    fn value_name(self) -> &'static str {
        match self.field.shape() {
            _ if self.field == Field::Type => "WORD",
            Shape::Choice(_) => "WORD",
            Shape::Fraction | Shape::Signed => "X",
            Shape::Integer(_) => "N",
            Shape::Time => "TIME",
            Shape::Links => "ID",
            Shape::Names => "NAME",
            _ => "TEXT",
        }
    }

    fn to_arg(self) -> Arg {
        let field = self.field;
        let mut arg = Arg::new(field.name()).long(self.flag).help_heading(self.heading());
        let mut help = field.help().to_owned();
        if field.shape() == Shape::Flag {
            return arg.help(help).action(ArgAction::SetTrue);
        }
        if !self.choices().is_empty() {
            help += &format!(" [one of: {}]", self.choices().join(", "));
        }
        if field.shape().is_list() {
            help += "; may be repeated";
            arg = arg.action(ArgAction::Append);
        } else {
            arg = arg.action(ArgAction::Set);
        }
        arg.help(help)
            .value_name(self.value_name())
            .allow_negative_numbers(field.shape() == Shape::Signed)
            .value_parser(move |typed: &str| parse(field, typed))
    }

    /// Its name and schema, as a property of an input.
    fn to_property(self) -> (String, Json) {
        let field = self.field;
        let mut schema = match field.shape() {
            Shape::Flag => json!({ "type": "boolean" }),
            Shape::Fraction | Shape::Signed => json!({ "type": "number" }),
            Shape::Integer(_) => json!({ "type": "integer" }),
            shape if shape.is_list() => json!({ "type": "array", "items": { "type": "string" } }),
            _ => json!({ "type": "string" }),
        };
        if !self.choices().is_empty() {
            schema["enum"] = self.choices().into();
        }
        schema["description"] = field.help().into();
        let alias = self.flag.replace('-', "_");
        if alias != field.name() {
            schema["x-alias"] = alias.into();
        }
        if field == Field::Tags {
            schema["x-commas"] = true.into();
        }
        (field.name().to_owned(), schema)
    }
}

/// Reads a value of `field`, or one item of a list, as a caller writes it.
fn parse(field: Field, typed: &str) -> Result<Value, Invalid> {
    // Finding the zone reads files, which the other fields are spared.
    if field.shape() != Shape::Time {
        return field.parse(typed, &TimeZone::UTC);
    }
    let zone = TimeZone::system();
    match relative_time::ahead(typed, &zone, Ambient::system().now()) {
        Some(time) => Ok(time.into()),
        None => field.parse(typed, &zone),
    }
}

/// The value of `field` that `json` gives. False and an empty list give none.
fn from_json(field: Field, json: &Json) -> Result<Option<Value>, Invalid> {
    let parse_scalar = |json: &Json| match json {
        Json::String(text) => parse(field, text),
        Json::Number(number) => parse(field, &number.to_string()),
        _ => Err(Invalid::Shape(field)),
    };
    match (field.shape(), json) {
        (_, Json::Null) | (Shape::Flag, Json::Bool(false)) => Ok(None),
        (Shape::Flag, Json::Bool(true)) => Ok(Some(Value::SET)),
        (Shape::Flag, _) => Err(Invalid::Shape(field)),
        (shape, Json::Array(items)) if shape.is_list() => {
            if items.is_empty() {
                return Ok(None);
            }
            let items = items.iter().map(parse_scalar).collect::<Result<Vec<_>, _>>()?;
            Ok(Some(field.list(items.iter().flat_map(Value::texts))))
        }
        _ => parse_scalar(json).map(Some),
    }
}

/// The value of `field` that the flags give, if its flag was offered and typed.
fn from_flags(field: Field, matches: &ArgMatches) -> Option<Value> {
    if field.shape() == Shape::Flag {
        let is_set = matches.try_get_one::<bool>(field.name()).ok()??;
        return is_set.then_some(Value::SET);
    }
    let mut values = matches.try_get_many::<Value>(field.name()).ok()??;
    if field.shape().is_list() {
        Some(field.list(values.flat_map(Value::texts)))
    } else {
        values.next().cloned()
    }
}

/// This is flattened into an input, so it passes over the properties that are no field's.
impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let given = Object::deserialize(from)?;
        let mut values = Values::new();
        for Offer { field, .. } in Offer::all() {
            let Some(json) = given.get(field.name()) else { continue };
            if let Some(value) = from_json(field, json).map_err(de::Error::custom)? {
                values.insert(field, value);
            }
        }
        Ok(Self(values))
    }
}

impl JsonSchema for Fields {
    fn schema_name() -> Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let properties: Object = Offer::common().map(Offer::to_property).collect();
        json_schema!({ "type": "object", "properties": properties })
    }
}

impl clap::FromArgMatches for Fields {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut fields = Self::default();
        fields.update_from_arg_matches(matches)?;
        Ok(fields)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for Offer { field, .. } in Offer::all() {
            if let Some(value) = from_flags(field, matches) {
                self.0.insert(field, value);
            }
        }
        Ok(())
    }
}

impl clap::Args for Fields {
    fn augment_args(command: Command) -> Command {
        command.args(Offer::common().map(Offer::to_arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

/// `help` without its note of a default, if it has one.
pub(super) fn help_without_default(help: &str) -> Option<String> {
    let (before, rest) = help.split_once(" [default: ")?;
    let (_default, after) = rest.split_once(']')?;
    Some(format!("{before}{after}"))
}

/// `arg` as an edit has it, where leaving it out changes nothing.
pub(crate) fn without_default(arg: Arg) -> Arg {
    match arg.get_help().and_then(|help| help_without_default(&help.to_string())) {
        Some(help) => arg.help(help),
        None => arg,
    }
}

#[test]
fn json_is_read_as_the_flags_are() {
    let given = json!({
        "tags": ["pears", " apples"],
        "priority": "high",
        "importance": 0.25,
        "protected": false,
        "lessons": [],
        "forgotten": true,
        "temporary": true,
    });
    let expected = Values::from([
        (Field::Tags, Field::Tags.list(["apples", "pears"])),
        (Field::Priority, Value::Number(75)),
        (Field::Importance, Value::fraction(0.25)),
    ]);
    assert_eq!(serde_json::from_value::<Fields>(given).unwrap().0, expected);
}
