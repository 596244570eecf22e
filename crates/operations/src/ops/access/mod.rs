//! Giving clients, programs and the dashboard access to the memory.

mod connections;
mod dashboard;
pub(super) mod entries;
mod tokens;

pub use connections::*;
pub use dashboard::*;
pub use meshnode_identity::token::{Token, secret_hash};
pub use tokens::*;
