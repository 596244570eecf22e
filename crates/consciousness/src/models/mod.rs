//! This device's language models: adding one, choosing among them, and calling one within the budget.

mod adding;
mod pool;
mod routing;

pub use adding::{AddModelError, NewModel};
pub use pool::ModelPool;
pub use routing::ModelRequest;
pub(crate) use routing::first_model;
