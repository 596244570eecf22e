//! The names and descriptions under which this folder's operations are in the table.

use crate::{
    entry::{Entry, Nothing},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [owner()].into_iter().flatten().collect()
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_of::<Connect>("connect", "Set a client up to use this memory."),
        Entry::flags_of::<Disconnect>("disconnect", "Take this memory out of a client's settings."),
        Entry::flags_making(
            "connections",
            "List the clients and tokens of every device.",
            |Nothing {}| Connections,
        ),
        Entry::flags_of::<AddToken>("token_add", "Make a token for this device's HTTP API."),
        Entry::flags_making("tokens", "List this device's tokens.", |Nothing {}| Tokens),
        Entry::flags_of::<RemoveToken>("token_remove", "Revoke a token."),
    ]
}
