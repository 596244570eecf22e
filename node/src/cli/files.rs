//! Reading the files that a command names, within limits.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use meshnode_platform::text;

use super::Failure;

/// Reads all of `file`, or of standard input for `-`. Fails if that is more than `max_bytes`.
pub(super) fn read_up_to(file: &Path, max_bytes: usize) -> Result<Vec<u8>, Failure> {
    // One byte beyond the limit shows that the file is too large.
    let bytes = read_start(file, max_bytes as u64 + 1).map_err(meshnode_store::Error::at(file))?;
    if bytes.len() > max_bytes {
        let message = format!("{} is larger than {} KiB", file.display(), max_bytes / 1024);
        return Err(Failure::Failed(message, None));
    }
    Ok(bytes)
}

/// Like [`read_up_to`], but decodes a file that an editor saved with a byte order mark.
pub(super) fn read_decoded(file: &Path, max_bytes: usize) -> Result<Vec<u8>, Failure> {
    let bytes = read_up_to(file, max_bytes)?;
    Ok(text::decode(bytes.as_slice())?)
}

/// Like [`read_decoded`], but returns text. Bytes that are not UTF-8 are replaced.
pub(super) fn read_text(file: &Path, max_bytes: usize) -> Result<String, Failure> {
    let decoded = read_decoded(file, max_bytes)?;
    Ok(String::from_utf8_lossy(&decoded).into_owned())
}

/// Reads the first `length` bytes of `file`, or of standard input for `-`.
fn read_start(file: &Path, length: u64) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    input.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}
