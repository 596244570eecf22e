//! Serving MCP to the client that started this process.

use std::io;

use meshnode_clients::Tools;
use meshnode_error::Result;
use meshnode_operations::{background::Background, live};
use meshnode_platform::signal::Signals;
use meshnode_session::{Caller, Session};
use rmcp::{ServiceExt, service::ServerInitializeError};

use super::Server;
use crate::pool::Pool;

/// One client's calls are run one at a time, in order.
const POOL_SIZE: usize = 1;

/// Serves on standard input and output, until the client closes the input.
pub fn serve(session: &mut Session, tools: Tools) -> Result<()> {
    let caller = Caller { front: "mcp".to_owned(), ..session.caller().clone() };
    session.acting_as(caller, |session| serve_as_caller(session, tools))
}

fn serve_as_caller(session: &mut Session, tools: Tools) -> Result<()> {
    let background = Background::start(session);
    let _presence = session.attend();
    // The pool's threads open their own.
    session.close_store();
    let pool = Pool::new(session, POOL_SIZE);
    let mut server = Server::new(pool, session.caller().clone(), tools);
    server.background = Some(background.clone());

    let runtime = live::runtime()?;
    let served = runtime.block_on(async {
        // Some clients end a server by a signal, and its last write must still be sent on.
        let mut signals = Signals::listen()?;
        tokio::select! {
            served = until_input_closes(server) => served,
            _ = signals.recv() => Ok(()),
        }
    });
    background.finish();
    // A read of standard input cannot be cancelled, and must not keep the process.
    runtime.shutdown_background();
    Ok(served?)
}

async fn until_input_closes(server: Server) -> io::Result<()> {
    match server.serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(running) => {
            running.waiting().await.map_err(io::Error::other)?;
            Ok(())
        }
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}
