//! How any meshnode error tells its kind and what to do about it.
//!
//! Each error is a small enum beside the code that raises it, and implements [`Explain`]. Code that
//! calls into several crates returns [`Error`], which holds any of them. This crate does no I/O.

mod class;
mod unknown_name;

use std::{any::Any, fmt, io};

pub use class::Class;
pub use unknown_name::{Noun, UnknownName};

/// A result whose error is an [`Error`], unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The advice for a model whose call had a mistake that the error's message names.
pub const CORRECT_THE_CALL: &str = "Correct that, and call again.";

/// What the command line, HTTP and MCP need to know about an error, besides its message.
pub trait Explain: std::error::Error + Any + Send + Sync {
    /// The kind of failure, which decides the HTTP status.
    fn class(&self) -> Class;

    /// What a person can do next, where the message alone does not say.
    fn hint(&self) -> Option<String> {
        None
    }

    /// Whether the arguments are wrong whatever the home holds. The command then exits with 2.
    fn is_misuse(&self) -> bool {
        false
    }

    /// How a model can correct its call. Without advice, it is told to pass the hint on to its user.
    fn advice(&self) -> Option<&'static str> {
        self.is_misuse().then_some(CORRECT_THE_CALL)
    }

    /// The other error that this one only wraps. That error's explanation is then used.
    fn inner(&self) -> Option<&dyn Explain> {
        None
    }
}

impl Explain for io::Error {
    fn class(&self) -> Class {
        Class::Failed
    }
}

/// Any error that implements [`Explain`].
pub struct Error(Box<dyn Explain>);

impl Error {
    /// This error, followed by each that it wraps.
    fn chain(&self) -> impl Iterator<Item = &dyn Explain> {
        std::iter::successors(Some(&*self.0), |error| error.inner())
    }

    fn innermost(&self) -> &dyn Explain {
        self.chain().last().unwrap_or(&*self.0)
    }

    /// The error of type `E` that this holds or wraps, if there is one.
    pub fn find<E: Explain>(&self) -> Option<&E> {
        self.chain().find_map(|error| (error as &dyn Any).downcast_ref())
    }

    /// The kind of failure.
    pub fn class(&self) -> Class {
        self.innermost().class()
    }

    /// What a person can do next, where the message alone does not say.
    pub fn hint(&self) -> Option<String> {
        self.innermost().hint()
    }

    /// Whether the arguments are wrong whatever the home holds.
    pub fn is_misuse(&self) -> bool {
        self.innermost().is_misuse()
    }

    /// How a model can correct its call, if it can.
    pub fn advice(&self) -> Option<&'static str> {
        self.innermost().advice()
    }
}

impl<E: Explain> From<E> for Error {
    fn from(error: E) -> Self {
        Self(Box::new(error))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Wrapper(UnknownName);

    impl Explain for Wrapper {
        fn class(&self) -> Class {
            Class::Failed
        }

        fn inner(&self) -> Option<&dyn Explain> {
            Some(&self.0)
        }
    }

    #[test]
    fn a_wrapped_error_is_found_and_explains_itself() {
        let known = vec!["laptop".to_owned()];
        let unknown = UnknownName { what: Noun::new("device"), name: "lpatop".to_owned(), known };
        let error = Error::from(Wrapper(unknown));
        assert_eq!(error.class(), Class::NotFound);
        assert_eq!(error.hint().unwrap(), "did you mean \"laptop\"?");
        assert_eq!(error.find::<UnknownName>().unwrap().name, "lpatop");
        assert!(error.find::<io::Error>().is_none());
    }
}
