//! Letting clients, programs and the dashboard at the memory.

pub(crate) mod connections;
pub(crate) mod dashboard;
pub(super) mod entries;
pub(crate) mod tokens;

pub use connections::{
    BoundToProject, Connect, Connected, ConnectionEntry, Connections, Disconnect, Place,
    bound_to_project,
};
pub use dashboard::{DashboardLink, SignIn};
pub use tokens::{AddToken, NewToken, RemoveToken, Token, Tokens, secret_hash, token_with};
