//! Importing Kognisant's jobs and crontabs. A source is only ever read.

mod crontab;
mod importer;
mod kognisant;

use std::{collections::BTreeSet, path::Path};

pub use importer::{CredentialTest, Imported, write};
use meshnode_platform::text;
use meshnode_proto::{PublicKey, Time};

use crate::{Placement, bundle::Bundle};

/// The size of the largest source that is read.
pub const MAX_BYTES: usize = 4 << 20;

/// Stands for the importing device, whose id is filled in when the job is written.
const THIS_DEVICE: Placement = Placement::Device(PublicKey([0; 32]));

/// Where an entry is in its source.
#[derive(Debug)]
pub enum Place {
    /// On this line, counted from 1.
    Line(u32),
    /// Under this name.
    Named(String),
}

/// An entry that is not imported.
#[derive(Debug)]
pub struct Skipped {
    /// Where it is.
    pub place: Place,
    /// Why it is not imported.
    pub reason: String,
}

/// What a source holds.
#[derive(Debug, Default)]
pub struct Found {
    /// The jobs and scripts that could be read.
    pub bundle: Bundle,
    /// The entries that could not be read.
    pub skipped: Vec<Skipped>,
    /// Notes on what the source says that has no effect in meshnode.
    pub not_carried: BTreeSet<String>,
}

/// The device that imports.
pub struct Here<'a> {
    /// The name of the device's time zone.
    pub zone: &'a str,
    /// The device's present time.
    pub now: Time,
    /// Gives the command that makes the device's agent work on a task.
    pub working_on: fn(&str) -> Vec<String>,
}

/// Reads `bytes`, if they are Kognisant's jobs or a crontab. `file` is where they are from.
pub fn read(bytes: &[u8], file: Option<&Path>, here: &Here) -> Option<Found> {
    if bytes.len() > MAX_BYTES {
        return None;
    }
    let decoded = text::decode(bytes).ok()?;
    // Cron allows any bytes in a comment, so only JSON has to be valid UTF-8.
    let text = String::from_utf8_lossy(&decoded).replace("\r\n", "\n");
    let is_json = text.trim_start().starts_with(['{', '[']);
    if is_json {
        str::from_utf8(&decoded).ok()?;
        kognisant::read(&text, file, here)
    } else {
        crontab::read(&text.replace('\r', "\n"), file, here.zone, here.now)
    }
}
