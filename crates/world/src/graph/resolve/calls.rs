//! Which function a call reaches, and which one a method overrides.

use super::{Resolver, Value};
use crate::{
    Ref,
    outline::{Call, Language, Sort},
};

/// What a call was found to call. `implied` counts the parameters that are given without
/// being written, such as Python's `self`.
pub(in crate::graph) enum Callee {
    /// A function, or a class that has no constructor.
    Known { symbol: Ref, implied: u8 },
    /// A class, through a constructor that it inherits.
    Inherited { class: Ref, constructor: Ref, implied: u8 },
    /// A member of a value whose type is unknown. The callee may still be guessed from its name.
    UnknownReceiver,
    /// Nothing in the project.
    None,
}

impl<'a> Resolver<'a> {
    /// What `call`, which is in `file`, calls.
    pub fn callee(&self, file: u32, call: &'a Call) -> Callee {
        let scope = Ref { file, symbol: call.from };
        let called = match call.callee.rsplit_once(' ') {
            Some((receiver, name)) if !["()", "[]", ":"].contains(&name) => {
                match self.evaluate(scope, call.byte, receiver, name) {
                    Value::Unknown => return Callee::UnknownReceiver,
                    receiver => self.member(receiver, name, "()"),
                }
            }
            _ => self.evaluate(scope, call.byte, &call.callee, "()"),
        };
        match called {
            Value::Class(class) => self.constructor_of(class),
            Value::Bases(_) => self.call_member(called, "constructor"),
            Value::Instance(_) => self.call_member(called, "__call__"),
            Value::Module(_) => self.call_member(called, "default"),
            _ => self.call_directly(called),
        }
    }

    /// What a call of `value` reaches, without looking for a special member such as a constructor.
    fn call_directly(&self, value: Value) -> Callee {
        match value {
            Value::Function { function, receiver } => {
                // A Rust call already counts its receiver among its arguments.
                let implies_receiver = receiver.is_some()
                    && self.sources[function].sort == Sort::Method
                    && self.sources.language(function) != Language::Rust;
                Callee::Known { symbol: function, implied: u8::from(implies_receiver) }
            }
            Value::Class(class) => Callee::Known { symbol: class, implied: 0 },
            _ => Callee::None,
        }
    }

    fn call_member(&self, owner: Value, name: &'a str) -> Callee {
        self.call_directly(self.member(owner, name, "()"))
    }

    fn constructor_of(&self, class: Ref) -> Callee {
        let name = match self.sources.language(class) {
            Language::Python => "__init__",
            _ => "constructor",
        };
        match self.call_member(Value::Instance(class), name) {
            Callee::None => Callee::Known { symbol: class, implied: 0 },
            Callee::Known { symbol, implied } if self.sources.parent(symbol) != class => {
                Callee::Inherited { class, constructor: symbol, implied }
            }
            own => own,
        }
    }

    /// The method of a base class or a trait that `method` overrides or implements.
    pub fn overridden(&self, method: Ref) -> Option<Ref> {
        let owner = self.sources.parent(method);
        let name = &self.sources[method].name;
        // The second base of an `impl` block is its trait.
        let found = match (self.sources[owner].sort, self.bases(owner).get(1)) {
            (Sort::Class, _) => self.inherited(owner, name, "()")?,
            (Sort::Impl, Some(Value::Class(implemented))) => {
                self.in_class(*implemented, name, "()")?
            }
            _ => return None,
        };
        match found {
            Value::Function { function, .. } => Some(function),
            _ => None,
        }
    }

    /// Like [`Resolver::overridden`], for the methods that a call of the base's may reach at run time.
    pub fn dispatched_from(&self, method: Ref) -> Option<Ref> {
        if ["__init__", "constructor"].contains(&self.sources[method].name.as_str()) {
            // A constructor is chosen by its class. The bases are evaluated even so: where bindings
            // form a cycle, their cached values depend on which is evaluated first.
            self.bases(self.sources.parent(method));
            return None;
        }
        self.overridden(method)
    }
}
