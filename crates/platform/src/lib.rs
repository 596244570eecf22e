//! What meshnode does differently on each operating system, and the ways in which it reaches
//! outside itself: git, HTTP, and text that other programs wrote.
//!
//! Where systems differ, a module's `mod.rs` lists the interface and `unix.rs` implements it. To
//! support another system, add a file beside each `unix.rs`.
//!
//! This crate knows nothing of homes, events or memories.

pub mod file;
pub mod git;
pub mod heap;
pub mod http;
pub mod process;
pub mod sandbox;
pub mod service;
pub mod signal;
pub mod socket;
pub mod terminal;
pub mod text;

pub use terminal as output;
