//! How this device's attempts to reach a backend or a place for vaults have gone.

use meshnode_error::Result;
use meshnode_mesh::Use;
use meshnode_proto::{Time, millis::HOUR};
use meshnode_session::Session;
use meshnode_store::View;
use serde::{Deserialize, Serialize};

/// How far a recorded success may lag, so that an idle sync writes nothing.
const PRECISION: u64 = HOUR as u64;

/// A local record of the attempts to reach one place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempts {
    /// When an attempt last worked.
    pub worked: Option<Time>,
    /// When the first attempt since then failed.
    pub failing_since: Option<Time>,
}

fn space(purpose: Use) -> &'static str {
    match purpose {
        Use::Sync => "sync attempts",
        Use::Vaults => "vault attempts",
    }
}

impl Attempts {
    /// The attempts at the place called `location`.
    pub fn of(view: &View, purpose: Use, location: &str) -> Result<Self> {
        Ok(view.local(space(purpose), location)?.unwrap_or_default())
    }

    /// Records one more attempt. If that cannot be done, as on a full disk, the attempt itself still stands.
    pub fn note(session: &mut Session, purpose: Use, location: &str, has_worked: bool) {
        let now = session.ambient.now();
        let Ok(old) = session.read(|view| Self::of(view, purpose, location)) else { return };
        let new = if has_worked { old.after_success(now) } else { old.after_failure(now) };
        if new != old {
            let _ = session.write(|writer| Ok(writer.put_local(space(purpose), location, &new)?));
        }
    }

    fn after_success(self, now: Time) -> Self {
        let recent = self.worked.filter(|worked| worked.0.abs_diff(now.0) < PRECISION);
        Self { worked: recent.or(Some(now)), failing_since: None }
    }

    fn after_failure(self, now: Time) -> Self {
        Self { failing_since: self.failing_since.or(Some(now)), ..self }
    }
}

#[test]
fn only_a_change_or_an_hour_s_passing_alters_the_record() {
    let working = Attempts::default().after_success(Time(0));
    assert_eq!(working.after_success(Time(HOUR - 1)), working);
    assert_eq!(working.after_success(Time(HOUR)).worked, Some(Time(HOUR)));

    let failing = working.after_failure(Time(5)).after_failure(Time(9));
    assert_eq!(failing, Attempts { worked: Some(Time(0)), failing_since: Some(Time(5)) });
    assert_eq!(failing.after_success(Time(10)), working);
}
