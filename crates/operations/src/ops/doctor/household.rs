//! The checks of the other devices, and of the work that this one has taken on.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::Result;
use meshnode_jobs::{Approval, Outcome, Page, Placement, Plan};
use meshnode_mesh::Peer;
use meshnode_proto::{DeviceId, Time};
use meshnode_session::names::Names;
use meshnode_store::View;

use super::{
    Findings, Visit,
    lapses::{Look, day},
    told,
};
use crate::control;

const MINUTE: i64 = 60 * 1000;
const DAY: i64 = 24 * 60 * MINUTE;
/// Clocks may differ by this much.
const SKEW: i64 = 2 * MINUTE;

/// For each member's latest event, the time that it claims and when it arrived.
fn latest(view: &View) -> Result<BTreeMap<DeviceId, (Time, Time)>> {
    let mut all = BTreeMap::new();
    for member in view.membership.members() {
        let end = view.chains.ends(member.id).max_by_key(|(place, _)| place.seq);
        if let Some(logged) = end.map(|(_, id)| view.event(id)).transpose()?.flatten() {
            all.insert(member.id, (logged.header()?.time, logged.received));
        }
    }
    Ok(all)
}

pub(super) fn clock(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let now = visit.session.ambient.now();
    visit.session.read(|view| {
        let names = Names::of(view)?;
        for (device, (claimed, received)) in latest(view)? {
            let (lead, name) = (claimed.0.saturating_sub(received.min(now).0), names.get(device));
            // An event's lead is no news a day after it came, since the clock may have been set since.
            if lead <= SKEW || received.plus(DAY) < now {
                continue;
            }
            found.broken.push(match device == view.device {
                true => "this device's clock has gone back since its last event; check that it is right".to_owned(),
                false => format!("the clock of {name} is {} minutes or more ahead of this device's; set both from the network", lead / MINUTE),
            });
        }
        Ok(())
    })
}

pub(super) fn forks(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    visit.session.read(|view| {
        let (names, mut authors) = (Names::of(view)?, BTreeSet::new());
        let forked = view.chains.branches.iter().map(|it| it.tip.author).filter(|it| !authors.insert(*it));
        for device in BTreeSet::from_iter(forked).into_iter().filter(|it| view.membership.is_member(*it)) {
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

pub(super) fn devices(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let week_ago = visit.now.plus(-7 * DAY);
    let has_daemon = visit.is_routine || control::is_running(&visit.session.home);
    visit.session.read(|view| {
        let look = Look { view, now: visit.now, has_daemon };
        found.broken.extend(look.isolation()?.map(|lapse| lapse.detail));
        let (names, latest) = (Names::of(view)?, latest(view)?);
        for member in view.membership.members().filter(|member| member.id != view.device) {
            let peer = Peer::of(view, member.id)?;
            let cover = peer.as_ref().map(|peer| peer.cover(view)).transpose()?.unwrap_or_default();
            let lacked = view.first_beyond(&cover)?.map(|first| view.event_at(first)).transpose()?;
            let signs = [peer.map(|peer| peer.heard), latest.get(&member.id).map(|(_, received)| *received)];
            let heard = signs.into_iter().flatten().fold(member.admitted, Ord::max);
            if heard < week_ago && lacked.is_some_and(|first| first.received < week_ago) {
                let name = names.get(member.id);
                let day = day(heard);
                found.broken.push(format!("{name} has been silent since {day}; sync it, or if it is gone, run `meshnode device remove`"));
            }
        }
        Ok(())
    })
}

pub(super) fn jobs(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let lost = meshnode_jobs::recover(visit.session.store()?)?;
    found
        .fixed
        .extend((lost > 0).then(|| format!("ended the runs whose process had died ({lost})")));
    let is_running = visit.is_routine || control::is_running(&visit.session.home);
    visit.session.read(|view| {
        let mut needs_daemon = false;
        for plan in Plan::all(view)?.into_iter().filter(|plan| !plan.job.paused) {
            let name = &plan.job.name;
            if matches!(plan.job.definition.placement, Placement::Device(it) if !view.membership.is_member(it)) {
                found.broken.push(format!("the device of {name} was removed; move it with `meshnode job edit {name} --on DEVICE`"));
            }
            let approval = Approval::of(view, &plan)?;
            let has_more = approval.as_ref().map(|it| it.has_more_to_do(view, &plan)).transpose()?;
            let Some(approval) = approval.filter(|_| has_more == Some(true)) else {
                let last = Page::lately(view, plan.id)?.remove(&view.device).and_then(|own| own.last?.ended);
                if last.is_some_and(|(time, it)| it.outcome == Outcome::CrashLoop && time >= plan.job.since) {
                    found.broken.push(format!("{name} keeps crashing; see `meshnode job logs {name}`, and then resume it"));
                }
                continue;
            };
            needs_daemon = true;
            found.broken.extend(approval.check(view, &plan).err().map(|why| format!("{name} cannot start: {}", told(&why.into()))));
        }
        let lapses = Look { view, now: visit.now, has_daemon: is_running }.jobs()?;
        let own = lapses.into_iter().filter(|lapse| lapse.is_lasting && !lapse.is_elsewhere);
        found.broken.extend(own.map(|lapse| lapse.detail));
        if needs_daemon && !is_running {
            found.broken.push("no job runs while the daemon does not; run `meshnode daemon install`".to_owned());
        }
        Ok(())
    })
}

/// What no other check has told of.
pub(super) fn daemon(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let is_mended =
        visit.checks.iter().any(|it| it.name == "log" && it.state == super::Health::Fixed);
    let down = visit.problems.iter().filter(|_| !is_mended);
    found.broken.extend(
        down.map(|(part, problem)| format!("{part}: {problem}; see `meshnode daemon logs`")),
    );
    Ok(())
}
