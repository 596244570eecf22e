//! A daemon that lasts for one command, such as while an invitation waits to be taken.

use std::thread::{self, JoinHandle};

use meshnode_error::Result;
use meshnode_operations::control::{Flags, await_start};
use meshnode_session::Session;
use tokio::sync::oneshot;

use crate::run;

/// A daemon on a thread of this process, which stops when this is dropped.
pub struct Temporary(Option<(oneshot::Sender<()>, JoinHandle<Result<()>>)>);

impl Temporary {
    /// Starts one, and waits until it listens.
    pub fn start(session: &mut Session) -> Result<Self> {
        let (mut own, (stop, stopped)) = (session.sibling(), oneshot::channel());
        let flags = Flags { http: Some(([127, 0, 0, 1], 0).into()), ..Flags::default() };
        let thread = thread::spawn(move || {
            run::run_until(&mut own, flags, run::Term::Brief, async |_| stopped.await.or(Ok(())))
                .map(drop)
        });
        let started = await_start(&session.home, || {
            Ok(thread.is_finished().then(|| "it ended at once".to_owned()))
        });
        match started {
            Err(error) if thread.is_finished() => {
                Err(thread.join().ok().and_then(Result::err).unwrap_or(error))
            }
            started => started.map(|_| Self(Some((stop, thread)))),
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
