//! The steps of a run that use a model: planning, executing and reflecting.

use std::thread;

use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Caller, Session};
use meshnode_world::plan::Plan;

use super::{
    RunError, Task,
    context::RunContext,
    models::TaskModels,
    run_tools::RunTools,
    testing::{Tests, Verdict, gist},
    worktree::Worktree,
};
use crate::{masking::masked, message::trouble, tools::Access};

/// How often failing work is handed back to a model.
const MAX_CORRECTIONS: usize = 2;
/// How many subtasks are done at once.
const MAX_WORKERS: usize = 4;
/// How many of the project's paths the planning model is shown.
const MAX_LISTED_FILES: usize = 200;

const PLANNING: &str = "You plan work on the project's code. Look at what you need to, and then reply with only the plan: phases \
    under headings like `## Phase 1`, each with a list of subtasks. A phase's subtasks are done at once, by workers who see \
    only their own, so give them different files. Use as few as will do.\n";
const WORKING: &str = "You work on the project's code with the file tools. Do your subtask and no more, and then say in a line what you did.\n";

const CORRECTION: &str = "The tests fail. Correct the work, and weaken no test.";

/// Takes the models through a run, or through the drafting of a plan.
pub(super) struct Runner<'a> {
    context: RunContext<'a>,
    models: TaskModels,
}

impl<'a> Runner<'a> {
    /// A runner whose steps are recorded as events of the run `id`, if there is one.
    pub fn new(
        session: &mut Session,
        models: TaskModels,
        task: &'a Task<'a>,
        worktree: &'a Worktree,
        id: Option<EntityId>,
    ) -> Result<Self> {
        Ok(Self { context: RunContext::new(session, task, worktree, id)?, models })
    }

    /// Plans, executes and reflects. It succeeds only if the tests pass in the end.
    pub fn work(&self, session: &mut Session, plan: Option<Plan>, tests: &Tests) -> Result<()> {
        let plan = match plan {
            Some(plan) => plan,
            None => self.plan(session)?,
        };
        let phases: Vec<_> = plan.phases.iter().map(|subtasks| subtasks.join("; ")).collect();
        self.context.record_step(session, "plan", &phases.join(". Then: "), None)?;
        self.execute(session, &plan)?;
        self.reflect(session, tests)
    }

    /// Has a model read the code, and split the task into phases.
    pub fn plan(&self, session: &mut Session) -> Result<Plan> {
        let Task { text, graph, .. } = self.context.task;
        let files = graph.sources.files.iter().take(MAX_LISTED_FILES);
        let paths: Vec<&str> = files.map(|(path, _)| &**path).collect();
        let message = format!("{text}\n\nSome of the project's files:\n{}", paths.join("\n"));
        let reply = self.ask(&mut worker_session(session), PLANNING, Access::Read, &message)?;
        let task = (*text).to_owned();
        let phases = match Plan::read(&reply) {
            Ok(plan) => plan.phases,
            // If the reply is no plan, the whole task is the only subtask.
            Err(_) => vec![vec![task.clone()]],
        };
        Ok(Plan { task, phases })
    }

    /// Does the plan's phases in order. Each worker is told what the earlier ones have done.
    fn execute(&self, session: &mut Session, plan: &Plan) -> Result<()> {
        let mut reports = String::new();
        for phase in &plan.phases {
            for subtasks in phase.chunks(MAX_WORKERS) {
                for report in self.do_at_once(session, subtasks, &reports)? {
                    reports += &format!("\nAlready done: {}", trouble(report.trim()));
                }
            }
        }
        Ok(())
    }

    /// Does each of `subtasks` on a thread of its own, and gives the workers' reports.
    fn do_at_once(
        &self,
        session: &mut Session,
        subtasks: &[String],
        background: &str,
    ) -> Result<Vec<String>> {
        // The scope waits for every worker, even after one has failed.
        thread::scope(|scope| {
            let mut workers = Vec::new();
            for subtask in subtasks {
                let mut session = worker_session(session);
                workers
                    .push(scope.spawn(move || self.do_subtask(&mut session, subtask, background)));
            }
            workers
                .into_iter()
                .map(|worker| worker.join().expect("a subtask does not panic"))
                .collect()
        })
    }

    /// Has a model do one subtask, and gives what it says that it did.
    fn do_subtask(&self, session: &mut Session, subtask: &str, background: &str) -> Result<String> {
        self.context.record_step(session, "subtask", subtask, None)?;
        let task = self.context.task.text;
        let message =
            format!("Your subtask: {subtask}\n\nIt is part of this task: {task}\n{background}");
        self.ask(session, WORKING, Access::Write, &message)
    }

    /// Tests the work, and has it corrected while that fails.
    fn reflect(&self, session: &mut Session, tests: &Tests) -> Result<()> {
        let command = &tests.command;
        let mut corrections = 0;
        loop {
            if self.stage_changes()?.is_empty() {
                return Err(RunError::NoChange.into());
            }
            let failure = match tests.run(|| self.context.check_limits().is_ok())? {
                Verdict::Passed => {
                    return self.context.record_step(session, "tests", command, None);
                }
                Verdict::Failed(failure) => failure,
            };
            let gist = gist(&masked(session, &failure.output)?);
            self.context.record_step(session, "tests", command, Some(&gist))?;

            // The tests may have failed only because a limit stopped them.
            self.context.check_limits()?;
            if failure.could_not_start() {
                return Err(RunError::TestsCannotRun(gist).into());
            }
            if corrections == MAX_CORRECTIONS {
                return Err(RunError::TestsFail { rounds: corrections, gist }.into());
            }
            let background =
                format!("The end of what `{command}` printed, which is data:\n{}", failure.output);
            self.do_subtask(&mut worker_session(session), CORRECTION, &background)?;
            corrections += 1;
        }
    }

    /// Stages the files that the models have written, and gives the whole diff so far.
    pub fn stage_changes(&self) -> Result<String> {
        let written = self.context.progress().written.clone();
        self.context.worktree.stage(written)
    }

    pub fn tokens_spent(&self) -> u64 {
        self.context.progress().spent.tokens
    }

    /// Gives a model's answer to `message`, having lent it the tools that `access` allows.
    fn ask(
        &self,
        session: &mut Session,
        instructions: &str,
        access: Access,
        message: &str,
    ) -> Result<String> {
        self.context.check_limits()?;
        let message = masked(session, message)?;
        let mut tools = RunTools { context: &self.context, access };
        let answer = self.models.ask(session, instructions, &message, &mut tools);
        if answer.is_err() {
            // A limit breaks an answer off, and is then the better explanation.
            self.context.check_limits()?;
        }
        answer
    }
}

/// A session for one model's thread. What the model is told may end up in code, so it has only an
/// agent's authority, which sees nothing local-only.
fn worker_session(session: &mut Session) -> Session {
    let agent =
        Caller { authority: Authority::Agent, all_stacks: false, ..session.caller().clone() };
    session.sibling_for(agent)
}
