//! Secrets: named values in one device's own records. They are never in an event.

use meshnode_store::{View, Writer};

use crate::{Error, Result, definition::check_variable, mask::Masker};

const SPACE: &str = "secrets";
/// Masking a shorter secret would garble output, and so give the secret away.
const MIN_BYTES: usize = 4;
/// The size of the longest secret.
pub const MAX_BYTES: usize = 16 << 10;

/// The names of this device's secrets.
pub fn names(view: &View) -> Result<Vec<String>> {
    Ok(all(view)?.into_iter().map(|(name, _)| name).collect())
}

/// The name and value of each of this device's secrets.
pub(crate) fn all(view: &View) -> Result<Vec<(String, String)>> {
    Ok(view.locals(SPACE)?)
}

/// The value of the secret called `name`, for a process that was given it.
pub fn get(view: &View, name: &str) -> Result<Option<String>> {
    Ok(view.local(SPACE, name)?)
}

pub(crate) fn check(name: &str, value: &str) -> Result<()> {
    check_variable(name)?;
    if !(MIN_BYTES..=MAX_BYTES).contains(&value.len()) || value.contains('\0') {
        return Error::invalid("the secret", "it must have from 4 bytes to 16 KiB, and no NUL");
    }
    Ok(())
}

/// Sets the secret called `name`. Any former value is cleared from the disk.
pub fn set(writer: &Writer, name: &str, value: &str) -> Result<()> {
    check(name, value)?;
    remove(writer, name)?;
    Ok(writer.put_local(SPACE, name, &value)?)
}

/// Clears the secret called `name` from the disk, and says whether there was one.
pub fn remove(writer: &Writer, name: &str) -> Result<bool> {
    let was_there = writer.delete_local(SPACE, name)?;
    if was_there {
        writer.scrub_afterwards()?;
    }
    Ok(was_there)
}

/// Whether one of this device's secrets is in `text`.
pub fn any_in(view: &View, text: &str) -> Result<bool> {
    Ok(all(view)?.iter().any(|(_, value)| text.contains(value)))
}

/// `text` without any of this device's secrets.
pub fn masked(view: &View, text: String) -> Result<String> {
    let values: Vec<String> = all(view)?.into_iter().map(|(_, value)| value).collect();
    Ok(Masker::new(&values).whole(&text))
}
