//! The check of this device's language models.

use std::{fs, time::Duration};

use meshnode_error::Result;
use meshnode_inference::{Model, Settings};

use super::{Findings, Visit};

/// Providers change what their models take about this often.
const PROFILES_LAST: Duration = Duration::from_secs(90 * 24 * 60 * 60);

pub(super) fn examine(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let (settings, file) =
        (Settings::load(&visit.session.home)?, Settings::file(&visit.session.home));
    // The daemon calls no server unasked, and raises no alarm for a laptop that is away from one.
    if visit.is_routine {
        return Ok(());
    }
    for model in visit.session.read(|view| Ok(Model::added(view)?))? {
        found.broken.extend(match model.offered() {
            Ok(all) if all.iter().any(|it| it.is_called(&model.id)) => None,
            Ok(_) => Some(format!(
                "{} no longer has {}; use `meshnode model remove {}`",
                model.url, model.id, model.name
            )),
            Err(why) => Some(format!("{}: {why}; check its server and its key", model.name)),
        });
    }
    let age =
        fs::metadata(&file).and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
    if settings.has_profiles() && age > Some(PROFILES_LAST) {
        found.broken.push(format!("the profiles in {} are over 90 days old; check them against their providers' docs, and save the file again", file.display()));
    }
    Ok(())
}
