//! What an operation declares about itself, and the one place where that is checked.

use std::{
    marker::PhantomData,
    mem,
    ops::{Deref, DerefMut},
};

use meshnode_error::Result;

use crate::{AccessError, Authority, Caller, Session};

/// One thing that meshnode can do. The value is its input.
pub trait Operation: Sized {
    /// The least authority that may call it.
    const AUTHORITY: Authority;
    /// What it does to the home.
    const EFFECT: Effect;
    /// How it treats its caller's stacks and privacy context. By default an operation of the owner's
    /// is refused in a context, so that a new one cannot leak by oversight.
    const SCOPING: Scoping = match Self::AUTHORITY {
        Authority::Agent => Scoping::StacksAndContext,
        Authority::Owner => Scoping::RefusedInContext,
    };
    /// Whom it may contact.
    const REACH: Reach = Reach::Household;
    /// What the user must agree to before one of meshnode's own models calls it.
    const CONSENT: Consent = match Self::EFFECT {
        Effect::Reads | Effect::ReadsAndRecords => Consent::NotNeeded,
        Effect::Adds | Effect::Changes => Consent::ToChangeMemory,
    };

    /// Its result.
    type Output;

    /// Does the work. Only [`Session::call`] can make the [`Checked`] session that this takes.
    fn run(self, session: &mut Checked<Self>) -> Result<Self::Output>;

    /// Has an operation whose effect is [`Effect::ReadsAndRecords`] only read.
    fn record_nothing(&mut self) {}
}

/// What an operation does to the home.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Nothing.
    Reads,
    /// It reads, and also leaves a record, unless it is told to [record nothing](Operation::record_nothing).
    ReadsAndRecords,
    /// It only adds to the home.
    Adds,
    /// It changes, hides or removes what is there.
    Changes,
}

impl Effect {
    /// Whether such an operation can run without changing the home.
    pub fn can_only_read(self) -> bool {
        matches!(self, Self::Reads | Self::ReadsAndRecords)
    }
}

/// How an operation treats its caller's stacks and privacy context.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scoping {
    /// It keeps to both, or passes them on to what it makes.
    StacksAndContext,
    /// It keeps to the context, and has no use for stacks.
    Context,
    /// It looks after the device, and gives out nothing that a context hides.
    RevealsNothing,
    /// It gives out what no context can filter, so it is refused in one.
    RefusedInContext,
    /// It gives the whole household away, so it is refused in a context and with stacks named.
    WholeHousehold,
}

/// Whom an operation may contact.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Only the household's own devices and backends.
    Household,
    /// A machine outside the household.
    Outside,
    /// A language model, which may be outside, and may take minutes to answer.
    Model,
}

/// What the user must agree to before a model calls an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    /// Nothing, since the operation only reads.
    NotNeeded,
    /// A change to the memory.
    ToChangeMemory,
    /// A change to jobs or scripts. Any agent can read those, so local-only text could leak there.
    ToChangeJobs,
}

/// The constants of an [`Operation`], as a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Declaration {
    /// See [`Operation::AUTHORITY`].
    pub authority: Authority,
    /// See [`Operation::EFFECT`].
    pub effect: Effect,
    /// See [`Operation::SCOPING`].
    pub scoping: Scoping,
    /// See [`Operation::REACH`].
    pub reach: Reach,
    /// See [`Operation::CONSENT`].
    pub consent: Consent,
}

impl Declaration {
    /// What the operation `O` declares.
    pub const fn of<O: Operation>() -> Self {
        Self {
            authority: O::AUTHORITY,
            effect: O::EFFECT,
            scoping: O::SCOPING,
            reach: O::REACH,
            consent: O::CONSENT,
        }
    }

    /// Fails unless `caller` may call the operation.
    pub fn check(&self, caller: &Caller) -> Result<(), AccessError> {
        if caller.is_read_only && !self.effect.can_only_read() {
            return Err(AccessError::ReadOnly);
        }
        if self.authority == Authority::Owner {
            caller.require_owner()?;
        }
        match self.scoping {
            Scoping::RefusedInContext | Scoping::WholeHousehold => caller.require_no_context(),
            Scoping::StacksAndContext | Scoping::Context | Scoping::RevealsNothing => Ok(()),
        }
    }
}

/// A session whose caller has been checked against the operation `O`. Use it as a [`Session`].
pub struct Checked<'a, O> {
    session: &'a mut Session,
    operation: PhantomData<O>,
}

impl<O> Deref for Checked<'_, O> {
    type Target = Session;

    fn deref(&self) -> &Session {
        self.session
    }
}

