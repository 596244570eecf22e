//! Destroying a memory for good, on every device.

use std::fs;

use meshnode_consciousness::{
    Exchange, Suggestion,
    copies::{ErasePlan, Related},
    delivery::drop_erased_envelopes,
    message::Message,
};
use meshnode_error::Result;
use meshnode_identity::{
    blueprint::Blueprint,
    task::Task,
    vector::{Input, Transition},
};
use meshnode_jobs::{Job, Page, Script, logs};
use meshnode_memory::Memory;
use meshnode_mesh::{Backend, Peer, Use};
use meshnode_proto::{EntityId, EventId, IdPrefix, erasure, fold::Condition, sync::Direction};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping, Session, moment::NoSuchEvent, names::Names,
};
use meshnode_store::{Entity, Logged, Step, View, Writer};
use meshnode_world::{belief::Belief, work::Work};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    control,
    ops::{Sync, SyncBackend, SyncError, Synced},
};

/// Erases a memory or an [`Erasable`], and tells the devices that can be reached. For one that is
/// already erased, this only tells and reports.
pub struct Erase(pub IdPrefix);

/// Finds the input, task, soul, skill, job, script, exchange, message, suggestion, run or belief
/// about code with this id, and what to call it before erasing it. A transition stands for its input.
pub struct Erasable(pub IdPrefix);

impl Operation for Erasable {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = Option<(EntityId, String)>;

    fn run(self, session: &mut Checked<Self>) -> Result<Self::Output> {
        // Within a privacy context, only the memories that it shows can be erased.
        if session.caller().context.is_some() {
            return Ok(None);
        }
        session.read(|view| {
            let entity = match view.find_entity(&self.0)? {
                Some(entity) => Some(entity),
                None => input_of_transition(view, &self.0)?,
            };
            let Some(entity) = entity else { return Ok(None) };
            Ok(title_of(&entity)?.map(|title| (entity.id, title)))
        })
    }
}

/// The input of the transition whose hash starts with `event`.
fn input_of_transition(view: &View, event: &IdPrefix) -> Result<Option<Entity>> {
    let Some(logged) = view.find_event(event)? else { return Ok(None) };
    let rule = logged.header()?.rule;
    match logged.body().and_then(|body| Transition::read(&rule, &body.payload)?.input) {
        Some(input) => Ok(view.entity(input)?),
        None => Ok(None),
    }
}

/// What to call `entity`, if it is of a kind that is [`Erasable`].
fn title_of(entity: &Entity) -> Result<Option<String>> {
    let by_kind = [
        entity.state::<Input>()?.map(|input| input.text),
        entity.state::<Task>()?.map(|task| task.work.title),
        entity.state::<Blueprint>()?.map(|blueprint| blueprint.content.name),
        entity.state::<Job>()?.map(|job| job.name),
        entity.state::<Script>()?.map(|script| script.name),
        entity.state::<Exchange>()?.map(|exchange| exchange.message),
        entity.state::<Suggestion>()?.map(|suggestion| suggestion.text),
        entity.state::<Message>()?.map(|message| message.post.text),
        entity.state::<Work>()?.map(|run| run.task),
        entity.state::<Belief>()?.map(|belief| belief.text),
    ];
    Ok(by_kind.into_iter().flatten().next())
}

/// How far an erase has spread.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Erased {
    /// The memory.
    pub id: EntityId,
    /// The erase.
    pub event: EventId,
    /// What was erased with it: its twins, and what meshnode had made that repeated it.
    pub along: Vec<EntityId>,
    /// What else was made from it, and stays.
    pub made_from: Vec<Related>,
    /// The members that are known to hold it.
    pub heard: Vec<String>,
    /// The other members.
    pub not_heard: Vec<String>,
    /// The sync that told them.
    #[serde(skip)]
    pub synced: Synced,
}

/// The first valid erase of an erased entity.
pub(super) fn first_erase(view: &View, id: EntityId) -> Result<Option<Logged>> {
    let Some(entity) = view.entity(id)? else { return Ok(None) };
    let mut first = None;
    view.history(&entity, |step: Step<Memory>| {
        if first.is_none() && step.header.rule == erasure::RULE && !step.void {
            first = Some(step.id);
        }
    })?;
    match first {
        Some(event) => Ok(view.event(event)?),
        None => Ok(None),
    }
}

/// Lists what an erase would destroy besides the entity with this id: its twins, and what repeats it.
pub struct ErasedAlong(pub IdPrefix);

