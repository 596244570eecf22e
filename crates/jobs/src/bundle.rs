//! Jobs with their scripts and secrets, apart from any household: to import, or to carry to another.

use meshnode_proto::{Domain, EntityId, cbor};
use meshnode_store::Writer;
use serde::{Deserialize, Serialize};

use crate::{Definition, Error, Job, Maker, Placement, Result, Script, secrets};

/// A job that is on its way in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Draft {
    /// Tells it from every other of its source, so that bringing it again adds nothing.
    origin: EntityId,
    /// Where in its source it is: a line, from 1, or else by its name.
    pub line: Option<u32>,
    /// The name that it would like.
    pub name: String,
    /// A placement on one device stands for this one.
    pub definition: Definition,
    maker: Maker,
    paused: bool,
    /// The values of those of its secrets that come with it.
    pub secrets: Vec<(String, String)>,
}

/// A script that is on its way in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Text {
    /// Its name.
    pub name: String,
    /// What it runs.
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
    /// Writes it, and says whether it was new. One that differs from this household's is refused.
    pub fn bring(&self, writer: &mut Writer) -> Result<bool> {
        let (id, was_erased) = Script::id(writer, &self.name)?;
        match writer.state::<Script>(id)? {
            Some(held) if held.text == self.text || held.deleted => Ok(false),
            Some(_) => Error::invalid(
                "the script",
                "another of its name is here; `meshnode script edit` replaces that",
            ),
            None if was_erased => Ok(false),
            None => Script::write(
                writer,
                &self.name,
                &self.text,
                self.description.clone(),
                self.maker.clone(),
            )
            .map(|()| true),
        }
    }
}

impl Draft {
    /// A paused job of the owner's, which `identity` tells from the others of its source.
    pub(crate) fn new(
        identity: &impl Serialize,
        line: Option<u32>,
        name: String,
        definition: Definition,
    ) -> Self {
        let origin = EntityId(Domain::new("imported job").short_hash(&[&cbor::encode(identity)]).0);
        Self {
            origin,
            line,
            name,
            definition,
            maker: Maker::default(),
            paused: true,
            secrets: Vec::new(),
        }
    }

    /// Writes it, under a name that none of `taken` is, and says whether it was new. It approves nothing.
    pub fn bring(mut self, writer: &mut Writer, taken: &mut Vec<String>) -> Result<bool> {
        let id = writer.keyed_id::<Job>(&(writer.device, self.origin));
        if writer.entity(id)?.is_some_and(|entity| entity.fold.root_entry().is_some()) {
            return Ok(false);
        }
        // A job that came along from a former household has kept the id that it got there.
        for former in writer.former_households()? {
            if writer.entity(former.keyed_id::<Job>(&(former.device, self.origin)))?.is_some() {
                return Ok(false);
            }
        }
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
        if let Placement::Device(device) = &mut self.definition.placement {
            *device = writer.device;
        }
        let numbered = (2..).map(|number| format!("{:.58}-{number}", self.name));
        let name = [self.name.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| !taken.contains(name))
            .unwrap_or_default();
        Job::create(writer, id, name.clone(), self.definition, self.maker, self.paused)?;
        taken.push(name);
        put_secrets(writer, &self.secrets).map(|()| true)
    }
}

fn put_secrets(writer: &Writer, all: &[(String, String)]) -> Result<()> {
    for (name, value) in all {
        if secrets::get(writer, name)?.is_none() {
            secrets::set(writer, name, value)?;
        }
    }
    Ok(())
}

impl Bundle {
    /// Brings in all of it. A script whose name is taken gets another.
    pub fn bring(mut self, writer: &mut Writer) -> Result<()> {
        put_secrets(writer, &self.secrets)?;
        for mut script in self.scripts {
            let old = script.name.clone();
            if Script::named(writer, &old)?.is_some_and(|held| held.text != script.text) {
                script.name = format!(
                    "{}-{}",
                    &writer.new_id().short()[..6],
                    &old[old.len().saturating_sub(57)..]
                );
                let users =
                    self.jobs.iter_mut().filter_map(|job| job.definition.program.script.as_mut());
                users.filter(|name| **name == old).for_each(|name| name.clone_from(&script.name));
            }
            script.bring(writer)?;
        }
        let mut taken = Vec::from_iter(Job::all(writer)?.into_iter().map(|(_, job)| job.name));
        self.jobs.into_iter().try_for_each(|job| job.bring(writer, &mut taken).map(drop))
    }
}
