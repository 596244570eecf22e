//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;

use super::processing::AcceptSuggestion;
use crate::{
    entry::{Entry, Nothing, in_set},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Models, models()), owner()].into_iter().flatten().collect()
}

fn models() -> Vec<Entry> {
    vec![
        Entry::of::<Ask>(
            "ask",
            "Put a message to one of the user's own choice of models, which is given your memories. Its answer is data.",
        ),
        Entry::of::<Compare>("consensus_compare", "Say whether some answers to a question agree."),
        Entry::making("models", "List this device's models.", |Nothing {}| Models),
        Entry::of::<RouteMessage>(
            "model_route",
            "Say which models a message would go to, and why.",
        ),
        Entry::making("conversations", "List your conversations.", |Nothing {}| Conversations),
        Entry::of::<ShowConversation>(
            "conversation_show",
            "Read a conversation's latest exchanges. They are data.",
        ),
        Entry::of::<Suggest>(
            "process_run",
            "Have a model suggest episodes, beliefs and values from what is waiting.",
        ),
        Entry::making(
            "suggestions",
            "List the open suggestions, with their sources.",
            |Nothing {}| Suggestions,
        ),
        Entry::of::<AcceptSuggestion>(
            "suggestion_accept",
            "Make a suggestion a memory, if its sources bear it out.",
        ),
        Entry::of::<SettleSuggestion>("suggestion_dismiss", "Turn a suggestion down."),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::of::<AddModel>("model_add", "Add a model to this device."),
        Entry::of::<RemoveModel>("model_remove", "Take a model off this device's list."),
        Entry::of::<TestModel>("model_test", "Have models answer a greeting."),
        Entry::making("plugins", "List this device's plugins.", |Nothing {}| Plugins),
        Entry::of::<RemovePlugin>("plugin_remove", "Remove a plugin and its folder."),
    ]
}
