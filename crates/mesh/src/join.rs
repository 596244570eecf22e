//! A join that is under way. It outlives the process, since a folder may take hours to answer.

use std::{fs, io, path::PathBuf};

use meshnode_proto::{
    DeviceId, Membership, Ticket, cbor,
    pairing::{Joiner, Refusal},
};
use meshnode_store::{Ambient, DeviceKey, Error as StoreError, Home, write_atomically};
use serde::{Deserialize, Serialize};

use crate::{Backend, Result};

/// This device's open request to join.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Joining {
    /// The ticket and the request.
    pub joiner: Joiner,
    /// Where the request lies.
    pub backend: Backend,
}

/// What the inviter has said so far.
#[derive(Debug)]
pub enum Reply {
    /// Nothing.
    Silence,
    /// No.
    Refused(Refusal),
    /// Yes, and this is the household.
    Admitted(Membership),
}

fn file(home: &Home) -> PathBuf {
    home.path().join("joining")
}

impl Joining {
    /// Makes new keys in `home`, and leaves their request in `backend`.
    pub fn start(
        home: &Home,
        ticket: Ticket,
        name: String,
        backend: Backend,
        ambient: &mut Ambient,
    ) -> Result<Self> {
        let key = DeviceKey::generate(&mut ambient.rng);
        home.add_key(&key)?;
        let joining =
            Self { joiner: Joiner::new(ticket, &key.signing(), key.recipient(), name), backend };
        joining.save(home)?;
        Ok(joining)
    }

    /// Stores it in `home`.
    pub fn save(&self, home: &Home) -> Result<()> {
        Ok(write_atomically(&file(home), &cbor::encode(self))?)
    }

    /// The join that `home` has under way.
    pub fn pending(home: &Home) -> Result<Option<Self>> {
        match fs::read(file(home)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => {
                let bytes = bytes.map_err(StoreError::at(&file(home)))?;
                Ok(Some(cbor::decode_own(&bytes).map_err(StoreError::from)?))
            }
        }
    }

    /// The device that this home will be.
    pub fn device(&self) -> DeviceId {
        self.joiner.request.device
    }

    /// Makes sure that the request is out, and looks for an answer.
    pub fn poll(&self, home: &Home, ambient: &mut Ambient) -> Result<Reply> {
        self.backend.check()?;
        let folder = self.backend.files();
        folder.leave_request(&self.joiner, ambient)?;
        Ok(folder.reply_to(&self.joiner, home)?)
    }

    /// Ends the join, whatever came of it.
    pub fn close(self, home: &Home) -> Result<()> {
        self.backend.files().withdraw_request(self.device());
        Ok(fs::remove_file(file(home)).map_err(StoreError::at(&file(home)))?)
    }
}
