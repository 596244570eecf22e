//! A command's arguments as a JSON object.

use std::{
    any::TypeId,
    error::Error as _,
    path::{Path, PathBuf},
};

use clap::{
    Arg, ArgAction, ArgMatches, Command,
    error::{ContextKind, ContextValue},
};
use meshnode_error::{Error, Noun, Result, UnknownName};
use meshnode_memory::Kind;
use meshnode_session::Effect;
use serde_json::{Map, Value as Json, json};

use crate::Legacy;

fn is_flag(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::SetTrue)
}

fn is_list(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

fn value_name(arg: &Arg) -> &str {
    arg.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str())
}

fn properties(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set())
}

fn property(arg: &Arg) -> Json {
    let sort = match value_name(arg) {
        _ if is_flag(arg) => "boolean",
        "N" => "integer",
        name if name == "X" || arg.get_value_parser().type_id() == TypeId::of::<f64>() => "number",
        _ => "string",
    };
    let mut schema = json!({ "type": sort });
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let for_typing = ["; may be repeated", "; `-` reads standard input", "--"];
    let help = for_typing.iter().fold(help, |help, words| help.replace(words, ""));
    let (help, choices) = help.split_once(" [one of: ").unwrap_or((&help, ""));
    let mut words = Vec::from_iter(choices.trim_end_matches(']').split_terminator(", "));
    let possible = arg.get_possible_values();
    words.extend(possible.iter().map(|word| word.get_name()));
    if arg.get_value_parser().type_id() == TypeId::of::<Kind>() && words.is_empty() {
        words.extend(Kind::ALL.map(Kind::name));
    }
    if !words.is_empty() && !is_flag(arg) {
        schema["enum"] = words.into();
    }
    if is_list(arg) {
        schema = json!({ "type": "array", "items": schema });
    }
    schema["description"] = help.into();
    if let Some(default) = arg.get_default_values().first().filter(|_| !is_flag(arg)) {
        let default = default.to_string_lossy();
        schema["default"] = default.parse::<u64>().map_or_else(|_| json!(default), Json::from);
    }
    schema
}

pub(super) fn schema(command: &Command, shown: impl Fn(&str) -> bool) -> Map<String, Json> {
    let shown = Vec::from_iter(properties(command).filter(|arg| shown(arg.get_id().as_str())));
    let all = Map::from_iter(shown.iter().map(|arg| (arg.get_id().to_string(), property(arg))));
    let required = shown.iter().filter(|arg| arg.is_required_set());
    let required = Vec::from_iter(required.map(|arg| arg.get_id().as_str()));
    let mut schema =
        Map::from_iter([("type".into(), "object".into()), ("properties".into(), all.into())]);
    schema.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    schema
}

/// The values of one property, as they would be typed. Models often send a list as one string.
fn values(arg: &Arg, json: Json) -> Result<Vec<String>> {
    let scalar = |json: Json| match json {
        Json::String(text) => Ok(text),
        // Some clients send 5 as 5.0.
        Json::Number(number) if number.is_f64() => {
            Ok(number.to_string().trim_end_matches(".0").into())
        }
        Json::Number(_) | Json::Bool(_) => Ok(json.to_string()),
        _ => {
            let sort =
                if is_list(arg) { "a list of strings" } else { "one string, number or boolean" };
            Err(Legacy::BadInput(format!("{:?} must be {sort}", arg.get_id().as_str())).into())
        }
    };
    match json {
        Json::Null => Ok(Vec::new()),
        Json::Array(items) if is_list(arg) => items.into_iter().map(scalar).collect(),
        Json::String(text) if is_list(arg) => match serde_json::from_str::<Vec<Json>>(&text) {
            Ok(items) => items.into_iter().map(scalar).collect(),
            _ if arg.get_id() == "tags" => {
                Ok(text.split(',').map(|tag| tag.trim().to_owned()).collect())
            }
            _ => Ok(vec![text]),
        },
        json => Ok(vec![scalar(json)?]),
    }
}

