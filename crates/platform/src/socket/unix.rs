//! Local sockets on Unix, which are Unix domain sockets.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::{UnixDatagram, UnixStream},
    },
    path::Path,
    process::Stdio,
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::unix::pipe,
};

/// The longest path that a socket address holds on every Unix.
const MAX_PATH_BYTES: usize = 100;

/// Calls `use_path` with a path to the socket that fits in a socket address.
fn with_short_path<T>(
    folder: &Path,
    name: &str,
    use_path: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let path = folder.join(name);
    if path.as_os_str().len() <= MAX_PATH_BYTES || cfg!(not(target_os = "linux")) {
        return use_path(&path);
    }
    // On Linux, an open folder has a short path too.
    let open_folder = File::open(folder)?;
    let short_path = format!("/proc/self/fd/{}/{name}", open_folder.as_raw_fd());
    use_path(Path::new(&short_path))
}

/// Removes the socket called `name` from `folder`, if it is there.
pub fn unbind(folder: &Path, name: &str) {
    let _ = fs::remove_file(folder.join(name));
}

/// A blocking connection to another process. One thread may read it while another writes.
#[derive(Debug)]
pub struct Stream(UnixStream);

impl Stream {
    /// Connects to the [`Listener`] called `name` in `folder`.
    pub fn connect(folder: &Path, name: &str) -> io::Result<Self> {
        with_short_path(folder, name, |path| UnixStream::connect(path)).map(Self)
    }

    /// Makes a connection to a child that has yet to start. The second value is to be the child's
    /// standard input, where it finds its end with [`Stream::to_parent`].
    pub fn to_child() -> io::Result<(Self, Stdio)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((Self(ours), OwnedFd::from(theirs).into()))
    }

    /// The child's end of a connection that its parent made with [`Stream::to_child`].
    pub fn to_parent() -> io::Result<Self> {
        let descriptor = io::stdin().as_fd().try_clone_to_owned()?;
        Ok(Self(descriptor.into()))
    }

    /// Makes a read fail with [`io::ErrorKind::WouldBlock`] once it has waited for `timeout`.
    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.0.set_read_timeout(timeout)
    }

    /// Makes a write fail with [`io::ErrorKind::WouldBlock`] once it has waited for `timeout`.
    pub fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.0.set_write_timeout(timeout)
    }

    /// Closes both directions, which also wakes a thread that is reading.
    pub fn shutdown(&self) -> io::Result<()> {
        self.0.shutdown(Shutdown::Both)
    }
}

impl Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        (&self.0).flush()
    }
}

/// Accepts connections from [`Stream::connect`], in async code.
#[derive(Debug)]
pub struct Listener(tokio::net::UnixListener);

impl Listener {
    /// Listens as `name` in `folder`, in place of any earlier listener. It needs a tokio runtime.
    pub fn bind(folder: &Path, name: &str) -> io::Result<Self> {
        unbind(folder, name);
        with_short_path(folder, name, |path| tokio::net::UnixListener::bind(path)).map(Self)
    }

    /// Waits for the next connection. Cancelling the wait loses none.
    pub async fn accept(&self) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        let (stream, _address) = self.0.accept().await?;
        Ok(stream)
    }
}

/// Wakes the [`WakeListener`] called `name` in `folder`. This never waits: it fails if there is no
/// listener, or if the listener's queue is full.
pub fn wake(folder: &Path, name: &str) -> io::Result<()> {
    with_short_path(folder, name, |path| {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to(&[0], path)?;
        Ok(())
    })
}

/// Queues the calls of [`wake`] that any process makes. They carry no data.
#[derive(Debug)]
pub struct WakeListener(UnixDatagram);

impl WakeListener {
    /// Listens as `name` in `folder`, in place of any earlier listener.
    pub fn bind(folder: &Path, name: &str) -> io::Result<Self> {
        unbind(folder, name);
        with_short_path(folder, name, |path| UnixDatagram::bind(path)).map(Self)
    }

    /// Hands the listener to the current tokio runtime.
    pub fn into_async(self) -> io::Result<AsyncWakeListener> {
        self.0.set_nonblocking(true)?;
        tokio::net::UnixDatagram::from_std(self.0).map(AsyncWakeListener)
    }
}

/// A [`WakeListener`] that async code can wait on.
#[derive(Debug)]
pub struct AsyncWakeListener(tokio::net::UnixDatagram);

impl AsyncWakeListener {
    /// Waits for the next call of [`wake`].
    pub async fn woken(&self) -> io::Result<()> {
        self.0.recv(&mut [0]).await?;
        Ok(())
    }
}

/// The reading end of a pipe, for async code.
pub type PipeReader = pipe::Receiver;
/// The writing end of a pipe, for async code.
pub type PipeWriter = pipe::Sender;

/// Hands the reading end of a pipe to the current tokio runtime.
pub fn async_pipe_reader(reader: io::PipeReader) -> io::Result<PipeReader> {
    pipe::Receiver::from_owned_fd(reader.into())
}

/// Hands the writing end of a pipe to the current tokio runtime.
pub fn async_pipe_writer(writer: io::PipeWriter) -> io::Result<PipeWriter> {
    pipe::Sender::from_owned_fd(writer.into())
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn a_socket_works_in_a_folder_whose_path_is_too_long_for_an_address() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("x".repeat(2 * MAX_PATH_BYTES));
    fs::create_dir(&folder).unwrap();
    assert!(wake(&folder, "wake.sock").is_err());
    let _listener = WakeListener::bind(&folder, "wake.sock").unwrap();
    wake(&folder, "wake.sock").unwrap();
}
