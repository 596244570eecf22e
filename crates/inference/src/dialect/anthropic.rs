//! Anthropic's messages.

use serde_json::{Value as Json, json};

use super::{Conversation, Piece, input_object, text, update_count};
use crate::{
    Call, Model, Prompt, Reply, Round, Tier, Tool,
    settings::{Profile, Thinking},
};

pub(super) fn body(model: &Model, prompt: &Prompt, profile: &Profile) -> Json {
    let Conversation { system, mut turns } = Conversation::of(prompt, profile);
    for round in &prompt.rounds {
        turns.extend(round_turns(round));
    }
    let mut body = json!({
        "model": model.id,
        "messages": turns,
        "stream": true,
        "max_tokens": prompt.max_tokens,
    });
    if let Some(system) = system {
        body["system"] = system.into();
    }
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool_definition).collect();
    }
    // To think after a tool call, the model would need its earlier thoughts sent back.
    if profile.thinking == Thinking::Budget
        && prompt.tier == Tier::Reason
        && prompt.rounds.is_empty()
    {
        body["thinking"] = json!({ "type": "enabled", "budget_tokens": profile.thinking_tokens });
        body["max_tokens"] = prompt.max_tokens.saturating_add(profile.thinking_tokens).into();
    } else if let Some(temperature) = profile.temperature_for(prompt.tier) {
        body["temperature"] = temperature.into();
    }
    body
}

fn tool_definition(tool: &Tool) -> Json {
    json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters })
}

/// The model's turn with its tool calls, and the user's turn with their results.
fn round_turns(round: &Round) -> [Json; 2] {
    let mut said = Vec::new();
    let mut results = Vec::new();
    if !round.text.trim().is_empty() {
        said.push(json!({ "type": "text", "text": round.text }));
    }
    for (call, result) in &round.calls {
        let input = input_object(call);
        said.push(json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": input }));
        results.push(json!({ "type": "tool_result", "tool_use_id": call.id, "content": result }));
    }
    [json!({ "role": "assistant", "content": said }), json!({ "role": "user", "content": results })]
}

pub(super) fn read<'a>(json: &'a Json, reply: &mut Reply) -> Piece<'a> {
    for usage in [&json["message"]["usage"], &json["usage"]] {
        update_count(&mut reply.tokens.input, &usage["input_tokens"]);
        update_count(&mut reply.tokens.output, &usage["output_tokens"]);
    }
    let block = &json["content_block"];
    if block["type"] == "tool_use" {
        reply.calls.push(Call {
            id: text(&block["id"]).into(),
            name: text(&block["name"]).into(),
            ..Call::default()
        });
    } else if let Some(call) = reply.calls.last_mut() {
        call.arguments += text(&json["delta"]["partial_json"]);
    }
    reply.is_cut |= json["delta"]["stop_reason"] == "max_tokens";
    Piece { text: text(&json["delta"]["text"]), is_last: json["type"] == "message_stop" }
}
