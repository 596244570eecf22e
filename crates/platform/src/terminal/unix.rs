//! The standard streams on Unix.

use std::{io, os::fd::AsFd, thread, time::Duration};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{FileType, fstat, fsync},
    io::ioctl_fionread,
    termios::{QueueSelector, isatty, tcflush},
};

/// A reader may be waiting for this program to end, so a pipe gets only five seconds to empty.
const PIPE_CHECKS: u32 = 1000;
const PAUSE: Duration = Duration::from_millis(5);

/// Throws away what has been typed at the terminal but not yet read, so that it cannot answer a
/// question that the user has not seen.
pub fn discard_typed_input() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
}

/// Whether all that was written to `output` is on a screen, on a disk, or read by another program.
pub fn was_received(output: impl AsFd) -> io::Result<bool> {
    if isatty(&output) {
        return Ok(true);
    }
    match FileType::from_raw_mode(fstat(&output)?.st_mode) {
        FileType::RegularFile => {
            // Some file systems report a full disk only now.
            fsync(&output)?;
            Ok(true)
        }
        FileType::Fifo => pipe_is_emptied(output),
        FileType::Socket => Ok(true),
        // This is `/dev/null` or its like, which is also what a closed output becomes.
        _ => Ok(false),
    }
}

fn pipe_is_emptied(pipe: impl AsFd) -> io::Result<bool> {
    for _ in 0..PIPE_CHECKS {
        // The reader is looked for first, since it may take everything and then leave.
        let mut watched = [PollFd::new(&pipe, PollFlags::OUT)];
        poll(&mut watched, Some(&Timespec { tv_sec: 0, tv_nsec: 0 }))?;
        let has_no_reader = watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP);
        if ioctl_fionread(&pipe)? == 0 {
            return Ok(true);
        }
        if has_no_reader {
            break;
        }
        thread::sleep(PAUSE);
    }
    Ok(false)
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn a_pipe_has_received_only_what_its_reader_took() {
    use std::io::{Read, Write};

    let (mut reader, mut writer) = io::pipe().unwrap();
    writer.write_all(b"one").unwrap();
    reader.read_exact(&mut [0; 3]).unwrap();
    assert!(was_received(&writer).unwrap());
    writer.write_all(b"two").unwrap();
    drop(reader);
    assert!(!was_received(&writer).unwrap());
}
