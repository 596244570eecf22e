//! The part that serves HTTP, which tells a monitor that the daemon is alive.

use std::sync::Arc;

use axum::{Router, routing::get};
use tokio::net::TcpListener;

use super::shared::Shared;
use crate::{Error, Result};

pub(super) const NAME: &str = "http";

/// Runs until the daemon stops, or the address changes.
pub(super) async fn run(shared: Arc<Shared>) -> Result<()> {
    let mut config = shared.config.subscribe();
    let address = config.borrow_and_update().http;
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| Error::Daemon(format!("cannot serve on {address}: {error}")))?;
    shared.http.send_replace(Some(format!("http://{}", listener.local_addr()?)));
    shared.recovered(NAME);
    let served = tokio::select! {
        served = axum::serve(listener, Router::new().route("/ping", get("pong"))) => served,
        _ = config.wait_for(|config| config.http != address) => Ok(()),
        () = shared.stopped() => Ok(()),
    };
    shared.http.send_replace(None);
    Ok(served?)
}
