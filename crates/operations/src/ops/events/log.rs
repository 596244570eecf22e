//! The events and certificates that a home holds.

use std::io;

use meshnode_error::Result;
use meshnode_memory::{Reader, timestamp};
use meshnode_proto::{Certificate, DeviceId, Digest, EntityId, Statement, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::{Logged, View};
use schemars::JsonSchema;
use serde::Serialize;

/// Gives events and certificates, the last to arrive first. It shows no content.
pub struct Log<'a> {
    /// How many of the latest to leave out.
    pub skip: usize,
    /// The most entries to give.
    pub limit: Option<usize>,
    /// Takes each entry.
    pub sink: &'a mut dyn FnMut(LogEntry) -> io::Result<()>,
}

/// An event's header, or a certificate.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LogEntry {
    /// Its hash.
    pub id: Digest,
    /// `event` or `certificate`.
    pub kind: &'static str,
    /// When its author says that it was signed.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// Its author's name, or `root`.
    pub device: String,
    /// Its author's key.
    pub device_id: DeviceId,
    /// An event's rule, or `charter`, `admission` or `removal`.
    pub rule: String,
    /// An event's place in its author's chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    /// What an event changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity: Option<EntityId>,
    /// The name of the device that a certificate is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Whether it does not count.
    pub void: bool,
}

impl LogEntry {
    fn of_event(view: &View, names: &Names, logged: &Logged) -> Result<Self> {
        let header = logged.header()?;
        Ok(Self {
            id: Digest(logged.raw.id().0),
            kind: "event",
            time: header.time,
            device: names.get(header.author),
            device_id: header.author,
            rule: header.rule,
            seq: Some(header.seq),
            entity: Some(header.entity),
            subject: None,
            void: view.is_void(logged),
        })
    }

    fn of_certificate(
        view: &View,
        names: &Names,
        certificate: &Certificate,
        received: Time,
    ) -> Self {
        let (rule, subject, time) = match certificate.statement() {
            Statement::Charter(_) => ("charter", None, received),
            Statement::Admission(admission) => {
                ("admission", Some(admission.device), certificate.time())
            }
            Statement::Removal(removal) => ("removal", Some(removal.device), certificate.time()),
        };
        Self {
            id: Digest(certificate.id().0),
            kind: "certificate",
            time,
            device: if certificate.is_by_root() {
                "root".to_owned()
            } else {
                names.get(certificate.issuer())
            },
            device_id: certificate.issuer(),
            rule: rule.to_owned(),
            seq: None,
            entity: None,
            subject: subject.map(|device| names.get(device)),
            void: !view.membership.counts(certificate),
        }
    }
}

impl Operation for Log<'_> {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        let left_out = session.read(|view| {
            let names = Names::of(view)?;
            let mut certificates = view.certificates_received()?;
            let mut position = view.event_count();
            for place in 0..self.skip.saturating_add(self.limit.unwrap_or(usize::MAX)) {
                let event = (position > 0).then(|| view.event_at(position)).transpose()?;
                let is_later = |(_, received): &mut (_, Time)| {
                    event.as_ref().is_none_or(|e| *received > e.received)
                };
                let entry = match (certificates.pop_if(is_later), &event) {
                    (Some((certificate, received)), _) => {
                        LogEntry::of_certificate(view, &names, &certificate, received)
                    }
                    (None, Some(event)) => {
                        position -= 1;
                        LogEntry::of_event(view, &names, event)?
                    }
                    (None, None) => break,
                };
                if place >= self.skip {
                    (self.sink)(entry)?;
                }
            }
            Ok(position as usize + certificates.len())
        })?;
        session.leave_out(left_out);
        Ok(())
    }
}

/// Lists the events that have arrived since a position, without their content. Anyone but the
/// owner, outside any context, gets only those of the memories that it may see.
#[derive(Debug, clap::Args)]
pub struct Events {
    /// The position that an earlier call gave [default: the present]
    #[arg(long, value_name = "N")]
    pub after: Option<u64>,
    /// The most events to look at
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub limit: u32,
}

/// Some events, in order of arrival.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Arrived {
    /// The events.
    pub events: Vec<Arrival>,
    /// Where to go on from.
    pub position: u64,
}

/// One of them.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Arrival {
    /// Its place in this device's log.
    pub position: u64,
    /// What it is.
    #[serde(flatten)]
    pub entry: LogEntry,
}

impl Operation for Events {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Arrived;

    fn run(self, session: &mut Checked<Self>) -> Result<Arrived> {
        let (wish, now) = (session.scope_request(), session.ambient.now());
        let mut left_out = 0;
        let arrived = session.read(|view| {
            let (lens, names, mut events) = (wish.scope(view)?.lens, Names::of(view)?, Vec::new());
            let (reader, after) = (
                Reader::new(view, &lens, now),
                self.after.unwrap_or(u64::MAX).min(view.event_count()),
            );
            let last = view.event_count().min(after + u64::from(self.limit));
            for position in after + 1..=last {
                let entry = LogEntry::of_event(view, &names, &view.event_at(position)?)?;
                if lens.sees_all()
                    || entry.entity.map(|id| reader.get(id)).transpose()?.flatten().is_some()
                {
                    events.push(Arrival { position, entry });
                }
            }
            left_out = view.event_count() - last;
            Ok(Arrived { events, position: last })
        })?;
        session.leave_out(left_out as usize);
        Ok(arrived)
    }
}