/// What clap found wrong, in terms of properties.
fn explain(command: &Command, error: &clap::Error) -> Error {
    let named = |context| {
        let spelt = match error.get(context) {
            Some(ContextValue::String(one)) => std::slice::from_ref(one),
            Some(ContextValue::Strings(several)) => several,
            _ => &[],
        };
        let bare = |usage: &str| usage.replace(['<', '>', '[', ']', '.'], "");
        let args = properties(command)
            .filter(|arg| spelt.iter().any(|usage| bare(usage) == bare(&arg.to_string())));
        Vec::from_iter(args.map(|arg| format!("{:?}", arg.get_id().as_str()))).join(" and ")
    };
    let (name, other) = (named(ContextKind::InvalidArg), named(ContextKind::PriorArg));
    Legacy::BadInput(match (error.source(), error.get(ContextKind::ValidValue)) {
        (Some(why), _) => format!("{name} is not valid: {why}"),
        (_, Some(words)) => format!("{name} must be one of: {words}"),
        _ if !other.is_empty() => format!("{name} cannot be given with {other}"),
        _ if name.is_empty() => {
            let names = properties(command).map(|arg| format!("{:?}", arg.get_id().as_str()));
            format!("give one of: {}", Vec::from_iter(names).join(", "))
        }
        _ if error.kind() == clap::error::ErrorKind::MissingRequiredArgument => {
            format!("{name} is required")
        }
        _ => format!("{name} is not valid: {}", error.kind()),
    })
    .into()
}

/// Parses `input`. No value in it is ever taken for a flag.
pub(super) fn read(
    command: &Command,
    input: Map<String, Json>,
    effect: Effect,
) -> Result<ArgMatches> {
    let is_given = |arg: &Arg| input.get(arg.get_id().as_str()).is_some_and(|it| !it.is_null());
    if let Some(lacking) =
        command.get_positionals().find(|arg| arg.is_required_set() && !is_given(arg))
    {
        return Err(Legacy::BadInput(format!("{:?} is required", lacking.get_id().as_str())).into());
    }
    let (mut flags, mut positional) = (Vec::new(), Vec::new());
    let is_sweeping = effect == Effect::Changes
        && !input.contains_key("id")
        && !command.get_name().starts_with("job_");
    // To replace words with nothing is to take them out.
    let is_replacing =
        input.get("replace").and_then(Json::as_str).is_some_and(|old| !old.is_empty());
    let kind = input.get("kind").and_then(Json::as_str);
    let is_folder = kind.is_some_and(|kind| kind.eq_ignore_ascii_case("folder"));
    for (name, json) in input {
        let long = name.replace('_', "-");
        let arg = properties(command).find(|arg| *arg.get_id() == name);
        let arg = arg.or_else(|| properties(command).find(|arg| arg.get_long() == Some(&long)));
        let Some(arg) = arg else {
            let known = properties(command).map(|arg| arg.get_id().to_string()).collect();
            return Err(super::InputError::UnknownProperty(UnknownName {
                what: Noun::new("property"),
                name,
                known,
            })
            .into());
        };
        let mut values = values(arg, json)?;
        // Models fill in what they do not need with "". Dropping it must not widen a change.
        let is_command = arg.is_positional() && values.len() > 1;
        values.retain(|value| {
            !value.is_empty()
                || arg.is_required_set()
                || is_sweeping
                || is_command
                || is_replacing && name == "with"
        });
        // The caller's working folder is not this process's.
        let is_path = arg.get_value_parser().type_id() == TypeId::of::<PathBuf>();
        if (is_path || is_folder && name == "location")
            && values.iter().any(|path| Path::new(path).is_relative())
        {
            return Err(Legacy::BadInput(format!("{name:?} must be an absolute path")).into());
        }
        match arg.get_long() {
            None => positional.push((arg.get_index(), values)),
            Some(long) if !is_flag(arg) => {
                flags.extend(values.iter().map(|value| format!("--{long}={value}")))
            }
            Some(long) => match &*values.concat().to_lowercase() {
                "true" => flags.push(format!("--{long}")),
                "false" | "" => {}
                _ => return Err(Legacy::BadInput(format!("{name:?} must be true or false")).into()),
            },
        }
    }
    positional.sort();
    let words = flags
        .into_iter()
        .chain(["--".to_owned()])
        .chain(positional.into_iter().flat_map(|(_, values)| values));
    command.clone().try_get_matches_from(words).map_err(|error| explain(command, &error))
}
