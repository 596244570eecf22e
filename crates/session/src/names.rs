//! What people call devices.

use std::collections::BTreeMap;

use meshnode_error::{Class, Explain, Noun, Result, UnknownName};
use meshnode_identity::Device;
use meshnode_proto::{DeviceId, IdPrefix, MAX_NAME_BYTES, is_valid_name};
use meshnode_store::View;

/// Why a name cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum NameError {
    /// A name for something new is empty, too long, or has control characters.
    #[error("a name must have 1 to {MAX_NAME_BYTES} bytes, and no control characters")]
    BadName,
    /// Stacks' names are typed with commas between them.
    #[error("a stack's name cannot hold a comma")]
    CommaInStack,
    /// The name of a plugin or a channel has other characters than it may.
    #[error("{what}'s name has up to 24 letters, digits and hyphens")]
    NotPlain {
        /// What is being named, such as "a plugin".
        what: String,
    },
    /// Several devices go by this name, and these are their ids.
    #[error("more than one device is named {0:?}")]
    SameName(String, Vec<DeviceId>),
}

/// The name of each device that the household has had.
pub struct Names(BTreeMap<DeviceId, String>);

impl Names {
    pub fn of(view: &View) -> Result<Self> {
        let name = |device: &meshnode_proto::Device| {
            Ok((
                device.id,
                Device::of(view, device.id)?.name.unwrap_or_else(|| device.name.clone()),
            ))
        };
        view.membership.devices().map(name).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, device: DeviceId) -> String {
        self.0.get(&device).cloned().unwrap_or_else(|| device.short())
    }

    /// The device that a person means by `name`, which may also be an id. Members come first.
    pub fn find(&self, view: &View, name: &str) -> Result<DeviceId> {
        let (wish, id) = (name.trim().to_lowercase(), name.parse::<IdPrefix>().ok());
        let named: Vec<_> = self
            .0
            .iter()
            .filter(|(_, other)| other.to_lowercase() == wish)
            .map(|(&device, _)| device)
            .collect();
        let numbered: Vec<_> = self
            .0
            .keys()
            .copied()
            .filter(|device| id.as_ref().is_some_and(|id| id.matches(device)))
            .collect();
        let members =
            named.iter().copied().filter(|&device| view.membership.is_member(device)).collect();
        // An id comes first, or a device could hide by taking another's id for its name.
        let by_id = if wish.len() >= 12 { numbered.clone() } else { Vec::new() };
        match [by_id, members, named, numbered]
            .into_iter()
            .find(|found| !found.is_empty())
            .as_deref()
        {
            Some(&[device]) => Ok(device),
            Some(several) => Err(NameError::SameName(name.to_owned(), several.to_vec()).into()),
            None => {
                let known = view.membership.members().map(|device| self.get(device.id)).collect();
                Err(UnknownName { what: Noun::new("device"), name: name.to_owned(), known }.into())
            }
        }
    }
}

/// A name as typed, checked and without padding.
pub fn checked(name: &str) -> Result<String> {
    let name = name.trim();
    if is_valid_name(name) { Ok(name.to_owned()) } else { Err(NameError::BadName.into()) }
}

/// Like [`checked`], for a stack, whose names are typed with commas between.
pub fn for_stack(name: &str) -> Result<String> {
    if name.contains(',') { Err(NameError::CommaInStack.into()) } else { checked(name) }
}

/// Like [`checked`], for `what`, whose name is also part of others.
pub fn for_program(what: &str, name: &str) -> Result<String> {
    let name = name.trim().to_lowercase();
    let is_plain = (1..=24).contains(&name.len())
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    is_plain.then_some(name).ok_or_else(|| NameError::NotPlain { what: what.to_owned() }.into())
}

/// The name for a new device: `wish`, or else the machine's own.
pub fn for_new_device(wish: Option<&str>) -> Result<String> {
    if let Some(wish) = wish {
        return checked(wish);
    }
    let host = gethostname::gethostname();
    let host = host.to_string_lossy();
    let host = host.split('.').next().unwrap_or_default();
    Ok(checked(&host[..host.floor_char_boundary(MAX_NAME_BYTES)])
        .unwrap_or_else(|_| "device".to_owned()))
}

impl Explain for NameError {
    fn class(&self) -> Class {
        match self {
            Self::SameName(..) => Class::Refused,
            _ => Class::Invalid,
        }
    }

    fn hint(&self) -> Option<String> {
        let Self::SameName(_, devices) = self else { return None };
        let ids: Vec<_> = devices.iter().map(DeviceId::short).collect();
        Some(format!("use one of their ids: {}", ids.join(", ")))
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::BadName | Self::NotPlain { .. })
    }
}
