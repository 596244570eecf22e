//! Importing: JSON Lines, Kernle, SKCapstone and Markdown. A source is only ever read.
//!
//! A record's id comes from its stack and its origin, so importing it again, here or on another
//! device, changes nothing.
//!
//! Each format has a module that turns its records into drafts. `importer` masks and batches the
//! drafts, `placer` finds where each goes, and `difference` works out what a record that is here
//! already changes.

mod difference;
mod fields;
mod foreign;
mod importer;
mod json_lines;
mod kernle;
mod lines;
mod markdown;
mod mcp;
mod placer;
mod plain;
mod skcapstone;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    fs::File,
    io::{self, Read},
    path::Path,
};

use fields::Fields;
use importer::Importer;
pub(crate) use importer::origin;
pub use markdown::is_markdown;
use meshnode_platform::text::{InvalidUtf8, decoder};
use meshnode_proto::EntityId;
use meshnode_store::{Progress, Store, View, Writer};
use placer::Placer;
use schemars::JsonSchema;
use serde::Serialize;
pub use skcapstone::agents_at as skcapstone_agents;

use crate::{Error, Kind, Lens, Result};

/// The largest file that is read whole.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// How much of a stream is read to tell its format.
const SNIFF_BYTES: u64 = 512;

/// How to import.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Report what would happen, and change nothing.
    pub dry_run: bool,
    /// Put everything into the lens's first stack, even if the source names its own.
    pub one_stack: bool,
    /// Leave credentials as they are.
    pub unmasked: bool,
    /// How to find the agents that an export names. With none, all goes to the lens's agent.
    pub find_agent: Option<FindAgent>,
}

/// Gives the id that the agent of a name has or would have, and whether it exists.
pub type FindAgent = fn(&View, &str) -> meshnode_store::Result<(EntityId, bool)>;

/// What an import did, or would do.
#[derive(Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Report {
    /// New memories.
    pub imported: u64,
    /// Records that were here, and brought some change.
    pub updated: u64,
    /// Records that were already here.
    pub unchanged: u64,
    /// Records that could not be taken.
    pub skipped: Vec<Skipped>,
    /// The records that are here now, by kind.
    pub kinds: BTreeMap<Kind, u64>,
    /// The stacks that the source named, and that its records are in.
    pub stacks: BTreeSet<String>,
    /// The agents that the source named.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub agents: BTreeSet<String>,
    /// The stacks that an export says are lent, each with the name of the agent that has the use of
    /// it.
    #[serde(skip)]
    pub loans: BTreeSet<(EntityId, String)>,
    /// How many new things other than memories were imported, by their sort.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub also: BTreeMap<&'static str, u64>,
    /// How many records had a credential masked.
    pub masked: u64,
    /// The masked memories whose originals this device keeps, since the match was uncertain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub originals_kept: Vec<EntityId>,
    /// Names of fields that the format does not have. Their values were not kept.
    pub ignored_fields: BTreeSet<String>,
    /// Whatever else the source holds, or lacks, that was not carried over.
    pub not_carried: BTreeSet<String>,
}

/// A record that could not be taken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Skipped {
    /// Where the record is in its source.
    #[serde(flatten)]
    pub place: Place,
    /// Why it was skipped.
    pub reason: String,
}

/// Where a record is in its source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// A line, from 1.
    Line(u32),
    /// A file, or a table and an id.
    Record(String),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Record(name) => f.write_str(name),
        }
    }
}

/// Decodes `bytes` to UTF-8 if they start with a UTF-16 byte order mark, and drops any such mark.
fn as_text<R: Read>(bytes: R) -> impl Read {
    decoder(bytes, InvalidUtf8::Keep)
}

/// Reads all of `text`, which must be UTF-8 and at most [`MAX_FILE_BYTES`] long.
fn read_whole(text: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    let length = text.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if length as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    String::from_utf8(bytes)
        .map_err(|_| io::Error::other("it is not UTF-8 text; save the file as UTF-8"))
}

fn read_file(path: &Path) -> io::Result<String> {
    read_whole(as_text(File::open(path)?))
}

/// A file that reports how much of it has been read.
struct ProgressReader<'a> {
    file: File,
    read: u64,
    size: u64,
    progress: Progress<'a>,
}

impl Read for ProgressReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.read += length as u64;
        (self.progress)(self.read, self.size);
        Ok(length)
    }
}

/// Imports `input` as a Kernle export or as JSON Lines, according to how it starts.
fn read_stream(importer: &mut Importer, input: impl Read) -> Result<()> {
    let mut text = as_text(input);
    let mut start = Vec::new();
    text.by_ref().take(SNIFF_BYTES).read_to_end(&mut start).map_err(Error::Read)?;
    if kernle::may_be_export(&String::from_utf8_lossy(&start)) {
        kernle::read_export(importer, &read_whole(start.chain(text)).map_err(Error::Read)?)
    } else {
        json_lines::read(importer, start.chain(text))
    }
}

/// Imports JSON Lines, or a Kernle export. Good records are kept even if other records are bad.
pub fn import(
    store: &mut Store,
    lens: &Lens,
    options: Options,
    input: impl Read,
) -> Result<Report> {
    let mut importer = Importer::new(store, lens, options);
    read_stream(&mut importer, input)?;
    importer.finish()
}

/// Imports whatever is at `path`.
pub fn import_path(
    store: &mut Store,
    lens: &Lens,
    options: Options,
    path: &Path,
    progress: Progress,
) -> Result<Report> {
    let metadata = path.metadata().map_err(meshnode_store::Error::at(path))?;
    let scratch = store.home().path().to_owned();
    let mut importer = Importer::new(store, lens, options);
    if let Some(database) = kernle::database_at(path) {
        kernle::read_database(&mut importer, &database, &scratch)?;
    } else if let Some(home) = skcapstone::home_at(path) {
        skcapstone::read(&mut importer, &home, &lens.agent_name)?;
    } else if metadata.is_dir() || is_markdown(path) {
        markdown::read(&mut importer, path)?;
    } else {
        let file = File::open(path).map_err(meshnode_store::Error::at(path))?;
        read_stream(
            &mut importer,
            ProgressReader { file, read: 0, size: metadata.len(), progress },
        )?;
    }
    importer.finish()
}

/// Writes another household's exported `lines`, as importing them would, in this transaction.
pub fn carry(writer: &mut Writer, lens: &Lens, lines: &[String]) -> Result<Report> {
    let mut placer = Placer::new(lens, Options::default());
    for line in lines {
        let object =
            serde_json::from_str(line).map_err(|why| Error::NotImportable(why.to_string()))?;
        let mut fields = Fields::of(object).map_err(Error::NotImportable)?;
        let draft = plain::exported(&mut fields).map_err(Error::NotImportable)?;
        placer.write(writer, draft)?;
    }
    Ok(placer.report)
}
