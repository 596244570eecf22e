//! Changing a memory.

use meshnode_error::{Class, Explain, Result};
use meshnode_memory::{self as memory, Changed, Field, Shape, Splice, Value, Values};
use meshnode_proto::IdPrefix;
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Deserializer};

use super::{
    Fields, Handling,
    fields::{help_without_default, without_default},
    parsing::parsed_items,
    schemas::properties_of,
};
use crate::entry::{InputError, at_most_one, both_or_neither};

/// Changes a memory. The old values stay in its history.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
#[command(args = Fields::particular(None), mut_args = without_default)]
#[schemars(transform = offer_fields_without_defaults)]
pub struct Edit {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// Its new text; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: Option<String>,
    /// Words of its text to change, which must occur exactly once
    #[arg(long, value_name = "OLD", allow_hyphen_values = true, requires = "with", conflicts_with_all = ["text", "append"])]
    pub replace: Option<String>,
    /// What to put in their place
    #[arg(long, value_name = "NEW", allow_hyphen_values = true, requires = "replace")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub with: Option<String>,
    /// Words to add at the end of its text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "text")]
    pub append: Option<String>,
    /// New values, and items to add.
    #[command(flatten)]
    #[serde(flatten)]
    pub fields: Fields,
    /// A tag to take off; may be repeated
    #[arg(long = "untag", value_name = "TAG")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "untag"))]
    pub untags: Vec<String>,
    /// An item to take out of a list, such as grant=work; may be repeated
    #[arg(long, value_name = "FIELD=ITEM", value_parser = parse_item)]
    #[serde(default, deserialize_with = "items")]
    #[schemars(with = "Vec<String>")]
    pub remove: Vec<(Field, String)>,
    /// A field to empty, such as protected or expires; may be repeated
    #[arg(long, value_name = "FIELD", value_parser = parse_field)]
    #[serde(default, deserialize_with = "field_names")]
    #[schemars(with = "Vec<String>")]
    pub clear: Vec<Field>,
    /// How long it lasts, and whether credentials in it are masked.
    #[command(flatten)]
    #[serde(flatten)]
    pub handling: Handling,
}

impl Edit {
    /// An edit that sets these fields.
    pub fn setting(id: IdPrefix, fields: impl Into<Fields>) -> Self {
        Self {
            id,
            text: None,
            replace: None,
            with: None,
            append: None,
            fields: fields.into(),
            untags: Vec::new(),
            remove: Vec::new(),
            clear: Vec::new(),
            handling: Handling::default(),
        }
    }

    /// Whether it asks for nothing.
    pub fn is_empty(&self) -> bool {
        self.text.is_none()
            && self.replace.is_none()
            && self.append.is_none()
            && self.fields.0.is_empty()
            && self.untags.is_empty()
            && self.remove.is_empty()
            && self.clear.is_empty()
            && self.handling.lifetime().is_none()
    }

    /// Fails unless the text is changed in at most one way.
    fn check_text_change(&self) -> Result<(), InputError> {
        at_most_one(&[
            ("replace", self.replace.is_some()),
            ("append", self.append.is_some()),
            ("text", self.text.is_some()),
        ])?;
        // An empty `with` takes words out. With none to replace, it is only a blank that was filled in.
        let has_with = match self.with.as_deref() {
            Some("") => self.replace.is_some(),
            with => with.is_some(),
        };
        both_or_neither(("replace", self.replace.is_some()), ("with", has_with))
    }
}

impl Operation for Edit {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        self.check_text_change()?;
        if self.is_empty() {
            return Err(NothingToChange.into());
        }

        let Fields(mut values) = self.fields;
        if let Some(text) = self.text {
            values.insert(Field::Text, Value::Text(text));
        }
        let splice = match self.replace {
            Some(part) => Some(Splice::Replace { part, with: self.with.unwrap_or_default() }),
            None => self.append.map(Splice::Append),
        };
        let mut unwanted = self.remove;
        unwanted.extend(self.untags.into_iter().map(|tag| (Field::Tags, tag)));
        let edit = memory::Edit {
            remove: lists_by_field(unwanted),
            clear: self.clear,
            splice,
            sight: session.sight_of(&self.id),
            ..memory::Edit::default()
        };
        self.handling.write(session, values, |author, values| {
            author.edit(&self.id, memory::Edit { values, ..edit })
        })
    }
}

/// Gathers `items` into one list for each field.
fn lists_by_field(mut items: Vec<(Field, String)>) -> Values {
    items.sort();
    let mut lists = Values::new();
    for of_one_field in items.chunk_by(|(a, _), (b, _)| a == b) {
        let (field, _) = of_one_field[0];
        lists.insert(field, field.list(of_one_field.iter().map(|(_, item)| item)));
    }
    lists
}

/// An edit asks for no change.
#[derive(Debug, thiserror::Error)]
#[error("there is nothing to change; to empty a field or take a mark off, name it in \"clear\"")]
struct NothingToChange;

impl Explain for NothingToChange {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}

fn parse_field(name: &str) -> Result<Field, &'static str> {
    Field::named(name).ok_or("no field has that name; `meshnode show ID --json` gives the names")
}

/// Reads `FIELD=ITEM`, where the field is a list.
fn parse_item(pair: &str) -> Result<(Field, String), &'static str> {
    let (name, item) = pair.split_once('=').ok_or("write FIELD=ITEM, such as grant=work")?;
    let field = parse_field(name)?;
    if !field.shape().is_list() {
        return Err("that field is not a list; use --clear");
    }
    if field.shape() == Shape::Links && item.parse::<IdPrefix>().is_err() {
        return Err("that is not a memory's id");
    }
    Ok((field, item.to_lowercase()))
}

fn field_names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Field>, D::Error> {
    parsed_items(from, parse_field)
}

fn items<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(Field, String)>, D::Error> {
    parsed_items(from, parse_item)
}

/// Offers the fields of every kind. None has a default, since leaving one out changes nothing.
fn offer_fields_without_defaults(schema: &mut Schema) {
    Fields::offer_particular(schema, None);
    for property in properties_of(schema).values_mut() {
        if let Some(help) = property["description"].as_str().and_then(help_without_default) {
            property["description"] = help.into();
        }
    }
}

#[test]
fn an_empty_replacement_counts_only_beside_words_to_replace() {
    let check = |replace: Option<&str>, with: Option<&str>| {
        let edit = Edit {
            replace: replace.map(str::to_owned),
            with: with.map(str::to_owned),
            ..Edit::setting("abcdef".parse().unwrap(), [])
        };
        edit.check_text_change().map_err(|error| error.to_string())
    };
    assert_eq!(check(Some("old"), Some("")), Ok(()));
    assert_eq!(check(None, Some("")), Ok(()));
    assert_eq!(check(None, Some("new")).unwrap_err(), "\"replace\" is required");
    assert_eq!(check(Some("old"), None).unwrap_err(), "\"with\" is required");
}
