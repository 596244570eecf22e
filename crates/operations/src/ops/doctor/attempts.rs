//! How this device's attempts to reach a backend or a place for vaults have gone.

use meshnode_error::Result;
use meshnode_mesh::Use;
use meshnode_proto::Time;
use meshnode_session::Session;
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In milliseconds, how far a recorded success may lag, so that an idle sync writes nothing.
const PRECISION: u64 = 60 * 60 * 1000;

/// A local record of one place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema, Deserialize)]
pub(crate) struct Attempts {
    /// When one last worked.
    pub worked: Option<Time>,
    /// When the first of those since then failed.
    pub failing_since: Option<Time>,
}

fn space(purpose: Use) -> &'static str {
    match purpose {
        Use::Sync => "sync attempts",
        Use::Vaults => "vault attempts",
    }
}

impl Attempts {
    /// Those at the place called `location`.
    pub fn of(view: &View, purpose: Use, location: &str) -> Result<Self> {
        Ok(view.local(space(purpose), location)?.unwrap_or_default())
    }

    /// Records one more. If that cannot be done, as on a full disk, the attempt itself still stands.
    pub fn note(session: &mut Session, purpose: Use, location: &str, has_worked: bool) {
        let now = session.ambient.now();
        let Ok(old) = session.read(|view| Self::of(view, purpose, location)) else { return };
        let new = if has_worked {
            let recent = old.worked.filter(|worked| worked.0.abs_diff(now.0) < PRECISION);
            Self { worked: recent.or(Some(now)), failing_since: None }
        } else {
            Self { failing_since: old.failing_since.or(Some(now)), ..old }
        };
        if new != old {
            let _ = session.write(|writer| Ok(writer.put_local(space(purpose), location, &new)?));
        }
    }
}
