//! Keeping credentials, and this device's secrets, out of what is stored or sent.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_jobs::secrets;
use meshnode_session::Session;

/// Masks the credentials in `texts`, and says whether there were any.
pub(crate) fn mask<'a>(texts: impl IntoIterator<Item = &'a mut String>) -> bool {
    let mut found = BTreeSet::new();
    texts.into_iter().for_each(|text| meshnode_memory::mask(text, &mut found));
    !found.is_empty()
}

/// A tool's result or failure, without this device's secrets.
pub(crate) fn without_secrets(
    session: &mut Session,
    told: Result<String, String>,
) -> Result<Result<String, String>> {
    session.read(|view| {
        Ok(match told {
            Ok(text) => Ok(secrets::masked(view, text)?),
            Err(why) => Err(secrets::masked(view, why)?),
        })
    })
}
