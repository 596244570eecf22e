//! A join that is under way. It outlives the process, since a folder may take hours to answer.

use std::{fs, io, path::PathBuf};

use meshnode_proto::{
    DeviceId, Membership, Ticket, cbor,
    pairing::{Joiner, Refusal},
};
use meshnode_store::{Ambient, DeviceKey, Error as StoreError, Home, write_atomically};
use serde::{Deserialize, Serialize};

use crate::{Backend, Result, net};

/// This device's open request to join.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Joining {
    /// The ticket and the request.
    pub joiner: Joiner,
    /// The folder in which the request lies, if there is one.
    pub backend: Option<Backend>,
}

/// What the inviter has said so far.
#[derive(Debug)]
pub enum Reply {
    /// The inviter has not answered.
    Silence,
    /// The inviter has refused.
    Refused(Refusal),
    /// The inviter has admitted this device. These are the household's membership, and the address
    /// at which the inviter answered.
    Admitted(Membership, Option<net::Multiaddr>),
}

/// The file in which `home` stores its pending join.
fn state_file(home: &Home) -> PathBuf {
    home.path().join("joining")
}

impl Joining {
    /// Makes new keys in `home`, and their request.
    pub fn start(
        home: &Home,
        ticket: Ticket,
        name: String,
        backend: Option<Backend>,
        ambient: &mut Ambient,
    ) -> Result<Self> {
        let key = DeviceKey::generate(&mut ambient.rng);
        home.add_key(&key, &mut ambient.rng)?;
        let joiner = Joiner::new(ticket, &key.signing(), key.recipient(), name);
        let joining = Self { joiner, backend };
        joining.save(home)?;
        Ok(joining)
    }

    /// Stores the join in `home`.
    pub fn save(&self, home: &Home) -> Result<()> {
        Ok(write_atomically(&state_file(home), &cbor::encode(self))?)
    }

    /// The join that `home` has under way.
    pub fn pending(home: &Home) -> Result<Option<Self>> {
        let file = state_file(home);
        let bytes = match fs::read(&file) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(StoreError::at(&file)(error).into()),
        };
        let joining = cbor::decode_own(&bytes).map_err(StoreError::from)?;
        Ok(Some(joining))
    }

    /// The device that this home will be.
    pub fn device(&self) -> DeviceId {
        self.joiner.request.device
    }

    /// Makes sure that the request is in the folder, and looks for an answer there.
    pub fn poll(&self, home: &Home, ambient: &mut Ambient) -> Result<Reply> {
        let Some(backend) = &self.backend else { return Ok(Reply::Silence) };
        backend.read(home, |folder| {
            folder.leave_request(&self.joiner, ambient)?;
            Ok(folder.reply_to(&self.joiner, home)?)
        })
    }

    /// Takes the request to the inviter over the network.
    pub async fn knock(
        &self,
        home: &Home,
        settings: &net::Settings,
        ambient: &mut Ambient,
    ) -> Result<Reply> {
        let key = home.keys()?.into_iter().find(|key| key.id() == self.device());
        let key = key.ok_or_else(|| StoreError::WrongKey(home.key_file()))?;
        let request = self.joiner.sealed_request(&mut ambient.rng);
        net::knock(&self.joiner, &key, request, settings).await
    }

    /// Where the ticket says that the inviter listens.
    pub fn addresses(&self) -> Vec<net::Multiaddr> {
        net::addresses_in(&self.joiner.ticket)
    }

    /// Ends the join that `home` has under way, and says whether there was one.
    pub fn cancel(home: &Home) -> Result<bool> {
        let Some(joining) = Self::pending(home)? else { return Ok(false) };
        joining.close(home)?;
        Ok(true)
    }

    /// Ends the join, whatever came of it.
    pub fn close(self, home: &Home) -> Result<()> {
        if let Some(backend) = &self.backend {
            backend.files(home).withdraw_request(self.device());
        }
        let file = state_file(home);
        Ok(fs::remove_file(&file).map_err(StoreError::at(&file))?)
    }
}
