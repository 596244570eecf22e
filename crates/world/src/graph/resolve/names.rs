//! Looking a name up: in a scope, a module, a class and its bases.

use super::{MAX_DEPTH, Resolver, Value};
use crate::{
    Ref,
    outline::{Binding, Language, Sort},
};

/// One name may be a field and a method, or a module and a function. This tells them apart by the `next` step.
fn suits(value: &Value, next: &str) -> bool {
    match next {
        "()" => matches!(value, Value::Function(..) | Value::Class(_)),
        ":" => matches!(value, Value::Class(_)),
        "" => true,
        _ => next.starts_with('|') == matches!(value, Value::Function(..)),
    }
}

impl<'a> Resolver<'a> {
    /// The best value of those bindings of `name` in `owner` that `count`: the latest that suits.
    pub(super) fn own(
        &self,
        owner: Ref,
        name: &str,
        next: &str,
        counts: impl Fn(&Binding) -> bool,
    ) -> Option<Value> {
        let all = &self.sources.outline(owner).bindings;
        let start = all.partition_point(|it| (it.owner, &*it.name) < (owner.symbol, name));
        let count =
            all[start..].partition_point(|it| (it.owner, &*it.name) == (owner.symbol, name));
        let (mut best, is_local) = (
            None,
            self.sources.language(owner) == Language::Rust
                && self.sources[owner].sort >= Sort::Function,
        );
        for place in (start..start + count).rev().filter(|place| counts(&all[*place])).take(20) {
            let value = self.binding(owner.file, place, next);
            if is_local || suits(&value, next) && !matches!(value, Value::Unknown | Value::Outside)
            {
                return Some(value);
            }
            best = if matches!(best, None | Some(Value::Unknown)) { Some(value) } else { best };
        }
        best
    }

    fn binding(&self, file: u32, place: usize, next: &str) -> Value {
        if let Some(known) = self.values.borrow()[file as usize][place].clone() {
            return known;
        }
        self.values.borrow_mut()[file as usize][place] = Some(Value::Unknown);
        let it = &self.sources.files[file as usize].1.bindings[place];
        let byte = it.reach[0].checked_sub(1).unwrap_or(it.reach[1] - it.reach[1].min(1));
        let value = self.evaluate(Ref { file, symbol: it.scope }, byte, &it.value, next);
        // An import of Rust brings in all that has its name.
        let is_many = self.sources.files[file as usize].1.language == Language::Rust
            && it.reach[0] == 0
            && it.name != "*"
            && value != Value::Outside;
        self.values.borrow_mut()[file as usize][place] = Some(value.clone()).filter(|_| !is_many);
        value
    }

    /// Runs `search` for `name` in `owner`, unless that is under way.
    fn once(
        &self,
        owner: Ref,
        name: &'a str,
        search: impl FnOnce() -> Option<Value>,
    ) -> Option<Value> {
        let mut searching = self.searching.borrow_mut();
        if searching.0 > MAX_DEPTH || !searching.1.insert((owner, name)) {
            return None;
        }
        searching.0 += 1;
        drop(searching);
        let (found, mut searching) = (search(), self.searching.borrow_mut());
        searching.0 -= 1;
        if searching.0 == 0 {
            searching.1.clear();
        } else if found.is_some() {
            searching.1.remove(&(owner, name));
        }
        found
    }

    /// `name`, from what `scope` imports whole.
    fn globbed(&self, scope: Ref, name: &'a str, next: &str) -> Option<Value> {
        let all = &self.sources.outline(scope).bindings;
        let start = all.partition_point(|it| (it.owner, &*it.name) < (scope.symbol, "*"));
        let mut globs = (start..all.len())
            .take_while(|place| (all[*place].owner, &*all[*place].name) == (scope.symbol, "*"));
        self.once(scope, name, || {
            globs.find_map(|place| match self.binding(scope.file, place, "*") {
                Value::Module(module) => self.in_module(module, name, next),
                _ => None,
            })
        })
    }

