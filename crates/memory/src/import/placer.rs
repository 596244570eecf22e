//! Deciding where each imported record goes and whether it is here already, and writing it.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, MAX_NAME_BYTES, fold::Condition};
use meshnode_store::{Entity, View, Writer};

use super::{
    Options, Report, Skipped,
    difference::Difference,
    importer::{Draft, Lifetime, origin},
};
use crate::{
    Lens, Memory, Reader, Result, Stack,
    export::Owner,
    model::rules::{Create, Restate},
    write::originals::Masking,
};

/// What must be written to bring a record in.
enum Action {
    Create(EntityId),
    Update(EntityId, Box<Difference>),
    /// The record is here already, or it was skipped.
    Nothing,
}

/// Where a record is, or would go.
struct Location {
    stack: EntityId,
    id: EntityId,
    /// The record's entity, if it is here already.
    existing: Option<Entity>,
}

/// Places drafts in their stacks, and counts the outcomes in a [`Report`].
pub(super) struct Placer<'a> {
    pub lens: &'a Lens,
    pub options: Options,
    pub report: Report,
    /// The cause that is recorded in each event of this import.
    pub trigger: &'static str,
    /// The memories that a dry run would have created by now.
    planned: BTreeSet<EntityId>,
    /// The named stacks that this import has already created or tied to their projects.
    ensured_stacks: BTreeSet<EntityId>,
}

impl<'a> Placer<'a> {
    pub fn new(lens: &'a Lens, options: Options) -> Self {
        Self {
            lens,
            options,
            report: Report::default(),
            trigger: "import",
            planned: BTreeSet::new(),
            ensured_stacks: BTreeSet::new(),
        }
    }

    /// Counts `draft` for a dry run, and writes nothing.
    pub fn plan(&mut self, view: &View, mut draft: Draft) -> Result<()> {
        if let Action::Create(id) = self.place(view, &mut draft)? {
            self.planned.insert(id);
        }
        Ok(())
    }

    /// Counts `draft`, and writes whatever is new in it.
    pub fn write(&mut self, writer: &mut Writer, mut draft: Draft) -> Result<()> {
        match self.place(writer, &mut draft)? {
            Action::Create(id) => self.create(writer, id, draft),
            Action::Update(id, difference) => {
                difference.write(writer, id)?;
                self.keep_originals(writer, id, &draft.masking)
            }
            // The record may differ from what is here in just the words that were masked.
            Action::Nothing if draft.masking.has_originals() => {
                let stack = draft.stack.as_deref();
                let location = self.locate(writer, None, stack, draft.origin, draft.lifetime)?;
                if location.existing.is_some_and(|entity| entity.fold.condition == Condition::Whole)
                {
                    self.keep_originals(writer, location.id, &draft.masking)?;
                }
                Ok(())
            }
            Action::Nothing => Ok(()),
        }
    }

    fn create(&mut self, writer: &mut Writer, id: EntityId, mut draft: Draft) -> Result<()> {
        self.ensure_stack(writer, &draft)?;
        let restated = std::mem::take(&mut draft.memory.restated);
        let time = if draft.undated { writer.now() } else { draft.memory.time };
        let memory = Memory { time, origin: Some(draft.origin), ..draft.memory };
        writer.commit(id, &Create(memory))?;
        for time in restated {
            writer.commit(id, &Restate { time })?;
        }
        self.keep_originals(writer, id, &draft.masking)
    }

    fn keep_originals(&mut self, writer: &Writer, id: EntityId, masking: &Masking) -> Result<()> {
        if masking.has_originals() {
            self.report.originals_kept.push(id);
        }
        masking.keep(writer, id)
    }

    /// Fills in the stack and links of `draft`, counts it, and decides what must be written.
    fn place(&mut self, view: &View, draft: &mut Draft) -> Result<Action> {
        let Location { stack, id, existing } = self.locate_draft(view, draft)?;
        draft.memory.stack = stack;
        self.resolve_links(view, draft)?;
        if let Some(context) = &self.lens.context {
            draft.memory.mark_written_in(context);
        }
        if let Some(reason) = reason_to_skip(&draft.memory, existing.as_ref()) {
            self.report.skipped.push(Skipped { place: draft.place.clone(), reason });
            return Ok(Action::Nothing);
        }

        let is_deleted = draft.lifetime == Lifetime::Deleted;
        if !is_deleted {
            self.report_kind_and_stack(view, draft)?;
        }
        if let Some(entity) = existing {
            let difference =
                Difference::between(view, &entity, &draft.memory, draft.lifetime, self.trigger)?;
            if difference.is_reopened {
                self.report.not_carried.insert(format!(
                    "that {} was recovered or shared again; `recover` or `edit --grant` does that here",
                    id.short()
                ));
            }
            if !difference.is_empty() {
                self.report.updated += 1;
                return Ok(Action::Update(id, difference.into()));
            }
        } else if !is_deleted && !self.planned.contains(&id) {
            self.report.imported += 1;
            return Ok(Action::Create(id));
        }
        if !is_deleted {
            self.report.unchanged += 1;
        }
        Ok(Action::Nothing)
    }

    /// Adds the kind, stack, agent and loans of `draft` to the report.
    fn report_kind_and_stack(&mut self, view: &View, draft: &Draft) -> Result<()> {
        *self.report.kinds.entry(draft.memory.kind).or_default() += 1;
        if let Some(name) = self.stack_name(draft.stack.as_deref()) {
            self.report.stacks.insert(name);
        }
        if let Some(owner) = &draft.ties.owner
            && self.other_agent(view, Some(owner))?.is_some()
        {
            self.report.agents.insert(owner.name.clone());
        }
        if self.options.find_agent.is_some() && !self.options.one_stack {
            for borrower in &draft.ties.lent_to {
                self.report.loans.insert((draft.memory.stack, borrower.clone()));
            }
        }
        Ok(())
    }

