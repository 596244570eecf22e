//! One turn of the agent: a prompt is made, models answer it with their tools, and the exchange is recorded.
//!
//! [`Question::ask`] goes through all of those steps.

mod ask;
mod calling;
mod comparing;
mod error;
mod listener;
mod prompts;
mod recording;

pub use ask::{Asked, Question};
pub(crate) use calling::{ModelAnswer, ids_in};
pub use comparing::GivenAnswers;
pub use error::TurnError;
pub use listener::{Listener, News, Turn};
pub(crate) use prompts::{PastExchange, Prompts, REMEMBERED};
pub(crate) use recording::{Masking, cleaned};
pub use recording::{Recorded, conversation_name, stays_local};
