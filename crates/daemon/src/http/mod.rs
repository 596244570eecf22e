//! The part that serves HTTP: the API, MCP, the live stream of events, and the dashboard.

mod dashboard;
mod events;
mod guard;
mod openapi;
mod presence;
mod routes;
mod skyla;

use std::{net::SocketAddr, sync::Arc};

use meshnode_error::Result;
use meshnode_operations::Legacy;
use meshnode_session::Caller;
use tokio::net::TcpListener;

pub(super) use self::dashboard::link;
use super::shared::Shared;
use crate::pool::Pool;

pub(super) const NAME: &str = "http";
/// Operations that run at once.
const HANDLES: usize = 4;
/// The largest body: a proof, or a text of the longest kind with every byte escaped.
const MAX_BODY_BYTES: usize = meshnode_proto::MAX_PROOF_BYTES;

/// What every request needs.
struct Site {
    shared: Arc<Shared>,
    pool: Pool,
    /// The daemon itself, which looks tokens up.
    own: Caller,
    address: SocketAddr,
    callers: presence::Callers,
    /// Held for work that needs no token, which so takes one handle at most.
    strangers: tokio::sync::Mutex<()>,
}

/// Runs until the daemon stops, or the address changes.
pub(super) async fn run(shared: Arc<Shared>) -> Result<()> {
    let mut config = shared.config.subscribe();
    let address = config.borrow_and_update().http;
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| Legacy::Daemon(format!("cannot serve on {address}: {error}")))?;
    let (pool, own) = {
        let session = &mut shared.template();
        (
            Pool::new(session, HANDLES).following(config.clone()),
            Caller { context: None, ..session.caller().clone() },
        )
    };
    let site = Site {
        shared: shared.clone(),
        pool,
        own,
        address: listener.local_addr()?,
        callers: Default::default(),
        strangers: Default::default(),
    };
    shared.http.send_replace(Some(format!("http://{}", site.address)));
    shared.recovered(NAME);
    let served = tokio::select! {
        served = axum::serve(listener, routes::all(site.into())) => served,
        _ = config.wait_for(|config| config.http != address) => Ok(()),
        () = shared.stopped() => Ok(()),
    };
    shared.http.send_replace(None);
    shared.sessions().end_all();
    Ok(served?)
}
