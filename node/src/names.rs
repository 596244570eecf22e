//! What people call devices.

use std::collections::BTreeMap;

use meshnode_proto::{DeviceId, MAX_NAME_BYTES, is_valid_name};
use meshnode_store::View;

use crate::{Error, Result};

/// The name of each device that the household has had.
pub(crate) struct Names(BTreeMap<DeviceId, String>);

impl Names {
    pub fn of(view: &View) -> Result<Self> {
        Ok(Self(view.membership.devices().map(|device| (device.id, device.name.clone())).collect()))
    }

    pub fn get(&self, device: DeviceId) -> String {
        self.0.get(&device).cloned().unwrap_or_else(|| device.short())
    }
}

/// A name as typed, checked and without padding.
pub(crate) fn checked(name: &str) -> Result<String> {
    let name = name.trim();
    if is_valid_name(name) { Ok(name.to_owned()) } else { Err(Error::BadName) }
}

/// The name for a new device: `wish`, or else the machine's own.
pub(crate) fn for_new_device(wish: Option<&str>) -> Result<String> {
    if let Some(wish) = wish {
        return checked(wish);
    }
    let host = gethostname::gethostname();
    let host = host.to_string_lossy();
    let host = host.split('.').next().unwrap_or_default();
    Ok(checked(&host[..host.floor_char_boundary(MAX_NAME_BYTES)])
        .unwrap_or_else(|_| "device".to_owned()))
}
