//! What each path does.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, Path, Query, Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use meshnode_error::Result;
use meshnode_identity::did;
use meshnode_operations::{
    Legacy,
    api::{self, Answer},
    ops,
};
use meshnode_session::{AccessError, Authority, Caller};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::{Map, Value, json};

use super::{
    MAX_BODY_BYTES, Site, dashboard, events,
    guard::{self, Admitted, CHOICES, Failure, Reply},
    openapi, skyla,
};
use crate::mcp;

type Pairs = Query<Vec<(String, String)>>;

/// A whole body, or a refusal in the form of every other.
struct Body(Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        Bytes::from_request(request, state).await.map(Self).map_err(|why| {
            let error = Legacy::BadInput("the body is cut short, or over 16 MiB".to_owned());
            (why.status(), Failure::from(error)).into_response()
        })
    }
}

pub(super) fn all(site: Arc<Site>) -> Router {
    let status = |site, admitted| call(site, admitted, "status".to_owned(), Map::new());
    let agents = |site, admitted| call(site, admitted, "agents".to_owned(), Map::new());
    Router::new()
        .route("/api/v1/household/agents", get(agents))
        .route("/api/agents", get(agents).post(agents))
        .route("/api/process", post(process))
        .route("/api/claude", post(consensus))
        .route("/status", get(status))
        .route(
            "/consciousness",
            get(|site, admitted| call(site, admitted, "consciousness".to_owned(), Map::new())),
        )
        .route("/health", get(health))
        .route("/openapi.json", get(async || Json(openapi::document())))
        .route("/api/v1/stream", get(events::stream))
        .route("/api/v1/{operation}", get(operation).post(operation))
        .route("/api/verify", post(verify))
        .route("/api/state/{id}", get(state))
        .route("/mcp", any(serve_mcp))
        .method_not_allowed_fallback(async |method: Method| {
            let error = Legacy::BadInput(format!("that path does not take {method}"));
            (StatusCode::METHOD_NOT_ALLOWED, Failure::from(error))
        })
        .fallback(async || Failure::from(Legacy::NoSuchPath))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn_with_state(site.clone(), guard::token_only))
        .route("/ping", get(async || Json(json!({ "pong": true, "pid": std::process::id() }))))
        .merge(dashboard::routes())
        .layer(from_fn_with_state(site.clone(), guard::own_site_only))
        .route("/agents/{name}/did.json", get(did_document))
        .with_state(site)
}

async fn call(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
    name: String,
    input: Map<String, Value>,
) -> Reply<Response> {
    let entry = api::find(&name)?;
    let Answer { output, left_out } =
        site.pool.for_entry(entry).run(caller, move |session| entry.answer(session, input)).await?;
    // A body that is a bare list has no room for the count.
    let header = (left_out > 0).then(|| [("meshnode-left-out", left_out.to_string())]);
    Ok((header, Json(output)).into_response())
}

fn object(body: &[u8]) -> Result<Map<String, Value>> {
    match body.trim_ascii() {
        [] => Ok(Map::new()),
        body => serde_json::from_slice(body).map_err(|why| {
            Legacy::BadInput(format!("the body is not a JSON object: {why}")).into()
        }),
    }
}

/// The input is the body's object, and the query, in which a list's name is repeated.
async fn operation(
    site: State<Arc<Site>>,
    mut admitted: Extension<Admitted>,
    (method, Path(name), Query(query)): (Method, Path<String>, Pairs),
    Body(body): Body,
) -> Reply<Response> {
    let mut input = object(&body)?;
    if query.iter().any(|(choice, _)| choice == "stack") {
        api::find(&name)?.check_chosen_stack()?;
    }
    for (name, value) in query.into_iter().filter(|(name, _)| !CHOICES.contains(&name.as_str())) {
        match input.entry(name).or_insert(Value::Null) {
            absent @ Value::Null => *absent = value.into(),
            Value::Array(items) => items.push(value.into()),
            one => *one = json!([one, value]),
        }
    }
    if method != Method::POST {
        if !api::find(&name)?.declared.effect.can_only_read() {
            return Err(Legacy::BadInput(format!("{name} writes, so it takes POST")).into());
        }
        admitted.caller.is_read_only = true;
    }
    call(site, admitted, name, input).await
}

async fn health(
    State(site): State<Arc<Site>>,
    Extension(admitted): Extension<Admitted>,
) -> Json<Value> {
    let (problems, is_member) =
        (site.shared.problems.borrow().clone(), site.shared.sight.borrow().is_member);
    let mut health = json!({ "ok": problems.is_empty() && is_member, "member": is_member });
    // A backend's address may hold a password.
    if admitted.caller.authority == Authority::Owner {
        health["problems"] = json!(problems);
    }
    Json(health)
}

