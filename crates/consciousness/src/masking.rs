//! Keeping credentials, and this device's secrets, out of what is stored or sent.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_jobs::secrets;
use meshnode_session::Session;

/// Masks the credentials in `text`, and says whether there were any.
pub(crate) fn mask(text: &mut String) -> bool {
    let mut found = BTreeSet::new();
    meshnode_memory::mask(text, &mut found);
    !found.is_empty()
}

/// A tool's result or failure, without this device's secrets.
pub(crate) fn without_secrets(
    session: &mut Session,
    outcome: Result<String, String>,
) -> Result<Result<String, String>> {
    session.read(|view| {
        Ok(match outcome {
            Ok(text) => Ok(secrets::masked(view, text)?),
            Err(why) => Err(secrets::masked(view, why)?),
        })
    })
}

/// `text` without credentials, or this device's secrets.
pub fn masked(session: &mut Session, text: &str) -> Result<String> {
    let mut text = session.read(|view| Ok(secrets::masked(view, text.to_owned())?))?;
    mask(&mut text);
    Ok(text)
}

/// The values of the secrets with these `names`, for a plugin or a channel's adapter.
pub fn secrets_of(session: &mut Session, names: &[String]) -> Result<BTreeMap<String, String>> {
    session.read(|view| {
        let secret = |name: &String| match secrets::get(view, name)? {
            Some(value) => Ok((name.clone(), value)),
            None => Err(UnknownName {
                what: Noun::new("secret").added_by("secret set"),
                name: name.clone(),
                known: secrets::names(view)?,
            }
            .into()),
        };
        names.iter().map(secret).collect()
    })
}
