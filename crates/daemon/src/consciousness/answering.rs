//! Keeping this device's place on the roster, and answering when it is its turn.

use std::{thread, time::Duration};

use meshnode_consciousness::message::{Message, Order, Roster, Sort, Turns, rules::Progress};
use meshnode_error::{Error, Result};
use meshnode_inference::{Error as ModelError, Failure, Model, Settings};
use meshnode_operations::{Legacy, ops, toolbox::Toolbox};
use meshnode_proto::{EntityId, cbor};
use meshnode_session::Session;

use super::{Pass, Task};

/// How often a device with no model looks for one, while a message waits.
const LOOKING: Duration = Duration::from_secs(10);
/// How often several devices go round with a message of the public's.
const PUBLIC_ROUNDS: u32 = 6;

#[derive(Default)]
pub(super) struct Answering {
    turns: Turns,
    /// The added models and the settings' time, when they were last looked at.
    models: Option<Vec<u8>>,
    has_model: bool,
    look_at: Duration,
    beat_at: Option<Duration>,
}

/// Takes this device off the roster, so that no other waits for it.
pub(super) fn leave(session: &mut Session) -> Result<()> {
    if session.read(|view| Ok(Roster::of(view)?.has(view.device)))? {
        session.write(|writer| Ok(Roster::strike(writer, writer.device)?))?;
    }
    Ok(())
}

/// Whether `why` would not keep the same sender's next message from being answered.
fn is_its_own(message: &Message, why: &Error) -> bool {
    let is_refused = |(_, why): &(_, Failure)| matches!(why, Failure::Status(400 | 413 | 422, ..));
    message.post.is_local_only
        || matches!(why.find(), Some(ModelError::NoAnswer(all)) if all.iter().any(is_refused))
}

/// Passes the message `id` on to the next device, and has its sender told once all have tried.
fn give_up(session: &mut Session, id: EntityId, why: &Error) -> Result<()> {
    session.write(|writer| {
        let (devices, trouble) =
            (Roster::of(writer)?.0.len() as u32, ops::trouble(&why.to_string()));
        let Some(it) = writer.state::<Message>(id)?.filter(Message::is_pending) else {
            return Ok(());
        };
        let is_own = is_its_own(&it, why) && devices > 0;
        // One device's further tries are no news to anyone, and the public must not keep several writing events.
        if devices <= 1 && it.is_stalled && (it.is_passed || !is_own) {
            writer.note_trouble(id, &trouble)?;
        } else if it.post.peer.sort == Sort::Public && it.attempts >= PUBLIC_ROUNDS * devices.max(1)
        {
            writer.commit(id, &Progress::Dropped)?;
        } else {
            writer.commit(id, &Progress::Failed(trouble, it.attempts + 1 >= devices, is_own))?;
        }
        Ok(())
    })
}

fn answer(session: &mut Session, id: EntityId, message: &Message) -> Result<()> {
    let mut tools = if message.post.peer.context().is_none() {
        Toolbox::unattended()?
    } else {
        Toolbox::default()
    };
    ops::reply_to(session, id, message, &mut tools)
        .or_else(|why| give_up(session, id, &why).and(Err(why)))
}

impl Answering {
    pub fn tried(&mut self, id: EntityId, now: Duration) {
        self.turns.tried(id, now);
    }

    /// Finds out whether this device has a model, if that may have changed.
    fn look(&mut self, pass: &mut Pass, is_needed: bool) -> Result<()> {
        let settings =
            Settings::file(&pass.session.home).metadata().and_then(|it| it.modified()).ok();
        let (own, added) = pass.session.read(|view| Ok((view.device, Model::added(view)?)))?;
        let models = Some(cbor::encode(&(added, settings)));
        if models != self.models || is_needed && !self.has_model && pass.now >= self.look_at {
            let first = ops::first_model(pass.session)?;
            let had_model = std::mem::replace(&mut self.has_model, first.is_some());
            first.filter(|_| !had_model).map(|model| thread::spawn(move || model.warm_up()));
            (self.models, self.look_at) = (models, pass.now + LOOKING);
            self.turns.hurry(own);
        }
        if is_needed && !self.has_model {
            pass.wake_by(self.look_at);
        }
        Ok(())
    }

    /// Joins or leaves the roster, and shows the others that this device is at work, so that none takes over.
    fn attend(&mut self, pass: &mut Pass) -> Result<()> {
        let (is_on, is_alone) = pass.session.read(|view| {
            Ok((Roster::of(view)?.has(view.device), view.membership.members().count() == 1))
        })?;
        let is_due = self.beat_at.take_if(|time| *time <= pass.now).is_some()
            && pass.workers.are_answering();
        if !self.has_model {
            leave(pass.session)
        } else if !is_on || is_due && !is_alone {
            pass.session.write(|writer| Ok(Roster::beat(writer)?))
        } else {
            Ok(())
        }
    }

    pub fn pass(&mut self, pass: &mut Pass) -> Result<()> {
        let (own, next) =
            pass.session.read(|view| Ok((view.device, Message::next_to_answer(view)?)))?;
        let (is_first, failover) = (self.models.is_none(), pass.session.config.failover);
        self.look(pass, !next.is_empty())?;
        self.attend(pass)?;
        let roster = pass.session.read(|view| Ok(Roster::of(view)?))?;
        for (id, message) in &next {
            // Another device may have answered while this one was down, and its word takes a moment.
            if is_first && roster.0.len() > 1 {
                self.turns.tried(*id, pass.now);
            }
            if roster.0.is_empty() && !message.is_stalled {
                give_up(
                    pass.session,
                    *id,
                    &Legacy::Daemon("no device that has a model is running its daemon".to_owned())
                        .into(),
                )?;
            }
        }
        let attempts = Vec::from_iter(next.iter().map(|(id, message)| (*id, message.attempts)));
        let (orders, wake) = self.turns.plan((own, pass.now), &roster, &attempts, failover);
        for (id, message) in next.into_iter().filter(|(id, _)| orders.contains(&Order::Answer(*id)))
        {
            pass.workers.offer(Task::Answer(id, message.post.lane()), move |session| {
                answer(session, id, &message)
            });
        }
        for order in orders {
            if let Order::Strike(device) = order {
                pass.session.write(|writer| Ok(Roster::strike(writer, device)?))?;
                pass.shared
                    .say(&format!("{} has not answered, and loses its turn", device.short()));
            }
        }
        self.beat_at =
            pass.workers.are_answering().then(|| self.beat_at.unwrap_or(pass.now + failover / 3));
        wake.into_iter().chain(self.beat_at).for_each(|time| pass.wake_by(time));
        Ok(())
    }
}
