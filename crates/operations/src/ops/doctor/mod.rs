//! Looking over a home, mending what can be mended, and telling the owner of the rest.

mod attempts;
mod household;
mod lapses;
mod log;
mod machine;
mod models;
mod places;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use attempts::Attempts;
pub(crate) use lapses::{Lapse, lapses};
use meshnode_error::{Error, Result};
use meshnode_identity::Alarm;
use meshnode_memory::timestamp;
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation, Session, names::Names};
use meshnode_store::{Error as StoreError, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::control;

/// In milliseconds, how long the daemon waits before it tries again to mend a log.
const BETWEEN_MENDS: i64 = 60 * 60 * 1000;

/// The alarm that tells the first release to upgrade. No later one shows it.
pub(crate) const UPGRADE_ALARM: &str = "upgrade";

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Nothing was wrong.
    Ok,
    /// Something was, and no longer is.
    Fixed,
    /// Something still is.
    Broken,
}

/// One check.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Check {
    /// Its name.
    pub name: &'static str,
    /// How it came out.
    pub state: Health,
    /// What was found, and if it is broken, what to do. Each finding has a line.
    pub detail: String,
}

/// What one check has found.
#[derive(Default)]
struct Findings {
    fixed: Vec<String>,
    broken: Vec<String>,
}

impl Findings {
    fn into_check(self, name: &'static str, if_well: &str) -> Check {
        let state = match (&self.broken[..], &self.fixed[..]) {
            ([], []) => return Check { name, state: Health::Ok, detail: if_well.to_owned() },
            ([], _) => Health::Fixed,
            _ => Health::Broken,
        };
        Check { name, state, detail: [self.broken, self.fixed].concat().join("\n") }
    }
}

/// A failure as one sentence, with what to do about it.
fn told(error: &Error) -> String {
    error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"))
}

/// One look at a home.
struct Visit<'a> {
    session: &'a mut Session,
    now: Time,
    /// Whether it is one of the daemon's, which reads only a part of the log.
    is_routine: bool,
    /// Why each of the daemon's parts that is down has failed.
    problems: BTreeMap<String, String>,
    checks: Vec<Check>,
}

type Examine = fn(&mut Visit, &mut Findings) -> Result<()>;

/// The checks that need no log, each with what it says if all is well.
const OF_THE_MACHINE: [(&str, &str, Examine); 3] = [
    ("directories", "only you can read the home", machine::directories),
    ("config", "the settings are valid", machine::config),
    ("disk", "there is room", machine::disk),
];
const OF_THE_HOME: [(&str, &str, Examine); 11] = [
    ("housekeeping", "there is nothing to prune", machine::housekeeping),
    ("backends", "each can be reached, and this device's seeds are whole", places::backends),
    ("inbox", "it can be read, as can the folders that are shared with contacts", places::inbox),
    ("watcher", "changes to files are noticed", places::watcher),
    ("vaults", "none is stale", places::vaults),
    ("clock", "no device's events come from the future", household::clock),
    ("forks", "no key is in use in two homes", household::forks),
    ("devices", "none has lacked news for a week", household::devices),
    ("jobs", "those that are approved here can run", household::jobs),
    ("models", "nothing is wrong with those that were added", models::examine),
    ("daemon", "none of its parts is down", household::daemon),
];

impl Visit<'_> {
    fn examine(&mut self, checks: &[(&'static str, &str, Examine)]) {
        for (name, if_well, examine) in checks {
            let mut findings = Findings::default();
            if let Err(error) = examine(self, &mut findings) {
                findings.broken.push(told(&error));
            }
            self.checks.push(findings.into_check(name, if_well));
        }
    }

    fn examine_all(&mut self, patrol: Option<&mut log::Patrol>) -> Result<()> {
        if !self.session.home.exists() {
            self.session.store()?;
        }
        self.examine(&OF_THE_MACHINE);
        // With a damaged log, the other checks would only say so again.
        if log::examine(self, patrol)? {
            self.examine(&OF_THE_HOME);
        }
        Ok(())
    }

    /// Raises the alarms of the broken checks that `stay`, and clears those of the sound ones.
    fn raise(&mut self, stay: impl Fn(&str) -> bool) -> Result<()> {
        for check in &self.checks {
            let trouble = (check.state == Health::Broken).then_some(&*check.detail);
            let is_due = |view: &View| Ok(Alarm::is_outdated(view, check.name, trouble, self.now)?);
            if (trouble.is_none() || stay(check.name)) && self.session.read(is_due)? {
                self.session.write(|writer| match is_due(writer)? {
                    true => Ok(Alarm::set(writer, check.name, trouble)?),
                    false => Ok(()),
                })?;
            }
        }
        Ok(())
    }
}

/// What another device's doctor could not mend.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AlarmEntry {
    /// The device's name.
    pub device: String,
    /// The check's.
    pub check: String,
    /// What is wrong, and what to do there.
    pub detail: String,
    /// When it was raised.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub since: Time,
    /// Whether the device is this one.
    #[serde(skip)]
    is_own: bool,
}

