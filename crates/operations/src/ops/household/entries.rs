//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;
use meshnode_proto::sync::Direction;

use super::{
    Adopt, Devices, Invite, Keys, Quarantine, RenameDevice, Status, devices::RemovalInput,
};
use crate::{
    entry::{Entry, Nothing, in_set},
    ops::{Doctor, Sync},
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    let status =
        Entry::making("status", "Describe this device and its household.", |Nothing {}| Status);
    let sync = Entry::making("sync", "Trade events with the other devices now.", |Nothing {}| {
        Sync(Direction::Both)
    });
    // `sync` comes last, next to the entries of `syncing`.
    let parts =
        [in_set(ToolSet::Device, vec![status]), owner(), in_set(ToolSet::Device, vec![sync])];
    parts.into_iter().flatten().collect()
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::making("doctor", "Check this device, and mend what can be mended.", |Nothing {}| {
            Doctor
        }),
        Entry::making(
            "quarantine",
            "List what removed devices wrote that does not count.",
            |Nothing {}| Quarantine,
        ),
        Entry::of::<Adopt>("quarantine_adopt", "Write void events again, as this device's."),
        Entry::of::<Invite>("invite", "Make a one-time ticket for a new device."),
        Entry::making("devices", "List the household's devices.", |Nothing {}| Devices),
        Entry::of::<RenameDevice>("device_rename", "Give a device a new name."),
        Entry::making(
            "device_remove",
            "Put a device out, with those that joined through it.",
            RemovalInput::into_operation,
        ),
        Entry::making("keys", "Say how this device's keys are protected.", |Nothing {}| Keys),
    ]
}
