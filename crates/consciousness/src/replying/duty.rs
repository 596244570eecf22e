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
const LOOK_INTERVAL: Duration = Duration::from_secs(10);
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
    /// When to look for a model again, if there is none.
    look_at: Duration,
    /// When to show the other devices that this device is still at work.
    beat_at: Option<Duration>,
}

/// Takes this device off the roster, so that no other waits for it.
pub fn leave_roster(session: &mut Session) -> Result<()> {
    if session.read(|view| Ok(Roster::of(view)?.has(view.device)))? {
        session.write(|writer| Ok(Roster::strike(writer, writer.device)?))?;
    }
    Ok(())
}

/// Whether the failure `why` is due to `message` itself, so that its sender's next one may fare better.
fn is_own_fault(message: &Message, why: &Error) -> bool {
    // These statuses say that the request is bad or too large.
    let is_refused = |(_, why): &(_, Failure)| matches!(why, Failure::Status(400 | 413 | 422, ..));
    message.post.is_local_only
        || matches!(why.find(), Some(ModelError::NoAnswer(all)) if all.iter().any(is_refused))
}

/// Passes the message `id` on to the next device, and has its sender told once all have tried.
fn give_up(session: &mut Session, id: EntityId, why: &Error) -> Result<()> {
    session.write(|writer| {
        let devices = Roster::of(writer)?.0.len() as u32;
        let trouble = trouble(&why.to_string());
        let Some(message) = writer.state::<Message>(id)?.filter(Message::is_pending) else {
            return Ok(());
        };
        let is_own_fault = is_own_fault(&message, why) && devices > 0;
        // One device's further tries are no news to anyone, so they make no event.
        let is_old_news =
            devices <= 1 && message.is_stalled && (message.is_passed || !is_own_fault);
        // The public must not keep several devices writing events for ever.
        let is_given_up = message.post.peer.sort == Sort::Public
            && message.attempts >= PUBLIC_ROUNDS * devices.max(1);
        if is_old_news {
            writer.note_trouble(id, &trouble)?;
        } else if is_given_up {
            writer.commit(id, &Progress::Dropped)?;
        } else {
            let have_all_tried = message.attempts + 1 >= devices;
            writer.commit(id, &Progress::Failed(trouble, have_all_tried, is_own_fault))?;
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
    let outcome = reply_to(session, host, id, message);
    if let Err(why) = &outcome {
        give_up(session, id, why)?;
    }
    outcome
}

impl Duty {
    /// Notes that a try at the message `id` has ended.
    pub fn tried(&mut self, id: EntityId, now: Duration) {
        self.turns.tried(id, now);
    }

    /// Finds out whether this device has a model, if that may have changed.
    fn look_for_model(
        &mut self,
        session: &mut Session,
        now: Duration,
        is_needed: bool,
    ) -> Result<()> {
        let settings_time =
            Settings::file(&session.home).metadata().and_then(|file| file.modified()).ok();
        let (own, added) = session.read(|view| Ok((view.device, Model::added(view)?)))?;
        let models = Some(cbor::encode(&(added, settings_time)));
        // An Ollama may have been started, which changes nothing in the home.
        let is_due = is_needed && !self.has_model && now >= self.look_at;
        if models == self.models && !is_due {
            return Ok(());
        }
        let first = first_model(session)?;
        let had_model = std::mem::replace(&mut self.has_model, first.is_some());
        if let Some(model) = first
            && !had_model
        {
            thread::spawn(move || model.warm_up());
        }
        self.models = models;
        self.look_at = now + LOOK_INTERVAL;
        self.turns.hurry(own);
        Ok(())
    }

    /// Joins or leaves the roster, and shows the other devices that this device is at work, so that
    /// none takes over.
    fn attend(&mut self, session: &mut Session, now: Duration, is_answering: bool) -> Result<()> {
        let (is_on, is_alone) = session.read(|view| {
            Ok((Roster::of(view)?.has(view.device), view.membership.members().count() == 1))
        })?;
        let is_due = self.beat_at.take_if(|time| *time <= now).is_some() && is_answering;
        if !self.has_model {
            leave_roster(session)
        } else if !is_on || (is_due && !is_alone) {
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
        let is_first_plan = self.models.is_none();
        let failover = session.config.failover;
        self.look_for_model(session, now, !next.is_empty())?;
        self.attend(session, now, is_answering)?;
        let roster = session.read(|view| Ok(Roster::of(view)?))?;
        for (id, message) in &next {
            // Another device may have answered while this one was down, and its word takes a moment.
            if is_first_plan && roster.0.len() > 1 {
                self.turns.tried(*id, now);
            }
            if roster.0.is_empty() && !message.is_stalled {
                give_up(session, *id, &ReplyError::NobodyAnswers.into())?;
            }
        }
        let attempts: Vec<_> = next.iter().map(|(id, message)| (*id, message.attempts)).collect();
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
