//! Working out what an expression stands for, and so what a call calls.
//!
//! The syntax of expressions is in [`crate::outline`]. Many functions here take `next`, the step that will be
//! applied to their result, to choose between the meanings of a name. It is empty if no step follows.

mod calls;
mod names;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
};

pub(super) use calls::Callee;

use super::{
    Ref, Sources,
    modules::{Found, Modules},
};
use crate::{
    outline::{EXTERNAL, Language, Sort, UNKNOWN},
    parse::types::is_among,
};

/// How deeply evaluations, and searches for members, may nest.
const MAX_DEPTH: u32 = 60;
/// An offset at which all the names of a scope are bound.
const END_OF_SCOPE: u32 = u32::MAX - 1;
/// Standard methods whose result has the same members as their receiver.
const RETURNS_RECEIVER: &str = "clone cloned copied unwrap expect unwrap_or unwrap_or_default unwrap_or_else ok ok_or ok_or_else map_err or or_else \
    as_ref as_mut as_deref borrow borrow_mut lock to_owned take iter iter_mut into_iter rev filter chain skip drain collect copy slice";
/// Standard methods that return one element of a collection.
const RETURNS_ELEMENT: &str =
    "first last next pop get remove find at shift popleft min_by_key max_by_key";
/// Standard methods that pass their receiver, or each element of it, to a closure.
const TAKES_CLOSURE: &str = "map and_then filter filter_map flat_map find any all for_each try_for_each retain position is_some_and is_none_or \
    is_ok_and map_or map_or_else sort_by_key min_by_key max_by_key take_while forEach some every flatMap findIndex";

/// Whether a standard wrapper or collection, such as `Option`, may itself have the method `name`.
pub(super) fn is_standard(name: &str) -> bool {
    [RETURNS_RECEIVER, RETURNS_ELEMENT, TAKES_CLOSURE].iter().any(|list| is_among(name, list))
}

/// What an expression stands for.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Module(Ref),
    /// A Python package that has no `__init__.py`.
    Folder(String),
    Class(Ref),
    /// An instance of this class.
    Instance(Ref),
    /// A collection of instances of this class.
    Collection(Ref),
    /// The bases of this class, which is what `super` means.
    Bases(Ref),
    Function {
        function: Ref,
        /// The class of the instance that the function was taken from.
        receiver: Option<Ref>,
    },
    Standard(Box<StandardMethod>),
    /// Something from outside the project.
    External,
    Unknown,
}

/// A method of a standard type, such as `Option::map`.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct StandardMethod {
    result: Value,
    closure_argument: Value,
}

/// The standard method `name` of `receiver`, which is or holds instances of `class`.
fn standard_method(receiver: Value, class: Ref, name: &str) -> Value {
    let is_collection = matches!(receiver, Value::Collection(_));
    let result = if is_collection && is_among(name, RETURNS_ELEMENT) {
        Value::Instance(class)
    } else if is_among(name, RETURNS_RECEIVER) {
        receiver
    } else {
        Value::Unknown
    };
    let closure_argument =
        if is_among(name, TAKES_CLOSURE) { Value::Instance(class) } else { Value::Unknown };
    Value::Standard(Box::new(StandardMethod { result, closure_argument }))
}

impl From<Found> for Value {
    fn from(found: Found) -> Self {
        match found {
            Found::Module(module) => Self::Module(module),
            Found::Folder(path) => Self::Folder(path),
            Found::External => Self::External,
        }
    }
}

/// The searches for members that are in progress.
#[derive(Default)]
struct Searches<'a> {
    depth: u32,
    /// The owner and the name of each, and of each search within them that found nothing.
    tried: BTreeSet<(Ref, &'a str)>,
}

