//! Files on Unix.

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use rustix::fs::{Mode, OFlags};

use super::{Identity, PRIVATE_FILE, PRIVATE_FOLDER, Timestamp};

/// The path of the file that is always empty.
pub const NULL_DEVICE: &str = "/dev/null";
/// The path by which a process opens its own standard input.
pub const STDIN_PATH: &str = "/dev/stdin";

/// The identity of a file.
pub fn identity(metadata: &Metadata) -> Identity {
    Identity { volume: metadata.dev(), number: metadata.ino() }
}

/// When a file's content was last written. Any program can set this time.
pub fn modified(metadata: &Metadata) -> Timestamp {
    Timestamp { seconds: metadata.mtime(), nanoseconds: metadata.mtime_nsec() }
}

/// When a file was last written, moved or otherwise changed. Only the system sets this time.
pub fn changed(metadata: &Metadata) -> Timestamp {
    Timestamp { seconds: metadata.ctime(), nanoseconds: metadata.ctime_nsec() }
}

/// A file's mode: the nine bits that say who may read, write and execute it.
pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o777
}

/// The permissions that `mode` stands for.
pub fn permissions(mode: u32) -> Permissions {
    Permissions::from_mode(mode)
}

/// Whether a file is marked as executable by its owner, which is what git records.
pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

/// Options under which a newly created file is for its owner alone.
pub fn private_options() -> OpenOptions {
    let mut options = File::options();
    options.mode(PRIVATE_FILE);
    options
}

/// Creates `folder` and its missing parents for their owner alone. It may exist already.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(folder)
}

/// Opens `path` for reading. It fails if `path` is a link, and does not wait if it is a pipe.
pub fn open_without_following(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let descriptor = rustix::fs::open(path, flags, Mode::empty())?;
    Ok(File::from(descriptor))
}

/// Makes `link` a symbolic link to `target`.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Makes the creations, renames and removals of files in `folder` durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// How many more bytes this user may write on the volume that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let volume = rustix::fs::statvfs(path)?;
    Ok(volume.f_bavail.saturating_mul(volume.f_frsize))
}
