//! Bringing agents in, with all that they have besides memories: from SKCapstone, or from the
//! household that this home was in before.

use std::{mem, path::Path};

use meshnode_error::Result;
use meshnode_identity::{
    Agent,
    belongings::{Belongings, Brought},
    persona::Persona,
    skcapstone::Found,
};
use meshnode_memory::{
    Stack,
    import::{self, Options, Place, Report, Skipped},
    mask_all,
};
use meshnode_proto::EntityId;
use meshnode_session::{Session, dry_run::write_unless};
use meshnode_store::Writer;
use serde::{Deserialize, Serialize};

use super::enrol;

/// A former household's agents, as the first release set them aside during a join.
#[derive(Serialize, Deserialize)]
pub(crate) struct Luggage {
    belongings: Belongings,
    /// Each is a borrower's index in the agents, a lender's, and the name of the stack that is lent.
    loans: Vec<(usize, usize, String)>,
}

impl Luggage {
    /// Writes it all to this household. What the former default agent had goes to `default`.
    pub fn unpack(mut self, writer: &mut Writer, default: EntityId) -> Result<()> {
        let mut agents = Vec::new();
        let mut brought = Brought::default();
        for former in mem::take(&mut self.belongings.agents) {
            let agent = if agents.is_empty() { default } else { enrol(writer, &former.name)? };
            former.bring(writer, agent, &mut brought)?;
            agents.push(agent);
        }
        for (borrower, lender, name) in self.loans {
            let stack = Stack::id(writer, agents[lender], &name);
            Persona::borrow(writer, agents[borrower], stack)?;
        }
        Ok(self.belongings.bring_shared(writer, &mut brought)?)
    }
}

/// Masks the credentials in blueprints and tasks. Returns how many of those had any.
fn mask_belongings(belongings: &mut Belongings) -> u64 {
    let mut masked = 0;
    for blueprint in belongings.agents.iter_mut().flat_map(|agent| &mut agent.blueprints) {
        if mask_all([&mut blueprint.summary, &mut blueprint.text]) {
            masked += 1;
        }
    }
    for task in &mut belongings.tasks {
        let work = &mut task.work;
        if mask_all([&mut work.title, &mut work.description].into_iter().chain(&mut work.criteria))
        {
            masked += 1;
        }
    }
    masked
}

/// If `path` is a SKCapstone home, imports all but its memories, which `report` already covers.
pub(crate) fn import_skcapstone(
    session: &mut Session,
    path: &Path,
    options: Options,
    report: &mut Report,
) -> Result<()> {
    let Some((home, agents)) = import::skcapstone_agents(path) else { return Ok(()) };
    let Found { mut belongings, skipped } = Found::at(&home, &agents);
    for (file, reason) in skipped {
        let relative = file.strip_prefix(&home).unwrap_or(&file);
        report
            .skipped
            .push(Skipped { place: Place::Record(relative.display().to_string()), reason });
    }
    if !options.unmasked {
        report.masked += mask_belongings(&mut belongings);
    }

    let importer = session.lens()?.agent;
    let mut brought = Brought::default();
    write_unless(options.dry_run, session, "SKCapstone import", |writer| {
        for found in mem::take(&mut belongings.agents) {
            let name = &found.name;
            if writer.state::<Agent>(Agent::id(writer, name))?.is_none() {
                brought.agents += 1;
            }
            let agent = enrol(writer, name)?;
            // Its memories are in a stack of the importing agent, so that both have them.
            let has_stack =
                report.stacks.contains(name) && !name.eq_ignore_ascii_case(Stack::FIRST);
            if agent != importer && has_stack {
                let stack = Stack::id(writer, importer, name);
                Persona::borrow(writer, agent, stack)?;
            }
            report.agents.insert(name.clone());
            found.bring(writer, agent, &mut brought)?;
        }
        Ok(belongings.bring_shared(writer, &mut brought)?)
    })?;

    let Brought { agents, souls, snapshots, tasks } = brought;
    let counts = [("agent", agents), ("soul", souls), ("snapshot", snapshots), ("task", tasks)];
    report.also.extend(counts.into_iter().filter(|&(_, count)| count > 0));
    Ok(())
}
