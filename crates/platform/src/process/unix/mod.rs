//! Processes on Unix.

mod group;

use std::{
    io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::ExitStatus,
};

pub use group::{Guard, end_marked_groups, lead_new_group};
use rustix::{
    fs::{Access, access},
    process::{Resource, getrlimit, setrlimit},
};

/// The shell that every system has. It runs the command that follows `-c`.
pub const SHELL: &str = "/bin/sh";
/// The `PATH` for a process whose parent has none.
pub const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// The program that opens a file or a link in the user's own application for it.
pub const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

/// How much [`lower_priority`] adds to the process's niceness.
const BACKGROUND_NICENESS: i32 = 10;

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

/// The file that a process in `directory` would run for `name`, with `path` as its `PATH`.
pub fn find_program(name: &str, path: &str, directory: &Path) -> Option<PathBuf> {
    // A name with a slash is itself a path, and is not searched for.
    let folders = if name.contains('/') { "." } else { path };
    let mut candidates = folders.split(':').map(|folder| directory.join(folder).join(name));
    candidates.find(|file| file.is_file() && access(file, Access::EXEC_OK).is_ok())
}

/// `path`, a value of `PATH`, with only its absolute folders.
pub fn without_relative_folders(path: &str) -> String {
    let absolute: Vec<&str> = path.split(':').filter(|folder| folder.starts_with('/')).collect();
    absolute.join(":")
}

/// The number of the user that this process runs as.
pub fn user_id() -> u32 {
    rustix::process::getuid().as_raw()
}

/// Lets this process go on after the terminal that started it has closed.
pub fn detach_from_terminal() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(())
}

/// Lets other programs have the processor first, if the system allows that.
pub fn lower_priority() {
    let _ = rustix::process::nice(BACKGROUND_NICENESS);
}

/// Lets this process have `wanted` files open, or as near to that as the system allows.
pub fn raise_open_file_limit(wanted: u64) {
    // In both fields, `None` means that there is no limit.
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.map_or(wanted, |maximum| maximum.min(wanted));
    limit.current = limit.current.map(|current| current.max(allowed));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// Ends this process without flushing its output or running any library's exit handlers.
pub fn exit_at_once(code: i32) -> ! {
    signal_hook::low_level::exit(code)
}

/// The number of the signal that ended a child, if one did.
pub fn exit_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}
