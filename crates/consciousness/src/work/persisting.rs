//! Recording how a run ended: as its last event, as evidence about the code, and as an episode.

use meshnode_error::Result;
use meshnode_memory::{Field, Kind, Value, Values};
use meshnode_proto::EntityId;
use meshnode_session::Session;
use meshnode_store::Writer;
use meshnode_world::{
    git::Checkout,
    ledger::{Finding, Ledger, Note},
    survey::Survey,
    work::{End, MAX_DIFF_BYTES, Work},
};

use super::{Task, worktree::Worktree};
use crate::masking::masked;

/// Commits the last event of the run `id`, with its diff masked and cut to length.
pub(super) fn record_end(
    session: &mut Session,
    id: EntityId,
    task: &Task,
    worktree: &Worktree,
    end: &End,
) -> Result<()> {
    let mut diff = masked(session, &end.diff)?;
    diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
    let end =
        End { branch: end.branch.clone(), failure: end.failure.clone(), diff, tokens: end.tokens };
    session.write(|writer| {
        writer.commit(id, &end)?;
        if end.branch.is_some() {
            confirm_changed_code(writer, task, worktree)?;
        }
        Ok(())
    })
}

/// Notes in the project's ledger that the code which the run changed has passed the tests.
fn confirm_changed_code(writer: &mut Writer, task: &Task, worktree: &Worktree) -> Result<()> {
    let checkout = Checkout { top: worktree.folder.clone(), branch: String::new(), head: None };
    let after = Survey::of(writer, &checkout)?.sources;
    let changed = after.differing(&task.graph.sources);
    let findings =
        changed.into_iter().map(|symbol| (after.key(symbol), Finding::Confirmed)).collect();
    writer.commit(Ledger::id(writer, task.project)?, &Note { report: None, findings })?;
    Ok(())
}

/// Saves the task and its outcome as a memory.
pub(super) fn remember_episode(session: &mut Session, work: &Work, end: &End) -> Result<()> {
    let (result, outcome) = match &end.branch {
        Some(branch) => ("success", format!("The tests pass on the branch {branch}.")),
        None => {
            ("failure", format!("Nothing was kept: {}", end.failure.as_deref().unwrap_or_default()))
        }
    };
    let mut values = Values::from([
        (Field::Text, Value::Text(work.task.clone())),
        (Field::Result, result.into()),
        (Field::Outcome, Value::Text(outcome)),
    ]);
    if work.is_local_only {
        values.insert(Field::LocalOnly, Value::SET);
    }
    session.author(|author| {
        author.masks = true;
        let episode = author.add(Kind::Episode, values)?;
        author.keep_originals(episode)
    })?;
    Ok(())
}
