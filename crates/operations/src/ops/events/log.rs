//! The events and certificates that a home holds.

use std::io;

use meshnode_error::Result;
use meshnode_memory::timestamp;
use meshnode_proto::{Certificate, DeviceId, Digest, EntityId, Statement, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, names::Names};
use meshnode_store::{Logged, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// Whether it is an event or a certificate.
    pub kind: LogEntryKind,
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
    /// Whether a removal has made it void, so that it does not count.
    pub void: bool,
}

/// The two sorts of record that a log holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogEntryKind {
    /// A change to an entity.
    Event,
    /// The household's charter, or a device's admission or removal.
    Certificate,
}

impl LogEntry {
    pub(super) fn of_event(view: &View, names: &Names, logged: &Logged) -> Result<Self> {
        let header = logged.header()?;
        Ok(Self {
            id: Digest(logged.raw.id().0),
            kind: LogEntryKind::Event,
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
            kind: LogEntryKind::Certificate,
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
        let left_out = session.read(|view| self.feed_sink(view))?;
        session.leave_out(left_out);
        Ok(())
    }
}

impl Log<'_> {
    /// Gives the entries to the sink, and returns how many older ones the limit left out.
    fn feed_sink(self, view: &View) -> Result<usize> {
        let names = Names::of(view)?;
        let mut certificates = view.certificates_received()?;
        let mut position = view.event_count();
        let end = self.skip.saturating_add(self.limit.unwrap_or(usize::MAX));
        // Events and certificates are stored apart. Both lists are walked backwards, and each step
        // takes whichever arrived later.
        for index in 0..end {
            let event = if position > 0 { Some(view.event_at(position)?) } else { None };
            let later_certificate = certificates.pop_if(|(_, received)| {
                event.as_ref().is_none_or(|event| *received > event.received)
            });
            let entry = if let Some((certificate, received)) = later_certificate {
                LogEntry::of_certificate(view, &names, &certificate, received)
            } else if let Some(event) = &event {
                position -= 1;
                LogEntry::of_event(view, &names, event)?
            } else {
                break;
            };
            if index >= self.skip {
                (self.sink)(entry)?;
            }
        }
        Ok(position as usize + certificates.len())
    }
}

/// Like [`Log`], but it returns one page of entries as a list, for callers that cannot stream.
#[derive(Deserialize, JsonSchema)]
pub(super) struct LogPage {
    /// How many of the latest to leave out
    #[serde(default)]
    skip: usize,
    /// The most to give
    #[serde(default = "default_limit")]
    limit: usize,
}

fn default_limit() -> usize {
    100
}

impl Operation for LogPage {
    const AUTHORITY: Authority = Log::AUTHORITY;
    const EFFECT: Effect = Log::EFFECT;
    const SCOPING: Scoping = Log::SCOPING;
    type Output = Vec<LogEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<LogEntry>> {
        let mut entries = Vec::new();
        let sink = &mut |entry| {
            entries.push(entry);
            Ok(())
        };
        let log = Log { skip: self.skip, limit: Some(self.limit), sink };
        let left_out = session.read(|view| log.feed_sink(view))?;
        session.leave_out(left_out);
        Ok(entries)
    }
}
