//! Where the running program is installed.

use std::{io, path::PathBuf};

/// The path to start this program by. Once an upgrade has replaced it, that starts the new one.
#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    // Linux adds this to the path of a file that was replaced.
    match path.to_str().and_then(|text| text.strip_suffix(" (deleted)")) {
        Some(original) => Ok(PathBuf::from(original)),
        None => Ok(path),
    }
}
