//! Memories in and out as JSON Lines.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use meshnode_memory::{
    export,
    import::{self, Report},
    note,
};

use crate::{Authority, Error, Node, Operation, Result, Stage, When};

/// Imports a JSON Lines file, or the MCP memory server's `memory.jsonl`.
#[derive(Debug, clap::Args)]
pub struct Import {
    /// The file; `-` reads standard input
    pub path: PathBuf,
    /// Report what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// Reports how much of a file has been read.
struct Metered<R, P> {
    file: R,
    read: u64,
    progress: P,
}

impl<R: Read, P: FnMut(u64)> Read for Metered<R, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.read += length as u64;
        (self.progress)(self.read);
        Ok(length)
    }
}

impl Operation for Import {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = Report;

    fn run(self, node: &mut Node) -> Result<Report> {
        let stack = node.stack()?;
        if !self.dry_run {
            node.claim_home()?;
        }
        let (store, mut progress) = node.store_reporting(Stage::Importing)?;
        if self.path == Path::new("-") {
            return Ok(import::import(store, stack, io::stdin().lock(), self.dry_run)?);
        }
        let open = || File::open(&self.path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (size, file) = open().map_err(meshnode_store::Error::at(&self.path))?;
        let file = Metered { file, read: 0, progress: |read| progress(read, size) };
        Ok(import::import(store, stack, file, self.dry_run)?)
    }
}

/// Gives every memory of the stack, forgotten ones too, as a line that [`Import`] reads back.
pub struct Export<'a> {
    /// Export the memory as it was then.
    pub at: Option<When>,
    /// Takes each line, without its line end.
    pub sink: &'a mut dyn FnMut(String) -> io::Result<()>,
}

impl Operation for Export<'_> {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = ();

    fn run(self, node: &mut Node) -> Result<()> {
        let stack = node.stack()?;
        node.read_at(self.at.as_ref(), None, |view| {
            note::each(view, stack, |memory| {
                (self.sink)(export::line(memory)).map_err(Error::Stream)
            })
        })
    }
}
