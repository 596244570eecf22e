//! Giving clients, programs and the dashboard access to the memory.

mod connections;
mod dashboard;
pub(super) mod entries;
mod tokens;

pub use connections::{
    BoundToProject, Connect, ConnectError, Connected, ConnectionEntry, Connections, Disconnect,
    Place, bound_to_project,
};
pub use dashboard::{DashboardLink, SignIn};
pub use meshnode_identity::token::{Token, secret_hash};
pub use tokens::{AddToken, NewToken, RemoveToken, TokenError, Tokens, token_with};
