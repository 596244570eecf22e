//! Checking a whole home.

mod events;
mod states;

use meshnode_proto::{Digest, EventError, EventId, verify_signatures};
use rusqlite::Connection;

use self::states::StateChecker;
use crate::{Error, Position, Progress, Result, Store, View, log, projection, refold};

/// The first thing found wrong with a home.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The database itself is damaged.
    #[error("the database is damaged: {0}")]
    Database(String),
    /// A certificate is not genuine.
    #[error("certificate {} is bad: {}", .0.short(), .1)]
    Certificate(meshnode_proto::CertificateId, meshnode_proto::CertificateError),
    /// An event is not genuine, is badly linked, or does not give the state that it claims.
    #[error("event {} is bad: {}", .0.short(), .1)]
    Event(EventId, EventError),
    /// The log is sound, but this projection does not follow from it.
    #[error("the log is sound, but the stored {0} differ from a fresh fold of it")]
    Projection(&'static str),
}

/// The result of [`Store::verify`].
#[derive(Debug, Clone, Default)]
pub struct Verification {
    /// How many events the home holds.
    pub events: u64,
    /// How many certificates it holds.
    pub certificates: usize,
    /// Events whose state hashes were confirmed.
    pub states_checked: u64,
    /// Events whose rule cannot be run again here.
    pub states_not_checkable: u64,
    /// The root of a fresh fold, if the check got that far.
    pub state_root: Option<Digest>,
    /// What is wrong, if anything.
    pub problem: Option<Problem>,
}

/// Ends a check early, with a finding or a failure.
enum Stop {
    Found(Problem),
    Failed(Error),
}

impl Stop {
    fn bad_event(id: EventId, why: EventError) -> Self {
        Self::Found(Problem::Event(id, why))
    }

    fn damaged(why: impl Into<String>) -> Self {
        Self::Found(Problem::Database(why.into()))
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        match error.into() {
            Error::Damaged(why) => Self::damaged(why),
            error => Self::Failed(error),
        }
    }
}

impl Store {
    /// Checks every signature, link, admission and state hash, and the projections against a
    /// fresh fold. Changes nothing.
    pub fn verify(&mut self, progress: Progress) -> Result<Verification> {
        let scratch = self.scratch()?;
        let mut rng = self.ambient.fork().rng;
        let mut result = Verification::default();
        let checked = self.read(|view| {
            result.events = view.event_count();
            result.certificates = view.membership.certificates().len();
            view.verify_certificates()?;
            projection::reset(&scratch, view.registry)?;
            let mut states = StateChecker::new(view, &scratch, &mut result);
            view.verify_events(&mut states, &mut rng, progress)?;
            states.finish()?;
            view.verify_projections(&scratch)?;
            result.state_root = Some(view.state_root()?);
            view.verify_pages()
        });
        match checked {
            Ok(()) => Ok(result),
            Err(Stop::Found(problem)) => Ok(Verification { problem: Some(problem), ..result }),
            Err(Stop::Failed(error)) => Err(error),
        }
    }

    /// Whether the events after position `after`, up to `last`, are genuine and can be looked up,
    /// and the entities that start among them are stored as they fold. It reads nothing else.
    pub fn is_sound(&mut self, after: Position, last: Position) -> Result<bool> {
        let mut rng = self.ambient.fork().rng;
        self.read(|view| {
            let batch = view.events_after(after, last, usize::MAX)?;
            let expected = last.min(view.event_count()).saturating_sub(after);
            let mut is_sound = batch.len() as u64 == expected;
            let mut events = Vec::new();
            for logged in batch {
                let found = log::find(view.log, logged.raw.id())?;
                is_sound &= found.is_some_and(|found| found.position == logged.position);
                if logged.is_first_of_entity() {
                    let stored = view.entity_at(logged.entity)?;
                    let fresh = refold::refold(view, &stored)?;
                    is_sound &= fresh.fold == stored.fold && fresh.heads == stored.heads;
                }
                events.push(logged.event()?);
            }
            Ok(is_sound && verify_signatures(&events, &mut rng).is_empty())
        })
    }
}

impl View<'_> {
    fn verify_certificates(&self) -> Result<(), Stop> {
        for certificate in self.membership.certificates() {
            if let Err(why) = certificate.verify(self.membership.household()) {
                return Err(Stop::Found(Problem::Certificate(certificate.id(), why)));
            }
        }
        Ok(())
    }

    /// Has SQLite check the pages of every table but `events`, which has just been read in full.
    /// The indexes of `events` are checked by counting their entries.
    fn verify_pages(&self) -> Result<(), Stop> {
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'events'";
        let mut tables = self.log.prepare(sql)?;
        for table in tables.query_map([], |row| row.get::<_, String>(0))? {
            let table = table?;
            let check = format!("PRAGMA quick_check({table})");
            let verdict: String = self.log.query_row(&check, [], |row| row.get(0))?;
            if verdict != "ok" {
                return Err(Stop::damaged(format!("its table {table} has a bad page")));
            }
        }
        // Every event meets these conditions. They are there to make SQLite read the index.
        for index in ["events_by_key WHERE n >> 16 >= 0", "events_by_place WHERE seq > 0"] {
            let sql = format!("SELECT count(*) FROM events INDEXED BY {index}");
            let entries: u64 = self.log.query_row(&sql, [], |row| row.get(0))?;
            if entries != self.event_count() {
                return Err(Stop::damaged("an index of events is incomplete"));
            }
        }
        Ok(())
    }

    /// Compares the stored lists and the kinds' tables with those in `fresh`.
    fn verify_projections(&self, fresh: &Connection) -> Result<(), Stop> {
        let kinds_audits = self.registry.tables().flat_map(|tables| tables.audits);
        for &(name, sql) in std::iter::once(&projection::AUDIT).chain(kinds_audits) {
            if !same_rows(self.states, fresh, sql)? {
                return Err(Stop::Found(Problem::Projection(name)));
            }
        }
        Ok(())
    }
}

/// Whether `sql` gives the same rows, in the same order, in both databases.
fn same_rows(stored: &Connection, fresh: &Connection, sql: &str) -> rusqlite::Result<bool> {
    let mut select_stored = stored.prepare(sql)?;
    let mut select_fresh = fresh.prepare(sql)?;
    let columns = select_fresh.column_count();
    let mut stored_rows = select_stored.query([])?;
    let mut fresh_rows = select_fresh.query([])?;
    loop {
        match (stored_rows.next()?, fresh_rows.next()?) {
            (None, None) => return Ok(true),
            (Some(a), Some(b)) if (0..columns).all(|i| a.get_ref(i) == b.get_ref(i)) => {}
            _ => return Ok(false),
        }
    }
}
