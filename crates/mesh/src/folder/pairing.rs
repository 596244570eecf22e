//! Pairing through a folder: a request in the joiner's subfolder, and a refusal or ordinary
//! seeds in the inviter's.

use std::fs;

use meshnode_proto::{
    DeviceId, Salt,
    pairing::{Answer, Joiner, MAX_MESSAGE_BYTES},
    sync::{Message, Replica},
};
use meshnode_store::{Ambient, Home, Result, Store};

use super::{
    Folder,
    files::{Stamp, subfolder},
    name, pull,
};
use crate::Reply;

const REQUEST: &str = ".request";
const REFUSAL: &str = ".refusal";
/// A refusal is named by this many hex digits of the hash of the request that it answers.
const REFUSAL_NAME_DIGITS: usize = 32;

impl Folder {
    /// The names and contents of those `files` that are small enough to be pairing messages.
    fn read_messages(
        &self,
        files: Vec<(String, Stamp)>,
    ) -> impl Iterator<Item = (String, Vec<u8>)> {
        let small = files.into_iter().filter(|(_, stamp)| stamp.size <= MAX_MESSAGE_BYTES as u64);
        small.filter_map(|(name, _)| fs::read(self.path(&name)).ok().map(|bytes| (name, bytes)))
    }

    /// Puts the joiner's request in its subfolder, unless one is there already.
    pub(crate) fn leave_request(&self, joiner: &Joiner, ambient: &mut Ambient) -> Result<()> {
        let device = joiner.request.device;
        if self.list_in(&subfolder(device), REQUEST).is_empty() {
            let name = format!("{}{REQUEST}", Salt::random(&mut ambient.rng));
            self.publish(device, &name, &joiner.sealed_request(&mut ambient.rng))?;
        }
        Ok(())
    }

    /// Deletes `device`'s request. One that cannot be deleted does no harm, so this does not fail.
    pub(crate) fn withdraw_request(&self, device: DeviceId) {
        for (name, _) in self.list_in(&subfolder(device), REQUEST) {
            let _ = self.delete(&name);
        }
        let _ = fs::remove_dir(self.path(&subfolder(device)));
    }

    /// Looks for the inviter's refusal, or for a seed whose certificates admit the joiner.
    pub(crate) fn reply_to(&self, joiner: &Joiner, home: &Home) -> Result<Reply> {
        let refusals = self.list_in(&subfolder(joiner.ticket.inviter), REFUSAL);
        if let Some(refusal) =
            self.read_messages(refusals).find_map(|(_, sealed)| joiner.handle_refusal(&sealed))
        {
            return Ok(Reply::Refused(refusal));
        }
        let keys = pull::identities(home, None)?;
        for (name, _) in self.list(name::SUFFIX)? {
            if let Ok(Message::Hello(hello)) =
                self.open(&name, &keys).and_then(|mut seed| seed.read())
                && let Some(membership) = joiner.handle_certificates(hello.certificates)
            {
                return Ok(Reply::Admitted(membership, None));
            }
        }
        Ok(Reply::Silence)
    }

    /// Answers the requests that this device's invitations open, and returns who was admitted.
    pub(super) fn answer_requests(&self, store: &mut Store) -> Result<Vec<DeviceId>> {
        if store.read(|view| view.invitations())?.is_empty() {
            return Ok(Vec::new());
        }
        let own = store.device();
        let membership = store.membership()?;
        // The refusals that are left in this list answer requests that have been withdrawn.
        let mut unneeded_refusals = self.list_in(&subfolder(own), REFUSAL);
        let mut admitted = Vec::new();
        for (name, request) in self.read_messages(self.list(REQUEST)?) {
            let hash = blake3::hash(&request).to_hex();
            let refusal_name = format!("{}{REFUSAL}", &hash[..REFUSAL_NAME_DIGITS]);
            let count_before = unneeded_refusals.len();
            unneeded_refusals.retain(|(name, _)| !name.ends_with(&refusal_name));
            let was_refused = unneeded_refusals.len() < count_before;
            let was_admitted =
                membership.devices().any(|device| name.starts_with(&subfolder(device.id)));
            if was_refused || was_admitted {
                continue;
            }
            match store.write("pairing", |writer| writer.answer(&request))? {
                Some(Answer::Admit(certificate)) => {
                    if let Some(admission) = certificate.admission() {
                        admitted.push(admission.device);
                    }
                }
                Some(Answer::Refuse(refusal)) => {
                    self.publish(own, &refusal_name, &refusal)?;
                }
                Some(Answer::Repeated) | None => {}
            }
        }
        for (name, _) in &unneeded_refusals {
            self.delete(name)?;
        }
        Ok(admitted)
    }
}
