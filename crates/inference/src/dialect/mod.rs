//! Turning a prompt into each dialect's request, and its stream into an answer.

mod anthropic;
pub(crate) mod ollama;
mod openai;

use serde_json::{Value as Json, json};

use crate::{
    Call, Dialect, Model, Prompt, Reply,
    settings::{Profile, Structure, SystemPlace},
};

/// What one piece of a stream holds, besides counts.
pub(crate) struct Piece<'a> {
    pub text: &'a str,
    pub is_last: bool,
}

/// The system prompt in the form that suits the model, and the turns that follow it.
fn adapt(prompt: &Prompt, profile: &Profile) -> (Option<String>, Vec<Json>) {
    let mut system =
        Some(&prompt.system).filter(|it| !it.is_empty()).map(|system| match profile.structure {
            Structure::Markdown => format!("# Instructions\n\n{system}"),
            Structure::Xml => format!("<instructions>\n{system}\n</instructions>"),
            Structure::Plain => system.clone(),
        });
    let history = prompt
        .history
        .iter()
        .flat_map(|(message, answer)| [("user", message), ("assistant", answer)]);
    let turns = history.chain([("user", &prompt.message)]).map(|(role, text)| {
        let before = system.take_if(|_| profile.system == SystemPlace::Omit);
        json!({ "role": role, "content": before.map_or(text.clone(), |system| format!("{system}\n\n{text}")) })
    });
    let turns = turns.collect();
    (system, turns)
}

fn with_system((system, turns): (Option<String>, Vec<Json>)) -> Vec<Json> {
    system
        .map(|text| json!({ "role": "system", "content": text }))
        .into_iter()
        .chain(turns)
        .collect()
}

/// Offers the tools as OpenAI and Ollama take them.
fn offer_functions(body: &mut Json, prompt: &Prompt) {
    if !prompt.tools.is_empty() {
        body["tools"] = prompt
            .tools
            .iter()
            .map(|tool| json!({ "type": "function", "function": tool }))
            .collect();
    }
}

/// A call's input as it is told back. Servers refuse one that is no object.
fn told_back(call: &Call) -> Json {
    call.input().unwrap_or_default().into()
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// Sets `count`, if `json` is one.
fn count(count: &mut u64, json: &Json) {
    *count = json.as_u64().unwrap_or(*count);
}

/// What an error's body says, in whichever shape its server has.
pub(crate) fn complaint(json: &Json) -> Option<&str> {
    [&json["error"]["message"], &json["error"], &json["detail"], &json["message"]]
        .into_iter()
        .find_map(Json::as_str)
}

impl Dialect {
    /// The path to post to, and the body.
    pub(crate) fn request(
        self,
        model: &Model,
        prompt: &Prompt,
        profile: &Profile,
    ) -> (&'static str, Json) {
        match self {
            Self::Ollama => ("/api/chat", ollama::body(model, prompt, profile)),
            Self::OpenAi => ("/chat/completions", openai::body(model, prompt, profile)),
            Self::Anthropic => ("/messages", anthropic::body(model, prompt, profile)),
        }
    }

    /// Reads one piece, and notes its counts in `reply`.
    pub(crate) fn read<'a>(self, json: &'a Json, reply: &mut Reply) -> Piece<'a> {
        match self {
            Self::Ollama => ollama::read(json, reply),
            Self::OpenAi => openai::read(json, reply),
            Self::Anthropic => anthropic::read(json, reply),
        }
    }
}
