//! Checking new names, and finding devices by theirs.

use std::collections::BTreeMap;

use meshnode_error::{Class, Explain, Noun, Result, UnknownName};
use meshnode_identity::Device;
use meshnode_proto::{DeviceId, IdPrefix, MAX_NAME_BYTES, is_valid_name};
use meshnode_store::View;

/// From this many digits on, the start of a device's id outranks any device's name.
const LONG_ID_DIGITS: usize = 12;
/// The longest name of a plugin or a channel.
const MAX_PROGRAM_NAME_BYTES: usize = 24;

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
    #[error("{what}'s name has up to {MAX_PROGRAM_NAME_BYTES} letters, digits and hyphens")]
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
    /// The names as they are in `view`.
    pub fn of(view: &View) -> Result<Self> {
        let mut names = BTreeMap::new();
        for device in view.membership.devices() {
            let renamed = Device::of(view, device.id)?.name;
            names.insert(device.id, renamed.unwrap_or_else(|| device.name.clone()));
        }
        Ok(Self(names))
    }

    /// The name of `device`, or the start of its id if it is not known.
    pub fn get(&self, device: DeviceId) -> String {
        self.0.get(&device).cloned().unwrap_or_else(|| device.short())
    }

    /// The device that a person means by `name`, which may also be an id. Members come first.
    pub fn find(&self, view: &View, name: &str) -> Result<DeviceId> {
        match self.best_matches(view, name).as_slice() {
            [] => {
                let known = view.membership.members().map(|device| self.get(device.id)).collect();
                Err(UnknownName { what: Noun::new("device"), name: name.to_owned(), known }.into())
            }
            [device] => Ok(*device),
            several => Err(NameError::SameName(name.to_owned(), several.to_vec()).into()),
        }
    }

    /// The devices that pass the first of these tests that any passes:
    ///
    /// 1. `typed` is a long start of its id. Otherwise a device could hide another, by taking that
    ///    one's id for its name.
    /// 2. It is a member of that name.
    /// 3. It is a former member of that name.
    /// 4. `typed` is a short start of its id.
    fn best_matches(&self, view: &View, typed: &str) -> Vec<DeviceId> {
        let lowercase = typed.trim().to_lowercase();
        let prefix = typed.parse::<IdPrefix>().ok();
        let mut by_id = Vec::new();
        let mut members = Vec::new();
        let mut former_members = Vec::new();
        for (&device, name) in &self.0 {
            if prefix.as_ref().is_some_and(|prefix| prefix.matches(&device)) {
                by_id.push(device);
            }
            if name.to_lowercase() != lowercase {
                continue;
            }
            if view.membership.is_member(device) {
                members.push(device);
            } else {
                former_members.push(device);
            }
        }
        if lowercase.len() >= LONG_ID_DIGITS && !by_id.is_empty() {
            return by_id;
        }
        let mut in_order = [members, former_members, by_id].into_iter();
        in_order.find(|found| !found.is_empty()).unwrap_or_default()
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

/// Like [`checked`], for a plugin or a channel, whose name becomes part of other names.
/// `what` says which, such as "a plugin".
pub fn for_program(what: &str, name: &str) -> Result<String> {
    let name = name.trim().to_lowercase();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if !is_plain || !(1..=MAX_PROGRAM_NAME_BYTES).contains(&name.len()) {
        return Err(NameError::NotPlain { what: what.to_owned() }.into());
    }
    Ok(name)
}

/// The name for a new device: the `chosen` one, or else the machine's own.
pub fn for_new_device(chosen: Option<&str>) -> Result<String> {
    if let Some(chosen) = chosen {
        return checked(chosen);
    }
    let host = gethostname::gethostname();
    let host = host.to_string_lossy();
    let without_domain = host.split('.').next().unwrap_or_default();
    let shortened = &without_domain[..without_domain.floor_char_boundary(MAX_NAME_BYTES)];
    Ok(checked(shortened).unwrap_or_else(|_| "device".to_owned()))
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
