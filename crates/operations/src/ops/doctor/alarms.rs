//! The alarms by which each device's doctor tells the other devices what it could not mend.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_identity::Alarm;
use meshnode_memory::timestamp;
use meshnode_proto::Time;
use meshnode_session::names::Names;
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

/// The name of an alarm that asks devices which still run meshnode's first release to upgrade. That
/// release shows every alarm, whereas later releases leave this one out.
pub(crate) const UPGRADE_ALARM: &str = "upgrade";

/// The checks of the whole household, whose findings every device is likely to repeat.
const SHARED_CHECKS: [&str; 2] = ["devices", "forks"];

/// What one device's doctor could not mend.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AlarmEntry {
    /// The device's name.
    pub device: String,
    /// The check's name.
    pub check: String,
    /// What is wrong, and what to do there.
    pub detail: String,
    /// When it was raised.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub since: Time,
    /// Whether the device is this one.
    #[serde(skip)]
    pub(super) is_own: bool,
}

/// The alarms of every device, including this one, except for [`UPGRADE_ALARM`].
///
/// If several devices have raised an alarm of the [`SHARED_CHECKS`] in the same words, only the
/// first is given. The alarms of other checks are given once for each device.
pub(crate) fn alarms(view: &View) -> Result<Vec<AlarmEntry>> {
    let names = Names::of(view)?;
    let mut shared_details = BTreeSet::new();
    let mut entries = Vec::new();
    for Alarm { device, check, trouble, time } in Alarm::raised(view)? {
        if check == UPGRADE_ALARM {
            continue;
        }
        let detail = trouble.unwrap_or_default();
        if SHARED_CHECKS.contains(&check.as_str()) && !shared_details.insert(detail.clone()) {
            continue;
        }
        let is_own = device == view.device;
        entries.push(AlarmEntry { device: names.get(device), check, detail, since: time, is_own });
    }
    Ok(entries)
}
