//! Working out what an expression stands for, and so what a call calls.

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
    outline::{Language, Sort},
    parse::types::is_among,
};

const MAX_DEPTH: u32 = 60;
/// Methods that give what they are called on, as far as its members go.
const SAME: &str = "clone cloned copied unwrap expect unwrap_or unwrap_or_default unwrap_or_else ok ok_or ok_or_else map_err or or_else \
    as_ref as_mut as_deref borrow borrow_mut lock to_owned take iter iter_mut into_iter rev filter chain skip drain collect copy slice";
/// Methods that give one of a collection.
const ONE: &str = "first last next pop get remove find at shift popleft min_by_key max_by_key";
/// Methods that give a closure what they are called on, or each of that.
const EACH: &str = "map and_then filter filter_map flat_map find any all for_each try_for_each retain position is_some_and is_none_or \
    is_ok_and map_or map_or_else sort_by_key min_by_key max_by_key take_while forEach some every flatMap findIndex";

/// Whether a wrapper that types are read through may itself have the method `name`.
pub(super) fn is_standard(name: &str) -> bool {
    [SAME, ONE, EACH].iter().any(|list| is_among(name, list))
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Module(Ref),
    Folder(String),
    Class(Ref),
    Instance(Ref),
    Many(Ref),
    /// The bases of this class.
    Bases(Ref),
    /// A function, and the class of the instance that it was taken from.
    Function(Ref, Option<Ref>),
    /// A method of a standard type, with its result and what it gives a closure.
    Standard(Box<[Value; 2]>),
    Outside,
    Unknown,
}

impl From<Found> for Value {
    fn from(found: Found) -> Self {
        match found {
            Found::Module(module) => Self::Module(module),
            Found::Folder(path) => Self::Folder(path),
            Found::Outside => Self::Outside,
        }
    }
}

