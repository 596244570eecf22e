//! The log's security events in plain words, with what only this device saw.

mod alerts;
mod sentences;

use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_memory::timestamp;
use meshnode_proto::{DeviceId, Digest, EntityId, Time};
use meshnode_session::{Authority, Bound, Checked, Effect, Operation, names::Names, scope};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_LIMIT: usize = 50;

/// Lists what bears on security, newest first.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Audit {
    /// Only what happened, or arrived here, since then
    #[arg(long, value_name = "TIME")]
    pub since: Option<Bound>,
    /// Only what happened until then
    #[arg(long, value_name = "TIME")]
    pub until: Option<Bound>,
    /// Only what this device did, or what was done to it
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// Only what concerns this agent.
    #[arg(skip)]
    #[serde(skip)]
    pub agent: Option<String>,
    /// Only the alerts
    #[arg(long)]
    #[serde(default)]
    pub alerts: bool,
    /// The most to give, besides alerts
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT)]
    #[serde(default = "default_limit")]
    pub limit: usize,
}

fn default_limit() -> usize {
    DEFAULT_LIMIT
}

/// The input of [`Audit`] as JSON. There `agent` names the caller, so the filter has another name.
#[derive(Deserialize, JsonSchema)]
pub(super) struct AuditInput {
    #[serde(flatten)]
    pub audit: Audit,
    /// Only what concerns this agent
    pub of_agent: Option<String>,
}

/// One thing that happened.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditEntry {
    /// When it happened, as its author claims or as this device saw it.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// An event's rule, `admission`, `removal`, `signing`, `checking`, or an alert's `fork`,
    /// `refused_peer`, `bad_signature` or `erasure_burst`.
    pub kind: String,
    /// Whether it calls for a look.
    pub alert: bool,
    /// The device that did or saw it, or `root`.
    pub device: String,
    /// The agent that it concerns.
    pub agent: Option<String>,
    /// What happened, in plain words.
    pub text: String,
    /// The event or certificate, unless only this device knows of it.
    pub event: Option<Digest>,
    /// Whether a removal has made it void.
    pub void: bool,
    /// When this device learnt of it.
    #[serde(skip)]
    received: Time,
    /// The devices that it concerns.
    #[serde(skip)]
    devices: Vec<DeviceId>,
}

impl AuditEntry {
    /// An entry, which is no alert, for what `device` did or saw at `time`.
    fn new(names: &Names, time: Time, device: DeviceId, kind: &str, text: String) -> Self {
        Self {
            time,
            kind: kind.to_owned(),
            alert: false,
            device: names.get(device),
            agent: None,
            text,
            event: None,
            void: false,
            received: time,
            devices: vec![device],
        }
    }
}

impl Operation for Audit {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<AuditEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<AuditEntry>> {
        let now = session.ambient.now();
        let limit = if self.alerts { 0 } else { self.limit };
        let mut entries = session.read(|view| {
            let names = Names::of(view)?;
            let agents = Agent::all(view)?;
            let filter = Filter::new(&self, view, &names, &agents, now)?;
            let mut entries = all_entries(view, &names, &agents)?;
            entries.retain(|entry| filter.matches(entry));
            Ok(entries)
        })?;
        // Reversing after the sort also puts entries of the same time newest first.
        entries.sort_by_key(|entry| entry.time);
        entries.reverse();

        // An alert is never cut.
        let mut ordinary = 0_usize;
        entries.retain(|entry| {
            if !entry.alert {
                ordinary += 1;
            }
            entry.alert || ordinary <= limit
        });
        if !self.alerts {
            session.leave_out(ordinary.saturating_sub(limit));
        }
        Ok(entries)
    }
}

/// Everything that bears on security, in no useful order.
fn all_entries(
    view: &View,
    names: &Names,
    agents: &[(EntityId, Agent)],
) -> Result<Vec<AuditEntry>> {
    let mut entries = sentences::certificates(view, names)?;
    entries.extend(sentences::events(view, names, agents)?);
    entries.extend(alerts::erasure_bursts(view, names, &entries)?);
    entries.extend(alerts::forks(view, names)?);
    entries.extend(alerts::incidents(view, names, agents)?);
    Ok(entries)
}

/// The conditions of an [`Audit`], with its times and names resolved.
struct Filter {
    since: Option<Time>,
    until: Option<Time>,
    /// Whether an entry also counts as recent if it arrived after `since`. A thief can claim any
    /// time, but not when its events arrived. On a newer device everything arrived after then.
    counts_arrival: bool,
    device: Option<DeviceId>,
    /// The agent's name, in lower case.
    agent: Option<String>,
}

impl Filter {
    fn new(
        audit: &Audit,
        view: &View,
        names: &Names,
        agents: &[(EntityId, Agent)],
        now: Time,
    ) -> Result<Self> {
        let range_of = |bound: &Bound| bound.range(view, now);
        let since = audit.since.as_ref().map(range_of).transpose()?.map(|range| range.start);
        let until = audit.until.as_ref().map(range_of).transpose()?.map(|range| range.end);
        let device = audit.device.as_ref().map(|name| names.find(view, name)).transpose()?;
        let agent = match &audit.agent {
            Some(name) => {
                let (_, agent) =
                    scope::AGENT.find(name, agents.to_vec(), |(_, agent)| &agent.name)?;
                Some(agent.name.to_lowercase())
            }
            None => None,
        };
        Ok(Self { since, until, counts_arrival: !view.is_younger_than(since)?, device, agent })
    }

    fn matches(&self, entry: &AuditEntry) -> bool {
        let is_since =
            |since| entry.time >= since || (self.counts_arrival && entry.received >= since);
        let is_about =
            |agent: &String| entry.agent.as_ref().is_some_and(|name| name.to_lowercase() == *agent);
        self.since.is_none_or(is_since)
            && self.until.is_none_or(|until| entry.time < until)
            && self.device.is_none_or(|device| entry.devices.contains(&device))
            && self.agent.as_ref().is_none_or(is_about)
    }
}
