//! The commands that other programs start: `mcp`, `hook` and `call`.

mod call;
mod hook;
mod mcp;

use std::path::PathBuf;

pub use call::CallArgs;
pub(super) use call::call;
pub use hook::HookArgs;
pub(super) use hook::hook;
pub use mcp::McpArgs;
pub(super) use mcp::serve_mcp;
use meshnode_session::Caller;

/// The longest line that `call` reads, and the most input that a hook reads.
const MAX_INPUT_BYTES: u64 = 16 << 20;

/// A copy of `caller` that works in `folder`. If that does not exist, its directory is unchanged.
fn working_in(caller: &Caller, folder: Option<PathBuf>) -> Caller {
    let folder = folder.and_then(|folder| folder.canonicalize().ok());
    Caller { directory: folder.or(caller.directory.clone()), ..caller.clone() }
}
