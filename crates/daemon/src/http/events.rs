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
use tokio::sync::watch;

use super::{Site, error_response::RouteResult, guard::Admitted};
use crate::shared::HomeState;

/// The most events that are read at once.
const BATCH: u32 = 256;

/// One client's place in the log.
struct Follower {
    site: Arc<Site>,
    admitted: Admitted,
    home_state: watch::Receiver<HomeState>,
    /// The position of the last event that was sent or passed over.
    position: u64,
}

/// The events after the position `after`. Without one, it gives only the log's last position.
async fn fetch(site: &Site, admitted: &Admitted, after: Option<u64>) -> Result<Arrived> {
    let events = Events { after, limit: BATCH };
    site.pool.run(admitted.caller.clone(), |session| session.call(events)).await
}

impl Follower {
    /// Waits until the log has grown. Gives `None` when the stream is to end.
    async fn next_batch(&mut self) -> Option<Arrived> {
        loop {
            self.home_state.mark_unchanged();
            self.admitted.check_again(&self.site).await.ok()?;
            let arrived = fetch(&self.site, &self.admitted, Some(self.position)).await.ok()?;
            if arrived.position != self.position {
                self.position = arrived.position;
                return Some(arrived);
            }
            tokio::select! {
                changed = self.home_state.changed() => changed.ok()?,
                () = self.site.shared.stopped() => return None,
            }
        }
    }
}

/// Streams events from now, or from after `Last-Event-ID`, until the token is revoked.
pub(super) async fn stream(
    State(site): State<Arc<Site>>,
    Extension(admitted): Extension<Admitted>,
    headers: HeaderMap,
) -> RouteResult<impl IntoResponse> {
    let home_state = site.shared.home_state.subscribe();
    let last_seen = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let position = match last_seen {
        Some(position) => position,
        None => fetch(&site, &admitted, None).await?.position,
    };
    let follower = Follower { site, admitted, home_state, position };
    let batches = stream::unfold(follower, async |mut follower| {
        let batch = follower.next_batch().await?;
        Some((batch.events, follower))
    });
    let events = batches
        .flat_map(stream::iter)
        .map(|event| Event::default().id(event.position.to_string()).json_data(event));
    // The comment tells the client that nothing from here on will be missed.
    let ready = stream::iter([Ok(Event::default().comment("ready"))]);
    Ok(Sse::new(ready.chain(events)).keep_alive(KeepAlive::default()))
}
