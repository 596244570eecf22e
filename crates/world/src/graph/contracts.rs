//! Whether a call's arguments fit its callee's parameters.

use std::collections::{BTreeMap, BTreeSet};

use super::{Edge, Graph, Ref};
use crate::outline::{Arguments, BY_NAME_ONLY, Call, Language, OPTIONAL, Parameter, REST};

/// Why `arguments` do not fit `parameters`, or `None` if they do.
fn misfit(parameters: &[Parameter], arguments: &Arguments) -> Option<String> {
    let kind = |parameter: &Parameter| parameter.flags & (BY_NAME_ONLY | REST);
    let has_kind = |wanted: u8| parameters.iter().any(|parameter| kind(parameter) == wanted);

    let given = usize::from(arguments.positional);
    let taken = parameters.iter().take_while(|parameter| kind(parameter) == 0).count();
    if given > taken && !has_kind(REST) {
        return Some(format!("it gives {given} arguments in order, and at most {taken} are taken"));
    }

    let unfilled = &parameters[taken.min(given)..];
    for name in &arguments.named {
        let is_declared = unfilled.iter().any(|parameter| parameter.name == *name);
        if !is_declared && !has_kind(REST | BY_NAME_ONLY) {
            return Some(format!("it gives `{name}`, which is not taken"));
        }
    }

    let missing = unfilled.iter().find(|parameter| {
        parameter.flags & OPTIONAL == 0 && !arguments.named.contains(&parameter.name)
    })?;
    let name = if missing.name.is_empty() { "self" } else { &missing.name };
    Some(format!("it does not give `{name}`"))
}

/// Whether `call` fits `parameters`, as far as either is known.
pub(super) fn may_fit(parameters: Option<&[Parameter]>, call: &Call) -> bool {
    match (parameters, &call.arguments) {
        (Some(parameters), Some(arguments)) => misfit(parameters, arguments).is_none(),
        _ => true,
    }
}

impl Graph {
    /// Each function that some calls do not fit, with those calls and the reason for each.
    pub fn broken_contracts(&self) -> BTreeMap<Ref, Vec<(Edge, String)>> {
        let mut broken = BTreeMap::<_, Vec<_>>::new();
        for edge in self.edges.iter().filter(|edge| !edge.is_guess) {
            if let Some(reason) = self.misfit_of(edge) {
                broken.entry(edge.to).or_default().push((*edge, reason));
            }
        }
        self.drop_redefined(&mut broken);
        broken
    }

    fn misfit_of(&self, edge: &Edge) -> Option<String> {
        let parameters = self.sources[edge.to].parameters.as_deref()?;
        let written = parameters.get(usize::from(edge.implied)..)?;
        misfit(written, self.call(edge).arguments.as_ref()?)
    }

    /// Drops each function whose name is bound more than once, since a call may mean another definition.
    fn drop_redefined(&self, broken: &mut BTreeMap<Ref, Vec<(Edge, String)>>) {
        let sources = &self.sources;
        let files: BTreeSet<u32> = broken.keys().map(|function| function.file).collect();
        let mut definitions = BTreeMap::<_, u32>::new();
        for file in files {
            let outline = sources.file_outline(file);
            for binding in &outline.bindings {
                let owner = &outline.symbols[binding.owner as usize].name;
                *definitions.entry((file, owner, &binding.name)).or_default() += 1;
            }
        }
        broken.retain(|&function, _| {
            let owner = &sources[sources.parent(function)].name;
            let count = definitions.get(&(function.file, owner, &sources[function].name));
            // In a script, exporting a name binds it a second time.
            let is_script = sources.language(function).family() == Language::TypeScript;
            is_script || count.is_none_or(|count| *count == 1)
        });
    }
}

#[test]
fn a_call_that_does_not_fit_is_told_why() {
    // def f(a, b=0, *, c)
    let parameters = [("a", 0), ("b", OPTIONAL), ("c", BY_NAME_ONLY)]
        .map(|(name, flags)| Parameter { name: name.to_owned(), flags });
    let check = |positional, named: &[&str]| {
        let named = named.iter().map(|name| name.to_string()).collect();
        misfit(&parameters, &Arguments { positional, named })
    };
    assert_eq!(check(1, &["c"]), None);
    assert_eq!(check(0, &["a", "c"]), None);
    assert_eq!(check(2, &[]).unwrap(), "it does not give `c`");
    assert_eq!(check(1, &["a", "c"]).unwrap(), "it gives `a`, which is not taken");
    assert_eq!(check(3, &[]).unwrap(), "it gives 3 arguments in order, and at most 2 are taken");
}
