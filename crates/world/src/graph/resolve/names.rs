//! Looking up a name: in a scope, in a module, or in a class and its bases.

use std::ops::Range;

use super::{MAX_DEPTH, Resolver, Value};
use crate::{
    Ref,
    outline::{Binding, Language, Sort},
};

/// How many of a name's latest bindings are tried.
const MAX_BINDINGS: usize = 20;

/// Whether the step `next` can be applied to `value`.
/// One name may be both a field and a method, or a module and a function, and this tells them apart.
fn suits(value: &Value, next: &str) -> bool {
    let is_function = matches!(value, Value::Function { .. });
    let is_class = matches!(value, Value::Class(_));
    match next {
        "" => true,
        "()" => is_function || is_class,
        ":" => is_class,
        _ if next.starts_with('|') => is_function,
        _ => !is_function,
    }
}

/// The indices of the `bindings` of `name` in the symbol `owner`.
fn bindings_of(bindings: &[Binding], owner: u32, name: &str) -> Range<usize> {
    let key = (owner, name);
    let start = bindings.partition_point(|binding| (binding.owner, &*binding.name) < key);
    let count = bindings[start..].partition_point(|binding| (binding.owner, &*binding.name) == key);
    start..start + count
}

impl<'a> Resolver<'a> {
    /// The value that `owner` itself binds to `name`.
    pub(super) fn own(&self, owner: Ref, name: &str, next: &str) -> Option<Value> {
        self.own_where(owner, name, next, |_| true)
    }

    /// Like [`Resolver::own`], among the bindings that are `visible`.
    /// The latest one that suits `next` wins. Failing that, the latest whose value is known does.
    fn own_where(
        &self,
        owner: Ref,
        name: &str,
        next: &str,
        visible: impl Fn(&Binding) -> bool,
    ) -> Option<Value> {
        let bindings = &self.sources.outline(owner).bindings;
        // In a Rust function, a binding hides all earlier ones.
        let latest_shadows = self.sources.language(owner) == Language::Rust
            && self.sources[owner].sort.is_function();
        let latest_first = bindings_of(bindings, owner.symbol, name).rev();
        let mut fallback = None;
        for index in latest_first.filter(|index| visible(&bindings[*index])).take(MAX_BINDINGS) {
            let value = self.value_of_binding(owner.file, index, next);
            let is_in_project = !matches!(value, Value::Unknown | Value::External);
            if latest_shadows || (is_in_project && suits(&value, next)) {
                return Some(value);
            }
            if matches!(fallback, None | Some(Value::Unknown)) {
                fallback = Some(value);
            }
        }
        fallback
    }

    fn value_of_binding(&self, file: u32, index: usize, next: &str) -> Value {
        if let Some(cached) = self.cache.borrow()[file as usize][index].clone() {
            return cached;
        }
        // A binding that refers to itself finds this, and does not recurse.
        self.cache.borrow_mut()[file as usize][index] = Some(Value::Unknown);

        let outline = self.sources.file_outline(file);
        let binding = &outline.bindings[index];
        let [from, until] = binding.reach;
        // The value is evaluated just before the name takes it, so `x = x.next` sees the earlier `x`.
        // A name that holds throughout its block sees all that the block binds.
        let byte = if from > 0 { from - 1 } else { until.saturating_sub(1) };
        let value = self.evaluate(Ref { file, symbol: binding.scope }, byte, &binding.value, next);

        // A Rust import brings in every item of its name, so its value depends on `next`.
        let depends_on_next = outline.language == Language::Rust
            && from == 0
            && binding.name != "*"
            && value != Value::External;
        let cached = if depends_on_next { None } else { Some(value.clone()) };
        self.cache.borrow_mut()[file as usize][index] = cached;
        value
    }

    /// Runs `search` for `name` in `owner`, unless that is under way or has just found nothing.
    /// This ends cycles of imports or bases, and keeps diamonds from taking exponential time.
    fn search_once(
        &self,
        owner: Ref,
        name: &'a str,
        search: impl FnOnce() -> Option<Value>,
    ) -> Option<Value> {
        let mut searches = self.searches.borrow_mut();
        if searches.depth > MAX_DEPTH || !searches.tried.insert((owner, name)) {
            return None;
        }
        searches.depth += 1;
        drop(searches);

        let found = search();

        let mut searches = self.searches.borrow_mut();
        searches.depth -= 1;
        if searches.depth == 0 {
            searches.tried.clear();
        } else if found.is_some() {
            searches.tried.remove(&(owner, name));
        }
        found
    }

    /// Looks up `name` in the modules that `scope` imports with `*`.
    fn in_glob_imports(&self, scope: Ref, name: &'a str, next: &str) -> Option<Value> {
        let mut globs = bindings_of(&self.sources.outline(scope).bindings, scope.symbol, "*");
        self.search_once(scope, name, || {
            globs.find_map(|index| match self.value_of_binding(scope.file, index, "*") {
                Value::Module(module) => self.in_module(module, name, next),
                _ => None,
            })
        })
    }

