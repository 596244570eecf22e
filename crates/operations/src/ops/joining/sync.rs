//! A whole sync: completing a join, trading events, and the upkeep that new events call for.

use meshnode_consciousness::delivery::drop_erased_envelopes;
use meshnode_error::Result;
use meshnode_proto::sync::Direction;
use meshnode_session::{
    Authority, Checked, Effect, Operation, Session, board::lost_claims, keep_keys, names::Names,
};
use meshnode_store::View;

use super::{
    join::{self, JoinProgress},
    older_builds::warn_older_builds,
    rehome,
};
use crate::ops::syncing::{
    SyncError, Synced,
    sync::{all_backends, finish_erases, let_go_of_erased},
};

/// Pulls from every backend and live device, pushes to them all, or both in that order.
pub struct Sync(pub Direction);

impl Operation for Sync {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Synced;

    fn run(self, session: &mut Checked<Self>) -> Result<Synced> {
        sync_everything(session, self.0)
    }
}

/// Does what [`Sync`] does, whoever the caller is.
pub(crate) fn sync_everything(session: &mut Session, direction: Direction) -> Result<Synced> {
    let mut synced = Synced::default();
    let join = match join::advance(session) {
        Ok(progress) => progress,
        // The household that this home is in so far still needs its sync.
        Err(error) if session.home.exists() => {
            synced.failures.push(error);
            JoinProgress::NotAdmitted
        }
        Err(error) => return Err(error),
    };
    synced.joined = join != JoinProgress::NotAdmitted;
    if !synced.joined && !session.home.exists() {
        return Ok(synced);
    }
    session.claim_home()?;
    trade_events(session, direction, &mut synced)?;
    if let Err(error) = drop_erased_envelopes(session) {
        synced.failures.push(error);
    }
    if let Err(error) = let_go_of_erased(session) {
        synced.failures.push(error);
    }

    let scope_request = session.scope_request();
    session.read(|view| {
        if let Ok(scope) = scope_request.scope(view) {
            synced.notices = lost_claims(view, &scope.lens)?;
        }
        if join == JoinProgress::JustAdmitted {
            synced.joined_as = Some(Names::of(view)?.get(view.device));
        }
        if synced.joined {
            report_isolation(view, &mut synced);
        }
        Ok(synced)
    })
}

/// Pulls, writes what the new events call for, and pushes.
fn trade_events(session: &mut Session, direction: Direction, synced: &mut Synced) -> Result<()> {
    let mut backends = all_backends(session)?;
    if direction != Direction::Push {
        synced.pull_backends(session, &mut backends)?;
    }
    synced.sync_live(session, direction)?;

    synced.carried = rehome::write_carried(session)?;
    let has_sealed_keys = keep_keys(session, None)?;
    warn_older_builds(session)?;

    if direction != Direction::Pull {
        // These events were written after the live round.
        if synced.carried > 0 || has_sealed_keys {
            synced.sync_live(session, Direction::Push)?;
        }
        synced.sync_backends(session, &mut backends, Direction::Push)?;
    }
    Ok(())
}

/// Makes it a failure that this device was removed, or that the sync reached nothing.
fn report_isolation(view: &View, synced: &mut Synced) {
    if !view.membership.is_member(view.device) {
        synced.failures = vec![meshnode_store::Error::Removed.into()];
    } else if synced.failures.is_empty() && synced.backends == 0 && synced.reached.is_empty() {
        let has_others = view.membership.members().count() > 1;
        let error = if has_others { SyncError::Unreachable } else { SyncError::NoBackend };
        synced.failures.push(error.into());
    }
}

/// Does the upkeep that a [`Sync`] would do, for the daemon, which trades events by itself.
///
/// With `may_pull`, a home that still has a former key also reads the seeds addressed to that key.
pub fn tidy(session: &mut Session, may_pull: bool) -> Result<()> {
    session.claim_home()?;
    if may_pull && has_former_key(session)? {
        let mut backends = all_backends(session)?;
        Synced::default().pull_backends(session, &mut backends)?;
    }
    rehome::write_carried(session)?;
    keep_keys(session, None)?;
    drop_erased_envelopes(session)?;
    warn_older_builds(session)?;
    finish_erases(session)
}

fn has_former_key(session: &mut Session) -> Result<bool> {
    let oldest_key = session.home.keys()?[0].id();
    Ok(oldest_key != session.store()?.key().id())
}
