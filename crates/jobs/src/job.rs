//! A job's state and its rules.

use std::collections::BTreeMap;

use meshnode_proto::{
    AnyRule, DeviceId, Dice, Digest, EntityId, Header, Kind, PublicKey, Rule, Time, is_valid_name,
};
use meshnode_store::{Change, Projected, Tables, View, Writer};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{Definition, Edit, Result, Trigger, definition::check_name};

/// The most devices that a job's state may name, which keeps the state bounded.
const MAX_DEVICES: usize = 256;

/// Who made a job or a script.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Maker {
    /// The agent's name, unless it was the owner.
    pub agent: Option<String>,
    /// The privacy context that they were in.
    pub context: Option<String>,
}

impl Maker {
    pub(crate) fn is_valid(&self) -> bool {
        self.agent.iter().chain(&self.context).all(|name| is_valid_name(name))
    }
}

/// A job's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The job's name. It may not be unique, since two devices can each use it while apart.
    pub name: String,
    /// What the job runs, when and where.
    pub definition: Definition,
    /// Who made the job.
    pub maker: Maker,
    /// Whether the job runs only when asked to.
    pub paused: bool,
    /// Whether the job has been removed. Its history stays.
    pub removed: bool,
    /// When the job was created, or last edited or resumed.
    pub since: Time,
    /// A counter that goes up whenever the job's runs are to be stopped.
    pub cancels: u32,
    /// How many times each device was asked to run the job.
    pub asked: BTreeMap<DeviceId, u32>,
    /// How many of those requests a cancel has taken back.
    pub withdrawn: BTreeMap<DeviceId, u32>,
    /// The digest that each device says it has approved. This is only information: what lets a job
    /// run is the device's own [`Approval`](crate::Approval).
    pub ready: BTreeMap<DeviceId, Digest>,
}

impl Kind for Job {
    const NAME: &'static str = "job";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![
            AnyRule::of::<Create>(),
            AnyRule::of::<Edit>(),
            AnyRule::of::<Steer>(),
            AnyRule::of::<Ready>(),
        ]
    }
}

impl Projected for Job {
    fn tables() -> Tables {
        let reset = "DROP TABLE IF EXISTS job_stamp; CREATE TABLE job_stamp (stamp INTEGER);
                     INSERT INTO job_stamp VALUES (random());";
        Tables { reset, ..Tables::default() }
    }

    fn project(
        db: &Connection,
        changes: impl Iterator<Item = meshnode_store::Result<Change<Self>>>,
    ) -> meshnode_store::Result<()> {
        if changes.count() > 0 { restamp(db) } else { Ok(()) }
    }
}

/// Changes the [`stamp`], which makes the scheduler read every job again.
pub(crate) fn restamp(db: &Connection) -> meshnode_store::Result<()> {
    db.prepare_cached("UPDATE job_stamp SET stamp = random()")?.execute([])?;
    Ok(())
}

/// A number that changes whenever a job, a script or an approval does.
pub(crate) fn stamp(view: &View) -> Result<i64> {
    let mut select = view.projections()?.prepare_cached("SELECT stamp FROM job_stamp")?;
    Ok(select.query_row([], |row| row.get(0))?)
}

/// The event that makes a job.
#[derive(Serialize, Deserialize)]
struct Create {
    name: String,
    definition: Definition,
    maker: Maker,
    paused: bool,
}

impl Create {
    fn check(&self) -> Result<()> {
        check_name("the job's name", &self.name)?;
        self.definition.check()
    }
}

impl Rule for Create {
    type State = Job;
    const NAME: &'static str = "job.create";

    fn apply(self, state: Option<Job>, header: &Header) -> Option<Job> {
        if state.is_some() || self.check().is_err() || !self.maker.is_valid() {
            return None;
        }
        let Self { name, definition, maker, paused } = self;
        Some(Job {
            name,
            definition,
            maker,
            paused,
            removed: false,
            since: header.time,
            cancels: 0,
            asked: BTreeMap::new(),
            withdrawn: BTreeMap::new(),
            ready: BTreeMap::new(),
        })
    }

