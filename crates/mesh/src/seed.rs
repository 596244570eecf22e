//! Seeds: the sending half of a sync round, signed, compressed and encrypted into a file.
//!
//! A seed is an age file that holds a zstd stream of frames. A frame is a four-byte length, that
//! much CBOR, and the writer's signature of all frames so far. So a reader acts on each frame as
//! it comes, in bounded memory, and never on bytes that the writer did not sign.

use std::io::{self, BufRead, BufReader, Read, Write};

use age::{
    DecryptError,
    pq::{Identity, Recipient},
    stream::StreamWriter,
};
use meshnode_proto::{
    DeviceId, Digest, Domain, EventId, HouseholdId, Signature, SigningKey, Time,
    cbor::{self, DecodeError},
    sync::{MAX_MESSAGE_BYTES, Message},
};
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

const SEED: Domain = Domain::new("seed");
/// Signatures and hashes, which make up most of a seed, gain nothing from a higher level.
pub(crate) const ZSTD_LEVEL: i32 = 2;
/// A reader refuses a zstd window of more than 8 MiB, which bounds its memory.
const ZSTD_WINDOW_LOG: u32 = 23;
/// Two lines for each of 256 recipients. The age parser's cost is quadratic in the lines.
const MAX_AGE_HEADER_LINES: usize = 520;
const MAX_AGE_LINE_BYTES: u64 = 2048;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// A seed's first frame.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Head {
    /// The format version.
    pub version: u64,
    /// The writer's household.
    pub household: HouseholdId,
    /// The device that signs every frame.
    pub writer: DeviceId,
    /// When it says that it wrote the seed.
    pub time: Time,
    /// How many events it held then.
    pub held: u64,
    /// The seed's last event of each chain. Whoever holds these holds all of its events.
    pub ends: Vec<EventId>,
}

/// Why a seed cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SeedError {
    /// None of this device's keys opens it.
    #[error("it is not addressed to this device")]
    NotAddressed,
    /// It ends early.
    #[error("it is cut short")]
    Truncated,
    /// It does not decrypt, decompress or decode.
    #[error("it is damaged")]
    Damaged,
    /// It decrypts, but its writer did not sign it.
    #[error("it was altered after its writer signed it")]
    Forged,
    /// It decompresses to more than any writer makes.
    #[error("it expands past the size limit")]
    TooLarge,
    /// It is of another household.
    #[error("it belongs to another household")]
    Foreign,
    /// A later version wrote it.
    #[error("it is in format {0}, which needs a newer meshnode")]
    Newer(u64),
    /// The system would not read it.
    #[error("it cannot be read: {0}")]
    Unreadable(String),
}

impl From<io::Error> for SeedError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ if error.raw_os_error().is_some() => Self::Unreadable(error.to_string()),
            _ => Self::Damaged,
        }
    }
}

impl From<DecodeError> for SeedError {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Newer(version) => Self::Newer(version),
            _ => Self::Damaged,
        }
    }
}

/// Writes one seed.
pub struct SeedWriter<W: Write> {
    out: zstd::Encoder<'static, StreamWriter<W>>,
    key: SigningKey,
    /// The running hash of all frames so far.
    hash: Digest,
}

impl<W: Write> SeedWriter<W> {
    /// Starts a seed that `key` signs and that each of `recipients` can open.
    pub fn new(out: W, recipients: &[Recipient], key: SigningKey, head: &Head) -> io::Result<Self> {
        let recipients = recipients.iter().map(|recipient| recipient as &dyn age::Recipient);
        let encrypted = age::Encryptor::with_recipients(recipients).map_err(io::Error::other)?;
        let out = zstd::Encoder::new(encrypted.wrap_output(out)?, ZSTD_LEVEL)?;
        let mut writer = Self { out, key, hash: Digest([0; 32]) };
        writer.write_frame(&cbor::encode(head))?;
        Ok(writer)
    }

