//! Sockets and pipes between processes on this device.
//!
//! A socket is known by a folder and a name in it, so whoever may use the folder may connect.

#[cfg(unix)]
mod unix;

pub use system::{
    AsyncWakeListener, Listener, PipeReader, PipeWriter, Stream, WakeListener, async_pipe_reader,
    async_pipe_writer, unbind, wake,
};
#[cfg(unix)]
use unix as system;
