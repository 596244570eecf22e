//! Keeping credentials out of jobs, scripts and the records of runs, which reach every device.

use std::collections::BTreeSet;

use meshnode_error::{Class, Explain, Result};
use meshnode_jobs::{Actor, Ending, secrets};
use meshnode_session::AccessError;
use meshnode_store::View;

/// A job or a script would carry a credential to every device.
#[derive(Debug, thiserror::Error)]
#[error("{what} holds what looks like a credential, which every device would get")]
pub struct HoldsCredential {
    /// `the job` or `the script`.
    pub what: &'static str,
}

impl Explain for HoldsCredential {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn hint(&self) -> Option<String> {
        let hint = "store it with `meshnode secret set NAME`, and give the job --secret NAME; \
            --unmasked keeps it as it is";
        Some(hint.to_owned())
    }
}

/// Whether `text` holds what looks like a credential.
pub(super) fn holds_credential(text: &str) -> bool {
    let mut kinds = BTreeSet::new();
    meshnode_memory::mask(&mut text.to_owned(), &mut kinds);
    !kinds.is_empty()
}

/// Fails if an agent asks for a credential to be kept, which only the owner may.
pub(super) fn check_may_unmask(actor: &Actor, unmasked: bool) -> Result<(), AccessError> {
    if unmasked && !actor.is_owner() { Err(AccessError::OwnerOnly) } else { Ok(()) }
}

/// Fails if `text`, which is part of `what`, would give every device a credential.
pub(super) fn refuse_credential(
    view: &View,
    actor: &Actor,
    what: &'static str,
    text: &str,
) -> Result<()> {
    // An agent is not told of this device's secrets, since it could then guess at them.
    if holds_credential(text) || (actor.is_owner() && secrets::any_in(view, text)?) {
        return Err(HoldsCredential { what }.into());
    }
    Ok(())
}

/// `ending`, without the credentials in its output.
pub fn masked(mut ending: Ending) -> Ending {
    meshnode_memory::mask(&mut ending.tail, &mut BTreeSet::new());
    ending
}
