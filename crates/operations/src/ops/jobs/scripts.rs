//! The household's scripts.

use meshnode_error::Result;
use meshnode_jobs::{Actor, Job, Script};
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Checked, Consent, Effect, Operation, Session, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::credentials::{check_may_unmask, refuse_credential};

/// One script.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ScriptEntry {
    /// Its id, by which it can be erased.
    pub id: EntityId,
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// What it runs. In a list it is empty.
    pub text: String,
    /// The agent that last wrote it, unless the owner did.
    pub agent: Option<String>,
    /// The device that it was last written on.
    pub device: String,
    /// The jobs that run it.
    pub jobs: Vec<String>,
}

impl ScriptEntry {
    /// The script `id`, with those of the household's `jobs` that run it and that `actor` sees.
    fn of(
        names: &Names,
        actor: &Actor,
        jobs: &[(EntityId, Job)],
        (id, script): (EntityId, Script),
    ) -> Self {
        Self {
            id,
            jobs: actor.jobs_running(jobs, &script.name),
            name: script.name,
            description: script.description,
            text: script.text,
            agent: script.maker.agent,
            device: names.get(script.device),
        }
    }

    /// Like [`ScriptEntry::of`], with the names and the jobs read from `view`.
    fn read(view: &View, actor: &Actor, script: (EntityId, Script)) -> Result<Self> {
        Ok(Self::of(&Names::of(view)?, actor, &Job::all(view)?, script))
    }
}

/// Lists the scripts.
pub struct Scripts;

impl Operation for Scripts {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ScriptEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ScriptEntry>> {
        let actor = super::actor(session)?;
        session.read(|view| {
            let names = Names::of(view)?;
            let jobs = Job::all(view)?;
            let listed = |script| ScriptEntry {
                text: String::new(),
                ..ScriptEntry::of(&names, &actor, &jobs, script)
            };
            Ok(actor.scripts(view)?.into_iter().map(listed).collect())
        })
    }
}

/// Gives one script in full.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct ShowScript {
    /// Its name
    pub name: String,
}

impl Operation for ShowScript {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = ScriptEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ScriptEntry> {
        let actor = super::actor(session)?;
        session.read(|view| ScriptEntry::read(view, &actor, actor.find_script(view, &self.name)?))
    }
}

/// Makes a script, whose name must be new.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct AddScript {
    /// Its name, of letters, digits, dots, hyphens and underscores
    pub name: String,
    /// What it runs. A first line of #! names its interpreter, which is else python3 for .py, or sh
    pub text: String,
    /// What it is for
    pub description: Option<String>,
    /// Keep what looks like a credential in it, for every device to have
    #[serde(default)]
    pub unmasked: bool,
}

impl Operation for AddScript {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = ScriptWritten;

    fn run(self, session: &mut Checked<Self>) -> Result<ScriptWritten> {
        let Self { name, text, description, unmasked } = self;
        write(session, WriteScript { name, text, description, unmasked, replaces: false })
    }
}

/// Makes a script, or replaces its text. The jobs that run it then wait for approval.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct WriteScript {
    /// Its name, of letters, digits, dots, hyphens and underscores
    pub name: String,
    /// What it runs. A first line of #! names its interpreter, which is else python3 for .py, or sh
    pub text: String,
    /// What it is for
    #[schemars(extend("x-keeps-empty" = true))]
    pub description: Option<String>,
    /// Keep what looks like a credential in it, for every device to have
    #[serde(default)]
    pub unmasked: bool,
    /// Whether it must be there already. If not, it must not be.
    #[serde(skip)]
    pub replaces: bool,
}

/// A script that was written.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ScriptWritten {
    /// Its id.
    pub id: EntityId,
    /// Its name.
    pub name: String,
    /// The jobs that now wait for approval.
    pub waiting: Vec<String>,
}

impl Operation for WriteScript {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = ScriptWritten;

    fn run(self, session: &mut Checked<Self>) -> Result<ScriptWritten> {
        write(session, self)
    }
}

fn write(session: &mut Session, input: WriteScript) -> Result<ScriptWritten> {
    let WriteScript { name, text, description, unmasked, replaces } = input;
    let name = name.trim().to_lowercase();
    let actor = super::actor(session)?;
    check_may_unmask(&actor, unmasked)?;
    session.write(|writer| {
        // Searching a text that is too long to store would be wasted.
        if !unmasked && text.len() <= Script::MAX_BYTES {
            refuse_credential(writer, &actor, "the script", &text)?;
        }
        let old_text = if replaces {
            Some(actor.replace_script(writer, &name, &text, description)?.text)
        } else {
            actor.add_script(writer, &name, &text, description.unwrap_or_default())?;
            None
        };
        let (id, script) = actor.find_script(writer, &name)?;
        let waiting = if old_text == Some(script.text) {
            Vec::new()
        } else {
            actor.jobs_running(&Job::all(writer)?, &name)
        };
        Ok(ScriptWritten { id, name, waiting })
    })
}

/// Deletes a script that no job runs.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct RemoveScript {
    /// Its name
    pub name: String,
}

impl Operation for RemoveScript {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = ScriptEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ScriptEntry> {
        let actor = super::actor(session)?;
        session.write(|writer| {
            let removed = actor.remove_script(writer, &self.name)?;
            ScriptEntry::read(writer, &actor, removed)
        })
    }
}
