//! Folding the log again.

use meshnode_error::Result;
use meshnode_proto::Digest;
use meshnode_session::{Authority, Checked, Effect, Operation, Stage, When, scope};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

/// Rebuilds every projection from the log, or looks at the past.
#[derive(Debug, Default, clap::Args)]
pub struct Replay {
    /// Fold only up to then, and change nothing
    #[arg(long, value_name = "TIME|HASH")]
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
    /// False for a look at the past.
    pub rebuilt: bool,
}

impl Operation for Replay {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Replayed;

    fn run(self, session: &mut Checked<Self>) -> Result<Replayed> {
        let rebuilt = self.until.is_none();
        let result = |view: &View| {
            let memories = scope::count_all(view)?;
            Ok(Replayed {
                state_root: view.state_root()?,
                events: view.event_count(),
                memories,
                rebuilt,
            })
        };
        if !rebuilt {
            return session.read_at(self.until.as_ref(), None, result);
        }
        let (store, mut progress) = session.store_reporting(Stage::Replaying)?;
        store.write("replay", |writer| {
            writer.rebuild(&mut progress)?;
            result(writer)
        })
    }
}
