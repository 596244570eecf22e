//! Destroying a memory for good, on every device.

use meshnode_consciousness::{
    Exchange, Suggestion,
    copies::{ErasePlan, Related},
    message::Message,
};
use meshnode_error::Result;
use meshnode_identity::{
    blueprint::Blueprint,
    task::Task,
    vector::{Input, Transition},
};
use meshnode_jobs::{Job, Page, Script, logs};
use meshnode_memory::{Memory, timestamp};
use meshnode_mesh::{Backend, Peer, Use};
use meshnode_proto::{
    EntityId, EventId, IdPrefix, Time, erasure, fold::Condition, sync::Direction,
};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session, names::Names};
use meshnode_store::{Entity, Logged, Phrase, Step, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Legacy, control,
    ops::{Sync, SyncBackend, Synced},
};

/// Erases a memory or an [`Erasable`], and tells the devices that can be reached. For one that is already erased,
/// this only tells and reports.
pub struct Erase(pub IdPrefix);

/// Finds the input, task, soul, skill, job, script, exchange, message, suggestion, run or belief about code with this id, and what to call it before erasing it. A
/// transition stands for its input.
pub struct Erasable(pub IdPrefix);

/// The input of the transition whose hash starts with `event`.
fn input_of(view: &View, event: &IdPrefix) -> Result<Option<Entity>> {
    let Some(logged) = view.find_event(event)? else { return Ok(None) };
    let rule = logged.header()?.rule;
    let input = logged.body().and_then(|body| Transition::read(&rule, &body.payload)?.input);
    Ok(input.map(|id| view.entity(id)).transpose()?.flatten())
}

impl Operation for Erasable {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = Option<(EntityId, String)>;

    fn run(self, session: &mut Checked<Self>) -> Result<Self::Output> {
        if session.caller().context.is_some() {
            return Ok(None);
        }
        session.read(|view| {
            let Some(entity) = view
                .find_entity(&self.0)?
                .map_or_else(|| input_of(view, &self.0), |it| Ok(Some(it)))?
            else {
                return Ok(None);
            };
            let input = entity.state::<Input>()?.map(|input| input.text);
            let task = entity.state::<Task>()?.map(|task| task.work.title);
            let blueprint = entity.state::<Blueprint>()?.map(|it| it.content.name);
            let job = entity.state::<Job>()?.map(|job| job.name);
            let script = entity.state::<Script>()?.map(|script| script.name);
            let exchange = entity.state::<Exchange>()?.map(|exchange| exchange.message);
            let suggestion = entity.state::<Suggestion>()?.map(|suggestion| suggestion.text);
            let run = entity.state::<meshnode_world::work::Work>()?.map(|run| run.task);
            let belief =
                entity.state::<meshnode_world::belief::Belief>()?.map(|belief| belief.text);
            let message = entity.state::<Message>()?.map(|message| message.post.text);
            Ok([input, task, blueprint, job, script, exchange, suggestion, message, run, belief]
                .into_iter()
                .flatten()
                .next()
                .map(|text| (entity.id, text)))
        })
    }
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
    /// The others.
    pub not_heard: Vec<String>,
    /// The sync that told them.
    #[serde(skip)]
    pub synced: Synced,
}

