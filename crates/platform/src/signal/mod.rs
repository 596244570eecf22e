//! Requests from outside that this process should stop.

#[cfg(unix)]
mod unix;

pub use system::{Signals, flag_on_any};
#[cfg(unix)]
use unix as system;

/// A signal that meshnode handles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// Another program, such as the service manager, asks this one to stop.
    Terminate,
    /// The user pressed Ctrl-C.
    Interrupt,
    /// The terminal has closed. By custom, a daemon takes this as a request to reload its settings.
    HangUp,
}
