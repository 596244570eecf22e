//! A consensus, in the shape of Skyla's `/api/claude`.

use meshnode_error::Result;
use meshnode_inference::consensus::Integrity;
use meshnode_operations::ops::{Answered, Ask, ReadyKey, ShowIdentity};
use meshnode_session::Session;
use serde::Deserialize;
use serde_json::{Value, json};

/// Its `currentState` is ignored, since the vector is the log's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    input: String,
    session_id: Option<String>,
    #[serde(default)]
    models: Vec<String>,
}

pub(super) fn answer(session: &mut Session, request: Request) -> Result<Value> {
    let mut ask = Ask {
        text: request.input,
        conversation: request.session_id,
        consensus: true,
        ..Ask::default()
    };
    ask.choice.models = request.models;
    session.call(ReadyKey { secret: false })?;
    let vector = session.call(ShowIdentity)?.vector.vector;
    let Answered { exchange, event, comparison, remembered, .. } = session.call(ask)?;
    let (integrity, reason) =
        comparison.as_ref().map_or((Integrity::Medium, ""), |it| (it.integrity, it.reason));
    // Skyla's bands are below 0.5, up to 0.8, and above.
    let score = [0.25, 0.65, 0.9][integrity as usize];
    let all = exchange
        .answers
        .iter()
        .map(|it| format!("{}: {}\n\n", it.model.as_deref().unwrap_or_default(), it.text));
    let clarify =
        || String::from_iter(all) + "These are at odds. Can you say more of what you need?";
    Ok(json!({
        "success": true,
        "response": if integrity == Integrity::Low { clarify() } else { exchange.answer.text.clone() },
        "integrity": integrity,
        "note": reason,
        "responses": exchange.answers,
        "metadata": {
            "model": exchange.answer.model,
            "tokens": exchange.answer.tokens.output,
            "integrityScore": score,
            "consensusStrength": score,
            "divergenceMetrics": comparison.map(|it| it.metrics),
            "identityVector": vector,
            "enhancedProof": {
                "timestamp": meshnode_memory::timestamp::instant(exchange.time).to_string(),
                "modelsUsed": Vec::from_iter(exchange.answers.iter().map(|it| &it.model)),
                "verificationHash": event,
            },
            "contextMemory": format!("{remembered} exchanges remembered"),
        },
    }))
}
