//! Bringing agents in, with all that they have besides memories: from SKCapstone, or from the
//! household that this home was in before.

use std::path::Path;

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
};
use meshnode_proto::EntityId;
use meshnode_session::Session;
use meshnode_store::Writer;
use serde::{Deserialize, Serialize};

use super::enrol;
use crate::ops::{mask, memory::transfer::write_unless};

/// A former household's agents, as the first release set them aside during a join.
#[derive(Serialize, Deserialize)]
pub(crate) struct Luggage {
    belongings: Belongings,
    /// Which of the agents has the use of which one's stack of this name.
    loans: Vec<(usize, usize, String)>,
}

impl Luggage {
    /// What the former default agent had goes to `default`.
    pub fn unpack(mut self, writer: &mut Writer, default: EntityId) -> Result<()> {
        let (mut agents, brought) = (Vec::new(), &mut Brought::default());
        for own in std::mem::take(&mut self.belongings.agents) {
            let agent = if agents.is_empty() { default } else { enrol(writer, &own.name)? };
            own.bring(writer, *agents.push_mut(agent), brought)?;
        }
        for (borrower, lender, name) in self.loans {
            let stack = Stack::id(writer, agents[lender], &name);
            Persona::borrow(writer, agents[borrower], stack)?;
        }
        Ok(self.belongings.bring_shared(writer, brought)?)
    }
}

/// If `path` is a SKCapstone home, brings all but its memories, which `report` is of so far.
pub(crate) fn import_skcapstone(
    session: &mut Session,
    path: &Path,
    options: Options,
    report: &mut Report,
) -> Result<()> {
    let Some((home, agents)) = import::skcapstone_agents(path) else { return Ok(()) };
    let Found { mut belongings, skipped } = Found::at(&home, &agents);
    report.skipped.extend(skipped.into_iter().map(|(file, reason)| Skipped {
        place: Place::Record(file.strip_prefix(&home).unwrap_or(&file).display().to_string()),
        reason,
    }));
    if !options.unmasked {
        let souls = belongings
            .agents
            .iter_mut()
            .flat_map(|own| &mut own.blueprints)
            .map(|soul| mask([&mut soul.summary, &mut soul.text]));
        let work = belongings.tasks.iter_mut().map(|task| &mut task.work);
        let tasks = work.map(|work| {
            mask([&mut work.title, &mut work.description].into_iter().chain(&mut work.criteria))
        });
        report.masked += souls.chain(tasks).map(u64::from).sum::<u64>();
    }
    let (importer, mut brought) = (session.lens()?.agent, Brought::default());
    write_unless(options.dry_run, session, "SKCapstone import", |writer| {
        for own in std::mem::take(&mut belongings.agents) {
            brought.agents +=
                u64::from(writer.state::<Agent>(Agent::id(writer, &own.name))?.is_none());
            let (agent, stack) =
                (enrol(writer, &own.name)?, Stack::id(writer, importer, &own.name));
            // Its memories are in a stack of the importing agent, so that both have them.
            if agent != importer
                && report.stacks.contains(&own.name)
                && !own.name.eq_ignore_ascii_case(Stack::FIRST)
            {
                Persona::borrow(writer, agent, stack)?;
            }
            report.agents.insert(own.name.clone());
            own.bring(writer, agent, &mut brought)?;
        }
        Ok(belongings.bring_shared(writer, &mut brought)?)
    })?;
    let Brought { agents, souls, snapshots, tasks } = brought;
    let counts = [("agent", agents), ("soul", souls), ("snapshot", snapshots), ("task", tasks)];
    report.also.extend(counts.into_iter().filter(|&(_, count)| count > 0));
    Ok(())
}
