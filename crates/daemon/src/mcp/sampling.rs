//! Having the client's own model answer a prompt.
#![expect(deprecated, reason = "clients that open with `initialize` still offer sampling")]

use std::{sync::Arc, time::Duration};

use meshnode_inference::{Failure, Prompt};
use meshnode_session::Sampler;
use rmcp::{
    RoleServer,
    model::{CreateMessageRequestParams, SamplingMessage},
    service::RequestContext,
};
use serde_json::json;
use tokio::runtime::Handle;

/// A client may ask its user first.
const PATIENCE: Duration = Duration::from_secs(300);

/// One for a thread other than the server's, if the client of `request` offers that.
pub(super) fn sampler(request: &RequestContext<RoleServer>) -> Option<Sampler> {
    request.client_capabilities()?.sampling?;
    let (peer, runtime) = (request.peer.clone(), Handle::current());
    Some(Arc::new(move |prompt: &Prompt| {
        let ask = CreateMessageRequestParams::new(
            vec![SamplingMessage::user_text(&prompt.message)],
            prompt.max_tokens,
        );
        let reply = runtime
            .block_on(async { tokio::time::timeout(PATIENCE, peer.create_message(ask)).await });
        let reply = reply
            .map_err(|_| Failure::Silent(PATIENCE))?
            .map_err(|why| Failure::Unreachable(why.to_string()))?;
        let content = json!(reply.message.content);
        content.get(0).unwrap_or(&content)["text"].as_str().map(str::to_owned).ok_or(Failure::Empty)
    }))
}