    fn example(_: Option<&Job>, dice: &mut Dice) -> Self {
        Self {
            name: dice.word(),
            definition: Definition::example(dice),
            maker: Maker::default(),
            paused: dice.flip(),
        }
    }
}

impl Rule for Edit {
    type State = Job;
    const NAME: &'static str = "job.edit";

    fn apply(self, state: Option<Job>, header: &Header) -> Option<Job> {
        let job = state?;
        let definition = self.applied_to(job.definition);
        definition.check().ok()?;
        Some(Job { definition, since: header.time, ..job })
    }

    fn example(_: Option<&Job>, dice: &mut Dice) -> Self {
        Self {
            program: dice.flip().then(|| Definition::example(dice).program),
            environment: [(dice.word(), dice.flip().then(|| dice.word()))].into(),
            secrets: if dice.flip() {
                [(dice.word(), dice.flip())].into()
            } else {
                BTreeMap::new()
            },
            ..Self::default()
        }
    }
}

/// A change that leaves a job's definition as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Steer {
    /// Start no more runs, and stop a persistent one.
    Pause,
    /// Go on, also after a crash loop.
    Resume,
    /// Stop the runs that are under way.
    Cancel,
    /// Stop the runs that are under way, and remove the job.
    Remove,
    /// Ask this device to run the job once.
    Ask(DeviceId),
}

impl Rule for Steer {
    type State = Job;
    const NAME: &'static str = "job.steer";

    fn apply(self, state: Option<Job>, header: &Header) -> Option<Job> {
        let mut job = state?;
        match self {
            Self::Pause => job.paused = true,
            Self::Resume => {
                job.paused = false;
                job.since = header.time;
            }
            Self::Cancel => {
                job.cancels = job.cancels.wrapping_add(1);
                job.withdrawn = job.asked.clone();
            }
            Self::Remove => job.removed = true,
            Self::Ask(device) => {
                let count = job.asked.entry(device).or_default();
                *count = count.saturating_add(1);
            }
        }
        (job.asked.len() <= MAX_DEVICES).then_some(job)
    }

    fn example(_: Option<&Job>, dice: &mut Dice) -> Self {
        let ask = Self::Ask(PublicKey([dice.roll(2) as u8; 32]));
        match dice.roll(5) {
            0 => Self::Pause,
            1 => Self::Resume,
            2 => Self::Cancel,
            3 => Self::Remove,
            _ => ask,
        }
    }
}

/// The event by which a device tells the other devices that it has approved this digest.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ready {
    pub digest: Digest,
}

impl Rule for Ready {
    type State = Job;
    const NAME: &'static str = "job.ready";

    fn apply(self, state: Option<Job>, header: &Header) -> Option<Job> {
        let mut job = state?;
        job.ready.insert(header.author, self.digest);
        (job.ready.len() <= MAX_DEVICES).then_some(job)
    }

    fn example(_: Option<&Job>, dice: &mut Dice) -> Self {
        Self { digest: Digest([dice.roll(2) as u8; 32]) }
    }
}

impl Job {
    /// The jobs that are not removed, in order of name.
    pub fn all(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut all = view.all::<Self>()?;
        all.retain(|(_, job)| !job.removed);
        all.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        Ok(all)
    }

    /// Creates a job with this `id`.
    pub fn create(
        writer: &mut Writer,
        id: EntityId,
        name: String,
        definition: Definition,
        maker: Maker,
        paused: bool,
    ) -> Result<()> {
        let create = Create { name, definition, maker, paused };
        create.check()?;
        writer.commit(id, &create)?;
        Ok(())
    }

    pub(crate) fn is_persistent(&self) -> bool {
        self.definition.trigger == Trigger::Persistent
    }

    /// How many times `device` has ever been asked to run the job.
    pub(crate) fn requests_to(&self, device: DeviceId) -> u32 {
        self.asked.get(&device).copied().unwrap_or(0)
    }
}
