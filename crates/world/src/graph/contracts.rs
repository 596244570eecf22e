//! Whether a call's arguments fit its callee's parameters.

use std::collections::{BTreeMap, BTreeSet};

use super::{Edge, Graph, Ref};
use crate::outline::{BY_NAME_ONLY, Call, Language, OPTIONAL, Parameter, REST};

/// Why a call that gives these arguments does not fit what a function `takes`.
fn misfit(takes: &[Parameter], (count, named): &(u8, Vec<String>)) -> Option<String> {
    let in_order = takes.iter().take_while(|(_, flags)| flags & (BY_NAME_ONLY | REST) == 0).count();
    let takes_rest =
        |by_name| takes.iter().any(|(_, flags)| flags & (REST | BY_NAME_ONLY) == REST | by_name);
    let open = &takes[in_order.min(usize::from(*count))..];
    if usize::from(*count) > in_order && !takes_rest(0) {
        return Some(format!(
            "it gives {count} arguments in order, and at most {in_order} are taken"
        ));
    }
    let unknown = named
        .iter()
        .find(|name| !takes_rest(BY_NAME_ONLY) && open.iter().all(|(other, _)| other != *name));
    let missing =
        || open.iter().find(|(name, flags)| flags & OPTIONAL == 0 && !named.contains(name));
    unknown.map(|name| format!("it gives `{name}`, which is not taken")).or_else(|| {
        missing().map(|(name, _)| {
            format!("it does not give `{}`", if name.is_empty() { "self" } else { name })
        })
    })
}

/// Whether `call` fits what a function `takes`, as far as either is known.
pub(super) fn may_fit(takes: Option<&[Parameter]>, call: &Call) -> bool {
    takes.zip(call.gives.as_ref()).is_none_or(|(takes, gives)| misfit(takes, gives).is_none())
}

impl Graph {
    /// Each function that some calls do not fit, with those and why.
    pub fn broken_contracts(&self) -> BTreeMap<Ref, Vec<(Edge, String)>> {
        let (sources, mut all) = (&self.sources, BTreeMap::<_, Vec<_>>::new());
        let why = |edge: &Edge| {
            misfit(
                sources[edge.to].takes.as_deref()?.get(usize::from(edge.implied)..)?,
                self.call(edge).gives.as_ref().filter(|_| !edge.is_guess)?,
            )
        };
        for (edge, why) in self.edges.iter().filter_map(|edge| Some((*edge, why(edge)?))) {
            all.entry(edge.to).or_default().push((edge, why));
        }
        // Where a name has several meanings, it is not known which is called.
        let mut meanings = BTreeMap::<_, u32>::new();
        for &file in &BTreeSet::from_iter(all.keys().map(|it| it.file)) {
            let outline = &sources.files[file as usize].1;
            outline.bindings.iter().for_each(|it| {
                *meanings
                    .entry((file, &outline.symbols[it.owner as usize].name, &it.name))
                    .or_default() += 1
            });
        }
        all.retain(|it, _| {
            meanings
                .get(&(it.file, &sources[sources.parent(*it)].name, &sources[*it].name))
                .is_none_or(|count| {
                    *count == 1 || sources.language(*it).family() == Language::TypeScript
                })
        });
        all
    }
}
