//! Who gets in. Any web page and any local user can reach the port.

use std::{net::IpAddr, sync::Arc};

use axum::{
    Json,
    extract::{FromRequestParts, Query, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts, uri::Authority as Host},
    middleware::Next,
    response::{IntoResponse, Response},
};
use meshnode_error::{Class, Error, Result};
use meshnode_operations::{Legacy, api, control::Outlook, ops};
use meshnode_session::{AccessError, Authority, Caller};
use serde::Deserialize;

use super::Site;

/// An error on its way to an HTTP client.
pub(super) struct Failure(Error);

/// What a route gives.
pub(super) type Reply<T> = Result<T, Failure>;

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let error = self.0;
        let status = match error.class() {
            Class::Invalid => StatusCode::BAD_REQUEST,
            Class::Unauthenticated => StatusCode::UNAUTHORIZED,
            Class::Forbidden => StatusCode::FORBIDDEN,
            Class::NotFound => StatusCode::NOT_FOUND,
            Class::Refused => StatusCode::CONFLICT,
            Class::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Json(api::failure(&error))).into_response()
    }
}

/// Whether `host` is this server's. Any name but `localhost` could be a stranger's, pointed here.
fn is_own(host: &str, bound: IpAddr) -> bool {
    let Ok(host) = host.parse::<Host>() else { return false };
    let is_bound = |ip: IpAddr| ip.is_loopback() || ip == bound || bound.is_unspecified();
    !host.as_str().contains('@')
        && (host.host().eq_ignore_ascii_case("localhost")
            || host.host().trim_matches(['[', ']']).parse().is_ok_and(is_bound))
}

pub(super) fn is_foreign(headers: &HeaderMap, bound: IpAddr) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = text(header::HOST);
    let is_other = |origin: &str| host.is_none() || origin.strip_prefix("http://") != host;
    host.is_some_and(|host| !is_own(host, bound)) || text(header::ORIGIN).is_some_and(is_other)
}

/// Refuses a request that a browser makes for another site.
pub(super) async fn own_site_only(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Reply<Response> {
    if is_foreign(request.headers(), site.address.ip()) {
        return Err(Legacy::ForeignSite.into());
    }
    let mut response = next.run(request).await;
    response.headers_mut().extend([
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    Ok(response)
}

/// A request with a good token.
#[derive(Clone)]
pub(super) struct Admitted {
    pub caller: Caller,
    secret: String,
}

/// What the owner's token may choose in a request's query.
#[derive(Default, PartialEq, Deserialize)]
struct Choice {
    agent: Option<String>,
    stack: Option<String>,
    context: Option<String>,
}

/// The names of [`Choice`].
pub(super) const CHOICES: [&str; 3] = ["agent", "stack", "context"];

impl Site {
    async fn caller_with(&self, secret: &str) -> Result<Caller> {
        if let Some(Outlook { agent, stack }) = self.shared.sessions().of(secret) {
            return Ok(Caller {
                authority: Authority::Owner,
                is_read_only: false,
                is_model: false,
                front: "dashboard".to_owned(),
                all_stacks: stack.is_none(),
                agent,
                stack,
                context: None,
                directory: None,
            });
        }
        let secret = secret.to_owned();
        let ops::Token { name, owner, read_only, agent, stack, all_stacks, context } = self
            .pool
            .run(self.own.clone(), move |session| ops::token_with(session, &secret))
            .await?;
        Ok(Caller {
            authority: if owner { Authority::Owner } else { Authority::Agent },
            is_read_only: read_only,
            is_model: false,
            front: format!("http:{name}"),
            agent: Some(agent),
            stack,
            context,
            directory: None,
            all_stacks,
        })
    }
}

impl Admitted {
    /// Fails if its token has been revoked since.
    pub async fn renew(&self, site: &Site) -> Result<()> {
        site.caller_with(&self.secret).await.map(drop)
    }
}

/// Refuses a request with no good token, before any of its body is read.
pub(super) async fn token_only(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Reply<Response> {
    let (mut parts, body) = request.into_parts();
    let admitted = admit(&mut parts, &site).await?;
    if admitted.caller.authority == Authority::Agent && !admitted.caller.is_read_only {
        site.attend(&admitted.caller).await;
    }
    parts.extensions.insert(admitted);
    Ok(next.run(Request::from_parts(parts, body)).await)
}

pub(super) fn bearer(headers: &HeaderMap) -> Result<&str> {
    let given =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, secret) =
        given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or(Legacy::NoToken)?;
    Ok(secret.trim())
}

async fn admit(parts: &mut Parts, site: &Site) -> Result<Admitted> {
    let secret = bearer(&parts.headers)?.to_owned();
    let mut caller = site.caller_with(&secret).await?;
    let choice = Query::<Choice>::from_request_parts(parts, &()).await;
    let Query(choice) = choice.map_err(|why| Legacy::BadInput(why.body_text()))?;
    if choice != Choice::default()
        && (caller.authority < Authority::Owner || caller.context.is_some())
    {
        return Err(AccessError::OwnerOnly.into());
    }
    caller.agent = choice.agent.or(caller.agent);
    caller.stack = choice.stack.or(caller.stack);
    caller.context = choice.context.or(caller.context);
    Ok(Admitted { caller, secret })
}

#[test]
fn only_this_machine_s_own_names_are_taken() {
    let loopback = IpAddr::from([127, 0, 0, 1]);
    for host in ["localhost:7777", "LOCALHOST", "127.0.0.1:7777", "[::1]:7777"] {
        assert!(is_own(host, loopback), "{host}");
    }
    for host in [
        "example.org",
        "localhost.example.org",
        "127.0.0.1.example.org:7777",
        "a@localhost",
        "192.0.2.1",
        "",
    ] {
        assert!(!is_own(host, loopback), "{host}");
    }
    assert!(is_own("192.0.2.1:7777", [0, 0, 0, 0].into()));
}
