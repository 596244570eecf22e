//! Bringing in memories and jobs from files.

use std::{
    fs::File,
    io::{self, Read},
    path::{self, Path, PathBuf},
};

use meshnode_error::Result;
use meshnode_identity::{Agent, persona::Persona};
use meshnode_jobs::import::MAX_BYTES;
use meshnode_memory::{
    Lens,
    import::{self, Options, Report},
};
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session, Stage, enrol};
use meshnode_store::{Error as StoreError, View};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::{identity::moving::import_skcapstone, jobs::import_jobs};

/// The longest file that can be one of jobs.
const MAX_JOBS_BYTES: u64 = MAX_BYTES as u64;

/// Imports JSON Lines, Markdown, another program's memories, or jobs.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Import {
    /// The file or folder; `-` reads standard input
    #[schemars(extend("x-path" = true))]
    pub path: PathBuf,
    /// Report what would happen, and change nothing
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
    /// Keep what looks like a credential as it is
    #[arg(long)]
    #[serde(default)]
    pub unmasked: bool,
    /// Whether everything goes to the caller's stack, even if the source names its own.
    #[arg(skip)]
    #[serde(skip)]
    pub one_stack: bool,
}

/// The id that the agent called `name` has or would have, and whether it exists.
fn find_agent(view: &View, name: &str) -> meshnode_store::Result<(EntityId, bool)> {
    let id = Agent::id(view, name);
    Ok((id, view.state::<Agent>(id)?.is_some()))
}

/// Makes the agents that an export has named, and lends them the stacks that it says they use.
fn bring_agents(session: &mut Session, report: &Report) -> Result<()> {
    if report.agents.is_empty() && report.loans.is_empty() {
        return Ok(());
    }
    session.store()?.write("import", |writer| {
        for name in &report.agents {
            enrol(writer, name)?;
        }
        for (stack, borrower) in &report.loans {
            let borrower = enrol(writer, borrower)?;
            Persona::borrow(writer, borrower, *stack)?;
        }
        Ok(())
    })
}

impl Operation for Import {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = Report;

    fn run(self, session: &mut Checked<Self>) -> Result<Report> {
        let options = Options {
            dry_run: self.dry_run,
            one_stack: self.one_stack,
            unmasked: self.unmasked,
            find_agent: session.caller().agent.is_none().then_some(find_agent),
        };
        let mut report = self.read(session, options)?;
        if !self.dry_run {
            bring_agents(session, &report)?;
        }
        import_skcapstone(session, &self.path, options, &mut report)?;
        Ok(report)
    }
}

impl Import {
    /// Brings in the jobs or the memories at the path.
    fn read(&self, session: &mut Session, options: Options) -> Result<Report> {
        let lens = session.lens()?;
        if !self.dry_run {
            session.claim_home()?;
        }
        if self.path == Path::new("-") {
            return import_stream(session, &lens, options, io::stdin().lock());
        }

        // A folder of jobs has them in this file.
        let in_folder = self.path.join("jobs.json");
        let file = if in_folder.is_file() { &in_folder } else { &self.path };
        if let Ok(metadata) = file.metadata()
            && !metadata.is_dir()
            && metadata.len() <= MAX_JOBS_BYTES
            && !import::is_markdown(file)
        {
            let mut input = File::open(file).map_err(StoreError::at(file))?;
            // It may be a pipe, which cannot be opened a second time.
            if !metadata.is_file() {
                return import_stream(session, &lens, options, input);
            }
            let start = read_start(&mut input)?;
            let source = path::absolute(file)?;
            if let Some(report) = import_jobs(session, &start, Some(&source), options)? {
                return Ok(report);
            }
        }
        let (store, mut progress) = session.store_reporting(Stage::Importing)?;
        Ok(import::import_path(store, &lens, options, &self.path, &mut progress)?)
    }
}

/// Brings in the jobs or the memories of an `input` that can be read only once.
fn import_stream(
    session: &mut Session,
    lens: &Lens,
    options: Options,
    mut input: impl Read,
) -> Result<Report> {
    let start = read_start(&mut input)?;
    if let Some(report) = import_jobs(session, &start, None, options)? {
        return Ok(report);
    }
    Ok(import::import(session.store()?, lens, options, start.chain(input))?)
}

/// Reads enough of `input` to tell whether it is a file of jobs, and all of it if it is.
fn read_start(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(MAX_JOBS_BYTES + 1).read_to_end(&mut start)?;
    Ok(start)
}

/// An [`Import`] that keeps to its caller's stack, if the caller has one named.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ImportForCaller {
    #[serde(flatten)]
    import: Import,
}

impl Operation for ImportForCaller {
    const AUTHORITY: Authority = Import::AUTHORITY;
    const EFFECT: Effect = Import::EFFECT;
    const SCOPING: Scoping = Import::SCOPING;
    type Output = Report;

    fn run(self, session: &mut Checked<Self>) -> Result<Report> {
        let one_stack = session.caller().stack.is_some();
        session.call(Import { one_stack, ..self.import })
    }
}
