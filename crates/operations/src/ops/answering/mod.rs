//! The operations that ask a language model, and those that choose which.

mod asking;
mod consensus;
mod conversations;
pub(super) mod entries;
mod models;
mod plugins;
mod processing;

pub use asking::{Ask, Asking, Choice};
pub use consensus::{Compare, CompareError, Compared};
pub use conversations::{
    AnswerEntry, Answered, ConversationEntry, Conversations, ExchangeEntry, ShowConversation,
    StaysLocal,
};
pub use meshnode_consciousness::turn::{Listener, News, Turn};
pub use models::{
    AddModel, ModelEntry, ModelRoute, ModelTested, Models, RemoveModel, RouteMessage, RouteStep,
    TestModel,
};
pub use plugins::{AddPlugin, PluginEntry, Plugins, RemovePlugin};
pub use processing::{
    SettleSuggestion, Settled, Source, Suggest, Suggested, SuggestionEntry, Suggestions,
};
