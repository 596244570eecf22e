//! The sandbox on Linux, in three layers.
//!
//! | layer | keeps a command from |
//! |---|---|
//! | namespaces, where the system allows them | the machine's network and processes, and changing any other file's mode or times |
//! | Landlock | other files; tracing other processes; from ABI 6, signalling them; from ABI 9, their Unix sockets |
//! | seccomp | the kernel's keyrings, an administrator's calls, and whatever the other two lack here |

mod files;
mod namespaces;
mod system_calls;

use std::{fs, io, os::fd::RawFd};

use landlock::ABI;

use super::{Isolation, Policy};

/// Puts `policy` on this process, which has one thread, and on all that it starts.
pub(super) fn confine(policy: &Policy) -> io::Result<()> {
    close_inherited_files()?;
    if policy.isolation == Isolation::Namespaces {
        namespaces::enter(&policy.writable)?;
    }
    let abi = files::restrict(policy)?;
    // Before ABI 2 no file can be moved to another folder, which builds do. Before ABI 3 any file
    // can be emptied, unless a namespace has made it read-only.
    let (oldest_abi, oldest_kernel) = match policy.isolation {
        Isolation::Namespaces => (ABI::V2, "5.19"),
        Isolation::FilterOnly => (ABI::V3, "6.2"),
    };
    if abi < oldest_abi {
        return Err(io::Error::other(format!(
            "it needs Linux {oldest_kernel} or later, with Landlock switched on"
        )));
    }
    system_calls::restrict(policy.isolation, abi)
}

/// Landlock checks a file only when it is opened, and the user's shell may have left some open.
fn close_inherited_files() -> io::Result<()> {
    let open: Vec<RawFd> = fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // One of them was the listing's own, and is closed already.
        let _ = nix::unistd::close(descriptor);
    }
    Ok(())
}
