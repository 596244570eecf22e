//! Telling which project a checkout is, and this device's terms for working on it.

use std::{collections::BTreeSet, path::Path};

use meshnode_error::{Noun, Result};
use meshnode_memory::{Stack, timestamp};
use meshnode_proto::{EntityId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_store::View;
use meshnode_world::{
    git::Checkout,
    project::{Change, Project},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Legacy, ops};

const SPACE: &str = "projects";

/// What the owner has said of a project on this device. It is never synced, since it decides what runs here.
#[derive(Default, Serialize, JsonSchema, Deserialize)]
pub(crate) struct Terms {
    pub test: Option<String>,
    pub is_autonomous: bool,
}

impl Terms {
    pub fn of(view: &View, project: EntityId) -> Result<Self> {
        Ok(view.local(SPACE, &project.to_string())?.unwrap_or_default())
    }
}

fn folder_mark(view: &View, folder: &Path) -> String {
    format!("folder:{}:{}", view.device.short(), folder.display())
}

/// The project that `checkout` is, if it is one, and what that can be known by, best first.
pub(super) fn identify(
    view: &View,
    checkout: &Checkout,
) -> Result<(Option<EntityId>, Vec<String>)> {
    let (all, folder) = (view.all::<Project>()?, folder_mark(view, &checkout.top));
    let with = |mark: &String, unless: &str| {
        let is_it = |it: &Project| {
            it.marks.contains(mark) && it.marks.iter().all(|other| !other.starts_with(unless))
        };
        all.iter().find(|(_, it)| is_it(it)).map(|(id, _)| *id)
    };
    // A clone of a folder has that for its origin.
    let origin =
        meshnode_session::project::repository(&checkout.top).filter(|it| !it.starts_with("git:/"));
    if let Some(id) = origin.as_ref().and_then(|it| with(it, "-")) {
        return Ok((Some(id), origin.into_iter().chain([folder]).collect()));
    }
    // Two repositories that were made from one template share their first commit.
    let root = checkout.root_commit().map(|it| format!("commit:{it}"));
    let found = root
        .as_ref()
        .and_then(|it| with(it, if origin.is_some() { "git:" } else { "-" }))
        .or_else(|| with(&folder, "commit:"));
    Ok((found, origin.into_iter().chain(root).chain([folder]).collect()))
}

/// The project that `directory` is in.
pub(super) fn at_hand(view: &View, directory: Option<&Path>) -> Result<(EntityId, Checkout)> {
    let all = Project::all(view)?;
    let none = || Legacy::NoProject(all.iter().map(|(_, it)| it.name.clone()).collect());
    let mut checkout = Checkout::around(directory.ok_or_else(none)?)?;
    let is_known =
        |folder: &&Path| all.iter().any(|(_, it)| it.marks.contains(&folder_mark(view, folder)));
    if checkout.branch.is_empty()
        && let Some(top) = checkout.top.ancestors().find(is_known)
    {
        checkout = Checkout::around(top)?;
    }
    Ok((
        identify(view, &checkout)?
            .0
            .filter(|id| all.iter().any(|(other, _)| other == id))
            .ok_or_else(none)?,
        checkout,
    ))
}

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
    /// The command that tests it on this device, if that was set.
    pub test: Option<String>,
    /// Whether goals may run unasked on this device.
    pub autonomy: bool,
}

impl ProjectEntry {
    pub(super) fn of(view: &View, agent: EntityId, (id, it): (EntityId, Project)) -> Result<Self> {
        let marks = BTreeSet::from_iter(it.marks.iter().map(|mark| {
            mark.strip_prefix("folder:")
                .and_then(|it| it.split_once(':'))
                .map_or(&**mark, |it| it.1)
                .to_owned()
        }));
        let (stack, terms) = (
            Stack::of(view, agent)?
                .into_iter()
                .find(|(_, stack)| !stack.projects.is_disjoint(&marks)),
            Terms::of(view, id)?,
        );
        Ok(Self {
            name: it.name,
            repository: marks.iter().find_map(|mark| Some(mark.strip_prefix("git:")?.to_owned())),
            changed: it.branches.values().max().copied(),
            branches: it.branches.into_keys().filter(|name| !name.is_empty()).collect(),
            stack: stack.map(|(_, stack)| stack.name),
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
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Vec<ProjectEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ProjectEntry>> {
        let wish = session.scope_request();
        session.read(|view| {
            Project::all(view)?
                .into_iter()
                .map(|it| ProjectEntry::of(view, wish.scope(view)?.lens.agent, it))
                .collect()
        })
    }
}

/// Takes a project off the list. Its map stays in the log, and another scan brings it back.
#[derive(Debug, clap::Args)]
pub struct RemoveProject {
    /// Its name
    pub name: String,
}

impl Operation for RemoveProject {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = ProjectEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ProjectEntry> {
        let wish = session.scope_request();
        session.write(|writer| {
            let it = Noun::new("project").added_by("world scan").find(
                &self.name,
                Project::all(writer)?,
                |(_, it)| &it.name,
            )?;
            writer.commit(it.0, &Change::Removed)?;
            ProjectEntry::of(writer, wish.scope(writer)?.lens.agent, it)
        })
    }
}

/// Sets this device's terms for the project at hand.
#[derive(Debug, clap::Args)]
pub struct SetProject {
    /// The shell command that tests it
    #[arg(long, value_name = "COMMAND")]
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
        let (wish, directory) = (session.scope_request(), session.caller().directory.clone());
        let (id, checkout) = session.read(|view| at_hand(view, directory.as_deref()))?;
        let name =
            format!("goals-{}-{}", id.short(), session.read(|view| Ok(view.device.short()))?);
        if self.autonomy == Some(true)
            && session.call(ops::Jobs)?.iter().all(|job| job.name != name)
        {
            let command = [
                &meshnode_store::own_program()?.display().to_string(),
                "--yes",
                "world",
                "run",
                "--earned",
            ]
            .map(str::to_owned)
            .into();
            let terms = ops::Terms {
                cron: Some("@hourly".to_owned()),
                dir: Some(checkout.top.display().to_string()),
                command,
                ..Default::default()
            };
            session.call(ops::AddJob { name, terms, paused: false })?;
        }
        session.write(|writer| {
            let old = Terms::of(writer, id)?;
            let terms = Terms {
                test: self.test.or(old.test).filter(|it| !it.trim().is_empty()),
                is_autonomous: self.autonomy.unwrap_or(old.is_autonomous),
            };
            writer.put_local(SPACE, &id.to_string(), &terms)?;
            ProjectEntry::of(
                writer,
                wish.scope(writer)?.lens.agent,
                (id, writer.state(id)?.unwrap_or_default()),
            )
        })
    }
}
