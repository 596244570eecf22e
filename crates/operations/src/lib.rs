//! Every operation of meshnode, with typed input and output.
//!
//! An operation checks its input, calls the domain crates and shapes the result. [`ops`] has each
//! as a type, for [`Session::call`](meshnode_session::Session::call), and [`api`] has them by name,
//! with JSON in and out. This crate never touches the terminal.

pub mod api;
pub mod background;
pub mod control;
mod domains;
mod entry;
mod host;
pub mod live;
pub mod ops;
pub mod tail;

pub use domains::{open_session, registry};
pub use host::HOST;
