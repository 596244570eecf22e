//! Taking in events that other devices wrote.

use meshnode_proto::{
    Event, EventError, EventId, Place, RawEvent, Waiting, fold::Condition, sync::Intake,
};

use crate::{Entity, Incident, Result, Store, View, Writer, log, refold, signatures};

impl Store {
    /// Checks `events` and durably keeps the genuine ones. The caller has checked their sender.
    pub(crate) fn ingest(&mut self, events: Vec<RawEvent>) -> Result<Intake> {
        let mut intake = Intake::default();
        // The costly checks come before the write lock is taken.
        let (mut new_events, mut is_forged) =
            self.read(|view| view.new_events_among(events, &mut intake))?;
        // Last first, so that a removal does not shift the indexes still to come.
        for index in signatures::forged(&new_events, &mut self.ambient.rng).into_iter().rev() {
            intake.refuse(new_events.remove(index).id(), EventError::BadSignature);
            is_forged = true;
        }
        if is_forged {
            self.tally(Incident::Forged)?;
        }
        if new_events.is_empty() {
            return Ok(intake);
        }
        let mut waiting = std::mem::take(&mut self.waiting);
        self.write("sync", |writer| {
            // As a stack, so that an event that was waiting is taken right after its predecessor.
            new_events.reverse();
            while let Some(event) = new_events.pop() {
                new_events.extend(writer.take(event, &mut waiting, &mut intake)?);
            }
            Ok::<_, crate::Error>(())
        })?;
        self.waiting = waiting;
        Ok(intake)
    }
}

impl View<'_> {
    /// Picks the `events` that are well formed and bring a header or a body that is not held.
    /// Also says whether any event came with a body that its author did not sign.
    fn new_events_among(
        &self,
        events: Vec<RawEvent>,
        intake: &mut Intake,
    ) -> Result<(Vec<Event>, bool)> {
        let mut new_events = Vec::new();
        let mut is_forged = false;
        for raw in events {
            let id = raw.id();
            match Event::parse(raw) {
                Err(why) => {
                    is_forged |= matches!(why, EventError::BodyMismatch);
                    intake.refuse(id, why);
                }
                Ok(event) if event.header().household != self.membership.household() => {
                    intake.refuse(id, EventError::Foreign);
                }
                Ok(event) if self.membership.device(event.header().author).is_none() => {
                    intake.refuse(id, EventError::UnknownAuthor);
                }
                Ok(event) => {
                    let is_new = match self.held(&event)? {
                        Some(held) => !held.has_body && event.body().is_some(),
                        None => true,
                    };
                    if is_new {
                        new_events.push(event);
                    }
                }
            }
        }
        Ok((new_events, is_forged))
    }

    /// Where `event` is, if it is held. One beyond all of its author's tips needs no look-up.
    fn held(&self, event: &Event) -> Result<Option<log::Found>> {
        let header = event.header();
        let may_be_held = self.chains.ends(header.author).any(|(end, _)| end.seq >= header.seq);
        if may_be_held { log::find(self.log, event.id()) } else { Ok(None) }
    }

    /// Finds the events that `event` names as coming before it.
    fn links(&self, event: &Event, entity: Option<&Entity>) -> Result<Links> {
        let header = event.header();
        let mut previous = None;
        if let Some(id) = header.previous {
            let end = self.chains.ends(header.author).find(|(_, end)| *end == id);
            let place = match end {
                Some((place, _)) => Some(place),
                None => log::locate(self.log, id)?,
            };
            let Some(place) = place else { return Ok(Links::Missing(id)) };
            if self.chains.author(place) != header.author || place.seq + 1 != header.seq {
                return Ok(Links::Broken("it does not follow the event that it names as previous"));
            }
            previous = Some(place);
        }
        for &parent in &header.parents {
            if entity.is_some_and(|entity| entity.heads.contains(&parent)) {
                continue;
            }
            let Some(found) = log::find(self.log, parent)? else {
                return Ok(Links::Missing(parent));
            };
            if entity.is_none_or(|entity| entity.row != found.entity) {
                return Ok(Links::Broken("one of its parents belongs to another entity"));
            }
        }
        Ok(Links::Held { previous })
    }
}

/// Whether the events that come before an event are in the log.
enum Links {
    /// All are held. `previous` is the place of the one before it in its chain.
    Held { previous: Option<Place> },
    /// This one has not arrived yet.
    Missing(EventId),
    /// One is held but cannot come before it, for this reason.
    Broken(&'static str),
}

impl Writer<'_> {
    /// Takes one genuine event, and returns those that were waiting for it.
    fn take(
        &mut self,
        event: Event,
        waiting: &mut Waiting,
        intake: &mut Intake,
    ) -> Result<Vec<Event>> {
        let header = event.header();
        if let Some(held) = self.held(&event)? {
            if !held.has_body
                && let Some(body) = event.body()
                && self.regain_body(held, body)?
            {
                intake.bodies += 1;
            }
            return Ok(Vec::new());
        }
        let old = self.entity(header.entity)?;
        let previous = match self.links(&event, old.as_ref())? {
            Links::Held { previous } => previous,
            Links::Missing(id) => {
                waiting.park(id, event);
                return Ok(Vec::new());
            }
            Links::Broken(why) => {
                intake.refuse(event.id(), EventError::Invalid(why));
                return Ok(Vec::new());
            }
        };
        let row = self.append(&event, previous, old.as_ref())?;
        // A valid event that follows all heads is applied at once. Any other needs a new fold.
        let follows_all =
            old.iter().flat_map(|old| &old.heads).all(|head| header.parents.contains(head));
        if follows_all && self.membership.is_member(header.author) && !self.late.contains(&row) {
            let mut fold = old.as_ref().map(|old| old.fold.clone()).unwrap_or_default();
            fold.advance(&self.registry.rules, header, event.body());
            self.advance(&event, row, old, fold)?;
        } else {
            if old.is_none() {
                self.save(None, Entity::empty(row, header.entity))?;
            }
            self.late.insert(row);
        }
        if header.author == self.device {
            self.notice_twin()?;
        }
        intake.added += 1;
        Ok(waiting.release(&event.id()))
    }

    /// Gives a held event its checked `body` back, unless its entity is erased. Says whether it
    /// did.
    pub(crate) fn regain_body(&mut self, held: log::Found, body: &[u8]) -> Result<bool> {
        let entity = self.entity_at(held.entity)?;
        if entity.fold.condition == Condition::Erased {
            return Ok(false);
        }
        self.regained.insert(entity.id);
        self.log.execute("UPDATE events SET body = ? WHERE n = ?", (body, held.position))?;
        self.log.execute("INSERT INTO body_changes (event) VALUES (?)", [held.position])?;
        refold::drop_checkpoints(self.states, held.entity, held.position)?;
        self.late.insert(held.entity);
        Ok(true)
    }
}
