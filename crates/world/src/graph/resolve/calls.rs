//! Which function a call reaches, and which one a method stands in for.

use super::{Resolver, Value};
use crate::{
    Ref,
    outline::{Call, Language, Sort},
};

/// What a call was found to call.
pub(in crate::graph) enum Callee {
    /// This, with so many of its parameters given unwritten.
    Sure(Ref, usize),
    /// This class, by a constructor that it inherits.
    Made(Ref, Ref, usize),
    /// A member of something whose type is not known.
    Open,
    None,
}

impl<'a> Resolver<'a> {
    fn callee_of(&self, value: Value, may_ask: bool) -> Callee {
        let named = |of: Value, name| {
            if may_ask { self.callee_of(self.member(of, name, "()"), false) } else { Callee::None }
        };
        match value {
            Value::Function(it, receiver) => Callee::Sure(
                it,
                usize::from(
                    receiver.is_some()
                        && self.sources[it].sort == Sort::Method
                        && self.sources.language(it) != Language::Rust,
                ),
            ),
            Value::Class(class) => match named(
                Value::Instance(class),
                if self.sources.language(class) == Language::Python {
                    "__init__"
                } else {
                    "constructor"
                },
            ) {
                Callee::None => Callee::Sure(class, 0),
                Callee::Sure(by, implied) if self.sources.parent(by) != class => {
                    Callee::Made(class, by, implied)
                }
                found => found,
            },
            Value::Bases(_) => named(value, "constructor"),
            Value::Instance(_) => named(value, "__call__"),
            Value::Module(_) => named(value, "default"),
            _ => Callee::None,
        }
    }

    pub fn callee(&self, file: u32, call: &'a Call) -> Callee {
        let scope = Ref { file, symbol: call.from };
        match call.callee.rsplit_once(' ') {
            Some((receiver, name)) if !["()", "[]", ":"].contains(&name) => {
                match self.evaluate(scope, call.byte, receiver, name) {
                    Value::Unknown => Callee::Open,
                    receiver => self.callee_of(self.member(receiver, name, "()"), true),
                }
            }
            _ => self.callee_of(self.evaluate(scope, call.byte, &call.callee, "()"), true),
        }
    }

    /// The method of a base or a trait that `method` stands in for.
    pub fn overridden(&self, method: Ref, with_constructors: bool) -> Option<Ref> {
        let (owner, name) = (self.sources.parent(method), &self.sources[method].name);
        let found = match (self.sources[owner].sort, self.bases(owner).nth(1)) {
            _ if !with_constructors && ["__init__", "constructor"].contains(&&**name) => None,
            (Sort::Class, _) => self.inherited(owner, name, "()"),
            (Sort::Impl, Some(Value::Class(implemented))) => self.in_class(implemented, name, "()"),
            _ => None,
        };
        if let Some(Value::Function(base, _)) = found { Some(base) } else { None }
    }
}
