//! Reading the small YAML and JSON files that people write.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    marker::PhantomData,
    path::Path,
};

use meshnode_platform::text::{self, InvalidUtf8};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value as Json};
use serde_saphyr::UserMessageFormatter;

/// The largest file that is read.
pub(crate) const MAX_BYTES: usize = 256 << 10;

/// The text of the file at `path`, with plain line ends.
pub(crate) fn read(path: &Path) -> Result<String, String> {
    let file = File::open(path).map_err(|why| why.to_string())?;
    // One byte past the limit shows whether there is more.
    let limited = text::decoder(file, InvalidUtf8::Replace).take(MAX_BYTES as u64 + 1);
    match io::read_to_string(limited) {
        Ok(text) if text.len() <= MAX_BYTES => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        Ok(_) => Err(format!("it is larger than {} KiB", MAX_BYTES >> 10)),
        Err(why) => Err(why.to_string()),
    }
}

/// Reads a value a second time, keeping each number as the text that was typed: `3.10` is not 3.1.
///
/// The field is the result of the first reading, which shows where the numbers are.
struct AsTyped<'a>(&'a Json);

impl<'de> DeserializeSeed<'de> for AsTyped<'_> {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Json, D::Error> {
        match self.0 {
            Json::Number(_) => String::deserialize(from).map(Json::String),
            Json::Array(_) => from.deserialize_seq(self),
            Json::Object(_) => from.deserialize_map(self),
            _ => Json::deserialize(from),
        }
    }
}

impl<'de> Visitor<'de> for AsTyped<'_> {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or fields")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        // The extra shape makes the reader ask once more, and so consume the end of the list.
        let shapes = self.0.as_array().into_iter().flatten().chain([&Json::Null]);
        shapes.map_while(|shape| items.next_element_seed(AsTyped(shape)).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Json, A::Error> {
        let shapes = self.0.as_object().into_iter().flat_map(Map::values).chain([&Json::Null]);
        let next =
            |shape| fields.next_entry_seed(PhantomData::<String>, AsTyped(shape)).transpose();
        shapes.map_while(next).collect()
    }
}

fn yaml(text: &str) -> Result<Json, serde_saphyr::Error> {
    let options = || serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let shape = serde_saphyr::from_str_with_options(text, options())?;
    serde_saphyr::with_deserializer_from_str_with_options(text, options(), |from| {
        AsTyped(&shape).deserialize(from)
    })
}

/// The fields of a YAML or JSON `text`.
pub(crate) fn fields(text: &str) -> Result<Map<String, Json>, String> {
    let json = if text.trim_start().starts_with('{') {
        serde_json::from_str(text).map_err(|why| why.to_string())?
    } else {
        yaml(text).map_err(|why| why.render_with_formatter(&UserMessageFormatter))?
    };
    object(json).ok_or_else(|| "it should hold fields, such as `name: wren`".to_owned())
}

/// The fields of `json`, if it is an object, with their names in `snake_case`.
pub(crate) fn object(json: Json) -> Option<Map<String, Json>> {
    let Json::Object(fields) = json else { return None };
    let snake_case = |name: &str| name.trim().to_lowercase().replace([' ', '-'], "_");
    Some(fields.into_iter().map(|(name, value)| (snake_case(&name), value)).collect())
}

/// `json` as text, if it is a string, number or boolean that is not blank.
pub(crate) fn scalar(json: &Json) -> Option<String> {
    match json {
        Json::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Json::Number(_) | Json::Bool(_) => Some(json.to_string()),
        _ => None,
    }
}

/// Removes and returns the first of the fields with these `names` that has a text.
pub(crate) fn take(fields: &mut Map<String, Json>, names: &[&str]) -> Option<String> {
    for name in names {
        if let Some(text) = fields.get(*name).and_then(scalar) {
            fields.shift_remove(*name);
            return Some(text);
        }
    }
    None
}
