//! A home at a glance.

use meshnode_error::Result;
use meshnode_memory::Reader;
use meshnode_mesh::{Backend, Joining, Peer, Use};
use meshnode_proto::{DeviceId, Digest, HouseholdId, Time, fold::Condition};
use meshnode_session::{
    Authority, Checked, Effect, HomeNotReady, Operation, meaning,
    names::Names,
    scope::{self, ScopeRequest},
};
use meshnode_store::{Home, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    control,
    ops::{
        KeyState, Pillar, SetUp,
        doctor::{Lapse, alarms, lapses},
        identity::{Facts, lost_claims, pillars},
        jobs::waiting_here,
        memory::conflicts::of_other_kinds,
    },
};

/// This many erases by other devices within a week may be a thief's work.
const MANY_ERASES: usize = 10;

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
        let (wish, home, now) =
            (session.scope_request(), session.home.clone(), session.ambient.now());
        let mut overview = session.read(|view| overview(view, &wish, &home, now))?;
        let vault_every = session.config.vault_every;
        let lapses = session.read(|view| lapses(view, &home, vault_every, now))?;
        // A lapse or an alarm may name any job, path or device.
        if session.caller().is_owner() && overview.context.is_none() {
            overview.warnings.extend(lapses.iter().map(Lapse::sentence));
            for alarm in session.read(alarms)? {
                let is_said = |line: &str| lapses.iter().any(|lapse| lapse.detail == line);
                let news = Vec::from_iter(alarm.detail.lines().filter(|line| !is_said(line)));
                if !news.is_empty() {
                    let news = news.join("; also, ");
                    overview.warnings.push(format!("The doctor on {} says: {news}.", alarm.device));
                }
            }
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

fn overview(view: &View, wish: &ScopeRequest, home: &Home, now: Time) -> Result<Overview> {
    let scope = match wish.scope(view) {
        Err(error) if matches!(error.find(), Some(HomeNotReady::NotCloned)) => None,
        scope => Some(scope?),
    };
    let counted = match &scope {
        Some(scope) if scope.lens.sees_all() => Some(scope::everything(view)?),
        scope => scope.as_ref().map(|scope| scope.lens.clone()),
    };
    let reader = counted.as_ref().map(|lens| Reader::new(view, lens, now));
    let memories = reader.as_ref().map_or(Ok(0), Reader::count)?;
    let conflicts = reader.as_ref().map_or(Ok(Vec::new()), Reader::in_conflict)?.len() as u64;
    let member = view.membership.is_member(view.device);
    let (unknown, incomplete) =
        (view.count_in(Condition::Unknown)?, view.count_in(Condition::Incomplete)?);
    let sealed = view.held_erases()?.len();
    let awaiting_phrase = view.awaiting_phrase()?.len();
    let peers = peers_with_log(view)?;
    let facts = Facts {
        openers: home.keys()?,
        now,
        keeps_phrase: crate::ops::household::init::kept_phrase(view)?.is_some(),
        holds_back_erases: sealed >= MANY_ERASES,
        peers,
        has_second_copy: peers > 0 || has_backup(view, home)?,
    };
    let lens = scope.as_ref().map(|scope| &scope.lens);
    let (stage, pillars) = pillars(view, lens, &facts)?;
    let lost = lens.map(|lens| lost_claims(view, lens)).transpose()?.unwrap_or_default();
    let texts = lens.map(|lens| of_other_kinds(view, lens)).transpose()?.unwrap_or_default().len();
    let waiting = lens.map(|lens| waiting_here(view, lens)).transpose()?.unwrap_or_default();
    let warnings = [
        (member && !facts.has_second_copy, "The log has no second copy. Add a device with `meshnode invite`, or a backup with `meshnode sync vault add-backend`.".to_owned()),
        (sealed >= MANY_ERASES, format!("Other devices erased many records this week ({sealed}). If that was not you, it can still be undone. See `meshnode erase --held`.")),
        (awaiting_phrase > 0, format!("Records that a removed device erased wait for the recovery phrase ({awaiting_phrase}). Run `meshnode device remove NAME --phrase-file FILE` with that device's name.")),
        (view.is_unscrubbed()?, "Traces of erased content are still on disk, since it was full or another process was reading. The next write clears them.".to_owned()),
        (!member, "This device was removed from its household. `meshnode join` with a new ticket brings it back.".to_owned()),
        (member && scope.is_none(), "The household's memory has not arrived yet. Run `meshnode sync`.".to_owned()),
        (unknown > 0, format!("Records that a newer meshnode wrote are read-only here ({unknown}). Upgrade meshnode.")),
        (member && incomplete > awaiting_phrase as u64, format!("Records that lack content are read-only here ({incomplete}). Run `meshnode sync`, or `sync vault pull`.")),
        (conflicts > 0, format!("Some memories were changed on two devices at once ({conflicts}). See `meshnode conflicts`.")),
        (texts > 0, format!("Some scripts, jobs, souls, skills or agents were changed on two devices at once ({texts}). See `meshnode conflicts`.")),
        (!waiting.is_empty(), format!("Jobs wait for `meshnode job approve NAME` here ({}): {}.", waiting.len(), waiting[..waiting.len().min(10)].join(", "))),
        (facts.keeps_phrase, "You have not taken the recovery phrase yet. Run `meshnode phrase`.".to_owned()),
    ];
    let context = scope.as_ref().and_then(|scope| scope.lens.context.clone());
    let (agent, stack) = scope.map(|scope| (scope.lens.agent_name, scope.stack_name)).unzip();
    Ok(Overview {
        household: view.membership.household(),
        device: Names::of(view)?.get(view.device),
        device_id: view.device,
        member,
        agent,
        stack,
        context,
        by_meaning: meaning::has_model(home),
        devices: view.membership.members().count(),
        memories,
        conflicts,
        events: view.event_count(),
        state_root: view.state_root()?,
        home: home.path().display().to_string(),
        keys: KeyState::of(home)?,
        daemon: control::is_running(home),
        stage,
        pillars,
        warnings: warnings
            .into_iter()
            .filter_map(|(applies, warning)| applies.then_some(warning))
            .chain(lost)
            .collect(),
    })
}

/// How many other members have ever been known to hold the log.
fn peers_with_log(view: &View) -> Result<usize> {
    let mut count = 0;
    for member in view.membership.members().filter(|member| member.id != view.device) {
        count += usize::from(Peer::of(view, member.id)?.is_some_and(|peer| peer.held > 0));
    }
    Ok(count)
}

/// Whether a backend or a vault has.
fn has_backup(view: &View, home: &Home) -> Result<bool> {
    let mut has = crate::ops::syncing::vaults::any_pushed(view)?;
    for backend in Backend::all(view, Use::Sync)? {
        has |= backend.backlog(view, home)?.unpushed < view.event_count();
    }
    Ok(has)
}