impl Operation for ErasedAlong {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = Vec<Related>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Related>> {
        let id = id_to_erase(&self.0, session)?;
        let along = session.read(|view| Related::all(view, &ErasePlan::of(view, id)?.along))?;
        Ok(shown_in_context(session, along))
    }
}

/// The whole id of the memory or the [`Erasable`] whose id starts with `id`.
fn id_to_erase(id: &IdPrefix, session: &mut Session) -> Result<EntityId> {
    match session.call(Erasable(id.clone()))? {
        Some((id, _)) => Ok(id),
        None => session.recall(|reader| reader.resolve(id)),
    }
}

/// `related`, without their texts if the caller is in a privacy context, which may not show them.
fn shown_in_context(session: &Session, mut related: Vec<Related>) -> Vec<Related> {
    if session.caller().context.is_some() {
        for record in &mut related {
            record.text.clear();
        }
    }
    related
}

/// Takes in what waits in the backends, where another device may have left a twin or an answer.
fn pull_copies(session: &mut Session) -> Result<()> {
    for backend in session.read(|view| Ok(Backend::all(view, Use::Sync)?))? {
        // A fault must not hold up the erase, and the sync that follows it reports the same one.
        let _ = session.call(SyncBackend(backend, Direction::Pull));
    }
    Ok(())
}

/// Tells the other devices, and replaces the seeds that carried what was erased.
pub(super) fn spread_erases(session: &mut Session) -> Result<Synced> {
    let mut synced = session.call(Sync(Direction::Both))?;
    // Having nobody to tell yet is no failure of the erase.
    synced.failures.retain(|failure| {
        !matches!(failure.find(), Some(SyncError::NoBackend | SyncError::Unreachable))
    });
    Ok(synced)
}

impl Operation for Erase {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = Erased;

    fn run(self, session: &mut Checked<Self>) -> Result<Erased> {
        let id = id_to_erase(&self.0, session)?;
        pull_copies(session)?;
        let (along, made_from) = session.write(|writer| {
            let entity = writer.entity(id)?.ok_or_else(|| NoSuchEvent(self.0.clone()))?;
            let plan = ErasePlan::of(writer, id)?;
            let made_from = Related::all(writer, &plan.made_from)?;
            plan.carry_out(writer)?;
            erase_with_output(writer, &entity)?;
            Ok((plan.along.into_iter().collect(), made_from))
        })?;
        let made_from = shown_in_context(session, made_from);
        delete_files(session, id)?;

        let synced = spread_erases(session)?;
        // Asking the daemon has it store what the others have last said.
        control::status(&session.home)?;
        session.read(|view| {
            let erase = first_erase(view, id)?.ok_or(NoSuchEvent(self.0))?;
            let Spread { heard, not_heard } = Spread::of(view, &erase)?;
            Ok(Erased { id, event: erase.raw.id(), along, made_from, heard, not_heard, synced })
        })
    }
}

/// Erases `entity`, unless it is erased already. If it is a job, its runs' output goes too.
fn erase_with_output(writer: &mut Writer, entity: &Entity) -> Result<()> {
    if entity.fold.condition != Condition::Erased {
        writer.erase(entity.id)?;
    }
    for (row, _) in Page::of(writer, entity.id)? {
        let page = writer.entity_at(row)?;
        writer.erase(page.id)?;
    }
    Ok(())
}

/// Deletes the copies that this device has outside the store: messages' envelopes and a job's logs.
fn delete_files(session: &mut Session, id: EntityId) -> Result<()> {
    drop_erased_envelopes(session)?;
    for file in logs::files(&session.home, id) {
        // Most entities are not jobs, and have no such file.
        let _ = fs::remove_file(file);
    }
    Ok(())
}

/// The names of the members, by whether they are known to hold an erase.
#[derive(Default)]
struct Spread {
    heard: Vec<String>,
    not_heard: Vec<String>,
}

impl Spread {
    fn of(view: &View, erase: &Logged) -> Result<Self> {
        let names = Names::of(view)?;
        let mut spread = Self::default();
        for member in view.membership.members() {
            let holds_erase = match Peer::of(view, member.id)? {
                Some(peer) => peer.cover(view)?.contains(erase.place),
                None => false,
            };
            if holds_erase || member.id == view.device {
                spread.heard.push(names.get(member.id));
            } else {
                spread.not_heard.push(names.get(member.id));
            }
        }
        spread.heard.sort();
        spread.not_heard.sort();
        Ok(spread)
    }
}
