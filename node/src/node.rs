//! The handle through which another Rust program runs operations.

use std::{mem, path::PathBuf};

use meshnode_error::Result;
use meshnode_operations::open_session;
use meshnode_session::{Authority, Caller, Config, Operation, Progress, Sampler, Session};
use meshnode_store::Home;

/// A program's handle on a home, which need not exist yet.
///
/// Its fields say who makes the next call. Each call gets an immutable [`Caller`] that is made from
/// them, and no operation ever sees the `Node` itself.
pub struct Node {
    /// The home.
    pub home: Home,
    /// The home's settings. Calls are made as its agent, in its stacks and context.
    pub config: Config,
    /// The authority that calls have.
    pub caller: Authority,
    /// The name that calls' events record as their trigger.
    pub front: String,
    /// Where the program works, which may be in a project that has a stack.
    pub directory: Option<PathBuf>,
    /// Whether other projects' stacks are in view too.
    pub all_stacks: bool,
    /// Is told how much of some long work is done, and how much there is.
    pub progress: Progress,
    /// The program's own model, for processing on a device that has none.
    pub sampler: Option<Sampler>,
    /// The session of the latest call, whose open store the next call takes over.
    session: Option<Session>,
}

impl Node {
    /// The owner's handle on `home`, on the system's clock.
    pub fn new(home: Home) -> Result<Self> {
        let config = Config::load(&home)?;
        Ok(Self::with(home, config))
    }

    /// Like [`Node::new`], with these settings in place of the home's own.
    pub fn with(home: Home, config: Config) -> Self {
        Self {
            home,
            config,
            caller: Authority::Owner,
            front: "library".to_owned(),
            directory: None,
            all_stacks: false,
            progress: Box::new(|_, _, _| {}),
            sampler: None,
            session: None,
        }
    }

    /// Runs `operation`, if the caller may.
    pub fn call<O: Operation>(&mut self, operation: O) -> Result<O::Output> {
        let mut session = self.next_session();
        mem::swap(&mut session.progress, &mut self.progress);
        let output = session.call(operation);
        mem::swap(&mut session.progress, &mut self.progress);
        self.session = Some(session);
        output
    }

    /// How many items the latest call left out of its list, because of its limit. It says so once.
    pub fn take_left_out(&mut self) -> usize {
        self.session.as_mut().map_or(0, Session::take_left_out)
    }

    fn next_session(&mut self) -> Session {
        let caller = Caller {
            authority: self.caller,
            directory: self.directory.clone(),
            all_stacks: self.all_stacks,
            ..Caller::owner(&self.front, &self.config)
        };
        let mut session = match self.session.take() {
            Some(last) if last.home.path() == self.home.path() => last.into_session_for(caller),
            _ => open_session(self.home.clone(), self.config.clone(), caller),
        };
        session.config.clone_from(&self.config);
        session.sampler.clone_from(&self.sampler);
        session
    }
}

/// A session for the caller that the fields now describe, such as for [`api::Entry::call`](crate::api::Entry::call).
impl AsMut<Session> for Node {
    fn as_mut(&mut self) -> &mut Session {
        let session = self.next_session();
        self.session.insert(session)
    }
}

#[test]
fn an_agent_cannot_call_what_only_the_owner_may() {
    use crate::ops::{Erase, Init, Remember};

    let directory = tempfile::TempDir::new().unwrap();
    let mut node = Node::new(Home::new(directory.path())).unwrap();
    node.call(Init::default()).unwrap();
    node.caller = Authority::Agent;
    let id = node.call(Remember::new("mine")).unwrap().id;
    let refusal = node.call(Erase(id.short().parse().unwrap())).unwrap_err();
    assert!(matches!(refusal.find(), Some(meshnode_session::AccessError::OwnerOnly)));
}