    pub(super) fn in_module(&self, module: Ref, name: &'a str, next: &str) -> Option<Value> {
        let own = self.own(module, name, next, |_| true);
        match self.sources.language(module) {
            // A package may import its own module.
            Language::Python if matches!(own, None | Some(Value::Unknown)) => {
                self.modules.python_child(module.file, name).map(Value::from)
            }
            Language::Rust if name == "super" => self.modules.above(module).map(Value::Module),
            _ => None,
        }
        .or(own)
        .or_else(|| self.globbed(module, name, next))
    }

    pub(super) fn inherited(&self, class: Ref, name: &'a str, next: &str) -> Option<Value> {
        let blocks = self
            .impls
            .get(&class)
            .into_iter()
            .flatten()
            .flat_map(|block| self.bases(*block).skip(1));
        let of_base = |base| match base {
            Value::Class(base) if base != class => self.in_class(base, name, next),
            _ => Some(Value::Outside),
        };
        self.once(class, name, || {
            // Of two bases that share a third, one may have replaced what the other only inherits.
            let better = |first: Value, other: Value| match (&first, &other) {
                (Value::Outside, _) => other,
                (Value::Function(own, _), Value::Function(theirs, _))
                    if own != theirs && self.overridden(*theirs, true) == Some(*own) =>
                {
                    other
                }
                _ => first,
            };
            self.bases(class).chain(blocks).filter_map(of_base).reduce(better)
        })
    }

    pub(super) fn in_class(&self, class: Ref, name: &'a str, next: &str) -> Option<Value> {
        let owners = [&class].into_iter().chain(self.impls.get(&class).into_iter().flatten());
        let own = owners
            .filter_map(|owner| self.own(*owner, name, next, |_| true))
            .min_by_key(|value| !suits(value, next));
        match own {
            Some(value)
                if value != Value::Unknown
                    && (suits(&value, next) || self.sources.language(class) != Language::Rust) =>
            {
                Some(value)
            }
            _ => self
                .inherited(class, name, next)
                .filter(|it| *it != Value::Outside || own.is_none())
                .or(own),
        }
    }

    /// What `name` means at the `byte` of `start`.
    pub(super) fn lexical(&self, start: Ref, byte: u32, name: &'a str, next: &str) -> Value {
        let (mut scope, language) = (start, self.sources.language(start));
        loop {
            let sort = self.sources[scope].sort;
            let counts = |it: &Binding| {
                byte < it.reach[1]
                    && (it.reach[0] <= byte || scope != start && language != Language::Rust)
            };
            let found = match sort {
                // Of a Rust type, only the parameters are in scope, and of a Python class only in its own body.
                Sort::Class | Sort::Impl if language == Language::Rust => {
                    self.own(scope, name, next, |it| {
                        name.starts_with(char::is_uppercase) && it.value != "@"
                    })
                }
                Sort::Class if scope != start || language != Language::Python => None,
                _ => {
                    self.own(scope, name, next, counts).or_else(|| self.globbed(scope, name, next))
                }
            };
            match found {
                Some(Value::Unknown) | None
                    if language == Language::Rust && sort == Sort::Module =>
                {
                    return self.modules.rust_crate(name).map_or(Value::Outside, Value::Module);
                }
                Some(value) => return value,
                None if scope.symbol == 0 => return Value::Outside,
                None => scope = self.sources.parent(scope),
            }
        }
    }

    /// The class that `scope` is in.
    pub(super) fn class_of(&self, mut scope: Ref) -> Value {
        while scope.symbol > 0 {
            match self.sources[scope].sort {
                Sort::Class => return Value::Class(scope),
                Sort::Impl => {
                    return self
                        .bases(scope)
                        .next()
                        .filter(|it| matches!(it, Value::Class(_)))
                        .unwrap_or(Value::Class(scope));
                }
                _ => scope = self.sources.parent(scope),
            }
        }
        Value::Unknown
    }
}
