//! Checking a whole home.

use std::{collections::BTreeMap, thread};

use meshnode_proto::{
    Chains, Digest, Event, EventError, EventId, Header, Tip, sync::BATCH_BYTES, verify_signatures,
};
use rand::rngs::StdRng;
use rusqlite::Connection;

use crate::{
    Entity, Error, Logged, Position, Progress, Result, Row, StateCheck, Store, View, log,
    projection,
    refold::{self, Loaded},
};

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

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        match error.into() {
            Error::Damaged(why) => Self::Found(Problem::Database(why)),
            error => Self::Failed(error),
        }
    }
}

impl Store {
    /// Checks every signature, link, admission and state hash, and the projections against a
    /// fresh fold. Changes nothing.
    pub fn verify(&mut self, progress: Progress) -> Result<Verification> {
        let (scratch, mut rng) = (self.scratch()?, self.ambient.fork().rng);
        let mut result = Verification::default();
        let checked = self.read(|view| {
            result.events = view.event_count();
            result.certificates = view.membership.certificates().len();
            view.verify_certificates()?;
            projection::reset(&scratch, view.registry)?;
            let fresh = view.over(&scratch, None);
            let mut states = States {
                view,
                fresh,
                result: &mut result,
                entities: 0,
                folded: 0,
                are_stored: true,
                first: None,
            };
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
            let (batch, mut events) = (view.events_after(after, last, usize::MAX)?, Vec::new());
            let mut is_sound =
                batch.len() as u64 == last.min(view.event_count()).saturating_sub(after);
            for logged in batch {
                let found = log::find(view.log, logged.raw.id())?;
                is_sound &= found.is_some_and(|found| found.position == logged.position);
                if logged.entity as Position == logged.position {
                    let stored = view.entity_at(logged.entity)?;
                    let fresh = refold::refold(view, &stored)?;
                    is_sound &= (&fresh.fold, &fresh.heads) == (&stored.fold, &stored.heads);
                }
                events.push(logged.event()?);
            }
            Ok(is_sound && verify_signatures(&events, &mut rng).is_empty())
        })
    }
}

impl View<'_> {
    fn verify_certificates(&self) -> Result<(), Stop> {
        self.membership.certificates().try_for_each(|certificate| {
            let verified = certificate.verify(self.membership.household());
            verified.map_err(|why| Stop::Found(Problem::Certificate(certificate.id(), why)))
        })
    }

    /// Checks every event, and gives `states` every entity.
    fn verify_events(
        &self,
        states: &mut States,
        rng: &mut StdRng,
        progress: Progress,
    ) -> Result<(), Stop> {
        let (mut chains, mut position) = (Chains::default(), 0);
        let changed = refold::changed(self, (0, Row::MAX))?;
        loop {
            let batch = self.events_after(position, i64::MAX as Position, BATCH_BYTES)?;
            let Some(last) = batch.last() else { break };
            position = last.position;
            let (mut sound, mut single, mut fault) = (Vec::new(), Vec::new(), None);
            for logged in batch {
                let Logged { position, place, entity, .. } = logged;
                match self.verify_links(logged, &mut chains)? {
                    Ok(event) => {
                        if !changed.contains(&entity) {
                            single.push(Loaded::of(self, position, place, &event));
                        }
                        sound.push(event);
                    }
                    Err(why) => {
                        fault = Some((self.event_at(position)?.raw.id(), why));
                        break;
                    }
                }
            }
            let (forged, checked) = thread::scope(|scope| {
                let forged = scope.spawn(|| verify_signatures(&sound, rng));
                let checked = single.chunks(1).try_for_each(|only| states.check(only));
                (forged.join().expect("checking does not panic"), checked)
            });
            let forged = forged.first().map(|&i| (sound[i].id(), EventError::BadSignature));
            if let Some((id, why)) = forged.or(fault) {
                return Err(Stop::Found(Problem::Event(id, why)));
            }
            checked?;
            progress(position, self.event_count());
        }
        let lost = self.chains.branches.iter().find(|branch| !chains.branches.contains(branch));
        match lost {
            Some(branch) => Err(Stop::Found(Problem::Event(
                branch.tip.id,
                EventError::Invalid("it is missing from the log"),
            ))),
            None if chains != self.chains => {
                Err(Error::Damaged("a chain is not on record".into()).into())
            }
            // An entity of several events is folded only once all of them are known to be sound.
            None => changed
                .into_iter()
                .try_for_each(|row| Ok(states.check(&refold::load(self, row, 0)?)?)),
        }
    }

    /// Checks all but the signature and states of the next event, and adds it to `chains`.
    fn verify_links(
        &self,
        logged: Logged,
        chains: &mut Chains,
    ) -> Result<Result<Event, EventError>> {
        let event = match Event::parse(logged.raw) {
            Ok(event) => event,
            Err(why) => return Ok(Err(why)),
        };
        let Header { author, seq, .. } = *event.header();
        let earlier =
            |id| Ok::<_, Error>(log::find(self.log, id)?.filter(|e| e.position < logged.position));
        let previous = match event.header().previous {
            None => None,
            Some(id) => match chains.ends(author).find(|(_, end)| *end == id) {
                Some((place, _)) => Some(Some(place)),
                None => Some(earlier(id)?.map(|found| found.place)),
            },
        };
        let follows =
            |place: meshnode_proto::Place| place.seq + 1 == seq && chains.author(place) == author;
        let mut has_parents = true;
        for &parent in &event.header().parents {
            has_parents &= earlier(parent)?.is_some_and(|found| found.entity == logged.entity);
        }
        let is_first = logged.entity as Position == logged.position;
        let in_entity = is_first
            || log::at(self.log, logged.entity as Position)?.header()?.entity
                == event.header().entity;
        Ok(Err(if event.header().household != self.membership.household() {
            EventError::Foreign
        } else if self.membership.device(author).is_none() {
            EventError::UnknownAuthor
        } else if previous.is_some_and(|place| !place.is_some_and(follows)) {
            EventError::Invalid("the event before it in its author's chain is missing")
        } else if !has_parents {
            EventError::Invalid("one of its parents is missing")
        } else if chains.append(previous.flatten(), Tip { author, seq, id: event.id() })
            != logged.place
            || !in_entity
        {
            EventError::Invalid("it is filed in the wrong place")
        } else {
            return Ok(Ok(event));
        }))
    }

    /// Has SQLite check all that has not just been read in order, which the table of events has.
    fn verify_pages(&self) -> Result<(), Stop> {
        let mut tables = self
            .log
            .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'events'")?;
        for table in tables.query_map([], |row| row.get::<_, String>(0))? {
            let table = table?;
            let verdict: String =
                self.log
                    .query_row(&format!("PRAGMA quick_check({table})"), [], |row| row.get(0))?;
            if verdict != "ok" {
                return Err(Stop::Found(Problem::Database(format!(
                    "its table {table} has a bad page"
                ))));
            }
        }
        for index in ["events_by_key WHERE n >> 16 >= 0", "events_by_place WHERE seq > 0"] {
            let sql = format!("SELECT count(*) FROM events INDEXED BY {index}");
            if self.log.query_row(&sql, [], |row| row.get::<_, u64>(0))? != self.event_count() {
                return Err(Stop::Found(Problem::Database(
                    "an index of events is incomplete".into(),
                )));
            }
        }
        Ok(())
    }

    fn verify_projections(&self, fresh: &Connection) -> Result<(), Stop> {
        let audits =
            [&projection::AUDIT].into_iter().chain(self.registry.tables().flat_map(|t| t.audits));
        for &(name, sql) in audits {
            if !same_rows(self.states, fresh, sql)? {
                return Err(Stop::Found(Problem::Projection(name)));
            }
        }
        Ok(())
    }
}

