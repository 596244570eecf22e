//! Reading text that a person or another program wrote.
//!
//! Windows tools often write UTF-16, or put a byte order mark before UTF-8. Both come out of here
//! as plain UTF-8. Text with no mark is passed on unchanged.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// What becomes of invalid bytes in a text whose byte order mark says that it is UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InvalidUtf8 {
    /// They are replaced by U+FFFD.
    Replace,
    /// They are passed on, so that the caller can report them.
    Keep,
}

/// A reader that yields `bytes` as UTF-8, without a byte order mark.
pub fn decoder<R: Read>(bytes: R, invalid: InvalidUtf8) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    if invalid == InvalidUtf8::Keep {
        builder.utf8_passthru(true).strip_bom(true);
    }
    builder.build(bytes)
}

/// Decodes all of `bytes`. The result is not checked to be valid UTF-8.
pub fn decode(bytes: impl Read) -> io::Result<Vec<u8>> {
    let mut decoded = Vec::new();
    decoder(bytes, InvalidUtf8::Replace).read_to_end(&mut decoded)?;
    Ok(decoded)
}

/// Decodes all of `bytes`, and fails if the result is not valid UTF-8.
pub fn read(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(decoder(bytes, InvalidUtf8::Replace))
}

/// Like [`read`], for the file at `path`.
pub fn read_file(path: impl AsRef<Path>) -> io::Result<String> {
    read(File::open(path)?)
}

#[test]
fn a_byte_order_mark_chooses_the_encoding_and_is_dropped() {
    assert_eq!(read(&b"hi"[..]).unwrap(), "hi");
    assert_eq!(read(&b"\xef\xbb\xbfhi"[..]).unwrap(), "hi");
    assert_eq!(read(&b"\xff\xfeh\0i\0"[..]).unwrap(), "hi");
    assert!(read(&b"h\xffi"[..]).is_err());
}
