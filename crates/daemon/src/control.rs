//! The part that answers commands on the socket in the home.

use std::{io, sync::Arc, time::Duration};

use meshnode_error::Result;
use meshnode_mesh::net::{Handle, Overview};
use meshnode_operations::control::{DaemonError, Request, Running, SOCKET};
use meshnode_platform::socket::{self, Listener};
use meshnode_proto::{DeviceId, Time};
use meshnode_store::Home;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    sync::Notify,
    task::JoinSet,
    time::timeout,
};
use tracing::debug;

use crate::{VERSION, http, network, shared::Shared};

pub(crate) const NAME: &str = "control";
/// How long a request waits for a network that is restarting.
const NETWORK_WAIT: Duration = Duration::from_secs(5);

/// Removes the socket, once the daemon has stopped.
pub(crate) fn unbind(home: &Home) {
    socket::unbind(home.path(), SOCKET);
}

/// Runs until the daemon stops. `stop_request` is notified when a command asks for that.
pub(crate) async fn run(
    shared: Arc<Shared>,
    started: Time,
    stop_request: Arc<Notify>,
) -> Result<()> {
    // Whoever finds the daemon running can rely on where it says that it listens.
    tokio::select! {
        () = until_network_is_up_or_down(&shared) => {}
        () = shared.stopped() => return Ok(()),
    }
    let listener = Listener::bind(shared.home.path(), SOCKET)?;
    let responder = Responder { shared: shared.clone(), started, stop_request };
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                connections.spawn(responder.clone().serve(accepted?));
            }
            Some(_) = connections.join_next() => {}
            () = shared.stopped() => return Ok(()),
        }
    }
}

async fn until_network_is_up_or_down(shared: &Shared) {
    let mut handle = shared.network.subscribe();
    let mut problems = shared.problems.subscribe();
    tokio::select! {
        _ = handle.wait_for(Option::is_some) => {}
        _ = problems.wait_for(|problems| problems.contains_key(network::NAME)) => {}
    }
}

/// What it takes to answer a command.
#[derive(Clone)]
struct Responder {
    shared: Arc<Shared>,
    /// When the daemon started.
    started: Time,
    stop_request: Arc<Notify>,
}

impl Responder {
    /// Reads one request from `stream`, and writes its answer.
    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let mut line = String::new();
        stream.read_line(&mut line).await?;
        let request = serde_json::from_str(&line)?;
        let answer = self.answer(request).await.map_err(|error| error.to_string());
        stream.write_all(&serde_json::to_vec(&answer)?).await
    }

    async fn answer(&self, request: Request) -> Result<Value> {
        match request {
            Request::Status => Ok(json!(self.status().await)),
            Request::Stop => {
                self.stop_request.notify_one();
                Ok(Value::Null)
            }
            Request::Sync(own, direction) => {
                let rounds = self.network_of(own).await?.sync(direction).await?;
                debug!(
                    members = rounds.reached.len(),
                    received = rounds.received,
                    sent = rounds.sent,
                    "synced live, as a command asked:"
                );
                Ok(json!(rounds))
            }
            Request::Transfer(own, member, transfer) => {
                self.network_of(own).await?.transfer(member, transfer).await?;
                Ok(Value::Null)
            }
            Request::Dashboard(outlook) => Ok(http::link(&self.shared, outlook).await?.into()),
        }
    }

    async fn status(&self) -> Running {
        let handle = self.shared.network.borrow().clone();
        let network = match handle {
            Some(handle) => handle.overview().await.unwrap_or_default(),
            None => Overview::default(),
        };
        Running {
            pid: std::process::id(),
            version: VERSION.to_owned(),
            started: self.started,
            flags: self.shared.flags.clone(),
            network,
            http: self.shared.http.borrow().clone(),
            problems: self.shared.problems.borrow().clone(),
        }
    }

    /// The network, once it runs under the key of `device`.
    async fn network_of(&self, device: DeviceId) -> Result<Handle> {
        let mut network = self.shared.network.subscribe();
        let is_ready =
            |handle: &Option<Handle>| handle.as_ref().is_some_and(|handle| handle.device == device);
        if let Ok(Ok(ready)) = timeout(NETWORK_WAIT, network.wait_for(is_ready)).await
            && let Some(handle) = &*ready
        {
            return Ok(handle.clone());
        }
        Err(DaemonError::Failed("the daemon's network is down".to_owned()).into())
    }
}
