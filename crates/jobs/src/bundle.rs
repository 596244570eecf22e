//! Jobs with their scripts and secrets, apart from any household: to import, or to carry to
//! another.

use meshnode_proto::{Domain, EntityId, cbor};
use meshnode_store::Writer;
use serde::{Deserialize, Serialize};

use crate::{Definition, Error, Job, Maker, Placement, Result, Script, secrets};

/// How much of a name is kept when a number is added, so that the result is not too long.
pub(crate) const NAME_STEM_CHARS: usize = 58;
/// A renamed script gets this much of a random id, a dash, and the end of its old name.
const SCRIPT_PREFIX_BYTES: usize = 6;
const SCRIPT_SUFFIX_BYTES: usize = 57;

/// A job that has yet to be written to this household.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Draft {
    /// Identifies the job within its source, so that importing it again adds nothing.
    origin: EntityId,
    /// The job's line in its source, counted from 1, if the source has lines.
    pub line: Option<u32>,
    /// The job's name, which gets a number added if it is taken.
    pub name: String,
    /// The job's definition. A placement on any single device means the importing device.
    pub definition: Definition,
    maker: Maker,
    paused: bool,
    /// The name and value of each secret that comes with the job.
    pub secrets: Vec<(String, String)>,
}

/// A script that has yet to be written to this household.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Text {
    /// The script's name.
    pub name: String,
    /// The script's source code.
    pub text: String,
    pub(crate) description: String,
    pub(crate) maker: Maker,
}

/// Some jobs and scripts.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Bundle {
    /// The jobs.
    pub jobs: Vec<Draft>,
    /// The scripts.
    pub scripts: Vec<Text>,
    secrets: Vec<(String, String)>,
}

impl Text {
    /// Writes the script, and returns whether it was new. It is refused if the household has a
    /// different script of that name.
    pub fn bring(&self, writer: &mut Writer) -> Result<bool> {
        let (id, was_erased) = Script::id(writer, &self.name)?;
        match writer.state::<Script>(id)? {
            Some(held) if held.text == self.text || held.deleted => Ok(false),
            Some(_) => Error::invalid(
                "the script",
                "another of its name is here; `meshnode script edit` replaces that",
            ),
            None if was_erased => Ok(false),
            None => {
                let description = self.description.clone();
                Script::write(writer, &self.name, &self.text, description, self.maker.clone())?;
                Ok(true)
            }
        }
    }
}

impl Draft {
    /// A paused job of the owner's. `identity` tells it from the other jobs of its source.
    pub(crate) fn new(
        identity: &impl Serialize,
        line: Option<u32>,
        name: String,
        definition: Definition,
    ) -> Self {
        let hash = Domain::new("imported job").short_hash(&[&cbor::encode(identity)]);
        Self {
            origin: EntityId(hash.0),
            line,
            name,
            definition,
            maker: Maker::default(),
            paused: true,
            secrets: Vec::new(),
        }
    }

    /// Writes the job under a name that is not `taken`, and returns whether it was new. The job is
    /// not approved.
    pub fn bring(mut self, writer: &mut Writer, taken: &mut Vec<String>) -> Result<bool> {
        let id = writer.keyed_id::<Job>(&(writer.device, self.origin));
        if self.was_imported(writer, id)? {
            return Ok(false);
        }
        self.check_secrets(writer)?;
        if let Placement::Device(device) = &mut self.definition.placement {
            *device = writer.device;
        }
        let name = free_name(&self.name, taken);
        Job::create(writer, id, name.clone(), self.definition, self.maker, self.paused)?;
        taken.push(name);
        add_missing_secrets(writer, &self.secrets)?;
        Ok(true)
    }

    /// Whether this job, which would get `id`, has been imported before.
    fn was_imported(&self, writer: &Writer, id: EntityId) -> Result<bool> {
        if writer.entity(id)?.is_some_and(|entity| entity.fold.root_entry().is_some()) {
            return Ok(true);
        }
        // A job that came along from a former household has kept the id that it got there.
        for former in writer.former_households()? {
            let former_id = former.keyed_id::<Job>(&(former.device, self.origin));
            if writer.entity(former_id)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fails if one of the job's secrets is invalid, or differs from this device's of that name.
    fn check_secrets(&self, writer: &Writer) -> Result<()> {
        for (name, value) in &self.secrets {
            secrets::check(name, value)?;
            if secrets::get(writer, name)?.is_some_and(|held| held != *value) {
                return Error::invalid(
                    "the job",
                    format!(
                        "its {name} differs from this device's secret of that name; add it by hand with another name for that, or import with --unmasked"
                    ),
                );
            }
        }
        Ok(())
    }
}

/// The first of `wanted`, `wanted-2`, `wanted-3` and so on that is not `taken`.
fn free_name(wanted: &str, taken: &[String]) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while taken.contains(&name) {
        number += 1;
        name = format!("{wanted:.NAME_STEM_CHARS$}-{number}");
    }
    name
}

fn add_missing_secrets(writer: &Writer, all: &[(String, String)]) -> Result<()> {
    for (name, value) in all {
        if secrets::get(writer, name)?.is_none() {
            secrets::set(writer, name, value)?;
        }
    }
    Ok(())
}

impl Bundle {
    /// Writes all the secrets, scripts and jobs. A script whose name is taken gets another.
    pub fn bring(mut self, writer: &mut Writer) -> Result<()> {
        add_missing_secrets(writer, &self.secrets)?;
        for mut script in self.scripts {
            let held = Script::named(writer, &script.name)?;
            if held.is_some_and(|held| held.text != script.text) {
                rename_script(&mut script, writer.new_id(), &mut self.jobs);
            }
            script.bring(writer)?;
        }
        let mut taken = Job::all(writer)?.into_iter().map(|(_, job)| job.name).collect();
        for job in self.jobs {
            job.bring(writer, &mut taken)?;
        }
        Ok(())
    }
}

/// Puts part of `random_id` before the name of `script`, there and in the `jobs` that run it. The
/// end of the name is kept, since it may decide which program runs the script.
fn rename_script(script: &mut Text, random_id: EntityId, jobs: &mut [Draft]) {
    let prefix = &random_id.short()[..SCRIPT_PREFIX_BYTES];
    let suffix = &script.name[script.name.len().saturating_sub(SCRIPT_SUFFIX_BYTES)..];
    let new_name = format!("{prefix}-{suffix}");
    for job in jobs {
        if let Some(name) = &mut job.definition.program.script
            && *name == script.name
        {
            name.clone_from(&new_name);
        }
    }
    script.name = new_name;
}