    fn write_frame(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(io::Error::other("a part of the seed is too large for any reader"));
        }
        self.hash = SEED.hash(&[&self.hash.0, bytes]);
        self.out.write_all(&(bytes.len() as u32).to_be_bytes())?;
        self.out.write_all(bytes)?;
        self.out.write_all(&self.key.sign(SEED, &self.hash).0)
    }

    /// Adds a message.
    pub fn write(&mut self, message: &Message) -> io::Result<()> {
        self.write_frame(&cbor::encode(message))
    }

    /// Adds `Done`, and completes the file.
    pub fn finish(mut self) -> io::Result<W> {
        self.write(&Message::Done)?;
        let encrypted = self.out.finish()?;
        encrypted.finish()
    }
}

/// Reads one seed, checking each frame's signature.
pub struct SeedReader<'a> {
    /// Its first frame.
    pub head: Head,
    frames: Frames<'a>,
}

impl<'a> SeedReader<'a> {
    /// Opens a seed with any of `keys`. It may expand to `limit` bytes.
    pub fn open(file: impl Read + 'a, keys: &[Identity], limit: u64) -> Result<Self, SeedError> {
        let mut file = BufReader::with_capacity(READ_BUFFER_BYTES, file);
        let header = io::Cursor::new(read_age_header(&mut file)?);
        let keys = keys.iter().map(|key| key as &dyn age::Identity);
        let decrypted =
            age::Decryptor::new_buffered(header.chain(file)).and_then(|age| age.decrypt(keys));
        let compressed = decrypted.map_err(|error| match error {
            DecryptError::NoMatchingKeys => SeedError::NotAddressed,
            DecryptError::Io(error) => error.into(),
            _ => SeedError::Damaged,
        })?;
        let mut plain = zstd::Decoder::new(compressed)?;
        plain.window_log_max(ZSTD_WINDOW_LOG)?;
        let mut frames =
            Frames { plain: Box::new(plain), bytes_left: limit, hash: Digest([0; 32]) };
        let (bytes, signature) = frames.next()?;
        let head: Head = cbor::decode_versioned(&bytes)?;
        frames.check(head.writer, &signature)?;
        Ok(Self { head, frames })
    }

    /// The next message. The last is `Done`.
    pub fn read(&mut self) -> Result<Message, SeedError> {
        let (bytes, signature) = self.frames.next()?;
        self.frames.check(self.head.writer, &signature)?;
        let message = cbor::decode_own(&bytes)?;
        // The writer has signed nothing that follows `Done`.
        if message == Message::Done && self.frames.plain.read(&mut [0])? > 0 {
            return Err(SeedError::Forged);
        }
        Ok(message)
    }
}

/// The frames of a seed that has been decrypted and decompressed.
struct Frames<'a> {
    plain: Box<dyn Read + 'a>,
    /// How much more the seed may expand to.
    bytes_left: u64,
    /// The running hash of all frames so far.
    hash: Digest,
}

impl Frames<'_> {
    /// The next frame and its signature, which is not checked yet.
    fn next(&mut self) -> Result<(Vec<u8>, Signature), SeedError> {
        let mut length = [0; 4];
        self.plain.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length) as usize;
        if length > MAX_MESSAGE_BYTES || length as u64 > self.bytes_left {
            return Err(SeedError::TooLarge);
        }
        self.bytes_left -= length as u64;
        let mut bytes = vec![0; length];
        self.plain.read_exact(&mut bytes)?;
        let mut signature = [0; 64];
        self.plain.read_exact(&mut signature)?;
        self.hash = SEED.hash(&[&self.hash.0, &bytes]);
        Ok((bytes, Signature(signature)))
    }

    /// Checks that `writer` made `signature` over all frames so far.
    fn check(&self, writer: DeviceId, signature: &Signature) -> Result<(), SeedError> {
        if writer.signed(SEED, &self.hash, signature) { Ok(()) } else { Err(SeedError::Forged) }
    }
}

/// Reads an age header up to its last line, within bounds.
fn read_age_header(file: &mut impl BufRead) -> Result<Vec<u8>, SeedError> {
    let mut header = Vec::new();
    for _ in 0..MAX_AGE_HEADER_LINES {
        let start = header.len();
        if file.take(MAX_AGE_LINE_BYTES).read_until(b'\n', &mut header)? == 0 {
            return Err(SeedError::Truncated);
        }
        if header[start..].starts_with(b"---") {
            return Ok(header);
        }
    }
    Err(SeedError::Damaged)
}
