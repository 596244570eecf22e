//! The embedding model, and the vectors that it makes.

use std::{env, path::PathBuf};

use meshnode_embedding::{BYTES, NAME, Origin};
use meshnode_error::Result;
use meshnode_memory::search;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session, Stage, meaning};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

const HUB: &str = "https://huggingface.co";
/// A pull waits for this many vectors, which takes about a minute.
const AT_ONCE: usize = 5000;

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

fn embed(session: &mut Session, most: usize) -> Result<Embedded> {
    let folder = meaning::folder(&session.home);
    let (store, mut progress) = session.store_reporting(Stage::Embedding)?;
    let (embedded, waiting) = search::embed_backlog(store, &folder, most, &mut progress)?;
    drop(progress);
    session.lacks_vectors = waiting > 0;
    Ok(Embedded { model: NAME, fetched: false, embedded, waiting })
}

/// Fetches the embedding model, checks it, and embeds the newest memories.
#[derive(Debug, Default, clap::Args)]
pub struct PullModel {
    /// A folder with its tokenizer.json and model.safetensors [default: download them from
    /// huggingface.co, or from the mirror in HF_ENDPOINT]
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
}

impl Operation for PullModel {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Embedded;

    fn run(self, session: &mut Checked<Self>) -> Result<Embedded> {
        let hub = || {
            Origin::Hub(
                env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty()).unwrap_or(HUB.into()),
            )
        };
        let (origin, folder) =
            (self.from.map_or_else(hub, Origin::Folder), meaning::folder(&session.home));
        let fetched = {
            let (_, mut progress) = session.store_reporting(Stage::Fetching)?;
            meshnode_embedding::fetch(&origin, &folder, |done| progress(done, BYTES))
                .map_err(meshnode_memory::Error::from)?
        };
        let lock = session.home.lock_file(LOCK)?;
        let most = if lock.try_lock().is_ok() { AT_ONCE } else { 0 };
        Ok(Embedded { fetched, ..embed(session, most)? })
    }
}

/// Held by whichever process is embedding.
const LOCK: &str = "embed";

/// Embeds every memory that has no vector yet.
#[derive(Debug, Default, clap::Args)]
pub struct IndexMemories {
    /// Give way to other work, and to another process that is doing this.
    #[arg(long, hide = true)]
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
            return Err(Legacy::NoModel.into());
        } else if !self.background {
            let _lock = session.home.lock(LOCK)?;
            return embed(session, usize::MAX);
        }
        let _ = (rustix::process::setsid(), rustix::process::nice(10));
        let lock = session.home.lock_file(LOCK)?;
        embed(session, if lock.try_lock().is_ok() { usize::MAX } else { 0 })
    }
}
