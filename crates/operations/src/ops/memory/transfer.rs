//! Memories in and out.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use meshnode_error::{Error, Result};
use meshnode_identity::{Agent, persona::Persona};
use meshnode_jobs::import::MAX_BYTES;
use meshnode_memory::{
    export,
    import::{self, Options, Report},
};
use meshnode_proto::EntityId;
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping, Session, Stage, When, scope,
};
use meshnode_store::{Error as StoreError, View, Writer};

/// Ends a transaction with nothing written.
enum Undone {
    AsAsked,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Undone {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// Runs `write`, and keeps what it wrote unless it is a `dry_run`.
pub(crate) fn write_unless(
    dry_run: bool,
    session: &mut Session,
    trigger: &str,
    write: impl FnOnce(&mut Writer) -> Result<()>,
) -> Result<()> {
    let written = session.store()?.write(trigger, |writer| {
        write(writer)?;
        if dry_run { Err(Undone::AsAsked) } else { Ok(()) }
    });
    if let Err(Undone::Failed(error)) = written { Err(error) } else { Ok(()) }
}

/// Imports JSON Lines, Markdown, another program's memories, or jobs.
#[derive(Debug, Default, clap::Args)]
pub struct Import {
    /// The file or folder; `-` reads standard input
    pub path: PathBuf,
    /// Report what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Keep what looks like a credential as it is
    #[arg(long)]
    pub unmasked: bool,
    /// Whether everything goes to the caller's stack, even if the source names its own.
    #[arg(skip)]
    pub one_stack: bool,
}

fn find_agent(view: &View, name: &str) -> meshnode_store::Result<(EntityId, bool)> {
    let id = Agent::id(view, name);
    Ok((id, view.state::<Agent>(id)?.is_some()))
}

/// Makes the agents that an export has named, and lends them the stacks that it says they use.
fn bring_agents(session: &mut Session, report: &Report) -> Result<()> {
    if report.agents.is_empty() && report.loans.is_empty() {
        return Ok(());
    }
    write_unless(false, session, "import", |writer| {
        for name in &report.agents {
            crate::ops::identity::enrol(writer, name)?;
        }
        for (stack, borrower) in &report.loans {
            let borrower = crate::ops::identity::enrol(writer, borrower)?;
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
        crate::ops::identity::moving::import_skcapstone(session, &self.path, options, &mut report)?;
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
        let jobs = Some(self.path.join("jobs.json")).filter(|file| file.is_file());
        let file = jobs.as_ref().unwrap_or(&self.path);
        let (about, is_stdin) = (file.metadata().ok(), self.path == Path::new("-"));
        let is_markdown = import::is_markdown(file);
        if is_stdin
            || about
                .as_ref()
                .is_some_and(|it| !it.is_dir() && it.len() <= MAX_BYTES as u64 && !is_markdown)
        {
            let mut input: Box<dyn Read> = match is_stdin {
                true => Box::new(io::stdin().lock()),
                false => Box::new(File::open(file).map_err(StoreError::at(file))?),
            };
            let (mut start, is_file) =
                (Vec::new(), !is_stdin && about.is_some_and(|it| it.is_file()));
            input.by_ref().take(MAX_BYTES as u64 + 1).read_to_end(&mut start)?;
            let source = is_file.then(|| std::path::absolute(file)).transpose()?;
            if let Some(report) =
                crate::ops::jobs::import_jobs(session, &start, source.as_deref(), options)?
            {
                return Ok(report);
            } else if !is_file {
                return Ok(import::import(session.store()?, &lens, options, start.chain(input))?);
            }
        }
        let (store, mut progress) = session.store_reporting(Stage::Importing)?;
        Ok(import::import_path(store, &lens, options, &self.path, &mut progress)?)
    }
}

/// Gives every memory, forgotten ones too, of every agent and stack unless some are named, as a line that
/// [`Import`] reads back.
pub struct Export<'a> {
    /// Export the memory as it was then.
    pub at: Option<When>,
    /// Takes each line, without its line end.
    pub sink: &'a mut dyn FnMut(String) -> io::Result<()>,
}

impl Operation for Export<'_> {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        let ties = session.read(scope::ties)?;
        let request = session.scope_request().widened();
        session.recall_at(request, self.at.as_ref(), None, |reader| {
            reader.each_record(|entry| {
                match reader.lens.stacks.contains(&entry.memory.stack) {
                    true => (self.sink)(export::line(reader, &ties, &entry)?).map_err(Error::from),
                    // It is only shared with this agent.
                    false => Ok(()),
                }
            })
        })
    }
}
