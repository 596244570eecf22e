//! The copy of the recovery phrase that a device keeps until the owner has taken it.

use meshnode_error::Result;
use meshnode_store::{View, Writer};

// The key space and the name of the local record that keeps the phrase until the owner has it.
const RECORD_SPACE: &str = "node";
const RECORD_NAME: &str = "recovery phrase";

/// Stores the phrase on this device.
pub fn keep(writer: &Writer, phrase: &str) -> Result<()> {
    Ok(writer.put_local(RECORD_SPACE, RECORD_NAME, &phrase)?)
}

/// The phrase, if this device still has it.
pub fn read(view: &View) -> Result<Option<String>> {
    Ok(view.local(RECORD_SPACE, RECORD_NAME)?)
}

/// Deletes the phrase, and its traces on the disk.
pub fn discard(writer: &Writer) -> Result<()> {
    writer.delete_local(RECORD_SPACE, RECORD_NAME)?;
    Ok(writer.scrub_afterwards()?)
}
