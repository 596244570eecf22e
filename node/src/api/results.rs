//! Results and errors as a model should read them: bounded, escaped, and saying what to do next.

use meshnode_memory::{Error as MemoryError, Invalid, quote::without_markup};
use serde_json::{Map, Value as Json, json};

use super::{Answer, Entry, escape};
use crate::{Error, Result};

/// The most that a result may take. A brief has its own budget.
const MAX_BYTES: usize = 32_000;
/// The most of one text in a list. `show` gives more.
pub(crate) const LISTED_BYTES: usize = 1000;
/// The most of a text that `show` gives at once.
pub(crate) const SHOWN_BYTES: usize = MAX_BYTES * 3 / 4;

/// The scaffold for reflection names commands.
pub(crate) const AS_TOOLS: &str = "\nWith tools, `KIND add TEXT --from ID` is `remember` with `kind` and \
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
pub(crate) fn refuse_cut_text(input: &Map<String, Json>) -> Result<()> {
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
        Some((name, _)) => Err(Error::BadInput(format!(
            "{name:?} is cut short; `show` with `skip` gives the rest"
        ))),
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
pub(crate) fn failure(error: &Error) -> String {
    let mut text = Json::from(advice(error));
    trim(&mut text, 2 * LISTED_BYTES, 0);
    escape::text(text.as_str().unwrap_or_default())
}

/// The error, and how the model can correct its call. What it cannot correct, it is to pass on.
fn advice(error: &Error) -> String {
    let advice = match error {
        Error::Memory(MemoryError::NotFound(_)) => "Take an id from `search` or `list`.",
        Error::Memory(MemoryError::NotNamed(..)) => "`list` with `kinds` shows what there is.",
        Error::Memory(MemoryError::Protected(_)) => {
            "Ask the user before you take the protection off."
        }
        Error::Memory(MemoryError::OwnerProtected(_) | MemoryError::OwnerForgot) => {
            "Do not try it another way. If it matters, tell the user."
        }
        Error::Memory(MemoryError::Unseen(_, Some(_))) => {
            "Make your change to that, and call again."
        }
        Error::Memory(MemoryError::Unseen(_, None)) => {
            "Read it with `show`, or use `replace` or `append`."
        }
        Error::Memory(MemoryError::CutShort(..)) => {
            "Use `replace` and `with`, or `append`. To rewrite it, first read all of it with `show`."
        }
        Error::Memory(MemoryError::PartNotUnique(..)) => {
            "Give as `replace` words that occur in it exactly once."
        }
        Error::Memory(MemoryError::NoEpoch) => "`remember` with the `kind` epoch starts one.",
        Error::Memory(MemoryError::Untrusted(..)) => "Save what they said as a new note instead.",
        Error::Memory(MemoryError::Invalid(invalid)) => match invalid {
            Invalid::TooLong(_) => "Split it into several memories.",
            Invalid::NoSuchField(..) => "Leave that property out, or choose another `kind`.",
            Invalid::NoSources(_) => "Give their ids as `derived_from`.",
            Invalid::Lineage(..) => "Give that id as `evidence`, not as `derived_from`.",
            _ => "Correct that, and call again.",
        },
        Error::BadInput(_) | Error::Identity(meshnode_identity::Error::Invalid(..)) => {
            "Correct that, and call again."
        }
        Error::NoSuchTask(_) | Error::TaskHeld(..) => "Take an open one from `tasks`.",
        Error::OwnerOnly | Error::InContext(_) => "Call again with only the listed properties.",
        Error::NoSuchName { what: "property", .. } => {
            return format!("{error}; {}", error.hint().unwrap_or_default());
        }
        _ => {
            return format!(
                "{error}. Tell the user{}",
                error.hint().map_or(".".into(), |hint| format!(": {hint}"))
            );
        }
    };
    format!("{error}. {advice}")
}

/// The `answer` of `entry` as text and as JSON, or else the advice on its error. A client shows its
/// model one or the other, so each is whole and escaped.
pub(crate) fn of(entry: &Entry, answer: Result<Answer>) -> Result<(String, Json), String> {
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
