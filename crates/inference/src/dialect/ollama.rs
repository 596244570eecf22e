//! Ollama's own dialect, which streams lines of JSON.

use serde_json::{Value as Json, json};

use super::{Conversation, Piece, input_object, offer_functions, text, update_count};
use crate::{
    Call, Model, Prompt, Reply, Round, Tier,
    settings::{Profile, Thinking},
};

/// The least context that is asked for. Each other size has Ollama load the model again.
pub(crate) const LEAST_CONTEXT: u64 = 8192;

pub(super) fn body(model: &Model, prompt: &Prompt, profile: &Profile) -> Json {
    let context =
        (prompt.size() + u64::from(prompt.max_tokens)).next_power_of_two().max(LEAST_CONTEXT);
    let mut messages = Conversation::of(prompt, profile).into_messages();
    for round in &prompt.rounds {
        push_round(&mut messages, round);
    }
    let mut body = json!({
        "model": model.id,
        "messages": messages,
        "stream": true,
        // It would otherwise drop the start of a long prompt, and say nothing.
        "truncate": false,
        "options": { "num_ctx": context, "num_predict": prompt.max_tokens },
    });
    offer_functions(&mut body, prompt);
    if let Some(temperature) = profile.temperature_for(prompt.tier) {
        body["options"]["temperature"] = temperature.into();
    }
    if profile.thinking == Thinking::Toggle {
        body["think"] = (prompt.tier == Tier::Reason).into();
    }
    body
}

/// Adds the model's message with its tool calls, and a message for each result.
fn push_round(messages: &mut Vec<Json>, round: &Round) {
    let mut calls = Vec::new();
    for (call, _) in &round.calls {
        calls.push(json!({ "function": { "name": call.name, "arguments": input_object(call) } }));
    }
    messages.push(json!({ "role": "assistant", "content": round.text, "tool_calls": calls }));
    for (call, result) in &round.calls {
        messages.push(json!({ "role": "tool", "tool_name": call.name, "content": result }));
    }
}

pub(super) fn read<'a>(json: &'a Json, reply: &mut Reply) -> Piece<'a> {
    update_count(&mut reply.tokens.input, &json["prompt_eval_count"]);
    update_count(&mut reply.tokens.output, &json["eval_count"]);
    for call in json["message"]["tool_calls"].as_array().into_iter().flatten() {
        let function = &call["function"];
        let arguments = match &function["arguments"] {
            Json::Null => String::new(),
            arguments => arguments.to_string(),
        };
        reply.calls.push(Call {
            name: text(&function["name"]).into(),
            arguments,
            ..Call::default()
        });
    }
    reply.is_cut |= json["done_reason"] == "length";
    Piece { text: text(&json["message"]["content"]), is_last: json["done"] == true }
}
