//! The embedding model, and the vectors that it makes.

use std::{env, path::PathBuf};

use meshnode_embedding::{BYTES, NAME, Origin};
use meshnode_error::{Class, Explain, Result};
use meshnode_memory::search;
use meshnode_platform::process;
use meshnode_session::{
    Authority, Checked, Effect, Operation, Reach, Scoping, Session, Stage, meaning,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the model is downloaded from, unless `HF_ENDPOINT` names a mirror.
const HUB: &str = "https://huggingface.co";
/// A pull waits for this many vectors, which takes about a minute.
const VECTORS_PER_PULL: usize = 5000;
/// The lock that is held by whichever process is embedding.
const LOCK: &str = "embed";

/// The home has no embedding model.
#[derive(Debug, thiserror::Error)]
#[error("the embedding model has not been fetched")]
struct NoModel;

impl Explain for NoModel {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        Some("run `meshnode model pull`".to_owned())
    }
}

/// The state of search by meaning.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Embedded {
    /// The model's name.
    pub model: &'static str,
    /// Whether any of its files was fetched now.
    pub fetched: bool,
    /// Memories that were given a vector now.
    pub embedded: usize,
    /// Memories that still lack one. They are found by their words meanwhile.
    pub waiting: usize,
}

/// Gives a vector to at most `most` of the memories that lack one.
fn embed(session: &mut Session, most: usize) -> Result<Embedded> {
    let folder = meaning::folder(&session.home);
    let (store, mut progress) = session.store_reporting(Stage::Embedding)?;
    let (embedded, waiting) = search::embed_backlog(store, &folder, most, &mut progress)?;
    drop(progress);
    session.lacks_vectors = waiting > 0;
    Ok(Embedded { model: NAME, fetched: false, embedded, waiting })
}

/// Like [`embed`], but only counts the waiting memories if another process is embedding.
fn embed_unless_busy(session: &mut Session, most: usize) -> Result<Embedded> {
    let lock = session.home.lock_file(LOCK)?;
    let is_busy = lock.try_lock().is_err();
    embed(session, if is_busy { 0 } else { most })
}

/// Fetches the embedding model, checks it, and embeds the newest memories.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct PullModel {
    /// A folder with its tokenizer.json and model.safetensors [default: download them from
    /// huggingface.co, or from the mirror in HF_ENDPOINT]
    #[arg(long, value_name = "DIR")]
    #[schemars(extend("x-path" = true))]
    pub from: Option<PathBuf>,
}

impl Operation for PullModel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    const REACH: Reach = Reach::Outside;
    type Output = Embedded;

    fn run(self, session: &mut Checked<Self>) -> Result<Embedded> {
        let origin = match self.from {
            Some(folder) => Origin::Folder(folder),
            None => Origin::Hub(hub_url()),
        };
        let fetched = fetch(session, &origin)?;
        Ok(Embedded { fetched, ..embed_unless_busy(session, VECTORS_PER_PULL)? })
    }
}

fn hub_url() -> String {
    match env::var("HF_ENDPOINT") {
        Ok(mirror) if !mirror.is_empty() => mirror,
        _ => HUB.to_owned(),
    }
}

/// Brings the model into the home, and says whether any of its files was missing or wrong.
fn fetch(session: &mut Session, origin: &Origin) -> Result<bool> {
    let folder = meaning::folder(&session.home);
    let (_, mut progress) = session.store_reporting(Stage::Fetching)?;
    let fetched = meshnode_embedding::fetch(origin, &folder, |done| progress(done, BYTES));
    Ok(fetched.map_err(meshnode_memory::Error::from)?)
}

/// Embeds every memory that has no vector yet.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct IndexMemories {
    /// Give way to other work, and to another process that is doing this.
    #[arg(long, hide = true)]
    #[serde(skip)]
    pub background: bool,
}

impl Operation for IndexMemories {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Embedded;

    fn run(self, session: &mut Checked<Self>) -> Result<Embedded> {
        session.store()?;
        if !meaning::has_model(&session.home) {
            return Err(NoModel.into());
        }
        if self.background {
            // This fails for a process that leads its group, which then works on as it is.
            let _ = process::detach_from_terminal();
            process::lower_priority();
            return embed_unless_busy(session, usize::MAX);
        }
        let _lock = session.home.lock(LOCK)?;
        embed(session, usize::MAX)
    }
}
