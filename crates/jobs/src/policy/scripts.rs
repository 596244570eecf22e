//! Finding and changing scripts.

use meshnode_error::{Noun, Result};
use meshnode_proto::EntityId;
use meshnode_store::{View, Writer};

use super::Actor;
use crate::{Job, Refusal, Script};

const SCRIPT: Noun = Noun::new("script").added_by("script add");

impl Actor {
    /// The scripts that the actor sees, in order of name.
    pub fn scripts(&self, view: &View) -> Result<Vec<(EntityId, Script)>> {
        let mut scripts = Script::all(view)?;
        scripts.retain(|(_, script)| self.sees(&script.maker));
        Ok(scripts)
    }

    /// The script called `name`, if the actor sees it.
    pub fn find_script(&self, view: &View, name: &str) -> Result<(EntityId, Script)> {
        Ok(SCRIPT.find(name, self.scripts(view)?, |(_, script)| &script.name)?)
    }

    /// Makes a script called `name`, which no other may be, whoever made it.
    pub fn add_script(
        &self,
        writer: &mut Writer,
        name: &str,
        text: &str,
        description: String,
    ) -> Result<()> {
        if Script::named(writer, name)?.is_some() {
            return Err(Refusal::ScriptExists(name.to_owned()).into());
        }
        self.check_settled(writer, name)?;
        Ok(Script::write(writer, name, text, description, self.as_maker())?)
    }

    /// Replaces the text of the script called `name`, and its description if one is given. The actor
    /// becomes its maker. Gives the script as it was.
    pub fn replace_script(
        &self,
        writer: &mut Writer,
        name: &str,
        text: &str,
        description: Option<String>,
    ) -> Result<Script> {
        let (_, old) = self.find_script_to_change(writer, name)?;
        let description = description.unwrap_or_else(|| old.description.clone());
        Script::write(writer, name, text, description, self.as_maker())?;
        Ok(old)
    }

    /// Deletes the script called `name`, unless a job runs it. Gives the script as it was.
    pub fn remove_script(&self, writer: &mut Writer, name: &str) -> Result<(EntityId, Script)> {
        let (id, script) = self.find_script_to_change(writer, name)?;
        Script::check_unused(writer, &script.name)?;
        Script::delete(writer, &script.name)?;
        Ok((id, script))
    }

    fn find_script_to_change(&self, view: &View, name: &str) -> Result<(EntityId, Script)> {
        let (id, script) = self.find_script(view, name)?;
        self.check_may_change(&script.maker)?;
        self.check_settled(view, &script.name)?;
        Ok((id, script))
    }

    /// Fails if changing the script called `name` would settle a conflict that the actor is not shown.
    fn check_settled(&self, view: &View, name: &str) -> Result<()> {
        if !self.sees_conflicts() && Script::is_in_conflict(view, name)? {
            return Err(Refusal::ScriptInConflict.into());
        }
        Ok(())
    }

    /// The names of the jobs that the actor sees, and that run the script called `name`.
    pub fn jobs_running(&self, jobs: &[(EntityId, Job)], name: &str) -> Vec<String> {
        let users = jobs.iter().filter(|(_, job)| self.sees(&job.maker) && job.runs_script(name));
        users.map(|(_, job)| job.name.clone()).collect()
    }
}

impl Job {
    fn runs_script(&self, name: &str) -> bool {
        self.definition.program.script.as_deref() == Some(name)
    }
}

impl Script {
    /// Whether two devices, while apart, made different things of the script called `name`.
    fn is_in_conflict(view: &View, name: &str) -> Result<bool> {
        let (id, _) = Self::id(view, name)?;
        let mut versions = view.rivals::<Self>(id)?.into_iter().map(|rival| {
            let Self { text, description, maker, deleted, .. } = rival.state;
            (!deleted).then_some((text, description, maker))
        });
        let Some(first) = versions.next() else { return Ok(false) };
        Ok(versions.any(|other| other != first))
    }

    /// Fails if any job runs the script called `name`.
    pub fn check_unused(view: &View, name: &str) -> Result<()> {
        if Job::all(view)?.iter().any(|(_, job)| job.runs_script(name)) {
            return Err(Refusal::ScriptInUse(name.to_owned()).into());
        }
        Ok(())
    }
}
