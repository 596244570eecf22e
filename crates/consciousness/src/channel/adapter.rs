//! One run of an adapter's process, which has a Unix socket for its standard input.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    net::Shutdown,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Command, Stdio},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use super::{
    Program,
    wire::{self, Down, Heard, Receipt, SILENCE, Up},
};
use crate::child::{self, Running};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn command_for(program: &Program) -> io::Result<Command> {
    Ok(match program {
        Program::Other { command: words, directory, .. } => {
            let mut command = child::command(&words[0]);
            command.args(&words[1..]).current_dir(directory);
            command
        }
        Program::Telegram(bot) => {
            let mut command = child::command(meshnode_store::own_program()?);
            command.args(["channel", "telegram-adapter"]).envs(bot.variables());
            command
        }
    })
}

/// Reads `stream` to its end, with its latest line that is not blank in `last`.
fn keep_last_line(stream: impl Read, last: &Mutex<String>) {
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    while stream.by_ref().take(64 << 10).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        if !line.trim_ascii().is_empty() {
            *lock(last) = String::from_utf8_lossy(line.trim_ascii()).into_owned();
        }
        line.clear();
    }
}

/// A running adapter, which ends when this is dropped.
pub struct Adapter {
    _process: Running,
    stream: UnixStream,
    writing: Mutex<()>,
    receipts: (Sender<Receipt>, Mutex<Receiver<Receipt>>),
    /// The last line of its standard error.
    last_words: Arc<Mutex<String>>,
}

impl Adapter {
    /// Starts `program` with these `variables`.
    pub fn start(program: &Program, variables: &BTreeMap<String, String>) -> io::Result<Self> {
        let (stream, theirs) = UnixStream::pair()?;
        let mut command = command_for(program)?;
        command
            .envs(variables)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut process = Running::start(&mut command)?;
        let last_words = Arc::<Mutex<String>>::default();
        if let Some(errors) = process.0.stderr.take() {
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
            receipts: (sender, receiver.into()),
            last_words,
        })
    }

    /// Waits for its next frame, and gives the message in that. A failure may quote its secrets.
    pub fn listen(&self) -> Result<Option<Heard>, String> {
        match wire::read(&self.stream) {
            Ok(Up::Message(heard)) => return Ok(Some(heard)),
            Ok(Up::Sent(receipt)) => drop(self.receipts.0.send(receipt)),
            Ok(Up::Alive) => {}
            Err(why) if why.kind() == ErrorKind::Other => return Err(why.to_string()),
            Err(why) if why.kind() == ErrorKind::WouldBlock => {
                return Err("its adapter fell silent".into());
            }
            Err(_) => {
                thread::sleep(Duration::from_millis(100));
                return Err(format!("its adapter ended: {}", lock(&self.last_words))
                    .trim_end_matches([':', ' '])
                    .into());
            }
        }
        Ok(None)
    }

    /// Sends it a frame.
    pub fn tell(&self, frame: &Down) -> io::Result<()> {
        let _turn = lock(&self.writing);
        wire::write(&self.stream, frame)
    }

    /// Has it send `text`, while another thread [listens](Self::listen).
    pub fn send(&self, chat: &str, text: &str) -> Receipt {
        let receipts = lock(&self.receipts.1);
        receipts.try_iter().for_each(drop);
        let told = self.tell(&Down::Send { chat: chat.to_owned(), text: text.to_owned() });
        told.ok().and_then(|()| receipts.recv_timeout(SILENCE).ok()).unwrap_or_else(|| {
            // A late receipt would be taken for the next text's.
            self.hang_up();
            Receipt { error: Some("its adapter did not answer".into()), permanent: false }
        })
    }

    /// Ends whatever waits for it.
    pub fn hang_up(&self) {
        let _ = self.stream.shutdown(Shutdown::Both);
        let _ = self
            .receipts
            .0
            .send(Receipt { error: Some("its adapter ended".into()), permanent: false });
    }
}
