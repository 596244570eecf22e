//! Reading Kognisant's jobs and crontabs. A source is only ever read.

mod crontab;
mod kognisant;

use std::{
    collections::BTreeSet,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytes;
use meshnode_proto::Time;

use crate::bundle::Bundle;

/// The largest source.
pub const MAX_BYTES: usize = 4 << 20;

/// What a source holds.
#[derive(Debug, Default)]
pub struct Found {
    /// What could be read.
    pub bundle: Bundle,
    /// What could not: its line or its name, and why.
    pub skipped: Vec<(Result<u32, String>, String)>,
    /// What has no effect here.
    pub not_carried: BTreeSet<String>,
}

/// The device that imports.
pub struct Here<'a> {
    /// Its time zone.
    pub zone: &'a str,
    /// Its time.
    pub now: Time,
    /// The command that has its agent work on a task.
    pub working_on: fn(&str) -> Vec<String>,
}

fn text_of(bytes: impl Read) -> io::Result<String> {
    Ok(io::read_to_string(DecodeReaderBytes::new(bytes))?.replace("\r\n", "\n"))
}

/// Reads `bytes`, if they are Kognisant's jobs or a crontab. `file` is where they are from.
pub fn read(bytes: &[u8], file: Option<&Path>, here: &Here) -> Option<Found> {
    let mut decoded = Vec::new();
    DecodeReaderBytes::new(bytes)
        .read_to_end(&mut decoded)
        .ok()
        .filter(|_| bytes.len() <= MAX_BYTES)?;
    // Cron takes any bytes in a comment.
    let text = String::from_utf8_lossy(&decoded).replace("\r\n", "\n");
    match text.trim_start().starts_with(['{', '[']) {
        true => str::from_utf8(&decoded).ok().and_then(|_| kognisant::read(&text, file, here)),
        false => crontab::read(&text.replace('\r', "\n"), file, here.zone, here.now),
    }
}
