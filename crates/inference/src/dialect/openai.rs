//! OpenAI's chat completions, which most servers speak.

use serde_json::{Value as Json, json};

use super::{Conversation, Piece, input_object, offer_functions, text, update_count};
use crate::{
    Call, Model, Prompt, Provider, Reply, Round, Tier,
    settings::{Profile, Thinking},
};

pub(super) fn body(model: &Model, prompt: &Prompt, profile: &Profile) -> Json {
    // OpenAI's reasoning models refuse the older name, and many other servers ignore the newer.
    let limit_field =
        if model.provider == Provider::OpenAi { "max_completion_tokens" } else { "max_tokens" };
    let mut messages = Conversation::of(prompt, profile).into_messages();
    for round in &prompt.rounds {
        push_round(&mut messages, round);
    }
    let mut body = json!({
        "model": model.id,
        "messages": messages,
        "stream": true,
        "stream_options": { "include_usage": true },
        limit_field: prompt.max_tokens,
    });
    offer_functions(&mut body, prompt);
    if let Some(effort) = &profile.reasoning_effort {
        body["reasoning_effort"] = effort.as_str().into();
    }
    if model.provider != Provider::Moonshot
        && let Some(temperature) = profile.temperature_for(prompt.tier)
    {
        body["temperature"] = temperature.into();
    }
    if profile.thinking == Thinking::Toggle && model.provider == Provider::LlamaCpp {
        body["chat_template_kwargs"] = json!({ "enable_thinking": prompt.tier == Tier::Reason });
    }
    body
}

/// Adds the model's message with its tool calls, and a message for each result.
fn push_round(messages: &mut Vec<Json>, round: &Round) {
    let mut calls = Vec::new();
    for (call, _) in &round.calls {
        let function = json!({ "name": call.name, "arguments": input_object(call).to_string() });
        calls.push(json!({ "id": call.id, "type": "function", "function": function }));
    }
    messages.push(json!({ "role": "assistant", "content": round.text, "tool_calls": calls }));
    for (call, result) in &round.calls {
        messages.push(json!({ "role": "tool", "tool_call_id": call.id, "content": result }));
    }
}

/// Adds one `piece` of a streamed tool call to the call that it continues, or starts a new call.
fn read_call_piece(piece: &Json, calls: &mut Vec<Call>) {
    let id = text(&piece["id"]);
    let function = &piece["function"];
    // The id counts before the index: some servers give every call the index 0, and some repeat a
    // call's id in each piece.
    let continued = if !id.is_empty() {
        calls.iter_mut().find(|call| call.id == id)
    } else if let Some(index) = piece["index"].as_u64() {
        calls.get_mut(index as usize)
    } else {
        calls.last_mut()
    };
    match continued {
        Some(call) => call.arguments += text(&function["arguments"]),
        None => calls.push(Call {
            id: id.into(),
            name: text(&function["name"]).into(),
            arguments: text(&function["arguments"]).into(),
        }),
    }
}

pub(super) fn read<'a>(json: &'a Json, reply: &mut Reply) -> Piece<'a> {
    let choice = &json["choices"][0];
    update_count(&mut reply.tokens.input, &json["usage"]["prompt_tokens"]);
    update_count(&mut reply.tokens.output, &json["usage"]["completion_tokens"]);
    for piece in choice["delta"]["tool_calls"].as_array().into_iter().flatten() {
        read_call_piece(piece, &mut reply.calls);
    }
    reply.is_cut |= choice["finish_reason"] == "length";
    Piece {
        text: text(&choice["delta"]["content"]),
        is_last: !text(&choice["finish_reason"]).is_empty(),
    }
}
