//! Keeping this device's place on the roster, and answering when it is its turn.

use std::{thread, time::Duration};

use meshnode_error::{Class, Error, Explain, Result};
use meshnode_inference::{Error as ModelError, Failure, Model, Settings};
use meshnode_proto::{DeviceId, EntityId, cbor};
use meshnode_session::Session;

use super::reply::reply_to;
use crate::{
    Host,
    message::{Message, Order, Roster, Sort, Turns, rules::Progress, trouble},
    models::first_model,
};

/// How often a device with no model looks for one, while a message waits.
const LOOKING: Duration = Duration::from_secs(10);
/// How often several devices go round with a message of the public's.
const PUBLIC_ROUNDS: u32 = 6;

/// What this device is to do about the messages that wait.
pub struct Orders {
    /// The messages that it is to answer now.
    pub to_answer: Vec<(EntityId, Message)>,
    /// The devices to strike off the roster, since their turn has passed with no sign of them.
    pub to_strike: Vec<DeviceId>,
    /// When to plan again, at the latest.
    pub wake: Option<Duration>,
}

/// This device's part in answering messages. Its times are counted from any fixed start.
#[derive(Default)]
pub struct Duty {
    turns: Turns,
    /// The added models and the settings' time, when they were last looked at.
    models: Option<Vec<u8>>,
    has_model: bool,
    look_at: Duration,
    beat_at: Option<Duration>,
}

/// Takes this device off the roster, so that no other waits for it.
pub fn leave_roster(session: &mut Session) -> Result<()> {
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
        let (devices, trouble) = (Roster::of(writer)?.0.len() as u32, trouble(&why.to_string()));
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

/// Has a model answer `message`. If none does, the message is passed on to the next device.
pub fn answer(
    session: &mut Session,
    host: &'static dyn Host,
    id: EntityId,
    message: &Message,
) -> Result<()> {
    reply_to(session, host, id, message).or_else(|why| give_up(session, id, &why).and(Err(why)))
}

impl Duty {
    /// Notes that a try at the message `id` has ended.
    pub fn tried(&mut self, id: EntityId, now: Duration) {
        self.turns.tried(id, now);
    }

    /// Finds out whether this device has a model, if that may have changed.
    fn look(&mut self, session: &mut Session, now: Duration, is_needed: bool) -> Result<()> {
        let settings = Settings::file(&session.home).metadata().and_then(|it| it.modified()).ok();
        let (own, added) = session.read(|view| Ok((view.device, Model::added(view)?)))?;
        let models = Some(cbor::encode(&(added, settings)));
        if models != self.models || is_needed && !self.has_model && now >= self.look_at {
            let first = first_model(session)?;
            let had_model = std::mem::replace(&mut self.has_model, first.is_some());
            first.filter(|_| !had_model).map(|model| thread::spawn(move || model.warm_up()));
            (self.models, self.look_at) = (models, now + LOOKING);
            self.turns.hurry(own);
        }
        Ok(())
    }

    /// Joins or leaves the roster, and shows the others that this device is at work, so that none takes over.
    fn attend(&mut self, session: &mut Session, now: Duration, is_answering: bool) -> Result<()> {
        let (is_on, is_alone) = session.read(|view| {
            Ok((Roster::of(view)?.has(view.device), view.membership.members().count() == 1))
        })?;
        let is_due = self.beat_at.take_if(|time| *time <= now).is_some() && is_answering;
        if !self.has_model {
            leave_roster(session)
        } else if !is_on || is_due && !is_alone {
            session.write(|writer| Ok(Roster::beat(writer)?))
        } else {
            Ok(())
        }
    }

    /// Keeps this device's place on the roster, and says what it is to do `now`.
    pub fn plan(
        &mut self,
        session: &mut Session,
        now: Duration,
        is_answering: bool,
    ) -> Result<Orders> {
        let (own, next) = session.read(|view| Ok((view.device, Message::next_to_answer(view)?)))?;
        let (is_first, failover) = (self.models.is_none(), session.config.failover);
        self.look(session, now, !next.is_empty())?;
        self.attend(session, now, is_answering)?;
        let roster = session.read(|view| Ok(Roster::of(view)?))?;
        for (id, message) in &next {
            // Another device may have answered while this one was down, and its word takes a moment.
            if is_first && roster.0.len() > 1 {
                self.turns.tried(*id, now);
            }
            if roster.0.is_empty() && !message.is_stalled {
                give_up(session, *id, &ReplyError::NobodyAnswers.into())?;
            }
        }
        let attempts = Vec::from_iter(next.iter().map(|(id, message)| (*id, message.attempts)));
        let (orders, wake) = self.turns.plan((own, now), &roster, &attempts, failover);
        let look_at = (!next.is_empty() && !self.has_model).then_some(self.look_at);
        let to_answer =
            next.into_iter().filter(|(id, _)| orders.contains(&Order::Answer(*id))).collect();
        let struck = |order| match order {
            Order::Strike(device) => Some(device),
            Order::Answer(_) => None,
        };
        let to_strike = orders.into_iter().filter_map(struck).collect();
        Ok(Orders { to_answer, to_strike, wake: wake.into_iter().chain(look_at).min() })
    }

    /// When this device must next show that it is at work, if it `is_answering`.
    pub fn next_beat(
        &mut self,
        now: Duration,
        failover: Duration,
        is_answering: bool,
    ) -> Option<Duration> {
        self.beat_at = is_answering.then(|| self.beat_at.unwrap_or(now + failover / 3));
        self.beat_at
    }
}

/// Why a message that waits got no answer.
#[derive(Debug, thiserror::Error)]
pub enum ReplyError {
    /// The roster is empty.
    #[error("no device that has a model is running its daemon")]
    NobodyAnswers,
    /// The thread that had the message panicked.
    #[error("its worker panicked")]
    WorkerPanicked,
}

impl Explain for ReplyError {
    fn class(&self) -> Class {
        Class::Failed
    }

    fn hint(&self) -> Option<String> {
        Some("`meshnode daemon logs` may say more".to_owned())
    }
}
