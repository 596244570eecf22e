//! The dashboard's files, which hold no data and need no token, and the way in.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, header},
    routing::{get, post},
};
use meshnode_error::Result;
use meshnode_operations::{Legacy, control::Outlook};
use serde_json::{Value, json};

use super::{NAME, Site, guard, guard::Reply};
use crate::shared::Shared;

/// Nothing but these files is loaded or run, and no string can be made into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($sort:literal: $($name:literal)+;)+) => {
        [$($((
            concat!("/dashboard/", $name),
            $sort,
            include_str!(concat!("../../dashboard/", $name)),
        ),)+)+]
    };
}

pub(super) fn routes() -> Router<Arc<Site>> {
    let page = ("/", "text/html; charset=utf-8", include_str!("../../dashboard/index.html"));
    let parts = files! {
        "image/svg+xml": "icon.svg";
        "text/css": "style.css";
        "text/javascript": "api.js" "elements.js" "graph.js" "live.js" "main.js" "pages/code.js"
            "pages/conversations.js" "pages/household.js" "pages/identity.js" "pages/jobs.js"
            "pages/memory.js" "pages/timeline.js" "pages/waiting.js";
    };
    let mut router = Router::new().route("/dashboard/session", post(sign_in));
    for (path, sort, text) in parts.into_iter().chain([page]) {
        let headers = [(header::CONTENT_TYPE, sort), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router = router.route(path, get((headers, text)));
    }
    router
}

async fn sign_in(State(site): State<Arc<Site>>, headers: HeaderMap) -> Reply<Json<Value>> {
    let session = site.shared.sessions().sign_in(guard::bearer(&headers)?);
    Ok(Json(json!({ "session": session.ok_or(Legacy::NoToken)? })))
}

/// A link that signs in, waiting a little if the daemon is just starting to serve.
pub async fn link(shared: &Shared, outlook: Outlook) -> Result<String> {
    let mut served = shared.http.subscribe();
    let ready =
        tokio::time::timeout(Duration::from_secs(2), served.wait_for(Option::is_some)).await;
    let Some(url) = ready.ok().and_then(|url| url.ok()?.clone()) else {
        let why = shared.problems.borrow().get(NAME).cloned();
        return Err(Legacy::Daemon(format!(
            "{}; `meshnode daemon restart --http 127.0.0.1:PORT` takes another port",
            why.as_deref().unwrap_or("the daemon does not serve HTTP")
        ))
        .into());
    };
    // Browsers refuse the address that stands for every interface.
    let url = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
    Ok(format!("{url}/#code={}", shared.sessions().invite(outlook)))
}
