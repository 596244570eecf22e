//! The household's projects, and this device's terms for working on them.

use std::path::{Path, PathBuf};

use meshnode_error::Result;
use meshnode_memory::{Stack, timestamp};
use meshnode_platform::process::own_program;
use meshnode_proto::{EntityId, Time};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping, Session, project::repository,
};
use meshnode_store::View;
use meshnode_world::project::{Change, Project};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProjectTerms;
use crate::ops::{AddJob, Jobs, Terms as JobTerms, in_directory::InDirectory};

/// One project.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ProjectEntry {
    /// What it is called.
    pub name: String,
    /// Its repository's address.
    pub repository: Option<String>,
    /// The branches that were scanned.
    pub branches: Vec<String>,
    /// When a scan last found it changed.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub changed: Option<Time>,
    /// The agent's stack for it.
    pub stack: Option<String>,
    /// The command that tests it on this device, if one was set.
    pub test: Option<String>,
    /// Whether goals may run unasked on this device.
    pub autonomy: bool,
}

impl ProjectEntry {
    /// The project `id`, with the stack that `agent` has for it.
    pub(super) fn of(view: &View, agent: EntityId, id: EntityId, project: Project) -> Result<Self> {
        let marks = project.marks_for_stack();
        let mut stacks = Stack::of(view, agent)?.into_iter().map(|(_, stack)| stack);
        let stack = stacks.find(|stack| !stack.projects.is_disjoint(&marks));
        let terms = ProjectTerms::of(view, id)?;
        Ok(Self {
            repository: project.repository().map(str::to_owned),
            name: project.name,
            changed: project.branches.values().max().copied(),
            // A plain folder is scanned as a branch with no name.
            branches: project.branches.into_keys().filter(|name| !name.is_empty()).collect(),
            stack: stack.map(|stack| stack.name),
            test: terms.test,
            autonomy: terms.is_autonomous,
        })
    }
}

/// Lists the household's projects.
pub struct Projects;

impl Operation for Projects {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Vec<ProjectEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ProjectEntry>> {
        let request = session.scope_request();
        session.read(|view| {
            let mut entries = Vec::new();
            for (id, project) in Project::all(view)? {
                entries.push(ProjectEntry::of(view, request.scope(view)?.lens.agent, id, project)?);
            }
            Ok(entries)
        })
    }
}

/// Takes a project off the list. Its map stays in the log, and another scan brings it back.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct RemoveProject {
    /// Its name
    pub name: String,
}

impl Operation for RemoveProject {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = ProjectEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ProjectEntry> {
        let request = session.scope_request();
        session.write(|writer| {
            let (id, project) = Project::named(writer, &self.name)?;
            writer.commit(id, &Change::Removed)?;
            ProjectEntry::of(writer, request.scope(writer)?.lens.agent, id, project)
        })
    }
}

/// Sets this device's terms for the project at hand.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct SetProject {
    /// The shell command that tests it
    #[arg(long, value_name = "COMMAND")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub test: Option<String>,
    /// Whether an hourly job runs the goals that have earned it, unasked
    #[arg(long, value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    pub autonomy: Option<bool>,
}

impl Operation for SetProject {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = ProjectEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ProjectEntry> {
        let request = session.scope_request();
        let directory = session.caller().directory.clone();
        let (id, checkout) =
            session.read(|view| Project::around(view, directory.as_deref(), repository))?;
        if self.autonomy == Some(true) {
            ensure_goal_job(session, id, &checkout.top)?;
        }
        session.write(|writer| {
            let old = ProjectTerms::of(writer, id)?;
            let terms = ProjectTerms {
                // A blank command takes the old one away.
                test: self.test.or(old.test).filter(|command| !command.trim().is_empty()),
                is_autonomous: self.autonomy.unwrap_or(old.is_autonomous),
            };
            terms.save(writer, id)?;
            let project = writer.state(id)?.unwrap_or_default();
            ProjectEntry::of(writer, request.scope(writer)?.lens.agent, id, project)
        })
    }
}

/// The input of `code_project_set`: a [`SetProject`], and the folder that it is for.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ProjectRequest {
    /// The shell command that tests it
    #[schemars(extend("x-keeps-empty" = true))]
    test: Option<String>,
    /// Whether an hourly job runs the goals that have earned it, unasked
    autonomy: Option<bool>,
    /// A folder of the project [default: the caller's own]
    #[schemars(extend("x-path" = true, "x-keeps-empty" = true))]
    directory: Option<PathBuf>,
}

impl ProjectRequest {
    pub(super) fn into_operation(self) -> InDirectory<SetProject> {
        let Self { test, autonomy, directory } = self;
        InDirectory { directory, operation: SetProject { test, autonomy } }
    }
}

/// Adds this device's hourly job for the earned goals of `project`, which is in `folder`, unless it
/// is there. The job stays when autonomy is switched off, and then finds nothing that it may run.
fn ensure_goal_job(session: &mut Session, project: EntityId, folder: &Path) -> Result<()> {
    let device = session.read(|view| Ok(view.device))?;
    let name = format!("goals-{}-{}", project.short(), device.short());
    if session.call(Jobs)?.iter().any(|job| job.name == name) {
        return Ok(());
    }
    let program = own_program()?.display().to_string();
    let terms = JobTerms {
        cron: Some("@hourly".to_owned()),
        dir: Some(folder.display().to_string()),
        command: [&program, "--yes", "world", "run", "--earned"].map(str::to_owned).into(),
        ..JobTerms::default()
    };
    session.call(AddJob { name, terms, paused: false })?;
    Ok(())
}
