//! The live stream: one server-sent event for each event that arrives and that the caller may see.

use std::sync::Arc;

use axum::{
    Extension,
    extract::State,
    http::HeaderMap,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{StreamExt, stream};
use meshnode_error::Result;
use meshnode_operations::ops::{Arrived, Events};

use super::{
    Site,
    guard::{Admitted, Reply},
};

async fn fetch(site: &Site, admitted: &Admitted, after: Option<u64>) -> Result<Arrived> {
    site.pool
        .run(admitted.caller.clone(), move |session| session.call(Events { after, limit: 256 }))
        .await
}

/// It starts from now, or from after `Last-Event-ID`, and ends when the token is revoked.
pub(super) async fn stream(
    State(site): State<Arc<Site>>,
    Extension(admitted): Extension<Admitted>,
    headers: HeaderMap,
) -> Reply<impl IntoResponse> {
    let sight = site.shared.sight.subscribe();
    let last = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let start = match last {
        Some(last) => last,
        None => fetch(&site, &admitted, None).await?.position,
    };
    let batches = stream::unfold(
        (site, admitted, sight, start),
        async |(site, admitted, mut sight, after)| {
            loop {
                sight.mark_unchanged();
                admitted.renew(&site).await.ok()?;
                let Arrived { events, position } =
                    fetch(&site, &admitted, Some(after)).await.ok()?;
                if position != after {
                    return Some((events, (site, admitted, sight, position)));
                }
                tokio::select! {
                    changed = sight.changed() => changed.ok()?,
                    () = site.shared.stopped() => return None,
                }
            }
        },
    );
    let events = batches
        .flat_map(stream::iter)
        .map(|event| Event::default().id(event.position.to_string()).json_data(event));
    // The comment tells the client that nothing from here on will be missed.
    let ready = stream::iter([Ok(Event::default().comment("ready"))]);
    Ok(Sse::new(ready.chain(events)).keep_alive(KeepAlive::default()))
}
