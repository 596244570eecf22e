//! The part that serves HTTP: the API, MCP, the live stream of events, and the dashboard.

mod body;
mod dashboard;
mod error;
mod error_response;
mod events;
mod guard;
mod openapi;
mod presence;
mod routes;
mod skyla;

use std::{net::SocketAddr, sync::Arc};

use meshnode_error::Result;
use meshnode_operations::control::DaemonError;
use meshnode_session::Caller;
use tokio::net::TcpListener;

pub(crate) use self::dashboard::link;
use crate::{pool::Pool, shared::Shared};

pub(crate) const NAME: &str = "http";
/// How many operations run at once.
const POOL_SIZE: usize = 4;
/// The largest body: a proof, or a text of the longest kind with every byte escaped.
const MAX_BODY_BYTES: usize = meshnode_proto::MAX_PROOF_BYTES;

/// What every request needs.
struct Site {
    shared: Arc<Shared>,
    pool: Pool,
    /// The daemon itself as a caller, for work that it does before it knows who is asking.
    daemon: Caller,
    address: SocketAddr,
    active_agents: presence::ActiveAgents,
    /// Held for work that needs no token, so that such work takes one of the pool's threads at most.
    anonymous_turn: tokio::sync::Mutex<()>,
}

/// Runs until the daemon stops, or the address changes.
pub(crate) async fn run(shared: Arc<Shared>) -> Result<()> {
    let mut config = shared.config.subscribe();
    let address = config.borrow_and_update().http;
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| DaemonError::Failed(format!("cannot serve on {address}: {error}")))?;
    let pool = Pool::new(&mut shared.template(), POOL_SIZE).following(config.clone());
    let daemon = Caller { context: None, ..shared.template().caller().clone() };
    let site = Site {
        shared: shared.clone(),
        pool,
        daemon,
        address: listener.local_addr()?,
        active_agents: Default::default(),
        anonymous_turn: Default::default(),
    };
    shared.http.send_replace(Some(format!("http://{}", site.address)));
    shared.recovered(NAME);
    let served = tokio::select! {
        served = axum::serve(listener, routes::all(Arc::new(site))) => served,
        _ = config.wait_for(|config| config.http != address) => Ok(()),
        () = shared.stopped() => Ok(()),
    };
    shared.http.send_replace(None);
    // A page would send its secret to whoever takes the port next.
    shared.sign_ins().end_all();
    Ok(served?)
}
