//! Running an operation on a folder that the caller names, since one over HTTP has no folder.

use std::path::PathBuf;

use meshnode_error::Result;
use meshnode_session::{Authority, Caller, Checked, Consent, Effect, Operation, Reach, Scoping};

/// Calls `operation` as if the caller worked in `directory`, if one is named.
pub(super) struct InDirectory<O> {
    pub directory: Option<PathBuf>,
    pub operation: O,
}

impl<O: Operation> Operation for InDirectory<O> {
    const AUTHORITY: Authority = O::AUTHORITY;
    const EFFECT: Effect = O::EFFECT;
    const SCOPING: Scoping = O::SCOPING;
    const REACH: Reach = O::REACH;
    const CONSENT: Consent = O::CONSENT;
    type Output = O::Output;

    fn run(self, session: &mut Checked<Self>) -> Result<O::Output> {
        let Self { directory, operation } = self;
        if directory.is_none() {
            return session.call(operation);
        }
        let caller = Caller { directory, ..session.caller().clone() };
        session.acting_as(caller, |session| session.call(operation))
    }
}
