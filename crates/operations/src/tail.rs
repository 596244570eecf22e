//! Reading the end of a log that another process writes and rotates.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use meshnode_platform::file::{self, Identity};

/// A line that grows longer than this is given out before its end has come.
const MAX_PARTIAL_BYTES: usize = 64 << 10;

/// How far a log has been read. Rotation renames a file, so the file is known by its identity.
#[derive(Clone, Copy)]
struct Position {
    file: Identity,
    offset: u64,
}

/// A reader of a log, which remembers its place.
pub struct Tail {
    /// The log's files, oldest first.
    files: Vec<PathBuf>,
    position: Option<Position>,
    /// The start of a line whose end has not come.
    partial: Vec<u8>,
}

impl Tail {
    /// A reader that starts at the first line of `files`, of which the last is the one that grows.
    pub fn new(files: Vec<PathBuf>) -> Self {
        Self { files, position: None, partial: Vec::new() }
    }

    /// A reader that starts after all that `files` now hold.
    pub fn from_end(files: Vec<PathBuf>) -> Self {
        let newest = files.iter().rev().find_map(|path| fs::metadata(path).ok());
        let position =
            newest.map(|newest| Position { file: file::identity(&newest), offset: newest.len() });
        Self { position, ..Self::new(files) }
    }

    /// Gives `sink` the whole lines that have come since the last read.
    pub fn more(&mut self, sink: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        self.read_new_bytes()?;
        let last_line_end = self.partial.iter().rposition(|byte| *byte == b'\n');
        let mut end = last_line_end.map_or(0, |index| index + 1);
        if self.partial.len() - end > MAX_PARTIAL_BYTES {
            end = self.partial.len();
        }
        let lines: Vec<u8> = self.partial.drain(..end).collect();
        String::from_utf8_lossy(&lines).lines().try_for_each(sink)
    }

    fn read_new_bytes(&mut self) -> io::Result<()> {
        let mut opened: Vec<_> = self.files.iter().filter_map(|path| open(path).ok()).collect();
        // If the file that was last read has been rotated away, all that are left are new.
        let current = opened.iter().position(|(identity, _)| self.offset_in(*identity).is_some());
        for (identity, mut file) in opened.drain(current.unwrap_or(0)..) {
            let start = file.seek(SeekFrom::Start(self.offset_in(identity).unwrap_or(0)))?;
            let length = file.read_to_end(&mut self.partial)?;
            self.position = Some(Position { file: identity, offset: start + length as u64 });
        }
        Ok(())
    }

    /// How much of `file` has been read, if it is the one that was read last.
    fn offset_in(&self, file: Identity) -> Option<u64> {
        self.position.filter(|position| position.file == file).map(|position| position.offset)
    }

    /// The last `count` of the whole lines that have come since the last read.
    pub fn last(&mut self, count: usize) -> Vec<String> {
        let mut lines = VecDeque::new();
        // A log that cannot be read is shown as empty.
        let _ = self.more(|line| {
            lines.push_back(line.to_owned());
            if lines.len() > count {
                lines.pop_front();
            }
            Ok(())
        });
        lines.into()
    }
}

fn open(path: &Path) -> io::Result<(Identity, File)> {
    let opened = File::open(path)?;
    Ok((file::identity(&opened.metadata()?), opened))
}

#[test]
fn a_line_that_spans_a_rotation_is_read_once_and_whole() {
    let folder = tempfile::tempdir().unwrap();
    let earlier = folder.path().join("log.1");
    let present = folder.path().join("log");
    let mut tail = Tail::new(vec![earlier.clone(), present.clone()]);
    fs::write(&present, "one\ntwo\nth").unwrap();
    assert_eq!(tail.last(1), ["two"]);
    fs::rename(&present, &earlier).unwrap();
    fs::write(&present, "ree\nfour\n").unwrap();
    assert_eq!(tail.last(9), ["three", "four"]);
    assert!(tail.last(9).is_empty());
}