impl<O> DerefMut for Checked<'_, O> {
    fn deref_mut(&mut self) -> &mut Session {
        self.session
    }
}

/// How many items a limit has cut from a list.
#[derive(Default)]
pub(crate) struct LeftOut {
    by_running_operation: usize,
    by_last_operation: usize,
}

impl Session {
    /// Runs `operation`, if the caller may.
    pub fn call<O: Operation>(&mut self, mut operation: O) -> Result<O::Output> {
        Declaration::of::<O>().check(self.caller())?;
        if self.caller().is_read_only {
            operation.record_nothing();
        }
        // An operation may call others, whose lists are not its own.
        let outer = mem::take(&mut self.left_out.by_running_operation);
        let output = operation.run(&mut Checked { session: self, operation: PhantomData });
        self.left_out.by_last_operation = self.left_out.by_running_operation;
        self.left_out.by_running_operation = outer;
        output
    }

    /// How many items the latest call left out of its list, because of its limit. It says so once.
    pub fn take_left_out(&mut self) -> usize {
        mem::take(&mut self.left_out.by_last_operation)
    }

    /// Notes that the running operation leaves `count` items out of its list.
    pub fn leave_out(&mut self, count: usize) {
        self.left_out.by_running_operation = count;
    }

    /// Keeps the first `limit` items of `all`, and notes the remaining items as left out.
    pub fn keep_first<T>(&mut self, limit: usize, mut all: Vec<T>) -> Vec<T> {
        self.leave_out(all.len().saturating_sub(limit));
        all.truncate(limit);
        all
    }

    /// Keeps the last `limit` items of `all`, and notes the earlier items as left out.
    pub fn keep_last<T>(&mut self, limit: usize, mut all: Vec<T>) -> Vec<T> {
        let earlier = all.len().saturating_sub(limit);
        self.leave_out(earlier);
        all.split_off(earlier)
    }
}

#[cfg(test)]
mod tests {
    use meshnode_store::Home;

    use super::*;
    use crate::{Config, Domains};

    struct Destroy;

    impl Operation for Destroy {
        const AUTHORITY: Authority = Authority::Owner;
        const EFFECT: Effect = Effect::Changes;
        type Output = ();

        fn run(self, _: &mut Checked<Self>) -> Result<()> {
            Ok(())
        }
    }

    /// An agent's operation that tries to have the owner's run. Gives whether it would record.
    struct Look {
        records: bool,
        destroys: bool,
    }

    impl Operation for Look {
        const AUTHORITY: Authority = Authority::Agent;
        const EFFECT: Effect = Effect::ReadsAndRecords;
        type Output = bool;

        fn run(self, session: &mut Checked<Self>) -> Result<bool> {
            if self.destroys {
                session.call(Destroy)?;
            }
            Ok(self.records)
        }

        fn record_nothing(&mut self) {
            self.records = false;
        }
    }

    fn owner() -> Caller {
        Caller::owner("test", &Config::default())
    }

    fn session(caller: Caller) -> Session {
        let domains = Domains { registry: Default::default, hold_back_copies: |_, _| Ok(()) };
        Session::new(Home::new("unused"), Config::default(), caller, domains)
    }

    #[test]
    fn an_agent_cannot_reach_the_owner_s_operation_even_through_another() {
        let mut agent = session(Caller { authority: Authority::Agent, ..owner() });
        let direct = agent.call(Destroy).unwrap_err();
        assert!(matches!(direct.find(), Some(AccessError::OwnerOnly)));
        let nested = agent.call(Look { records: true, destroys: true }).unwrap_err();
        assert!(matches!(nested.find(), Some(AccessError::OwnerOnly)));
    }

    #[test]
    fn an_owner_s_operation_is_refused_in_a_context_by_default() {
        session(owner()).call(Destroy).unwrap();
        let mut at_work = session(Caller { context: Some("work".into()), ..owner() });
        let error = at_work.call(Destroy).unwrap_err();
        assert!(matches!(error.find(), Some(AccessError::InContext(_))));
    }

    #[test]
    fn a_read_only_caller_changes_and_records_nothing() {
        let mut reader = session(Caller { is_read_only: true, ..owner() });
        assert!(matches!(reader.call(Destroy).unwrap_err().find(), Some(AccessError::ReadOnly)));
        assert!(!reader.call(Look { records: true, destroys: false }).unwrap());
    }

    #[test]
    fn acting_as_another_caller_leaves_the_session_s_own() {
        let mut session = session(owner());
        let agent = Caller { authority: Authority::Agent, ..owner() };
        assert!(session.acting_as(agent, |agent| agent.call(Destroy)).is_err());
        session.call(Destroy).unwrap();
    }
}
