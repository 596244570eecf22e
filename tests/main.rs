//! End-to-end tests, through the binary.
#![allow(clippy::unwrap_used)]

mod accidents;
mod command_line;
mod memories;
mod outside;
mod pairing;
mod two_devices;
mod world;
