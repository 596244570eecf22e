//! The check of this device's language models.

use std::{fs, path::Path, time::Duration};

use meshnode_error::Result;
use meshnode_inference::{Model, Settings};
use meshnode_proto::millis::DAY;

use super::{Checkup, Findings};

/// Providers change what their models take about this often.
const PROFILES_LAST: Duration = Duration::from_millis(90 * DAY as u64);

/// Checks the settings, that each added model is still offered, and that the profiles are recent.
pub(super) fn check(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let settings = Settings::load(&checkup.session.home)?;
    // The daemon calls no server unasked, and raises no alarm for a laptop that is away from one.
    if checkup.is_routine {
        return Ok(());
    }
    for model in checkup.session.read(|view| Ok(Model::added(view)?))? {
        let Model { name, url, id, .. } = &model;
        match model.offered() {
            Ok(offered) if offered.iter().any(|offer| offer.is_called(id)) => {}
            Ok(_) => found
                .broken
                .push(format!("{url} no longer has {id}; use `meshnode model remove {name}`")),
            Err(why) => found.broken.push(format!("{name}: {why}; check its server and its key")),
        }
    }
    let file = Settings::file(&checkup.session.home);
    if settings.has_profiles() && age_of(&file).is_some_and(|age| age > PROFILES_LAST) {
        found.broken.push(format!(
            "the profiles in {} are over 90 days old; \
             check them against their providers' docs, and save the file again",
            file.display()
        ));
    }
    Ok(())
}

fn age_of(file: &Path) -> Option<Duration> {
    let modified = fs::metadata(file).ok()?.modified().ok()?;
    modified.elapsed().ok()
}
