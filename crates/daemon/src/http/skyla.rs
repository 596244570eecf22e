//! The routes that take and give the shapes of Skyla's API.
//!
//! Skyla's clients send their own identity vector as `currentState`. That is ignored, since the
//! vector here is the log's.

use std::sync::Arc;

use axum::{Extension, Json, extract::State, response::Response};
use meshnode_error::Result;
use meshnode_inference::consensus::Integrity;
use meshnode_memory::timestamp;
use meshnode_operations::{
    api::{self, Object},
    ops::{Answered, Ask, ExchangeEntry, ReadyKey, ShowIdentity},
};
use meshnode_session::Session;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Site, body::Body, error::RequestError, error_response::RouteResult, guard::Admitted};

/// Runs `identity_process`, whose `text` Skyla calls `input`.
pub(super) async fn process(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
    body: Body,
) -> RouteResult<Response> {
    let mut input = Object::new();
    for (name, value) in body.object()? {
        match name.as_str() {
            "currentState" | "sessionId" => continue,
            "input" => input.insert("text".to_owned(), value),
            _ => input.insert(name, value),
        };
    }
    if !input.contains_key("text") {
        return Err(RequestError::MissingInput.into());
    }
    site.call(caller, "identity_process", input).await
}

/// The body of a request to `/api/claude`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConsensusRequest {
    input: String,
    /// The conversation's name.
    session_id: Option<String>,
    #[serde(default)]
    models: Vec<String>,
}

/// Puts a question to several models, and gives their consensus.
pub(super) async fn consensus(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
    body: Body,
) -> RouteResult<Json<Value>> {
    let entry = api::find("ask")?;
    let request =
        serde_json::from_value(body.object()?.into()).map_err(RequestError::InvalidBody)?;
    entry.declared.check(&caller)?;
    let answer = site.pool.run_entry(entry, caller, |session| answer(session, request)).await?;
    Ok(Json(answer))
}

fn answer(session: &mut Session, request: ConsensusRequest) -> Result<Value> {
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

    let (integrity, reason) = match &comparison {
        Some(comparison) => (comparison.integrity, comparison.reason),
        None => (Integrity::Medium, ""),
    };
    let response = match integrity {
        Integrity::Low => request_for_clarity(&exchange),
        Integrity::Medium | Integrity::High => exchange.answer.text.clone(),
    };
    let models: Vec<_> = exchange.answers.iter().map(|answer| &answer.model).collect();
    Ok(json!({
        "success": true,
        "response": response,
        "integrity": integrity,
        "note": reason,
        "responses": exchange.answers,
        "metadata": {
            "model": exchange.answer.model,
            "tokens": exchange.answer.tokens.output,
            "integrityScore": score(integrity),
            "consensusStrength": score(integrity),
            "divergenceMetrics": comparison.map(|comparison| comparison.metrics),
            "identityVector": vector,
            "enhancedProof": {
                "timestamp": timestamp::instant(exchange.time).to_string(),
                "modelsUsed": models,
                "verificationHash": event,
            },
            "contextMemory": format!("{remembered} exchanges remembered"),
        },
    }))
}

/// A number in the matching one of Skyla's bands, which are below 0.5, up to 0.8, and above.
fn score(integrity: Integrity) -> f64 {
    match integrity {
        Integrity::Low => 0.25,
        Integrity::Medium => 0.65,
        Integrity::High => 0.9,
    }
}

/// The response when the models disagree: each one's answer, and then a question.
fn request_for_clarity(exchange: &ExchangeEntry) -> String {
    let mut text = String::new();
    for answer in &exchange.answers {
        let model = answer.model.as_deref().unwrap_or_default();
        text += &format!("{model}: {}\n\n", answer.text);
    }
    text + "These are at odds. Can you say more of what you need?"
}