/// Checks entities' state hashes and stored states, while projecting them afresh.
struct States<'a> {
    view: &'a View<'a>,
    fresh: View<'a>,
    result: &'a mut Verification,
    entities: u64,
    /// Events that were found under their entities, which an unsound index makes too few.
    folded: u64,
    are_stored: bool,
    /// The earliest event whose state hashes are wrong.
    first: Option<(Position, EventId, &'static str)>,
}

impl States<'_> {
    fn check(&mut self, events: &[Loaded]) -> Result<()> {
        let mut checkpoints = match events {
            [first, _, ..] => refold::checkpoints(self.view.states, first.position as Row)?,
            _ => BTreeMap::new(),
        };
        let (fold, heads) = self.view.check_states(events, |event, check, fold| {
            let stored = checkpoints.remove(&event.position);
            self.are_stored &= stored.is_none_or(|stored| stored == (event.id, fold.root_entry()));
            self.folded += 1;
            match check {
                StateCheck::Matches => self.result.states_checked += 1,
                StateCheck::NotCheckable(_) => self.result.states_not_checkable += 1,
                StateCheck::Mismatch(why) => {
                    let this = (event.position, event.id, why);
                    self.first = self.first.into_iter().chain([this]).min()
                }
            }
        })?;
        self.are_stored &= checkpoints.is_empty();
        let entity = Entity {
            fold,
            heads,
            ..Entity::empty(events[0].position as Row, events[0].header.entity)
        };
        self.entities += 1;
        self.are_stored &= entity.is_stored(self.view.states, events.len())?;
        self.fresh.project(entity.row, entity.id, None, entity.fold.state)
    }

    fn finish(self) -> Result<(), Stop> {
        self.fresh.projections()?;
        let rows: u64 =
            self.view.states.query_row("SELECT count(*) FROM states", [], |row| row.get(0))?;
        match self.first {
            _ if self.folded != self.view.event_count() => {
                Err(Stop::Found(Problem::Projection("lists of each entity's events")))
            }
            Some((_, id, why)) => Err(Stop::Found(Problem::Event(id, EventError::Invalid(why)))),
            None if self.are_stored && rows == self.entities => Ok(()),
            None => Err(Stop::Found(Problem::Projection("entity states"))),
        }
    }
}

fn same_rows(stored: &Connection, fresh: &Connection, sql: &str) -> rusqlite::Result<bool> {
    let (mut stored, mut fresh) = (stored.prepare(sql)?, fresh.prepare(sql)?);
    let columns = fresh.column_count();
    let (mut stored, mut fresh) = (stored.query([])?, fresh.query([])?);
    loop {
        match (stored.next()?, fresh.next()?) {
            (None, None) => return Ok(true),
            (Some(a), Some(b)) if (0..columns).all(|i| a.get_ref(i) == b.get_ref(i)) => {}
            _ => return Ok(false),
        }
    }
}
