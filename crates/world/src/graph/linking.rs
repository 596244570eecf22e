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

/// Methods of the languages' own types. A call of one of these names is never guessed at.
const COMMON_METHODS: &str = "add all and any append apply bind call catch chain clear clone close cmp collect concat contains copy count decode \
    default delete drain each encode end entries entry eq err every extend fill filter find first flush fmt fold format from get group has \
    hash id includes index insert into is_empty items iter join keys kind last len lines load lock lower map match max metadata min name new \
    next ok open parse path pop position push read recv reduce remove replace resolve retain run search send set setdefault skip slice some sort split lstrip rstrip \
    start status store strip take test then to_string toString trim update upper values wait write";
/// A name that more methods have than this is not guessed at.
const MAX_NAMESAKES: usize = 50;

struct Linker<'a> {
    sources: &'a Sources,
    resolver: Resolver<'a>,
    /// The methods that override no other, by their family of languages and their name.
    methods: BTreeMap<(Language, &'a str), Vec<Ref>>,
    overrides: BTreeMap<Ref, Ref>,
}

impl<'a> Linker<'a> {
    fn new(sources: &'a Sources) -> Self {
        let resolver = Resolver::new(sources);
        let mut methods = BTreeMap::<_, Vec<Ref>>::new();
        let mut overrides = BTreeMap::new();
        for method in sources.all() {
            let symbol = &sources[method];
            if !symbol.sort.is_function() || !sources.is_member(method) {
                continue;
            }
            let language = sources.language(method);
            // A Rust function without `self` can only be called through its type.
            let is_called_on_values = symbol.sort == Sort::Method
                || (symbol.sort == Sort::Function && language != Language::Rust);
            if let Some(base) = resolver.dispatched_from(method) {
                overrides.insert(method, base);
            } else if is_called_on_values {
                methods.entry((language.family(), symbol.name.as_str())).or_default().push(method);
            }
        }
        Self { sources, resolver, methods, overrides }
    }

    /// The only method of its name that `call` fits, if there is just one.
    fn guess(&self, caller: Ref, call: &Call) -> Option<Ref> {
        let sources = self.sources;
        let language = sources.language(caller);
        let namesakes = self.methods.get(&(language.family(), call.name()))?;
        if namesakes.len() > MAX_NAMESAKES || is_among(call.name(), COMMON_METHODS) {
            return None;
        }
        let mut fitting = namesakes.iter().copied().filter(|&method| {
            let symbol = &sources[method];
            let implied = usize::from(symbol.sort == Sort::Method && language != Language::Rust);
            let written = symbol.parameters.as_deref().and_then(|all| all.get(implied..));
            // Only tests call the code of tests.
            let is_reachable = sources.is_test(caller) || !sources.is_test(method);
            is_reachable && may_fit(written, call)
        });
        match (fitting.next(), fitting.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    fn add_calls(&self, file: u32, edges: &mut Vec<Edge>) {
        let outline = self.sources.file_outline(file);
        for (index, call) in (0..).zip(&outline.calls) {
            let from = Ref { file, symbol: call.from };
            let edge = |to, implied| Edge { from, to, call: index, is_guess: false, implied };
            match self.resolver.callee(file, call) {
                Callee::Known { symbol, implied } => {
                    // The call may be of a wrapper, such as `Option`, that was dropped from the type.
                    let is_of_wrapper = outline.language == Language::Rust
                        && !may_fit(self.sources[symbol].parameters.as_deref(), call)
                        && is_standard(call.name());
                    if !is_of_wrapper {
                        edges.push(edge(symbol, implied));
                    }
                }
                Callee::Inherited { class, constructor, implied } => {
                    edges.push(edge(class, 0));
                    edges.push(edge(constructor, implied));
                }
                Callee::UnknownReceiver => {
                    if let Some(method) = self.guess(from, call) {
                        edges.push(Edge { is_guess: true, ..edge(method, 0) });
                    }
                }
                Callee::None => {}
            }
        }
    }

    /// Adds the imports that run as `file` is loaded. Rust has none.
    fn add_imports(&self, file: u32, imports: &mut Vec<(u32, u32)>) {
        let outline = self.sources.file_outline(file);
        if outline.language == Language::Rust {
            return;
        }
        let file_of =
            |expression| match self.resolver.evaluate(Ref::whole_file(file), 0, expression, "") {
                Value::Module(module) => Some(module.file),
                _ => None,
            };
        for binding in &outline.bindings {
            let runs_on_load = binding.scope == 0 && !binding.is_conditional;
            if !runs_on_load || !binding.value.starts_with('<') {
                continue;
            }
            // `from a import b` loads `b` if that is a module, and otherwise `a`.
            let head = binding.value.split(' ').next().unwrap_or_default();
            if let Some(imported) = file_of(&binding.value).or_else(|| file_of(head)) {
                imports.push((file, imported));
            }
        }
    }
}

impl Graph {
    /// Resolves the calls of `sources`.
    pub fn of(sources: Sources) -> Self {
        let linker = Linker::new(&sources);
        let mut edges = Vec::new();
        let mut imports = Vec::new();
        let mut module_names = Vec::new();
        for file in 0..sources.files.len() as u32 {
            linker.add_calls(file, &mut edges);
            linker.add_imports(file, &mut imports);
            module_names.push(linker.resolver.modules.name(file));
        }
        edges.sort_by_key(|edge| edge.from);
        let mut incoming: Vec<u32> = (0..edges.len() as u32).collect();
        incoming.sort_by_key(|index| edges[*index as usize].to);
        let Linker { overrides, .. } = linker;
        Self { sources, edges, incoming, overrides, imports, module_names }
    }
}
