//! Writing, finding and reading plain memories.

use meshnode_memory::{
    Error as MemoryError, Importance, Note,
    export::Record,
    note::{self, Changed, clean_tags},
    search,
};
use meshnode_proto::{IdPrefix, fold::Condition};
use serde::Serialize;

use crate::{Authority, Error, Node, Operation, Result, When, scope::Scope};

/// Saves a note.
#[derive(Debug, Default, clap::Args)]
pub struct Remember {
    /// What to remember, up to 1 MiB; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// A tag; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// How much it matters, from 0 to 1
    #[arg(long, value_name = "X", default_value_t)]
    pub importance: Importance,
}

impl Operation for Remember {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Changed;

    fn run(self, node: &mut Node) -> Result<Changed> {
        let config = node.config.clone();
        node.write(|writer| {
            let plain = Note::new(Scope::resolve(writer, &config)?.stack, self.text, writer.now());
            Ok(note::remember(
                writer,
                Note { tags: clean_tags(self.tags), importance: self.importance, ..plain },
            )?)
        })
    }
}

/// Finds memories by their words, best first.
#[derive(Debug, clap::Args)]
pub struct Search {
    /// Words in any language; there is no query syntax
    #[arg(allow_hyphen_values = true)]
    pub query: String,
    /// The most results to give
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub limit: u32,
    /// Search the memory as it was then
    #[arg(long, value_name = "TIME|HASH")]
    pub at: Option<When>,
}

/// A search result.
#[derive(Debug, Serialize)]
pub struct Found {
    /// The memory.
    #[serde(flatten)]
    pub memory: Record,
    /// Higher is better. Scores of different searches do not compare.
    pub score: f64,
}

impl Operation for Search {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Vec<Found>;

    fn run(self, node: &mut Node) -> Result<Vec<Found>> {
        let stack = node.stack()?;
        let hits = node.read_at(self.at.as_ref(), None, |view| {
            Ok(search::search(view, stack, &self.query, self.limit)?)
        })?;
        Ok(hits
            .into_iter()
            .map(|hit| Found { memory: hit.memory.into(), score: hit.score })
            .collect())
    }
}

/// Lists memories, newest first.
#[derive(Debug, clap::Args)]
pub struct List {
    /// The most memories to give
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: u32,
    /// List the forgotten ones instead
    #[arg(long)]
    pub forgotten: bool,
}

impl Operation for List {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Vec<Record>;

    fn run(self, node: &mut Node) -> Result<Vec<Record>> {
        let stack = node.stack()?;
        let memories =
            node.read(|view| Ok(note::newest(view, stack, self.forgotten, self.limit)?))?;
        Ok(memories.into_iter().map(Record::from).collect())
    }
}

/// Gives one memory in full.
#[derive(Debug, clap::Args)]
pub struct Show {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// Show it as it was then
    #[arg(long, value_name = "TIME|HASH")]
    pub at: Option<When>,
}

/// A memory in full.
#[derive(Debug, Serialize)]
pub struct Shown {
    /// Its fields.
    #[serde(flatten)]
    pub memory: Record,
    /// Why it cannot be changed on this device, and may be out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<&'static str>,
}

impl Operation for Show {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Shown;

    fn run(self, node: &mut Node) -> Result<Shown> {
        let memory = node.read_at(self.at.as_ref(), Some(&self.id), |view| {
            match note::find(view, &self.id) {
                Err(MemoryError::NotFound(id)) if self.at.is_some() => Err(Error::NotYet(id)),
                found => Ok(found?),
            }
        })?;
        let read_only = match memory.condition {
            Condition::Whole => None,
            Condition::Unknown => Some("a newer meshnode has changed it"),
            _ => Some("part of its history has not arrived yet"),
        };
        Ok(Shown { memory: memory.into(), read_only })
    }
}

/// Changes a memory. The old values stay in its history.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct Edit {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// Its new text; `-` reads standard input
    #[arg(allow_hyphen_values = true, group = "change")]
    pub text: Option<String>,
    /// A tag to add; may be repeated
    #[arg(long = "tag", value_name = "TAG", group = "change")]
    pub tags: Vec<String>,
    /// A tag to take off; may be repeated
    #[arg(long = "untag", value_name = "TAG", group = "change")]
    pub untags: Vec<String>,
    /// How much it matters, from 0 to 1
    #[arg(long, value_name = "X", group = "change")]
    pub importance: Option<Importance>,
}

impl Operation for Edit {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Changed;

    fn run(self, node: &mut Node) -> Result<Changed> {
        let Self { id, text, tags, untags, importance } = self;
        let edit =
            note::Edit { text, importance, tag: clean_tags(tags), untag: clean_tags(untags) };
        node.write(|writer| Ok(note::edit(writer, &id, edit)?))
    }
}

/// Hides a memory from search and lists.
#[derive(Debug, clap::Args)]
pub struct Forget {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
}

impl Operation for Forget {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Changed;

    fn run(self, node: &mut Node) -> Result<Changed> {
        node.write(|writer| Ok(note::set_forgotten(writer, &self.id, true)?))
    }
}

/// Brings back a forgotten memory.
#[derive(Debug, clap::Args)]
pub struct Recover {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
}

impl Operation for Recover {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Changed;

    fn run(self, node: &mut Node) -> Result<Changed> {
        node.write(|writer| Ok(note::set_forgotten(writer, &self.id, false)?))
    }
}
