//! Pairing through a folder: a request in the joiner's subfolder, and a refusal or ordinary
//! seeds in the inviter's.

use std::fs;

use meshnode_proto::{
    DeviceId, Salt,
    pairing::{Answer, Joiner, MAX_MESSAGE_BYTES},
    sync::{Message, Replica},
};
use meshnode_store::{Ambient, Home, Result, Store};

use super::{Folder, files::subfolder, name, pull};
use crate::Reply;

const REQUEST: &str = ".request";
const REFUSAL: &str = ".refusal";

impl Folder {
    fn small_files(
        &self,
        files: Vec<(String, super::files::Stamp)>,
    ) -> impl Iterator<Item = (String, Vec<u8>)> {
        let small = files.into_iter().filter(|(_, stamp)| stamp.size <= MAX_MESSAGE_BYTES as u64);
        small.filter_map(|(name, _)| fs::read(self.path(&name)).ok().map(|bytes| (name, bytes)))
    }

    pub(crate) fn leave_request(&self, joiner: &Joiner, ambient: &mut Ambient) -> Result<()> {
        let device = joiner.request.device;
        if self.list_in(&subfolder(device), REQUEST).is_empty() {
            let name = format!("{}{REQUEST}", Salt::random(&mut ambient.rng));
            self.publish(device, &name, &joiner.sealed_request(&mut ambient.rng))?;
        }
        Ok(())
    }

    /// A request that cannot be deleted does no harm, so this does not fail.
    pub(crate) fn withdraw_request(&self, device: DeviceId) {
        for (name, _) in self.list_in(&subfolder(device), REQUEST) {
            let _ = self.delete(&name);
        }
        let _ = fs::remove_dir(self.path(&subfolder(device)));
    }

    pub(crate) fn reply_to(&self, joiner: &Joiner, home: &Home) -> Result<Reply> {
        let refusals = self.list_in(&subfolder(joiner.ticket.inviter), REFUSAL);
        if let Some(refusal) =
            self.small_files(refusals).find_map(|(_, sealed)| joiner.handle_refusal(&sealed))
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
        let (own, membership) = (store.device(), store.membership()?);
        let mut outdated: Vec<_> =
            self.list_in(&subfolder(own), REFUSAL).into_iter().map(|(name, _)| name).collect();
        let mut admitted = Vec::new();
        for (name, sealed) in self.small_files(self.list(REQUEST)?) {
            let refusal = format!("{}{REFUSAL}", &blake3::hash(&sealed).to_hex()[..32]);
            let refused = outdated.extract_if(.., |name| name.ends_with(&refusal)).count() > 0;
            if refused || membership.devices().any(|device| name.starts_with(&subfolder(device.id)))
            {
                continue;
            }
            match store.write("pairing", |writer| writer.answer(&sealed))? {
                Some(Answer::Admit(certificate)) => {
                    admitted.extend(certificate.admission().map(|a| a.device))
                }
                Some(Answer::Refuse(sealed)) => drop(self.publish(own, &refusal, &sealed)?),
                Some(Answer::Repeated) | None => {}
            }
        }
        outdated.iter().try_for_each(|name| self.delete(name))?;
        Ok(admitted)
    }
}
