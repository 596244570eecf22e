//! Answering the messages that wait in the log: a [`Duty`] says which, and [`answer`] does it.

mod duty;
mod reply;

pub use duty::{Duty, Orders, ReplyError, answer, leave_roster};
