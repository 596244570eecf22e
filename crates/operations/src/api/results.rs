//! Results and errors as a model should read them: bounded, escaped, and saying what to do next.

use meshnode_error::{Error, Result};
use meshnode_memory::quote::without_markup;
use meshnode_session::sightings::{LISTED_BYTES, SHOWN_BYTES};
use serde_json::{Map, Value as Json, json};

use super::{Answer, Entry, escape};
use crate::entry::InputError;

/// The most that a result may take. A brief has its own budget.
const MAX_BYTES: usize = 32_000;

/// The scaffold for reflection names commands.
pub const AS_TOOLS: &str = "\nWith tools, `KIND add TEXT --from ID` is `remember` with `kind` and \
`derived_from`, and `edit ID --processed` is `edit` with `processed`.\n";

/// Drops the fields that say nothing, and cuts texts and lists to these lengths.
fn trim(json: &mut Json, bytes: usize, items: usize) {
    match json {
        Json::String(text) if text.len() > bytes => {
            let cut = format!("… [{} more bytes]", text.len() - text.floor_char_boundary(bytes));
            text.replace_range(text.floor_char_boundary(bytes).., &cut);
        }
        Json::Array(list) => {
            let more = list.len().saturating_sub(items);
            list.truncate(items);
            list.iter_mut().for_each(|item| trim(item, bytes, items));
            list.extend((more > 0).then(|| format!("… [{more} more]").into()));
        }
        Json::Object(fields) => {
            fields.retain(|name, value| {
                !(value.is_null() || *value == json!([]) || name == "forgotten" && *value == false)
            });
            fields.values_mut().for_each(|value| trim(value, bytes, items));
        }
        _ => {}
    }
}

/// Fails for a text that [`trim`] cut, which must not be saved over the whole one.
pub fn refuse_cut_text(input: &Map<String, Json>) -> Result<()> {
    let end = |text: &Json| {
        text.as_str()?
            .rsplit_once("… [")?
            .1
            .trim_end()
            .strip_suffix(" more bytes]")?
            .parse::<u64>()
            .ok()
    };
    match input.iter().find(|(_, text)| end(text).is_some()) {
        Some((name, _)) => Err(InputError::CutShort(name.clone()).into()),
        None => Ok(()),
    }
}

fn size(json: &Json) -> usize {
    without_markup(&escape::json(json).to_string()).len()
}

/// `output` as an object of at most [`MAX_BYTES`]. Its operation's limit `left_out` so many items.
fn bounded(output: Json, left_out: usize) -> Json {
    let fitted = |whole: &Json, mut bytes: usize, room| {
        let mut items = 256;
        loop {
            let mut json = whole.clone();
            trim(&mut json, bytes, items);
            if items == 0 || size(&json) <= room {
                return json;
            }
            (bytes, items) = ((bytes / 2).max(64), items / 2);
        }
    };
    match output {
        Json::Array(all) => {
            let (mut room, each) =
                (MAX_BYTES - 200, |item| fitted(item, LISTED_BYTES, MAX_BYTES / 8));
            let fits =
                |item: &Json| room.checked_sub(size(item) + 1).map(|left| room = left).is_some();
            let results = Vec::from_iter(all.iter().map(each).take_while(fits));
            match all.len() - results.len() {
                0 if left_out == 0 => json!({ "results": results }),
                0 => json!({ "results": results, "left_out": left_out }),
                more => {
                    json!({ "results": results, "left_out": more + left_out, "advice": "Narrow it with a filter." })
                }
            }
        }
        Json::Object(_) => {
            let mut whole = output;
            if left_out > 0 {
                whole["left_out"] = left_out.into();
            }
            fitted(&whole, SHOWN_BYTES, MAX_BYTES)
        }
        result => json!({ "result": result }),
    }
}

/// What a model is told of an error, which may quote stored text.
pub fn failure(error: &Error) -> String {
    let mut text = Json::from(advice(error));
    trim(&mut text, 2 * LISTED_BYTES, 0);
    escape::text(text.as_str().unwrap_or_default())
}

/// The error, and how the model can correct its call. What it cannot correct, it is to pass on.
fn advice(error: &Error) -> String {
    if let Some(InputError::UnknownProperty(_)) = error.find() {
        return format!("{error}; {}", error.hint().unwrap_or_default());
    }
    match (error.advice(), error.hint()) {
        (Some(advice), _) => format!("{error}. {advice}"),
        (None, Some(hint)) => format!("{error}. Tell the user: {hint}"),
        (None, None) => format!("{error}. Tell the user."),
    }
}

/// The `answer` of `entry` as text and as JSON, or else the advice on its error. A client shows its
/// model one or the other, so each is whole and escaped.
pub fn of(entry: &Entry, answer: Result<Answer>) -> Result<(String, Json), String> {
    let Answer { mut output, left_out } = answer.map_err(|error| failure(&error))?;
    if !["load", "promote"].contains(&entry.name) {
        let json = escape::json(&bounded(output, left_out));
        return Ok((without_markup(&json.to_string()), json));
    }
    // The text of these is written for a model already, and has tags of its own.
    let after = if entry.name == "promote" { AS_TOOLS } else { "" };
    let text = output["text"].as_str().unwrap_or_default().to_owned() + after;
    output.as_object_mut().map(|fields| fields.shift_remove("memories"));
    let mut json = escape::json(&output);
    json["text"] = text.clone().into();
    Ok((text, json))
}

#[test]
fn any_output_fits() {
    let huge = json!({ "text": "<é".repeat(400_000), "lessons": vec!["\u{1}".repeat(8000); 128] });
    for output in [json!(vec![&huge; 30]), json!({ "tree": vec![&huge; 5] }), huge] {
        let json = bounded(output, 0);
        assert!(size(&json) <= MAX_BYTES && json.to_string().contains("<é<é"));
    }
    let many = bounded(json!(vec![json!({ "text": "x".repeat(100) }); 1000]), 5);
    assert_eq!(
        many["results"].as_array().unwrap().len() as u64 + many["left_out"].as_u64().unwrap(),
        1005
    );
}
