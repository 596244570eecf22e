//! A home at a glance.

use meshnode_error::Result;
use meshnode_memory::{Lens, Reader};
use meshnode_mesh::{Backend, Joining, Peer, Use, VaultPlace};
use meshnode_proto::{DeviceId, Digest, HouseholdId, Time, fold::Condition};
use meshnode_session::{
    Authority, Checked, Effect, HomeNotReady, Operation, Session,
    board::lost_claims,
    kept_phrase, meaning,
    names::Names,
    scope::{self, ScopeRequest},
};
use meshnode_store::{Home, View};
use schemars::JsonSchema;
use serde::Serialize;

use super::KeyState;
use crate::{
    control,
    ops::{
        Pillar, SetUp,
        doctor::{Lapse, alarms, lapses},
        identity::{Facts, pillars},
        jobs::waiting_here,
        memory::conflicts::of_other_kinds,
    },
};

/// This many erases by other devices within a week may be a thief's work.
const MANY_ERASES: usize = 10;
/// The most jobs that a warning names.
const MAX_JOBS_NAMED: usize = 10;

/// Describes the home.
pub struct Status;

/// A home at a glance.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    /// Its household.
    pub household: HouseholdId,
    /// This device's name.
    pub device: String,
    /// This device's id.
    pub device_id: DeviceId,
    /// False once this device has been removed.
    pub member: bool,
    /// The agent in use, once it has arrived.
    pub agent: Option<String>,
    /// The stack that is written to.
    pub stack: Option<String>,
    /// The privacy context in use.
    pub context: Option<String>,
    /// Whether the home has the embedding model.
    pub by_meaning: bool,
    /// The household's current members.
    pub devices: usize,
    /// Memories that are not forgotten.
    pub memories: u64,
    /// Those of them with an unsettled conflict.
    pub conflicts: u64,
    /// Events held.
    pub events: u64,
    /// The same on any two devices that hold the same events.
    pub state_root: Digest,
    /// The home's directory.
    pub home: String,
    /// How the keys are protected at rest.
    pub keys: KeyState,
    /// Whether the daemon is running.
    pub daemon: bool,
    /// How far the agent is set up.
    pub stage: SetUp,
    /// What that rests on.
    pub pillars: Vec<Pillar>,
    /// What needs the owner's attention, and what to do.
    pub warnings: Vec<String>,
}

impl Operation for Status {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Overview;

    fn run(self, session: &mut Checked<Self>) -> Result<Overview> {
        let scope_request = session.scope_request();
        let home = session.home.clone();
        let now = session.ambient.now();
        let mut overview = session.read(|view| overview(view, &scope_request, &home, now))?;

        let vault_every = session.config.vault_every;
        let lapses = session.read(|view| lapses(view, &home, vault_every, now))?;
        // A lapse or an alarm may name any job, path or device.
        if session.caller().is_owner() && overview.context.is_none() {
            overview.warnings.extend(lapses.iter().map(Lapse::sentence));
            overview.warnings.extend(alarm_warnings(session, &lapses)?);
        } else {
            overview.warnings.extend(Lapse::notice(&lapses));
        }
        if Joining::pending(&home)?.is_some() {
            overview.warnings.push(
                "This device has asked to join a household. `meshnode sync` looks for the answer."
                    .into(),
            );
        }
        Ok(overview)
    }
}

/// A warning for each alarm that says more than `lapses` do.
fn alarm_warnings(session: &mut Session, lapses: &[Lapse]) -> Result<Vec<String>> {
    let is_said = |line: &str| lapses.iter().any(|lapse| lapse.detail == line);
    let mut warnings = Vec::new();
    for alarm in session.read(alarms)? {
        let news: Vec<_> = alarm.detail.lines().filter(|line| !is_said(line)).collect();
        if !news.is_empty() {
            let news = news.join("; also, ");
            warnings.push(format!("The doctor on {} says: {news}.", alarm.device));
        }
    }
    Ok(warnings)
}

