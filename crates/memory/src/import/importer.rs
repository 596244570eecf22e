//! Bringing records in, whatever their format: where each goes, and whether it is here already.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{Domain, EntityId, MAX_NAME_BYTES, Time, cbor, fold::Condition};
use meshnode_store::{Entity, Store, View, Writer};
use serde::Serialize;

use super::{Options, Place, Report, Skipped, difference::Difference};
use crate::{
    Field, Kind, Lens, Memory, Reader, Result, Stack, Value, Values,
    export::{Owner, Ties},
    model::rules::{Create, Restate},
    write::originals::Masking,
};

/// Records are committed in batches of this many, or of this much text, so that other writers
/// get their turns.
const BATCH: (usize, usize) = (10_000, 8 << 20);

/// The origin of the record that `identity` tells from every other.
pub(crate) fn origin(identity: &impl Serialize) -> EntityId {
    EntityId(Domain::new("import").short_hash(&[&cbor::encode(identity)]).0)
}

/// What a record of the same origin may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    /// The same, since its origin is all that it holds.
    Fixed,
    /// Another copy, which may be older or newer.
    Exported,
    /// An earlier reading of the same record of another program.
    Foreign,
    /// Like that, but this reading is from an export, which may lack fields or be the older.
    Partial,
    /// Like that, and the program has since deleted it. It is not brought in.
    Deleted,
}

/// A record on its way in.
pub(super) struct Draft {
    pub place: Place,
    /// Its stack is not set yet, and its links lack those below.
    pub memory: Memory,
    pub origin: EntityId,
    pub lifetime: Lifetime,
    /// Whether the record gave no time, and so takes the import's.
    pub undated: bool,
    /// The stack that its source has it in.
    pub stack: Option<String>,
    /// Links to other records, each by its stack and origin.
    pub links: Vec<(Field, Option<String>, EntityId)>,
    /// What an export says of its stack.
    pub ties: Ties,
    /// And of the agents of those other records, by their origins.
    pub linked_owners: BTreeMap<EntityId, Owner>,
    /// What was masked in it.
    pub masking: Masking,
    /// The origin that it has if an earlier import took it whole, where that differs.
    pub unmasked_origin: Option<EntityId>,
}

impl Draft {
    pub fn new(kind: Kind, fields: Values, time: Option<Time>, origin: EntityId) -> Self {
        let memory = Memory::new(EntityId([0; 16]), kind, time.unwrap_or_default(), fields);
        let (place, lifetime, undated) = (Place::Line(0), Lifetime::Fixed, time.is_none());
        Self {
            place,
            memory,
            origin,
            lifetime,
            undated,
            stack: None,
            links: Vec::new(),
            ties: Ties::default(),
            linked_owners: BTreeMap::new(),
            masking: Masking::default(),
            unmasked_origin: None,
        }
    }
}

enum Placing {
    New(EntityId),
    Changed(EntityId, Box<Difference>),
    Here,
}

/// Finds each draft its place, and keeps the tally.
pub(super) struct Placer<'a> {
    lens: &'a Lens,
    options: Options,
    pub report: Report,
    /// What its events give as their cause.
    trigger: &'static str,
    /// What a dry run would have written by now.
    planned: BTreeSet<EntityId>,
    /// The stacks that were named, and that are known to exist and to have their ties.
    ensured: BTreeSet<EntityId>,
}

impl<'a> Placer<'a> {
    pub fn new(lens: &'a Lens, options: Options) -> Self {
        let (report, planned, ensured) = Default::default();
        Self { lens, options, report, trigger: "import", planned, ensured }
    }

    /// The name of the stack that takes what the source has in `stack`, unless it is the lens's.
    fn stack_name(&self, stack: Option<&str>) -> Option<String> {
        let name = stack
            .filter(|_| !self.options.one_stack)?
            .replace(|c: char| c == ',' || c.is_control(), " ");
        Some(name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim().to_owned())
            .filter(|name| !name.is_empty())
    }

