//! The checks of the other devices, and of the work that this one has taken on.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::Result;
use meshnode_jobs::{Approval, Outcome, Page, Placement, Plan};
use meshnode_mesh::Peer;
use meshnode_proto::{
    DeviceId, Time,
    millis::{DAY, MINUTE, WEEK},
};
use meshnode_session::names::Names;
use meshnode_store::View;

use super::{
    Checkup, Findings, Health,
    lapses::{LapseFinder, day},
    log, with_hint,
};

/// Clocks may differ by this much.
const SKEW: i64 = 2 * MINUTE;

/// The times of a device's latest event.
struct LatestEvent {
    /// When its author says that it was written.
    claimed: Time,
    /// When it arrived here.
    received: Time,
}

fn latest_events(view: &View) -> Result<BTreeMap<DeviceId, LatestEvent>> {
    let mut latest = BTreeMap::new();
    for member in view.membership.members() {
        let end = view.chains.ends(member.id).max_by_key(|(place, _)| place.seq);
        if let Some((_, id)) = end
            && let Some(logged) = view.event(id)?
        {
            let claimed = logged.header()?.time;
            latest.insert(member.id, LatestEvent { claimed, received: logged.received });
        }
    }
    Ok(latest)
}

/// Finds the devices whose latest event claims a time after its arrival.
pub(super) fn clock(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    // An earlier check may have synced, so the time at which the checkup began will not do.
    let now = checkup.session.ambient.now();
    checkup.session.read(|view| {
        let names = Names::of(view)?;
        for (device, LatestEvent { claimed, received }) in latest_events(view)? {
            let lead = claimed.0.saturating_sub(received.min(now).0);
            // An event's lead is no news a day after it came, since the clock may have been set since.
            if lead <= SKEW || received.plus(DAY) < now {
                continue;
            }
            found.broken.push(if device == view.device {
                "this device's clock has gone back since its last event; check that it is right"
                    .to_owned()
            } else {
                format!(
                    "the clock of {} is {} minutes or more ahead of this device's; \
                     set both from the network",
                    names.get(device),
                    lead / MINUTE
                )
            });
        }
        Ok(())
    })
}

/// Finds the members whose chain has more than one branch.
pub(super) fn forks(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    checkup.session.read(|view| {
        let names = Names::of(view)?;
        let mut authors = BTreeSet::new();
        let mut forked = BTreeSet::new();
        for branch in &view.chains.branches {
            let author = branch.tip.author;
            if !authors.insert(author) && view.membership.is_member(author) {
                forked.insert(author);
            }
        }
        for device in forked {
            found.broken.push(format!(
                "two homes have signed with the key of {}; if you copied or restored it, each has a new key \
                 by now, so remove the old one with `meshnode device remove {} --keep NAME`",
                names.get(device),
                device.short()
            ));
        }
        Ok(())
    })
}

/// Finds the members that have been silent for a week, and lack an event that is a week old.
pub(super) fn devices(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let now = checkup.now;
    let week_ago = now.plus(-WEEK);
    let has_daemon = checkup.has_daemon();
    checkup.session.read(|view| {
        if let Some(lapse) = (LapseFinder { view, now, has_daemon }).isolation()? {
            found.broken.push(lapse.detail);
        }
        let names = Names::of(view)?;
        let latest = latest_events(view)?;
        for member in view.membership.members().filter(|member| member.id != view.device) {
            let peer = Peer::of(view, member.id)?;
            let lacking_since = first_lacked(view, peer.as_ref())?;
            let last_event = latest.get(&member.id).map(|event| event.received);
            let signs = [peer.map(|peer| peer.heard), last_event];
            let heard = signs.into_iter().flatten().fold(member.admitted, Ord::max);
            if heard < week_ago && lacking_since.is_some_and(|since| since < week_ago) {
                found.broken.push(format!(
                    "{} has been silent since {}; sync it, or if it is gone, \
                     run `meshnode device remove`",
                    names.get(member.id),
                    day(heard)
                ));
            }
        }
        Ok(())
    })
}

/// When the first event that `peer` lacks arrived here. A device with no record lacks every event.
fn first_lacked(view: &View, peer: Option<&Peer>) -> Result<Option<Time>> {
    let cover = peer.map(|peer| peer.cover(view)).transpose()?.unwrap_or_default();
    let Some(position) = view.first_beyond(&cover)? else { return Ok(None) };
    Ok(Some(view.event_at(position)?.received))
}

/// Ends the runs whose process has died, and finds the jobs that cannot run or keep failing.
pub(super) fn jobs(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let lost = meshnode_jobs::recover(checkup.session.store()?)?;
    if lost > 0 {
        found.fixed.push(format!("ended the runs whose process had died ({lost})"));
    }
    let now = checkup.now;
    let has_daemon = checkup.has_daemon();
    checkup.session.read(|view| {
        let mut needs_daemon = false;
        for plan in Plan::all(view)?.iter().filter(|plan| !plan.job.paused) {
            needs_daemon |= check_job(view, plan, found)?;
        }
        for lapse in (LapseFinder { view, now, has_daemon }).jobs()? {
            if lapse.is_lasting && !lapse.is_elsewhere {
                found.broken.push(lapse.detail);
            }
        }
        if needs_daemon && !has_daemon {
            let finding = "no job runs while the daemon does not; run `meshnode daemon install`";
            found.broken.push(finding.to_owned());
        }
        Ok(())
    })
}

/// Checks one job, and returns whether it has more to do on this device.
fn check_job(view: &View, plan: &Plan, found: &mut Findings) -> Result<bool> {
    let name = &plan.job.name;
    if let Placement::Device(device) = plan.job.definition.placement
        && !view.membership.is_member(device)
    {
        found.broken.push(format!(
            "the device of {name} was removed; move it with `meshnode job edit {name} --on DEVICE`"
        ));
    }
    if let Some(approval) = Approval::of(view, plan)?
        && approval.has_more_to_do(view, plan)?
    {
        if let Err(why) = approval.check(view, plan) {
            found.broken.push(format!("{name} cannot start: {}", with_hint(&why.into())));
        }
        return Ok(true);
    }
    let own_runs = Page::lately(view, plan.id)?.remove(&view.device);
    if let Some((time, ending)) = own_runs.and_then(|runs| runs.last?.ended)
        && ending.outcome == Outcome::CrashLoop
        && time >= plan.job.since
    {
        found.broken.push(format!(
            "{name} keeps crashing; see `meshnode job logs {name}`, and then resume it"
        ));
    }
    Ok(false)
}

/// Reports the daemon's problems that no other check has reported.
pub(super) fn daemon(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    // A damaged log takes every part down, so those problems are over once it is mended.
    if checkup.checks.iter().any(|check| check.name == log::NAME && check.state == Health::Fixed) {
        return Ok(());
    }
    for (part, problem) in &checkup.daemon_problems {
        found.broken.push(format!("{part}: {problem}; see `meshnode daemon logs`"));
    }
    Ok(())
}
