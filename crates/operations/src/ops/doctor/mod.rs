//! Looking over a home, mending what can be mended, and telling the owner of the rest.
//!
//! [`Doctor`] runs every check in full. The daemon's [`Rounds`] run the same checks regularly, but
//! read only a part of the log each time.

mod alarms;
mod check;
mod household;
mod lapses;
mod log;
mod machine;
mod models;
mod places;

use std::collections::{BTreeMap, BTreeSet};

pub use alarms::*;
pub(crate) use alarms::{UPGRADE_ALARM, alarms};
pub use check::*;
use check::{Findings, with_hint};
pub(crate) use lapses::{Lapse, lapses};
use meshnode_error::{Error, Result};
use meshnode_identity::Alarm;
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation, Session};
use meshnode_store::{Error as StoreError, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::control;

/// A check's name, what it says if all is well, and the function that carries it out.
type Step = (&'static str, &'static str, fn(&mut Checkup, &mut Findings) -> Result<()>);

/// The checks that need no log.
const MACHINE_CHECKS: [Step; 3] = [
    ("directories", "only you can read the home", machine::directories),
    ("config", "the settings are valid", machine::config),
    ("disk", "there is room", machine::disk),
];

/// The checks that need a sound log. `daemon` is last, since it reports what the others have left.
const HOME_CHECKS: [Step; 11] = [
    ("housekeeping", "there is nothing to prune", machine::housekeeping),
    ("backends", "each can be reached, and this device's seeds are whole", places::backends),
    ("inbox", "it can be read, as can the folders that are shared with contacts", places::inbox),
    ("watcher", "changes to files are noticed", places::watcher),
    ("vaults", "none is stale", places::vaults),
    ("clock", "no device's events come from the future", household::clock),
    ("forks", "no key is in use in two homes", household::forks),
    ("devices", "none has lacked news for a week", household::devices),
    ("jobs", "those that are approved here can run", household::jobs),
    ("models", "nothing is wrong with those that were added", models::check),
    ("daemon", "none of its parts is down", household::daemon),
];

/// Checks the whole home, and mends what it can.
pub struct Doctor;

/// What the doctor found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Examined {
    /// Whether nothing is still broken on this device.
    pub ok: bool,
    /// This device's checks.
    pub checks: Vec<Check>,
    /// What is broken on the other devices.
    pub elsewhere: Vec<AlarmEntry>,
}

impl Operation for Doctor {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Examined;

    fn run(self, session: &mut Checked<Self>) -> Result<Examined> {
        let daemon_problems = match control::status(&session.home) {
            Ok(running) => running.map(|daemon| daemon.problems).unwrap_or_default(),
            Err(error) => [("control".to_owned(), error.to_string())].into(),
        };
        let mut checkup = Checkup::new(session, daemon_problems);
        checkup.run(None)?;
        // What keeps an alarm from being written is among the checks.
        let _ = checkup.update_alarms(|_| true);
        let checks = checkup.checks;

        let mut elsewhere = session.read(alarms).unwrap_or_default();
        elsewhere.retain(|alarm| {
            !alarm.is_own && checks.iter().all(|check| check.detail != alarm.detail)
        });
        Ok(Examined { ok: !checks.iter().any(Check::is_broken), checks, elsewhere })
    }
}

/// The daemon's regular checks, with what it keeps from one pass to the next.
///
/// The daemon's caller may have a privacy context, so a pass must call no operation that a context
/// refuses.
#[derive(Default)]
pub struct Rounds {
    patrol: log::Patrol,
    /// The checks that the last pass found broken.
    broken: BTreeSet<&'static str>,
}

impl Rounds {
    /// Makes one pass, and returns what it fixed or newly found broken. An alarm is raised only for
    /// what the pass before found broken too. `problems` says why each part of the daemon is down.
    pub fn pass(
        &mut self,
        session: &mut Session,
        problems: BTreeMap<String, String>,
    ) -> Result<Vec<Check>> {
        let mut checkup = Checkup { is_routine: true, ..Checkup::new(session, problems) };
        checkup.run(Some(&mut self.patrol))?;
        if let Err(error) = checkup.update_alarms(|name| self.broken.contains(name))
            && !is_unwritable(&error)
        {
            return Err(error);
        }
        let mut checks = checkup.checks;
        let broken = checks.iter().filter(|check| check.is_broken()).map(|check| check.name);
        let broken_before = std::mem::replace(&mut self.broken, broken.collect());
        checks.retain(|check| match check.state {
            Health::Ok => false,
            Health::Fixed => true,
            Health::Broken => !broken_before.contains(check.name),
        });
        Ok(checks)
    }
}

/// Whether `error` says that the home can take no event at present, and so no alarm.
fn is_unwritable(error: &Error) -> bool {
    matches!(
        error.find(),
        Some(StoreError::Removed | StoreError::Damaged(_) | StoreError::DiskFull)
    )
}

/// One run through the checks.
struct Checkup<'a> {
    session: &'a mut Session,
    /// When it began.
    now: Time,
    /// Whether it is one of the daemon's passes.
    is_routine: bool,
    /// Why each of the daemon's parts that is down has failed. A check removes those that it reports.
    daemon_problems: BTreeMap<String, String>,
    /// The results so far.
    checks: Vec<Check>,
}

impl<'a> Checkup<'a> {
    fn new(session: &'a mut Session, daemon_problems: BTreeMap<String, String>) -> Self {
        let now = session.ambient.now();
        Self { session, now, is_routine: false, daemon_problems, checks: Vec::new() }
    }

    fn has_daemon(&self) -> bool {
        self.is_routine || control::is_running(&self.session.home)
    }

    fn run(&mut self, patrol: Option<&mut log::Patrol>) -> Result<()> {
        if !self.session.home.exists() {
            // This fails, with the error that says best why there is no home.
            self.session.store()?;
        }
        self.run_steps(&MACHINE_CHECKS);
        // With a damaged log, the other checks would only say so again.
        if log::check(self, patrol)? {
            self.run_steps(&HOME_CHECKS);
        }
        Ok(())
    }

    fn run_steps(&mut self, steps: &[Step]) {
        for (name, if_well, check) in steps {
            let mut findings = Findings::default();
            if let Err(error) = check(self, &mut findings) {
                findings.broken.push(with_hint(&error));
            }
            self.checks.push(findings.into_check(name, if_well));
        }
    }

    /// Clears the alarms of the sound checks, and raises those of the broken ones that `is_confirmed`
    /// accepts by name.
    fn update_alarms(&mut self, is_confirmed: impl Fn(&str) -> bool) -> Result<()> {
        for check in &self.checks {
            if check.is_broken() && !is_confirmed(check.name) {
                continue;
            }
            let trouble = check.is_broken().then_some(check.detail.as_str());
            let is_outdated =
                |view: &View| Ok(Alarm::is_outdated(view, check.name, trouble, self.now)?);
            // Reading first spares most passes the write lock.
            if self.session.read(is_outdated)? {
                self.session.write(|writer| {
                    if is_outdated(writer)? {
                        Alarm::set(writer, check.name, trouble)?;
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }
}
