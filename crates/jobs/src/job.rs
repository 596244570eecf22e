//! A job's state and its rules.

use std::collections::BTreeMap;

use meshnode_proto::{DeviceId, Digest, EntityId, Header, PublicKey, Time, is_valid_name};
use meshnode_store::{AnyRule, Change, Dice, Kind, Rule, Tables, View, Writer};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{Definition, Edit, Result, definition::check_name};

/// Of the devices that a job's state names.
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
    pub(crate) fn is_sound(&self) -> bool {
        self.agent.iter().chain(&self.context).all(|name| is_valid_name(name))
    }
}

/// A job's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// What people call it. Two devices may each have made one of this name while apart.
    pub name: String,
    /// See [`Definition`].
    pub definition: Definition,
    /// See [`Maker`].
    pub maker: Maker,
    /// Whether it runs only when asked to.
    pub paused: bool,
    /// Whether it is gone, but for its history.
    pub removed: bool,
    /// When it was last created, edited or resumed.
    pub since: Time,
    /// Goes up whenever its runs are to be stopped.
    pub cancels: u32,
    /// How often each device was asked to run it.
    pub asked: BTreeMap<DeviceId, u32>,
    /// How many of those requests a cancel has taken back.
    pub withdrawn: BTreeMap<DeviceId, u32>,
    /// The digest that each device says that it has approved. This informs, and permits nothing.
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

/// Has the scheduler read every job again.
pub(crate) fn restamp(db: &Connection) -> meshnode_store::Result<()> {
    Ok(db.prepare_cached("UPDATE job_stamp SET stamp = random()")?.execute([]).map(drop)?)
}

/// Changes whenever a job, a script or an approval does.
pub(crate) fn stamp(view: &View) -> Result<i64> {
    Ok(view
        .projections()?
        .prepare_cached("SELECT stamp FROM job_stamp")?
        .query_row([], |row| row.get(0))?)
}

#[derive(Serialize, Deserialize)]
struct Create {
    name: String,
    definition: Definition,
    maker: Maker,
    paused: bool,
}

impl Create {
    fn check(&self) -> Result<()> {
        check_name("the job's name", &self.name).and_then(|()| self.definition.check())
    }
}

impl Rule for Create {
    type State = Job;
    const NAME: &'static str = "job.create";

    fn apply(self, state: Option<Job>, header: &Header) -> Option<Job> {
        let is_new = state.is_none() && self.check().is_ok() && self.maker.is_sound();
        let Self { name, definition, maker, paused } = self;
        is_new.then_some(Job {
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
        definition.check().is_ok().then_some(Job { definition, since: header.time, ..job })
    }

    fn example(_: Option<&Job>, dice: &mut Dice) -> Self {
        Self {
            program: dice.flip().then(|| Definition::example(dice).program),
            environment: [(dice.word(), dice.flip().then(|| dice.word()))].into(),
            secrets: BTreeMap::from_iter(dice.flip().then(|| (dice.word(), dice.flip()))),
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
    /// Stop them, and drop the job.
    Remove,
    /// Have this device run it once.
    Ask(DeviceId),
}

impl Rule for Steer {
    type State = Job;
    const NAME: &'static str = "job.steer";

    fn apply(self, state: Option<Job>, header: &Header) -> Option<Job> {
        let mut job = state?;
        match self {
            Self::Pause => job.paused = true,
            Self::Resume => (job.paused, job.since) = (false, header.time),
            Self::Cancel => {
                (job.cancels, job.withdrawn) = (job.cancels.wrapping_add(1), job.asked.clone())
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
        [Self::Pause, Self::Resume, Self::Cancel, Self::Remove, ask][dice.roll(5) as usize]
    }
}

/// Its author has approved this digest.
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

    /// Makes the job `id`.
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
        Ok(writer.commit(id, &create).map(drop)?)
    }
}
