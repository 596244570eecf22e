//! Answering commands on the socket in the home.

use std::{
    fs,
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_mesh::net::{Handle, Overview};
use meshnode_operations::{
    Legacy,
    control::{Request, Running, SOCKET},
};
use meshnode_proto::{DeviceId, Time};
use meshnode_store::Home;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixListener,
    sync::Notify,
    task::JoinSet,
};

use super::{http, shared::Shared};

pub(super) fn unbind(home: &Home) {
    let _ = fs::remove_file(home.path().join(SOCKET));
}

/// Answers commands. `stop` is told when one asks the daemon to stop.
pub(super) async fn serve(shared: Arc<Shared>, started: Time, stop: Arc<Notify>) -> Result<()> {
    unbind(&shared.home);
    let listener = shared.home.with_socket(SOCKET, |path| UnixListener::bind(path))?;
    let mut callers = JoinSet::new();
    loop {
        let mut stream = tokio::select! {
            accepted = listener.accept() => BufReader::new(accepted?.0),
            Some(_) = callers.join_next() => continue,
            () = shared.stopped() => return Ok(()),
        };
        let (shared, stop) = (shared.clone(), stop.clone());
        callers.spawn(async move {
            let mut line = String::new();
            stream.read_line(&mut line).await?;
            let answer = answer(serde_json::from_str(&line)?, &shared, started, &stop)
                .await
                .map_err(|error| error.to_string());
            stream.write_all(&serde_json::to_vec(&answer)?).await
        });
    }
}

/// The network, waiting a little if it is just restarting.
async fn network(shared: &Shared, device: DeviceId) -> Result<Handle> {
    let mut network = shared.network.subscribe();
    let is_ready =
        |handle: &Option<Handle>| handle.as_ref().is_some_and(|handle| handle.device == device);
    let ready = tokio::time::timeout(Duration::from_secs(5), network.wait_for(is_ready)).await;
    let handle = ready.ok().and_then(|handle| handle.ok()?.clone());
    handle.ok_or_else(|| Legacy::Daemon("the daemon's network is down".to_owned()).into())
}

async fn answer(request: Request, shared: &Shared, started: Time, stop: &Notify) -> Result<Value> {
    let value = match request {
        Request::Stop => {
            stop.notify_one();
            Ok(Value::Null)
        }
        Request::Sync(own, direction) => {
            serde_json::to_value(network(shared, own).await?.sync(direction).await?)
        }
        Request::Transfer(own, member, transfer) => {
            network(shared, own).await?.transfer(member, transfer).await?;
            Ok(Value::Null)
        }
        Request::Dashboard(outlook) => Ok(http::link(shared, outlook).await?.into()),
        Request::Status => {
            let handle = shared.network.borrow().clone();
            let network = match handle {
                Some(handle) => handle.overview().await.unwrap_or_default(),
                None => Overview::default(),
            };
            serde_json::to_value(Running {
                pid: std::process::id(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
                started,
                flags: shared.flags.clone(),
                network,
                http: shared.http.borrow().clone(),
                problems: shared.problems.borrow().clone(),
            })
        }
    };
    Ok(value.map_err(io::Error::from)?)
}