    /// Adds to the draft's memory the ids that its linked records have here, or would get.
    fn resolve_links(&self, view: &View, draft: &mut Draft) -> Result<()> {
        for links in draft.links.chunk_by(|a, b| a.field == b.field) {
            let mut ids = Vec::new();
            for link in links {
                let owner = draft.linked_owners.get(&link.origin);
                let target =
                    self.locate(view, owner, link.stack.as_deref(), link.origin, draft.lifetime)?;
                ids.push(target.id.to_string());
            }
            let field = links[0].field;
            let all = field.list(draft.memory.items(field).iter().chain(&ids));
            draft.memory.put(field, Some(all));
        }
        Ok(())
    }

    /// Locates `draft`. If an earlier import took the record unmasked, the draft takes that origin.
    fn locate_draft(&self, view: &View, draft: &mut Draft) -> Result<Location> {
        let stack = draft.stack.as_deref();
        if let Some(unmasked) = draft.unmasked_origin
            && self.locate(view, None, stack, unmasked, draft.lifetime)?.existing.is_some()
        {
            draft.origin = unmasked;
        }
        self.locate(view, draft.ties.owner.as_ref(), stack, draft.origin, draft.lifetime)
    }

    /// Finds the stack and id that a record has here, or would get.
    fn locate(
        &self,
        view: &View,
        owner: Option<&Owner>,
        source_stack: Option<&str>,
        source_origin: EntityId,
        lifetime: Lifetime,
    ) -> Result<Location> {
        // What a context imports is its own, whatever is here for others.
        let origin = match &self.lens.context {
            Some(context) => origin(&(source_origin, context)),
            None => source_origin,
        };
        let agent = self.other_agent(view, owner)?.unwrap_or(self.lens.agent);
        let default_stack = self.lens.stacks[0];
        let stack = match self.stack_name(source_stack) {
            Some(name) => Stack::id(view, agent, &name),
            None => default_stack,
        };
        let new_id = view.keyed_id::<Memory>(&(stack, origin));

        let mut existing = created_entity(view, new_id)?;
        // It may have been imported before this home joined its household.
        for former_id in view.former_ids::<Memory, _>(stack, |stack| (stack, origin))? {
            if existing.is_none() {
                existing = created_entity(view, former_id)?;
            }
        }
        if existing.is_none() {
            if lifetime == Lifetime::Exported {
                // It may have been written here in the first place. Then its origin is its id.
                existing = created_entity(view, origin)?.filter(|entity| may_be_in(entity, stack));
            } else if stack != default_stack {
                // An earlier import may have put everything into one stack.
                let id = view.keyed_id::<Memory>(&(default_stack, origin));
                if let Some(entity) = created_entity(view, id)? {
                    return Ok(Location {
                        stack: default_stack,
                        id: entity.id,
                        existing: Some(entity),
                    });
                }
            }
        }
        let id = existing.as_ref().map_or(new_id, |entity| entity.id);
        Ok(Location { stack, id, existing })
    }

    /// Makes a valid stack name of the source's. `None` stands for the lens's first stack.
    fn stack_name(&self, source_stack: Option<&str>) -> Option<String> {
        if self.options.one_stack {
            return None;
        }
        let name = source_stack?.replace(|c: char| c == ',' || c.is_control(), " ");
        let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim();
        (!name.is_empty()).then(|| name.to_owned())
    }

    /// The agent that takes the memories of `owner`. `None` stands for the lens's agent.
    fn other_agent(&self, view: &View, owner: Option<&Owner>) -> Result<Option<EntityId>> {
        if self.options.one_stack {
            return Ok(None);
        }
        let (Some(find_agent), Some(owner)) = (self.options.find_agent, owner) else {
            return Ok(None);
        };
        let (agent, exists) = find_agent(view, &owner.name)?;
        // Another household's default agent maps to ours, unless we have an agent of its name.
        let is_lens_agent = agent == self.lens.agent || (owner.is_default && !exists);
        Ok(if is_lens_agent { None } else { Some(agent) })
    }

    /// Creates the stack that `draft` names, if any, and ties it to the draft's projects.
    fn ensure_stack(&mut self, writer: &mut Writer, draft: &Draft) -> Result<()> {
        let Some(name) = self.stack_name(draft.stack.as_deref()) else { return Ok(()) };
        if !self.ensured_stacks.insert(draft.memory.stack) {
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
}

/// The entity `id`, if this home has the event that created it.
fn created_entity(view: &View, id: EntityId) -> Result<Option<Entity>> {
    Ok(view.entity(id)?.filter(|entity| entity.fold.root_entry().is_some()))
}

/// Whether `entity` is a memory in `stack`, or has no state that could say otherwise.
fn may_be_in(entity: &Entity, stack: EntityId) -> bool {
    match entity.state::<Memory>() {
        Ok(Some(memory)) => memory.stack == stack,
        Ok(None) => true,
        Err(_) => false,
    }
}

/// Why `memory` cannot be imported, if it cannot.
fn reason_to_skip(memory: &Memory, existing: Option<&Entity>) -> Option<String> {
    match existing {
        Some(entity) if entity.fold.condition == Condition::Incomplete => Some(format!(
            "it is here as {}, but awaits its content from a sync or a vault",
            entity.id.short()
        )),
        _ => memory.check().err().map(|why| why.to_string()),
    }
}
