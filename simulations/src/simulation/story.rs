//! The steps of a run, drawn from its seed before anything is played, so that any can be left out.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

/// A kind of step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Act {
    Write,
    Erase,
    Invite,
    Remove,
    /// A live round, which may be cut off or have its events lost, doubled and reordered.
    Meet,
    SyncFolder,
    /// Files travel between two devices' copies of the folder, or some do, or parts of some.
    Carry,
    SpoilFolder,
    Partition,
    CrashMidCommit,
    FillOrFreeDisk,
    SetClock,
    CopyHome,
    Backup,
    RestoreBackup,
    ChangeVersion,
    Steal,
    /// The thief misuses the stolen device in one of several ways.
    Thieve,
    RemoveThief,
}

/// How often each kind of step is drawn, relative to the other kinds.
const WEIGHTS: [(Act, u32); 19] = [
    (Act::Write, 60),
    (Act::Erase, 5),
    (Act::Invite, 2),
    (Act::Remove, 1),
    (Act::Meet, 40),
    (Act::SyncFolder, 16),
    (Act::Carry, 16),
    (Act::SpoilFolder, 3),
    (Act::Partition, 3),
    (Act::CrashMidCommit, 3),
    (Act::FillOrFreeDisk, 4),
    (Act::SetClock, 5),
    (Act::CopyHome, 2),
    (Act::Backup, 2),
    (Act::RestoreBackup, 2),
    (Act::ChangeVersion, 3),
    (Act::Steal, 4),
    (Act::Thieve, 24),
    (Act::RemoveThief, 2),
];

/// One step of a story.
#[derive(Debug, Clone)]
pub(super) struct Step {
    /// The step's place in the whole story, which it keeps when others are left out.
    pub number: usize,
    pub act: Act,
    /// The seed that decides which device acts, and how.
    pub seed: u64,
}

/// A run that has not been played.
#[derive(Debug, Clone)]
pub struct Story {
    pub(super) seed: u64,
    pub(super) devices: usize,
    pub(super) steps: Vec<Step>,
}

impl Story {
    /// The story of `seed`. Most have a few devices, and one in a hundred has up to 50.
    pub fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let devices =
            if seed % 100 == 99 { rng.random_range(6..=50) } else { rng.random_range(2..=4) };
        // Each story leaves out some kinds of step, so that the others get to pile up.
        let weights: Vec<_> = WEIGHTS
            .into_iter()
            .filter(|(act, _)| *act == Act::Write || rng.random_ratio(5, 6))
            .collect();
        let length = rng.random_range(30..110) + 3 * devices;
        let mut steps = Vec::with_capacity(length);
        for number in 0..length {
            let (act, _) = *weights.choose_weighted(&mut rng, |(_, weight)| *weight).unwrap();
            steps.push(Step { number, act, seed: rng.random() });
        }
        Self { seed, devices, steps }
    }

    /// The same story with only the steps of these numbers.
    pub fn only(mut self, numbers: &[usize]) -> Self {
        self.steps.retain(|step| numbers.contains(&step.number));
        self
    }
}
