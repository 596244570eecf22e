//! Reading the end of a log that another process writes and rotates.

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

/// A place in a log.
pub struct Tail {
    /// Its files, oldest first.
    files: Vec<PathBuf>,
    /// The inode of the last that was read, and how much of it was.
    read: (u64, u64),
    /// The start of a line whose end has not come.
    partial: Vec<u8>,
}

impl Tail {
    /// Before the first line of `files`, of which the last is the one that grows.
    pub fn new(files: Vec<PathBuf>) -> Self {
        Self { files, read: (0, 0), partial: Vec::new() }
    }

    /// After their last.
    pub fn from_end(files: Vec<PathBuf>) -> Self {
        let last = files.iter().rev().find_map(|file| fs::metadata(file).ok());
        Self { read: last.map_or((0, 0), |it| (it.ino(), it.len())), ..Self::new(files) }
    }

    /// Gives `sink` the whole lines that have come since.
    pub fn more(&mut self, sink: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        let open = |path| File::open(path).and_then(|file| Ok((file.metadata()?.ino(), file))).ok();
        let mut files = Vec::from_iter(self.files.iter().filter_map(open));
        let known = files.iter().position(|(inode, _)| *inode == self.read.0);
        for (inode, mut file) in files.drain(known.unwrap_or(0)..) {
            let offset =
                file.seek(io::SeekFrom::Start(if inode == self.read.0 { self.read.1 } else { 0 }))?;
            self.read = (inode, offset + file.read_to_end(&mut self.partial)? as u64);
        }
        // Output with no line ends must not be gathered for ever.
        let end = self.partial.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let end = if self.partial.len() - end > 64 << 10 { self.partial.len() } else { end };
        String::from_utf8_lossy(&Vec::from_iter(self.partial.drain(..end)))
            .lines()
            .try_for_each(sink)
    }

    /// The last `count` of the whole lines that have come since.
    pub fn last(&mut self, count: usize) -> Vec<String> {
        let mut lines = std::collections::VecDeque::new();
        let _ = self.more(|line| {
            lines.push_back(line.to_owned());
            lines.drain(..lines.len().saturating_sub(count));
            Ok(())
        });
        lines.into()
    }
}
