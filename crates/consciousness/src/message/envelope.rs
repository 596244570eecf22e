//! The `*.skc.json` file that a message travels in, as SKComm has it.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use meshnode_memory::timestamp;
use meshnode_platform::{file, text};
use meshnode_proto::{EntityId, Time};
use serde::{Deserialize, Serialize};

use super::{MAX_ID_BYTES, MAX_TEXT_BYTES, Message, Part};

/// How an envelope's file name ends.
pub const SUFFIX: &str = ".skc.json";
/// The size of the largest envelope that is read.
pub const MAX_BYTES: usize = 1 << 20;

/// One envelope. Fields that are not here are ignored.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Envelope {
    /// The id that the sender gave the envelope.
    pub envelope_id: Option<String>,
    /// Whom it claims to be from.
    pub sender: String,
    /// An agent's name or fingerprint.
    pub recipient: Option<String>,
    /// The content.
    pub payload: Payload,
    /// The thread, the time and the flags.
    #[serde(default)]
    pub metadata: Metadata,
}

/// What an envelope carries.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Payload {
    /// The text, or an armoured OpenPGP message.
    pub content: String,
    /// `text`, `command`, `ack` and so on.
    pub content_type: Option<String>,
    /// Whether the content is encrypted.
    #[serde(default)]
    pub encrypted: bool,
    /// Whether it is compressed.
    #[serde(default)]
    pub compressed: bool,
    /// An armoured, detached signature of the content.
    pub signature: Option<String>,
}

/// What an envelope says of itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    /// The thread that the message belongs to.
    pub thread_id: Option<String>,
    /// The envelope that it answers.
    pub in_reply_to: Option<String>,
    /// When it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<String>,
    /// Whether only the recipient's own models may have it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub local_only: bool,
    /// Which part it is, if a program wrote it unasked. Such an envelope is never answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub automatic: Option<Part>,
}

/// A file's times, size and inode. The stamp differs whenever the file has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// When it was written, in nanoseconds, by its writer's clock.
    pub written: i128,
    /// When it arrived here, by this device's clock.
    pub came: Time,
    size_and_inode: [u64; 2],
}

/// The stamp of `file`, if it is a plain file.
pub fn stamp(file: &Path) -> Option<Stamp> {
    let metadata = fs::symlink_metadata(file).ok().filter(fs::Metadata::is_file)?;
    Some(Stamp {
        written: file::modified(&metadata).as_nanos(),
        came: Time(file::changed(&metadata).as_millis()),
        size_and_inode: [metadata.len(), file::identity(&metadata).number],
    })
}

/// Lists the envelopes in `folder` whose names, in lower case, pass `are_wanted`.
pub fn files_in(
    folder: &Path,
    are_wanted: impl Fn(&str) -> bool,
) -> io::Result<Vec<(PathBuf, Stamp)>> {
    let is_envelope =
        |name: &str| name.ends_with(SUFFIX) && !name.starts_with('.') && are_wanted(name);
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)?.flatten() {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if is_envelope(&name)
            && let Some(stamp) = stamp(&entry.path())
        {
            files.push((entry.path(), stamp));
        }
    }
    Ok(files)
}

/// Reads `file`, stopping one byte after [`MAX_BYTES`] so that a larger file can be recognised.
pub fn read(file: &Path) -> io::Result<Vec<u8>> {
    // Another program may have put a link or a pipe in its place.
    let mut bytes = Vec::new();
    file::open_without_following(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Envelope {
    /// Parses an envelope, or says why `bytes` are not one.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_BYTES {
            return Err("it is over 1 MiB".into());
        }
        let text = text::read(bytes);
        let text = text.map_err(|_| "it is not UTF-8")?;
        let envelope: Self = serde_json::from_str(&text).map_err(|why| {
            if why.is_eof() {
                "it is cut short, and is read again once it changes".to_owned()
            } else {
                format!("it is not an envelope: {:.200}", why.to_string())
            }
        })?;
        if envelope.ids().any(|id| id.len() > MAX_ID_BYTES) {
            return Err(format!("one of its names or ids is over {MAX_ID_BYTES} bytes"));
        }
        Ok(envelope)
    }

    /// All the names and ids in the envelope.
    fn ids(&self) -> impl Iterator<Item = &String> {
        let Metadata { thread_id, in_reply_to, .. } = &self.metadata;
        let optional = [&self.envelope_id, &self.recipient, thread_id, in_reply_to];
        optional.into_iter().flatten().chain([&self.sender])
    }

    /// The content type, in lower case.
    pub fn sort(&self) -> String {
        self.payload.content_type.as_deref().unwrap_or("text").trim().to_lowercase()
    }

    /// Fails unless the envelope holds text that can be answered, or needs no answer.
    pub fn check(&self) -> Result<(), String> {
        let content = &self.payload.content;
        match self.sort().as_str() {
            "ack" | "heartbeat" => Ok(()),
            _ if self.payload.compressed => Err("it is compressed".into()),
            "text" | "command" if content.trim().is_empty() => Err("it says nothing".into()),
            "text" | "command" if content.len() > MAX_TEXT_BYTES => {
                Err("its text is over 64 KiB".into())
            }
            "text" | "command" => Ok(()),
            other => Err(format!("its content is of the type {other:.40}, and not text")),
        }
    }

    /// When the envelope says that it was made, in nanoseconds since 1970.
    pub fn made(&self) -> Option<i128> {
        let created: jiff::Timestamp = self.metadata.created_at.as_ref()?.parse().ok()?;
        Some(created.as_nanosecond())
    }

    /// Builds the envelope for `part` of the message `id`. Every device builds the same one.
    pub fn of(
        (id, message): (EntityId, &Message),
        part: Part,
        [sender, recipient]: [String; 2],
    ) -> Self {
        let time = match part {
            Part::Text => Some(message.time),
            Part::Answer => message.answers.first().map(|(_, time, _)| *time),
            _ => None,
        };
        let automatic = (part != Part::Text).then_some(part);
        let envelope_id = match automatic {
            Some(part) => format!("{id}-{part:?}").to_lowercase(),
            None => id.to_string(),
        };
        let content_type = if part == Part::Ack { "ack" } else { "text" };
        Self {
            envelope_id: Some(envelope_id),
            sender,
            recipient: Some(recipient),
            payload: Payload {
                content: message.words(part).to_owned(),
                content_type: Some(content_type.to_owned()),
                ..Payload::default()
            },
            metadata: Metadata {
                thread_id: message.post.thread.clone(),
                in_reply_to: message.post.foreign_id.clone(),
                created_at: time.map(|time: Time| timestamp::instant(time).to_string()),
                local_only: message.is_local_only(),
                automatic,
            },
        }
    }

    /// Builds an envelope that holds only an OpenPGP message.
    pub fn sealed(content: String, recipient: String) -> Self {
        let payload = Payload { content, encrypted: true, ..Payload::default() };
        Self { recipient: Some(recipient), payload, ..Self::default() }
    }

    /// The contents of the envelope's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).expect("it holds only texts and flags")
    }
}