    /// The agent that takes the memories of `owner`, unless it is the lens's. The default agent of
    /// one household stands for that of another, unless this one has an agent of its name.
    fn other_agent(&self, view: &View, owner: Option<&Owner>) -> Result<Option<EntityId>> {
        let find = self.options.find_agent.filter(|_| !self.options.one_stack);
        let Some((find, owner)) = find.zip(owner) else { return Ok(None) };
        let (agent, exists) = find(view, &owner.name)?;
        Ok(Some(agent).filter(|agent| *agent != self.lens.agent && (exists || !owner.is_default)))
    }

    /// Makes the stack of a `draft` that names one, and ties it to the draft's projects.
    fn ensure_stack(&mut self, writer: &mut Writer, draft: &Draft) -> Result<()> {
        let Some(name) = self.stack_name(draft.stack.as_deref()) else { return Ok(()) };
        if !self.ensured.insert(draft.memory.stack) {
            return Ok(());
        }
        let agent = self.other_agent(writer, draft.ties.owner.as_ref())?.unwrap_or(self.lens.agent);
        let id = Stack::ensure(writer, agent, &name)?;
        let projects = &draft.ties.projects;
        if projects.is_empty() {
            return Ok(());
        }
        let tied = writer.state::<Stack>(id)?.map(|stack| stack.projects).unwrap_or_default();
        let lens = Lens::owner(agent, id);
        // Tying it would hide its present memories from everywhere else.
        if tied.is_empty() && Reader::new(writer, &lens, writer.now()).count()? > 0 {
            self.report.not_carried.insert(format!(
                "the project of the stack {name:?}, which is in view everywhere here; `stack add --project` ties it"
            ));
            return Ok(());
        }
        Ok(Stack::tie(writer, id, &(&tied | projects))?)
    }

    /// The stack and id that a record has or would get, and its entity if it is here.
    fn locate(
        &self,
        view: &View,
        owner: Option<&Owner>,
        stack: Option<&str>,
        origin: EntityId,
        lifetime: Lifetime,
    ) -> Result<(EntityId, EntityId, Option<Entity>)> {
        // What a context imports is its own, whatever is here for others.
        let origin =
            self.lens.context.as_ref().map_or(origin, |name| self::origin(&(origin, name)));
        let agent = self.other_agent(view, owner)?.unwrap_or(self.lens.agent);
        let stack = self
            .stack_name(stack)
            .map_or(self.lens.stacks[0], |name| Stack::id(view, agent, &name));
        let (id, is_held) = (view.keyed_id::<Memory>(&(stack, origin)), |entity: &Entity| {
            entity.fold.root_entry().is_some()
        });
        let mut held = view.entity(id)?.filter(is_held);
        // It may have been imported before this home joined its household.
        for former in view.former_ids::<Memory, _>(stack, |stack| (stack, origin))? {
            if held.is_none() {
                held = view.entity(former)?.filter(is_held);
            }
        }
        let own = self.lens.stacks[0];
        if held.is_none() && stack != own && lifetime != Lifetime::Exported {
            // An earlier import may have put everything into one stack.
            if let Some(held) =
                view.entity(view.keyed_id::<Memory>(&(own, origin)))?.filter(is_held)
            {
                return Ok((own, held.id, Some(held)));
            }
        } else if held.is_none() && lifetime == Lifetime::Exported {
            // It may have been written here in the first place.
            let in_stack =
                |e: &Entity| e.state::<Memory>().is_ok_and(|m| m.is_none_or(|m| m.stack == stack));
            held = view.entity(origin)?.filter(is_held).filter(in_stack);
        }
        Ok((stack, held.as_ref().map_or(id, |entity| entity.id), held))
    }

