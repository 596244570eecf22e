//! One run of an adapter's process, which has a socket for its standard input.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    process::{Command, Stdio},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_platform::{
    process::{self, GuardedChild},
    socket::Stream,
};

use super::{
    Program,
    wire::{self, Down, Heard, Receipt, SILENCE, Up},
};

/// The most of an adapter's standard error that is read as one line.
const MAX_ERROR_LINE_BYTES: u64 = 64 << 10;
/// How long an adapter that has ended is given for its last line of standard error to arrive.
const LAST_ERROR_WAIT: Duration = Duration::from_millis(100);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn command_for(program: &Program) -> io::Result<Command> {
    Ok(match program {
        Program::Other { command: words, directory, .. } => {
            let mut command = process::command_without_secrets(&words[0]);
            command.args(&words[1..]).current_dir(directory);
            command
        }
        Program::Telegram(bot) => {
            let mut command = process::command_without_secrets(process::own_program()?);
            command.args(["channel", "telegram-adapter"]).envs(bot.variables());
            command
        }
    })
}

/// Reads `stream` to its end, and keeps its latest line that is not blank in `last`.
fn keep_last_line(stream: impl Read, last: &Mutex<String>) {
    let mut stream = BufReader::new(stream);
    let mut line = Vec::new();
    loop {
        let read = stream.by_ref().take(MAX_ERROR_LINE_BYTES).read_until(b'\n', &mut line);
        if matches!(read, Ok(0) | Err(_)) {
            return;
        }
        if !line.trim_ascii().is_empty() {
            *lock(last) = String::from_utf8_lossy(line.trim_ascii()).into_owned();
        }
        line.clear();
    }
}

/// A running adapter, which ends when this is dropped.
pub struct Adapter {
    _process: GuardedChild,
    stream: Stream,
    /// Held while a frame is written, so that two threads do not mix their frames.
    writing: Mutex<()>,
    /// Passes receipts from the thread that listens to the thread that sends.
    receipt_sender: Sender<Receipt>,
    receipts: Mutex<Receiver<Receipt>>,
    /// The last line of the adapter's standard error.
    last_words: Arc<Mutex<String>>,
}

impl Adapter {
    /// Starts `program` with these environment `variables`.
    pub fn start(program: &Program, variables: &BTreeMap<String, String>) -> io::Result<Self> {
        let (stream, theirs) = Stream::to_child()?;
        let mut command = command_for(program)?;
        command.envs(variables).stdin(theirs).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = GuardedChild::spawn(&mut command)?;
        let last_words = Arc::<Mutex<String>>::default();
        if let Some(errors) = process.child.stderr.take() {
            let last_words = last_words.clone();
            thread::spawn(move || keep_last_line(errors, &last_words));
        }
        stream.set_read_timeout(Some(SILENCE))?;
        stream.set_write_timeout(Some(SILENCE))?;
        let (sender, receiver) = mpsc::channel();
        Ok(Self {
            _process: process,
            stream,
            writing: Mutex::default(),
            receipt_sender: sender,
            receipts: Mutex::new(receiver),
            last_words,
        })
    }

    /// Waits for the adapter's next frame, and returns the message in it, if it holds one.
    ///
    /// The error may quote the adapter's secrets.
    pub fn listen(&self) -> Result<Option<Heard>, String> {
        match wire::read(&self.stream) {
            Ok(Up::Message(heard)) => Ok(Some(heard)),
            Ok(Up::Sent(receipt)) => {
                let _ = self.receipt_sender.send(receipt);
                Ok(None)
            }
            Ok(Up::Alive) => Ok(None),
            // `wire::read` gives this kind to a frame that breaks the protocol.
            Err(why) if why.kind() == ErrorKind::Other => Err(why.to_string()),
            Err(why) if why.kind() == ErrorKind::WouldBlock => {
                Err("its adapter fell silent".into())
            }
            Err(_) => {
                thread::sleep(LAST_ERROR_WAIT);
                let message = format!("its adapter ended: {}", lock(&self.last_words));
                Err(message.trim_end_matches([':', ' ']).into())
            }
        }
    }

    /// Sends a frame to the adapter.
    pub fn tell(&self, frame: &Down) -> io::Result<()> {
        let _turn = lock(&self.writing);
        wire::write(&self.stream, frame)
    }

    /// Has the adapter send `text` to `chat`, and waits for its receipt.
    ///
    /// Another thread must be in [`Self::listen`], which reads the receipt.
    pub fn send(&self, chat: &str, text: &str) -> Receipt {
        let receipts = lock(&self.receipts);
        // Discard any receipts that are left from before.
        while receipts.try_recv().is_ok() {}

        let frame = Down::Send { chat: chat.to_owned(), text: text.to_owned() };
        if self.tell(&frame).is_ok()
            && let Ok(receipt) = receipts.recv_timeout(SILENCE)
        {
            return receipt;
        }
        // Hang up, since a late receipt would be taken for the next text's.
        self.hang_up();
        Receipt { error: Some("its adapter did not answer".into()), permanent: false }
    }

    /// Closes the connection, which wakes the threads in [`Self::listen`] and [`Self::send`].
    pub fn hang_up(&self) {
        let _ = self.stream.shutdown();
        let ended = Receipt { error: Some("its adapter ended".into()), permanent: false };
        let _ = self.receipt_sender.send(ended);
    }
}
