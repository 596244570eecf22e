//! What can be wrong with an operation's JSON input.

use meshnode_error::{Class, Explain, UnknownName};

/// Why an input is not one that the operation takes.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// The operation has no such property.
    #[error(transparent)]
    UnknownProperty(UnknownName),
    /// This property must be given.
    #[error("{0:?} is required")]
    Missing(String),
    /// None of these properties was given, and one must be.
    #[error("give one of: {}", quoted(.0))]
    MissingAll(&'static [&'static str]),
    /// Two properties were given that exclude each other.
    #[error("{first:?} cannot be given with {second:?}")]
    Conflict {
        /// One of them.
        first: &'static str,
        /// The other.
        second: &'static str,
    },
    /// A property's value has the wrong form.
    #[error("{property:?} must be {expected}")]
    WrongForm {
        /// The property.
        property: String,
        /// What it takes, such as "true or false".
        expected: String,
    },
    /// A property's value has the right form, and is refused for this reason.
    #[error("{property:?} is not valid: {why}")]
    Invalid {
        /// The property.
        property: String,
        /// The reason.
        why: String,
    },
    /// A text ends with the mark that is put on one which was cut for a model.
    #[error("{0:?} is cut short; `show` with `skip` gives the rest")]
    CutShort(String),
    /// The caller chose a stack, which the operation would ignore.
    #[error("{operation} cannot be limited to a stack, so nothing was done; call it with no stack")]
    StackNotHonoured {
        /// The operation's name.
        operation: &'static str,
    },
}

fn quoted(names: &[&str]) -> String {
    let names: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
    names.join(", ")
}

impl Explain for InputError {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::UnknownProperty(unknown) => unknown.hint(),
            _ => None,
        }
    }

    fn is_misuse(&self) -> bool {
        true
    }
}
