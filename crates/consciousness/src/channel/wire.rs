//! What an adapter and the daemon say to each other: frames of a four-byte length and that much JSON.

use std::{
    io::{self, Read, Write},
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

const MAX_BYTES: usize = 1 << 20;
/// An adapter that is silent for this long is started again.
pub const SILENCE: Duration = Duration::from_secs(90);

/// A message that an adapter has received from its chat service.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Heard {
    /// An id that is unique within the message's chat.
    pub id: String,
    /// The chat that the answer goes to.
    pub chat: String,
    /// Who wrote it, by an id that nobody else can take.
    pub user: String,
    /// The message's text.
    pub text: String,
    /// Whether nobody else reads that chat.
    #[serde(default)]
    pub private: bool,
}

/// A frame from an adapter to the daemon.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Up {
    /// The adapter is still working.
    Alive,
    /// A message has come.
    Message(Heard),
    /// What became of the last [`Down::Send`].
    Sent(Receipt),
}

/// An adapter's report on a text that it was told to send.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// Why the text was not sent, if it was not.
    pub error: Option<String>,
    /// Whether trying again would fail too.
    pub permanent: bool,
}

/// A frame from the daemon to an adapter.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Down {
    /// A message is dealt with, and its service may forget it.
    Received {
        /// The message's id.
        id: String,
        /// The message's chat.
        chat: String,
        /// A text to send to that chat at once.
        reply: Option<String>,
        /// Whether the message should be deleted from the chat, since it may hold the PIN.
        secret: bool,
    },
    /// A text is to go out.
    Send {
        /// The chat to send it to.
        chat: String,
        /// The text, with no markup.
        text: String,
    },
}

/// Reads the next frame. One that breaks the protocol is an error of the kind `Other`.
pub fn read<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > MAX_BYTES {
        return Err(io::Error::other("a frame is over 1 MiB"));
    }
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes)?;
    // The parser's own message is dropped, since it would quote the frame.
    serde_json::from_slice(&bytes).map_err(|why| {
        io::Error::other(format!(
            "a frame is not one of the protocol's, at its byte {}",
            why.column()
        ))
    })
}

/// Sends one frame.
pub fn write(mut stream: impl Write, frame: &impl Serialize) -> io::Result<()> {
    let bytes = serde_json::to_vec(frame)?;
    let length = (bytes.len() as u32).to_be_bytes();
    stream.write_all(&[&length[..], &bytes].concat())
}
