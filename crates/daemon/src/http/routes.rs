//! What each path does.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, Path, Query, Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use meshnode_clients::Tools;
use meshnode_identity::did;
use meshnode_operations::{
    api::{self, Answer, Object},
    ops,
};
use meshnode_session::Caller;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::{Value, json};

use super::{
    MAX_BODY_BYTES, Site,
    body::Body,
    dashboard,
    error::RequestError,
    error_response::{ErrorResponse, RouteResult},
    events,
    guard::{self, Admitted, CHOICES},
    openapi, skyla,
};
use crate::mcp;

/// A query's names and values, in order. A name may be repeated.
type QueryPairs = Query<Vec<(String, String)>>;

/// Every route. A layer guards only the routes above it.
pub(super) fn all(site: Arc<Site>) -> Router {
    Router::new()
        .route("/api/v1/household/agents", get(agents))
        .route("/api/agents", get(agents).post(agents))
        .route("/api/process", post(skyla::process))
        .route("/api/claude", post(skyla::consensus))
        .route("/status", get(status))
        .route("/consciousness", get(consciousness))
        .route("/health", get(health))
        .route("/openapi.json", get(openapi_document))
        .route("/api/v1/stream", get(events::stream))
        .route("/api/v1/{operation}", get(operation).post(operation))
        .route("/api/verify", post(verify))
        .route("/api/state/{id}", get(state))
        .route("/mcp", any(serve_mcp))
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || ErrorResponse::from(RequestError::NoSuchPath))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn_with_state(site.clone(), guard::token_only))
        .route("/ping", get(async || Json(json!({ "pong": true, "pid": std::process::id() }))))
        .merge(dashboard::routes())
        .layer(from_fn_with_state(site.clone(), guard::own_site_only))
        .route("/agents/{name}/did.json", get(did_document))
        .with_state(site)
}

impl Site {
    /// Runs the operation called `name` for `caller`, and responds with its output.
    pub(super) async fn call(
        &self,
        caller: Caller,
        name: &str,
        input: Object,
    ) -> RouteResult<Response> {
        let entry = api::find(name)?;
        let Answer { output, left_out } =
            self.pool.run_entry(entry, caller, move |session| entry.answer(session, input)).await?;
        // A body that is a bare list has no room for the count.
        let header = (left_out > 0).then(|| [("meshnode-left-out", left_out.to_string())]);
        Ok((header, Json(output)).into_response())
    }
}

async fn wrong_method(method: Method) -> impl IntoResponse {
    (StatusCode::METHOD_NOT_ALLOWED, ErrorResponse::from(RequestError::WrongMethod(method)))
}

async fn openapi_document() -> RouteResult<Json<Value>> {
    Ok(Json(openapi::document()?))
}

async fn status(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
) -> RouteResult<Response> {
    site.call(caller, "status", Object::new()).await
}

async fn agents(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
) -> RouteResult<Response> {
    site.call(caller, "agents", Object::new()).await
}

async fn consciousness(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
) -> RouteResult<Response> {
    site.call(caller, "consciousness", Object::new()).await
}

/// Runs any operation by its name. Its input is the body's object together with the query.
async fn operation(
    State(site): State<Arc<Site>>,
    Extension(Admitted { mut caller, .. }): Extension<Admitted>,
    method: Method,
    Path(name): Path<String>,
    Query(query): QueryPairs,
    body: Body,
) -> RouteResult<Response> {
    let mut input = body.object()?;
    let entry = api::find(&name)?;
    if query.iter().any(|(property, _)| property == "stack") {
        entry.check_chosen_stack()?;
    }
    for (property, value) in query {
        // The guard has made the choices part of the caller.
        if !CHOICES.contains(&property.as_str()) {
            add_to_input(&mut input, property, value);
        }
    }
    if method != Method::POST {
        if !entry.declared.effect.can_only_read() {
            return Err(RequestError::NeedsPost { operation: entry.name }.into());
        }
        caller.is_read_only = true;
    }
    site.call(caller, entry.name, input).await
}

