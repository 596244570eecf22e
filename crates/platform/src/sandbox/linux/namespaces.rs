//! Gives the sandbox its own network, processes and mounts.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use nix::{
    libc,
    mount::{MsFlags, mount},
    sched::{CloneFlags, unshare},
    sys::statvfs::{FsFlags, statvfs},
};
use rustix::{
    net::{self, AddressFamily, RecvFlags, SendFlags, SocketType},
    process::{getegid, geteuid},
};

/// Python's `multiprocessing` and others keep their locks here.
pub(super) const SHARED_MEMORY: &str = "/dev/shm";
const NOTHING: Option<&str> = None;

/// Moves this process into new namespaces, in which only the `writable` folders can be changed.
/// Its next child is the first process of a process namespace.
pub(super) fn enter(writable: &[PathBuf]) -> io::Result<()> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    let directory = env::current_dir()?;
    unshare(
        CloneFlags::CLONE_NEWUSER
            | CloneFlags::CLONE_NEWNS
            | CloneFlags::CLONE_NEWNET
            | CloneFlags::CLONE_NEWPID
            | CloneFlags::CLONE_NEWIPC,
    )?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    start_loopback()?;

    mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NOTHING)?;
    let mounts = mount_points()?;
    for folder in writable {
        mount(Some(folder), folder, NOTHING, MsFlags::MS_BIND, NOTHING)?;
    }
    for point in mounts {
        // This fails for a mount that the user cannot reach, which the command cannot reach either.
        let _ = make_read_only(&point);
    }
    if Path::new(SHARED_MEMORY).is_dir() {
        mount(Some("tmpfs"), SHARED_MEMORY, Some("tmpfs"), MsFlags::empty(), NOTHING)?;
    }
    // The process is still in the folder as it was before that became a mount of its own.
    env::set_current_dir(directory)
}

fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mounts")?;
    let point_of = |line: &str| {
        let escaped = line.split(' ').nth(1)?;
        Some(escaped.replace("\\040", " ").replace("\\011", "\t").replace("\\134", "\\").into())
    };
    Ok(String::from_utf8_lossy(&table).lines().filter_map(point_of).collect())
}

/// Landlock does not cover `chmod`, `chown`, `utime` or extended attributes. This does.
fn make_read_only(point: &Path) -> nix::Result<()> {
    // A user namespace may not clear any of these, so they are given again.
    let locked = [
        (FsFlags::ST_NOSUID, MsFlags::MS_NOSUID),
        (FsFlags::ST_NODEV, MsFlags::MS_NODEV),
        (FsFlags::ST_NOEXEC, MsFlags::MS_NOEXEC),
    ];
    let present = statvfs(point)?.flags();
    let mut flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
    for (reported, flag) in locked {
        flags.set(flag, present.contains(reported));
    }
    mount(NOTHING, point, NOTHING, flags, NOTHING)
}

/// Does what `ip link set lo up` does, since a new network starts with its loopback down.
fn start_loopback() -> io::Result<()> {
    const LENGTH: u32 = 32;
    const LOOPBACK_INDEX: u32 = 1;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
    let up = libc::IFF_UP as u32;

    // A `nlmsghdr`, whose sequence number and port are zero.
    let mut request = Vec::new();
    request.extend(LENGTH.to_ne_bytes());
    request.extend(libc::RTM_NEWLINK.to_ne_bytes());
    request.extend(flags.to_ne_bytes());
    request.extend([0; 8]);
    // An `ifinfomsg`: any family and type, the interface, its new flags, and which of them count.
    request.extend([0; 4]);
    request.extend(LOOPBACK_INDEX.to_ne_bytes());
    request.extend(up.to_ne_bytes());
    request.extend(up.to_ne_bytes());

    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    net::send(&socket, &request, SendFlags::empty())?;
    let mut reply = [0; 64];
    net::recv(&socket, &mut reply, RecvFlags::empty())?;
    // The reply's header is followed by zero, or by a negated error number.
    match i32::from_ne_bytes([reply[16], reply[17], reply[18], reply[19]]) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(-negated)),
    }
}
