//! The format, as bytes: pinned vectors, the CDDL, and what tampering does.
#![allow(clippy::unwrap_used)]

mod fixture;
mod pairing;
mod refused;
mod removals;
mod tampering;
mod vectors;
mod weak_key;
