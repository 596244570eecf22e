//! Reading the files that a command names, within limits.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use meshnode_error::Error;

use super::Failure;

/// All of `file`, or of standard input for `-`, if it has at most `most` bytes.
pub(super) fn read_up_to(file: &Path, most: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let mut read = || {
        let input: Box<dyn Read> =
            if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
        input.take(most as u64 + 1).read_to_end(&mut bytes)
    };
    if read().map_err(meshnode_store::Error::at(file)).map_err(Error::from)? > most {
        return Err(Failure::Failed(
            format!("{} is larger than {} KiB", file.display(), most >> 10),
            None,
        ));
    }
    Ok(bytes)
}

/// Likewise, decoded if an editor saved it with a byte order mark.
pub(super) fn read_decoded(file: &Path, most: usize) -> Result<Vec<u8>, Failure> {
    let (bytes, mut decoded) = (read_up_to(file, most)?, Vec::new());
    encoding_rs_io::DecodeReaderBytes::new(&*bytes).read_to_end(&mut decoded)?;
    Ok(decoded)
}

/// Likewise, as text. Bytes that are not UTF-8 are replaced.
pub(super) fn read_text(file: &Path, most: usize) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(&read_decoded(file, most)?).into_owned())
}