    /// Completes and counts `draft`, and says what it takes to bring it in.
    fn place(&mut self, view: &View, draft: &mut Draft) -> Result<Placing> {
        if let Some(origin) = draft.unmasked_origin
            && self.locate(view, None, draft.stack.as_deref(), origin, draft.lifetime)?.2.is_some()
        {
            draft.origin = origin;
        }
        let (memory, lifetime) = (&mut draft.memory, draft.lifetime);
        let (id, held);
        (memory.stack, id, held) = self.locate(
            view,
            draft.ties.owner.as_ref(),
            draft.stack.as_deref(),
            draft.origin,
            lifetime,
        )?;
        for links in draft.links.chunk_by(|a, b| a.0 == b.0) {
            let id = |(_, stack, origin): &(_, Option<String>, _)| {
                Ok(self
                    .locate(
                        view,
                        draft.linked_owners.get(origin),
                        stack.as_deref(),
                        *origin,
                        lifetime,
                    )?
                    .1
                    .to_string())
            };
            let (field, ids) = (links[0].0, links.iter().map(id).collect::<Result<Vec<_>>>()?);
            memory.put(field, Some(field.list(memory.items(field).iter().chain(&ids))));
        }
        if let Some(context) = &self.lens.context {
            memory.mark_written_in(context);
        }
        let fault = match held.as_ref().map(|entity| entity.fold.condition) {
            Some(Condition::Incomplete) => Some(format!(
                "it is here as {}, but awaits its content from a sync or a vault",
                id.short()
            )),
            _ => memory.check().err().map(|why| why.to_string()),
        };
        if let Some(reason) = fault {
            self.report.skipped.push(Skipped { place: draft.place.clone(), reason });
            return Ok(Placing::Here);
        }
        let is_deleted = draft.lifetime == Lifetime::Deleted;
        if !is_deleted {
            *self.report.kinds.entry(memory.kind).or_default() += 1;
            self.report.stacks.extend(self.stack_name(draft.stack.as_deref()));
            if self.other_agent(view, draft.ties.owner.as_ref())?.is_some() {
                self.report.agents.extend(draft.ties.owner.iter().map(|owner| owner.name.clone()));
            }
            if self.options.find_agent.is_some() && !self.options.one_stack {
                self.report
                    .loans
                    .extend(draft.ties.lent_to.iter().map(|name| (memory.stack, name.clone())));
            }
        }
        if held.is_none() && !is_deleted && !self.planned.contains(&id) {
            self.report.imported += 1;
            return Ok(Placing::New(id));
        }
        if let Some(entity) = held {
            let difference = Difference::between(view, &entity, memory, (lifetime, self.trigger))?;
            self.report.not_carried.extend(difference.is_reopened.then(|| {
                format!("that {} was recovered or shared again; `recover` or `edit --grant` does that here", id.short())
            }));
            if !difference.is_empty() {
                self.report.updated += 1;
                return Ok(Placing::Changed(id, difference.into()));
            }
        }
        self.report.unchanged += u64::from(!is_deleted);
        Ok(Placing::Here)
    }

    pub fn write(&mut self, writer: &mut Writer, mut draft: Draft) -> Result<()> {
        match self.place(writer, &mut draft)? {
            Placing::New(id) => {
                self.ensure_stack(writer, &draft)?;
                let restated = std::mem::take(&mut draft.memory.restated);
                let time = if draft.undated { writer.now() } else { draft.memory.time };
                writer.commit(
                    id,
                    &Create(Memory { time, origin: Some(draft.origin), ..draft.memory }),
                )?;
                for time in restated {
                    writer.commit(id, &Restate { time })?;
                }
                self.keep_originals(writer, id, &draft.masking)?;
            }
            Placing::Changed(id, difference) => {
                difference.write(writer, id)?;
                self.keep_originals(writer, id, &draft.masking)?;
            }
            // It may differ from what is here in just the words that were masked.
            Placing::Here if draft.masking.has_originals() => {
                let stack = draft.stack.as_deref();
                let (_, id, held) =
                    self.locate(writer, None, stack, draft.origin, draft.lifetime)?;
                if held.is_some_and(|entity| entity.fold.condition == Condition::Whole) {
                    self.keep_originals(writer, id, &draft.masking)?;
                }
            }
            Placing::Here => {}
        }
        Ok(())
    }

