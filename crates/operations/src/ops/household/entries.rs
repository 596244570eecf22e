//! The names and descriptions under which this folder's operations are in the table.

use clap::Args;
use meshnode_clients::ToolSet;
use meshnode_session::When;

use crate::{
    entry::{Entry, Nothing, in_set},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Device, device()), owner()].into_iter().flatten().collect()
}

#[derive(Args)]
struct Removing {
    /// The device's name, or its id
    name: String,
    /// Devices that stay though they joined through it
    #[arg(long, value_name = "NAME")]
    keep: Vec<String>,
    /// When it was stolen: what this device received from it after that is void
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
}

fn device() -> Vec<Entry> {
    vec![Entry::flags_making("status", "Describe this device and its household.", |Nothing {}| {
        Status
    })]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_making(
            "doctor",
            "Check this device, and mend what can be mended.",
            |Nothing {}| Doctor,
        ),
        Entry::flags_making(
            "quarantine",
            "List what removed devices wrote that does not count.",
            |Nothing {}| Quarantine,
        ),
        Entry::flags_of::<Adopt>("quarantine_adopt", "Write void events again, as this device's."),
        Entry::flags_of::<Invite>("invite", "Make a one-time ticket for a new device."),
        Entry::flags_making("devices", "List the household's devices.", |Nothing {}| Devices),
        Entry::flags_of::<RenameDevice>("device_rename", "Give a device a new name."),
        Entry::flags_making(
            "device_remove",
            "Put a device out, with those that joined through it.",
            |Removing { name, keep, since }| RemoveDevice { name, keep, since, phrase: None },
        ),
        Entry::flags_making("keys", "Say how this device's keys are protected.", |Nothing {}| Keys),
    ]
}
