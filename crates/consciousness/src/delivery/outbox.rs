//! Taking back the files that carry an erased message's answer, if their reader has not taken them.

use std::{fs, io};

use meshnode_error::Result;
use meshnode_proto::{EntityId, fold::Condition};
use meshnode_session::Session;
use meshnode_store::Error as StoreError;

use super::Mailbox;
use crate::message::{Correspondent, Destination, envelope::SUFFIX};

/// The local record of the log's body revision when the folders were last gone through.
const SWEPT_KEY: &str = "outbox swept";
const SWEPT_SPACE: &str = "node";

/// The message that the file called `name` is a part of.
fn message_of(name: &str) -> Option<EntityId> {
    name.strip_suffix(SUFFIX)?.split('-').next()?.parse().ok()
}

/// Deletes the envelopes of erased messages from the folders that this device answers into.
pub fn drop_erased_envelopes(session: &mut Session) -> Result<()> {
    let revision = session.read(|view| Ok(view.body_revision()?))?;
    let swept: Option<u64> = session.read(|view| Ok(view.local(SWEPT_SPACE, SWEPT_KEY)?))?;
    if revision == swept.unwrap_or(0) {
        return Ok(());
    }
    let outbox = Mailbox::of(session)?.outbox();
    let is_done = session.read(|view| {
        let mut folders = Vec::new();
        if outbox.exists() {
            folders.push(outbox);
        }
        for correspondent in Correspondent::all(view)? {
            if let Some(Destination::Folder(folder)) = correspondent.way {
                folders.push(folder);
            }
        }
        let listings = folders.iter().filter_map(|folder| fs::read_dir(folder).ok());
        for file in listings.flatten().filter_map(Result::ok) {
            let Some(id) = file.file_name().to_str().and_then(message_of) else { continue };
            if view.entity(id)?.is_some_and(|entity| entity.fold.condition == Condition::Erased) {
                match fs::remove_file(file.path()) {
                    // The daemon, or the file's reader, may have been quicker.
                    Err(why) if why.kind() == io::ErrorKind::NotFound => {}
                    removed => removed.map_err(StoreError::at(&file.path()))?,
                }
            }
        }
        // A folder whose disk is not mounted is tried again later.
        Ok(folders.iter().all(|folder| folder.exists()))
    })?;
    if is_done {
        session.write(|writer| Ok(writer.put_local(SWEPT_SPACE, SWEPT_KEY, &revision)?))?;
    }
    Ok(())
}
