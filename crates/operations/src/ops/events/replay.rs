//! Folding the log again.

use meshnode_error::Result;
use meshnode_proto::Digest;
use meshnode_session::{Authority, Checked, Effect, Operation, Session, Stage, When, scope};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Rebuilds every projection from the log, or looks at the past.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct Replay {
    /// Fold only up to then, and change nothing
    #[arg(long, value_name = "TIME|HASH")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub until: Option<When>,
}

/// The result of a fold.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Replayed {
    /// The root of the state that it gave.
    pub state_root: Digest,
    /// How many events went in.
    pub events: u64,
    /// How many memories that state has.
    pub memories: u64,
    /// Whether the projections were rebuilt. A look at the past changes nothing.
    pub rebuilt: bool,
}

impl Operation for Replay {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Replayed;

    fn run(self, session: &mut Checked<Self>) -> Result<Replayed> {
        match &self.until {
            Some(until) => session.read_at(Some(until), None, Replayed::of),
            None => rebuild(session),
        }
    }
}

impl Replayed {
    fn of(view: &View) -> Result<Self> {
        let memories = scope::count_all(view)?;
        let state_root = view.state_root()?;
        Ok(Self { state_root, events: view.event_count(), memories, rebuilt: false })
    }
}

/// Rebuilds every projection from the log. The daemon's doctor calls this, in any context.
pub(crate) fn rebuild(session: &mut Session) -> Result<Replayed> {
    let (store, mut progress) = session.store_reporting(Stage::Replaying)?;
    store.write("replay", |writer| {
        writer.rebuild(&mut progress)?;
        Ok(Replayed { rebuilt: true, ..Replayed::of(writer)? })
    })
}