fn overview(view: &View, request: &ScopeRequest, home: &Home, now: Time) -> Result<Overview> {
    // There is no agent, and so no scope, until the household's first events have arrived.
    let scope = match request.scope(view) {
        Ok(scope) => Some(scope),
        Err(error) if matches!(error.find(), Some(HomeNotReady::NotSyncedYet)) => None,
        Err(error) => return Err(error),
    };
    let lens = scope.as_ref().map(|scope| &scope.lens);
    let counts = match lens {
        Some(lens) => MemoryCounts::of(view, lens, now)?,
        None => MemoryCounts::default(),
    };
    let held_erases = view.held_erases()?.len();
    let peers = Peer::count_holding_log(view)?;
    let facts = Facts {
        openers: home.keys()?,
        now,
        keeps_phrase: kept_phrase::read(view)?.is_some(),
        holds_back_erases: held_erases >= MANY_ERASES,
        peers,
        has_second_copy: peers > 0 || has_backup(view, home)?,
    };
    let (stage, pillars) = pillars(view, lens, &facts)?;

    let member = view.membership.is_member(view.device);
    let mut warnings = Vec::new();
    if member && !facts.has_second_copy {
        warnings.push("The log has no second copy. Add a device with `meshnode invite`, or a backup with `meshnode sync vault add-backend`.".to_owned());
    }
    warnings.extend(log_warnings(view, held_erases, lens.is_some())?);
    if let Some(lens) = lens {
        warnings.extend(decision_warnings(view, lens, counts.in_conflict)?);
    }
    if facts.keeps_phrase {
        warnings
            .push("You have not taken the recovery phrase yet. Run `meshnode phrase`.".to_owned());
    }
    if let Some(lens) = lens {
        warnings.extend(lost_claims(view, lens)?);
    }

    Ok(Overview {
        household: view.membership.household(),
        device: Names::of(view)?.get(view.device),
        device_id: view.device,
        member,
        agent: lens.map(|lens| lens.agent_name.clone()),
        stack: scope.as_ref().map(|scope| scope.stack_name.clone()),
        context: lens.and_then(|lens| lens.context.clone()),
        by_meaning: meaning::has_model(home),
        devices: view.membership.members().count(),
        memories: counts.all,
        conflicts: counts.in_conflict,
        events: view.event_count(),
        state_root: view.state_root()?,
        home: home.path().display().to_string(),
        keys: KeyState::of(home)?,
        daemon: control::is_running(home),
        stage,
        pillars,
        warnings,
    })
}

/// How many memories there are that are not forgotten.
#[derive(Default)]
struct MemoryCounts {
    all: u64,
    in_conflict: u64,
}

impl MemoryCounts {
    /// Counts the whole household's memories if `lens` hides nothing, and otherwise those it shows.
    fn of(view: &View, lens: &Lens, now: Time) -> Result<Self> {
        let lens = if lens.sees_all() { scope::everything(view)? } else { lens.clone() };
        let reader = Reader::new(view, &lens, now);
        Ok(Self { all: reader.count()?, in_conflict: reader.in_conflict()?.len() as u64 })
    }
}

/// Warnings about erases, about this device's membership, and about what its log lacks.
fn log_warnings(view: &View, held_erases: usize, has_arrived: bool) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if held_erases >= MANY_ERASES {
        warnings.push(format!("Other devices erased many records this week ({held_erases}). If that was not you, it can still be undone. See `meshnode erase --held`."));
    }
    let awaiting_phrase = view.awaiting_phrase()?.len() as u64;
    if awaiting_phrase > 0 {
        warnings.push(format!("Records that a removed device erased wait for the recovery phrase ({awaiting_phrase}). Run `meshnode device remove NAME --phrase-file FILE` with that device's name."));
    }
    if view.is_unscrubbed()? {
        warnings.push("Traces of erased content are still on disk, since it was full or another process was reading. The next write clears them.".to_owned());
    }
    let is_member = view.membership.is_member(view.device);
    if !is_member {
        warnings.push("This device was removed from its household. `meshnode join` with a new ticket brings it back.".to_owned());
    } else if !has_arrived {
        warnings
            .push("The household's memory has not arrived yet. Run `meshnode sync`.".to_owned());
    }
    let unknown = view.count_in(Condition::Unknown)?;
    if unknown > 0 {
        warnings.push(format!(
            "Records that a newer meshnode wrote are read-only here ({unknown}). Upgrade meshnode."
        ));
    }
    // The records that wait for the phrase are incomplete too, and a sync would not help them.
    let incomplete = view.count_in(Condition::Incomplete)?;
    if is_member && incomplete > awaiting_phrase {
        warnings.push(format!("Records that lack content are read-only here ({incomplete}). Run `meshnode sync`, or `sync vault pull`."));
    }
    Ok(warnings)
}

/// Warnings about what waits for the owner's decision: conflicts, and jobs to approve.
fn decision_warnings(view: &View, lens: &Lens, memory_conflicts: u64) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if memory_conflicts > 0 {
        warnings.push(format!("Some memories were changed on two devices at once ({memory_conflicts}). See `meshnode conflicts`."));
    }
    let other_conflicts = of_other_kinds(view, lens)?.len();
    if other_conflicts > 0 {
        warnings.push(format!("Some scripts, jobs, souls, skills or agents were changed on two devices at once ({other_conflicts}). See `meshnode conflicts`."));
    }
    let jobs = waiting_here(view, lens)?;
    if !jobs.is_empty() {
        let count = jobs.len();
        let named = jobs[..count.min(MAX_JOBS_NAMED)].join(", ");
        warnings
            .push(format!("Jobs wait for `meshnode job approve NAME` here ({count}): {named}."));
    }
    Ok(warnings)
}

/// Whether a vault or a backend holds some of the log.
fn has_backup(view: &View, home: &Home) -> Result<bool> {
    for place in VaultPlace::all(view)? {
        if place.last_vault(view)?.is_some() {
            return Ok(true);
        }
    }
    for backend in Backend::all(view, Use::Sync)? {
        if backend.backlog(view, home)?.unpushed < view.event_count() {
            return Ok(true);
        }
    }
    Ok(false)
}