pub(super) struct Resolver<'a> {
    sources: &'a Sources,
    pub modules: Modules<'a>,
    /// The value of each binding, by file and then by index.
    cache: RefCell<Vec<Vec<Option<Value>>>>,
    /// The `impl` blocks of each Rust type.
    impls: BTreeMap<Ref, Vec<Ref>>,
    searches: RefCell<Searches<'a>>,
    /// How many calls of [`Resolver::evaluate`] are in progress.
    depth: Cell<u32>,
}

impl<'a> Resolver<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        let cache = sources.files.iter().map(|(_, outline)| vec![None; outline.bindings.len()]);
        let mut resolver = Self {
            sources,
            modules: Modules::of(sources),
            cache: RefCell::new(cache.collect()),
            impls: BTreeMap::new(),
            searches: RefCell::default(),
            depth: Cell::new(0),
        };
        for block in sources.all().filter(|symbol| sources[*symbol].sort == Sort::Impl) {
            if let Some(class) = resolver.type_of_impl(block) {
                resolver.impls.entry(class).or_default().push(block);
            }
        }
        resolver
    }

    /// The value of `expression`, as written at the offset `byte` in `scope`.
    pub fn evaluate(&self, scope: Ref, byte: u32, expression: &'a str, next: &str) -> Value {
        if self.depth.get() > MAX_DEPTH {
            return Value::Unknown;
        }
        self.depth.set(self.depth.get() + 1);
        let mut steps = expression.split(' ').peekable();
        let head = steps.next().unwrap_or_default();
        let mut value = self.head(scope, byte, head, steps.peek().unwrap_or(&next));
        while let Some(step) = steps.next() {
            value = self.step(value, step, steps.peek().unwrap_or(&next));
        }
        self.depth.set(self.depth.get() - 1);
        value
    }

    /// The value of an expression's first word.
    fn head(&self, scope: Ref, byte: u32, head: &'a str, next: &str) -> Value {
        if let Some(path) = head.strip_prefix('<') {
            return self.modules.find(scope, path).into();
        }
        if let Some(index) = head.strip_prefix('#') {
            return self.symbol_by_index(scope, index).unwrap_or(Value::Unknown);
        }
        match head {
            EXTERNAL => Value::External,
            UNKNOWN | "" => Value::Unknown,
            "@" => self.enclosing_class(scope).map_or(Value::Unknown, Value::Class),
            "^" => self.enclosing_class(scope).map_or(Value::Unknown, Value::Bases),
            name => self.in_scope(scope, byte, name, next),
        }
    }

    /// The symbol at `index` in the file of `scope`, if there is one.
    fn symbol_by_index(&self, scope: Ref, index: &str) -> Option<Value> {
        let symbol = Ref { file: scope.file, symbol: index.parse().ok()? };
        let declared = self.sources.outline(scope).symbols.get(symbol.symbol as usize)?;
        Some(match declared.sort {
            Sort::Module => Value::Module(symbol),
            Sort::Class | Sort::Impl => Value::Class(symbol),
            _ => Value::Function { function: symbol, receiver: None },
        })
    }

    /// Applies one `step` of an expression to `value`.
    fn step(&self, value: Value, step: &'a str, next: &str) -> Value {
        if step.starts_with('|') {
            return self.closure_argument(value, step).unwrap_or(Value::Unknown);
        }
        match (step, value) {
            ("()" | ":", Value::Class(class)) => Value::Instance(class),
            ("()", Value::Function { function, receiver }) => self.result(function, receiver),
            ("()", Value::Standard(method)) => method.result,
            ("[]", Value::Collection(class)) => Value::Instance(class),
            ("*", Value::Instance(class)) => Value::Collection(class),
            (":", Value::External) | ("*", _) => Value::External,
            ("()" | ":" | "[]", _) => Value::Unknown,
            (name, value) => self.member(value, name, next),
        }
    }

    /// What `callee` passes to its closure, at the position that a `step` such as `|0` names.
    fn closure_argument(&self, callee: Value, step: &'a str) -> Option<Value> {
        match callee {
            Value::Standard(method) if step == "|0" => Some(method.closure_argument),
            Value::Function { function, .. } => self.own(function, step, ""),
            Value::Class(class) => match self.in_class(class, "constructor", step)? {
                Value::Function { function, .. } => self.own(function, step, ""),
                _ => None,
            },
            _ => None,
        }
    }

    fn bases(&self, class: Ref) -> Vec<Value> {
        let scope = self.sources.parent(class);
        let bases = self.sources[class].bases.iter();
        bases.map(|base| self.evaluate(scope, END_OF_SCOPE, base, ":")).collect()
    }

    /// The type that an `impl` block is for, if that is in the project.
    fn type_of_impl(&self, block: Ref) -> Option<Ref> {
        match self.bases(block).first() {
            Some(Value::Class(class)) => Some(*class),
            _ => None,
        }
    }

    /// What a call of `function` returns.
    fn result(&self, function: Ref, receiver: Option<Ref>) -> Value {
        match (self.sources[function].returns.as_str(), receiver) {
            ("", _) => Value::Unknown,
            // The receiver may be of a subclass of the class that declares the method.
            ("@ :" | "self", Some(class)) => Value::Instance(class),
            (returns, _) => self.evaluate(function, END_OF_SCOPE, returns, ""),
        }
    }

    /// The member `name` of `owner`.
    fn member(&self, owner: Value, name: &'a str, next: &str) -> Value {
        let found = match owner {
            Value::Module(module) => self
                .in_module(module, name, next)
                .or_else(|| self.in_default_export(module, name, next)),
            Value::Folder(folder) => {
                let path = format!("{folder}/{name}");
                self.modules.python_at(path.trim_start_matches('/')).map(Value::from)
            }
            // A script's class that was imported whole is its own default export.
            Value::Class(class)
                if name == "default"
                    && self.sources.language(class).family() == Language::TypeScript =>
            {
                Some(owner)
            }
            Value::Class(class) => self.in_class(class, name, next),
            Value::Bases(class) => {
                self.inherited(class, name, next).map(|member| self.on_instance(member, class))
            }
            Value::Instance(class) => self.in_instance(class, name, next),
            Value::Collection(class) => Some(standard_method(owner, class, name)),
            Value::External => Some(Value::External),
            _ => None,
        };
        found.unwrap_or(Value::Unknown)
    }

    /// Looks up a name that `module` lacks in its default export, as after `module.exports = { … }`.
    /// A module with no default export stands for one itself.
    fn in_default_export(&self, module: Ref, name: &'a str, next: &str) -> Option<Value> {
        match self.own(module, "default", "") {
            _ if name == "default" => Some(Value::Module(module)),
            Some(exports @ Value::Class(_)) => Some(self.member(exports, name, next)),
            _ => None,
        }
    }

    fn in_instance(&self, class: Ref, name: &'a str, next: &str) -> Option<Value> {
        let found = self.in_class(class, name, next).map(|member| self.on_instance(member, class));
        let is_missing = matches!(found, None | Some(Value::External));
        if !is_missing || self.sources.language(class) != Language::Rust {
            return found;
        }
        // Wrappers such as `Option` were dropped from the type, so this may be a method of one.
        if is_among(name, RETURNS_RECEIVER) || is_among(name, TAKES_CLOSURE) {
            return Some(standard_method(Value::Instance(class), class, name));
        }
        // Or it may be a member of the type's `Deref::Target`.
        let Value::Class(target) = self.in_class(class, "Target", ":")? else { return None };
        self.in_class(target, name, next).map(|member| self.on_instance(member, target))
    }

    /// A class's `member`, as read from an instance of `class`: a property is called, and a method is bound.
    fn on_instance(&self, member: Value, class: Ref) -> Value {
        match member {
            Value::Function { function, .. } if self.sources[function].sort == Sort::Property => {
                self.result(function, Some(class))
            }
            Value::Function { function, receiver: None } => {
                Value::Function { function, receiver: Some(class) }
            }
            other => other,
        }
    }
}
