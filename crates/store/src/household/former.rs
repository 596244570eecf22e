//! What a home keeps of a household that it has left.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::PathBuf,
};

use meshnode_platform::file;
use meshnode_proto::{DeviceId, EntityId, IdKey, Kind};
use serde::{Deserialize, Serialize};

use crate::{Error, Home, Result, View, Writer, database, write_atomically};

const SPACE: &str = "former households";

/// Enough of a former household to work out the ids that it made from names.
///
/// An entity that came along got this household's id for its name. But an erased entity no longer
/// shows its name, and some kinds never do, so those keep their former ids.
#[derive(Debug, Serialize, Deserialize)]
pub struct FormerHousehold {
    /// The device that this home was.
    pub device: DeviceId,
    /// All of its devices.
    pub devices: Vec<DeviceId>,
    id_key: IdKey,
    /// For each agent, stack and project here, its id there.
    ids: BTreeMap<EntityId, EntityId>,
}

impl FormerHousehold {
    /// The id that it gave to the `K` called `name`.
    pub fn keyed_id<K: Kind>(&self, name: &impl Serialize) -> EntityId {
        EntityId::keyed(&self.id_key, K::NAME, name)
    }
}

impl View<'_> {
    /// The households that this home has left.
    pub fn former_households(&self) -> Result<Vec<FormerHousehold>> {
        Ok(self.locals(SPACE)?.into_iter().map(|(_, household)| household).collect())
    }

    /// The ids that former households gave to a `K` of `owner`, which is an agent, a stack or a
    /// project. `name` is given the id that the owner had there.
    pub fn former_ids<K: Kind, N: Serialize>(
        &self,
        owner: EntityId,
        name: impl Fn(EntityId) -> N,
    ) -> Result<Vec<EntityId>> {
        let mut ids = Vec::new();
        for household in self.former_households()? {
            if let Some(&former_owner) = household.ids.get(&owner) {
                ids.push(household.keyed_id::<K>(&name(former_owner)));
            }
        }
        Ok(ids)
    }
}

impl Writer<'_> {
    /// Records the household of `former` as one that this home has left. `ids` gives, for each
    /// agent, stack and project here, its id there.
    pub fn record_former_household(
        &self,
        former: &View,
        ids: BTreeMap<EntityId, EntityId>,
    ) -> Result<()> {
        let charter = former.membership.charter().expect("no home is made without the charter");
        let household = FormerHousehold {
            device: former.device,
            devices: former.membership.devices().map(|device| device.id).collect(),
            id_key: charter.id_key,
            ids,
        };
        self.put_local(SPACE, &former.device.to_string(), &household)
    }

    /// Copies the home, as it was before this transaction, to [`Home::former`].
    pub fn copy_home_aside(&self) -> Result<()> {
        let copy = self.home.former(self.device);
        self.home.discard_former(self.device)?;
        copy.prepare()?;
        let key_file = self.home.key_file();
        write_atomically(&copy.key_file(), &fs::read(&key_file).map_err(Error::at(&key_file))?)?;

        // `VACUUM` cannot run inside a transaction, so another connection does it. The copy is
        // encrypted under the same key.
        let source = database::open(&self.home.database(), &self.home.database_key()?)?;
        let target = std::path::absolute(copy.database()).map_err(Error::at(copy.path()))?;
        source.execute("VACUUM INTO CAST(? AS TEXT)", [target.as_os_str().as_encoded_bytes()])?;
        File::open(&target).and_then(|file| file.sync_all()).map_err(Error::at(&target))?;
        for folder in [copy.path(), &self.home.former_homes_folder(), self.home.path()] {
            file::sync_folder(folder).map_err(Error::at(folder))?;
        }
        Ok(())
    }
}

impl Home {
    fn former_homes_folder(&self) -> PathBuf {
        self.path().join("former")
    }

    /// Where a join keeps the home that was `device`. It is a whole home, which any command opens.
    pub fn former(&self, device: DeviceId) -> Self {
        let mut former = Self::new(self.former_homes_folder().join(device.to_string()));
        former.unlocking = self.unlocking.clone();
        former
    }

    /// The devices of which a [former home](Home::former) is here, whole or in part.
    pub fn former_devices(&self) -> Vec<DeviceId> {
        let entries = fs::read_dir(self.former_homes_folder()).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// Deletes the former home of `device`, if there is one.
    pub fn discard_former(&self, device: DeviceId) -> Result<()> {
        let former = self.former(device);
        match fs::remove_dir_all(former.path()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(Error::at(former.path())(error));
            }
            _ => {}
        }
        // This fails while another is left.
        let _ = fs::remove_dir(self.former_homes_folder());
        Ok(())
    }
}
