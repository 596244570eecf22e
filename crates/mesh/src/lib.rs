//! Moving events between a household's devices, and letting devices in and out.
//!
//! This crate knows no kind of entity and never touches the terminal. What to send and what to
//! take is decided by `meshnode_proto::sync`; here are the files and connections that carry it.

mod backend;
mod erased_copies;
mod error;
mod folder;
mod git;
mod join;
pub mod net;
mod peers;
pub mod removal;
mod restore;
pub mod seed;
mod vault_place;

pub use backend::{Backend, Round, Use};
pub use erased_copies::drop_erased_copies;
pub use error::{Error, Result};
pub use folder::{Backlog, Folder, Pulled, Pushed, Trouble, Vault};
pub use join::{Joining, Reply};
pub use peers::{ADDRESSES_SPACE, PEERS_SPACE, Peer};
pub use restore::Backup;
pub use vault_place::{PushedVault, VAULT_KEEPERS_SPACE, VAULTS_PUSHED_SPACE, VaultPlace};
