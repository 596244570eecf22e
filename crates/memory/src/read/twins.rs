//! Showing twins as one memory.

use std::collections::BTreeMap;

use meshnode_store::Row;

use crate::index::{Card, Mark, card::Summary, twins::Double};

/// The marks that `double` has through its twins among `group`.
pub(super) fn shared_marks(double: &Double, group: &[Double]) -> Vec<Mark> {
    let twins = || group.iter().filter(|other| other.facts.is_twin_of(&double.facts));
    let mut marks = Vec::new();
    if twins().any(|twin| twin.facts.hides(&double.facts)) {
        marks.push(Mark::Forgotten);
    }
    if twins().any(|twin| twin.facts.is_protected) {
        marks.push(Mark::Protected);
    }
    marks
}

/// The marks that each of `doubles`, which are in order of key, has through its twins.
pub(super) fn all_shared_marks(doubles: &[Double]) -> BTreeMap<Row, Vec<Mark>> {
    let mut marks = BTreeMap::new();
    for group in doubles.chunk_by(|a, b| a.facts.key == b.facts.key) {
        let mut marked = group.to_vec();
        marked.retain(|double| double.facts.is_forgotten || double.facts.is_protected);
        if !marked.is_empty() {
            marks.extend(group.iter().map(|double| (double.row, shared_marks(double, &marked))));
        }
    }
    marks
}

/// Which of the twins that a query has chosen stands for its other twins.
#[derive(Default)]
pub(super) struct Merger(BTreeMap<Row, Part>);

/// The part that a memory plays among its twins.
enum Part {
    /// Its card takes on the best of its twins' cards.
    Leads(Summary),
    /// Another stands for it.
    Follows,
}

impl Merger {
    /// Picks the leaders. `doubles` are in order of key, and `chosen` has the cards of those that the query takes.
    pub fn new(doubles: &[Double], chosen: &BTreeMap<Row, Summary>) -> Self {
        let mut parts = BTreeMap::new();
        for group in doubles.chunk_by(|a, b| a.facts.key == b.facts.key) {
            let mut group: Vec<_> =
                group.iter().filter(|double| chosen.contains_key(&double.row)).collect();
            group.sort_by_key(|double| double.precedence());
            let mut leaders: Vec<(&Double, Summary)> = Vec::new();
            for double in group {
                let own = chosen[&double.row];
                let leader = leaders.iter_mut().find(|(leader, summary)| {
                    leader.facts.is_twin_of(&double.facts)
                        && summary.is_forgotten() == own.is_forgotten()
                });
                match leader {
                    Some((_, summary)) => {
                        *summary = summary.merged_with(own);
                        parts.insert(double.row, Part::Follows);
                    }
                    None => leaders.push((double, own)),
                }
            }
            for (leader, summary) in leaders {
                parts.insert(leader.row, Part::Leads(summary));
            }
        }
        Self(parts)
    }

    /// `card` as the query is to see it, unless a twin stands for it.
    pub fn apply<'a>(&self, card: Card<'a>) -> Option<Card<'a>> {
        match self.0.get(&card.row) {
            None => Some(card),
            Some(Part::Leads(summary)) => Some(card.with_summary(*summary)),
            Some(Part::Follows) => None,
        }
    }
}