/// Sets `property` to `value`. A property that is given again becomes a list.
fn add_to_input(input: &mut Object, property: String, value: String) {
    match input.entry(property).or_insert(Value::Null) {
        absent @ Value::Null => *absent = value.into(),
        Value::Array(items) => items.push(value.into()),
        single => *single = json!([single, value]),
    }
}

async fn health(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
) -> Json<Value> {
    let problems = site.shared.problems.borrow().clone();
    let is_member = site.shared.home_state.borrow().is_member;
    let mut health = json!({ "ok": problems.is_empty() && is_member, "member": is_member });
    // A backend's address may hold a password.
    if caller.is_owner() {
        health["problems"] = json!(problems);
    }
    Json(health)
}

/// Gives an agent's mesh document. Without a token, a private agent cannot be told from none.
async fn did_document(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> RouteResult<Json<Value>> {
    let _turn = site.anonymous_turn.lock().await;
    let found =
        site.pool.run(site.daemon.clone(), move |session| ops::mesh_document(session, &name)).await;

    // A proxy may pass on the host name that the document is known by, which is then not foreign.
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let requested_site = format!("https://{}/", host.to_lowercase());
    let own_address = found.as_ref().ok().and_then(|shown| did::address(&shown.did));
    let is_at_own_address = own_address.is_some_and(|url| url.starts_with(&requested_site));
    if !is_at_own_address && guard::is_foreign(&headers, site.address.ip()) {
        return Err(RequestError::ForeignSite.into());
    }
    let shown = found.map_err(|_| RequestError::NoSuchPath)?;
    Ok(Json(json!(shown.document)))
}

/// Checks an exported proof, one event, or the whole home.
async fn verify(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
    headers: HeaderMap,
    body: Body,
) -> RouteResult<Response> {
    let content_type = headers.get(header::CONTENT_TYPE);
    if content_type.is_some_and(|content_type| content_type == "application/cbor") {
        let check = ops::CheckProof(body.0.into());
        let verdict = site.pool.run(caller, |session| session.call(check)).await?;
        return Ok(Json(json!(verdict)).into_response());
    }
    let input = body.object()?;
    let name = if input.is_empty() { "verify" } else { "verify_event" };
    site.call(caller, name, input).await
}

/// Gives a memory by its id, or an agent's status by its name.
async fn state(
    State(site): State<Arc<Site>>,
    Extension(Admitted { mut caller, .. }): Extension<Admitted>,
    Path(id_or_name): Path<String>,
) -> RouteResult<Response> {
    if let Ok(id) = id_or_name.parse() {
        let show = ops::Show { id, peek: true, at: None };
        let memory = site.pool.run(caller, |session| session.call(show)).await?;
        return Ok(Json(json!(memory)).into_response());
    }
    let agent = id_or_name;
    let is_own =
        caller.agent.as_ref().is_some_and(|own| own.to_lowercase() == agent.to_lowercase());
    if !is_own {
        caller.require_owner()?;
    }
    caller.agent = Some(agent);
    site.call(caller, "status", Object::new()).await
}

/// Serves MCP. Each request stands alone, so a token that is revoked ends its conversation.
async fn serve_mcp(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
    Query(query): QueryPairs,
    request: Request,
) -> RouteResult<Response> {
    let sets: Vec<String> =
        query.into_iter().filter(|(name, _)| name == "tools").map(|(_, sets)| sets).collect();
    let tools =
        sets.join(",").parse::<Tools>().map_err(|why| RequestError::BadTools(why.to_string()))?;
    let caller = Caller { front: caller.front.replacen("http", "mcp", 1), ..caller };
    let server = mcp::Server::new(site.pool.clone(), caller, tools);
    // The guard has checked the host.
    let settings = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_BODY_BYTES);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, settings);
    Ok(service.handle(request).await.into_response())
}
