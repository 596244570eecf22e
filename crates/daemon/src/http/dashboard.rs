//! The dashboard's files, which hold no data and need no token, and the way in.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, header},
    routing::{get, post},
};
use meshnode_error::Result;
use meshnode_operations::control::{DaemonError, Outlook};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{NAME, Site, error_response::RouteResult, guard};
use crate::shared::Shared;

/// The content security policy. Nothing but these files is loaded or run, and no string can be made into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

/// How long a request for a link waits for a daemon that is just starting to serve.
const SERVING_WAIT: Duration = Duration::from_secs(2);

/// A file that is built into the program.
struct Asset {
    path: &'static str,
    content_type: &'static str,
    text: &'static str,
}

/// The [`Asset`] for the file at `dashboard/$name`.
macro_rules! asset {
    ($name:literal, $content_type:expr) => {
        Asset {
            path: concat!("/dashboard/", $name),
            content_type: $content_type,
            text: include_str!(concat!("../../dashboard/", $name)),
        }
    };
}

const SCRIPT: &str = "text/javascript";
const ASSETS: &[Asset] = &[
    Asset { path: "/", ..asset!("index.html", "text/html; charset=utf-8") },
    asset!("icon.svg", "image/svg+xml"),
    asset!("style.css", "text/css"),
    asset!("api.js", SCRIPT),
    asset!("elements.js", SCRIPT),
    asset!("graph.js", SCRIPT),
    asset!("live.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("pages/code.js", SCRIPT),
    asset!("pages/conversations.js", SCRIPT),
    asset!("pages/household.js", SCRIPT),
    asset!("pages/identity.js", SCRIPT),
    asset!("pages/jobs.js", SCRIPT),
    asset!("pages/memory.js", SCRIPT),
    asset!("pages/timeline.js", SCRIPT),
    asset!("pages/waiting.js", SCRIPT),
];

pub(super) fn routes() -> Router<Arc<Site>> {
    let mut router = Router::new().route("/dashboard/session", post(sign_in));
    for asset in ASSETS {
        let headers =
            [(header::CONTENT_TYPE, asset.content_type), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router = router.route(asset.path, get((headers, asset.text)));
    }
    router
}

/// Trades a link's code for a session secret.
async fn sign_in(State(site): State<Arc<Site>>, headers: HeaderMap) -> RouteResult<Json<Value>> {
    let code = guard::bearer(&headers)?;
    let secret = site
        .shared
        .sign_ins()
        .sign_in(code)
        .ok_or(meshnode_operations::ops::TokenError::Unknown)?;
    Ok(Json(json!({ "session": secret })))
}

/// Makes a link that signs in to the dashboard.
pub(crate) async fn link(shared: &Shared, outlook: Outlook) -> Result<String> {
    let url = served_url(shared).await?;
    // Browsers refuse the address that stands for every interface.
    let url = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
    let code = shared.sign_ins().new_code(outlook);
    Ok(format!("{url}/#code={code}"))
}

async fn served_url(shared: &Shared) -> Result<String, DaemonError> {
    let mut served = shared.http.subscribe();
    if let Ok(Ok(ready)) = timeout(SERVING_WAIT, served.wait_for(Option::is_some)).await
        && let Some(url) = &*ready
    {
        return Ok(url.clone());
    }
    let problems = shared.problems.borrow();
    let why = problems.get(NAME).map_or("the daemon does not serve HTTP", String::as_str);
    Err(DaemonError::Failed(format!(
        "{why}; `meshnode daemon restart --http 127.0.0.1:PORT` takes another port"
    )))
}