pub(super) struct Resolver<'a> {
    sources: &'a Sources,
    pub modules: Modules<'a>,
    /// Each binding's value, which is unknown while it is being worked out.
    values: RefCell<Vec<Vec<Option<Value>>>>,
    impls: BTreeMap<Ref, Vec<Ref>>,
    /// The searches for members that are under way, and those within them that found nothing.
    searching: RefCell<(u32, BTreeSet<(Ref, &'a str)>)>,
    depth: Cell<u32>,
}

impl<'a> Resolver<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        let values = sources.files.iter().map(|(_, it)| vec![None; it.bindings.len()]);
        let mut it = Self {
            sources,
            modules: Modules::of(sources),
            values: RefCell::new(values.collect()),
            impls: BTreeMap::new(),
            searching: RefCell::default(),
            depth: Cell::new(0),
        };
        for block in sources.all().filter(|it| sources[*it].sort == Sort::Impl) {
            if let Some(Value::Class(class)) = it.bases(block).next() {
                it.impls.entry(class).or_default().push(block);
            }
        }
        it
    }

    fn bases(&self, class: Ref) -> impl Iterator<Item = Value> + use<'a> {
        Vec::from_iter(
            self.sources[class]
                .bases
                .iter()
                .map(|base| self.evaluate(self.sources.parent(class), u32::MAX - 1, base, ":")),
        )
        .into_iter()
    }

    fn result(&self, function: Ref, receiver: Option<Ref>) -> Value {
        match (&*self.sources[function].gives, receiver) {
            ("", _) => Value::Unknown,
            ("@ :" | "self", Some(class)) => Value::Instance(class),
            (gives, _) => self.evaluate(function, u32::MAX - 1, gives, ""),
        }
    }

    fn member(&self, of: Value, name: &'a str, next: &str) -> Value {
        let standard = |result, each| {
            Value::Standard(Box::new([
                result,
                if is_among(name, EACH) { each } else { Value::Unknown },
            ]))
        };
        let found = match of {
            Value::Module(module) => self.in_module(module, name, next).or_else(|| {
                let exports = self
                    .own(module, "default", "", |_| true)
                    .filter(|it| matches!(it, Value::Class(_)));
                Some(if name == "default" {
                    Value::Module(module)
                } else {
                    self.member(exports?, name, next)
                })
            }),
            Value::Folder(path) => self
                .modules
                .python_at(format!("{path}/{name}").trim_start_matches('/'))
                .map(Value::from),
            Value::Class(class)
                if name == "default"
                    && self.sources.language(class).family() == Language::TypeScript =>
            {
                Some(of)
            }
            Value::Class(class) => self.in_class(class, name, next),
            Value::Bases(class) => {
                self.inherited(class, name, next).map(|it| self.bound(it, class))
            }
            Value::Instance(class) => match self
                .in_class(class, name, next)
                .map(|it| self.bound(it, class))
            {
                None | Some(Value::Outside) if self.sources.language(class) == Language::Rust => {
                    Some(standard(
                        if is_among(name, SAME) { of.clone() } else { Value::Unknown },
                        of,
                    ))
                    .filter(|_| is_among(name, SAME) || is_among(name, EACH))
                    .or_else(|| {
                        // What `Deref` gives.
                        let Value::Class(target) = self.in_class(class, "Target", ":")? else {
                            return None;
                        };
                        self.in_class(target, name, next).map(|it| self.bound(it, target))
                    })
                }
                found => found,
            },
            Value::Many(class) if is_among(name, ONE) => {
                Some(standard(Value::Instance(class), Value::Instance(class)))
            }
            Value::Many(class) => Some(standard(
                if is_among(name, SAME) { of } else { Value::Unknown },
                Value::Instance(class),
            )),
            Value::Outside => Some(Value::Outside),
            _ => None,
        };
        found.unwrap_or(Value::Unknown)
    }

    /// A class's member, as an instance of `class` has it.
    fn bound(&self, member: Value, class: Ref) -> Value {
        match member {
            Value::Function(it, _) if self.sources[it].sort == Sort::Property => {
                self.result(it, Some(class))
            }
            Value::Function(it, None) => Value::Function(it, Some(class)),
            other => other,
        }
    }

    fn step(&self, value: Value, step: &'a str, next: &str) -> Value {
        match (step, value) {
            ("()" | ":", Value::Class(class)) => Value::Instance(class),
            ("()", Value::Function(function, receiver)) => self.result(function, receiver),
            ("()", Value::Standard(parts)) => parts[0].clone(),
            ("|0", Value::Standard(parts)) => parts[1].clone(),
            (_, Value::Function(function, _)) if step.starts_with('|') => {
                self.own(function, step, "", |_| true).unwrap_or(Value::Unknown)
            }
            (_, Value::Class(class)) if step.starts_with('|') => {
                let constructor = self
                    .in_class(class, "constructor", step)
                    .filter(|it| matches!(it, Value::Function(..)));
                constructor.map_or(Value::Unknown, |it| self.step(it, step, next))
            }
            ("[]", Value::Many(class)) => Value::Instance(class),
            ("*", Value::Instance(class)) => Value::Many(class),
            (":" | "*", Value::Outside) | ("*", _) => Value::Outside,
            ("()" | ":" | "[]", _) => Value::Unknown,
            (_, _) if step.starts_with('|') => Value::Unknown,
            (name, value) => self.member(value, name, next),
        }
    }

    /// The symbol at `place` in the file of `scope`, if there is one.
    fn declared(&self, scope: Ref, place: &str) -> Option<Value> {
        let it = Ref { symbol: place.parse().ok()?, ..scope };
        Some(match self.sources.outline(scope).symbols.get(it.symbol as usize)?.sort {
            Sort::Module => Value::Module(it),
            Sort::Class | Sort::Impl => Value::Class(it),
            _ => Value::Function(it, None),
        })
    }

    /// The value of `expression` at the `byte` of `scope`, for the step that comes `then`.
    pub fn evaluate(&self, scope: Ref, byte: u32, expression: &'a str, then: &str) -> Value {
        if self.depth.get() > MAX_DEPTH {
            return Value::Unknown;
        }
        self.depth.set(self.depth.get() + 1);
        let mut steps = expression.split(' ').peekable();
        let head = steps.next().unwrap_or_default();
        let mut value = match (head, head.split_at_checked(1)) {
            ("!", _) => Value::Outside,
            ("?" | "", _) => Value::Unknown,
            ("@", _) => self.class_of(scope),
            ("^", _) => {
                if let Value::Class(class) = self.class_of(scope) {
                    Value::Bases(class)
                } else {
                    Value::Unknown
                }
            }
            (_, Some(("<", wish))) => self.modules.find(scope, wish).into(),
            (_, Some(("#", place))) => self.declared(scope, place).unwrap_or(Value::Unknown),
            _ => self.lexical(scope, byte, head, steps.peek().unwrap_or(&then)),
        };
        while let Some(step) = steps.next() {
            value = self.step(value, step, steps.peek().unwrap_or(&then));
        }
        self.depth.set(self.depth.get() - 1);
        value
    }
}
