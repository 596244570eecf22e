//! Bringing agents in from SKCapstone, with all that they have besides memories.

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
use meshnode_session::{Session, dry_run::write_unless, enrol};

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
