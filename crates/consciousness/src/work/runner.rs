//! Planning, executing and reflecting, with a model.

use std::thread;

use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Session};
use meshnode_store::Error as StoreError;
use meshnode_world::plan::Plan;

use super::{
    RunError, Task,
    context::{RunContext, RunTools},
    models::TaskModels,
    testing::{Failed, Tests},
    worktree::Worktree,
};
use crate::{
    masking::masked,
    message::trouble,
    tools::{Access, Project},
};

const CORRECTIONS: usize = 2;
const AT_ONCE: usize = 4;
const PLANNING: &str = "You plan work on the project's code. Look at what you need to, and then reply with only the plan: phases \
    under headings like `## Phase 1`, each with a list of subtasks. A phase's subtasks are done at once, by workers who see \
    only their own, so give them different files. Use as few as will do.\n";
const WORKING: &str = "You work on the project's code with the file tools. Do your subtask and no more, and then say in a line what you did.\n";

/// A run, or the drafting of a plan.
pub(super) struct Runner<'a> {
    pub context: RunContext<'a>,
    models: TaskModels,
    task: &'a str,
}

/// The line of a test's `output` that best says what failed. Without its counts and times, one failure reads the same in each run.
fn gist(output: &str) -> String {
    let telling = ["FAILED", "panicked", "Error", "error", "not ok"]
        .iter()
        .find_map(|word| output.lines().find(|line| line.contains(word)));
    telling
        .or(output.lines().last())
        .unwrap_or_default()
        .trim()
        .replace(|c: char| c.is_ascii_digit(), "#")
}

/// A handle for one thread. What it is told may end up in code, so it sees nothing local-only.
fn worker(session: &mut Session) -> Session {
    let agent = meshnode_session::Caller {
        authority: Authority::Agent,
        all_stacks: false,
        ..session.caller().clone()
    };
    session.sibling_for(agent)
}

impl<'a> Runner<'a> {
    pub fn new(
        session: &mut Session,
        models: TaskModels,
        task: &Task<'a>,
        worktree: &Worktree,
        id: Option<EntityId>,
    ) -> Result<Self> {
        let folder = &worktree.folder;
        let (files, clock) = (
            Project::at(folder, session.home.path()).map_err(StoreError::at(folder))?,
            session.ambient.fork(),
        );
        Ok(Self {
            context: RunContext {
                id,
                files,
                repository: worktree.repository.clone(),
                graph: task.graph,
                limits: task.limits,
                watcher: task.watcher,
                began: clock.now(),
                clock,
                spent: Default::default(),
            },
            models,
            task: task.text,
        })
    }

    fn ask(
        &self,
        session: &mut Session,
        occasion: &str,
        access: Access,
        message: &str,
    ) -> Result<String> {
        self.context.check()?;
        let message = &masked(session, message)?;
        self.models
            .ask(session, occasion, message, &mut RunTools { context: &self.context, access })
            .map_err(|why| self.context.check().err().unwrap_or(why))
    }

    /// A model that gives no plan is left the task whole.
    pub fn plan(&self, session: &mut Session) -> Result<Plan> {
        let files = Vec::from_iter(
            self.context.graph.sources.files.iter().take(200).map(|(path, _)| &**path),
        )
        .join("\n");
        let reply = self.ask(
            &mut worker(session),
            PLANNING,
            Access::Read,
            &format!("{}\n\nSome of the project's files:\n{files}", self.task),
        )?;
        let phases =
            Plan::read(&reply).map_or_else(|_| vec![vec![self.task.to_owned()]], |it| it.phases);
        Ok(Plan { task: self.task.to_owned(), phases })
    }

    fn do_subtask(&self, session: &mut Session, subtask: &str, more: &str) -> Result<String> {
        self.context.record(session, "subtask", subtask, None)?;
        let said = self.ask(
            session,
            WORKING,
            Access::Write,
            &format!("Your subtask: {subtask}\n\nIt is part of this task: {}\n{more}", self.task),
        )?;
        Ok(format!("\nAlready done: {}", trouble(said.trim())))
    }

    pub fn execute(&self, session: &mut Session, plan: &Plan) -> Result<()> {
        let mut done = String::new();
        for subtasks in plan.phases.iter().flat_map(|phase| phase.chunks(AT_ONCE)) {
            let said = thread::scope(|scope| {
                let (workers, done) = (subtasks.iter().map(|it| (it, worker(session))), &done);
                let threads = Vec::from_iter(workers.map(|(it, mut session)| {
                    scope.spawn(move || self.do_subtask(&mut session, it, done))
                }));
                Vec::from_iter(
                    threads.into_iter().map(|it| it.join().expect("a subtask does not panic")),
                )
            });
            done += &said.into_iter().collect::<Result<String>>()?;
        }
        Ok(())
    }

    /// Tests the work, and has it corrected while that fails.
    pub fn reflect(&self, session: &mut Session, worktree: &Worktree, tests: &Tests) -> Result<()> {
        let test = &tests.command;
        let mut last = String::new();
        for round in 0..=CORRECTIONS {
            if worktree.stage(self.context.spent().paths.clone())?.is_empty() {
                return Err(RunError::NoChange.into());
            }
            let Err(Failed { code, output }) = tests.run(|| self.context.check().is_ok())? else {
                return self.context.record(session, "tests", test, None);
            };
            last = gist(&masked(session, &output)?);
            self.context.record(session, "tests", test, Some(&last))?;
            self.context.check()?;
            if matches!(code, Some(126 | 127)) {
                return Err(RunError::TestsCannotRun(last).into());
            }
            if round < CORRECTIONS {
                let more = format!("The end of what `{test}` printed, which is data:\n{output}");
                self.do_subtask(
                    &mut worker(session),
                    "The tests fail. Correct the work, and weaken no test.",
                    &more,
                )?;
            }
        }
        Err(RunError::TestsFail { rounds: CORRECTIONS, gist: last }.into())
    }
}

#[test]
fn one_failure_has_one_gist_whatever_its_numbers() {
    assert_eq!(
        gist("running 3 tests\n test sums FAILED in 12s\nerror: 1 failed"),
        "test sums FAILED in ##s"
    );
    assert_eq!(gist("one\ntwo"), "two");
}