    pub(super) fn in_module(&self, module: Ref, name: &'a str, next: &str) -> Option<Value> {
        let own = self.own(module, name, next);
        let related_module = match self.sources.language(module) {
            // A package's `from . import name` refers to itself, and so is unknown.
            Language::Python if matches!(own, None | Some(Value::Unknown)) => {
                self.modules.python_child(module.file, name).map(Value::from)
            }
            Language::Rust if name == "super" => {
                self.modules.rust_parent(module).map(Value::Module)
            }
            _ => None,
        };
        related_module.or(own).or_else(|| self.in_glob_imports(module, name, next))
    }

    fn impl_blocks(&self, class: Ref) -> &[Ref] {
        self.impls.get(&class).map_or(&[], Vec::as_slice)
    }

    /// Looks up `name` in the bases of `class`, and in the traits that it implements.
    pub(super) fn inherited(&self, class: Ref, name: &'a str, next: &str) -> Option<Value> {
        let blocks = self.impl_blocks(class).iter();
        let traits = blocks.flat_map(|block| self.bases(*block).into_iter().skip(1));
        let in_base = |base| match base {
            Value::Class(base) if base != class => self.in_class(base, name, next),
            // A base from outside the project may have any member.
            _ => Some(Value::External),
        };
        self.search_once(class, name, || {
            let members = self.bases(class).into_iter().chain(traits).filter_map(in_base);
            members.reduce(|first, later| if self.prefers(&later, &first) { later } else { first })
        })
    }

    /// Whether the member of a `later` base wins over that of the `first`.
    fn prefers(&self, later: &Value, first: &Value) -> bool {
        match (first, later) {
            (Value::External, _) => true,
            // Of two bases that share a third, one may override what the other only inherits.
            (Value::Function { function: first, .. }, Value::Function { function: later, .. }) => {
                first != later && self.overridden(*later) == Some(*first)
            }
            _ => false,
        }
    }

    /// Looks up `name` in `class` and its `impl` blocks, and then in what it inherits.
    pub(super) fn in_class(&self, class: Ref, name: &'a str, next: &str) -> Option<Value> {
        let owners = std::iter::once(&class).chain(self.impl_blocks(class));
        // Take the first that suits, or else the first.
        let own = owners
            .filter_map(|owner| self.own(*owner, name, next))
            .min_by_key(|value| !suits(value, next));
        // In Rust, a field does not hide a trait's method of the same name.
        let is_rust = self.sources.language(class) == Language::Rust;
        if let Some(value) = &own
            && *value != Value::Unknown
            && (suits(value, next) || !is_rust)
        {
            return own;
        }
        match self.inherited(class, name, next) {
            Some(Value::External) if own.is_some() => own,
            inherited => inherited.or(own),
        }
    }

    /// What `name` means at the offset `byte` in `start`. The search goes outward, scope by scope.
    pub(super) fn in_scope(&self, start: Ref, byte: u32, name: &'a str, next: &str) -> Value {
        let language = self.sources.language(start);
        let is_rust = language == Language::Rust;
        let mut scope = start;
        loop {
            let sort = self.sources[scope].sort;
            // Outside Rust, an inner function runs later, and so sees names that are bound after it.
            let sees_later_names = scope != start && !is_rust;
            let visible = |binding: &Binding| {
                let [from, until] = binding.reach;
                byte < until && (from <= byte || sees_later_names)
            };
            let found = match sort {
                // Of a Rust type, only the type parameters are in scope. A variant's value is `@`.
                Sort::Class | Sort::Impl if is_rust => {
                    self.own_where(scope, name, next, |binding| {
                        name.starts_with(char::is_uppercase) && binding.value != "@"
                    })
                }
                // A class's members are in scope only in Python, and only directly in its body.
                Sort::Class if scope != start || language != Language::Python => None,
                _ => self
                    .own_where(scope, name, next, visible)
                    .or_else(|| self.in_glob_imports(scope, name, next)),
            };
            match found {
                // A Rust module sees nothing of the module around it, so the name can only be a crate.
                Some(Value::Unknown) | None if is_rust && sort == Sort::Module => {
                    return self.modules.rust_crate(name).map_or(Value::External, Value::Module);
                }
                Some(value) => return value,
                None if scope.is_file() => return Value::External,
                None => scope = self.sources.parent(scope),
            }
        }
    }

    /// The class that `scope` is in.
    pub(super) fn enclosing_class(&self, scope: Ref) -> Option<Ref> {
        self.sources.lineage(scope).find_map(|outer| match self.sources[outer].sort {
            Sort::Class => Some(outer),
            // A block for a type from outside the project stands in for that type.
            Sort::Impl => Some(self.type_of_impl(outer).unwrap_or(outer)),
            _ => None,
        })
    }
}