/// The first valid erase of an erased entity.
fn erase_of(view: &View, id: EntityId) -> Result<Option<Logged>> {
    let mut first = None;
    if let Some(entity) = view.entity(id)? {
        view.history(&entity, |step: Step<Memory>| {
            first = first.or((step.header.rule == erasure::RULE && !step.void).then_some(step.id));
        })?;
    }
    Ok(first.map(|event| view.event(event)).transpose()?.flatten())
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

fn id_to_erase(id: &IdPrefix, session: &mut Session) -> Result<EntityId> {
    match session.call(Erasable(id.clone()))? {
        Some((id, _)) => Ok(id),
        None => session.recall(|reader| reader.resolve(id)),
    }
}

/// `related`, without their texts if the caller is in a privacy context, which may not show them.
fn shown_in_context(session: &Session, mut related: Vec<Related>) -> Vec<Related> {
    if session.caller().context.is_some() {
        related.iter_mut().for_each(|record| record.text.clear());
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
fn rewrite_seeds(session: &mut Session) -> Result<Synced> {
    let mut synced = session.call(Sync(Direction::Both))?;
    synced
        .failures
        .retain(|failure| !matches!(failure.find(), Some(Legacy::NoBackend | Legacy::Unreachable)));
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
            let entity = writer.entity(id)?.ok_or_else(|| Legacy::NoSuchEvent(self.0.clone()))?;
            let plan = ErasePlan::of(writer, id)?;
            let made_from = Related::all(writer, &plan.made_from)?;
            plan.carry_out(writer)?;
            if entity.fold.condition != Condition::Erased {
                writer.erase(entity.id)?;
            }
            // A job's output is in its runs.
            for (row, _) in Page::of(writer, id)? {
                writer.erase(writer.entity_at(row)?.id)?;
            }
            Ok((Vec::from_iter(plan.along), made_from))
        })?;
        let made_from = shown_in_context(session, made_from);
        crate::ops::drop_erased_envelopes(session)?;
        logs::files(&session.home, id).iter().for_each(|file| drop(std::fs::remove_file(file)));
        let synced = rewrite_seeds(session)?;
        // Asking the daemon has it store what the others have last said.
        control::status(&session.home)?;
        session.read(|view| {
            let erase = erase_of(view, id)?.ok_or(Legacy::NoSuchEvent(self.0))?;
            let (names, mut heard, mut not_heard) = (Names::of(view)?, Vec::new(), Vec::new());
            for member in view.membership.members().map(|member| member.id) {
                let held = Peer::of(view, member)?.map(|peer| peer.cover(view)).transpose()?;
                let has_heard =
                    member == view.device || held.is_some_and(|held| held.contains(erase.place));
                if has_heard { &mut heard } else { &mut not_heard }.push(names.get(member));
            }
            heard.sort();
            not_heard.sort();
            Ok(Erased { id, event: erase.raw.id(), along, made_from, heard, not_heard, synced })
        })
    }
}

/// Lists other devices' erases whose content this device still holds, sealed to the recovery key.
pub struct HeldErases;

/// An erase that can still be undone here.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HeldEntry {
    /// The erased record.
    pub id: EntityId,
    /// The device that erased it.
    pub device: Option<String>,
    /// When its content goes, unless the erase is undone first.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub due: Time,
}

impl Operation for HeldErases {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<HeldEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<HeldEntry>> {
        session.read(|view| {
            let names = Names::of(view)?;
            let entry = |held: meshnode_store::HeldErase| {
                let header =
                    erase_of(view, held.entity)?.map(|erase| erase.header()).transpose()?;
                Ok(HeldEntry {
                    id: held.entity,
                    device: header.map(|header| names.get(header.author)),
                    due: held.due,
                })
            };
            view.held_erases()?.into_iter().map(entry).collect()
        })
    }
}

/// Ends the week for which this device keeps erased content, and says how many sealed records that
/// destroyed. While there are any it fails, unless it is given [the phrase](Self::with_phrase).
pub struct ConfirmErases;

struct ConfirmWithPhrase(Phrase);

impl ConfirmErases {
    /// The same, on the word of whoever has the recovery phrase.
    pub fn with_phrase(phrase: Phrase) -> impl Operation<Output = (usize, Synced)> {
        ConfirmWithPhrase(phrase)
    }
}

fn confirm(session: &mut Session, phrase: Option<Phrase>) -> Result<(usize, Synced)> {
    let count = session.write(|writer| {
        match phrase {
            Some(phrase) if phrase.root().household() != writer.membership.household() => {
                return Err(Legacy::ForeignPhrase.into());
            }
            None if !writer.held_erases()?.is_empty() => {
                let why = "only the recovery phrase destroys sealed content early; \
                           run `meshnode erase --confirm --phrase-file FILE`";
                return Err(Legacy::BadInput(why.to_owned()).into());
            }
            _ => {}
        }
        Ok(writer.confirm_erases()?)
    })?;
    Ok((count, rewrite_seeds(session)?))
}

impl Operation for ConfirmErases {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = (usize, Synced);

    fn run(self, session: &mut Checked<Self>) -> Result<(usize, Synced)> {
        confirm(session, None)
    }
}

impl Operation for ConfirmWithPhrase {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = (usize, Synced);

    fn run(self, session: &mut Checked<Self>) -> Result<(usize, Synced)> {
        confirm(session, Some(self.0))
    }
}
