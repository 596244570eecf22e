//! Having the client's own model answer a prompt.
#![expect(deprecated, reason = "clients that open with `initialize` still offer sampling")]

use std::{sync::Arc, time::Duration};

use meshnode_inference::{Failure, Prompt};
use meshnode_session::Sampler;
use rmcp::{
    Peer, RoleServer,
    model::{CreateMessageRequestParams, SamplingMessage},
    service::RequestContext,
};
use serde_json::json;
use tokio::runtime::Handle;

/// How long the client gets to answer. It may ask its user first.
const TIMEOUT: Duration = Duration::from_secs(300);

/// A sampler for the client of `request`, if the client offers that. The sampler blocks, so call it
/// on a thread other than the server's.
pub(super) fn sampler(request: &RequestContext<RoleServer>) -> Option<Sampler> {
    request.client_capabilities()?.sampling?;
    let client = request.peer.clone();
    let runtime = Handle::current();
    Some(Arc::new(move |prompt: &Prompt| runtime.block_on(sample(&client, prompt))))
}

async fn sample(client: &Peer<RoleServer>, prompt: &Prompt) -> Result<String, Failure> {
    let messages = vec![SamplingMessage::user_text(&prompt.message)];
    let request = CreateMessageRequestParams::new(messages, prompt.max_tokens);
    let reply = match tokio::time::timeout(TIMEOUT, client.create_message(request)).await {
        Ok(Ok(reply)) => reply,
        Ok(Err(why)) => return Err(Failure::Unreachable(why.to_string())),
        Err(_elapsed) => return Err(Failure::Silent(TIMEOUT)),
    };
    // The content is one block, or a list of them.
    let content = json!(reply.message.content);
    let first_block = content.get(0).unwrap_or(&content);
    let text = first_block["text"].as_str().ok_or(Failure::Empty)?;
    Ok(text.to_owned())
}
