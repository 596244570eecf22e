//! The log's security events in plain words, with what only this device saw.

mod alerts;
mod words;

use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_memory::timestamp;
use meshnode_proto::{DeviceId, Digest, Time};
use meshnode_session::{Authority, Bound, Checked, Effect, Operation, names::Names};
use schemars::JsonSchema;
use serde::Serialize;

/// Lists what bears on security, newest first.
#[derive(Debug, clap::Args)]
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
    pub agent: Option<String>,
    /// Only the alerts
    #[arg(long)]
    pub alerts: bool,
    /// The most to give, besides alerts
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub limit: usize,
}

/// One thing that happened.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditEntry {
    /// When: as its author claims, or as this device saw it.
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
    /// In plain words.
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
    fn new(names: &Names, (time, device): (Time, DeviceId), kind: &str, text: String) -> Self {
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
        let mut left_out = 0;
        let entries = session.read(|view| {
            let range = |bound: Option<Bound>| bound.map(|it| it.range(view, now)).transpose();
            let (since, until) =
                (range(self.since)?.map(|it| it.start), range(self.until)?.map(|it| it.end));
            let names = Names::of(view)?;
            let device = self.device.map(|name| names.find(view, &name)).transpose()?;
            let agents = Agent::all(view)?;
            let agent = self.agent.map(|name| {
                meshnode_session::scope::AGENT.find(&name, agents.clone(), |(_, agent)| &agent.name)
            });
            let agent = agent.transpose()?.map(|(_, agent)| agent.name.to_lowercase());

            let mut entries = words::certificates(view, &names)?;
            entries.extend(words::events(view, &names, &agents)?);
            entries.extend(alerts::erasure_bursts(view, &names, &entries)?);
            entries.extend(alerts::forks(view, &names)?);
            entries.extend(alerts::incidents(view, &names, &agents)?);
            // A thief can claim any time, but not when its events arrived.
            let goes_by_arrival = !view.is_younger_than(since)?;
            entries.retain(|entry| {
                since.is_none_or(|since| {
                    entry.time >= since || goes_by_arrival && entry.received >= since
                }) && until.is_none_or(|until| entry.time < until)
                    && device.is_none_or(|device| entry.devices.contains(&device))
                    && (agent.is_none()
                        || entry.agent.as_ref().map(|name| name.to_lowercase()) == agent)
            });
            entries.sort_by_key(|entry| entry.time);
            entries.reverse();
            if !self.alerts {
                let others = entries.iter().filter(|entry| !entry.alert).count();
                left_out = others.saturating_sub(self.limit);
            }
            let mut room = if self.alerts { 0 } else { self.limit };
            entries.retain(|entry| {
                entry.alert || room.checked_sub(1).map(|left| room = left).is_some()
            });
            Ok(entries)
        })?;
        session.leave_out(left_out);
        Ok(entries)
    }
}
