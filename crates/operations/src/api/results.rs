//! Results and errors as a model should read them: bounded, escaped, and saying what to do next.

use meshnode_error::{Error, Result};
use meshnode_memory::quote::without_markup;
use meshnode_session::sightings::{LISTED_BYTES, SHOWN_BYTES};
use serde_json::{Map, Value as Json, json};

use super::{Answer, Entry, escape};
use crate::entry::InputError;

/// The most bytes that a result may take. A brief has its own budget.
const MAX_BYTES: usize = 32_000;
/// The most bytes that one item of a list may take.
const MAX_ITEM_BYTES: usize = MAX_BYTES / 8;
/// The bytes that are kept free for what surrounds a list's items.
const LIST_WRAPPER_BYTES: usize = 200;
/// The most items that a list inside a result keeps.
const MAX_INNER_ITEMS: usize = 256;
/// No text is cut to fewer bytes than this to make a result fit.
const MIN_TEXT_BYTES: usize = 64;

/// A text that was cut ends with these two, with the number of missing bytes between them.
const CUT_MARK_START: &str = "… [";
const CUT_MARK_END: &str = " more bytes]";

/// The name of the operation that gives the brief.
pub const BRIEF_OPERATION: &str = "load";
/// The name of the operation that gives the scaffold for reflection.
pub const REFLECTION_OPERATION: &str = "promote";

/// The scaffold for reflection names commands. This follows it, and says which tools those are.
pub const AS_TOOLS: &str = "\nWith tools, `KIND add TEXT --from ID` is `remember` with `kind` and \
`derived_from`, and `edit ID --processed` is `edit` with `processed`.\n";

/// How long each text and each list in a result may be.
#[derive(Clone, Copy)]
struct Limits {
    text_bytes: usize,
    list_items: usize,
}

/// Cuts `text` to `max_bytes`, and marks it as cut.
fn cut_text(text: &mut String, max_bytes: usize) {
    if text.len() > max_bytes {
        let end = text.floor_char_boundary(max_bytes);
        let mark = format!("{CUT_MARK_START}{}{CUT_MARK_END}", text.len() - end);
        text.replace_range(end.., &mark);
    }
}

/// Whether `text` ends with the mark of [`cut_text`].
fn is_cut(text: &str) -> bool {
    let Some((_, mark)) = text.rsplit_once(CUT_MARK_START) else { return false };
    let count = mark.trim_end().strip_suffix(CUT_MARK_END);
    count.is_some_and(|count| count.parse::<u64>().is_ok())
}

/// Fails for a text that was cut for the model, which must not be saved over the whole one.
pub fn refuse_cut_text(input: &Map<String, Json>) -> Result<()> {
    for (name, value) in input {
        if value.as_str().is_some_and(is_cut) {
            return Err(InputError::CutShort(name.clone()).into());
        }
    }
    Ok(())
}

/// Whether a field tells a model nothing that its absence would not.
fn says_nothing(name: &str, value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Array(items) => items.is_empty(),
        Json::Bool(false) => name == "forgotten",
        _ => false,
    }
}

/// Drops the fields of `json` that say nothing, and cuts its texts and lists to `limits`.
fn trim(json: &mut Json, limits: Limits) {
    match json {
        Json::String(text) => cut_text(text, limits.text_bytes),
        Json::Array(items) => {
            let more = items.len().saturating_sub(limits.list_items);
            items.truncate(limits.list_items);
            for item in items.iter_mut() {
                trim(item, limits);
            }
            if more > 0 {
                items.push(format!("… [{more} more]").into());
            }
        }
        Json::Object(fields) => {
            fields.retain(|name, value| !says_nothing(name, value));
            for value in fields.values_mut() {
                trim(value, limits);
            }
        }
        _ => {}
    }
}

/// How many bytes `json` takes once it is escaped for a model.
fn size(json: &Json) -> usize {
    without_markup(&escape::json(json).to_string()).len()
}

/// `whole`, trimmed to fit in `room`. Texts start at `text_bytes`, and each try halves the limits.
fn fitted(whole: &Json, text_bytes: usize, room: usize) -> Json {
    let mut limits = Limits { text_bytes, list_items: MAX_INNER_ITEMS };
    loop {
        let mut json = whole.clone();
        trim(&mut json, limits);
        if limits.list_items == 0 || size(&json) <= room {
            return json;
        }
        limits.text_bytes = (limits.text_bytes / 2).max(MIN_TEXT_BYTES);
        limits.list_items /= 2;
    }
}

/// An object with as many of `items` as fit, which also says how many are missing.
fn bounded_list(items: &[Json], left_out: usize) -> Json {
    let mut room = MAX_BYTES - LIST_WRAPPER_BYTES;
    let mut results = Vec::new();
    for item in items {
        let item = fitted(item, LISTED_BYTES, MAX_ITEM_BYTES);
        let size_with_comma = size(&item) + 1;
        if size_with_comma > room {
            break;
        }
        room -= size_with_comma;
        results.push(item);
    }
    let dropped = items.len() - results.len();
    let mut list = json!({ "results": results });
    if left_out + dropped > 0 {
        list["left_out"] = (left_out + dropped).into();
    }
    if dropped > 0 {
        list["advice"] = "Narrow it with a filter.".into();
    }
    list
}

/// `output` as an object of at most [`MAX_BYTES`]. Its operation's limit `left_out` so many items.
fn bounded(mut output: Json, left_out: usize) -> Json {
    match &mut output {
        Json::Array(items) => bounded_list(items, left_out),
        Json::Object(fields) => {
            if left_out > 0 {
                fields.insert("left_out".to_owned(), left_out.into());
            }
            fitted(&output, SHOWN_BYTES, MAX_BYTES)
        }
        _ => json!({ "result": output }),
    }
}

/// What a model is told of an error. It is cut and escaped, since an error may quote stored text.
pub fn failure(error: &Error) -> String {
    let mut text = advice(error);
    cut_text(&mut text, 2 * LISTED_BYTES);
    escape::text(&text)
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
    let Answer { output, left_out } = answer.map_err(|error| failure(&error))?;
    match entry.name {
        BRIEF_OPERATION => Ok(with_own_text(output, "")),
        REFLECTION_OPERATION => Ok(with_own_text(output, AS_TOOLS)),
        _ => {
            let json = escape::json(&bounded(output, left_out));
            Ok((without_markup(&json.to_string()), json))
        }
    }
}

/// The text and the JSON of an output whose `text` is written for a model already. That text has
/// tags of its own, so it is not escaped.
fn with_own_text(mut output: Json, postscript: &str) -> (String, Json) {
    let text = output["text"].as_str().unwrap_or_default().to_owned() + postscript;
    if let Some(fields) = output.as_object_mut() {
        fields.shift_remove("memories");
    }
    let mut json = escape::json(&output);
    json["text"] = text.clone().into();
    (text, json)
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
