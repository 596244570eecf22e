//! Making a graph: an edge for each call that resolves, or whose callee can be guessed.

use std::collections::BTreeMap;

use super::{
    Edge, Graph, Ref, Sources,
    contracts::may_fit,
    resolve::{Callee, Resolver, Value, is_standard},
};
use crate::{
    outline::{Call, Language, Sort},
    parse::types::is_among,
};

/// Methods of the languages' own types, which say nothing of what they are called on.
const COMMON: &str = "add all and any append apply bind call catch chain clear clone close cmp collect concat contains copy count decode \
    default delete drain each encode end entries entry eq err every extend fill filter find first flush fmt fold format from get group has \
    hash id includes index insert into is_empty items iter join keys kind last len lines load lock lower map match max metadata min name new \
    next ok open parse path pop position push read recv reduce remove replace resolve retain run search send set setdefault skip slice some sort split lstrip rstrip \
    start status store strip take test then to_string toString trim update upper values wait write";
/// A name that more methods have than this is not guessed at.
const MAX_NAMESAKES: usize = 50;

struct Linker<'a> {
    sources: &'a Sources,
    resolver: Resolver<'a>,
    /// The methods that stand in for no other, by their family of languages and their name.
    methods: BTreeMap<(Language, &'a str), Vec<Ref>>,
    overrides: BTreeMap<Ref, Ref>,
}

impl<'a> Linker<'a> {
    fn new(sources: &'a Sources) -> Self {
        let resolver = Resolver::new(sources);
        let (mut methods, mut overrides) = (BTreeMap::<_, Vec<Ref>>::new(), BTreeMap::new());
        for method in
            sources.all().filter(|it| sources[*it].sort >= Sort::Function && sources.is_member(*it))
        {
            let (symbol, language) = (&sources[method], sources.language(method));
            let is_on_a_value = symbol.sort == Sort::Method
                || symbol.sort == Sort::Function && language != Language::Rust;
            if let Some(base) = resolver.overridden(method, false) {
                overrides.insert(method, base);
            } else if is_on_a_value {
                methods.entry((language.family(), &*symbol.name)).or_default().push(method);
            }
        }
        Self { sources, resolver, methods, overrides }
    }

    /// The only method of its name that `call` fits.
    fn guess(&self, from: Ref, call: &Call) -> Option<Ref> {
        let (sources, language) = (self.sources, self.sources.language(from));
        let namesakes = self.methods.get(&(language.family(), call.name()))?;
        if namesakes.len() > MAX_NAMESAKES || is_among(call.name(), COMMON) {
            return None;
        }
        let mut fitting = namesakes.iter().copied().filter(|&it| {
            let implied =
                usize::from(sources[it].sort == Sort::Method && language != Language::Rust);
            let takes = sources[it].takes.as_deref().and_then(|takes| takes.get(implied..));
            (sources.is_test(from) || !sources.is_test(it)) && may_fit(takes, call)
        });
        fitting.next().filter(|_| fitting.next().is_none())
    }

    fn add_calls(&self, file: u32, edges: &mut Vec<Edge>) {
        let outline = &self.sources.files[file as usize].1;
        for (place, call) in (0..).zip(&outline.calls) {
            let from = Ref { file, symbol: call.from };
            let edge = |to, is_guess, implied| Edge { from, to, call: place, is_guess, implied };
            match self.resolver.callee(file, call) {
                // It is the method of a wrapper, such as `Option`, that the type was read through.
                Callee::Sure(to, _)
                    if outline.language == Language::Rust
                        && !may_fit(self.sources[to].takes.as_deref(), call)
                        && is_standard(call.name()) => {}
                Callee::Sure(to, implied) => edges.push(edge(to, false, implied as u8)),
                Callee::Made(class, by, implied) => {
                    edges.extend([edge(class, false, 0), edge(by, false, implied as u8)])
                }
                Callee::Open => edges.extend(self.guess(from, call).map(|to| edge(to, true, 0))),
                Callee::None => {}
            }
        }
    }

    fn add_imports(&self, file: u32, imports: &mut Vec<(u32, u32)>) {
        let outline = &self.sources.files[file as usize].1;
        let loaded = outline
            .bindings
            .iter()
            .filter(|it| it.scope == 0 && !it.is_conditional && outline.language != Language::Rust);
        let file_of =
            |expression| match self.resolver.evaluate(Ref { file, symbol: 0 }, 0, expression, "") {
                Value::Module(module) => Some(module.file),
                _ => None,
            };
        for value in loaded.map(|it| &*it.value).filter(|it| it.starts_with('<')) {
            let head = value.split(' ').next().unwrap_or_default();
            imports.extend(file_of(value).or_else(|| file_of(head)).map(|other| (file, other)));
        }
    }
}

impl Graph {
    /// Resolves the calls of `sources`.
    pub fn of(sources: Sources) -> Self {
        let linker = Linker::new(&sources);
        let (mut edges, mut imports, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for file in 0..sources.files.len() as u32 {
            linker.add_calls(file, &mut edges);
            linker.add_imports(file, &mut imports);
            names.push(linker.resolver.modules.name(file));
        }
        edges.sort_by_key(|it| it.from);
        let mut incoming = Vec::from_iter(0..edges.len() as u32);
        incoming.sort_by_key(|place| edges[*place as usize].to);
        let Linker { overrides, .. } = linker;
        Self { sources, edges, incoming, overrides, imports, names }
    }
}