/// Takes Skyla's request too, whose `currentState` is ignored: the vector is the log's.
async fn process(
    site: State<Arc<Site>>,
    admitted: Extension<Admitted>,
    Body(body): Body,
) -> Reply<Response> {
    let mut input = object(&body)?;
    input.retain(|name, _| !["currentState", "sessionId"].contains(&name.as_str()));
    if !input.contains_key("input") && !input.contains_key("text") {
        return Err(Legacy::BadInput("\"input\" is required".to_owned()).into());
    }
    let input = input
        .into_iter()
        .map(|(name, value)| (if name == "input" { "text".to_owned() } else { name }, value));
    call(site, admitted, "identity_process".to_owned(), input.collect()).await
}

async fn consensus(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
    Body(body): Body,
) -> Reply<Json<Value>> {
    let (entry, request) = (api::find("ask")?, serde_json::from_value(object(&body)?.into()));
    let request =
        request.map_err(|why| Legacy::BadInput(format!("the body is not valid: {why}")))?;
    entry.declared.check(&caller)?;
    let answer = site
        .pool
        .for_entry(entry)
        .run(caller, move |session| skyla::answer(session, request))
        .await?;
    Ok(Json(answer))
}

/// An agent's mesh document. Without a token, a private agent cannot be told from none.
async fn did_document(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Reply<Json<Value>> {
    let _turn = site.strangers.lock().await;
    let shown =
        site.pool.run(site.own.clone(), move |session| ops::mesh_document(session, &name)).await;
    // A proxy may pass on the name that the document is known by.
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let own = format!("https://{}/", host.to_lowercase());
    let is_named =
        shown.iter().filter_map(|it| did::address(&it.did)).any(|it| it.starts_with(&own));
    if !is_named && guard::is_foreign(&headers, site.address.ip()) {
        return Err(Legacy::ForeignSite.into());
    }
    shown.map(|shown| Json(shown.document)).map_err(|_| Legacy::NoSuchPath.into())
}

/// Checks an exported proof, one event, or the whole home.
async fn verify(
    site: State<Arc<Site>>,
    admitted: Extension<Admitted>,
    headers: HeaderMap,
    Body(body): Body,
) -> Reply<Response> {
    if headers.get(header::CONTENT_TYPE).is_some_and(|sort| sort == "application/cbor") {
        let check = move |session: &mut meshnode_session::Session| {
            session.call(ops::CheckProof(body.into()))
        };
        let verdict = site.pool.run(admitted.0.caller, check).await?;
        return Ok(Json(json!(verdict)).into_response());
    }
    let input = object(&body)?;
    call(site, admitted, if input.is_empty() { "verify" } else { "verify_event" }.to_owned(), input)
        .await
}

/// The state of a memory, by its id, or of an agent, by its name.
async fn state(
    site: State<Arc<Site>>,
    Extension(mut admitted): Extension<Admitted>,
    Path(id): Path<String>,
) -> Reply<Response> {
    if let Ok(id) = id.parse() {
        let show = move |session: &mut meshnode_session::Session| {
            session.call(ops::Show { id, peek: true, at: None })
        };
        let shown = site.pool.run(admitted.caller, show).await?;
        return Ok(Json(json!(shown)).into_response());
    }
    let is_own =
        admitted.caller.agent.as_ref().is_some_and(|own| own.to_lowercase() == id.to_lowercase());
    if !is_own && admitted.caller.authority < Authority::Owner {
        return Err(AccessError::OwnerOnly.into());
    }
    admitted.caller.agent = Some(id);
    call(site, Extension(admitted), "status".to_owned(), Map::new()).await
}

/// Each request stands alone, so a token that is revoked ends its conversation.
async fn serve_mcp(
    State(site): State<Arc<Site>>,
    Extension(Admitted { caller, .. }): Extension<Admitted>,
    Query(query): Pairs,
    request: Request,
) -> Reply<Response> {
    let sets =
        Vec::from_iter(query.into_iter().filter(|(name, _)| name == "tools").map(|(_, sets)| sets));
    let tools = sets
        .join(",")
        .parse()
        .map_err(|why| Legacy::BadInput(format!("\"tools\" is not valid: {why}")))?;
    let caller = Caller { front: caller.front.replacen("http", "mcp", 1), ..caller };
    let server = mcp::Server::new(site.pool.clone(), caller, tools);
    let settings = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_BODY_BYTES);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, settings);
    Ok(service.handle(request).await.into_response())
}
