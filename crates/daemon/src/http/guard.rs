//! Who gets in. Any web page and any local user can reach the port.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{FromRequestParts, Query, Request, State},
    http::{HeaderMap, HeaderValue, header, request::Parts, uri},
    middleware::Next,
    response::Response,
};
use meshnode_error::Result;
use meshnode_operations::{control::Outlook, ops};
use meshnode_session::{AccessError, Authority, Caller};
use serde::Deserialize;

use super::{Site, error::RequestError, error_response::RouteResult};

/// Whether `host` names this server, which listens at `bound`. Any name but `localhost` could be a
/// stranger's, pointed here.
fn is_own(host: &str, bound: IpAddr) -> bool {
    let Ok(authority) = host.parse::<uri::Authority>() else { return false };
    let has_user_name = authority.as_str().contains('@');
    if has_user_name {
        return false;
    }
    if authority.host().eq_ignore_ascii_case("localhost") {
        return true;
    }
    let Ok(ip) = authority.host().trim_matches(['[', ']']).parse::<IpAddr>() else { return false };
    ip.is_loopback() || ip == bound || bound.is_unspecified()
}

/// Whether a request is addressed to another host, or comes from another site's page.
pub(super) fn is_foreign(headers: &HeaderMap, bound: IpAddr) -> bool {
    // A header that is not text must count as wrong, and not as absent.
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = text(header::HOST);
    if host.is_some_and(|host| !is_own(host, bound)) {
        return true;
    }
    match (text(header::ORIGIN), host) {
        (None, _) => false,
        (Some(_), None) => true,
        (Some(origin), Some(host)) => origin.strip_prefix("http://") != Some(host),
    }
}

/// Refuses a request that a browser makes for another site.
pub(super) async fn own_site_only(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> RouteResult<Response> {
    if is_foreign(request.headers(), site.address.ip()) {
        return Err(RequestError::ForeignSite.into());
    }
    let mut response = next.run(request).await;
    response.headers_mut().extend([
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    Ok(response)
}

/// Who sent a request that has a good token. [`token_only`] adds this to the request.
#[derive(Clone)]
pub(super) struct Admitted {
    pub caller: Caller,
    secret: String,
}

impl Admitted {
    /// Fails if the token has been revoked since the request was admitted.
    pub async fn check_again(&self, site: &Site) -> Result<()> {
        site.caller_with(&self.secret).await?;
        Ok(())
    }
}

/// What the owner's token may choose in a request's query.
#[derive(Default, PartialEq, Deserialize)]
struct Choice {
    agent: Option<String>,
    stack: Option<String>,
    context: Option<String>,
}

/// The names of the fields of [`Choice`].
pub(super) const CHOICES: [&str; 3] = ["agent", "stack", "context"];

fn dashboard_caller(Outlook { agent, stack }: Outlook) -> Caller {
    Caller {
        authority: Authority::Owner,
        is_read_only: false,
        is_model: false,
        front: "dashboard".to_owned(),
        all_stacks: stack.is_none(),
        agent,
        stack,
        context: None,
        directory: None,
    }
}

fn token_caller(token: ops::Token) -> Caller {
    Caller {
        authority: if token.owner { Authority::Owner } else { Authority::Agent },
        is_read_only: token.read_only,
        is_model: false,
        front: format!("http:{}", token.name),
        agent: Some(token.agent),
        stack: token.stack,
        all_stacks: token.all_stacks,
        context: token.context,
        directory: None,
    }
}

impl Site {
    /// The caller that holds `secret`, which is a dashboard's session secret or a token.
    async fn caller_with(&self, secret: &str) -> Result<Caller> {
        if let Some(outlook) = self.shared.sign_ins().outlook_of(secret) {
            return Ok(dashboard_caller(outlook));
        }
        let secret = secret.to_owned();
        let daemon = self.daemon.clone();
        let token = self.pool.run(daemon, move |session| ops::token_with(session, &secret)).await?;
        Ok(token_caller(token))
    }
}

/// Refuses a request with no good token, before any of its body is read.
pub(super) async fn token_only(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> RouteResult<Response> {
    let (mut parts, body) = request.into_parts();
    let admitted = admit(&mut parts, &site).await?;
    if admitted.caller.authority == Authority::Agent && !admitted.caller.is_read_only {
        site.attend(&admitted.caller).await;
    }
    parts.extensions.insert(admitted);
    Ok(next.run(Request::from_parts(parts, body)).await)
}

/// The secret in a request's `Authorization` header.
pub(super) fn bearer(headers: &HeaderMap) -> Result<&str> {
    let authorization = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match authorization.and_then(|value| value.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Ok(secret.trim()),
        _ => Err(ops::TokenError::Unknown.into()),
    }
}

/// Finds the request's caller, and applies what its query chooses.
async fn admit(parts: &mut Parts, site: &Site) -> Result<Admitted> {
    let secret = bearer(&parts.headers)?.to_owned();
    let mut caller = site.caller_with(&secret).await?;
    let query = Query::<Choice>::from_request_parts(parts, &()).await;
    let Query(choice) = query.map_err(|why| RequestError::BadQuery(why.body_text()))?;
    let may_choose = caller.is_owner() && caller.context.is_none();
    if choice != Choice::default() && !may_choose {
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
