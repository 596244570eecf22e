//! Making a snapshot from the last one, and the parts that have changed since.

use meshnode_error::{Class, Explain};
use meshnode_proto::Time;

use super::Snapshot;
use crate::Thousandths;

/// The parts of a [`Snapshot`] that are to change. One that is `None` keeps its value.
#[derive(Debug, Default)]
pub struct SnapshotChange {
    /// The new depth.
    pub depth: Option<Thousandths>,
    /// The new trust.
    pub trust: Option<Thousandths>,
    /// The new warmth.
    pub warmth: Option<Thousandths>,
    /// The new feeling.
    pub feeling: Option<String>,
}

/// A score was left out, and there is no earlier snapshot to take it from.
#[derive(Debug, thiserror::Error)]
#[error("the first snapshot needs its depth, trust and warmth")]
pub struct IncompleteSnapshot;

impl Explain for IncompleteSnapshot {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}

impl SnapshotChange {
    /// The snapshot that follows `last`, taken at `time`.
    pub fn apply(
        self,
        last: Option<&Snapshot>,
        time: Time,
    ) -> Result<Snapshot, IncompleteSnapshot> {
        let feeling = self.feeling.or_else(|| last.map(|last| last.feeling.clone()));
        Ok(Snapshot {
            depth: self.depth.or(last.map(|last| last.depth)).ok_or(IncompleteSnapshot)?,
            trust: self.trust.or(last.map(|last| last.trust)).ok_or(IncompleteSnapshot)?,
            warmth: self.warmth.or(last.map(|last| last.warmth)).ok_or(IncompleteSnapshot)?,
            feeling: feeling.unwrap_or_default().trim().to_owned(),
            time,
        })
    }
}

#[test]
fn only_a_later_snapshot_may_leave_scores_out() {
    use crate::Fixed;

    let trusting = || SnapshotChange { trust: Some(Fixed(900)), ..SnapshotChange::default() };
    assert!(trusting().apply(None, Time(1)).is_err());

    let last = Snapshot {
        depth: Fixed(4000),
        trust: Fixed(500),
        warmth: Fixed(700),
        feeling: "settled".to_owned(),
        time: Time(1),
    };
    let next = trusting().apply(Some(&last), Time(2)).unwrap();
    assert_eq!(next, Snapshot { trust: Fixed(900), time: Time(2), ..last });
}