    fn keep_originals(&mut self, writer: &Writer, id: EntityId, masking: &Masking) -> Result<()> {
        self.report.originals_kept.extend(masking.has_originals().then_some(id));
        masking.keep(writer, id)
    }
}

/// Takes a source's drafts, and commits them in batches.
pub(super) struct Importer<'a> {
    store: &'a mut Store,
    placer: Placer<'a>,
    batch: Vec<Draft>,
    bytes: usize,
}

impl<'a> Importer<'a> {
    pub fn new(store: &'a mut Store, lens: &'a Lens, options: Options) -> Self {
        Self { store, placer: Placer::new(lens, options), batch: Vec::new(), bytes: 0 }
    }

    pub fn report(&mut self) -> &mut Report {
        &mut self.placer.report
    }

    /// Names the program that the records are from, so that a later import knows its own changes.
    pub fn credit(&mut self, trigger: &'static str) {
        self.placer.trigger = trigger;
    }

    /// Forgets each of `drafts` whose text came from the same file before, and was forgotten.
    pub fn keep_forgotten(&mut self, drafts: &mut [Draft]) -> Result<()> {
        self.store.read(|view| {
            let reader = Reader::new(view, self.placer.lens, Time::default());
            for Draft { memory, .. } in drafts {
                let mut same = reader.same_as(memory)?.into_iter().map(|entry| entry.memory);
                let earlier = same.find(|same| same.word(Field::Ref) == memory.word(Field::Ref));
                if earlier.is_some_and(|earlier| earlier.has(Field::Forgotten)) {
                    memory.put(Field::Forgotten, Some(Value::SET));
                }
            }
            Ok(())
        })
    }

    pub fn skip(&mut self, place: Place, reason: impl ToString) {
        self.report().skipped.push(Skipped { place, reason: reason.to_string() });
    }

    /// Masks a record's credentials. This comes before its origin is worked out from them.
    pub fn mask(&mut self, values: &mut Values) -> Masking {
        if self.placer.options.unmasked {
            return Masking::default();
        }
        let masking = Masking::of(values);
        self.report().masked += u64::from(!masking.kinds.is_empty());
        masking
    }

    /// A note of `values`, masked, with the origin that `origin_of` works out from them.
    pub fn masked_note(
        &mut self,
        mut values: Values,
        time: Option<Time>,
        origin_of: impl Fn(&Memory) -> EntityId,
    ) -> Draft {
        let whole = Draft::new(Kind::Note, values.clone(), time, EntityId([0; 16]));
        let masking = self.mask(&mut values);
        let draft = Draft::new(Kind::Note, values, time, EntityId([0; 16]));
        let unmasked_origin = (!masking.kinds.is_empty()).then(|| origin_of(&whole.memory));
        Draft { origin: origin_of(&draft.memory), unmasked_origin, masking, ..draft }
    }

    pub fn take(&mut self, draft: Draft) -> Result<()> {
        self.bytes += draft.memory.text().len();
        self.batch.push(draft);
        if self.batch.len() >= BATCH.0 || self.bytes >= BATCH.1 { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let (mut drafts, placer) = (self.batch.drain(..), &mut self.placer);
        self.bytes = 0;
        if !placer.options.dry_run {
            return self.store.write(placer.trigger, |writer| {
                drafts.try_for_each(|draft| placer.write(writer, draft))
            });
        }
        self.store.read(|view| {
            drafts.try_for_each(|mut draft| {
                if let Placing::New(id) = placer.place(view, &mut draft)? {
                    placer.planned.insert(id);
                }
                Ok(())
            })
        })
    }

    pub fn finish(mut self) -> Result<Report> {
        self.flush()?;
        self.placer.report.skipped.sort_by(|a, b| a.place.cmp(&b.place));
        Ok(self.placer.report)
    }
}
