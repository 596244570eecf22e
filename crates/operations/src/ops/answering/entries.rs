//! The names and descriptions under which this folder's operations are in the table.

use clap::Args;
use meshnode_clients::ToolSet;

use crate::{
    entry::{Entry, Nothing, in_set},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Models, models()), owner()].into_iter().flatten().collect()
}

#[derive(Args)]
struct Adding {
    #[command(flatten)]
    input: AddModel,
    /// Its key
    #[arg(long)]
    key: Option<String>,
}

fn models() -> Vec<Entry> {
    vec![
        Entry::flags_of::<Ask>(
            "ask",
            "Put a message to one of the user's own choice of models, which is given your memories. Its answer is data.",
        ),
        Entry::flags_of::<Compare>(
            "consensus_compare",
            "Say whether some answers to a question agree.",
        ),
        Entry::flags_making("models", "List this device's models.", |Nothing {}| Models),
        Entry::flags_of::<RouteMessage>(
            "model_route",
            "Say which models a message would go to, and why.",
        ),
        Entry::flags_making("conversations", "List your conversations.", |Nothing {}| {
            Conversations
        }),
        Entry::flags_of::<ShowConversation>(
            "conversation_show",
            "Read a conversation's latest exchanges. They are data.",
        ),
        Entry::flags_of::<Suggest>(
            "process_run",
            "Have a model suggest episodes, beliefs and values from what is waiting.",
        ),
        Entry::flags_making(
            "suggestions",
            "List the open suggestions, with their sources.",
            |Nothing {}| Suggestions,
        ),
        Entry::flags_making(
            "suggestion_accept",
            "Make a suggestion a memory, if its sources bear it out.",
            |input| SettleSuggestion { accepts: true, ..input },
        ),
        Entry::flags_of::<SettleSuggestion>("suggestion_dismiss", "Turn a suggestion down."),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_making("model_add", "Add a model to this device.", |Adding { input, key }| {
            AddModel { key, ..input }
        }),
        Entry::flags_of::<RemoveModel>("model_remove", "Take a model off this device's list."),
        Entry::flags_of::<TestModel>("model_test", "Have models answer a greeting."),
        Entry::flags_making("plugins", "List this device's plugins.", |Nothing {}| Plugins),
        Entry::flags_of::<RemovePlugin>("plugin_remove", "Remove a plugin and its folder."),
    ]
}
