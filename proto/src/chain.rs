//! The shape of the devices' hash chains, forks included.
//!
//! A chain is a tree, cut here into straight runs called branches. Any set of events that
//! includes its own predecessors is then given by one number for each branch: a [`Cover`].
//! What a peer holds and what a removal leaves standing are both such sets.

use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::{DeviceId, EventId};

/// The last event of a branch.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize_tuple, Deserialize_tuple,
)]
pub struct Tip {
    /// Whose chain it ends.
    pub author: DeviceId,
    /// Its sequence number.
    pub seq: u64,
    /// Its id.
    pub id: EventId,
}

/// Where an event lies. Branch numbers mean nothing on another device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// An index into [`Chains::branches`].
    pub branch: usize,
    /// The event's sequence number.
    pub seq: u64,
}

/// A straight run of one device's events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch {
    /// The earlier branch that holds the event before `first`.
    pub parent: Option<usize>,
    /// The sequence number of its first event.
    pub first: u64,
    /// Its last event.
    pub tip: Tip,
}

/// Every chain that a device holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Chains {
    /// In order of creation, so parents come first.
    pub branches: Vec<Branch>,
}

/// A set of events: for each branch, those up to a sequence number.
///
/// Sequence numbers start at 1, so 0 means that no event of the branch is in the set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cover(pub Vec<u64>);

impl Cover {
    /// The last sequence number covered on `branch`, or 0 if none is.
    pub fn reach(&self, branch: usize) -> u64 {
        self.0.get(branch).copied().unwrap_or(0)
    }

    /// Whether the event at `place` is in the set.
    pub fn contains(&self, place: Place) -> bool {
        place.seq <= self.reach(place.branch)
    }
}

impl Chains {
    /// The tips of all branches, sorted.
    pub fn tips(&self) -> Vec<Tip> {
        let mut tips: Vec<_> = self.branches.iter().map(|branch| branch.tip).collect();
        tips.sort();
        tips
    }

    /// The last place and id of each of `author`'s branches. More than one means a fork.
    pub fn ends(&self, author: DeviceId) -> impl Iterator<Item = (Place, EventId)> {
        let own = self.branches.iter().enumerate().filter(move |(_, b)| b.tip.author == author);
        own.map(|(branch, b)| (Place { branch, seq: b.tip.seq }, b.tip.id))
    }

    /// Whose event lies at `place`.
    pub fn author(&self, place: Place) -> DeviceId {
        self.branches[place.branch].tip.author
    }

    /// Adds the event `tip` after the one at `previous`, starting a branch if that forks.
    pub fn append(&mut self, previous: Option<Place>, tip: Tip) -> Place {
        let branch = match previous {
            Some(place) if self.branches[place.branch].tip.seq == place.seq => {
                self.branches[place.branch].tip = tip;
                place.branch
            }
            _ => {
                let parent = previous.map(|place| place.branch);
                self.branches.push(Branch { parent, first: tip.seq, tip });
                self.branches.len() - 1
            }
        };
        Place { branch, seq: tip.seq }
    }

    /// The events at `places`, and all before them in their chains.
    pub fn cover(&self, places: impl IntoIterator<Item = Place>) -> Cover {
        let mut reach = vec![0; self.branches.len()];
        for place in places {
            // A place may be on a branch that is newer than this copy of the chains.
            if let Some(reach) = reach.get_mut(place.branch) {
                *reach = place.seq.max(*reach);
            }
        }
        // A covered branch needs its parent up to the fork. Children come later, so go backwards.
        for (index, branch) in self.branches.iter().enumerate().rev() {
            if let Some(parent) = branch.parent.filter(|_| reach[index] > 0) {
                reach[parent] = reach[parent].max(branch.first - 1);
            }
        }
        Cover(reach)
    }

    /// The cover that holds every event.
    pub fn everything(&self) -> Cover {
        Cover(self.branches.iter().map(|branch| branch.tip.seq).collect())
    }

    /// How many events there are.
    pub fn event_count(&self) -> u64 {
        self.count_beyond(&Cover::default())
    }

    /// How many events lie outside `cover`.
    pub fn count_beyond(&self, cover: &Cover) -> u64 {
        let beyond = |(index, branch): (usize, &Branch)| {
            branch.tip.seq.saturating_sub(cover.reach(index).max(branch.first - 1))
        };
        self.branches.iter().enumerate().map(beyond).sum()
    }

    /// `from`, and its predecessors 1, 3, 7, 15… steps back. Whoever lacks the last n events
    /// of that chain still holds a landmark that is at most 2n back.
    pub fn landmarks(&self, from: Place) -> Vec<Place> {
        let mut marks = vec![from];
        let mut place = from;
        let mut step = 1;
        while place.seq > 1 {
            place.seq = place.seq.saturating_sub(step).max(1);
            while let Branch { parent: Some(parent), first, .. } = self.branches[place.branch]
                && place.seq < first
            {
                place.branch = parent;
            }
            marks.push(place);
            step *= 2;
        }
        marks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PublicKey;

    /// Events 1 to 10, and a fork that holds its own 5 and 6.
    fn forked() -> Chains {
        let tip = |seq| Tip { author: PublicKey([1; 32]), seq, id: EventId([seq as u8; 32]) };
        let mut chains = Chains::default();
        let mut previous = None;
        for seq in 1..=10 {
            previous = Some(chains.append(previous, tip(seq)));
        }
        let fork = chains.append(Some(Place { branch: 0, seq: 4 }), tip(5));
        chains.append(Some(fork), tip(6));
        chains
    }

    #[test]
    fn a_fork_covers_its_trunk_only_up_to_the_split() {
        let chains = forked();
        let cover = chains.cover([Place { branch: 1, seq: 5 }]);
        assert_eq!(cover, Cover(vec![4, 5]));
        assert_eq!(chains.count_beyond(&cover), 7);
        assert_eq!(chains.event_count(), 12);
    }

    #[test]
    fn landmarks_cross_into_the_trunk() {
        let marks = forked().landmarks(Place { branch: 1, seq: 6 });
        let marks: Vec<_> = marks.iter().map(|place| (place.branch, place.seq)).collect();
        assert_eq!(marks, [(1, 6), (1, 5), (0, 3), (0, 1)]);
    }
}