/// The household's alarms. One that several devices have raised in the same words is given once.
pub(crate) fn alarms(view: &View) -> Result<Vec<AlarmEntry>> {
    let (names, mut said) = (Names::of(view)?, BTreeSet::new());
    let entry = |Alarm { device, check, trouble, time }| AlarmEntry {
        device: names.get(device),
        check,
        detail: trouble.unwrap_or_default(),
        since: time,
        is_own: device == view.device,
    };
    let is_news = |it: &AlarmEntry| {
        !["devices", "forks"].contains(&&*it.check) || said.insert(it.detail.clone())
    };
    let raised = Alarm::raised(view)?.into_iter().filter(|alarm| alarm.check != UPGRADE_ALARM);
    Ok(raised.map(entry).filter(is_news).collect())
}

/// Checks the whole home, and mends what it can.
pub struct Doctor;

/// What the doctor found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Examined {
    /// Whether nothing is still broken on this device.
    pub ok: bool,
    /// This device's checks.
    pub checks: Vec<Check>,
    /// What is broken on the others.
    pub elsewhere: Vec<AlarmEntry>,
}

impl Operation for Doctor {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Examined;

    fn run(self, session: &mut Checked<Self>) -> Result<Examined> {
        let problems = match control::status(&session.home) {
            Ok(running) => running.map(|it| it.problems).unwrap_or_default(),
            Err(error) => [("control".to_owned(), error.to_string())].into(),
        };
        let mut visit = Visit {
            now: session.ambient.now(),
            session,
            is_routine: false,
            problems,
            checks: Vec::new(),
        };
        visit.examine_all(None)?;
        // What keeps an alarm from being written is among the checks.
        let _ = visit.raise(|_| true);
        let mut elsewhere = visit.session.read(alarms).unwrap_or_default();
        elsewhere
            .retain(|it| !it.is_own && visit.checks.iter().all(|check| check.detail != it.detail));
        let ok = visit.checks.iter().all(|check| check.state != Health::Broken);
        Ok(Examined { ok, checks: visit.checks, elsewhere })
    }
}

/// What the daemon keeps from one pass to the next.
#[derive(Default)]
pub struct Rounds {
    patrol: log::Patrol,
    broken: BTreeSet<&'static str>,
}

impl Rounds {
    /// Makes one pass, and returns what it fixed or newly found broken. An alarm is raised only for
    /// what the pass before found broken too.
    pub fn pass(
        &mut self,
        session: &mut Session,
        problems: BTreeMap<String, String>,
    ) -> Result<Vec<Check>> {
        let mut visit = Visit {
            now: session.ambient.now(),
            session,
            is_routine: true,
            problems,
            checks: Vec::new(),
        };
        visit.examine_all(Some(&mut self.patrol))?;
        match visit.raise(|name| self.broken.contains(name)) {
            Ok(()) => {}
            Err(error)
                if matches!(
                    error.find(),
                    Some(StoreError::Removed | StoreError::Damaged(_) | StoreError::DiskFull)
                ) => {}
            Err(error) => return Err(error),
        }
        let broken = visit.checks.iter().filter(|check| check.state == Health::Broken);
        let before = std::mem::replace(&mut self.broken, broken.map(|check| check.name).collect());
        visit.checks.retain(|it| {
            it.state == Health::Fixed || it.state == Health::Broken && !before.contains(it.name)
        });
        Ok(visit.checks)
    }
}
