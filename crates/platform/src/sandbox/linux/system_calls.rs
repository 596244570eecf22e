//! The system calls that are refused, by seccomp.

use std::{collections::BTreeMap, env, io};

use landlock::ABI;
use nix::libc::{self, c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use crate::sandbox::Isolation;

/// The calls that are always refused.
#[rustfmt::skip]
const ALWAYS: &[c_long] = &[
    // The kernel's keyrings hold the session's secrets.
    libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key,
    // A ring opens sockets with no system call that a filter could see.
    libc::SYS_io_uring_setup,
    // A traced shell could be made to leave the process group.
    libc::SYS_ptrace, libc::SYS_process_vm_writev,
    // The rest would let a command of root's change the machine, or undo the read-only mounts.
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_init_module, libc::SYS_finit_module,
    libc::SYS_delete_module, libc::SYS_kexec_load, libc::SYS_reboot, libc::SYS_swapon,
    libc::SYS_swapoff, libc::SYS_settimeofday, libc::SYS_clock_settime, libc::SYS_clock_adjtime,
    libc::SYS_adjtimex, libc::SYS_sethostname, libc::SYS_setdomainname, libc::SYS_syslog,
    libc::SYS_acct, libc::SYS_quotactl, libc::SYS_open_by_handle_at, libc::SYS_fanotify_init,
    libc::SYS_setns, libc::SYS_mount_setattr, libc::SYS_open_tree, libc::SYS_fsopen, libc::SYS_fspick,
    OPEN_TREE_ATTR,
];

/// The number of `open_tree_attr`, which is the same on every processor.
const OPEN_TREE_ATTR: c_long = 467;

/// The calls that are refused when there are no namespaces.
#[rustfmt::skip]
const WITHOUT_NAMESPACES: &[c_long] = &[
    // A process that left the group would outlive the command.
    libc::SYS_setsid, libc::SYS_setpgid,
    // Other programs' shared memory, queues and semaphores.
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_msgget, libc::SYS_msgsnd,
    libc::SYS_msgrcv, libc::SYS_msgctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop,
    libc::SYS_semctl, libc::SYS_mq_open, libc::SYS_mq_unlink,
];

/// The calls that signal a process.
#[rustfmt::skip]
const SIGNALS: &[c_long] = &[
    libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo, libc::SYS_pidfd_send_signal,
];

/// On x86-64, each call has a second number with this bit set.
const X32_BIT: c_long = 0x4000_0000;
/// The calls whose second number is another one altogether.
const X32_ONLY: std::ops::RangeInclusive<c_long> = 512..=547;
/// The part of a socket's type that is not flags.
const SOCKET_TYPE_MASK: u64 = 0xf;
/// The command of `fcntl` that names a process to signal, with its kind.
const F_SETOWN_EX: c_int = 15;

/// Refuses this thread the dangerous calls that neither `isolation` nor Landlock's `abi` covers.
pub(super) fn restrict(isolation: Isolation, abi: ABI) -> io::Result<()> {
    let program = filter(isolation, abi).map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

/// The condition that a call's argument at `index` compares with `value` as `test` says.
fn argument(index: u8, test: SeccompCmpOp, value: c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
}

fn filter(isolation: Isolation, abi: ABI) -> Result<BpfProgram, BackendError> {
    // A call is refused if any of its rules holds, or if it has none.
    let mut refused: BTreeMap<c_long, Vec<SeccompRule>> = BTreeMap::new();
    let mut calls = ALWAYS.to_vec();
    // The only socket families that may be opened.
    let mut families = Vec::new();

    match isolation {
        Isolation::Namespaces => families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]),
        Isolation::FilterOnly => {
            calls.extend(WITHOUT_NAMESPACES);
            let of_another_process = SeccompRule::new(vec![argument(0, SeccompCmpOp::Ne, 0)?])?;
            refused.insert(libc::SYS_prlimit64, vec![of_another_process]);
        }
    }
    if isolation == Isolation::FilterOnly && abi < ABI::V6 {
        calls.extend(SIGNALS);
        let command_is = |command| SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, command)?]);
        refused
            .insert(libc::SYS_fcntl, vec![command_is(libc::F_SETOWN)?, command_is(F_SETOWN_EX)?]);
    }
    if abi >= ABI::V9 {
        families.push(libc::AF_UNIX);
    } else {
        // One of a pair of datagram sockets can still send to any path. A raw one is the same.
        let type_is = |kind| {
            SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind)?])
        };
        refused.insert(
            libc::SYS_socketpair,
            vec![type_is(libc::SOCK_DGRAM)?, type_is(libc::SOCK_RAW)?],
        );
    }

    if families.is_empty() {
        calls.push(libc::SYS_socket);
    } else {
        let is_none_of_them = families.iter().map(|family| argument(0, SeccompCmpOp::Ne, *family));
        let rule = SeccompRule::new(is_none_of_them.collect::<Result<_, _>>()?)?;
        refused.insert(libc::SYS_socket, vec![rule]);
    }
    refused.extend(calls.into_iter().map(|call| (call, Vec::new())));
    if cfg!(target_arch = "x86_64") {
        let numbers: Vec<c_long> = refused.keys().copied().chain(X32_ONLY).collect();
        refused.extend(numbers.into_iter().map(|number| (number | X32_BIT, Vec::new())));
    }

    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, env::consts::ARCH.try_into()?)?
        .try_into()
}

#[test]
fn the_filter_covers_the_sockets_and_signals_that_an_old_landlock_does_not() {
    use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

    use rustix::process::{getpid, test_kill_process};

    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("socket");
    let _listener = UnixListener::bind(&path).unwrap();
    let allowed_under = |abi| {
        let attempt = || {
            restrict(Isolation::FilterOnly, abi).unwrap();
            assert!(UnixStream::pair().is_ok());
            [
                UnixStream::connect(&path).is_ok(),
                UnixDatagram::pair().is_ok(),
                test_kill_process(getpid()).is_ok(),
            ]
        };
        std::thread::scope(|scope| scope.spawn(attempt).join().unwrap())
    };
    assert_eq!(allowed_under(ABI::V3), [false, false, false]);
    assert_eq!(allowed_under(ABI::V6), [false, false, true]);
    assert_eq!(allowed_under(ABI::V9), [true, true, true]);
}
