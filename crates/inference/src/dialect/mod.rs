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

/// A prompt's messages, up to its first tool call, in the form that suits one model.
struct Conversation {
    /// The system prompt, unless there is none or it is part of the first turn.
    system: Option<String>,
    turns: Vec<Json>,
}

impl Conversation {
    fn of(prompt: &Prompt, profile: &Profile) -> Self {
        let instructions = &prompt.system;
        let mut system = match profile.structure {
            _ if instructions.is_empty() => None,
            Structure::Markdown => Some(format!("# Instructions\n\n{instructions}")),
            Structure::Xml => Some(format!("<instructions>\n{instructions}\n</instructions>")),
            Structure::Plain => Some(instructions.clone()),
        };
        // A model that takes no system prompt gets it at the start of the first message.
        let mut preamble = if profile.system == SystemPlace::Omit { system.take() } else { None };
        let mut user_turn = |message: &str| match preamble.take() {
            Some(preamble) => turn("user", &format!("{preamble}\n\n{message}")),
            None => turn("user", message),
        };
        let mut turns = Vec::new();
        for (message, answer) in &prompt.history {
            turns.push(user_turn(message));
            turns.push(turn("assistant", answer));
        }
        turns.push(user_turn(&prompt.message));
        Self { system, turns }
    }

    /// The turns with the system prompt as the first, as OpenAI and Ollama take them.
    fn into_messages(self) -> Vec<Json> {
        let mut messages = self.turns;
        if let Some(system) = self.system {
            messages.insert(0, turn("system", &system));
        }
        messages
    }
}

fn turn(role: &str, content: &str) -> Json {
    json!({ "role": role, "content": content })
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

/// A call's input as it is sent back in later requests. Servers refuse one that is no object.
fn input_object(call: &Call) -> Json {
    call.input().unwrap_or_default().into()
}

/// The string that `json` is, or else an empty one.
fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// Sets `count` to `json`, if that is a number.
fn update_count(count: &mut u64, json: &Json) {
    *count = json.as_u64().unwrap_or(*count);
}

/// What an error's body says, in whichever shape its server has.
pub(crate) fn error_message(json: &Json) -> Option<&str> {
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

    /// The data in one `line` of a stream, if it has any. Ollama sends bare lines of JSON, and the
    /// others send server-sent events.
    pub(crate) fn data_in(self, line: &str) -> Option<&str> {
        let data = if self == Self::Ollama { line } else { line.strip_prefix("data:")? };
        Some(data.trim()).filter(|data| !data.is_empty())
    }

    /// Reads one piece of a stream, and adds its tool calls and token counts to `reply`.
    pub(crate) fn read<'a>(self, json: &'a Json, reply: &mut Reply) -> Piece<'a> {
        match self {
            Self::Ollama => ollama::read(json, reply),
            Self::OpenAi => openai::read(json, reply),
            Self::Anthropic => anthropic::read(json, reply),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Provider;

    fn body(provider: Provider, profile: &Profile) -> Json {
        let model = Model::at(provider, provider.dialect(), provider.url().unwrap()).unwrap();
        let prompt = Prompt { system: "Be brief.".into(), ..Prompt::bare("Hello", 10) };
        let (_, body) = provider.dialect().request(&model, &prompt, profile);
        body
    }

    #[test]
    fn the_system_prompt_goes_where_the_dialect_and_the_profile_want_it() {
        let mut profile = Profile::default();
        let expected = json!([turn("system", "Be brief."), turn("user", "Hello")]);
        assert_eq!(body(Provider::OpenAi, &profile)["messages"], expected);
        let anthropic = body(Provider::Anthropic, &profile);
        assert_eq!(anthropic["system"], "Be brief.");
        assert_eq!(anthropic["messages"], json!([turn("user", "Hello")]));

        profile.system = SystemPlace::Omit;
        let expected = json!([turn("user", "Be brief.\n\nHello")]);
        assert_eq!(body(Provider::Ollama, &profile)["messages"], expected);
    }

    #[test]
    fn streamed_tool_calls_are_joined_by_id_or_else_by_index() {
        let mut reply = Reply::default();
        for piece in [
            json!({ "index": 0, "id": "a", "function": { "name": "read", "arguments": "{" } }),
            json!({ "index": 0, "function": { "arguments": "}" } }),
            json!({ "index": 0, "id": "b", "function": { "name": "list", "arguments": "[" } }),
            json!({ "index": 0, "id": "b", "function": { "arguments": "]" } }),
        ] {
            let chunk = json!({ "choices": [{ "delta": { "tool_calls": [piece] } }] });
            assert!(!Dialect::OpenAi.read(&chunk, &mut reply).is_last);
        }
        let calls: Vec<_> =
            reply.calls.iter().map(|call| (&*call.name, &*call.arguments)).collect();
        assert_eq!(calls, [("read", "{}"), ("list", "[]")]);
    }
}
