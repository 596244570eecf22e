//! A daemon that lasts for one command, such as while an invitation waits to be taken.

use std::{
    net::Ipv4Addr,
    thread::{self, JoinHandle},
};

use meshnode_error::Result;
use meshnode_operations::control::{Flags, await_start};
use meshnode_session::Session;
use tokio::sync::oneshot;

use crate::run::{Mode, run_until};

/// A daemon on a thread of this process, which stops when this is dropped.
pub struct Temporary {
    /// Dropping this tells the daemon to stop.
    keep_running: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Temporary {
    /// Starts such a daemon, and waits until it listens.
    pub fn start(session: &mut Session) -> Result<Self> {
        let mut own_session = session.sibling();
        let (keep_running, dropped) = oneshot::channel();
        // Port 0 stands for any free port.
        let flags = Flags { http: Some((Ipv4Addr::LOCALHOST, 0).into()), ..Flags::default() };
        let thread = thread::spawn(move || {
            let _lock = run_until(&mut own_session, flags, Mode::ForOneCommand, async |_| {
                let _ = dropped.await;
                Ok(())
            })?;
            Ok(())
        });
        let cause_of_death = || Ok(thread.is_finished().then(|| "it ended at once".to_owned()));
        let Err(error) = await_start(&session.home, cause_of_death) else {
            return Ok(Self { keep_running: Some(keep_running), thread: Some(thread) });
        };
        // The daemon's own error says more.
        if thread.is_finished()
            && let Ok(Err(own_error)) = thread.join()
        {
            return Err(own_error);
        }
        Err(error)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        self.keep_running = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
