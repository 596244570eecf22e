//! Warning the devices that run a release which would misread this household.

use meshnode_error::Result;
use meshnode_identity::Alarm;
use meshnode_mesh::removal;
use meshnode_session::Session;

use crate::ops::doctor::UPGRADE_ALARM;

/// Raises an alarm that tells users of the first release to upgrade, if that would misread this
/// household's removals. It counts only the highest authority's removal of a device, and so errs
/// where those of two authorities count.
pub(crate) fn warn_older_builds(session: &mut Session) -> Result<()> {
    let is_due = session.read(|view| {
        Ok(view.membership.is_member(view.device)
            && removal::has_double_removal(&view.membership)
            && Alarm::raised(view)?.iter().all(|alarm| alarm.check != UPGRADE_ALARM))
    })?;
    if is_due {
        let trouble = "a device was removed twice, and this version keeps changes of it that \
                       should be void; upgrade meshnode on this device";
        session.write(|writer| Ok(Alarm::set(writer, UPGRADE_ALARM, Some(trouble))?))?;
    }
    Ok(())
}
